"""What the operators' autograd kernels share.

`torch.library.register_autograd` has no forward mode, and an ordinary `autograd.Function` with one cannot be compiled.
So an operator's autograd kernel is written as PyTorch's own are: it handles one level of differentiation, and passes
the call on to whatever lies below, be that another transform, a tracer or the device.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .._dtypes import before_real_part, name_of
from .._libraries.torch import DTYPES
from .._types import Array


def is_differentiated(tensors: Sequence[Array]) -> bool:
    """Whether this level wants a derivative, in either mode."""
    records = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    return records or any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)


def below(operator: Any, keys: Any, arguments: Sequence[Any]) -> Array:
    """Passes a call on."""
    with torch._C._AutoDispatchBelowAutograd():
        return operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)


def record(function: Any, operator: Any, keys: Any, arguments: Sequence[Any], *inputs: Any) -> Array:
    """Applies a single-level function to the closure that passes the call on, and to the inputs."""
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def compute() -> Array:
        # Both modes are off inside a function, but the levels below need them as they were.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            return below(operator, keys, arguments)

    with enable_single_level_autograd_function():
        return function.apply(compute, *inputs)


def gradient_of(factor: Array, grad: Array, product: Callable[[Any], Array]) -> Array:
    """A factor's gradient, from what computes it in a given dtype. A real factor's is the real part."""
    value = product(DTYPES[before_real_part(name_of(factor.dtype), name_of(grad.dtype))])
    return value.real if value.is_complex() and not factor.is_complex() else value
