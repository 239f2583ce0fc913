"""NumPy's arrays."""

from typing import Any

import numpy

from .._dtypes import name_of, numpy_dtype
from .._native import may_overlap_itself
from .base import Library


class NumPy(Library):
    def lend(self, x: Any) -> object:
        if not _is_usable(x):
            x = x.astype(x.dtype.newbyteorder("="))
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
        # Its strides need not be whole elements, so an element's bytes count as one more axis.
        if may_overlap_itself((*out.shape, out.itemsize), (*out.strides, 1)):
            raise ValueError(f"out has shape {out.shape} and strides {out.strides}, so it may overlap itself")
        return numpy.empty(out.shape, out.dtype.newbyteorder("="))

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        array = numpy.empty(shape, numpy_dtype(dtype))
        return array, self.lend(array)

    def scalar(self, lead: Any, value: float) -> Any:
        return numpy.array(value, lead.dtype)


def _is_usable(x: Any) -> Any:
    return x.flags.aligned and x.dtype.isnative


def _check_writable(out: Any) -> None:
    if not out.flags.writeable:
        raise ValueError("out is read-only")


NUMPY = NumPy()
