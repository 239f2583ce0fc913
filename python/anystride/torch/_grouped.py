"""The operator `anystride::grouped_matmul`, with all its rules.

In each of its three forms, a's gradient is the grouped product of the result's and bᴴ, and b's that of aᴴ and the
result's.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.utils.flop_counter import register_flop_formula

from .. import _grouped, _native
from .._dtypes import FACTS, name_of, result_of
from .._libraries.torch import DTYPES
from .._types import Array, Precision
from ._autograd import below, gradient_of, is_differentiated, record
from ._operator import LIBRARY
from ._settings import precision_on

LIBRARY.define(
    "grouped_matmul(Tensor a, Tensor b, Tensor ends, str? precision=None, ScalarType? dtype=None) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
GROUPED = torch.ops.anystride.grouped_matmul.default


class _Call(NamedTuple):
    """The operator's arguments."""

    a: Array
    b: Array
    ends: Array
    #: `None` follows PyTorch's TF32 setting.
    precision: Precision | None = None
    dtype: Any = None

    def result_dtype(self) -> Any:
        return self.dtype or DTYPES[result_of([name_of(self.a.dtype), name_of(self.b.dtype)])]


def _compute(*arguments: Any) -> Array:
    a, b, ends, precision, dtype = _Call(*arguments)
    precision = precision or precision_on(a.device.type)
    return _grouped.grouped_matmul(a.detach(), b.detach(), ends, precision=precision, dtype=dtype)


def _fake(*arguments: Any) -> Array:
    a, b, ends, precision, _ = call = _Call(*arguments)
    if not a.device == b.device == ends.device:
        raise ValueError(f"grouped_matmul: the operands are on {a.device}, {b.device} and {ends.device}, not one place")
    _grouped.check_ends(ends.dtype)
    _native.Request("grouped_matmul", precision=precision)
    return a.new_empty(_grouped.grouped_shape(a.shape, b.shape, ends.shape), dtype=call.result_dtype())


def _vmap(info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Array, int]:
    """The groups take the place of a batch, so there is one call for each index."""
    tensors, options = list(zip(arguments[:3], axes)), arguments[3:]
    if not info.batch_size:
        model = _fake(*(x if axis is None else x.sum(axis, dtype=x.dtype) for x, axis in tensors), *options)
        return model.new_empty(0, *model.shape), 0
    calls = ([x if axis is None else x.select(axis, at) for x, axis in tensors] for at in range(info.batch_size))
    return torch.stack([GROUPED(*call, *options) for call in calls]), 0


def _flops(a: Any, b: Any, *_: Any, **_shapes: Any) -> int:
    return int(2 * math.prod(a[-2:]) * b[-1])


def _differentiate(keys: Any, *arguments: Any) -> Array:
    call = _Call(*arguments)
    if not is_differentiated(call[:2]):
        return below(GROUPED, keys, call)
    dtype = call.result_dtype()
    precision = call.precision or precision_on(call.a.device.type)  # The gradients keep it.
    if FACTS[name_of(dtype)].real != "f32" and precision == "tf32":
        precision = "full"
    call = call._replace(precision=precision, dtype=dtype)
    return record(_Product, GROUPED, keys, call, *call)


class _Product(_SingleLevelFunction):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, compute: Callable[[], Array], a: Array, b: Array, ends: Array, *options: Any) -> Array:
        context.precision, context.dtype = options
        context.save_for_backward(a, b, ends)
        context.save_for_forward(a, b, ends)
        context.set_materialize_grads(False)
        return compute()

    @staticmethod
    def backward(context: Any, grad: Array) -> tuple[Array, ...]:
        a, b, ends = context.saved_tensors
        to_a, to_b = (needed and grad is not None for needed in context.needs_input_grad[1:3])

        def gradient(factor: Array, left: Array, right: Array) -> Array:
            return gradient_of(factor, grad, lambda dtype: GROUPED(left, right, ends, context.precision, dtype))

        grads = gradient(a, grad, b.mH) if to_a else None, gradient(b, a.mH, grad) if to_b else None
        return None, *grads, None, None, None

    @staticmethod
    def jvp(context: Any, _compute: None, of_a: Array, of_b: Array, *_: None) -> Array:
        # Tangents are off in here, but the levels below need them. This level's own must not count twice.
        with forward_ad._set_fwd_grad_enabled(True):
            a, b, ends = (forward_ad.unpack_dual(x).primal for x in context.saved_tensors)
            pairs = [(left, right) for left, right in ((of_a, b), (a, of_b)) if left is not None and right is not None]
            first, *rest = (GROUPED(*pair, ends, context.precision, context.dtype) for pair in pairs)
            return sum(rest, first)


LIBRARY.impl("grouped_matmul", _compute, "CompositeExplicitAutograd")
LIBRARY.impl("grouped_matmul", torch.library.fallthrough_kernel, "Conjugate")
LIBRARY.impl("grouped_matmul", _differentiate, "Autograd", with_keyset=True)
torch.library.register_fake(GROUPED, _fake, lib=LIBRARY)
torch.library.register_vmap(GROUPED, _vmap, lib=LIBRARY)
register_flop_formula(torch.ops.anystride.grouped_matmul)(_flops)
