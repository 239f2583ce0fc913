"""What the primitives share. XLA calls the compiled module directly for both, with no Python."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir, xla

from .. import _native
from .._dtypes import numpy_dtype
from .._types import Array

_TARGET = "anystride"


def define(name: str, shape: Callable[..., Sequence[Any]], attributes: Callable[[Any], dict[str, str | None]]) -> Any:
    """A primitive with one parameter, `call`, that has the result's `dtype` and gives the handler's attributes."""

    def result(*operands: Any, call: Any) -> Any:
        first, dtype = operands[0], numpy_dtype(call.dtype)
        sharding = first.sharding.update(spec=jax.P())
        return first.update(shape=shape(call, *operands), dtype=dtype, weak_type=False, sharding=sharding)

    def lower(context: Any, *operands: Any, call: Any) -> Any:
        given = {key: text for key, text in attributes(call).items() if text is not None}
        return jax.ffi.ffi_lowering(_TARGET)(context, *operands, **given)

    primitive = Primitive(name)
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(result)
    mlir.register_lowering(primitive, lower)
    return primitive


def bind(primitive: Any, call: Any, *operands: Array) -> Array:
    # Under `shard_map`, an operand that all devices share must vary as the others do, so that its gradient is summed.
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    missing = [tuple(sorted(frozenset().union(*varying) - own, key=str)) for own in varying]
    cast = [jax.lax.pcast(x, axes, to="varying") if axes else x for x, axes in zip(operands, missing)]
    return primitive.bind(*cast, call=call)


def spelled(flags: Sequence[bool]) -> str:
    """Flags as an attribute."""
    return "".join(str(int(flag)) for flag in flags)


def moving(tangents: Sequence[Any]) -> list[int]:
    """The positions of the operands that have tangents. Integers have none."""
    return [at for at, x in enumerate(tangents) if type(x) is not ad.Zero and x.dtype != jax.dtypes.float0]


def linear_jvp(primitive: Any, operands: Sequence[Array], tangents: Sequence[Any], *, call: Any) -> Any:
    """The rule of a primitive that is linear in each operand."""
    value = bind(primitive, call, *operands)
    terms = [bind(primitive, call, *operands[:at], tangents[at], *operands[at + 1 :]) for at in moving(tangents)]
    return value, sum(terms[1:], terms[0]) if terms else ad.Zero(jax.typeof(value).to_tangent_aval())


def conj_of_gradient(conj: Sequence[bool], index: int) -> tuple[bool, ...]:
    """The flags of the product that has the cotangent in one factor's place. A conjugate is its own transpose."""
    return tuple(conj[index] != (flag and at != index) for at, flag in enumerate(conj))


def as_gradient(value: Array, dtype: Any) -> Array:
    """A real operand's gradient is the real part."""
    return value if value.dtype == dtype else value.real.astype(dtype)


jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(on_gpu=False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(on_gpu=True), platform="CUDA")
