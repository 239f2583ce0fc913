"""Complex numbers, promotion, bool and unsigned integers, in every library."""

import itertools

import anystride
import ml_dtypes
import numpy as np
import pytest
from libraries import ALL, BF16, DTYPES, WITH_FLOAT8, assert_equal, get, put
from strategies import small_integers
from test_process import run

X = np.array([[1.0, 2], [3, 4]])
Z = np.array([[1 + 2j, 3j], [2, 1 - 1j]])
NUMPYS = [dtype for dtype in DTYPES if dtype != BF16]
every_library = pytest.mark.parametrize("library", ALL)


def check(result, expected, dtype):
    assert get(result).dtype == dtype
    assert_equal(result, expected)


@pytest.mark.parametrize("library", ["numpy", "torch-cpu"])
@pytest.mark.parametrize("first", NUMPYS, ids=str)
def test_matmul_of_every_pair_of_dtypes_is_numpys(library, first):
    def values(seed, shape, dtype):
        x = small_integers(seed, shape, dtype)
        # Large integers show how sums wrap. Those of floats must stay exact.
        wraps = dtype.kind in "iu" and np.promote_types(first, second).kind in "iu"
        return x * dtype.type(np.iinfo(dtype).max // 3) if wraps else x

    for second in NUMPYS:
        a, b = values(0, (5, 3), first), values(1, (3, 4), second)
        check(anystride.matmul(put(library, a), put(library, b)), a @ b, (a @ b).dtype)


def test_three_factors_are_promoted_at_once_as_in_numpy():
    for dtypes in itertools.combinations_with_replacement(NUMPYS, 3):
        assert anystride.einsum(",,", *(np.ones((), dtype) for dtype in dtypes)).dtype == np.result_type(*dtypes)


@every_library
def test_mixed_factors_masks_and_images(library):
    byte, mask = put(library, [100], "int8"), put(library, X > 2)
    check(anystride.einsum("i,i,j->j", byte, byte, put(library, [1, 2], "int32")), [10000, 20000], "int32")
    check(anystride.einsum("ij,ij->i", put(library, X), mask), [0, 7], "float64")
    check(anystride.matmul(put(library, [[40000, 2]], "uint16"), put(library, [0.5, 1], "float32")), [20002], "float32")
    check(anystride.matmul(put(library, X, BF16), put(library, X, "float16")), X @ X, "float32")
    check(anystride.matmul(mask, mask), [[False, False], [True, True]], "bool")
    check(anystride.dot(mask, mask), 2, "int64")
    check(anystride.add(mask, mask), X > 2, "bool")


@every_library
def test_complex_products(library):
    z, x = put(library, Z[None], "complex64"), put(library, X, "float32")
    check(anystride.einsum("bik,bjk->bij", z, z, conj=(False, True)), [[[14, -1 + 7j], [-1 - 7j, 6]]], "complex64")
    check(anystride.matmul(z, z, conj=(True, False)), [[[5 - 6j, 3], [4 + 6j, 2 + 6j]]], "complex64")
    check(anystride.matmul(x, put(library, [1j, 1])), [2 + 1j, 4 + 3j], "complex128")
    a, b = put(library, [1 + 2j, 3j]), put(library, [2, 1 - 1j])
    check(anystride.dot(a, b), 5 + 7j, "complex128")
    check(anystride.vdot(a, b), -1 - 7j, "complex128")
    check(anystride.abs(put(library, [(3 + 4j) * 2.0**600])), [5 * 2.0**600], "float64")
    check(anystride.abs_backward(put(library, [2j, 0], "complex64"), 3), [3j, 0], "complex64")


@every_library
def test_scalars_may_be_complex(library):
    t, a, b, nan = (put(library, [[value]], "complex64") for value in (1 + 1j, 1 + 2j, 3, np.nan))
    check(anystride.addmm(t, a, b, alpha=1j, beta=np.complex64(-1j)), [[-5 + 2j]], "complex64")
    result = get(anystride.addmm(nan, a, b, beta=put(library, 1j)))
    assert np.isnan(result.real) and np.isnan(result.imag)
    check(anystride.add(0, put(library, X, "float32"), alpha=1j), 1j * X, "complex64")


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        *[("addmm", "mk,kn->mn"), ("addmv", "mk,k->m"), ("addr", "m,n->mn"), ("baddbmm", "bmk,bkn->bmn")],
        *[("addbmm", "bmk,bkn->mn"), ("add_product", "mk,k->mk")],
    ],
)
@pytest.mark.parametrize("conj", [(True, False), [0, 1], np.array([True, True])], ids=str)
def test_conj_marks_the_factors_and_not_the_addend(name, equation, conj):
    terms = equation.replace("->", ",").split(",")
    a, b, t = (small_integers(i, [3] * len(term), np.complex128) for i, term in enumerate(terms))
    expected = t + np.einsum(equation, *(x.conj() if flag else x for x, flag in zip((a, b), conj)))
    assert_equal(getattr(anystride, name)(t, a, b, conj=conj), expected)
    assert_equal(anystride.einsum(equation, a, b, addend=t, conj=conj), expected)


def test_conj_reaches_tensordot_dot_and_a_network():
    assert_equal(anystride.tensordot(Z, Z, 1, conj=(False, True)), Z @ Z.conj())
    assert_equal(anystride.dot(Z, Z, conj=(False, True)), 20)
    assert_equal(anystride.einsum("ij,jk,kl", Z, X, Z, conj=(True, True, False)), Z.conj() @ X @ Z)


