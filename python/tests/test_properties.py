"""Random calls against NumPy, which computes on int64 or complex128 copies of the operands."""

import anystride
import numpy as np
import opt_einsum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from libraries import DTYPES, assert_equal, exact, view
from strategies import equations, layouts, small_integers

dtypes = st.sampled_from(DTYPES)
#: Those that a whole alpha leaves as they are.
numeric_dtypes = dtypes.filter(lambda dtype: dtype.kind != "b")
real_dtypes = numeric_dtypes.filter(lambda dtype: dtype.kind != "c")
seeds = st.integers(0, 1 << 16)
factors = st.sampled_from([1, 0, 2, -1])


def strided(data, shape, dtype, writable=False, buffer=None):
    """A view with a random layout, and the buffer beneath it."""
    layout = data.draw(layouts(shape, writable))
    if buffer is None:
        buffer = small_integers(data.draw(seeds), layout.size, dtype)
    return view(buffer, layout.shape, layout.strides, layout.offset), buffer


def narrowed(values, dtype):
    values = np.asarray(values)
    with np.errstate(over="ignore"):
        return values.astype(dtype) if dtype.kind in "iubc" else values.astype(np.float64).astype(dtype)


def check_write(call, out, buffer, expected):
    """The call must write `expected` into `out`, and nothing else in its buffer."""
    after = buffer.copy()
    offset = (out.ctypes.data - buffer.ctypes.data) // out.itemsize
    view(after, out.shape, [stride // out.itemsize for stride in out.strides], offset)[...] = expected
    assert call() is out
    assert_equal(buffer, after)


@given(equations(), dtypes, st.data())
def test_einsum_agrees_with_numpy_on_any_layout(equation, dtype, data):
    operands = [strided(data, shape, dtype)[0] for shape in equation.shapes]
    result = anystride.einsum(equation.text, *operands)
    assert type(result) is np.ndarray and result.dtype == dtype and result.flags.c_contiguous
    assert_equal(result, narrowed(np.einsum(equation.text, *map(exact, operands)), dtype))


@given(equations(), st.data())
def test_einsum_promotes_and_conjugates_each_factor(equation, data):
    numpys = dtypes.filter(lambda dtype: dtype.name != "bfloat16") | st.just(np.dtype("complex64"))
    operands = [strided(data, shape, data.draw(numpys))[0] for shape in equation.shapes]
    conj = [data.draw(st.booleans()) for _ in operands]
    result = anystride.einsum(equation.text, *operands, conj=conj)
    expected = np.einsum(equation.text, *(exact(x).conj() if flag else exact(x) for x, flag in zip(operands, conj)))
    assert result.dtype == np.result_type(*(x.dtype for x in operands))
    assert_equal(result, narrowed(expected, result.dtype))


@given(equations(), numeric_dtypes, factors, factors, st.booleans(), st.data())
def test_einsum_writes_only_the_outputs_own_elements(equation, dtype, alpha, beta, in_place, data):
    operands = [strided(data, shape, dtype)[0] for shape in equation.shapes]
    value = np.asarray(np.einsum(equation.text, *map(exact, operands)))
    out, buffer = strided(data, value.shape, dtype, writable=True)
    addend = out if in_place else strided(data, value.shape, dtype)[0]
    expected = narrowed(alpha * value + beta * exact(addend), dtype)
    options = {"out": out, "alpha": alpha, "addend": addend, "beta": beta}
    check_write(lambda: anystride.einsum(equation.text, *operands, **options), out, buffer, expected)


@given(equations(most_operands=3, least_extent=1), dtypes, st.data())
def test_an_output_may_overlap_the_operands_in_any_way(equation, dtype, data):
    buffer = small_integers(data.draw(seeds), 1 << 18, dtype)
    operands = [strided(data, shape, dtype, buffer=buffer)[0] for shape in equation.shapes]
    value = np.asarray(np.einsum(equation.text, *map(exact, operands)))
    layout = data.draw(layouts(value.shape, writable=True).filter(lambda layout: layout.size <= buffer.size))
    out = view(buffer, layout.shape, layout.strides, layout.offset)
    addend = strided(data, value.shape[1:], dtype, buffer=buffer)[0]
    expected = narrowed(value + exact(addend), dtype)
    check_write(lambda: anystride.einsum(equation.text, *operands, out=out, addend=addend), out, buffer, expected)


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        ("addmm", "mk,kn->mn"),
        ("addmv", "mk,k->m"),
        ("addr", "m,n->mn"),
        ("baddbmm", "bmk,bkn->bmn"),
        ("addbmm", "bmk,bkn->mn"),
        ("add_product", "bmk,k->mk"),
    ],
)
@given(dtype=numeric_dtypes, alpha=factors, beta=factors, relu=st.booleans(), data=st.data())
def test_each_named_product_is_its_equation(name, equation, dtype, alpha, beta, relu, data):
    relu = relu and dtype.kind != "c" and dtype.name not in ("uint16", "uint32", "uint64")
    extents = {label: data.draw(st.integers(0, 9)) for label in "bmnk"}
    terms = equation.replace("->", ",").split(",")
    a, b, t = (strided(data, [extents[label] for label in term], dtype)[0] for term in terms)
    expected = alpha * np.einsum(equation, exact(a), exact(b)) + beta * exact(t)
    result = getattr(anystride, name)(t, a, b, alpha=alpha, beta=beta, activation="relu" if relu else None)
    assert_equal(result, narrowed(np.maximum(expected, 0) if relu else expected, dtype))


