"""The graphs that `anystride.dask` builds, run in this process."""

import anystride.dask
import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import DTYPES, assert_equal, exact
from strategies import equations, small_integers


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def check(result, expected, dtype):
    assert isinstance(result, da.Array) and result.shape == np.shape(expected) and result.dtype == dtype
    computed = result.compute()
    assert computed.dtype == dtype
    assert_equal(computed, np.asarray(expected).astype(dtype))


@settings(max_examples=100)
@given(equations(), st.sampled_from(DTYPES), st.data())
def test_einsum_agrees_with_numpy_on_any_chunks(equation, dtype, data):
    operands = [small_integers(i, shape, dtype) for i, shape in enumerate(equation.shapes)]
    chunked = [da.from_array(x, tuple(data.draw(st.integers(2, 4)) for _ in x.shape)) for x in operands]
    expected = np.einsum(equation.text, *map(exact, operands))
    check(anystride.dask.einsum(equation.text, *chunked), expected, dtype)


@pytest.mark.parametrize("shapes", [[(5, 7), (7, 3)], [(7,), (2, 7, 3)], [(2, 1, 5, 7), (3, 7, 2)], [(7,), (7,)]])
def test_matmul_agrees_with_numpy(shapes):
    a, b = (small_integers(i, shape, np.float64) for i, shape in enumerate(shapes))
    check(anystride.dask.matmul(da.from_array(a, 2), da.from_array(b, 3)), a @ b, np.float64)


def test_tensordot_agrees_with_numpy_and_takes_arrays_in_memory():
    a, b = small_integers(0, (4, 5, 6), np.int32), small_integers(1, (6, 3, 4), np.int32)
    axes = ([0, -1], [2, 0])
    check(anystride.dask.tensordot(da.from_array(a, 2), b, axes), np.tensordot(a, b, axes), np.int32)


def test_partial_sums_and_intermediates_keep_the_accumulators_dtype():
    # Each block's sum is beyond float16's range.
    a = da.full(8192, 256, dtype=np.float16, chunks=512)
    b = da.from_array(np.repeat([1, -1], 4096).astype(np.float16), 512)
    check(anystride.dask.matmul(a, b), 0, np.float16)
    check(anystride.dask.matmul(a, a, dtype="float32"), 2**29, np.float32)
    check(anystride.dask.einsum("i,i,j->j", a, a, np.array([2**-20], np.float16)), [512], np.float16)


@pytest.mark.parametrize("names", ["c8 f4 c8", "i1 i1 i4", "? f2 u1", "u8 i1 ?", "f4 f4 c16", "? ? ?"])
def test_factors_are_promoted_once_and_conjugated(names):
    a, b, c = operands = [small_integers(i, (5, 5), dtype) for i, dtype in enumerate(names.split())]
    chunked = [da.from_array(x, 2) for x in operands]
    result = anystride.dask.einsum("ij,jk,kl", *chunked, conj=(False, True, True), optimize=[(0, 1), (0, 1)])
    check(result, exact(a) @ exact(b).conj() @ exact(c).conj(), np.result_type(a, b, c))


def test_partial_sums_are_as_wide_as_the_output():
    x = da.from_array(np.float32([1, 2**-20]), 1)
    check(anystride.dask.matmul(x, x, dtype="complex128"), 1 + 2**-40, np.complex128)


def test_no_task_takes_more_than_a_few_blocks():
    x = da.ones((2, 40, 10), chunks=(2, 1, 1))
    result = anystride.dask.einsum("ijk,ljk->il", x, x)
    graph = dict(result.dask)
    assert max(len(dask.core.get_dependencies(graph, key)) for key in graph) <= 4
    check(result, np.full((2, 2), 400), np.float64)


def test_a_chain_is_contracted_in_pairs():
    x = da.ones((8, 8), chunks=1)
    assert len(anystride.dask.einsum("ab,bc,cd,de->ae", x, x, x, x).dask) < 8**4


def test_different_calls_on_the_same_arrays_have_different_keys():
    x = da.from_array(np.arange(16.0).reshape(4, 4), 2)
    equations = ["ij,jk->ik", "ij,kj->ik", "ji,jk->ik"]
    results = dask.compute(*(anystride.dask.einsum(equation, x, x) for equation in equations))
    assert_equal(np.stack(results), [np.einsum(equation, x.compute(), x.compute()) for equation in equations])


X = da.ones((4, 4), chunks=2)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"matmul.*\[4, 4\].*\[1, 4\]", lambda: anystride.dask.matmul(X, X[:1])),
        (ValueError, "extents of label `j`", lambda: anystride.dask.einsum("ij,jk", X, X[:3])),
        (ValueError, "label `i` takes a diagonal", lambda: anystride.dask.einsum("ii", X[:1])),
        (ValueError, "einsum", lambda: anystride.dask.einsum("i,j", X, X)),
        (TypeError, "f64.*i32", lambda: anystride.dask.matmul(X, X, dtype="int32")),
        (ValueError, "conj", lambda: anystride.dask.matmul(X, X, conj=[True])),
        (ValueError, "compute_chunk_sizes", lambda: anystride.dask.matmul(X[X[:, 0] > 0], X)),
        (TypeError, "anystride.dask", lambda: anystride.matmul(X, X)),
    ],
)
def test_a_bad_call_fails_before_anything_is_computed(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.gpu
def test_cupy_chunks_stay_on_the_gpu():
    cupy = pytest.importorskip("cupy")
    x = small_integers(0, (30, 30), np.float16)
    chunked = da.from_array(cupy.asarray(x), 5, asarray=False)
    for equation, operands in [("ij,jk,kl->il", 3), ("ij,ij", 2), ("ii->i", 1)]:
        result = anystride.dask.einsum(equation, *[chunked] * operands)
        computed = result.compute(scheduler="threads")
        assert isinstance(result._meta, cupy.ndarray) and isinstance(computed, cupy.ndarray)
        assert_equal(computed, np.einsum(equation, *[x.astype(np.int64)] * operands).astype(np.float16))


def test_a_long_chain_in_the_integer_form_is_right():
    step = da.from_array(np.array([[1, 1], [0, 1]]))
    arguments = [x for i in range(60) for x in (step, [i, i + 1])]
    check(anystride.dask.einsum(*arguments), [[1, 60], [0, 1]], np.int64)


def test_a_given_path_is_followed():
    x, v = da.ones((4, 4), chunks=1), da.ones(4, chunks=1)
    results = [anystride.dask.einsum("ij,jk,k", x, x, v, optimize=[first, (0, 1)]) for first in [(0, 1), (1, 2)]]
    assert len(results[0].dask) > len(results[1].dask)
    check(results[0], [16] * 4, np.float64)
