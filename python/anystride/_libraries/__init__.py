"""Finds the library that an array belongs to. None is imported before one of its arrays has been seen."""

import sys

from .base import Library
from .interface import CUDA_INTERFACE, CudaArray


class _ByType(dict[type, Library | None]):
    """Gives `None` for a type whose objects are not arrays, and so must be converted."""

    def __missing__(self, kind: type) -> Library | None:
        library = self[kind] = _identify(kind)
        return library


BY_TYPE = _ByType({CudaArray: CUDA_INTERFACE})


def _descends(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _identify(kind: type) -> Library | None:
    if _descends(kind, "numpy.ma", "MaskedArray"):
        raise TypeError("a masked array would lose its mask; pass x.filled(value)")
    if _descends(kind, "numpy", "ndarray"):
        from .numpy import NUMPY

        return NUMPY
    if _descends(kind, "torch", "Tensor"):
        from .torch import library_for

        return library_for(kind)
    if _descends(kind, "cupy", "ndarray"):
        from .cupy import CUPY

        return CUPY
    if _descends(kind, "jax.core", "Tracer"):
        raise TypeError("a JAX tracer has no memory; under jit, grad or vmap, use anystride.jax")
    if _descends(kind, "jax", "Array") or kind.__module__.startswith("jaxlib."):
        from .jax import JAX

        return JAX
    if _descends(kind, "dask.array", "Array"):
        raise TypeError("a Dask array is not in memory; use anystride.dask, or compute it first")
    if hasattr(kind, "__dlpack__") and not _descends(kind, "numpy", "generic"):
        from .other import OTHER

        return OTHER
    return None
