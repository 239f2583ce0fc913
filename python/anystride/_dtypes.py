"""The dtypes' names in the array libraries, and in the compiled module."""

import re
from typing import Any

from ._native import accumulators

#: The accumulator of each dtype.
ACCUMULATORS = dict(accumulators())
_KINDS = {"u": "uint", "i": "int", "f": "float", "bf": "bfloat"}
THEIRS = {ours: re.sub("^[a-z]+", lambda kind: _KINDS[kind[0]], ours) for ours in ACCUMULATORS}
OURS = {theirs: ours for ours, theirs in THEIRS.items()}


def name_of(dtype: Any) -> str:
    """Our name for a PyTorch dtype, or for anything that NumPy takes as a dtype."""
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype in OURS:
        name = dtype
    else:
        import numpy

        name = numpy.dtype(dtype).name
    if name not in OURS:
        raise TypeError(f"dtype {name} is not supported; the dtypes are {', '.join(OURS)}")
    return OURS[name]


def numpy_dtype(name: str) -> Any:
    """NumPy's dtype for one of our names. CuPy, JAX and Dask use the same objects."""
    import numpy

    if name != "bf16":
        return numpy.dtype(THEIRS[name])
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("NumPy has no bfloat16 of its own; install ml_dtypes") from None
    return numpy.dtype(ml_dtypes.bfloat16)
