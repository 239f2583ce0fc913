"""PyTorch's own CPU products, called so that other Python threads run meanwhile.

The dispatcher's way back to a kernel that we have displaced keeps the GIL. PyTorch's stable C interface leads to the
same kernels, and `ctypes` lets go of the GIL.
"""

import ctypes
from typing import Any

import torch

from ._routing import Product

#: A product of fewer multiply-adds is over before another thread would have been given its turn.
_LEAST_WORK = 1 << 22

# `addbmm` is a loop over `addmm_`, which comes back through the dispatcher.
_KERNELS = {
    name: getattr(ctypes.CDLL("libtorch_cpu.so"), f"aoti_torch_cpu_{name}_out")
    for name in ("mm", "addmm", "bmm", "baddbmm")
}


def run(operation: str, product: Product, operands: tuple[Any, ...], out: Any, options: dict[str, Any]) -> Any:
    """The result for plain tensors of one dtype, or `None` if the call is short or PyTorch might refuse it."""
    if operation not in _KERNELS or product.work < _LEAST_WORK:
        return None
    *addend, a, b = operands
    shape = (*a.shape[:-1], product.n)
    if not all(_broadcasts(x.shape, shape) for x in addend) or out is not None and out.shape != shape:
        return None
    out = a.new_empty(shape) if out is None else out
    # A handle is the address of a tensor, which is one pointer.
    handles = [ctypes.byref(ctypes.c_void_p(x._cdata)) for x in (out, *operands)]
    scalars = [ctypes.c_double(options.get(name, 1)) for name in ("beta", "alpha") if addend]
    return out if _KERNELS[operation](*handles, *scalars) == 0 else None


def _broadcasts(shape: torch.Size, to: tuple[int, ...]) -> bool:
    return len(shape) <= len(to) and all(extent in (1, full) for extent, full in zip(shape[::-1], to[::-1]))
