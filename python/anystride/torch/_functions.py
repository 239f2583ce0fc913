"""The products with gradients. Each writes an equation for the one operator, in Python that `torch.compile` traces.

Unless `precision` is given, they follow PyTorch's TF32 setting.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .._einsum import given_path
from .._equation import linear_equation, matmul_equation, split_arguments
from .._tensordot import Axes, tensordot_equation
from .._types import Activation, Array, Optimize, Precision
from ._operator import EINSUM, flat_path


def einsum(
    equation: Any,
    *operands: Array,
    precision: Precision | None = None,
    optimize: Optimize = True,
    max_bytes: int | None = None,
) -> Array:
    """`anystride.einsum` on PyTorch tensors, with gradients.

    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
    >>> einsum("i,i", x, x).backward()
    >>> x.grad
    tensor([2., 4.])
    """
    equation, operands = split_arguments(equation, operands)
    factors = _in_one_dtype("einsum", operands)
    path = given_path(optimize, equation, [x.shape for x in factors])
    return EINSUM(equation, factors, None, None, precision, None if path is None else flat_path(path), max_bytes)


def matmul(a: Array, b: Array, *, precision: Precision | None = None) -> Array:
    """`anystride.matmul` on PyTorch tensors, with gradients."""
    factors = _in_one_dtype("matmul", (a, b))
    return EINSUM(matmul_equation(a.shape, b.shape), factors, None, None, precision)


def tensordot(a: Array, b: Array, axes: Axes = 2, *, precision: Precision | None = None) -> Array:
    """`anystride.tensordot` on PyTorch tensors, with gradients."""
    factors = _in_one_dtype("tensordot", (a, b))
    return EINSUM(tensordot_equation(a.shape, b.shape, axes), factors, None, None, precision)


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    """A view of `a` with its axes in the given order, or reversed."""
    return a.permute(tuple(range(a.ndim))[::-1] if axes is None else tuple(axes))


def linear(
    x: Array,
    weight: Array,
    bias: Array = None,
    activation: Activation | None = None,
    *,
    precision: Precision | None = None,
) -> Array:
    """`activation(x @ weight.T + bias)`, for `weight` of shape [n, k], in one kernel.

    >>> linear(torch.ones(1, 2), torch.tensor([[1.0, 2.0], [-3.0, 0.0]]), torch.ones(2), "relu")
    tensor([[4., 0.]])
    """
    factors = _in_one_dtype("linear", (x, weight))
    dtype = factors[0].dtype
    if bias is not None:
        _check_tensors("linear", (bias,))
        # A bias never widens the result, but the sums of half types take a float32 one as it is.
        if dtype.is_floating_point and bias.dtype != torch.promote_types(dtype, torch.float32):
            bias = bias.to(dtype)
    return EINSUM(linear_equation(x.shape, weight.shape), factors, bias, activation, precision)


def _check_tensors(name: str, operands: Sequence[Any]) -> None:
    for x in operands:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"{name}: an operand is a {type(x).__name__}; each must be a PyTorch tensor")


def _in_one_dtype(name: str, operands: Sequence[Any]) -> list[Any]:
    """Widens floats of several widths, as they meet under autocast."""
    _check_tensors(name, operands)
    common = operands[0].dtype
    if all(x.dtype == common for x in operands) or not all(x.is_floating_point() for x in operands):
        return list(operands)
    for x in operands:
        common = torch.promote_types(common, x.dtype)
    return [x.to(common) for x in operands]
