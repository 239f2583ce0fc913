"""The kernels that take `einsum` and `tensordot` whole, before PyTorch copies their operands into matrices."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._equation import spell_out
from .._libraries.torch import obstacle
from .._tensordot import tensordot_equation
from . import _tally
from ._functions import einsum
from ._kernels import DTYPES, is_plain
from ._routing import is_large

CONTRACTIONS = ("einsum", "tensordot")

#: A tensor's shape and strides.
_Layout = tuple[tuple[int, ...], tuple[int, ...]]


class _Recipe(NamedTuple):
    #: The equation, with the output's labels in the order in which PyTorch would lay them out.
    equation: str
    #: The axes of that result, in the caller's order.
    axes: tuple[int, ...]
    strides: tuple[int, ...]
    #: batch, m, n and k, with all operands after the first as one.
    sizes: tuple[int, ...]


def contraction_kernel(name: str, original: Any) -> Callable[..., Any]:
    """A kernel at autograd's level, below autocast."""
    fall_back = original.call_boxed

    def run(keys: Any, *arguments: Any, **options: Any) -> Any:
        operands = arguments[1] if name == "einsum" else arguments[:2]
        if len(operands) > 1 and all(map(is_plain, operands)):
            described = (arguments[0], options.get("path")) if name == "einsum" else arguments[2:]
            result = _attempt(name, tuple(tuple(x) if isinstance(x, list) else x for x in described), operands)
            if result is not None:
                return result
        return fall_back(keys, *arguments, **options)

    return run


def _attempt(name: str, described: tuple[Any, ...], operands: Sequence[Any]) -> Any:
    """The result, or `None` if the call is PyTorch's to compute or to refuse."""
    # The result has at most as many elements as the operands' outer product, so most small calls leave here.
    first = operands[0]
    if not is_large(math.prod(x.numel() for x in operands)) or first.dtype not in DTYPES:
        return None
    # A mode expects PyTorch's own steps, and an autocast that is still on would narrow them.
    if torch._C._len_torch_dispatch_stack() or torch.is_autocast_enabled(first.device.type):
        return None
    if any(x.dtype is not first.dtype or x.device != first.device for x in operands):
        return None
    recipe = _recipe(name, described, tuple((x.shape, x.stride()) for x in operands))
    if recipe is None:
        return None
    why = next((f"a tensor is {cause}" for cause in map(obstacle, operands) if cause), None)
    if why is None:
        try:
            result = einsum(recipe.equation, *operands).permute(recipe.axes)
        except (ValueError, TypeError, MemoryError, RuntimeError) as error:
            why = _tally.failure(error)
        else:
            _tally.taken(name, first.dtype, recipe.sizes, "whole")
            # Only the strides of axes of extent 1 can still differ.
            return result if result.stride() == recipe.strides else result.as_strided(result.shape, recipe.strides)
    _tally.passed(name, first.dtype, recipe.sizes, why)
    return None


@functools.lru_cache(maxsize=4096)
def _recipe(name: str, described: tuple[Any, ...], layouts: tuple[_Layout, ...]) -> _Recipe | None:
    """How to compute a call as PyTorch would lay it out, or `None` if it is small, empty or wrong."""
    shapes = [shape for shape, _ in layouts]
    try:
        equation = described[0] if name == "einsum" else tensordot_equation(*shapes, described)  # type: ignore[call-arg]
        terms, output = spell_out(equation, shapes)
        extents = {label: n for term, shape in zip(terms, shapes) for label, n in zip(term, shape) if n != 1}
        counts = [math.prod(shape) for shape in (*shapes, [extents.get(label, 1) for label in output])]
        if 0 in counts or not is_large(sum(counts)):
            return None
        # PyTorch's own steps on tensors with no memory check the call, and tell the strides.
        ghosts = [torch.empty_strided(*layout, device="meta") for layout in layouts]
        if name == "einsum":
            model = torch.ops.aten.einsum(equation, ghosts, path=described[1])
        else:
            model = torch.ops.aten.tensordot(*ghosts, *described)
    except (ValueError, IndexError, RuntimeError):
        return None
    order = sorted(range(model.ndim), key=lambda axis: -model.stride(axis))
    if not model.permute(order).is_contiguous():
        return None

    sizes = [1, 1, 1, 1]
    for label, extent in extents.items():
        in_first, in_rest = label in terms[0], any(label in term for term in terms[1:])
        sizes[3 if label not in output else 0 if in_first and in_rest else 1 if in_first else 2] *= extent
    laid_out = f"{','.join(terms)}->{''.join(output[axis] for axis in order)}"
    return _Recipe(laid_out, tuple(map(order.index, range(model.ndim))), model.stride(), tuple(sizes))
