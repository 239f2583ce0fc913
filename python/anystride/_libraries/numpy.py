"""NumPy's arrays."""

from typing import Any

import numpy
from numpy.lib.stride_tricks import as_strided

from .._dtypes import name_of, numpy_dtype
from .base import Library, refuse_if_overlapping


class NumPy(Library):
    def lend(self, x: Any) -> object:
        if not _is_usable(x):
            x = _usable_copy(x)
        try:
            return x.__dlpack__()
        except BufferError:  # It is read-only, or of a dtype that NumPy does not export, as bfloat16 is.
            return (x, x.ctypes.data, None, name_of(x.dtype), x.shape, x.strides)

    def lend_output(self, out: Any) -> object:
        _check_writable(out)
        return self.lend(out)

    def stream_of(self, x: Any) -> None:
        return None

    def stand_in(self, out: Any) -> Any:
        if _is_usable(out):
            return None
        _check_writable(out)
        refuse_if_overlapping(out.shape, out.strides, out.itemsize)
        return numpy.empty(out.shape, out.dtype.newbyteorder("="))

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        array = numpy.empty(shape, numpy_dtype(dtype))
        return array, self.lend(array)

    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        return numpy.array(value, numpy_dtype(dtype))


def _is_usable(x: Any) -> Any:
    dtype = x.dtype
    if not (x.flags.aligned and dtype.isnative):
        return False
    # Complex numbers are aligned as their parts are, so an aligned array's strides need not be whole elements.
    return dtype.kind != "c" or not any(stride % x.itemsize for stride, n in zip(x.strides, x.shape) if n > 1)


def _usable_copy(x: Any) -> Any:
    """An aligned copy in this machine's byte order. What `x` repeats, by broadcasting or in windows, is copied once."""
    name_of(x.dtype)  # No time goes to a dtype that will be refused.
    native, width = x.dtype.newbyteorder("="), x.itemsize
    once = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
    reaches = [stride * (extent - 1) for stride, extent in zip(once.strides, once.shape)]
    span = sum(map(abs, reaches)) + width
    if span < once.nbytes and not any(stride % width for stride in x.strides):
        lowest = once[(*(slice(-1, None) if reach < 0 else slice(1) for reach in reaches), ...)]
        memory = as_strided(lowest, (span // width,), (width,)).astype(native)
        return numpy.ndarray(x.shape, native, memory, -sum(min(reach, 0) for reach in reaches), x.strides)
    return numpy.broadcast_to(once.astype(native), x.shape)


def _check_writable(out: Any) -> None:
    if not out.flags.writeable:
        raise ValueError("out is read-only")


NUMPY = NumPy()
