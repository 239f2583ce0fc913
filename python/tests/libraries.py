"""Moves NumPy arrays into and out of each array library, so that one test serves them all."""

import ml_dtypes
import numpy as np
import pytest

WRITABLE = [
    "numpy",
    "torch-cpu",
    pytest.param("torch-cuda", marks=pytest.mark.gpu),
    pytest.param("cupy", marks=pytest.mark.gpu),
]
ALL = [*WRITABLE, "jax-cpu", pytest.param("jax-gpu", marks=pytest.mark.gpu)]
WITH_FLOAT8 = [library for library in ALL if getattr(library, "values", None) != ("cupy",)]

BF16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
#: All that every operation takes.
DTYPES = [*INTEGERS, *map(np.dtype, ("bool", "float16", "float32", "float64", "complex64", "complex128")), BF16]
#: Those that PyTorch and NumPy cannot exchange, by name.
_FROM_ML_DTYPES = {name: np.dtype(getattr(ml_dtypes, name)) for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")}


def put(library, values, dtype=None):
    """A new row-major array of a library."""
    x = np.array(values, dtype, order="C")
    name, _, device = library.partition("-")
    if name == "torch":
        import torch

        if x.dtype.name in _FROM_ML_DTYPES:
            return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name)).to(device)
        return torch.from_numpy(x).to(device)
    if name == "cupy":
        return pytest.importorskip("cupy").asarray(x)
    if name == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        return jax.device_put(x, jax.devices(device)[0])
    return x


def get(x):
    """Any library's array as NumPy's."""
    name = type(x).__module__.partition(".")[0]
    if name == "torch":
        import torch

        if (dtype := _FROM_ML_DTYPES.get(str(x.dtype).removeprefix("torch."))) is not None:
            return x.cpu().view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype)
        return x.numpy(force=True)
    return x.get() if name == "cupy" else np.asarray(x)


def view(x, shape, strides, offset=0):
    """A view of a one-dimensional array, with the strides and offset in elements."""
    name = type(x).__module__.partition(".")[0]
    if name == "torch":
        return x.as_strided(shape, strides, offset)
    strides = [stride * x.itemsize for stride in strides]
    if name == "cupy":
        return type(x)(shape, x.dtype, x[offset:].data, strides)
    return np.ndarray(shape, x.dtype, x, offset * x.itemsize, strides)


def assert_equal(actual, expected):
    actual, expected = get(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    actual, expected = (x.astype(np.float64) if x.dtype.name in _FROM_ML_DTYPES else x for x in (actual, expected))
    np.testing.assert_array_equal(actual, expected)


def exact(x):
    """Whole numbers in a dtype in which their products and sums are exact."""
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.int64)
