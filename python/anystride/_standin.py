"""The library that stands in for cuBLAS, through its few private functions."""

import ctypes
import functools
import os
from pathlib import Path

_NAME = "libanystride_cublas.so"
#: What the library's counters count, in its order.
_COUNTED = ("mm", "addmm", "bmm", "baddbmm", "addmv", "addr")

_Sizes = ctypes.c_int64 * 4


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        # `anystride run` has loaded a copy, which is on.
        library = ctypes.CDLL(_NAME, os.RTLD_NOLOAD)
    except OSError:
        library = ctypes.CDLL(str(Path(__file__).with_name(_NAME)))
        library.anystride_cublas_switch(False)
    library.anystride_cublas_switch.restype = ctypes.c_bool
    return library


def switch(on: bool) -> bool:
    """Sets whether cuBLAS's calls come to us, and gives the state before."""
    if on:
        _library().anystride_cublas_attach()
    return bool(_library().anystride_cublas_switch(on))


def counts() -> dict[str, int]:
    """How many of cuBLAS's calls we have taken, by the PyTorch operation that each is like."""
    totals = (ctypes.c_uint64 * len(_COUNTED))()
    _library().anystride_cublas_counts(totals)
    return dict(zip(_COUNTED, totals))


def record(routine: str, dtype: str, sizes: tuple[int, ...], taken: bool, why: str) -> None:
    """Adds a call that was decided above cuBLAS to the report. `sizes` are batch, m, n and k."""
    _library().anystride_cublas_record(routine.encode(), dtype.encode(), _Sizes(*sizes), taken, why.encode())


def report() -> str:
    texts: list[bytes] = []
    _library().anystride_cublas_report(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(texts.append))
    return texts[0].decode()
