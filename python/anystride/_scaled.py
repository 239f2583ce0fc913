"""Arrays of 8 bits with scales. The package's docstring describes the keywords that they share."""

from collections.abc import Sequence
from numbers import Real

from ._call import as_array, run
from ._dtypes import name_of
from ._native import Request
from ._types import Activation, Array, DType, Scalar


def scaled_matmul(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    *,
    out: Array = None,
    alpha: Scalar = 1,
    addend: Array = None,
    beta: Scalar = 1,
    activation: Activation | None = None,
    dtype: DType = None,
) -> Array:
    """`(a * a_scale) @ (b * b_scale)`. Each factor is an 8-bit float or int8, or a half type whose scale is None.

    A scale is float32 and has its factor's rank. Along an axis of n its extent is 1, n, or n / 128 rounded up, for one
    scale to each block of 128. The result is bfloat16, or the half factor's dtype, unless `dtype` or `out` has another.

    >>> import numpy
    >>> a, b = numpy.int8([[1, 2]]), numpy.int8([[3], [4]])
    >>> scaled_matmul(a, b, numpy.float32([[1, 10]]), numpy.float32([[0.5]]), dtype="float32").tolist()
    [[41.5]]
    """
    request = Request(
        "scaled_matmul",
        plus=addend is not None,
        alpha=alpha,
        beta=None if addend is None and beta == 1 else beta,
        activation=activation,
        dtype=None if dtype is None else name_of(dtype),
        scales=(a_scale is not None, b_scale is not None),
    )
    operands = [a, b, *(x for x in (a_scale, b_scale, addend) if x is not None)]
    # A number is one scale for its whole factor.
    factors = [factor for factor, x in ((a, a_scale), (b, b_scale), (a, addend)) if x is not None]
    for at, (factor, x) in enumerate(zip(factors, operands[2:]), 2):
        if isinstance(x, Real):
            lead, library = as_array(factor)
            is_addend = addend is not None and at == len(operands) - 1
            operands[at] = library.scalar(lead, float(x), "f32")[() if is_addend else (None,) * len(lead.shape)]
    return run(request, operands, out)


def quantize(x: Array, dtype: DType, block: Sequence[int | None] = (1, 128)) -> tuple[Array, Array]:
    """`x` as values of an 8-bit dtype and a float32 scale for each block, as `scaled_matmul` takes them.

    `block` has a block's extent along each of the last axes: 1, 128, or None for the whole axis. A block's scale takes
    its largest magnitude to the dtype's, and a block of zeros gets the scale 1.

    >>> values, scale = quantize([[254.0, -4.0], [0.0, 0.0]], "int8", block=(1, None))
    >>> values.tolist(), scale.tolist()
    ([[127, -2], [0, 0]], [[2.0], [1.0]])
    """
    if block is None:
        raise TypeError("quantize: block is None; for one scale in all, it must have None for each axis")
    values, scale = run(Request("quantize", dtype=name_of(dtype), block=block), (x,), None)
    return values, scale
