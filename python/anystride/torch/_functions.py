"""The products with gradients. Each calls an operator, in Python that `torch.compile` traces.

Unless `precision` is given, they follow PyTorch's TF32 setting.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .._einsum import given_path, whole_bytes
from .._equation import linear_equation, matmul_equation, split_arguments
from .._tensordot import Axes, tensordot_equation
from .._types import Activation, Array, Conj, Optimize, Precision
from ._grouped import GROUPED
from ._operator import EINSUM, flat_path


def einsum(
    equation: Any,
    *operands: Array,
    precision: Precision | None = None,
    conj: Conj = None,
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
    factors = _tensors("einsum", operands, conj)
    path = given_path(optimize, equation, [x.shape for x in factors])
    steps = None if path is None else flat_path(path)
    return EINSUM(equation, factors, None, None, precision, steps, whole_bytes(max_bytes))


def matmul(a: Array, b: Array, *, precision: Precision | None = None, conj: Conj = None) -> Array:
    """`anystride.matmul` on PyTorch tensors, with gradients."""
    factors = _tensors("matmul", (a, b), conj)
    return EINSUM(matmul_equation(a.shape, b.shape), factors, None, None, precision)


def tensordot(a: Array, b: Array, axes: Axes = 2, *, precision: Precision | None = None, conj: Conj = None) -> Array:
    """`anystride.tensordot` on PyTorch tensors, with gradients."""
    factors = _tensors("tensordot", (a, b), conj)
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
    factors = _tensors("linear", (x, weight) if bias is None else (x, weight, bias))[:2]
    return EINSUM(linear_equation(x.shape, weight.shape), factors, bias, activation, precision)


def grouped_matmul(a: Array, b: Array, ends: Array, *, precision: Precision | None = None, conj: Conj = None) -> Array:
    """`anystride.grouped_matmul` on PyTorch tensors, with gradients.

    >>> weights = torch.ones(2, 1, 1, requires_grad=True)
    >>> grouped_matmul(torch.tensor([[1.0], [2.0], [4.0]]), weights, torch.tensor([2, 3])).sum().backward()
    >>> weights.grad.flatten()
    tensor([3., 4.])
    """
    return GROUPED(*_tensors("grouped_matmul", (a, b), conj), *_tensors("grouped_matmul", (ends,)), precision)


def _tensors(name: str, operands: Sequence[Any], conj: Conj = None) -> list[Any]:
    for x in operands:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"{name}: an operand is a {type(x).__name__}; each must be a PyTorch tensor")
    if conj is None:
        return list(operands)
    if not isinstance(conj, list | tuple) or len(conj) != len(operands):
        raise ValueError(f"{name}: conj is {conj}; it must have a flag for each of the {len(operands)} factors")
    return [x.conj() if flag else x for x, flag in zip(operands, conj)]
