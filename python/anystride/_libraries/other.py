"""Any other object with `__dlpack__`."""

from typing import Any

from .._dtypes import THEIRS
from .base import Library, is_on_gpu
from .numpy import NUMPY


class Other(Library):
    """Work runs on the default stream. Results come from the array API namespace, or from NumPy if there is none."""

    waits = True

    def lend(self, x: Any) -> object:
        return _export(x)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        return _export(x, stream=stream) if stream is not None and is_on_gpu(x) else _export(x)

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        if hasattr(lead, "__array_namespace__"):
            array = lead.__array_namespace__().empty(shape, dtype=_their_dtype(lead, dtype), device=lead.device)
            return array, _export(array)
        if is_on_gpu(lead):
            raise TypeError(f"{type(lead).__name__} has no __array_namespace__ to make the result with; pass out=")
        return NUMPY.empty(lead, shape, dtype)

    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        if not hasattr(lead, "__array_namespace__"):
            return NUMPY.scalar(lead, value, dtype)
        return lead.__array_namespace__().full((), value, dtype=_their_dtype(lead, dtype), device=lead.device)

    def transpose(self, x: Any, axes: tuple[int, ...]) -> Any:
        if not hasattr(x, "__array_namespace__"):
            raise TypeError(f"{type(x).__name__} has no __array_namespace__ to make a view with")
        return x.__array_namespace__().permute_dims(x, axes)


def _their_dtype(lead: Any, dtype: str) -> Any:
    if (theirs := getattr(lead.__array_namespace__(), THEIRS[dtype], None)) is None:
        raise TypeError(f"the library of {type(lead).__name__} has no {THEIRS[dtype]}")
    return theirs


def _export(x: Any, **options: int) -> object:
    try:
        try:
            return x.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            return x.__dlpack__(**options)
    except BufferError as error:
        raise TypeError(f"a {type(x).__name__} cannot be exported through DLPack: {error}") from None


OTHER = Other()
