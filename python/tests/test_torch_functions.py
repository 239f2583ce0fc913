"""`anystride.torch`'s products with gradients, against PyTorch's own."""

import anystride.torch
import numpy as np
import opt_einsum
import pytest
import torch
from hypothesis import given, settings
from strategies import equations, small_integers
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

ACTIVATIONS = {
    None: lambda x: x,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


def randoms(*shapes, device="cpu", dtype=torch.float64):
    torch.manual_seed(0)
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(ours, theirs, operands):
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(x.square().sum(), operands) for x in (ours, theirs)))


@settings(max_examples=100)
@given(equations())
def test_einsum_has_pytorchs_gradients(equation):
    operands = [
        torch.tensor(small_integers(i, shape, np.float64), requires_grad=True)
        for i, shape in enumerate(equation.shapes)
    ]
    ours, theirs = anystride.torch.einsum(equation.text, *operands), torch.einsum(equation.text, *operands)
    grad = torch.tensor(small_integers(9, theirs.shape, np.float64))
    assert_close(ours, theirs, rtol=0, atol=0)
    assert_close(torch.autograd.grad(ours, operands, grad), torch.autograd.grad(theirs, operands, grad), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [("ij,jk", [(2, 3), (3, 2)]), ("iij,jk->k", [(2, 2, 3), (1, 2)]), ("...i,...i,i->", [(2, 1, 2), (3, 2), (2,)])],
)
@pytest.mark.parametrize("complex_ones", [(), (0,), (0, 1, 2)], ids=str)
def test_einsum_has_second_and_forward_derivatives(equation, shapes, complex_ones):
    torch.manual_seed(0)
    dtypes = [torch.complex128 if at in complex_ones else torch.float64 for at in range(len(shapes))]
    operands = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape, dtype in zip(shapes, dtypes)]

    def function(first, *rest):
        return anystride.torch.einsum(equation, first.conj(), *rest)

    assert torch.autograd.gradcheck(function, operands, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, operands, check_fwd_over_rev=True, check_batched_grad=True)


@pytest.mark.parametrize("equation", ["aab,bc->c", "...a,ab", "abc,cb->ba"])
def test_einsum_has_pytorchs_results_under_vmap(equation):
    torch.manual_seed(0)
    a, b = torch.randn(3, 3, 3, dtype=torch.float64), torch.randn(3, 3, dtype=torch.float64)

    def results(einsum):
        def function(a, b):
            return einsum(equation, a, b)

        stack = torch.stack([a, 2 * a], dim=2)
        return [
            torch.vmap(function, in_dims=(2, None))(stack, b),
            torch.vmap(function, in_dims=(2, 0))(stack, torch.stack([b, -b])),
            torch.func.jacrev(function, argnums=(0, 1))(a, b),
            torch.func.hessian(lambda a: function(a, b).square().sum())(a),
            torch.func.jacfwd(torch.func.jacfwd(lambda b: function(b[..., None] * b, b)))(b),
        ]

    assert_close(results(anystride.torch.einsum), results(torch.einsum))


def test_einsum_gives_gradients_only_where_they_are_wanted(device):
    a, b = torch.ones(2, 3, device=device, requires_grad=True), torch.arange(3.0, device=device)
    anystride.torch.einsum("ij,j->", a, b).backward()
    assert a.grad.tolist() == [[0, 1, 2]] * 2 and b.grad is None
    with pytest.raises(TypeError, match="PyTorch tensor"):
        anystride.torch.einsum("i,i", b, np.ones(3))


@pytest.mark.parametrize(
    "keywords", [{}, {"optimize": [(2, 3), (0, 1, 2)]}, {"max_bytes": 200}, {"max_bytes": 2e2}], ids=str
)
def test_a_network_has_pytorchs_gradients(device, keywords):
    operands = randoms((5, 6), (6, 7), (7, 7, 8), (8, 5), device=device)
    ours = anystride.torch.einsum("ab,bc,ccd,de", *operands, **keywords)
    assert_same_with_gradients(ours, torch.einsum("ab,bc,ccd,de", *operands), operands)


def test_half_types_keep_wide_intermediates_when_gradients_are_recorded():
    large, small = torch.full((4096,), 256.0).half().requires_grad_(), torch.tensor([2.0**-20]).half()
    assert anystride.torch.einsum("i,i,j->j", large, large, small, optimize=[(0, 1), (0, 1)]).tolist() == [256]


def test_matmul_tensordot_and_transpose_are_pytorchs_and_serve_opt_einsum(device):
    a, b, v = operands = randoms((2, 1, 3, 4), (5, 4, 3), (4,), device=device)
    ours = anystride.torch
    assert_same_with_gradients(ours.matmul(a, b).sum() + ours.matmul(v, b), (a @ b).sum() + v @ b, operands)
    axes = ([3, 2], [1, 2])
    assert_same_with_gradients(ours.tensordot(a, b, axes), torch.tensordot(a, b, axes), [a, b])
    assert_close(ours.transpose(b), b.permute(2, 1, 0))
    result = opt_einsum.contract("abik,cki,k->cab", *operands, backend="anystride.torch")
    assert_same_with_gradients(result, torch.einsum("abik,cki,k->cab", *operands), operands)
    with pytest.raises(ValueError, match="last extent"):
        ours.matmul(a, b[:, :1])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear_is_pytorchs_in_every_mode(device, activation):
    x, weight, bias = operands = randoms((2, 3, 4), (5, 4), (5,), device=device)

    def results(linear):
        with torch.no_grad():
            plain = linear(*operands)
        return [
            plain,
            torch.autograd.grad(linear(*operands).square().sum(), operands),
            torch.func.jvp(linear, tuple(operands), tuple(2 * x for x in operands)),
            torch.func.jvp(lambda bias: linear(x, weight, bias), (bias,), (bias,)),
            torch.vmap(linear, in_dims=(None, None, 1))(x, weight, torch.stack([bias, -bias], dim=1)),
        ]

    ours = results(lambda *operands: anystride.torch.linear(*operands, activation))
    assert_close(ours, results(lambda *operands: ACTIVATIONS[activation](functional.linear(*operands))))


