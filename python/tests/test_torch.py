"""PyTorch's tensors as operands."""

import anystride
import anystride.torch
import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_random_products_round_as_well_as_pytorchs(device, dtype):
    torch.manual_seed(0)
    t, a, b = (torch.randn(shape, device=device).to(dtype) for shape in [(40,), (3, 70, 50), (3, 70, 80)])
    a, b = a.mT, b[..., ::2]
    expected = torch.baddbmm(t.double(), a.double(), b.double(), beta=0.5, alpha=0.25)
    assert_close(anystride.baddbmm(t, a, b, beta=0.5, alpha=0.25), expected.to(dtype))


def test_a_tensor_that_requires_grad_is_never_detached_in_silence():
    weight, x = torch.nn.Parameter(torch.ones(2)), torch.ones(2)
    for call in (
        lambda: anystride.add(weight, x),
        lambda: anystride.add(x.numpy(), weight),
        lambda: anystride.add(x, x, out=weight),
        lambda: anystride.add(x, x, alpha=weight[0]),
    ):
        with pytest.raises(ValueError, match="requires grad"):
            call()
    with torch.no_grad():
        assert type(anystride.add(weight, x)) is torch.Tensor
        assert anystride.add(weight, x, out=weight).tolist() == [2, 2]


def test_autograd_notices_that_an_output_was_overwritten():
    x, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (x * saved).sum()
    anystride.add(saved, saved, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_tensors_work():
    with torch.inference_mode():
        x = torch.ones(2)
        assert anystride.add(x, x, out=x).tolist() == [2, 2]


def test_the_conjugate_bit_is_read_in_operands_and_in_the_output(device):
    z = torch.tensor([[1 + 2j, 3j], [2, 1 - 1j]], device=device)
    assert anystride.matmul(z, z.mH).tolist() == [[14, -1 + 7j], [-1 - 7j, 6]]
    assert anystride.matmul(z, z.conj(), conj=(False, True)).equal(z @ z)
    assert anystride.vdot(z.conj(), z) == (z * z).sum()
    out = z.clone()
    anystride.addmm(out, z, z, alpha=1j, out=out.conj())
    assert out.equal((z + 1j * z @ z).conj())
    anystride.copy(z, out=out)
    assert anystride.copy(out.conj(), out=out).equal(z.conj())


def test_a_conjugated_guest_keeps_its_sign():
    assert anystride.add(np.zeros(1), torch.tensor([1 + 2j]).conj()).tolist() == [1 - 2j]


def test_a_lazily_negated_view_keeps_its_sign():
    x = torch.tensor([1 + 2j]).conj().imag
    assert anystride.copy(x).tolist() == [-2]
    assert anystride.add(np.zeros(1, np.float32), x).tolist() == [-2]
    with pytest.raises(ValueError, match="negated"):
        anystride.copy(torch.ones(1), out=x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.eye(2).to_sparse(),
        lambda: torch.ones(4, device="meta")[1:],
        lambda: FakeTensorMode().from_tensor(torch.ones(4)[1:]),
    ],
    ids=["sparse", "meta", "fake"],
)
def test_tensors_without_strided_memory_are_refused(make):
    with pytest.raises((TypeError, ValueError), match="memory|device"):
        anystride.abs(make())
    with pytest.raises(TypeError, match="memory"):
        anystride.add(np.ones((), np.float32), make())


def test_lazy_zeros_are_read_as_zeros_and_never_written():
    zeros = torch._efficientzerotensor(3)[1:]
    assert anystride.add(torch.ones(2), zeros).tolist() == [1, 1]
    with pytest.raises(ValueError, match="lazy zero"):
        anystride.copy(torch.ones(2), out=zeros)
    x = torch.ones(2, requires_grad=True)
    anystride.torch.einsum("i,i", x, x).sgn().backward()  # The gradient of sgn is such a tensor.
    assert x.grad.tolist() == [0, 0]


