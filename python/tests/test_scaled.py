"""`scaled_matmul` and `quantize`, against NumPy in float64."""

import anystride
import ml_dtypes
import numpy as np
import pytest
from libraries import BF16, WITH_FLOAT8, assert_equal, get, put
from strategies import small_integers

E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
every_library = pytest.mark.parametrize("library", WITH_FLOAT8)


def spread(scale, shape):
    """A scale for each element."""
    for axis, extent in enumerate(shape):
        if scale.shape[axis] not in (1, extent):
            scale = scale.repeat(128, axis).take(range(extent), axis)
    return scale.astype(np.float64)


@every_library
@pytest.mark.parametrize(
    ("dtypes", "scale_shapes", "result"),
    [
        ((E4M3, E4M3), [(1, 1), (1, 1)], BF16),
        ((E5M2, np.int8), [(5, 1), (1, 130)], BF16),
        ((E4M3, E5M2), [(5, 3), (3, 2)], BF16),
        ((np.float16, E4M3), [None, (1, 130)], np.float16),
        ((np.int8, BF16), [(1, 3), None], BF16),
    ],
    ids=["tensor", "row", "block", "weights", "left"],
)
def test_each_recipe_is_the_product_of_the_scaled_factors(library, dtypes, scale_shapes, result):
    factors = [small_integers(i, shape, dtypes[i]) for i, shape in enumerate([(5, 300), (300, 130)])]
    scales = [shape and 2 ** small_integers(7, shape, np.float32) for shape in scale_shapes]
    a, b = (x.astype(np.float64) * (1 if s is None else spread(s, x.shape)) for x, s in zip(factors, scales))
    operands = [None if x is None else put(library, x) for x in (*factors, *scales)]
    ours = anystride.scaled_matmul(*operands)
    assert type(ours) is type(operands[0]) and get(ours).dtype == result
    assert_equal(ours, (a @ b).astype(result))
    ours = anystride.scaled_matmul(*operands, alpha=2, addend=0.5, beta=3, activation="relu", dtype="float32")
    assert_equal(ours, np.maximum(2 * a @ b + 1.5, 0))


@pytest.mark.parametrize("library", ["numpy", "torch-cpu", pytest.param("torch-cuda", marks=pytest.mark.gpu)])
def test_scales_may_be_strided_or_numbers_and_the_output_a_view(library):
    a, rows = put(library, np.ones((3, 16)), E4M3), put(library, [[1, 9], [2, 9], [4, 9]], "float32")
    out = put(library, np.full((3, 3), np.nan), "float32")
    anystride.scaled_matmul(a, a.T, rows[:, :1], put(library, [[1, 0.5, 0.25]], "float32"), out=out.T)
    assert_equal(out.T, [[16, 8, 4], [32, 16, 8], [64, 32, 16]])
    assert_equal(anystride.scaled_matmul(a, a.T, 2, 0.25), np.full((3, 3), 8))


@every_library
@pytest.mark.parametrize(
    ("dtype", "largest", "block", "shape"),
    [(E4M3, 448, (1, 128), (3, 3)), (E5M2, 57344, (128, None), (1, 1)), (np.int8, 127, (None, 1), (1, 300))],
    ids=["e4m3", "e5m2", "int8"],
)
def test_quantize_takes_each_blocks_largest_magnitude_to_the_dtypes(library, dtype, largest, block, shape):
    x = np.random.default_rng(0).normal(size=(3, 300)).astype(np.float32)
    x[:, 128:256] = 0
    given = put(library, x)
    results = anystride.quantize(given, dtype, block=block)
    values, scale = map(get, results)
    assert {type(y) for y in results} == {type(given)}
    assert (values.dtype, scale.dtype, scale.shape) == (dtype, np.float32, shape)
    peaks = np.abs(x)
    for axis, extent in enumerate(block):
        peaks = np.maximum.reduceat(peaks, range(0, x.shape[axis], extent or x.shape[axis]), axis)
    np.testing.assert_allclose(scale, np.where(peaks, peaks / largest, 1), rtol=2e-7)
    wanted = x / spread(scale, x.shape)
    step = 1 if dtype == np.int8 else np.maximum(np.abs(wanted) * float(ml_dtypes.finfo(dtype).eps), 2**-9)
    assert (np.abs(values.astype(np.float64) - wanted) <= 0.5001 * step).all()


@pytest.mark.gpu
def test_cupy_has_int8_for_it():
    values, scale = anystride.quantize(put("cupy", [[254, -4]], "float32"), "int8")
    assert_equal(anystride.scaled_matmul(values, values.T, scale, scale.T, dtype="float32"), [[254**2 + 16]])


ONES, SCALE = np.ones((4, 4), E4M3), np.ones((1, 1), np.float32)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "f32", lambda: anystride.scaled_matmul(ONES.astype(np.float32), ONES, SCALE, SCALE)),
        (TypeError, "f64", lambda: anystride.scaled_matmul(ONES, ONES, SCALE, [[1.0]])),
        (ValueError, "scale", lambda: anystride.scaled_matmul(ONES, ONES, SCALE, np.ones((3, 1), np.float32))),
        ((TypeError, ValueError), "scale", lambda: anystride.scaled_matmul(ONES.astype(BF16), ONES, SCALE, SCALE)),
        (TypeError, "f16", lambda: anystride.quantize(SCALE, "float16")),
        (ValueError, "64", lambda: anystride.quantize(SCALE, E4M3, (1, 64))),
        (ValueError, "block", lambda: anystride.quantize(SCALE, E4M3, (1, 1, 1))),
        (TypeError, "block", lambda: anystride.quantize(SCALE, E4M3, 128)),
    ],
)
def test_a_bad_call_names_its_cause(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_a_number_scales_a_factor_of_any_rank():
    x = np.int8([[1, 2], [3, 4]])
    assert anystride.scaled_matmul(x[0], x, 1.0, np.float32(2), dtype="f32").tolist() == [14, 20]
    assert anystride.scaled_matmul(x, x[0], 2, None, addend=1.5, dtype="f32").tolist() == [11.5, 23.5]


@every_library
def test_two_scales_whose_product_underflows_still_scale(library):
    values, scale = anystride.quantize(
        put(library, np.full((256, 256), 1e-18, np.float32)), "float8_e5m2", block=(1, None)
    )
    result = anystride.scaled_matmul(values, values.T, scale, scale.T, dtype="float32")
    np.testing.assert_allclose(get(result), 256e-36, rtol=1e-3)
