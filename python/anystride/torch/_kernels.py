"""The kernels that stand in front of PyTorch's own, and pass on to it whatever we do not take."""

from collections.abc import Callable
from typing import Any

import torch

from .._libraries.torch import MISALIGNED, PLAIN, TORCH, obstacle
from .._native import Request, compute
from . import _tally, _unlocked
from ._routing import LEAST_WORK, Matrices, Product, cpu_kind, is_long
from ._settings import precision_on

#: Each operation's name in anystride, and the ranks of its two factors.
OPERATIONS = {
    "mm": ("matmul", 2, 2),
    "addmm": ("addmm", 2, 2),
    "bmm": ("matmul", 3, 3),
    "baddbmm": ("baddbmm", 3, 3),
    "addbmm": ("addbmm", 3, 3),
    "addmv": ("addmv", 2, 1),
    "addr": ("addr", 1, 1),
}

#: The dtypes that we compute as PyTorch does.
DTYPES = {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128}

#: A tensor that is not aligned to its dtype is copied if the product moves so many times as many elements.
_MOVED_PER_COPIED = 8

HOME = TORCH.new_home(threads=torch.get_num_threads)


def kernel(operation: str, in_place: bool, original: Any) -> Callable[..., Any]:
    """A kernel for one overload of an operation. It runs below autograd, autocast and the like."""
    fall_back = original.call_boxed
    # With a factor `a` of any rank, `a.numel()` times this axis of `b` counts the multiply-adds.
    has_columns = operation != "addmv"

    def run(keys: Any, *operands: Any, **options: Any) -> Any:
        a, b = operands[-2:]
        # Most calls that stay with PyTorch are small, so they leave before anything else is asked of them.
        shape = b.shape
        if shape and a.numel() * (shape[-1] if has_columns else 1) >= LEAST_WORK:
            result = _attempt(operation, operands, operands[0] if in_place else options.get("out"), options)
            if result is not None:
                return result
        return fall_back(keys, *operands, **options)

    return run


def _attempt(operation: str, operands: tuple[Any, ...], out: Any, options: dict[str, Any]) -> Any:
    """The result, or `None` if the call is left to PyTorch's dispatcher to compute or to refuse."""
    a, b = operands[-2:]
    dtype, tensors = a.dtype, operands if out is None else (*operands, out)
    if not all(is_plain(x) and x.dtype is dtype and x.device == a.device for x in tensors):
        return None
    product = _describe(operation, a, b)
    if product is None:
        return None
    kind, sizes = _kind(product, a), product[:4]
    obstacles = {obstacle(x) for x in tensors} - {None}
    has_usual_scalars = _are_usual(options.get("alpha", 1), options.get("beta", 1), dtype)
    if obstacles - {MISALIGNED}:
        why = f"a tensor is {(obstacles - {MISALIGNED}).pop()}"
    elif dtype not in DTYPES:
        why = "a dtype that we do not take"
    elif kind is None:
        why = "no faster than PyTorch"
    elif not has_usual_scalars:
        why = "an unusual alpha or beta"
    elif obstacles and not _repays_copies(kind, product, operands, out):
        why = f"a tensor is {MISALIGNED}"
    elif operation == "addr" and out is None and operands[0].ndim == 2 and not _is_row_major(operands[0]):
        why = "the result would follow the addend's order"
    else:
        try:
            result = _compute(
                operation, [x.clone() if obstacles and obstacle(x) else x for x in operands], out, options
            )
        except (ValueError, TypeError, MemoryError, RuntimeError) as error:
            # Nothing was written. PyTorch resizes `out`, needs less memory, or raises the error that its users expect.
            why = _tally.failure(error)
        else:
            _tally.taken(operation, dtype, sizes, kind)
            return result
    _tally.passed(operation, dtype, sizes, why)
    is_safe = a.is_cpu and has_usual_scalars and obstacles <= {MISALIGNED}
    return _unlocked.run(operation, product, operands, out, options) if is_safe else None


