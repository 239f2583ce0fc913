"""The settings of PyTorch's that our calls follow."""

import os

import torch

from .._types import Precision


def precision_on(device_type: str) -> Precision:
    """Which float32 methods the user allows on a kind of device, at this moment."""
    # cuBLAS obeys this variable whatever PyTorch asks of it.
    if device_type != "cuda" or os.environ.get("NVIDIA_TF32_OVERRIDE", "").strip() == "0":
        return "full"
    matmul = torch.backends.cuda.matmul
    # `fp32_precision` reflects every way to set TF32. Reading the older `allow_tf32` fails once the newer was used.
    allowed = matmul.fp32_precision == "tf32" if _HAS_FP32_PRECISION else matmul.allow_tf32
    return "tf32" if allowed else "full"


_HAS_FP32_PRECISION = hasattr(torch.backends, "fp32_precision")
