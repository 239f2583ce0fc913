"""The products. The package's docstring describes the keywords that they share."""

from typing import Any

from ._call import as_array, run
from ._dtypes import name_of
from ._equation import matmul_equation_along
from ._native import Request
from ._types import Activation, Array, Conj, DType, Precision, Scalar

_MATMUL, _VDOT = Request("matmul"), Request("vdot", conj=(True, False))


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * (a @ b)`, for `a` of shape [m, k] and `b` of [k, n]. `t` broadcasts to [m, n].

    >>> addmm([10, 20], [[1, 2], [3, 4]], [[1, 0], [0, 1]], alpha=2).tolist()
    [[12, 24], [16, 28]]
    """
    return run(_request("addmm", activation, precision, dtype, conj, alpha, beta), (t, a, b), out)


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * (a @ x)`, for `a` of shape [m, k] and `x` of [k]. `t` broadcasts to [m].

    >>> addmv([1, 1], [[1, 2], [3, 4]], [1, -1], beta=10).tolist()
    [9, 9]
    """
    return run(_request("addmv", activation, precision, dtype, conj, alpha, beta), (t, a, x), out)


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * outer(x, y)`, for `x` of shape [m] and `y` of [n]. `t` broadcasts to [m, n].

    >>> addr(1, [1, 2], [10, 20]).tolist()
    [[11, 21], [21, 41]]
    """
    return run(_request("addr", activation, precision, dtype, conj, alpha, beta), (t, x, y), out)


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * (a @ b)`, for `a` of shape [batch, m, k] and `b` of [batch, k, n]. `t` broadcasts.

    >>> baddbmm(1, [[[1, 2]], [[3, 4]]], [[[1], [1]], [[2], [2]]]).tolist()
    [[[4]], [[15]]]
    """
    return run(_request("baddbmm", activation, precision, dtype, conj, alpha, beta), (t, a, b), out)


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * sum(a @ b)`, summed over the batch of `a`, [batch, m, k], and `b`, [batch, k, n].

    >>> addbmm(1, [[[1, 2]], [[3, 4]]], [[[1], [1]], [[2], [2]]]).tolist()
    [[18]]
    """
    return run(_request("addbmm", activation, precision, dtype, conj, alpha, beta), (t, a, b), out)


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
    conj: Conj = None,
) -> Array:
    """`beta * t + alpha * a * b`, by element. The result has `t`'s shape: axes where that is 1 or absent are summed.

    >>> add_product([1, 1], [[1], [2]], [10, 20]).tolist()
    [31, 61]
    """
    return run(_request("add_product", activation, precision, dtype, conj, alpha, beta), (t, a, b), out)


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
    axes: Any = None,
) -> Array:
    """NumPy's `matmul`: batch axes broadcast, and an operand of one axis is a vector.

    `axes` says where the matrices lie: it has the positions of their axes in `a`, in `b` and in the result.

    >>> matmul([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    >>> matmul([[1, 2], [3, 4]], [1, 1], axes=[(1, 0), (0,), (0,)]).tolist()
    [4, 6]
    """
    if axes is not None:
        a, b = as_array(a)[0], as_array(b)[0]
        equation = matmul_equation_along(a.shape, b.shape, axes)
        return run(_request("einsum", activation, precision, dtype, conj, equation=equation), (a, b), out)
    is_plain = activation is None and dtype is None and conj is None and precision == "full"
    return run(_MATMUL if is_plain else _request("matmul", activation, precision, dtype, conj), (a, b), out)


def dot(
    a: Array,
    b: Array,
    *,
    out: Array = None,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
) -> Array:
    """The sum of `a * b`, as a 0-d array of the accumulator's dtype.

    The shapes may differ if they have equally many elements, which are paired in row-major order. So this is not
    `numpy.dot`: for a product of matrices, use `matmul` or `tensordot`.

    >>> dot([[1, 2], [3, 4]], [1, 1, 1, 2]).item()
    14
    """
    return run(_request("dot", activation, precision, dtype, conj), (a, b), out)


def vdot(a: Array, b: Array) -> Array:
    """NumPy's `vdot`: the sum of `conj(a) * b` over all elements, paired in row-major order, in the factors' dtype.

    >>> vdot([[1, 2], [3, 4]], [1, 1, 1, 2]).item()
    14
    """
    return run(_VDOT, (a, b), None)


def _request(
    operation: str,
    activation: Activation | None,
    precision: Precision,
    dtype: DType,
    conj: Conj,
    alpha: Scalar | None = None,
    beta: Scalar | None = None,
    equation: str | None = None,
) -> Request:
    dtype = None if dtype is None else name_of(dtype)
    return Request(
        operation, equation=equation, alpha=alpha, beta=beta, activation=activation, precision=precision, dtype=dtype,
        conj=conj,
    )  # fmt: skip
