"""einsum's forms and keywords, its search, its bound on memory, and Ctrl-C."""

import functools
import re
import signal
import time

import anystride
import numpy as np
import opt_einsum.testing
import pytest
from libraries import ALL, assert_equal, get, put
from strategies import small_integers
from test_process import run

X = np.array([[1.0, 2], [3, 4]])
CHAIN = [small_integers(i, shape, np.float64) for i, shape in enumerate([(2, 30), (30, 3), (3, 40), (40, 5)])]


def chain(count, matrix):
    """The arguments of a product of matrices, in the integer form."""
    return [*(x for i in range(count) for x in (matrix, [i, i + 1])), [0, count]]


def test_labels_may_be_any_integers_or_characters():
    assert_equal(anystride.einsum(X, [0, 30], X, [30, 51], [0, 51]), X @ X)
    assert_equal(anystride.einsum(X, [10**30, 7], X, np.array([7, 99])), (X @ X).T)
    assert_equal(anystride.einsum(X, [..., 60], X[0], [60]), X @ X[0])
    assert_equal(anystride.einsum("×÷,÷->×", X, np.ones(2)), [3, 7])
    assert_equal(anystride.einsum("0_,_$", X, X), (X @ X).T)


def test_ten_thousand_operands_work_and_more_are_refused():
    step = np.array([[1, 1], [0, 1]])
    assert_equal(anystride.einsum(*chain(10_000, step)), [[1, 10_000], [0, 1]])
    with pytest.raises(ValueError, match="1 to 10000 operands"):
        anystride.einsum(*chain(10_001, step))


@pytest.mark.parametrize(
    "optimize",
    [
        *(False, None, "greedy", "optimal", "auto-hq", ("greedy", 1000), opt_einsum.DynamicProgramming()),
        *([(0, 1), (0, 1), (0, 1)], ["einsum_path", (3, 2), (0,), (0, 1, 2)], [(0, 1, 2, 3)]),
    ],
    ids=str,
)
def test_optimize_takes_numpys_and_opt_einsums_values(optimize):
    assert_equal(anystride.einsum("ab,bc,cd,de", *CHAIN, optimize=optimize), functools.reduce(np.matmul, CHAIN))


def test_a_given_path_is_followed():
    path = [(1, 2), (0, 2), (0, 1)]
    assert anystride.einsum_path("ab,bc,cd,de", *CHAIN, optimize=path)[0] == ["einsum_path", *path]
    text = anystride.explain("ab,bc,cd,de", *CHAIN, optimize=path)
    assert "1. contract operand 1 with operand 2 into a temporary f64 [30, 40]" in text
    assert re.search(r"peak memory of the temporaries: \d+ bytes", text)


def test_numpy_takes_our_path_which_shapes_give_too():
    path, description = anystride.einsum_path("ab,bc,cd,de", *CHAIN)
    assert anystride.einsum_path("ab,bc,cd,de", *(x.shape for x in CHAIN)) == (path, description)
    assert_equal(np.einsum("ab,bc,cd,de", *CHAIN, optimize=path), functools.reduce(np.matmul, CHAIN))
    assert anystride.einsum_path("ii", X)[0] == ["einsum_path", (0,)]


def test_the_search_is_no_worse_than_opt_einsums_greedy_one():
    ratios = []
    for seed in range(60):
        equation, shapes = opt_einsum.testing.rand_equation(4 + seed % 9, 3, seed % 3, 5, 40, seed)
        ours = anystride.einsum_path(equation, *shapes)[0][1:]
        costs = [
            opt_einsum.contract_path(equation, *shapes, shapes=True, optimize=x)[1].opt_cost for x in (ours, "greedy")
        ]
        ratios.append(float(costs[0] / costs[1]))
    assert max(ratios) < 2 and np.median(ratios) <= 1