@pytest.mark.parametrize("complex_ones", [(0,), (2,), (0, 1, 2)], ids=str)
def test_linear_has_complex_gradients(device, complex_ones):
    dtypes = [torch.complex128 if at in complex_ones else torch.float64 for at in range(3)]
    operands = [randoms(shape, device=device, dtype=x)[0] for shape, x in zip([(2, 3), (2, 3), (2,)], dtypes)]
    assert torch.autograd.gradcheck(anystride.torch.linear, operands, check_forward_ad=True)


def test_a_mask_and_a_narrow_factor_are_promoted_and_gradients_have_their_factors_dtypes(device):
    x, weight = torch.tensor([[1.0, -2]], device=device).bfloat16(), torch.tensor([3.0, 4], device=device)
    result = anystride.torch.einsum("ij,ij,j->", x.requires_grad_(), x > 0, weight.requires_grad_())
    result.backward()
    assert_close((result, x.grad, weight.grad), (weight[0], x.new_tensor([[3, 0]]), weight.new_tensor([1, 0])))


def test_conjugates_work_under_the_compiler():
    def loss(matmul, a, b):
        return matmul(a.mH, b).abs().sum() + matmul(b, a.real.contiguous().to(b.dtype)).imag.sum()

    operands = randoms((3, 3), (3, 3), dtype=torch.complex128)
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    assert_same_with_gradients(compiled(anystride.torch.matmul, *operands), loss(torch.matmul, *operands), operands)
    a, b = operands
    assert_close(anystride.torch.tensordot(a, b, 1, conj=(False, True)), a @ b.conj())


def test_gradients_can_be_batched():
    x = torch.tensor([1.0, 2])
    jacobian = torch.autograd.functional.jacobian(lambda x: anystride.torch.einsum("i,i", x, x), x, vectorize=True)
    assert jacobian.tolist() == [2, 4]


def test_autocast_narrows_nothing(device):
    x, weight = randoms((3, 4), (4, 4), device=device, dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16):
        narrow = functional.linear(x, weight)
        result = anystride.torch.einsum("ik,jk->ij", narrow, weight)
        assert anystride.torch.matmul(x, weight).dtype == torch.float32
    assert_close(result, narrow.float() @ weight.T)
    result.sum().backward()
    assert x.grad.dtype == torch.float32


def test_meta_tensors_get_shapes_and_errors_and_flops_are_counted():
    a, b = torch.empty(7, 1, 3, 4, device="meta"), torch.empty(5, 4, 2, device="meta")
    with FlopCounterMode(display=False) as counter:
        assert anystride.torch.matmul(a, b).shape == (7, 5, 3, 2)
    assert counter.get_total_flops() == 2 * 7 * 5 * 3 * 2 * 4
    with pytest.raises(ValueError, match="extents of label `k`"):
        anystride.torch.einsum("abck,dek", a, b)


def test_the_operator_passes_pytorchs_checks():
    x, weight, bias = randoms((3, 4), (4, 4), (4,))
    z, w = randoms((3, 4), (4, 4), dtype=torch.complex128)
    real = [("ik,jk->ij", [x, weight], bias, "gelu"), ("ij,jj,j->", [x, weight, bias])]
    for arguments in [*real, ("ij,jk", [z, w], bias), ("ij,jk", [x, w])]:
        torch.library.opcheck(torch.ops.anystride.einsum.default, arguments)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias, self.mixer = map(torch.nn.Parameter, randoms((6, 4), (6,), (6, 6), dtype=torch.float32))

    def forward(self, x):
        hidden = anystride.torch.linear(x, self.weight, self.bias, "gelu")
        mixed = anystride.torch.einsum(hidden, [0, 1], self.mixer, [1, 2], self.mixer, [3, 2], [3, 0])
        return anystride.torch.matmul(anystride.torch.tensordot(mixed, self.mixer, ([0], [1])), self.bias) / 100


def test_a_model_trains_under_inductor_in_one_graph(device, monkeypatch):
    # Probing the processor and precompiling headers would take most of the time.
    monkeypatch.setattr("torch._inductor.config.cpp.vec_isa_ok", False)
    monkeypatch.setattr("torch._inductor.config.cpp_cache_precompile_headers", False, raising=False)
    eager, compiled = Model().to(device), torch.compile(Model().to(device), fullgraph=True)
    x = torch.randn(5, 4, device=device)

    def losses(model):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for _ in range(3):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            yield loss.item()

    first, *_, last = expected = list(losses(eager))
    assert last < first and list(losses(compiled)) == pytest.approx(expected, rel=1e-4)


def test_a_model_exports_with_a_free_batch_size():
    model, x = Model(), torch.randn(9, 4)
    program = torch.export.export(model, (torch.ones(5, 4),), dynamic_shapes=({0: torch.export.Dim("batch")},))
    assert_close(program.module()(x), model(x))
