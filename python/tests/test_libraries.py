"""What holds for the arrays of every library, on every device."""

import math

import anystride
import numpy as np
import opt_einsum
import pytest
from libraries import ALL, DTYPES, WRITABLE, assert_equal, exact, get, put, view
from strategies import small_integers

X = [[1, 2], [3, 4]]
every_library = pytest.mark.parametrize("library", ALL)
writable_libraries = pytest.mark.parametrize("library", WRITABLE)


@every_library
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_result_has_the_operands_library_device_and_dtype(library, dtype):
    t, a, b = (small_integers(i, shape, dtype) for i, shape in enumerate([(7,), (5, 6), (6, 7)]))
    operands = [put(library, x) for x in (t, a, b)]
    result = anystride.addmm(*operands)
    assert (type(result), result.device, result.dtype) == (type(operands[0]), operands[0].device, operands[0].dtype)
    assert_equal(result, (exact(t) + exact(a) @ exact(b)).astype(dtype))


@every_library
def test_every_function_works(library):
    x, v = put(library, X, "float32"), put(library, [1, -1], "float32")
    stack = put(library, [X, X], "float32")
    assert_equal(anystride.addmv(v, x, v), [0, -2])
    assert_equal(anystride.addr(x, v, v), [[2, 1], [2, 5]])
    assert_equal(anystride.baddbmm(v, stack, stack), [[[8, 9], [16, 21]]] * 2)
    assert_equal(anystride.addbmm(v, stack, stack), [[15, 19], [31, 43]])
    assert_equal(anystride.add_product(v, x, x), [11, 19])
    assert_equal(anystride.matmul(x, v), [-1, -1])
    assert_equal(anystride.dot(x, x), 30)
    assert_equal(anystride.einsum("ij,jk,k->i", x, x, v), [-3, -7])
    assert_equal(anystride.tensordot(x, x, 1), [[7, 10], [15, 22]])
    assert_equal(anystride.transpose(x), [[1, 3], [2, 4]])
    assert_equal(anystride.add(x, v, alpha=-1), [[0, 3], [2, 5]])
    assert_equal(anystride.add(1.5, x), [[2.5, 3.5], [4.5, 5.5]])
    assert_equal(anystride.abs(v), [1, 1])
    assert_equal(anystride.abs_backward(v, v), [1, 1])
    assert get(anystride.copy(x, dtype="int8")).dtype == np.int8
    assert_equal(opt_einsum.contract("ij,jk,kl->li", x, x, x, backend="anystride"), [[37, 81], [54, 118]])


@every_library
def test_results_do_not_share_memory(library):
    results = [anystride.dot(*[put(library, [n], "float32")] * 2) for n in (2, 3)]
    assert [get(x).item() for x in results] == [4, 9]


@every_library
def test_empty_operands_and_results(library):
    assert_equal(anystride.matmul(put(library, np.ones((0, 3))), put(library, np.ones((3, 2)))), np.ones((0, 2)))
    t, a, x = (put(library, np.ones(shape), "int32") for shape in (2, (2, 0), 0))
    assert_equal(anystride.addmv(t, a, x, beta=3), [3, 3])


@every_library
def test_a_zero_factor_hides_nan(library):
    nan, one = put(library, [[math.nan]]), put(library, [[1.0]])
    assert_equal(anystride.addmm(nan, one, one, beta=0, alpha=6), [[6]])
    assert_equal(anystride.addmm(one, nan, one, beta=6, alpha=0), [[6]])


@every_library
def test_half_products_accumulate_in_float32(library):
    ones = put(library, np.ones(4099), "bfloat16")
    assert_equal(anystride.matmul(ones, ones), 4096)
    assert_equal(anystride.matmul(ones, ones, dtype="float32"), 4099)
    assert_equal(anystride.dot(ones, ones), 4099)


@every_library
def test_integers_never_pass_through_floats(library):
    big = 2**53 + 1
    assert_equal(anystride.dot(put(library, [big]), put(library, [1])), big)
    assert_equal(anystride.add(put(library, [0]), put(library, [1]), alpha=big), [big])


@writable_libraries
def test_zero_and_overlapping_strides_are_inputs(library):
    x = put(library, [1.0, 2, 3, 4])
    assert_equal(anystride.matmul(view(x, (1, 2), (0, 1)), view(x, (2, 2), (1, 0), 2)), [[11, 11]])
    assert_equal(anystride.matmul(view(x, (3, 2), (1, 1)), put(library, [[1.0, 1], [0, 1]])), [[1, 3], [2, 5], [3, 7]])


@pytest.mark.parametrize("library", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def test_negative_strides(library):
    out = put(library, [0.0, 0])
    anystride.matmul(put(library, X, float), put(library, [5.0, 6, 7])[:0:-1], out=out[::-1])
    assert_equal(out, [45, 19])


@writable_libraries
def test_the_output_may_be_a_factor(library):
    x = put(library, X, "float32")
    assert anystride.matmul(x, x, out=x) is x
    assert_equal(x, [[7, 10], [15, 22]])


@pytest.mark.parametrize("library", ["numpy", pytest.param("torch-cuda", marks=pytest.mark.gpu)])
def test_a_large_output_may_be_a_factor(library):
    ones = put(library, np.ones((2, 1000, 1000)), "float32")
    anystride.matmul(ones, ones, out=ones)
    assert (get(ones) == 1000).all()


@writable_libraries
def test_an_output_that_overlaps_itself_is_refused_and_unwritten(library):
    buffer = put(library, [7.0])
    with pytest.raises(ValueError, match="overlap"):
        anystride.abs(put(library, [-1.0, -2]), out=view(buffer, (2,), (0,)))
    assert_equal(buffer, [7])


@every_library
def test_a_result_too_large_for_memory_is_a_memory_error(library):
    x = put(library, np.ones(1 << 16), "float32")
    with pytest.raises(MemoryError):
        anystride.einsum("i,j,k->ijk", x, x, x)
    assert_equal(anystride.dot(x, x), 1 << 16)


@pytest.mark.parametrize("second", ["numpy", "torch-cpu", "jax-cpu"])
@pytest.mark.parametrize("first", ["numpy", "torch-cpu", "jax-cpu"])
def test_libraries_mix_and_the_first_gives_the_result(first, second):
    a, b = put(first, X, "bfloat16"), put(second, X, "bfloat16")
    result = anystride.matmul(a, b)
    assert type(result) is type(a)
    assert_equal(result, [[7, 10], [15, 22]])
