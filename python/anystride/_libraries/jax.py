"""JAX's arrays."""

from typing import Any

import jax

from .._dtypes import name_of, numpy_dtype
from .._native import Home
from .base import Library


class Jax(Library):
    waits = True

    def __init__(self) -> None:
        self.home = Home(self.empty, narrow=narrowed)

    def lend(self, x: Any) -> object:
        if len(x.devices()) != 1:
            raise ValueError(f"a JAX array is spread over {len(x.devices())} devices; it must be on one")
        try:
            return x.block_until_ready().__dlpack__()
        except RuntimeError as error:
            if "DLPack" not in str(error):
                raise
            raise TypeError(f"a JAX array of dtype {x.dtype} is not supported: {error}") from None

    def lend_output(self, out: Any) -> object:
        raise ValueError("out is a JAX array, and those are read-only; use the result instead")

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        return self.lend(x)

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        # The result is written before anyone else has seen it. In JAX's own pool its lifetime is ordered with JAX's
        # work, which is not so for memory that JAX imports.
        wanted = numpy_dtype(dtype)
        if narrowed(dtype) != dtype:
            raise TypeError(f"JAX has no {wanted} unless jax_enable_x64 is set")
        try:
            with jax.ensure_compile_time_eval(), jax.default_device(_device_of(lead)):
                array = jax.numpy.empty(shape, wanted, device=_device_of(lead) if lead.committed else None)
                array = array if shape else array.copy()  # A 0-d array may be a constant that JAX shares.
            return array, self.lend(array)
        except RuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise MemoryError(f"no room for a {dtype} result of shape {list(shape)}: {error}") from None

    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        with jax.ensure_compile_time_eval():
            return jax.numpy.full((), value, numpy_dtype(narrowed(dtype)), device=_device_of(lead))


def narrowed(dtype: str) -> str:
    """The dtype that JAX has in place of one of 64 bits, unless `jax_enable_x64` is set."""
    return name_of(jax.dtypes.canonicalize_dtype(numpy_dtype(dtype)))


def _device_of(x: Any) -> Any:
    (device,) = x.devices()
    return device


JAX = Jax()
