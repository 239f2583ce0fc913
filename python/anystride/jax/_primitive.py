"""The primitive `anystride_einsum`, and its rules.

Its operands are an einsum's and then the addend, if the `Call` has one. They are all row-major, so an operand's
transpose, in a gradient too, is only a change of labels.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.interpreters import ad, batching

from .. import _native
from .._dtypes import COMPLEX, FACTS, before_real_part, intermediate, name_of, numpy_dtype, result_of
from .._equation import Path, Terms, in_pairs, spell_out
from .._libraries.jax import narrowed
from .._types import Activation, Array, Conj, Precision
from ._binding import as_gradient, bind, conj_of_gradient, define, linear_jvp, moving, spelled

_ACTIVATIONS = {
    "relu": jax.nn.relu,
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "silu": jax.nn.silu,
}


class Call(NamedTuple):
    """The primitive's one parameter."""

    terms: Terms
    #: The result's.
    dtype: str
    #: A flag for each factor.
    conj: tuple[bool, ...]
    precision: Precision
    has_addend: bool = False
    activation: Activation | None = None
    path: tuple[tuple[int, ...], ...] | None = None
    max_bytes: int | None = None


def contract(
    equation: str,
    factors: Sequence[Array],
    *,
    precision: Precision,
    conj: Conj = None,
    addend: Array = None,
    activation: Activation | None = None,
    path: Path | None = None,
    max_bytes: int | None = None,
) -> Array:
    """Checks a call while it is traced, where an error can still name its line, and binds the primitive."""
    shapes, addends = _known_shapes(factors), [] if addend is None else [addend]
    dtype = narrowed(result_of([name_of(x.dtype) for x in factors], *(name_of(x.dtype) for x in addends)))
    terms, flags = spell_out(equation, shapes), tuple(_native.flags("einsum", conj, len(factors)))
    _native.Request("einsum", activation=activation, precision=precision, path=path, max_bytes=max_bytes)
    if activation is not None and FACTS[dtype].kind == COMPLEX:
        raise ValueError(f"the activation is {activation!r}; a complex result takes none")
    if path is not None or max_bytes is not None:
        _native.order(equation, shapes, dtype=dtype, path=path, max_bytes=max_bytes)
    if addend is not None:
        shape = terms.shape(x.shape for x in factors)
        if jnp.broadcast_shapes(addend.shape, shape) != shape:
            raise ValueError(f"the bias is {list(addend.shape)}; it must broadcast to the result's {list(shape)}")
    steps = None if path is None else tuple(map(tuple, path))
    call = Call(terms, dtype, flags, precision, addend is not None, activation, steps, max_bytes)
    return _bind(call, *factors, *addends)


def _known_shapes(arrays: Sequence[Array]) -> list[list[int]]:
    """A symbolic extent counts as 1, which goes with any other."""
    return [[extent if isinstance(extent, int) else 1 for extent in x.shape] for x in arrays]


def _bind(call: Call, *operands: Array) -> Array:
    return bind(_EINSUM, call, *operands)


def _shape(call: Call, *operands: Any) -> tuple[Any, ...]:
    return call.terms.shape(x.shape for x in operands)


def _attributes(call: Call) -> dict[str, str | None]:
    return {
        "equation": str(call.terms),
        "conj": spelled(call.conj),
        "precision": call.precision,
        "activation": call.activation,
        "addend": "last" if call.has_addend else None,
        "path": None if call.path is None else ",".join(" ".join(map(str, step)) for step in call.path),
        "max_bytes": None if call.max_bytes is None else str(call.max_bytes),
    }


def _jvp(operands: Sequence[Array], tangents: Sequence[Any], *, call: Call) -> Any:
    places = moving(tangents)
    if not places or not (call.has_addend or call.activation or _goes_in_pairs(call)):
        return linear_jvp(_EINSUM, operands, tangents, call=call)

    def of_moving(*values: Array) -> Array:
        given = dict(zip(places, values))
        return _in_parts(call, [given.get(at, x) for at, x in enumerate(operands)])

    return jax.jvp(of_moving, [operands[at] for at in places], [tangents[at] for at in places])


def _goes_in_pairs(call: Call) -> bool:
    """The gradients of pairs share their intermediates. Those of a whole network keep none, as a bound demands."""
    return len(call.terms.inputs) > 2 and call.max_bytes is None


def _in_parts(call: Call, operands: list[Array]) -> Array:
    """The same value, from plain products and JAX's own sum and activations."""
    factors = operands[: len(call.terms.inputs)]
    if _goes_in_pairs(call):
        # TF32 is not for the intermediates of half types.
        precision = "full" if call.precision == "tf32" and FACTS[call.dtype].real != "f32" else call.precision

        def product(terms: Terms, pair: list[tuple[Array, bool]], _is_last: bool) -> tuple[Array, bool]:
            arrays, flags = zip(*pair)
            dtype = intermediate(call.dtype, [name_of(x.dtype) for x in arrays])
            return _bind(Call(terms, dtype, flags, precision), *arrays), False

        value, _ = in_pairs(call.terms, list(zip(factors, call.conj)), _known_shapes(factors), call.path, product)
    else:
        value = _bind(call._replace(has_addend=False, activation=None), *factors)
    if call.has_addend:
        value = value + operands[-1]
    return (_ACTIVATIONS[call.activation](value) if call.activation else value).astype(numpy_dtype(call.dtype))


def _transpose(cotangent: Any, *operands: Any, call: Call) -> list[Any]:
    unknown = [at for at, x in enumerate(operands) if ad.is_undefined_primal(x)]
    if len(unknown) != 1 or call.has_addend or call.activation:
        raise TypeError("an einsum can be transposed only in one operand, and with no bias or activation")
    (index,) = unknown
    shape, own = operands[index].aval.shape, operands[index].aval.dtype
    gradient = call.terms.gradient(index, shape)
    others = (*operands[:index], ad.instantiate_zeros(cotangent), *operands[index + 1 :])
    dtype, conj = before_real_part(name_of(own), call.dtype), conj_of_gradient(call.conj, index)
    product = Call(gradient.terms, dtype, conj, call.precision, max_bytes=call.max_bytes)
    value = as_gradient(_bind(product, *others)[gradient.spread], own)
    for axes in gradient.diagonals:
        one, other = (jax.lax.broadcasted_iota(jnp.int32, shape, axis) for axis in axes)
        value = jnp.where(one == other, value, 0)
    return [jnp.broadcast_to(value, shape) if at == index else None for at in range(len(operands))]


def _batch(operands: Sequence[Array], axes: Sequence[int | None], *, call: Call) -> tuple[Array, int]:
    operands, axes = list(operands), list(axes)
    if call.has_addend and (axis := axes.pop()) is not None:
        addend = jnp.moveaxis(operands[-1], axis, 0)
        operands[-1] = jnp.expand_dims(addend, range(1, len(call.terms.output) + 2 - addend.ndim))
        if all(axis is None for axis in axes):
            operands[0], axes[0] = jnp.broadcast_to(operands[0], (len(addend), *operands[0].shape)), 0
    return _bind(call._replace(terms=call.terms.mapped(axes)), *operands), 0


_EINSUM = define("anystride_einsum", _shape, _attributes)
ad.primitive_jvps[_EINSUM] = _jvp
ad.primitive_transposes[_EINSUM] = _transpose
batching.primitive_batchers[_EINSUM] = _batch
