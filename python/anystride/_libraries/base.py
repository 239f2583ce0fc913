"""What a call needs from an array library."""

from abc import ABC, abstractmethod
from typing import Any

from .._native import Home, Shortcut, may_overlap_itself

#: DLPack's number for the default stream, whose handle is 0.
DEFAULT_STREAM = 1


class Library(ABC):
    """One array library.

    An array is lent to the compiled module in one of three forms: a DLPack capsule; the tuple `(owner, address, GPU or
    None, dtype, shape, strides in bytes)`; or the array itself, if the call's home has DLPack's C exchange API. Any
    of them may come in a pair with the address at which the array's allocation ends, and be wrapped in `Conjugate`.
    """

    #: Whether GPU work must have finished when a call returns, because the library has no stream to order it on.
    waits = False
    #: What the compiled module calls on when a result belongs to this library.
    home: Home
    #: A quicker way for the usual call with no `out`.
    shortcut: Shortcut | None = None

    def __init__(self) -> None:
        self.home = Home(self.empty)

    @abstractmethod
    def lend(self, x: Any) -> object:
        """Lends an input to a call that runs on this library's stream."""

    def lend_output(self, out: Any) -> object:
        """Lends an array that will be written."""
        return self.lend(out)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        """Lends an input to a call on another library's stream, or on the CPU if that is `None`."""
        if stream is not None and is_on_gpu(x):
            x.__dlpack__(stream=stream)  # The export makes that stream wait until x is ready.
        return self.lend(x)

    def stream_of(self, x: Any) -> int | None:
        """DLPack's number for the stream on which work on `x` runs, or `None` on the CPU."""
        return DEFAULT_STREAM if is_on_gpu(x) else None

    def stand_in(self, out: Any) -> Any:
        """An array to compute into and then copy from, or `None` if `out` itself can be lent."""
        return None

    @abstractmethod
    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        """A new row-major array on `lead`'s device, and the form in which it is lent."""

    @abstractmethod
    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        """A Python number as a 0-d array on `lead`'s device."""

    def is_column_major(self, x: Any) -> bool:
        """Whether `x` is in Fortran order."""
        return bool(getattr(getattr(x, "flags", None), "f_contiguous", False))

    def transpose(self, x: Any, axes: tuple[int, ...]) -> Any:
        """`x` with its axes in another order."""
        return x.transpose(axes)


def refuse_if_overlapping(shape: tuple[int, ...], strides: tuple[int, ...], width: int) -> None:
    """Checks an output that has a stand-in. Its strides are in bytes, and need not be whole elements."""
    if may_overlap_itself((*shape, width), (*strides, 1)):
        raise ValueError(f"out has shape {shape} and strides of {strides} bytes, so it may overlap itself")


def is_on_gpu(x: Any) -> bool:
    """Whether an array is in a CUDA GPU's own or managed memory."""
    return x.__dlpack_device__()[0] in (2, 13)
