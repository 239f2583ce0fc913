"""CuPy's arrays."""

from typing import Any

import cupy

from .._dtypes import name_of, numpy_dtype
from .._native import Home
from .base import DEFAULT_STREAM, Library

_PER_THREAD_STREAM = 2


class CuPy(Library):
    def __init__(self) -> None:
        self.home = Home(self.empty, stream=_current_stream, scratch=_scratch)
        self._names: dict[Any, str] = {}

    def lend(self, x: Any) -> object:
        # CuPy's DLPack export divides strides as unsigned numbers, which spoils the negative ones.
        if (dtype := self._names.get(x.dtype)) is None:
            if not x.dtype.isnative:
                raise TypeError(f"a CuPy array is byte-swapped ({x.dtype.str}); it must be in the GPU's byte order")
            dtype = self._names[x.dtype] = name_of(x.dtype)
        return (x, x.data.ptr, x.data.device_id, dtype, x.shape, x.strides)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        with x.device:
            return super().lend_as_guest(x, stream)

    def stream_of(self, x: Any) -> int:
        # Not every library takes the per-thread stream. That waits for the default one, which so serves in its place.
        stream = _current_stream(x.data.device_id)
        return DEFAULT_STREAM if stream in (0, _PER_THREAD_STREAM) else stream

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        with lead.device:
            array = cupy.empty(shape, numpy_dtype(dtype))
        return array, self.lend(array)

    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        with lead.device:
            return cupy.full((), value, numpy_dtype(dtype))


def _current_stream(gpu: int) -> int:
    return int(cupy.cuda.get_current_stream(gpu).ptr)


def _scratch(gpu: int, size: int) -> tuple[object, int]:
    with cupy.cuda.Device(gpu):
        block = cupy.cuda.alloc(size)
    return block, block.ptr


CUPY = CuPy()
