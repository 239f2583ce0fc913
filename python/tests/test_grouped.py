"""`grouped_matmul` against a loop of plain products: in each library, with gradients, and under `enable()`."""

import functools

import anystride.jax
import anystride.torch
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from anystride.torch import _override
from libraries import ALL, DTYPES, assert_equal, exact, get, put
from strategies import small_integers
from test_enable import outcome_of, taken_whole
from test_jax_functions import arrays, assert_same, transformed  # noqa: F401
from test_torch_functions import assert_same_with_gradients, randoms
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

#: The second group is empty, and the last stops short of the axis's 6.
ENDS = [2, 2, 5]
FORMS = {"rows": [(6, 2), (3, 2, 4)], "columns": [(3, 4, 2), (2, 6)], "sums": [(4, 6), (6, 2)]}
every_form = pytest.mark.parametrize("shapes", FORMS.values(), ids=FORMS)


def looped(a, b, xp=np):
    spans = [slice(start, end) for start, end in zip([0, *ENDS], ENDS)]
    if a.ndim == b.ndim:
        return xp.stack([a[:, span] @ b[span] for span in spans])
    if a.ndim == 3:
        return looped(b.mT, a.mT, xp).mT
    return xp.concatenate([*(a[span] @ matrix for span, matrix in zip(spans, b)), 0 * a[ENDS[-1] :] @ b[0]])


@every_form
@pytest.mark.parametrize("library", ALL)
def test_each_form_with_every_keyword(library, shapes):
    a, b = small_integers(0, shapes[0], np.complex64), small_integers(1, shapes[1], np.float32)
    operands = put(library, a), put(library, b), put(library, ENDS, "int32")
    result = anystride.grouped_matmul(*operands, alpha=2, addend=3, beta=-1, conj=(True, False))
    assert type(result) is type(operands[0]) and get(result).dtype == np.complex64
    assert_equal(result, 2 * looped(a.conj(), b) - 3)
    result = anystride.grouped_matmul(put(library, a.real), *operands[1:], activation="relu", dtype="float16")
    assert_equal(result, np.maximum(looped(a.real, b), 0).astype(np.float16))


@every_form
def test_every_dtype_on_reversed_views_and_in_place(shapes):
    for dtype in DTYPES:
        a, b = (small_integers(i, shape, dtype)[..., ::-1] for i, shape in enumerate(shapes))
        value = looped(exact(a), exact(b))
        out = np.ones(value.shape[::-1], dtype).T
        assert anystride.grouped_matmul(a, b, ENDS, addend=out, out=out) is out
        assert_equal(out, (value + 1).astype(dtype))


@pytest.mark.parametrize(
    ("error", "ends"),
    [(ValueError, [2, 1, 5]), (ValueError, [-1, 2, 5]), (ValueError, [2, 2, 7]), (ValueError, [2, 5])]
    + [(TypeError, [2.0, 2, 5]), (ValueError, [ENDS])],
    ids=str,
)
def test_bad_ends_are_refused_and_nothing_is_written(error, ends):
    out = np.full((6, 4), 7.0)
    with pytest.raises(error, match="grouped_matmul.*end"):
        anystride.grouped_matmul(*map(np.ones, FORMS["rows"]), ends, out=out)
    assert (out == 7).all()


@pytest.mark.gpu
def test_a_captured_call_follows_new_ends():
    a, b = torch.ones(4, 1, device="cuda"), torch.tensor([[[10.0]], [[100]]], device="cuda")
    ends, graph = torch.tensor([1, 4], device="cuda"), torch.cuda.CUDAGraph()
    anystride.grouped_matmul(a, b, ends)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        result = anystride.grouped_matmul(a, b, ends)
    for new, expected in [([2, 3], [10, 10, 100, 0]), ([-5, 99], [100] * 4), ([3, 1], [10, 10, 10, 0])]:
        ends.copy_(torch.tensor(new))
        graph.replay()
        assert result.flatten().tolist() == expected


def test_nan_outside_the_groups_reaches_no_result_and_no_gradient(device):
    def results(x, weights, ends, grad):
        x, weights = (torch.tensor(values, device=device, requires_grad=True) for values in (x, weights))
        y = anystride.torch.grouped_matmul(x[:, None], weights[:, None, None], torch.tensor(ends, device=device))
        return [z.flatten().tolist() for z in (y, *torch.autograd.grad(y, (x, weights), y.new_tensor(grad)[:, None]))]

    assert results([1.0, 2, 3], [10, np.nan, 100], [2, 2, 3], [1] * 3) == [[10, 20, 300], [10, 10, 100], [3, 0, 3]]
    assert results([1, 2, np.nan], [10.0, 100], [1, 2], [1, 1, np.nan]) == [[10, 200, 0], [10, 100, 0], [1, 2]]


