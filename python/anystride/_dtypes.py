"""The dtypes' names in the array libraries and in the compiled module, whose table and promotion are the only ones."""

import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _native


class Facts(NamedTuple):
    #: Bool, integer, float and complex are 0 to 3.
    kind: int
    bits: int
    accumulator: str
    #: The dtype of a complex number's parts, or else the dtype itself.
    real: str


FACTS = {row[0]: Facts(*row[1:]) for row in _native.dtypes()}
BOOL, INTEGER, FLOAT, COMPLEX = range(4)

_WORDS = {"u": "uint", "i": "int", "f": "float", "bf": "bfloat", "c": "complex", "bool": "bool"}
THEIRS = {ours: re.sub("^[a-z]+", lambda word: _WORDS[word[0]], ours) for ours in FACTS}
THEIRS |= {"f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}
OURS = {theirs: ours for ours, theirs in THEIRS.items()}
#: NumPy counts bytes, so to it "i8" and "u8" are 64 bits wide.
_SPELLINGS = OURS | {ours: ours for ours in FACTS if ours not in ("i8", "u8")}
_FROM_ML_DTYPES = ("bf16", "f8e4m3", "f8e5m2")


def name_of(dtype: Any) -> str:
    """Our name for a PyTorch dtype, for one of our own names, or for anything that NumPy takes as a dtype."""
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype in _SPELLINGS:
        return _SPELLINGS[dtype]
    else:
        import numpy

        name = _numpys_name(numpy.dtype(dtype))
    if name not in OURS:
        raise TypeError(f"dtype {name} is not supported; the dtypes are {', '.join(OURS)}")
    return OURS[name]


@functools.lru_cache(maxsize=64)
def _numpys_name(dtype: Any) -> str:
    """NumPy takes a microsecond to spell it."""
    return str(dtype.name)


def numpy_dtype(name: str) -> Any:
    """NumPy's dtype for one of our names. CuPy, JAX and Dask use the same objects."""
    import numpy

    if name not in _FROM_ML_DTYPES:
        return numpy.dtype(THEIRS[name])
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(f"NumPy has no {THEIRS[name]} of its own; install ml_dtypes, or give another dtype") from None
    return numpy.dtype(getattr(ml_dtypes, THEIRS[name]))


def result_of(factors: Iterable[str], *followers: str) -> str:
    """The dtype of a product of factors, with addends or numbers that may raise its kind but never widen it."""
    return _native.promote(list(factors), followers)


def intermediate(result: str, parts: Iterable[str]) -> str:
    """The dtype of a pair's product on the way to a result: its accumulator, which is real if the pair is."""
    wide = FACTS[result].accumulator
    return wide if any(FACTS[part].kind == COMPLEX for part in parts) else FACTS[wide].real


def before_real_part(factor: str, result: str) -> str:
    """The dtype in which a factor's gradient is computed. If the factor is real, it takes the real part."""
    return result_of([factor], result)
