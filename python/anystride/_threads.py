"""How many threads the package's functions use on a CPU."""

import operator

from . import _native


def set_num_threads(count: int) -> None:
    """Sets how many threads a call on the CPU may use, the caller's included, for every thread of this process.

    PyTorch's own products under `enable()` follow `torch.set_num_threads` instead.

    >>> before = get_num_threads()
    >>> set_num_threads(3)
    >>> get_num_threads()
    3
    >>> set_num_threads(before)
    """
    if operator.index(count) < 1:
        raise ValueError(f"set_num_threads: the count is {count}; it must be at least 1")
    _native.set_threads(count)


def get_num_threads() -> int:
    """The count that was set, or else that of `RAYON_NUM_THREADS`, of `OMP_NUM_THREADS`, or of the cores."""
    return _native.threads()
