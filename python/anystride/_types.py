"""The types in the public signatures."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsComplex, SupportsFloat, TypeAlias

#: A NumPy, PyTorch, CuPy or JAX array. An input may also be a list, a number, or any object with `__dlpack__`.
Array: TypeAlias = Any
#: A PyTorch dtype, a name such as "bfloat16" or "bf16", or anything that NumPy takes as a dtype.
DType: TypeAlias = Any
#: A bool, the name of one of NumPy's or opt_einsum's searches, a path in either's form, or an opt_einsum optimizer.
Optimize: TypeAlias = Any
Scalar: TypeAlias = SupportsFloat | SupportsComplex
#: For each factor, whether its conjugate is meant.
Conj: TypeAlias = Sequence[bool] | None
Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]
Precision: TypeAlias = Literal["full", "ieee", "tf32"]
