"""The product in groups. The package's docstring describes the keywords that it shares."""

from collections.abc import Sequence
from typing import Any

from ._call import as_arrays, run
from ._dtypes import name_of
from ._native import Request
from ._types import Activation, Array, Conj, DType, Precision, Scalar


def grouped_matmul(
    a: Array,
    b: Array,
    ends: Array,
    *,
    out: Array = None,
    alpha: Scalar = 1,
    addend: Array = None,
    beta: Scalar = 1,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
) -> Array:
    """One product for each of G groups along an axis, which end at `ends`: int32 or int64, on the operands' device.

    a          b          cut along  result
    [M, k]     [G, k, n]  M          [M, n]
    [G, m, k]  [k, N]     N          [m, N]
    [m, K]     [K, n]     K          [G, m, n]

    The value is 0 past the last end, and for an empty group along K. On a GPU an end that decreases or lies beyond
    the axis is clamped, and on the CPU it is an error.

    >>> grouped_matmul([[1], [2], [3]], [[[10]], [[100]]], [2, 3]).tolist()
    [[10], [20], [300]]
    """
    request = Request(
        "grouped_matmul",
        plus=addend is not None,
        alpha=alpha,
        beta=None if addend is None and beta == 1 else beta,
        activation=activation,
        precision=precision,
        dtype=None if dtype is None else name_of(dtype),
        conj=conj,
    )
    if addend is None:
        return run(request, (a, b, ends), out)
    a, b, addend = as_arrays(request, (a, b, addend), out)  # A number follows the factors, and not the ends.
    return run(request, (a, b, ends, addend), out)


def grouped_shape(a: Sequence[Any], b: Sequence[Any], ends: Sequence[Any]) -> tuple[Any, ...]:
    """The result's shape for operands with these shapes, whose extents may be symbolic."""
    if len(ends) == 1 and (len(a), len(b)) in ((2, 3), (3, 2), (2, 2)) and a[-1] == b[-2]:
        if len(a) == len(b):
            return ends[0], a[0], b[1]
        if max(a, b, key=len)[0] == ends[0]:
            return a[-2], b[-1]
    raise ValueError(
        f"grouped_matmul: a is {list(a)}, b is {list(b)} and ends is {list(ends)}; with ends of [G], they must be "
        "[M, k] and [G, k, n], or [G, m, k] and [k, N], or [m, K] and [K, n]"
    )


def check_ends(dtype: Any) -> None:
    """For the libraries that trace a call before they run it."""
    if (name := name_of(dtype)) not in ("i32", "i64"):
        raise TypeError(f"grouped_matmul: ends is {name}; it must be i32 or i64")
