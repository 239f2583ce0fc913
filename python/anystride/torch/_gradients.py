"""The derivatives of `anystride::einsum`, of any order and in both modes."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._dtypes import COMPLEX, FACTS, intermediate, name_of
from .._equation import Terms, in_pairs
from .._libraries.torch import DTYPES
from .._types import Array
from ._autograd import below, gradient_of, is_differentiated, record
from ._operator import EINSUM, LIBRARY, Call
from ._settings import precision_on

_ACTIVATIONS = {
    "relu": torch.relu,
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
    "silu": torch.nn.functional.silu,
}


def _differentiate(keys: Any, *arguments: Any) -> Array:
    call = Call(*arguments)
    tensors = [*call.factors, *([] if call.addend is None else [call.addend])]
    if not is_differentiated(tensors):
        return below(EINSUM, keys, call)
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
    options = call._replace(factors=(), addend=None, dtype=DTYPES[result])
    return record(_Product, EINSUM, keys, call, options, call.addend, *call.factors)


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
        return None, None, (grad.real if grad.is_complex() and not is_complex else grad).sum_to_size(shape), *grads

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
    shape = call.factors[index].shape
    gradient = terms.gradient(index, shape)
    factors = [grad if at == index else x.conj() for at, x in enumerate(call.factors)]
    product = call._replace(equation=str(gradient.terms), factors=factors, path=None)
    value = gradient_of(call.factors[index], grad, lambda dtype: EINSUM(*product._replace(dtype=dtype)))
    for axis, kept in enumerate(gradient.spread):
        value = value if kept else value.unsqueeze(axis)
    for axes in gradient.diagonals:
        one, other = (torch.arange(shape[x], device=grad.device)[(..., *[None] * (len(shape) - 1 - x))] for x in axes)
        value = torch.where(one == other, value, 0)
    return value.expand(shape)


LIBRARY.impl("einsum", _differentiate, "Autograd", with_keyset=True)
