"""The kernel that takes `torch._grouped_mm`, below autograd, whose formula comes back here."""

import math
from collections.abc import Callable
from typing import Any

import torch

from .._grouped import grouped_shape
from .._libraries.torch import TORCH, obstacle
from .._native import Request, compute
from . import _tally
from ._kernels import HOME, is_plain
from ._routing import is_large
from ._settings import precision_on

#: PyTorch demands lines that begin at multiples of so many bytes, and pads its result's to them.
_ALIGNMENT = 16


def grouped_mm_kernel(original: Any) -> Callable[..., Any]:
    fall_back = original.call_boxed

    def run(keys: Any, *arguments: Any, **options: Any) -> Any:
        result = _attempt(*arguments, **options)
        return fall_back(keys, *arguments, **options) if result is None else result

    return run


def _attempt(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """The result, or `None` if the call is PyTorch's to compute or to refuse."""
    if offs is None or bias is not None or out_dtype not in (None, a.dtype) or not _suit_pytorch(a, b, offs):
        return None
    try:
        shape = grouped_shape(a.shape, b.shape, offs.shape)
    except ValueError:
        return None
    sizes = len(offs), *shape[-2:], a.shape[-1]
    why = next((f"a tensor is {cause}" for cause in map(obstacle, (a, b, offs)) if cause), None)
    # In the other dtypes PyTorch waits for the ends, and then makes a call for each group.
    if why is None and a.dtype is torch.bfloat16 and not is_large(a.numel() + b.numel() + math.prod(shape)):
        why = "no faster than PyTorch"
    if why is None:
        try:
            out = _padded(a, shape)
            request = Request("grouped_matmul", precision=precision_on(a.device.type))
            compute(HOME, request, a, [TORCH.lend_checked(x) for x in (a, b, offs)], TORCH.lend_checked(out), False)
        except (ValueError, TypeError, MemoryError, RuntimeError) as error:
            why = _tally.failure(MemoryError() if isinstance(error, torch.OutOfMemoryError) else error)
        else:
            _tally.taken("_grouped_mm", a.dtype, sizes, "whole")
            return out
    _tally.passed("_grouped_mm", a.dtype, sizes, why)
    return None


def _suit_pytorch(a: Any, b: Any, offs: Any) -> bool:
    """Whether PyTorch would take these dtypes and layouts. A program that runs with us must run without us too."""
    if not all(is_plain(x) and x.device == a.device and x.numel() for x in (a, b, offs)):
        return False
    has_dtypes = a.dtype is b.dtype and a.dtype in (torch.bfloat16, torch.float16, torch.float32)
    return has_dtypes and offs.dtype is torch.int32 and _has_aligned_lines(a) and _has_aligned_lines(b)


def _has_aligned_lines(x: Any) -> bool:
    if x.ndim not in (2, 3):
        return False
    (rows, columns), (*outer, row_stride, column_stride) = x.shape[-2:], x.stride()
    if row_stride == 1 and column_stride >= rows:
        line = column_stride
    elif column_stride == 1 and row_stride >= columns:
        line = row_stride
    else:
        return False
    return not any(offset % _ALIGNMENT for offset in (x.data_ptr(), *(n * x.itemsize for n in (*outer, line))))


def _padded(like: Any, shape: tuple[int, ...]) -> Any:
    line = shape[-1] + -shape[-1] % (_ALIGNMENT // like.itemsize)
    return like.new_empty_strided(shape, (shape[-2] * line, line, 1)[-len(shape) :])