@every_library
@pytest.mark.parametrize(
    ("dtype", "number", "result"),
    [
        *[("float32", 1j, "complex64"), ("float16", 0.5, "float16"), ("int8", 0.5, "float64"), ("bool", 3, "int64")],
        *[("uint16", 7, "uint16"), ("uint8", True, "uint8"), ("int32", 1j, "complex128"), ("bool", True, "bool")],
    ],
)
def test_a_python_number_raises_the_kind_but_never_widens(library, dtype, number, result):
    x = np.array([0, 1], dtype)
    check(anystride.einsum("i,", put(library, x), number), x * number, result)
    check(anystride.add(number, put(library, x)), x + number, result)


def test_an_addend_raises_the_kind_but_never_widens():
    x = X.astype(np.float32)
    check(anystride.addmm(X, x, x), X + X @ X, "float32")
    check(anystride.addmm(Z, x, x), Z + X @ X, "complex64")


def test_a_real_number_scales_each_part_alone():
    assert anystride.einsum("i,", np.array([complex(np.inf, 0)]), 2.0).tolist() == [complex(np.inf, 0)]


def test_dtype_rounds_no_input_and_may_be_of_a_later_kind():
    check(anystride.matmul([1 + 2**-30, -1], [1.0, 1], dtype="float32"), 2**-30, "float32")
    check(anystride.matmul(X, X, dtype="complex64"), X @ X, "complex64")
    check(anystride.matmul(np.int8([100]), np.int8([100]), dtype="float32"), 10000, "float32")


def test_our_short_names_are_dtypes_where_numpy_has_no_other_meaning():
    names = {"bf16": BF16, "f16": "float16", "f32": "float32", "c128": "complex128", "u16": "uint16", "i32": "int32"}
    for name, dtype in (names | {"i8": "int64", "u8": "uint64", "f8e5m2": ml_dtypes.float8_e5m2}).items():
        check(anystride.copy(X, dtype=name), X, dtype)


@pytest.mark.parametrize("library", WITH_FLOAT8)
def test_float8_is_converted_both_ways(library):
    values = put(library, [448, 465, -1000, np.inf, np.nan, 2**-9, 2**-10], "float32")
    narrow = anystride.copy(values, dtype="float8_e4m3fn")
    assert get(narrow).dtype == ml_dtypes.float8_e4m3fn
    check(anystride.copy(narrow, dtype="float32"), [448, 448, -448, 448, np.nan, 2**-9, 0], "float32")
    check(anystride.copy(put(library, X, ml_dtypes.float8_e5m2), dtype="int8"), X, "int8")


def test_any_byte_but_zero_is_true():
    mask = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert anystride.dot(mask, np.ones(4, np.float32)) == 3
    assert anystride.copy(mask).view(np.uint8).tolist() == [0, 1, 1, 1]


def test_complex_numbers_need_only_the_alignment_of_their_parts():
    records = np.zeros((2, 2), [("value", "complex128"), ("weight", "float64")])
    records["value"] = Z
    shifted = np.zeros(9)[1:].view(np.complex128).reshape(2, 2)
    assert_equal(anystride.matmul(records["value"], Z, out=shifted), Z @ Z)
    anystride.copy(shifted, out=records["value"])
    assert_equal(records["value"], Z @ Z)
    assert not records["weight"].any()


def test_jax_narrows_a_result_while_64_bits_are_off():
    run("""
import anystride, anystride.jax, jax.numpy as jnp
whole, real = jnp.array([2**24 + 1, -(2**24)]), jnp.ones(2)
for result in (anystride.matmul(whole, real), anystride.vdot(whole, real), anystride.jax.matmul(whole, real)):
    assert result.dtype == jnp.float32 and result == 1
assert anystride.add(0.5, whole).dtype == jnp.float32 and anystride.dot(whole > 0, whole > 0).dtype == jnp.int32
""")


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "real", lambda: anystride.copy(Z, dtype="float64")),
        (TypeError, "c128.*f64", lambda: anystride.matmul(Z, Z, out=X.copy())),
        (TypeError, "f64.*i64", lambda: anystride.matmul(X, X, dtype="int64")),
        ((TypeError, ValueError), "activation", lambda: anystride.matmul(Z, Z, activation="relu")),
        (TypeError, "f8e4m3", lambda: anystride.matmul(*[X.astype(ml_dtypes.float8_e4m3fn)] * 2)),
        (TypeError, "float128", lambda: anystride.abs(X.astype(np.longdouble))),
        (TypeError, "conj is True", lambda: anystride.matmul(Z, Z, conj=True)),
        (TypeError, "a bool for each", lambda: anystride.matmul(Z, Z, conj="no")),
        (ValueError, "each of the 2 factors", lambda: anystride.addmm(Z, Z, Z, conj=[True] * 3)),
        (ValueError, "-1 is out of range for u16", lambda: anystride.add(-1, np.uint16([1]))),
        (TypeError, "'same_kind'", lambda: anystride.einsum("i->", np.int8([1]), dtype="uint8")),
        (TypeError, "'safe'", lambda: anystride.einsum("ij->", X, dtype="float32", casting="safe")),
    ],
)
def test_a_bad_call_names_its_cause(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("count", "order"), [(2, "C"), (2, "F"), (6, "C")])
def test_integers_take_any_activation_on_their_way_to_floats(count, order):
    x = np.ones((2, 3), np.int8)
    got = anystride.einsum(",".join(["ij"] * count) + "->ij", *[x] * count, dtype="f32", activation="silu", order=order)
    np.testing.assert_allclose(got, np.full((2, 3), 1 / (1 + np.exp(-1)), np.float32), rtol=1e-6, strict=True)