def test_a_tangent_is_never_dropped_in_silence():
    x = torch.ones(2)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.clone(), x.clone())
        for operands, out in [((dual, x), None), ((x.numpy(), dual), None), ((x, x), dual)]:
            with pytest.raises(ValueError, match="tangent"):
                anystride.add(*operands, out=out)
        assert anystride.add(dual.detach(), x).tolist() == [2, 2]


def jit_trace(function, x):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    return torch.jit.trace(function, (x,), check_trace=False)


def fx_trace(function, x):
    return make_fx(function)(x)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("trace", [jit_trace, fx_trace])
def test_a_trace_that_would_miss_the_call_is_refused(trace):
    for function in (lambda x: anystride.add(x, x), lambda x: anystride.add(x, x, out=torch.empty(2))):
        with pytest.raises(ValueError, match="cannot record"):
            trace(function, torch.ones(2))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_the_einsum_with_gradients_is_one_step_of_a_jit_trace():
    x = torch.ones(2)
    assert jit_trace(lambda x: anystride.torch.einsum("i,i", x, x), x)(3 * x).item() == 18


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("trace", [jit_trace, fx_trace])
def test_pytorchs_products_can_be_traced_while_enabled(trace):
    x = torch.ones(20_000, 3, 3)
    with anystride.torch.enabled():
        before = anystride.torch.counts()["bmm"]
        assert trace(lambda x: x.bmm(x), x)(2 * x).eq(12).all()
        assert anystride.torch.counts()["bmm"] == before + 2


def test_a_result_is_like_pytorchs_own(device):
    class Subclass(torch.Tensor):
        pass

    for shape in [(2, 1, 3), (3, 0), ()]:
        x = torch.ones(shape, device=device)
        result = anystride.abs(x)
        assert (result.stride(), result.device) == (x.stride(), x.device) and result.resize_(99).shape == (99,)
    assert type(anystride.abs(x.as_subclass(Subclass))) is Subclass
    with torch.inference_mode():
        assert anystride.abs(x).is_inference()


def test_the_usual_call_is_not_lent_from_python(device, monkeypatch):
    from anystride._libraries.torch import Torch

    monkeypatch.setattr(Torch, "lend", None)
    z, weight = torch.tensor([1j, 2], device=device), torch.nn.Parameter(torch.ones(2, device=device))
    with torch.no_grad():
        assert anystride.matmul(z.conj(), weight).item() == 2 - 1j


def test_the_default_device_does_not_move_a_result():
    x = torch.ones(2)
    with torch.device("meta"):
        assert anystride.add(1, x).tolist() == [2, 2]


def test_a_pytorch_without_the_exchange_api_works(device, monkeypatch):
    from anystride._libraries import BY_TYPE
    from anystride._libraries.torch import TORCH, Torch

    assert TORCH.exchange is not None
    monkeypatch.setitem(BY_TYPE, torch.Tensor, Torch(exchange=None))
    x = torch.tensor([[1.0, 2], [3, 4]], device=device)
    assert anystride.matmul(x, x.T).tolist() == [[5, 11], [11, 25]]
    assert anystride.matmul(x, x, out=x).tolist() == [[7, 10], [15, 22]]
    assert anystride.copy((1j * x[0]).conj()).tolist() == [-7j, -10j]


def test_a_pytorch_without_the_private_shortcuts_works(monkeypatch):
    from anystride._libraries import BY_TYPE
    from anystride._libraries.torch import TORCH, Torch

    assert TORCH.shortcut is not None
    monkeypatch.delattr(torch._C, "_len_torch_dispatch_stack")
    monkeypatch.setattr("anystride._libraries.torch._count_modes", None)
    monkeypatch.setitem(BY_TYPE, torch.Tensor, Torch(TORCH.exchange))
    assert anystride.abs(torch.tensor([-2])).tolist() == [2]