def _compute(operation: str, operands: list[Any], out: Any, options: dict[str, Any]) -> Any:
    a = operands[-2]
    precision = precision_on(a.device.type) if a.dtype in (torch.float32, torch.complex64) else None
    alpha, beta = options.get("alpha"), options.get("beta")
    request = Request(OPERATIONS[operation][0], alpha=alpha, beta=beta, precision=precision)
    lent = [TORCH.lend_checked(x) for x in operands]
    created = compute(HOME, request, a, lent, None if out is None else TORCH.lend_checked(out), False)
    return created if out is None else out


def kind_of(operation: str, a: Any, b: Any) -> str | None:
    """The kind of work that makes a product ours, or `None`."""
    product = _describe(operation, a, b)
    return None if product is None else _kind(product, a)


def _kind(product: Product, a: Any) -> str | None:
    if a.is_cuda:
        return "whole" if is_long(product) else None
    return cpu_kind(product, _CPU_HAS_HARDWARE.get(a.dtype, False))


def _describe(operation: str, a: Any, b: Any) -> Product | None:
    """`None` for shapes that PyTorch refuses, some of which we would broadcast."""
    a_shape, b_shape, a_strides, b_strides = a.shape, b.shape, a.stride(), b.stride()
    if (len(a_shape), len(b_shape)) != OPERATIONS[operation][1:]:
        return None
    if operation == "addr":
        a_shape, a_strides, b_shape, b_strides = (*a_shape, 1), (*a_strides, 1), (1, *b_shape), (1, *b_strides)
    elif operation == "addmv":
        b_shape, b_strides = (*b_shape, 1), (*b_strides, 1)
    if len(a_shape) == 2:
        a_shape, a_strides, b_shape, b_strides = (1, *a_shape), (0, *a_strides), (1, *b_shape), (0, *b_strides)
    batch, m, k = a_shape
    if (batch, k) != b_shape[:2]:
        return None
    left, right = Matrices(*a_strides), Matrices(*b_strides)
    return Product(batch, m, b_shape[2], k, left, right, a.element_size(), operation == "addbmm", a.is_complex())


def is_plain(x: Any) -> bool:
    """Whether a tensor is no more than its memory says: PyTorch's kernels pass on names and subclasses."""
    is_dense = type(x) in PLAIN and x.layout is torch.strided and not x.is_nested
    return is_dense and not (_HAS_NAMES and x.has_names())


def _are_usual(alpha: object, beta: object, dtype: Any) -> bool:
    """Whether alpha is not 0, and both are numbers that the dtype holds with neither overflow nor underflow.

    For the others, what PyTorch reads and what it refuses differ from one of its kernels to the next.
    """
    limits = torch.finfo(dtype) if dtype.is_floating_point or dtype.is_complex else None

    def is_usual(value: Any) -> bool:
        if type(value) is complex and dtype.is_complex:
            return bool(value) and all(is_usual(part) for part in (value.real, value.imag) if part)
        return type(value) in (int, float) and (limits.tiny <= abs(value) <= limits.max if limits else value == 1)

    return is_usual(alpha) and (is_usual(beta) or type(beta) in (int, float) and beta == 0)


def _repays_copies(kind: str, product: Product, operands: tuple[Any, ...], out: Any) -> bool:
    """PyTorch's half types are so slow without hardware that any copy is repaid."""
    copied = sum(x.numel() for x in operands if obstacle(x))
    return (out is None or not obstacle(out)) and (kind == "half" or copied * _MOVED_PER_COPIED <= product.elements)


def _is_row_major(x: Any) -> bool:
    rows, columns = x.stride()
    return bool(rows >= columns or rows == 0)


_HAS_NAMES = hasattr(torch.Tensor, "has_names")
_CPU_HAS_HARDWARE = {
    torch.bfloat16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
    torch.float16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_fp16_supported(),
}
