"""The operations that work by element. The package's docstring describes the keywords that they share."""

from ._call import run
from ._dtypes import name_of
from ._native import Request
from ._types import Array, DType, Scalar


def add(t: Array, x: Array, *, beta: Scalar = 1, alpha: Scalar = 1, out: Array = None) -> Array:
    """`beta * t + alpha * x`, with `t` and `x` broadcast against each other.

    >>> add([1, 2], [[10], [20]], beta=-1).tolist()
    [[9, 8], [19, 18]]
    """
    return run(Request("add", alpha=alpha, beta=beta), (t, x), out)


def copy(x: Array, *, out: Array = None, dtype: DType = None) -> Array:
    """`x` in row-major order or in `out`'s layout, converted to any dtype.

    Floats round to nearest even. From a float to an integer it truncates and saturates, and NaN gives 0. Between
    integers it wraps. A bool says whether the value is not zero. From complex to real it is an error.

    >>> copy([1.9, -1.9, 300.0], dtype="int8").tolist()
    [1, -1, 127]
    """
    dtype = None if dtype is None else name_of(dtype)
    return run(Request("copy", dtype=dtype), (x,), out)


def abs(x: Array, *, out: Array = None) -> Array:
    """The magnitude of each element, which is real. A signed integer's minimum wraps to itself.

    >>> abs([-2, 0, 3]).tolist()
    [2, 0, 3]
    """
    return run(Request("abs"), (x,), out)


def abs_backward(x: Array, grad: Array, *, out: Array = None) -> Array:
    """`grad * sign(x)`, where the sign of zero and of NaN is 0, and that of a complex number is `x / abs(x)`.

    >>> abs_backward([-2, 0, 3], [5, 5, 5]).tolist()
    [-5, 0, 5]
    """
    return run(Request("abs_backward"), (x, grad), out)
