"""What a test's program sees: the mocks in the folder $MOCKS, and the stand-in's report."""

import ctypes
import os
import re

import anystride
from arguments import COMPUTE_32F, COMPUTE_64F, DATA_TYPES, Matrix, as_words, classic, scalar

Word = ctypes.c_int64


def load(name, mode=os.RTLD_LAZY):
    """`ctypes.CDLL` would bind every import at once."""
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    return ctypes.CDLL(name, handle=dlopen(f"{os.environ['MOCKS']}/{name}".encode(), mode))


def rows():
    """The report's rows, as lists of cells."""
    return [re.split(r"  +", line.strip()) for line in anystride.report().splitlines()[2:]]


def seen():
    """How many calls with each m the report has."""
    return {int(shape.split()[0]): int(calls) for calls, _, _, shape, _ in rows()}


def start_gpu():
    driver, context = load("libcuda.so.1"), ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    return driver


def outcome(library, name, arguments):
    """Makes a call, and gives its row's outcome, if it has one. A call that is passed on must arrive whole."""
    before = rows()
    status = getattr(library, name)(*arguments)
    new = [row[-1] for row in rows() if row not in before]
    if new and new[0].startswith("taken"):
        assert status == 0
    else:
        words = [x.value or 0 if isinstance(x, Word | ctypes.c_void_p) else ctypes.addressof(x) for x in arguments]
        assert status == 13 and (Word * len(words)).in_dll(library, "mock_arguments")[:] == words
    return new[0] if new else None


def gemm(routine="cublasSgemm_v2", sizes=(1, 40, 30, 20), pointer_mode=0, math_mode=0, **changes):
    """The outcome of a valid call with some changes."""
    _, m, _, k = sizes
    handle = (Word * 3)(0, pointer_mode, math_mode)
    operands = {"a": Matrix(1 << 32, m), "b": Matrix(2 << 32, k), "c": Matrix(3 << 32, m), "handle": handle}
    return outcome(load("libcublas.so.13"), routine, classic(routine, sizes=sizes, **operands | changes))


def lt_arguments(attributes=(), layout=(), beta=0, dtype="float32"):
    """Those of a valid product of 40 x 30 x 20, with changes to the operation's and to D's attributes."""
    operation, layouts = (
        (Word * 48)(COMPUTE_64F if dtype == "complex128" else COMPUTE_32F, DATA_TYPES[dtype]),
        [(Word * 16)(DATA_TYPES[dtype], 0, r, c, r, 1) for r, c in ((40, 20), (20, 30), (40, 30), (40, 30))],
    )
    for descriptor, changes in ((operation, {6: 2, 7: 1, 26: -1, **dict(attributes)}), (layouts[3], dict(layout))):
        for attribute, value in changes.items():
            descriptor[attribute] = value
    a, b, c, d = ([(index + 1) << 32, layout] for index, layout in enumerate(layouts))
    return as_words([1, operation, scalar(1, dtype), *a, *b, scalar(beta, dtype), *c, *d, 0, 0, 0, 0])


def lt(*changes, **more):
    return outcome(load("libcublasLt.so.13"), "cublasLtMatmul", lt_arguments(*changes, **more))
