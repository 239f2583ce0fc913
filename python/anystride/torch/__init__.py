"""PyTorch's own products on anystride's kernels, and ours with gradients.

    import anystride.torch
    anystride.torch.enable()

`enable`, `disable` and `enabled` are other names for `anystride`'s own.
"""

# Under `enable()` this import registers our kernels, for which none of our modules may be half imported.
import torch as _torch  # noqa: F401

from .._switch import disable, enable, enabled
from . import _gradients as _gradients  # It registers the operator's derivatives.
from ._functions import einsum, grouped_matmul, linear, matmul, tensordot, transpose
from ._override import counts

__all__ = [
    "counts",
    "disable",
    "einsum",
    "enable",
    "enabled",
    "grouped_matmul",
    "linear",
    "matmul",
    "tensordot",
    "transpose",
]
