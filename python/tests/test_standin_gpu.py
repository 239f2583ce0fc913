"""Standing in for the real cuBLAS. Each test has a process of its own, since the stand-in reads its variables once."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu

SOURCES = Path(__file__).with_name("standin")
PROLOGUE = """
import anystride, torch
from torch import nn
torch.manual_seed(0)

def error(x, truth):
    return ((x - truth).norm() / truth.norm()).item()

def says(text):
    print(anystride.report())
    return text in anystride.report()
"""


def run(*arguments, **variables):
    done = subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    return done


def program(text, *before, **variables):
    return run(*before, "-c", PROLOGUE + textwrap.dedent(text), **variables)


ROUTINES = [f"{letter}{name}" for letter in "SDCZ" for name in ("gemm_v2", "gemmStridedBatched", "gemv_v2")]
ROUTINES += [f"{letter}{name}" for letter in "SDCZ" for name in ("syrk_v2", "syrkx")] + ["Cherk_v2", "Zherk_v2"]
ROUTINES += [f"{name}_v2" for name in ("Sger", "Dger", "Cgeru", "Zgeru", "Cgerc", "Zgerc")]
ROUTINES += ["Hgemm", "HgemmStridedBatched", "SgemmEx", "CgemmEx", "GemmEx", "GemmStridedBatchedEx"]
ROUTINES += [*(f"{letter}gemmBatched" for letter in "HSDCZ"), "GemmBatchedEx"]
EPILOGUES = [1, 2, 4, 6, 32, 36]


PARTS = [*(f"routines:cublas{name}" for name in ROUTINES), *(f"lt:{n}" for n in EPILOGUES)]
SHARES = [["streams", "passed_on"], *(PARTS[first::7] for first in range(7))]


@pytest.mark.parametrize("share", range(len(SHARES)))
def test_we_agree_with_cublas(share):
    run(SOURCES / "differential.py", *SHARES[share], ANYSTRIDE_TAKE="all")


@pytest.mark.parametrize(
    ("dtype", "operators"),
    [
        ("float32", "mm addmm bmm baddbmm addbmm addmv mv addr"),
        ("float32", "matmul inner linalg.multi_dot"),
        ("float32", "einsum tensordot nn.functional.linear nn.functional.bilinear"),
        ("bfloat16", "addmm baddbmm addmv addr"),
        ("complex64", "addmm baddbmm addmv addr"),
    ],
)
def test_pytorchs_own_samples_agree(dtype, operators):
    pytest.importorskip("expecttest")
    assert "taken" in run(SOURCES / "samples.py", "cuda", dtype, *operators.split(), ANYSTRIDE_TAKE="all").stdout


@pytest.mark.parametrize("mode", ["default", "reduce-overhead", "autocast"])
def test_a_compiled_or_narrowed_model_agrees(mode):
    text = f"""
        model = nn.Sequential(nn.Linear(512, 1024), nn.GELU(), nn.Linear(1024, 256), nn.ReLU()).cuda()
        def loss(x):
            with torch.autocast("cuda", enabled={mode == "autocast"}):
                y = model(x)
                return torch.einsum("ij,ik->kj", y, x).float().square().mean()
        def gradient(loss, x):
            return torch.autograd.grad(loss(x), model[0].weight)[0].clone()
        inputs = torch.randn(4, 8192, 512, device="cuda")
        expected = [gradient(loss, x) for x in inputs]
        anystride.enable()
        ours = loss if {mode == "autocast"} else torch.compile(loss, mode={mode!r}, fullgraph=True)
        for x, theirs in zip(inputs, expected):
            assert error(gradient(ours, x), theirs) < {2e-2 if mode == "autocast" else 1e-3}
        assert says("taken")"""
    program(text, ANYSTRIDE_TAKE="all")


def test_a_product_in_panels_is_as_accurate_as_cublas():
    text = """
        for batch, m, n, k in (1, 3001, 2900, 2500), (1, 1024, 1024, 30000), (9, 1100, 1200, 1300):
            c, a, b = (torch.randn(batch, *shape, device="cuda") for shape in ((m, n), (m, k), (k, n)))
            truth, theirs = torch.baddbmm(c.double(), a.double(), b.double(), beta=3), torch.baddbmm(c, a, b, beta=3)
            with anystride.enabled():
                assert error(torch.baddbmm(c, a, b, beta=3), truth) <= 1.05 * error(theirs, truth)
        assert says("took 3 of 3") and says("panels")"""
    program(text, ANYSTRIDE_SCRATCH_MB="40")


def test_a_product_with_its_own_transpose_is_taken_and_exactly_symmetric():
    text = """
        for dtype in torch.bfloat16, torch.float32, torch.complex64:
            x = torch.randn(4104, 4096, dtype=dtype, device="cuda")
            with anystride.enabled():
                gram = x @ x.mH
            assert torch.equal(gram, gram.mH) and error(gram, x @ x.mH) < 1e-2, (dtype, anystride.report())
        assert says("took 3 of 3")"""
    program(text)


def test_a_factorisation_and_a_convolution_work_under_run():
    text = """
        a = torch.randn(6000, 6000, device="cuda")
        p, l, u = torch.linalg.lu(a)
        assert says("taken")
        assert error(p.double() @ l.double() @ u.double(), a) < 1e-3
        ones = torch.ones(8, 8, 9, 9, device="cuda")
        assert torch.conv2d(ones, ones[..., :3, :3]).eq(72).all()"""
    program(text, "-m", "anystride", "run", sys.executable)


@pytest.mark.parametrize("library", ["cupy", "jax"])
def test_enable_reaches_a_library_that_has_already_made_a_product(library):
    pytest.importorskip(library)
    text = f"""
        import anystride, {"cupy as xp" if library == "cupy" else "jax.numpy as xp"}
        x = xp.ones((6000, 6000), "float32")
        assert ((x @ x) == 6000).all()
        anystride.enable()
        assert ((x @ x) == 6000).all() and "took 1 of 1" in anystride.report(), anystride.report()"""
    # Otherwise XLA may choose a kernel of its own.
    flags = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
    run("-c", textwrap.dedent(text), JAX_DEFAULT_MATMUL_PRECISION="highest", XLA_FLAGS=flags)


def test_without_nvrtc_pytorch_computes_everything_after_a_warning():
    text = """
        a = torch.randn(2048, 2048, device="cuda")
        def products():
            return torch.stack([a @ a, torch.einsum("ij,kj", a, a), torch.addr(a, a[0], a[1]), a @ a.T])
        expected = products()
        anystride.enable()
        assert torch.equal(products(), expected) and says("took 0 of")"""
    assert program(text, ANYSTRIDE_NVRTC="none").stderr.count("NVRTC cannot be loaded") in (1, 2)


def test_tf32_stays_off_where_the_environment_forbids_it():
    text = """
        torch.set_float32_matmul_precision("high")
        anystride.enable()
        a, b = torch.randn(2, 8, 1024, 1024, device="cuda")
        truth = a.double() @ b.double()
        assert error(torch.addbmm(a[0], a, b, beta=0), truth.sum(0)) < 2e-6 and error(a @ b, truth) < 2e-6
        assert says("torch.addbmm")"""
    program(text, NVIDIA_TF32_OVERRIDE="0")


def test_a_program_finishes_when_memory_runs_out():
    text = """
        a, out = torch.randn(2, 4096, 4096, device="cuda")
        expected, layer = a @ a, nn.Linear(4096, 4096, device="cuda").requires_grad_(False)
        expected_layer = layer(a)
        spare = torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
        assert error(expected, expected) == 0
        held = torch.empty(torch.cuda.mem_get_info()[0] - (100 << 20), dtype=torch.uint8, device="cuda")
        del spare
        anystride.enable()
        for _ in range(3):
            assert error(torch.mm(a, a, out=out), expected) < 1e-5 and error(layer(a), expected_layer) < 1e-5
            assert error(torch.einsum("ij,jk", a, a), expected) < 1e-5
        assert says("cublasSgemm_v2") and says("cublasLtMatmul") and says("torch.einsum")"""
    program(text)