@every_form
@pytest.mark.parametrize("dtypes", [(torch.float64, torch.complex128), (torch.complex128,) * 2], ids=["mixed", "c128"])
def test_pytorch_has_its_second_and_forward_derivatives(shapes, dtypes):
    operands, ends = [randoms(shape, dtype=dtype)[0] for shape, dtype in zip(shapes, dtypes)], torch.tensor(ENDS)

    def function(a, b):
        return anystride.torch.grouped_matmul(a, b.conj(), ends)

    options = {"check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(function, operands, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, operands, check_fwd_over_rev=True, **options)


@every_form
def test_pytorch_maps_compiles_and_counts_it(device, shapes):
    (a, b), ends = randoms(*shapes, device=device), torch.tensor(ENDS, device=device)

    def ours(a, b):
        return anystride.torch.grouped_matmul(a, b, ends)

    def mapped(function):
        return torch.vmap(function, (None, -1))(a, torch.stack([b, -b], -1)), torch.func.jacfwd(function)(a, b)

    theirs = functools.partial(looped, xp=torch)
    assert_close(mapped(ours), mapped(theirs))
    assert torch.vmap(ours, (None, 0))(a, b.new_empty(0, *b.shape)).shape == (0, *theirs(a, b).shape)
    assert_same_with_gradients(torch.compile(ours, backend="aot_eager", fullgraph=True)(a, b), theirs(a, b), (a, b))
    with FlopCounterMode(display=False) as counter:
        ours(a, b)
    assert counter.get_total_flops() == 2 * 6 * 2 * 4


def test_the_operator_passes_pytorchs_checks_and_refuses_bad_shapes_without_memory():
    operands = *randoms(*FORMS["rows"], dtype=torch.complex64), torch.tensor(ENDS)
    torch.library.opcheck(torch.ops.anystride.grouped_matmul.default, operands)
    a, b, ends = (x.to("meta") for x in operands)
    with pytest.raises(ValueError, match=r"ends is \[2\]"):
        anystride.torch.grouped_matmul(a, b, ends[:2])


@every_form
def test_jax_agrees_under_each_transformation(arrays, shapes):  # noqa: F811
    operands = arrays(shapes[0], dtype=np.complex128)[0], arrays(*shapes)[1]
    ours = functools.partial(anystride.jax.grouped_matmul, ends=np.int32(ENDS), conj=(True, False))

    def results(function, a, b):
        # The gradient of a gradient transposes a product whose factor is transposed already.
        def size(a, b):
            return sum(jnp.square(x).sum().real for x in jax.vjp(function, a, b)[1](function(a, b)))

        return transformed(function, a, b), jax.grad(size, (0, 1))(a, b)

    assert_same(results, ours, lambda a, b: looped(a.conj(), b, jnp), *operands)


def test_jax_refuses_a_bad_call_while_it_is_traced():
    a, b = map(jnp.ones, FORMS["rows"])
    for error, ends in [(ValueError, jnp.array([1, 2])), (TypeError, jnp.ones(3))]:
        with pytest.raises(error, match="ends is"):
            jax.eval_shape(anystride.jax.grouped_matmul, a, b, ends)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_enable_takes_pytorchs_grouped_product_with_its_strides_gradients_and_errors(device, dtype):
    a, b = (torch.tensor(small_integers(0, x, np.int8), device=device).to(dtype) for x in [(48, 16), (3, 16, 24)])
    ends = torch.tensor([16, 16, 48], dtype=torch.int32, device=device)

    def results():
        value = torch._grouped_mm(a.requires_grad_(), b.requires_grad_(), offs=ends)
        gradients = torch.autograd.grad(value, (a, b), value.detach().sign())
        with torch.no_grad():
            bad = [(a[:, ::2], b[:, ::2], ends), (a, b, ends.long()), (a, b, ends[:2]), (a.double(), b.double(), ends)]
            errors = [outcome_of(functools.partial(torch._grouped_mm, *call)) for call in bad]
            return (value, gradients, torch._grouped_mm(a, b[..., :5], ends)), errors

    (expected, expected_errors), before = results(), taken_whole()
    # `enable` takes it only on a GPU. The same kernel is put on the CPU, to be tested there too.
    library = _override.register(_override.grouped("CPU")) if device == "cpu" else None
    try:
        with anystride.enabled():
            ours, errors = results()
    finally:
        if library:
            library._destroy()
    assert taken_whole() - before == 4 and errors == expected_errors
    assert_close(ours, expected, rtol=0, atol=0, check_stride=True)


@pytest.mark.gpu
def test_groups_of_more_terms_in_all_than_one_accumulator_takes():
    length, ends = 2**20 + 4096, [2**19, 2**19 + 7, *range(2**20, 2**20 + 4097, 128)]
    a, b = (torch.randint(-1, 2, (384, length), device="cuda", dtype=torch.float16) for _ in "ab")
    result = anystride.grouped_matmul(a, b.T, torch.tensor(ends, device="cuda", dtype=torch.int32), dtype="float32")
    for group, start, end in zip(result, [0, *ends], ends):
        assert torch.equal(group.double(), a[:, start:end].double() @ b[:, start:end].double().T)
