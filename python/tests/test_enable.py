"""PyTorch's own operations after `anystride.torch.enable()`."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import anystride.torch
import pytest
import torch
from anystride.torch import _kernels, _override
from anystride.torch._routing import Matrices, Product, cpu_kind
from anystride.torch._settings import precision_on
from torch.testing import assert_close


def shapes(name, device):
    """The shapes of a call that comes to us. On a GPU only long calls do."""
    n = 70_000 if device == "cpu" else 1_000_000
    return {
        "mm": [(n, 4), (4, 4)],
        "addmm": [(4,), (n, 4), (4, 4)],
        "bmm": [(n // 4, 3, 3), (n // 4, 3, 3)],
        "baddbmm": [(3,), (n // 4, 3, 3), (n // 4, 3, 3)],
        "addbmm": [(16, 16), (20, 16, 16), (20, 16, 16)],
        "addmv": [(n,), (n, 8), (8,)],
        "addr": [(4,), (n,), (4,)],
    }[name]


@pytest.fixture(autouse=True)
def restore():
    torch.manual_seed(0)
    yield
    anystride.torch.disable()


@contextmanager
def taking(**expected):
    """Runs a block under `enabled()`, and checks which calls came to us."""
    before = anystride.torch.counts()
    with anystride.torch.enabled():
        yield
    after = anystride.torch.counts()
    assert {name: after[name] - before[name] for name in after if after[name] != before[name]} == expected


def integers(shape, device="cpu"):
    return torch.randint(-3, 4, shape, device=device).float()


def taken_call(name, device="cpu"):
    return [integers(shape, device) for shape in shapes(name, device)]


# On a GPU the other five are met at cuBLAS, where test_standin_gpu.py tests them.
@pytest.mark.parametrize(
    ("name", "device"),
    [(name, "cpu") for name in _kernels.OPERATIONS]
    + [pytest.param(name, "cuda", marks=pytest.mark.gpu) for name in ("addbmm", "addr")],
)
def test_each_operation_comes_to_us_in_each_of_its_forms(name, device):
    function, operands = getattr(torch, name), taken_call(name, device)
    options = {} if len(operands) == 2 else {"alpha": 2, "beta": -0.5}
    expected = function(*operands, **options)
    with taking(**{name: 2}):
        result, out = function(*operands, **options), torch.full_like(expected, torch.nan)
        assert function(*operands, **options, out=out) is out
    assert_close((result, out), (expected, expected), rtol=0, atol=0, check_stride=True)
    if options:
        t = operands[0].expand_as(expected).clone()
        with taking(**{name: 1}):
            assert getattr(t, name + "_")(*operands[1:], **options) is t
        assert torch.equal(t, expected) and t._version == 1


@pytest.mark.parametrize(
    ("name", "device"),
    [(name, "cpu") for name in _kernels.OPERATIONS if name != "addbmm"]
    + [pytest.param(name, "cuda", marks=pytest.mark.gpu) for name in ("addbmm", "addr")],
)
def test_complex_operations_come_to_us_with_their_conjugate_bits(name, device):
    operands = [torch.complex(*pair).conj() for pair in zip(taken_call(name, device), taken_call(name, device))]
    options = {} if len(operands) == 2 else {"alpha": 2j, "beta": 1 - 0.5j}
    expected = getattr(torch, name)(*operands, **options)
    with taking(**{name: 2}):
        result, out = getattr(torch, name)(*operands, **options), torch.full_like(expected, torch.nan).conj()
        getattr(torch, name)(*operands, **options, out=out)
    assert_close((result, out), (expected, expected), rtol=0, atol=0)


def test_the_backward_pass_comes_to_us_too():
    layer = torch.nn.Linear(4, 4).double()
    x = taken_call("mm")[0].double().requires_grad_()

    def gradients():
        return torch.autograd.grad(layer(x).square().mean(), [x, *layer.parameters()])

    expected = gradients()
    with taking(addmm=1, mm=2):
        assert_close(gradients(), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(
    ("side", "device"), [(8, "cpu"), (200, "cpu"), (0, "cpu"), pytest.param(2048, "cuda", marks=pytest.mark.gpu)]
)
def test_calls_that_stay_with_pytorch_give_the_same_bits(side, device):
    x, y = torch.randn(2, side, side, device=device, dtype=torch.float64)
    expected = torch.addmm(x, x, y.T, alpha=0.3)
    with taking():
        assert torch.equal(torch.addmm(x, x, y.T, alpha=0.3), expected)


def test_what_we_do_not_cover_stays_with_pytorch():
    class Subclass(torch.Tensor):
        pass

    a, b = taken_call("mm")
    expected = a @ b
    with taking(), warnings.catch_warnings(action="ignore"):
        assert torch.equal(a.long() @ b.long(), expected.long())
        assert type(a.as_subclass(Subclass) @ b) is Subclass
        assert torch.equal(torch.mm(a, b, out=torch.empty(0)), expected)
        assert torch.addr(b[0].double(), a.flatten(), b[0]).dtype == torch.float64


def test_pytorchs_errors_are_unchanged():
    a, b = taken_call("bmm")
    calls = [
        lambda: torch.bmm(a, b[:1]),
        lambda: torch.mm(a, b),
        lambda: torch.bmm(a, b.double()),
        lambda: torch.baddbmm(a[:2], a, b),
        lambda: torch.baddbmm(a.expand(2, -1, -1, -1), a, b),
        lambda: a[0].baddbmm_(a, b),
        lambda: torch.baddbmm(a, a.half(), b.half()),
        lambda: torch.mm(a, torch.tensor(1.0)),
    ]

    def message(call):
        with pytest.raises(RuntimeError) as error:
            call()
        return str(error.value)

    expected = [message(call) for call in calls]
    with taking():
        assert [message(call) for call in calls] == expected


def test_autocast_vmap_and_inference_mode_sit_above_it(monkeypatch):
    monkeypatch.setitem(_kernels._CPU_HAS_HARDWARE, torch.bfloat16, False)
    a, b = taken_call("bmm")
    expected = a @ b
    with taking(bmm=3):
        with torch.autocast("cpu"):
            assert_close(a @ b, expected.bfloat16())
        assert torch.equal(torch.vmap(torch.mm)(a, b), expected)
        with torch.inference_mode():
            assert torch.equal(a @ b, expected)


def test_enabling_nests_warns_of_nothing_and_can_be_undone():
    a, b = taken_call("addbmm")[1:]

    def is_on():
        before = anystride.torch.counts()
        torch.addbmm(a[0], a, b)
        return anystride.torch.counts() != before

    with warnings.catch_warnings(action="error"):
        anystride.torch.enable()
        anystride.torch.enable()
        with anystride.torch.enabled():
            assert is_on()
        assert is_on()
        anystride.torch.disable()
        assert not is_on()
        with pytest.raises(KeyError), anystride.torch.enabled():
            raise KeyError
        assert not is_on()


def test_torch_compile_keeps_one_graph_and_its_products_come_to_us():
    a, b = taken_call("bmm")
    expected = (a @ b).relu()
    compiled = torch.compile(lambda a, b: (a @ b).relu(), backend="aot_eager", fullgraph=True)
    with taking(bmm=2):
        assert torch.equal(compiled(a, b), expected) and torch.equal(compiled(a, b), expected)


def test_torch_compile_does_not_trace_our_kernel_between_its_graphs():
    a, b = taken_call("bmm")
    eager, before = torch.compiler.disable(torch.bmm, recursive=False), torch._dynamo.utils.counters["frames"]["total"]
    with taking(bmm=1):
        torch.compile(lambda a, b: eager(a, b) + 1, backend="eager")(a, b)
    assert torch._dynamo.utils.counters["frames"]["total"] - before <= 3


@pytest.mark.gpu
def test_large_float32_products_come_to_us_unless_tf32_is_allowed():
    a, b = torch.randn(2, 2048, 2048, device="cuda")
    truth = a.double() @ b.double()
    with taking(mm=1):
        ours = a @ b
    assert (ours - truth).norm() <= 1.05 * (a @ b - truth).norm()
    torch.set_float32_matmul_precision("high")
    try:
        expected = a @ b
        with taking():
            assert torch.equal(a @ b, expected)
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_switch_is_one_and_reaches_a_pytorch_that_is_imported_later():
    assert (anystride.enable, anystride.disable) == (anystride.torch.enable, anystride.torch.disable)
    program = """
