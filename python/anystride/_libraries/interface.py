"""GPU arrays that offer only `__cuda_array_interface__`, as Numba's and PyCUDA's do."""

import math
from typing import Any, NoReturn

from .._dtypes import name_of
from .._native import gpu_of, wait_for
from .base import DEFAULT_STREAM, Library


class CudaArray:
    """One reading of an object's interface. That may be an attribute of the object, so its type does not tell."""

    def __init__(self, owner: Any, interface: dict[str, Any]) -> None:
        import numpy

        self.owner, self.kind = owner, type(owner).__name__
        self.dtype, self.shape = numpy.dtype(interface["typestr"]), tuple(interface["shape"])
        self.address, self.is_read_only = interface["data"]
        self.stream, self.ndim = interface.get("stream"), len(self.shape)
        row_major = (self.dtype.itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim))
        self.strides = tuple(interface.get("strides") or row_major)
        if interface.get("mask") is not None:
            raise TypeError(f"a {self.kind} has a mask, which would be lost")
        if not self.dtype.isnative:
            raise TypeError(f"a {self.kind} is byte-swapped ({self.dtype.str}); it must be in the GPU's byte order")


def read_interface(x: Any) -> CudaArray | None:
    """An object's array on a GPU, if it has one."""
    interface = getattr(x, "__cuda_array_interface__", None)
    return None if interface is None else CudaArray(x, interface)


class CudaInterface(Library):
    """It makes no arrays, so a result's library is `out`'s or another operand's."""

    waits = True

    def lend(self, x: Any) -> object:
        gpu = gpu_of(x.address) if math.prod(x.shape) else 0
        if x.stream is not None:
            wait_for(gpu, x.stream)
        return (x.owner, x.address, gpu, name_of(x.dtype), x.shape, x.strides)

    def lend_output(self, out: Any) -> object:
        if out.is_read_only:
            raise ValueError("out is read-only")
        return self.lend(out)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        return self.lend(x)

    def stream_of(self, x: Any) -> int:
        return DEFAULT_STREAM

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> NoReturn:
        _refuse(lead, "the result; pass out=, or an operand of PyTorch, CuPy or JAX")

    def scalar(self, lead: Any, value: complex, dtype: str) -> NoReturn:
        _refuse(lead, f"an array of the number {value}; pass that as a 0-d array on the GPU")

    def transpose(self, x: Any, axes: tuple[int, ...]) -> NoReturn:
        _refuse(x, "a view")


def _refuse(x: CudaArray, wanted: str) -> NoReturn:
    raise TypeError(f"a {x.kind} is on a GPU, and __cuda_array_interface__ gives no way to make {wanted}")


CUDA_INTERFACE = CudaInterface()
