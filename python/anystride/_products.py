"""The products. The package's docstring describes the keywords that they share."""

from ._call import run
from ._dtypes import name_of
from ._native import Request
from ._types import Activation, Array, DType, Precision, Scalar

_MATMUL = Request("matmul")


def addmm(
    t: Array,
    a: Array,
    b: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * (a @ b)`, for `a` of shape [m, k] and `b` of [k, n]. `t` broadcasts to [m, n].

    >>> addmm([10, 20], [[1, 2], [3, 4]], [[1, 0], [0, 1]], alpha=2).tolist()
    [[12, 24], [16, 28]]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("addmm", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, a, b), out)


def addmv(
    t: Array,
    a: Array,
    x: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * (a @ x)`, for `a` of shape [m, k] and `x` of [k]. `t` broadcasts to [m].

    >>> addmv([1, 1], [[1, 2], [3, 4]], [1, -1], beta=10).tolist()
    [9, 9]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("addmv", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, a, x), out)


def addr(
    t: Array,
    x: Array,
    y: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * outer(x, y)`, for `x` of shape [m] and `y` of [n]. `t` broadcasts to [m, n].

    >>> addr(1, [1, 2], [10, 20]).tolist()
    [[11, 21], [21, 41]]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("addr", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, x, y), out)


def baddbmm(
    t: Array,
    a: Array,
    b: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * (a @ b)`, for `a` of shape [batch, m, k] and `b` of [batch, k, n]. `t` broadcasts.

    >>> baddbmm(1, [[[1, 2]], [[3, 4]]], [[[1], [1]], [[2], [2]]]).tolist()
    [[[4]], [[15]]]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("baddbmm", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, a, b), out)


def addbmm(
    t: Array,
    a: Array,
    b: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * sum(a @ b)`, summed over the batch of `a`, [batch, m, k], and `b`, [batch, k, n].

    >>> addbmm(1, [[[1, 2]], [[3, 4]]], [[[1], [1]], [[2], [2]]]).tolist()
    [[18]]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("addbmm", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, a, b), out)


def add_product(
    t: Array,
    a: Array,
    b: Array,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """`beta * t + alpha * a * b`, by element. The result has `t`'s shape: axes where that is 1 or absent are summed.

    >>> add_product([1, 1], [[1], [2]], [10, 20]).tolist()
    [31, 61]
    """
    dtype = None if dtype is None else name_of(dtype)
    request = Request("add_product", alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype)
    return run(request, (t, a, b), out)


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """NumPy's `matmul`: batch axes broadcast, and an operand of one axis is a vector.

    >>> matmul([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    if activation is None and dtype is None and precision == "full":
        return run(_MATMUL, (a, b), out)
    dtype = None if dtype is None else name_of(dtype)
    return run(Request("matmul", activation=activation, precision=precision, dtype=dtype), (a, b), out)


def dot(
    a: Array,
    b: Array,
    *,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
) -> Array:
    """The sum of `a * b`, as a 0-d array of the accumulator's dtype.

    The shapes may differ if they have equally many elements, which are paired in row-major order. So this is not
    `numpy.dot`: for a product of matrices, use `matmul` or `tensordot`.

    >>> dot([[1, 2], [3, 4]], [1, 1, 1, 2]).item()
    14
    """
    dtype = None if dtype is None else name_of(dtype)
    return run(Request("dot", activation=activation, precision=precision, dtype=dtype), (a, b), out)


def vdot(a: Array, b: Array) -> Array:
    """NumPy's `vdot`: the sum of `a * b` over all elements, paired in row-major order, in the operands' dtype.

    >>> vdot([[1, 2], [3, 4]], [1, 1, 1, 2]).item()
    14
    """
    return run(Request("vdot"), (a, b), None)