import sys, anystride
anystride.enable()
assert "torch" not in sys.modules
import anystride.torch, torch
torch.ones(9999, 3, 3) @ torch.ones(9999, 3, 3)
assert anystride.torch.counts()["bmm"] == 1"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True, timeout=300)


def outcome_of(call):
    try:
        return call()
    except RuntimeError as error:
        return str(error)


@pytest.mark.parametrize("name", ["addmm", "baddbmm", "addbmm", "addmv", "addr"])
@pytest.mark.parametrize("scalars", [{"alpha": 0}, {"beta": 1e-60}, {"alpha": 1e300}, {"alpha": True}, {"alpha": 1j}])
def test_unusual_scalars_give_pytorchs_result_or_error(name, scalars):
    operands = taken_call(name)
    operands[0 if "beta" in scalars else 1].fill_(torch.nan if scalars.get("alpha") in (0, None) else 1)
    expected = outcome_of(lambda: getattr(torch, name)(*operands, **scalars))
    with taking():
        result = outcome_of(lambda: getattr(torch, name)(*operands, **scalars))
    if isinstance(expected, str):
        assert result == expected
    else:
        assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


def test_a_view_of_freed_storage_is_an_error():
    whole = torch.ones(70_000, 4)
    view = whole[8:]
    whole.untyped_storage().resize_(0)
    with taking(), pytest.raises(RuntimeError):
        torch.mm(view, torch.ones(4, 4))


