"""Dense linear algebra on NumPy, PyTorch, CuPy and JAX arrays with any strides, on NVIDIA GPUs and CPUs.

Every operation is `activation(alpha * value + beta * addend)`. Arrays go in without a copy, and a result comes back in
the first operand's library, on its device and stream. Factors of several dtypes are promoted as in NumPy. An addend,
a scalar or a Python number never widens the result, but raises it to its own kind if that is later.

The functions have these keywords in common:

out
    The array to write, which has exactly the result's shape. It may be the addend, or overlap any operand.
alpha, beta
    Real or complex numbers. With alpha = 0 the factors are not read, and with beta = 0 the addend is not.
activation
    None, "relu", "gelu", "gelu_tanh" or "silu".
precision
    For float32 and complex64 products: "full" (any method as accurate as plain arithmetic), "ieee" (plain
    arithmetic only) or "tf32" (faster, and less accurate).
dtype
    Another dtype for the result, of its own kind or a later one among bool, integer, float and complex. No input is
    rounded to it.
conj
    A flag for each factor of a product, which says whether its conjugate is meant. It costs no copy.

`enable` puts these kernels under unchanged PyTorch, CuPy and JAX code, and `anystride.dask` runs them on a cluster.
`anystride.torch` and `anystride.jax` have products with gradients.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._einsum import einsum, einsum_path, explain
from ._grouped import grouped_matmul
from ._maps import abs, abs_backward, add, copy
from ._native import __version__ as __version__
from ._products import add_product, addbmm, addmm, addmv, addr, baddbmm, dot, matmul, vdot
from ._scaled import quantize, scaled_matmul
from ._switch import disable, enable, enabled, report
from ._tensordot import array, tensordot, transpose
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "abs",
    "abs_backward",
    "add",
    "add_product",
    "addbmm",
    "addmm",
    "addmv",
    "addr",
    "array",
    "baddbmm",
    "copy",
    "disable",
    "dot",
    "einsum",
    "einsum_path",
    "enable",
    "enabled",
    "explain",
    "get_num_threads",
    "grouped_matmul",
    "matmul",
    "quantize",
    "report",
    "scaled_matmul",
    "set_num_threads",
    "tensordot",
    "transpose",
    "vdot",
]

if _TYPE_CHECKING:
    from . import dask as dask
    from . import jax as jax
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports the modules for PyTorch, JAX and Dask, and those libraries, when they are first used."""
        if name in ("dask", "jax", "torch"):
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
