"""The public functions. All but `grouped_matmul` write an equation for one primitive."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from .._dtypes import FACTS, name_of, numpy_dtype, result_of
from .._einsum import given_path, whole_bytes
from .._equation import linear_equation, matmul_equation, split_arguments
from .._libraries.jax import narrowed
from .._tensordot import Axes, tensordot_equation
from .._types import Activation, Array, Conj, Optimize, Precision
from ._grouped import multiply
from ._primitive import contract


def einsum(
    equation: Any,
    *operands: Array,
    precision: Precision = "full",
    conj: Conj = None,
    optimize: Optimize = True,
    max_bytes: int | None = None,
) -> Array:
    """`anystride.einsum` for JAX.

    >>> import jax
    >>> jax.grad(lambda x: einsum("i,i", x, x))(jnp.array([1.0, 2.0])).tolist()
    [2.0, 4.0]
    """
    equation, operands = split_arguments(equation, operands)
    arrays = _arrays(operands)
    path = given_path(optimize, equation, [x.shape for x in arrays])
    return contract(equation, arrays, precision=precision, conj=conj, path=path, max_bytes=whole_bytes(max_bytes))


def matmul(a: Array, b: Array, *, precision: Precision = "full", conj: Conj = None) -> Array:
    """`anystride.matmul` for JAX."""
    a, b = _arrays((a, b))
    return contract(matmul_equation(a.shape, b.shape), (a, b), precision=precision, conj=conj)


def tensordot(a: Array, b: Array, axes: Axes = 2, *, precision: Precision = "full", conj: Conj = None) -> Array:
    """`anystride.tensordot` for JAX."""
    a, b = _arrays((a, b))
    return contract(tensordot_equation(a.shape, b.shape, axes), (a, b), precision=precision, conj=conj)


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    """`a` with its axes in the given order, or reversed."""
    return jnp.transpose(jnp.asarray(a), axes)


def linear(
    x: Array, weight: Array, bias: Array = None, activation: Activation | None = None, *, precision: Precision = "full"
) -> Array:
    """`activation(x @ weight.T + bias)`, for `weight` of shape [n, k], in one kernel.

    >>> linear(jnp.ones((1, 2)), jnp.array([[1.0, 2.0], [-3.0, 0.0]]), jnp.ones(2), "relu").tolist()
    [[4.0, 0.0]]
    """
    x, weight = _arrays((x, weight))
    equation = linear_equation(x.shape, weight.shape)
    addend = None if bias is None else jnp.asarray(bias)
    return contract(equation, (x, weight), addend=addend, activation=activation, precision=precision)


def grouped_matmul(a: Array, b: Array, ends: Array, *, precision: Precision = "full", conj: Conj = None) -> Array:
    """`anystride.grouped_matmul` for JAX.

    >>> grouped_matmul(jnp.ones((3, 1)), jnp.array([[[10.0]], [[100.0]]]), jnp.array([2, 3])).tolist()
    [[10.0], [10.0], [100.0]]
    """
    a, b = _arrays((a, b))
    return multiply(a, b, jnp.asarray(ends), precision, conj)


def _arrays(operands: Sequence[Any]) -> list[Any]:
    """Python's numbers, which `jit` turns into weakly typed arrays, take the dtype of the arrays beside them."""
    arrays = [jnp.asarray(x) for x in operands]
    weak, strong = ([name_of(x.dtype) for x in arrays if x.weak_type == flag] for flag in (True, False))
    if not weak or not strong:
        return arrays
    common = narrowed(result_of(strong, *weak))
    dtypes = [common if jnp.iscomplexobj(x) else FACTS[common].real for x in arrays]
    return [x.astype(numpy_dtype(dtype)) if x.weak_type else x for x, dtype in zip(arrays, dtypes)]
