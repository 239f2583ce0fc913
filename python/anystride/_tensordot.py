"""The functions with which, and `einsum`, the package is a back end of opt_einsum and of autoray."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from ._call import as_array
from ._einsum import einsum
from ._equation import fresh_labels, positions
from ._maps import copy
from ._types import Activation, Array, Conj, DType, Precision

Axes: TypeAlias = int | Sequence[int | Sequence[int]]


def tensordot(
    a: Array,
    b: Array,
    axes: Axes = 2,
    *,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
) -> Array:
    """NumPy's `tensordot`: sums over the last `axes` axes of `a` and the first of `b`, or over a pair of axis lists.

    >>> tensordot([[1, 2], [3, 4]], [1, 10], axes=(0, 0)).tolist()
    [31, 42]
    """
    a, b = (x if isinstance(x, int | float | complex) else as_array(x)[0] for x in (a, b))
    equation = tensordot_equation(getattr(a, "shape", ()), getattr(b, "shape", ()), axes)
    return einsum(equation, a, b, activation=activation, precision=precision, dtype=dtype, conj=conj)


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    """A view of `a` with its axes in the given order, or reversed. JAX, which has no views, copies.

    >>> transpose([[1, 2], [3, 4]]).tolist()
    [[1, 3], [2, 4]]
    """
    a, library = as_array(a)
    shape = a.shape
    order = positions("transpose", range(len(shape))[::-1] if axes is None else axes, len(shape))
    if len(order) != len(shape):
        raise ValueError(f"transpose: axes is {order} and the shape is {list(shape)}; every axis must be named once")
    return library.transpose(a, tuple(order))


def array(a: Array) -> Array:
    """A copy of `a` in its own library. quimb asks its back end for this when a network is down to one tensor.

    >>> array(1j)
    array(0.+1.j)
    """
    return copy(a)


def tensordot_equation(a: Sequence[int], b: Sequence[int], axes: Any) -> str:
    """The einsum equation of a `tensordot` of operands with these shapes."""
    # Older versions of `torch.compile` cannot trace a conversion that fails.
    is_list = isinstance(axes, Sequence) or getattr(axes, "ndim", 0) > 0
    is_count = not is_list and (isinstance(axes, int) or hasattr(axes, "__index__"))
    if not is_count and not (is_list and len(axes) == 2):
        raise TypeError(f"tensordot: axes is {axes!r}; it must be a count, or a pair of axis lists")
    if is_count:
        count = operator.index(axes)
        if count < 0:
            raise ValueError(f"tensordot: axes is {count}; a count of axes cannot be negative")
        axes = range(-count, 0), range(count)
    in_a, in_b = positions("tensordot", axes[0], len(a)), positions("tensordot", axes[1], len(b))
    if [a[axis] for axis in in_a] != [b[axis] for axis in in_b]:
        raise ValueError(
            f"tensordot: a is {list(a)} and b is {list(b)}; a's axes {in_a} must have the same extents as b's {in_b}"
        )
    labels = fresh_labels(len(a) + len(b))
    left, fresh = labels[: len(a)], iter(labels[len(a) :])
    right = "".join(left[in_a[in_b.index(axis)]] if axis in in_b else next(fresh) for axis in range(len(b)))
    kept = "".join(label for label in left + right if (label in left) != (label in right))
    return f"{left},{right}->{kept}"