def misaligned(x):
    return torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1).view(x.shape).copy_(x)


def test_a_misaligned_tensor_is_copied_where_that_pays_and_reported_otherwise():
    a, b = integers((70_001, 4)), integers((4, 4))
    expected, odd_a, odd_b = a @ b, misaligned(a), misaligned(b)
    with taking(mm=1):
        assert torch.equal(a @ odd_b, expected) and torch.equal(odd_a @ b, expected)
    rows = [row for row in anystride.report().splitlines() if "70001 x 4 x 4" in row]
    assert len(rows) == 2 and "taken: skinny" in rows[0] and "misaligned" in rows[1]


def test_a_device_that_fails_us_is_left_to_pytorch_after_one_warning(monkeypatch):
    def fail(*_):
        raise RuntimeError("NVRTC cannot be loaded")

    monkeypatch.setattr(_kernels, "compute", fail)
    t, a, b = taken_call("addbmm")
    expected = torch.addbmm(t, a, b)
    with taking(), pytest.warns(RuntimeWarning, match="NVRTC cannot be loaded") as warned:
        assert all(torch.equal(torch.addbmm(t, a, b), expected) for _ in range(2))
    assert len(warned) == 1


def test_the_environment_can_forbid_tf32(monkeypatch):
    torch.set_float32_matmul_precision("high")
    try:
        assert precision_on("cuda") == "tf32"
        monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
        assert precision_on("cuda") == "full"
    finally:
        torch.set_float32_matmul_precision("highest")


def long_call(name, dtype, side):
    x = torch.randn(2, side, side, dtype=dtype)
    factor = x if "b" in name else x[0]
    addend, scalars = ([x[0, 0]], {"alpha": 0.3, "beta": 2}) if "add" in name else ([], {})
    return partial(getattr(torch, name), *addend, factor.mH, factor, **scalars)


