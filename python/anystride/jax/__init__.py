"""Products on anystride's kernels that JAX can compile, differentiate and map.

They work under `jit`, `grad`, `jvp`, `vmap`, `scan` and `shard_map`, and run on XLA's stream and memory.
"""

from ._functions import einsum, grouped_matmul, linear, matmul, tensordot, transpose

__all__ = ["einsum", "grouped_matmul", "linear", "matmul", "tensordot", "transpose"]
