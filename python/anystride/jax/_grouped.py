"""The primitive `anystride_grouped_matmul`, and its rules. Its operands are a, b and the ends."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.interpreters import ad, batching

from .. import _native
from .._dtypes import before_real_part, name_of, result_of
from .._grouped import check_ends, grouped_shape
from .._libraries.jax import narrowed
from .._types import Array, Conj, Precision
from ._binding import as_gradient, bind, conj_of_gradient, define, linear_jvp, spelled


class _Call(NamedTuple):
    """The primitive's one parameter."""

    #: The result's.
    dtype: str
    precision: Precision
    conj: tuple[bool, ...]
    #: For each factor, whether its last two axes are exchanged. XLA would copy it to do that.
    transposed: tuple[bool, ...] = (False, False)


def multiply(a: Array, b: Array, ends: Array, precision: Precision, conj: Conj) -> Array:
    """Checks a call while it is traced, and binds the primitive."""
    check_ends(ends.dtype)
    grouped_shape(a.shape, b.shape, ends.shape)
    _native.Request("grouped_matmul", precision=precision)
    dtype = narrowed(result_of([name_of(a.dtype), name_of(b.dtype)]))
    return bind(_GROUPED, _Call(dtype, precision, tuple(_native.flags("grouped_matmul", conj, 2))), a, b, ends)


def _shape(call: _Call, a: Any, b: Any, ends: Any) -> tuple[Any, ...]:
    left, right = (x.shape[:-2] + x.shape[:-3:-1] if flag else x.shape for x, flag in zip((a, b), call.transposed))
    return grouped_shape(left, right, ends.shape)


def _attributes(call: _Call) -> dict[str, str | None]:
    return {"grouped": "", "precision": call.precision, "conj": spelled(call.conj), "t": spelled(call.transposed)}


def _transpose(cotangent: Any, a: Any, b: Any, ends: Array, *, call: _Call) -> list[Any]:
    """In each form, a's is the grouped product of the cotangent and bᵀ, and b's that of aᵀ and the cotangent."""
    if ad.is_undefined_primal(a) == ad.is_undefined_primal(b):
        raise TypeError("a grouped product can be transposed only in one factor")
    index = int(ad.is_undefined_primal(b))
    own, factors = (a, b)[index].aval.dtype, [a, b]
    factors[index] = ad.instantiate_zeros(cotangent)
    conj = conj_of_gradient(call.conj, index)
    transposed = tuple(at != index and not flag for at, flag in enumerate(call.transposed))
    if call.transposed[index]:  # The transpose of a product is the product of the transposes, in reverse.
        factors, conj, transposed = factors[::-1], conj[::-1], tuple(not flag for flag in transposed[::-1])
    product = _Call(before_real_part(name_of(own), call.dtype), call.precision, conj, transposed)
    value = as_gradient(bind(_GROUPED, product, *factors, ends), own)
    return [value if at == index else None for at in range(3)]


def _batch(operands: Sequence[Array], axes: Sequence[int | None], *, call: _Call) -> tuple[Array, int]:
    """The groups take the place of a batch, so there is one call for each index."""
    mapped = {at: jnp.moveaxis(x, axis, 0) for at, (x, axis) in enumerate(zip(operands, axes)) if axis is not None}

    def one(parts: dict[int, Array]) -> Array:
        return bind(_GROUPED, call, *(parts.get(at, x) for at, x in enumerate(operands)))

    return jax.lax.map(one, mapped), 0


_GROUPED = define("anystride_grouped_matmul", _shape, _attributes)
ad.primitive_jvps[_GROUPED] = functools.partial(linear_jvp, _GROUPED)
ad.primitive_transposes[_GROUPED] = _transpose
batching.primitive_batchers[_GROUPED] = _batch