@pytest.mark.parametrize("name", ["mm", "addmm", "bmm", "baddbmm", "addbmm"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_a_long_product_that_stays_with_pytorch_keeps_its_bits(name, dtype):
    call = long_call(name, dtype, 200)
    expected = call()
    out = torch.full_like(expected, torch.nan)
    with taking():
        assert call(out=out) is out
        assert_close((call(), out), (expected, expected), rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize("name", ["mm", "addmm", "bmm", "baddbmm"])
def test_other_threads_run_during_a_long_product_that_stays_with_pytorch(name):
    call = long_call(name, torch.float32, 1000)
    expected = call()
    out = torch.empty_like(expected)
    # These are read without letting go of the GIL, so a state between the first and the last shows that we did.
    watched = memoryview(out.numpy()).cast("B").cast("i")[:: out.numel() // 50]
    last = memoryview(expected.numpy()).cast("B").cast("i")[:: out.numel() // 50].tolist()
    with taking(), ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            out.zero_()
            running = pool.submit(call, out=out)
            while not running.done():
                if watched.tolist() not in ([0] * len(last), last):
                    return
    pytest.fail("the output was never seen half written")


@pytest.fixture
def contractions(device):
    """`enable` takes these only on a GPU. The same kernels are put on the CPU, to be tested there too."""
    library = _override.register(_override.contractions("CPU")) if device == "cpu" else None
    yield
    if library:
        library._destroy()


def taken_whole():
    return sum(int(row.split()[0]) for row in anystride.report().splitlines() if "taken: whole" in row)


CONTRACTIONS = [
    (lambda a, b: torch.einsum("abcd,dbe->eac", a, b), [(64, 8, 512, 16), (16, 8, 3)]),
    (lambda a, b: torch.einsum("...ij,...jk", a, b.mT), [(2**17, 1, 4, 8), (1, 2, 8)]),
    (lambda a, b, c: torch.einsum("aii,ab,bc->ca", a, b, c), [(2**16, 8, 8), (2**16, 2), (2, 1)]),
    (lambda a, b: torch.einsum("ij,ji->ij", a.T, b), [(2048, 1024), (2048, 1024)]),
    (lambda a, b: torch.tensordot(a, b, ([2, 0], [0, -1])), [(4, 2**18, 4), (4, 3, 4)]),
]


@pytest.mark.parametrize(("function", "shapes"), CONTRACTIONS)
def test_a_large_contraction_is_taken_whole_with_pytorchs_strides_and_gradients(function, shapes, device, request):
    operands = [integers(shape, device).double().requires_grad_() for shape in shapes]

    def results():
        value = function(*operands)
        with torch.inference_mode():
            inferred = function(*operands)
        return value, inferred, torch.autograd.grad(value.mul_(2).square().sum(), operands)

    expected, before = results(), taken_whole()
    request.getfixturevalue("contractions")
    with anystride.enabled():
        ours = results()
    assert taken_whole() - before == 2
    assert_close(ours, expected, rtol=0, atol=0)
    assert ours[0].stride() == ours[1].stride() == expected[0].stride()


def test_a_complex_contraction_is_taken_whole(device, request):
    function, shapes = CONTRACTIONS[0]
    a, b = (torch.complex(integers(shape, device), integers(shape, device)).requires_grad_() for shape in shapes)

    def results():
        value = function(a.conj(), b)
        return value, torch.autograd.grad(value, (a, b), value.detach().real.sign() * 1j)

    expected, before = results(), taken_whole()
    request.getfixturevalue("contractions")
    with anystride.enabled():
        assert_close(results(), expected, rtol=0, atol=0)
    assert taken_whole() - before == 1


def test_contractions_under_autocast_transforms_and_the_compiler_are_as_without_us(device, request):
    function, shapes = CONTRACTIONS[0]
    a, b = (integers(shape, device).sign() for shape in shapes)

    def results():
        with torch.autocast(device, torch.bfloat16):
            narrowed = function(a, b)
        torch._dynamo.reset()
        compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
        with torch.inference_mode():
            inferred = compiled(a, b)
        gradient = torch.func.grad(lambda b: function(a, b).sum())(b)
        mapped = torch.vmap(function, (None, 0))(a, b[None])
        errors = [outcome_of(lambda: function(a, b[1:])), outcome_of(lambda: function(a, b.double()))]
        return [narrowed, compiled(a, b), inferred, gradient, mapped, function(a[:1], b)], errors

    expected, expected_errors = results()
    request.getfixturevalue("contractions")
    with anystride.enabled():
        ours, errors = results()
    assert_close(ours, expected, rtol=0, atol=0, check_stride=True)
    assert errors == expected_errors


def product(batch, m, n, k, width, summed=False, a=None, b=None):
    a, b = a or Matrices(m * k * (batch > 1), k, 1), b or Matrices(k * n * (batch > 1), n, 1)
    return Product(batch, m, n, k, a, b, width, summed)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (product(1, 3000, 3000, 3000, 4), None),
        (product(1, 3000, 3000, 3000, 2), "half"),
        (product(1, 100, 100, 100, 4), None),
        (product(100_000, 6, 6, 6, 8), "small batch"),
        (product(100, 50, 50, 50, 4, summed=True), "batch sum"),
        (product(100, 50, 50, 50, 8, summed=True)._replace(is_complex=True), None),
        (product(1, 10, 10, 1_000_000, 4), "skinny"),
        (product(1, 3000, 10, 3000, 4, a=Matrices(0, 6000, 2)), "odd layout"),
        (product(1000, 4, 300, 300, 4, b=Matrices(0, 300, 1)), "shared matrix"),
        (product(1, 2, 3000, 3000, 4), "few rows"),
        (product(1, 3000, 3000, 1, 4), "outer product"),
    ],
)
def test_a_cpus_products_are_routed_by_their_kind(call, kind):
    assert cpu_kind(call, fast_halves=False) == kind
