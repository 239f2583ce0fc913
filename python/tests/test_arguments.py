"""Conversions of arguments, and the errors for those that have no meaning."""

import math
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import anystride
import numpy as np
import pytest
from libraries import assert_equal

X = np.array([[1.0, 2], [3, 4]])
SQUARE = [[7, 10], [15, 22]]


def misaligned(values):
    x = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    x[...] = values
    return x


def swapped(values):
    return values.astype(values.dtype.newbyteorder())


def field(values):
    records = np.zeros(values.shape, [("value", values.dtype), ("tag", "u1")])
    records["value"] = values
    return records["value"]


@pytest.mark.parametrize("spoil", [misaligned, swapped, field])
def test_arrays_that_cannot_be_addressed_are_copied_in_and_out(spoil):
    assert_equal(anystride.matmul(spoil(X), spoil(X)), SQUARE)
    out = spoil(X)
    assert anystride.addmm(out, X, X, out=out) is out
    assert_equal(out, X + SQUARE)
    with pytest.raises(ValueError, match="overlap itself"):
        anystride.copy(X, out=np.lib.stride_tricks.as_strided(out, strides=(0, out.strides[1])))


@pytest.mark.parametrize("spoil", [misaligned, swapped, field])
def test_a_broadcast_array_that_must_be_copied_is_not_expanded(spoil):
    x = np.broadcast_to(spoil(np.arange(2.0)[:, None, None]), (2, 1000, 1000))
    result, peak = with_peak_memory(lambda: anystride.einsum("ijk->i", x))
    assert result.tolist() == [0, 1e6] and peak < 100_000


@pytest.mark.parametrize("spoil", [misaligned, swapped])
def test_windows_that_must_be_copied_are_not_expanded(spoil):
    x = np.lib.stride_tricks.sliding_window_view(spoil(np.arange(2000.0)), 1000)[::-2, 3:]
    result, peak = with_peak_memory(lambda: anystride.einsum("ij->i", x))
    assert result.tolist() == x.sum(1).tolist() and peak < 100_000


def with_peak_memory(call):
    call()
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_strided_and_read_only_arrays_are_not_copied(dtype):
    x = np.ones((1000, 1000), dtype)[::-2, ::3].T
    x.flags.writeable = False
    result, peak = with_peak_memory(lambda: anystride.dot(x, x))
    assert result == x.size and peak < x.nbytes / 10


@pytest.mark.parametrize("spoil", [np.copy, swapped])
def test_a_read_only_array_is_no_output(spoil):
    out = spoil(X)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        anystride.matmul(X, X, out=out)
    assert_equal(out, X)


def test_lists_and_scalars_are_converted_as_numpy_would():
    assert anystride.matmul([[1, 2]], ((3,), (4,))).dtype == np.int64
    assert_equal(anystride.matmul(X.tolist(), X), SQUARE)
    assert_equal(anystride.add(1, 2.5), 3.5)
    assert anystride.abs(np.float16(-2)).dtype == np.float16
    assert_equal(anystride.tensordot(2, X, 0), 2 * X)
    out = np.zeros((2, 2), np.float32)
    assert_equal(anystride.addmm(1, X.astype(np.float32), X.astype(np.float32), out=out), np.add(SQUARE, 1))


def test_alpha_may_be_any_real_number():
    for alpha in (2, 2.0, np.int8(2), np.float32(2), np.array(2.0)):
        assert_equal(anystride.add(0, X, alpha=alpha), 2 * X)
    assert_equal(anystride.add(0, X, alpha=10**30), 1e30 * X)


@pytest.mark.parametrize(
    "factor", [-(2**63) - 1, Fraction(2**53 + 1), Decimal(2**53 + 1), Fraction(10**30 + 1, 10**30), Decimal("1e-400")]
)
def test_a_factor_that_no_float_holds_is_rounded_only_for_floats(factor):
    one = np.ones(1, np.int64)
    for name in ("alpha", "beta"):
        with pytest.raises(ValueError, match=f"{name} is about .* whole number"):
            anystride.add(one, one, **{name: factor})
    assert anystride.add(0, X, alpha=factor).tolist() == (float(factor) * X).tolist()


def test_a_whole_factor_of_any_type_is_exact():
    for alpha in (-(2**63), 2**53 + 1, np.uint64(2**63 - 1), Fraction(6, 2), Decimal("1e18")):
        assert anystride.add(0, [1], alpha=alpha).tolist() == [int(alpha)]


