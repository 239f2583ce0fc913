"""The operator `anystride::einsum`, with its kernel and its rules for shapes, maps and flops."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import register_flop_formula

from .. import _einsum, _native
from .._dtypes import name_of, result_of
from .._equation import Path, Terms, spell_out
from .._libraries.torch import DTYPES
from .._types import Activation, Array, Precision
from ._settings import precision_on

LIBRARY = torch.library.Library("anystride", "FRAGMENT")
LIBRARY.define(
    "einsum(str equation, Tensor[] factors, Tensor? addend=None, str? activation=None, str? precision=None, "
    "int[]? path=None, int? max_bytes=None, ScalarType? dtype=None) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
EINSUM = torch.ops.anystride.einsum.default


class Call(NamedTuple):
    """The operator's arguments."""

    equation: str
    factors: Sequence[Array]
    addend: Array = None
    activation: Activation | None = None
    #: `None` follows PyTorch's TF32 setting.
    precision: Precision | None = None
    #: The positions of each step, each followed by -1.
    path: Sequence[int] | None = None
    max_bytes: int | None = None
    dtype: Any = None

    def result_dtype(self) -> str:
        if self.dtype is not None:
            return name_of(self.dtype)
        addend = [] if self.addend is None else [name_of(self.addend.dtype)]
        return result_of((name_of(x.dtype) for x in self.factors), *addend)

    def shapes(self) -> list[list[int]]:
        return [[_likely(extent) for extent in x.shape] for x in self.factors]

    def terms(self) -> Terms:
        return spell_out(self.equation, self.shapes())

    def steps(self) -> Path | None:
        if self.path is None:
            return None
        ends = [at for at, position in enumerate(self.path) if position == -1]
        return [self.path[start + 1 : end] for start, end in zip([-1, *ends], ends)]


def flat_path(path: Path) -> list[int]:
    """A path as the operator takes it."""
    return [position for step in path for position in (*step, -1)]


def _likely(extent: Any) -> int:
    """A symbolic extent's example, whose reading fixes nothing; or else 1, which goes with any other."""
    if isinstance(extent, int):
        return extent
    return 1 if extent.node.hint is None else int(extent.node.hint)


def _compute(*arguments: Any) -> Array:
    call = Call(*arguments)
    # The tensors still look as if they needed gradients, but autograd has seen the call already.
    return _einsum.einsum(
        call.equation,
        *(x.detach() for x in call.factors),
        addend=None if call.addend is None else call.addend.detach(),
        activation=call.activation,
        precision=call.precision or precision_on(call.factors[0].device.type),
        optimize=True if call.path is None else call.steps(),
        max_bytes=call.max_bytes,
        dtype=call.dtype,
    )


def _fake(*arguments: Any) -> Array:
    call = Call(*arguments)
    first = call.factors[0]
    for x in call.factors:
        if x.device != first.device:
            raise ValueError(f"einsum: the operands are on {first.device} and {x.device}; all must be in one place")
    _native.Request("einsum", activation=call.activation, precision=call.precision)
    result = first.new_empty(call.terms().shape(x.shape for x in call.factors), dtype=DTYPES[call.result_dtype()])
    if call.addend is not None:
        call.addend.expand(result.shape)
    return result


def _vmap(info: Any, mapped: tuple[Any, ...], *arguments: Any) -> tuple[Array, int]:
    """The mapped axis is one more label, which leads the output."""
    call, axes = Call(*arguments), Call(*mapped)
    factors, factor_axes, addend = list(call.factors), list(axes.factors), call.addend
    shapes = [[x for at, x in enumerate(shape) if at != axis] for shape, axis in zip(call.shapes(), factor_axes)]
    terms = spell_out(call.equation, shapes)
    if axes.addend is not None:
        addend = addend.movedim(axes.addend, 0)[(slice(None), *[None] * (len(terms.output) + 1 - addend.ndim))]
        if all(axis is None for axis in factor_axes):
            factors[0], factor_axes[0] = factors[0].expand(info.batch_size, *factors[0].shape), 0
    return EINSUM(*call._replace(equation=str(terms.mapped(factor_axes)), factors=factors, addend=addend)), 0


def _batched_gradients(*arguments: Any) -> Array:
    """The rule for the older vmap, on which `is_grads_batched` and `jacobian(vectorize=True)` run.

    It has no default for a list of tensors, and does not tell a tensor's level. But removing a level that a tensor
    lacks adds an axis of the size that is asked for, which here is 0.
    """
    call = Call(*arguments)
    tensors = [*call.factors, *([] if call.addend is None else [call.addend])]
    for level in range(64):
        bare = [torch._remove_batch_dim(x, level, 0, 0) for x in tensors]
        if size := max(map(len, bare)):
            break
    axes, count = [0 if len(x) else None for x in bare], len(call.factors)
    tensors = [old if axis is None else new for old, new, axis in zip(tensors, bare, axes)]
    call = call._replace(factors=tensors[:count], addend=None if call.addend is None else tensors[-1])
    result, _ = _vmap(SimpleNamespace(batch_size=size), (None, axes[:count], *axes[count:]), *call)
    return torch._add_batch_dim(result, 0, level)


def _flops(*arguments: Any, out_val: Any = None) -> int:
    call = Call(*arguments)
    order = _native.order(call.equation, call.shapes(), path=call.steps(), max_bytes=call.max_bytes)
    return 2 * round(order.multiplies)


LIBRARY.impl("einsum", _compute, "CompositeExplicitAutograd")
# The kernel reads a conjugated view where it lies.
LIBRARY.impl("einsum", torch.library.fallthrough_kernel, "Conjugate")
LIBRARY.impl("einsum", _batched_gradients, "Batched")
torch.library.register_fake(EINSUM, _fake, lib=LIBRARY)
torch.library.register_vmap(EINSUM, _vmap, lib=LIBRARY)
register_flop_formula(torch.ops.anystride.einsum, get_raw=True)(_flops)