MAPS = {
    "add": (lambda x, y, out: anystride.add(x, y, alpha=2, beta=3, out=out), lambda x, y: 3 * x + 2 * y),
    "copy": (lambda x, y, out: anystride.copy(x, out=out), lambda x, y: x),
    "abs": (lambda x, y, out: anystride.abs(x, out=out), lambda x, y: np.abs(x)),
    "abs_backward": (lambda x, y, out: anystride.abs_backward(x, y, out=out), lambda x, y: y * np.sign(x)),
}


@given(st.sampled_from(list(MAPS)), st.lists(st.integers(1, 6), max_size=3), real_dtypes, st.booleans(), st.data())
def test_a_map_may_overlap_its_inputs(name, shape, dtype, in_place, data):
    ours, theirs = MAPS[name]
    buffer = small_integers(data.draw(seeds), 4096, dtype)
    x, y, out = (strided(data, shape, dtype, writable=True, buffer=buffer)[0] for _ in range(3))
    x = out if in_place else x
    check_write(lambda: ours(x, y, out), out, buffer, narrowed(theirs(exact(x), exact(y)), dtype))


@given(st.data())
def test_matmul_broadcasts_as_numpy_does(data):
    from hypothesis.extra.numpy import mutually_broadcastable_shapes

    shapes = data.draw(mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=4, max_dims=3))
    a, b = (strided(data, shape, np.dtype("float32"))[0] for shape in shapes.input_shapes)
    assert_equal(anystride.matmul(a, b), exact(a) @ exact(b))


@given(st.data())
def test_matmul_takes_numpys_axes(data):
    ranks = [data.draw(st.integers(1, 4)) for _ in range(2)]
    shapes = [(5, 2, 3, 4)[-ranks[0] :], (1, 2, 4, 6)[-ranks[1] :] if ranks[1] > 1 else (4,)]
    cores = [min(rank, 2) for rank in ranks]
    ranks, cores = [*ranks, max(*ranks, 2) + sum(cores) - 4], [*cores, sum(cores) - 2]
    axes = [tuple(x - rank for x in data.draw(st.permutations(range(rank)))[:n]) for rank, n in zip(ranks, cores)]
    a, b = (np.moveaxis(small_integers(0, x, float), range(-len(to), 0), to) for x, to in zip(shapes, axes))
    assert_equal(anystride.matmul(a, b, axes=axes), np.matmul(a, b, axes=axes))


@given(st.data())
def test_tensordot_agrees_with_numpy(data):
    summed, left, right = (data.draw(st.lists(st.integers(0, 3), max_size=2)) for _ in range(3))
    operands, axes = [], []
    for shape in (summed + left, summed + right):
        order = data.draw(st.permutations(range(len(shape))))
        operands.append(strided(data, [shape[axis] for axis in order], np.dtype("int64"))[0])
        axes.append([order.index(axis) - data.draw(st.sampled_from([0, len(shape)])) for axis in range(len(summed))])
    assert_equal(anystride.tensordot(*operands, axes), np.tensordot(*operands, axes))


@given(equations(least_extent=1), seeds)
def test_opt_einsum_can_use_it_as_a_back_end(equation, seed):
    operands = [small_integers(seed + i, shape, np.float64) for i, shape in enumerate(equation.shapes)]
    expected = opt_einsum.contract(equation.text, *operands, backend="numpy")
    assert_equal(opt_einsum.contract(equation.text, *operands, backend="anystride"), expected)
