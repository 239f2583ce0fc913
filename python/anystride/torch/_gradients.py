"""The operator's derivatives, of any order and in both modes.

`torch.library.register_autograd` has no forward mode, and an ordinary `autograd.Function` with one cannot be compiled.
So the operator's autograd kernel is written as PyTorch's own are: it handles one level of differentiation, and passes
the call on to whatever lies below, be that another transform, a tracer or the device.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._dtypes import COMPLEX, FACTS, before_real_part, intermediate, name_of
from .._equation import Terms, in_pairs
from .._libraries.torch import DTYPES
from .._types import Array
from ._operator import EINSUM, LIBRARY, Call
from ._settings import precision_on

_ACTIVATIONS = {
    "relu": torch.relu,
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
}


def _differentiate(keys: Any, *arguments: Any) -> Array:
    call = Call(*arguments)
    tensors = [*call.factors, *([] if call.addend is None else [call.addend])]
    records = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    if not records and all(forward_ad.unpack_dual(x).tangent is None for x in tensors):
        return _below_autograd(keys, call)
    call = call._replace(precision=call.precision or precision_on(tensors[0].device.type))  # The gradients keep it.
    result = call.result_dtype()
    if FACTS[result].real != "f32" and call.precision == "tf32":  # It is not for the intermediates of half types.
        call = call._replace(precision="full")
    if call.activation is not None and FACTS[result].kind == COMPLEX:
        raise ValueError(f"einsum: the activation is {call.activation!r}; a complex result takes none")
    if call.activation in _ACTIVATIONS:  # Its derivative needs the sum before it.
        return _ACTIVATIONS[call.activation](EINSUM(*call._replace(activation=None)))
    # The gradients of pairs share their intermediates. Those of a whole network keep none, as a bound demands.
    if len(call.factors) > 2 and call.max_bytes is None:
        return _in_pairs(call, result)
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def compute() -> Array:
        # Both modes are off inside a function, but the levels below need them as they were.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            return _below_autograd(keys, call)

    options = call._replace(factors=(), addend=None, dtype=DTYPES[result])
    with enable_single_level_autograd_function():
        return _Product.apply(compute, options, call.addend, *call.factors)


def _below_autograd(keys: Any, call: Call) -> Array:
    with torch._C._AutoDispatchBelowAutograd():
        return EINSUM.redispatch(keys & torch._C._after_autograd_keyset, *call)


def _in_pairs(call: Call, result: str) -> Array:
    def contract(terms: Terms, pair: list[Array], is_last: bool) -> Array:
        if is_last:
            return EINSUM(str(terms), pair, call.addend, call.activation, call.precision, dtype=DTYPES[result])
        dtype = intermediate(result, [name_of(x.dtype) for x in pair])
        return EINSUM(str(terms), pair, None, None, call.precision, dtype=DTYPES[dtype])

    return in_pairs(call.terms(), call.factors, call.shapes(), call.steps(), contract)


class _Product(_SingleLevelFunction):  # type: ignore[misc]
    """A product and its addend, with no activation."""

    @staticmethod
    def forward(context: Any, compute: Callable[[], Array], options: Call, addend: Array, *factors: Array) -> Array:
        context.options, context.addend = options, None if addend is None else (addend.shape, addend.is_complex())
        context.save_for_backward(*factors)
        context.save_for_forward(*factors)
        context.set_materialize_grads(False)
        return compute()

    @staticmethod
    def backward(context: Any, grad: Array) -> tuple[Array, ...]:
        call = context.options._replace(factors=context.saved_tensors)
        to_addend, *to_factors = (needed and grad is not None for needed in context.needs_input_grad[2:])
        terms = call.terms()
        grads = [_gradient(call, terms, index, grad) if needed else None for index, needed in enumerate(to_factors)]
        if not to_addend:
            return None, None, None, *grads
        shape, is_complex = context.addend
        return None, None, (grad if is_complex else _real(grad)).sum_to_size(shape), *grads

    @staticmethod
    def jvp(context: Any, _compute: None, _options: None, total: Array, *tangents: Array) -> Array:
        # Tangents are off in here, but the levels below need them. This level's own must not count twice.
        with forward_ad._set_fwd_grad_enabled(True):
            factors = [forward_ad.unpack_dual(x).primal for x in context.saved_tensors]
            call = context.options._replace(factors=factors)
            for index, tangent in enumerate(tangents):
                if tangent is not None:
                    moved = [*factors[:index], tangent, *factors[index + 1 :]]
                    total = EINSUM(*call._replace(factors=moved, addend=total))
            return total.to(call.dtype).expand(call.terms().shape(x.shape for x in factors)).contiguous()


def _gradient(call: Call, terms: Terms, index: int, grad: Array) -> Array:
    own = call.factors[index]
    shape, dtype = own.shape, before_real_part(name_of(own.dtype), name_of(grad.dtype))
    gradient = terms.gradient(index, shape)
    factors = [grad if at == index else x.conj() for at, x in enumerate(call.factors)]
    value = EINSUM(*call._replace(equation=str(gradient.terms), factors=factors, path=None, dtype=DTYPES[dtype]))
    value = value if own.is_complex() else _real(value)
    for axis, kept in enumerate(gradient.spread):
        value = value if kept else value.unsqueeze(axis)
    for axes in gradient.diagonals:
        one, other = (torch.arange(shape[x], device=grad.device)[(..., *[None] * (len(shape) - 1 - x))] for x in axes)
        value = torch.where(one == other, value, 0)
    return value.expand(shape)


def _real(x: Array) -> Array:
    return x.real if x.is_complex() else x


LIBRARY.impl("einsum", _differentiate, "Autograd", with_keyset=True)