def test_a_number_as_addend_is_as_wide_as_the_result():
    half, byte = np.zeros((1, 1), np.float16), np.ones((1, 1), np.int8)
    assert anystride.addmm(0.1, half, half, dtype="float32").item() == np.float32(0.1)
    assert anystride.addmm(1e5, half, half, out=np.empty((1, 1), np.float32)).item() == 1e5
    assert anystride.einsum("ij,jk", byte, byte, addend=1000, dtype="int32").item() == 1001
    with pytest.raises(ValueError, match="out of range"):
        anystride.addmm(1000, byte, byte)


def test_a_number_as_factor_has_the_other_factors_dtype():
    wide, byte = np.full(1, 1000, np.int32), np.ones(1, np.int8)
    assert anystride.add_product(wide, byte, 2, dtype="int32").tolist() == [1002]


def test_dtype_has_numpys_meaning():
    assert anystride.copy(X, dtype="i8").dtype == np.int64
    assert anystride.copy(X, dtype=np.float16).dtype == np.float16
    assert anystride.copy(X, dtype="bfloat16").dtype.name == "bfloat16"
    assert_equal(anystride.matmul(*[np.full((1, 1), 100, np.int8)] * 2, dtype="int32"), [[10000]])


def test_activations():
    x = np.linspace(-3, 3, 13)
    gelu = [v * (1 + math.erf(v / math.sqrt(2))) / 2 for v in x]
    tanh = x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    silu = x / (1 + np.exp(-x))
    for name, expected in {"relu": np.maximum(x, 0), "gelu": gelu, "gelu_tanh": tanh, "silu": silu}.items():
        np.testing.assert_allclose(anystride.matmul(x, np.eye(13), activation=name), expected, atol=1e-14)


def test_transpose_gives_a_view():
    x = np.zeros((2, 3, 4))
    result = anystride.transpose(x, (1, -1, 0))
    assert result.shape == (3, 4, 2) and np.shares_memory(x, result)


INTEGERS = X.astype(np.int8)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"addmm.*\[2, 2\].*\[3, 2\]", lambda: anystride.addmm(X, X, np.ones((3, 2)))),
        (ValueError, r"matmul.*\[3, 2\]", lambda: anystride.matmul(X, X, out=np.ones((3, 2)))),
        (TypeError, "dtype is f32, but out is f64", lambda: anystride.copy(X, out=X.copy(), dtype="float32")),
        (TypeError, "datetime64", lambda: anystride.copy(X, dtype="datetime64")),
        (TypeError, "axes of a, of b", lambda: anystride.matmul(X, X, axes=[(0, 1), (0, 1)])),
        (ValueError, "must name 2", lambda: anystride.matmul(X, X, axes=[0, (0, 1), (0, 1)])),
        (ValueError, "summed extents", lambda: anystride.matmul(X[:1], X, axes=[(1, 0), (0, 1), (0, 1)])),
        (ValueError, "at least 1", lambda: anystride.set_num_threads(0)),
        (TypeError, "object", lambda: anystride.abs(None)),
        (TypeError, "str", lambda: anystride.abs("text")),
        (TypeError, "mask", lambda: anystride.abs(np.ma.masked_less(X, 2))),
        (TypeError, "out is a list", lambda: anystride.abs(X, out=X.tolist())),
        (ValueError, "out of range", lambda: anystride.add(X, 10**400)),
        (TypeError, "beta.*real", lambda: anystride.add(X, X, beta="2")),
        (ValueError, "alpha", lambda: anystride.add(INTEGERS, INTEGERS, alpha=0.5)),
        (ValueError, "300 is out of range", lambda: anystride.add(300, INTEGERS)),
        (ValueError, "activation.*'gelu_tanh'", lambda: anystride.matmul(X, X, activation="tanh")),
        (ValueError, "precision.*'ieee'", lambda: anystride.matmul(X, X, precision="high")),
        (ValueError, "einsum", lambda: anystride.einsum("ij->k", X)),
        (ValueError, "einsum.*operands", lambda: anystride.einsum("ij")),
        (TypeError, "equation", lambda: anystride.einsum(X, "ij")),
        (ValueError, "beta", lambda: anystride.einsum("ij", X, beta=2)),
        (ValueError, "tensordot.*same extents", lambda: anystride.tensordot(X, X[:1], 1)),
        (ValueError, "tensordot.*distinct", lambda: anystride.tensordot(X, X, 3)),
        (ValueError, "tensordot.*distinct", lambda: anystride.tensordot(X, X, ([0, 0], [0, 1]))),
        (TypeError, "tensordot.*pair", lambda: anystride.tensordot(X, X, [0])),
        (ValueError, "transpose.*every axis", lambda: anystride.transpose(X, [0])),
    ],
)
def test_a_bad_call_names_its_cause(error, message, call):
    with pytest.raises(error, match=message):
        call()
