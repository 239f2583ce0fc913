"""The argument lists of cuBLAS's routines, written from NVIDIA's manual."""

import ctypes
import struct
from dataclasses import dataclass

DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14, "complex64": 4, "complex128": 5, "int8": 3}
COMPUTE_16F, COMPUTE_32F, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_TF32 = 64, 68, 69, 70, 77
_BY_LETTER = {"H": "float16", "S": "float32", "D": "float64", "C": "complex64", "Z": "complex128"}
_FORMATS = {"float16": "e", "float32": "f", "float64": "d", "complex64": "ff", "complex128": "dd"}


@dataclass
class Matrix:
    address: int
    #: The leading dimension, or a vector's increment.
    step: int
    dtype: str = "float32"
    stride: int = 0
    operation: int = 0


def dtype_of(routine):
    """The dtype that a routine's name gives, if it gives one."""
    return _BY_LETTER.get(routine[len("cublas")])


def scalar_type(dtype, compute):
    """The type of alpha and beta that goes with the factors' dtype and a compute type."""
    return dtype if "complex" in dtype else {COMPUTE_16F: "float16", COMPUTE_64F: "float64"}.get(compute, "float32")


def scalar(value, dtype):
    """alpha or beta in the host's memory, unless it is a pointer already."""
    if isinstance(value, ctypes.c_void_p):
        return value
    layout = _FORMATS[dtype]
    return ctypes.create_string_buffer(struct.pack(layout, *(value.real, value.imag)[: len(layout)]))


def classic(routine, handle, sizes, a, b, c, alpha=1, beta=0, compute=COMPUTE_32F, fill=0):
    """The arguments of c = alpha * a @ b + beta * c, or of its triangle `fill`. `sizes` are batch, m, n and k."""

    def narrow(value):
        # An int leaves the upper half of its word undefined.
        return 0x5A5A5A5A << 32 | value & 0xFFFFFFFF

    def matrix(x):
        typed, strided = [narrow(DATA_TYPES[x.dtype])] * ("Ex" in routine), [x.stride] * ("Strided" in routine)
        return [x.address, *typed, size(x.step), *strided]

    size = int if routine.endswith("_64") else narrow
    batch, m, n, k = map(size, sizes)
    scalars = dtype_of(routine) or scalar_type(a.dtype, compute)
    if "herk" in routine:
        scalars = {"complex64": "float32", "complex128": "float64"}[scalars]
    alpha, beta = scalar(alpha, scalars), scalar(beta, scalars)
    if "gemv" in routine:
        words = [narrow(a.operation), *((k, m) if a.operation else (m, k)), alpha, *matrix(a), *matrix(b), beta]
    elif "ger" in routine:
        words = [m, n, alpha, *matrix(a), *matrix(b)]
    elif "rk" in routine:
        words = [narrow(fill), narrow(a.operation), m, k, alpha, *matrix(a), *matrix(b) * ("rkx" in routine), beta]
    else:
        words = [narrow(a.operation), narrow(b.operation), m, n, k, alpha, *matrix(a), *matrix(b), beta]
    words += (
        matrix(c) + [batch] * ("Batched" in routine) + [narrow(compute), narrow(-1)] * routine.startswith("cublasGemm")
    )
    return as_words([handle, *words])


def as_words(arguments):
    return [ctypes.c_int64(x) if isinstance(x, int) else x for x in arguments]