@pytest.mark.parametrize(
    ("error", "message", "keywords"),
    [
        (ValueError, "the searches are", {"optimize": "best"}),
        (TypeError, "a path", {"optimize": 3}),
        (ValueError, r"step 1 .* below 3", {"optimize": [(0, 1), (0, 3), (0, 1)]}),
        (ValueError, "distinct", {"optimize": [(1, 1), (0, 1), (0, 1)]}),
        (ValueError, "from 0", {"optimize": [(0, -1), (0, 1), (0, 1)]}),
        (ValueError, "leaves 2", {"optimize": [(0, 1), (0, 1)]}),
        (ValueError, "max_bytes is -1", {"max_bytes": -1}),
        (TypeError, "max_bytes", {"max_bytes": "1GB"}),
        (MemoryError, "the limit is 0", {"max_bytes": 0}),
        (ValueError, "order", {"order": "Z"}),
        (ValueError, "casting", {"casting": "any"}),
    ],
)
def test_a_bad_keyword_is_refused_and_nothing_is_written(error, message, keywords):
    out = np.full((2, 5), 7.0)
    with pytest.raises(error, match=message):
        anystride.einsum("ab,bc,cd,de", *CHAIN, out=out, **keywords)
    assert (out == 7).all()


@pytest.mark.parametrize("library", ALL)
def test_order_f_gives_the_same_values_in_fortran_order(library):
    a, b, t = (small_integers(i, shape, np.float32) for i, shape in enumerate([(2, 3, 4), (4, 5), (5,)]))
    result = anystride.einsum("abk,kc", put(library, a), put(library, b), addend=put(library, t), order="F")
    assert_equal(result, a @ b + t)
    assert library.startswith(("jax", "cupy")) or get(result).flags.f_contiguous


@pytest.mark.parametrize("library", ["numpy", "torch-cpu"])
def test_order_k_follows_the_operands(library):
    x = put(library, X)
    assert get(anystride.einsum("ij,jk", x.T, x.T, order="K")).flags.f_contiguous
    assert get(anystride.einsum("ij,jk", x.T, x, order="K")).flags.c_contiguous


def test_casting_only_refuses():
    halves = X.astype(np.float16)
    assert anystride.einsum("ij->", halves, dtype="float32", casting="safe") == 10
    with pytest.raises(TypeError, match="f16 and the output is f32.*'no'"):
        anystride.einsum("ij->", halves, out=np.zeros((), np.float32), casting="no")
    with pytest.raises(TypeError):
        anystride.einsum("ij->", X, dtype="int64", casting="unsafe")


def test_vdot_is_numpys():
    for dtype in (np.int8, np.float16, np.float64):
        a, b = small_integers(0, (3, 4), dtype).T, small_integers(1, (12,), dtype)
        assert anystride.vdot(a, b).dtype == dtype and anystride.vdot(a, b) == np.vdot(a, b)


def test_explaining_writes_nothing():
    out = np.zeros((2, 2))
    assert "contract operand 0 with operand 1" in anystride.explain("ij,jk", X, X, out=out)
    assert not out.any()


@pytest.mark.parametrize("library", ALL)
def test_slices_give_the_same_values(library):
    x = small_integers(0, (23, 23), np.float64)
    operands, expected = [put(library, x)] * 6, np.einsum("ab,ac,ad,bc,bd,cd->a", *[x] * 6, optimize=True)
    assert "slices" in anystride.explain("ab,ac,ad,bc,bd,cd->a", *operands, max_bytes=30_000)
    assert_equal(anystride.einsum("ab,ac,ad,bc,bd,cd->a", *operands, max_bytes=30_000), expected)


def test_the_process_stays_within_max_bytes_and_slices_by_itself_when_memory_is_short():
    run("""
import resource
import anystride, numpy as np
def kilobytes(name):
    return int(next(line for line in open("/proc/self/status") if line.startswith(name)).split()[1])
x = np.ones((300, 300))
network = "ab,ac,ad,bc,bd,cd->", *[x] * 6          # Its intermediates take 430 MB.
anystride.matmul(x, x)
before = kilobytes("VmHWM")
assert anystride.einsum(*network, max_bytes=20e6) == 300**4
assert kilobytes("VmHWM") - before < 25_000
resource.setrlimit(resource.RLIMIT_AS, (1024 * kilobytes("VmSize") + 200_000_000,) * 2)
assert anystride.einsum(*network) == 300**4
""")


def test_a_signal_is_heard_between_steps():
    def stop(*_):
        raise KeyboardInterrupt

    # Its 3,000 steps would take most of a minute.
    arguments, out = chain(3000, np.eye(600)), np.zeros((600, 600))
    path = [(0, 1)] * 2999
    previous = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 1)
        start = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            anystride.einsum(*arguments, out=out, optimize=path)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 10 and not out.any()
