"""What became of the calls that we saw in PyTorch's dispatcher."""

import warnings
from collections import Counter
from typing import Any

from .. import _standin
from .._dtypes import THEIRS

#: How many calls of each operation we have computed.
TAKEN: Counter[str] = Counter()

_COUNTS_AS = {"einsum": "bmm", "tensordot": "mm", "_grouped_mm": "bmm"}
_SHORT_NAMES = {f"torch.{theirs}": ours for ours, theirs in THEIRS.items()}
_announced: set[str] = set()


def taken(operation: str, dtype: Any, sizes: tuple[int, ...], kind: str) -> None:
    TAKEN[_COUNTS_AS.get(operation, operation)] += 1
    _record(operation, dtype, sizes, True, kind)


def passed(operation: str, dtype: Any, sizes: tuple[int, ...], why: str) -> None:
    _record(operation, dtype, sizes, False, why)


def failure(error: Exception) -> str:
    """Why a call that we tried is PyTorch's after all. A device that we cannot use is worth one warning."""
    if isinstance(error, MemoryError):
        return "no memory"
    if not isinstance(error, RuntimeError):
        return "arguments that we do not take"
    why = str(error).partition("\n")[0]
    if not _announced:
        _announced.add(why)
        warnings.warn(f"anystride leaves products to PyTorch: {why}", RuntimeWarning, stacklevel=2)
    return why


def _record(operation: str, dtype: Any, sizes: tuple[int, ...], is_taken: bool, why: str) -> None:
    name = str(dtype)
    _standin.record(f"torch.{operation}", _SHORT_NAMES.get(name, name.removeprefix("torch.")), sizes, is_taken, why)
