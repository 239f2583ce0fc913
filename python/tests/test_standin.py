"""Standing in for cuBLAS, against mocks of it and of the driver. Each test's program has a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import anystride
import pytest

SOURCES = Path(__file__).with_name("standin")
DRIVER = Path(__file__).parents[2] / "crates/anystride/tests/runtime/harness/mock_driver.c"
PACKAGE = Path(anystride.__file__).parent
RUN = [sys.executable, "-m", "anystride", "run"]
NO_CONTEXT = "passed on: not a GPU's primary context"


@pytest.fixture(scope="module")
def mocks(tmp_path_factory):
    """A folder with the mocks of two CUDA versions, whose symbols have versions as NVIDIA's do, and their callers."""
    folder = tmp_path_factory.mktemp("mocks")

    def build(name, source, *options):
        shared = ["-shared", "-fPIC"] if ".so" in name else []
        subprocess.run(
            ["cc", *shared, "-o", name, source, "-L.", "-Wl,-rpath,$ORIGIN", *options], cwd=folder, check=True
        )

    for major in (12, 13):
        for name, option in (
            (f"libcublasLt.so.{major}", "-DLT"),
            (f"libcublas.so.{major}", f"-l:libcublasLt.so.{major}"),
        ):
            (folder / "versions").write_text(f"{name} {{ global: *; }};")
            build(
                name,
                SOURCES / "mock_cublas.c",
                f"-DMAJOR={major}",
                option,
                f"-Wl,-soname,{name},--version-script,versions",
            )
        build(f"lazy{major}.so", SOURCES / "caller.c", f"-l:libcublas.so.{major}", "-Wl,-z,lazy")
    build("libcuda.so.1", DRIVER, "-pthread")
    caller, linked = SOURCES / "caller.c", "-l:libcublas.so.13"
    build("eager.so", caller, linked, "-fno-plt", "-Wl,-z,now,-z,relro,--hash-style=sysv")
    build("by_name.so", caller, '-DLOOKS_UP="libcublas.so.13"', "-ldl")
    build("by_name", caller, '-DLOOKS_UP="libcublas.so.13"', "-ldl")
    build("by_path", caller, f'-DLOOKS_UP="{folder}/libcublas.so.13"', "-ldl")
    build("linked", caller, linked)
    build("linked_first", caller, f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lanystride_cublas", linked)
    return folder


@pytest.fixture
def run(mocks):
    """Runs a command among the mocks, with more variables."""

    def run(*command, status=0, **variables):
        path = os.pathsep.join(map(str, (SOURCES, PACKAGE.parent)))
        scene = {"MOCKS": mocks, "PYTHONPATH": path, "ANYSTRIDE_DRIVER": mocks / "libcuda.so.1", **variables}
        done = subprocess.run(command, env=os.environ | scene, capture_output=True, text=True, timeout=300, cwd="/")
        assert done.returncode == status, done.stderr
        return done

    return run


def python(program):
    return sys.executable, "-c", "from scene import *\n" + textwrap.dedent(program)


@pytest.mark.parametrize("caller", ["linked", "by_name", "by_path"])
def test_run_reaches_a_program_however_it_finds_cublas(caller, run, mocks):
    done = run(*RUN, "--report", "--", mocks / caller)
    assert done.stdout == "13\n"
    assert done.stderr.splitlines() == [
        "anystride: took 0 of 1 products",
        "calls  routine         dtype  m x n x k  outcome",
        f"    1  cublasSgemm_v2  f32    5 x 2 x 3  {NO_CONTEXT}",
    ]
    assert run(*RUN, mocks / caller).stderr == ""


def test_children_are_reached_and_so_is_a_program_that_links_us_first(run, mocks):
    assert (
        run(*RUN, "--report", "sh", "-c", f"{mocks}/linked; {mocks}/by_path; true").stderr.count("of 1 products") == 2
    )
    assert NO_CONTEXT in run(mocks / "linked_first", ANYSTRIDE_REPORT="1").stderr


def test_a_program_without_cuda_runs_as_it_would_have(run):
    assert run(*RUN, "true").stderr == ""
    assert run(*RUN, "--report", *python("")).stderr == "anystride: saw no products\n"
    assert run(*RUN, "sh", "-c", 'echo "$@"; exit 7', "sh", "--report", "a b", status=7).stdout == "--report a b\n"
    run(*RUN, "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
    assert run(*RUN, "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6").stdout.startswith("libm.so.6:/")
    program = """
        assert not hasattr(ctypes.CDLL(None), "cublasSgemm_v2")
        assert not any(name in open("/proc/self/maps").read() for name in ("libcuda", "libcublas", "libnvrtc"))"""
    run(*RUN, *python(program))


@pytest.mark.parametrize("given", [[], ["LC_CTYPE=C"], ["LC_CTYPE=C.UTF-8"]], ids=str)
def test_a_program_keeps_its_callers_locale(given, run):
    command = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "-u", "LANG", *given, *RUN, "env"]
    assert [line for line in run(*command).stdout.splitlines() if line.startswith("LC_CTYPE=")] == given


def test_the_command_says_what_it_cannot_find(run, tmp_path):
    assert "cannot run `no-such-program`" in run(*RUN, "no-such-program", status=127).stderr
    assert "cannot run `/`" in run(*RUN, "/", status=126).stderr
    copy = shutil.copytree(PACKAGE, tmp_path / "a folder/anystride", ignore=shutil.ignore_patterns("libanystride*"))
    assert "install.sh" in run(*RUN, "true", status=1, PYTHONPATH=copy.parent).stderr
    # The loader's list of libraries cannot hold this path.
    shutil.copy(PACKAGE / "libanystride_cublas.so", copy)
    assert str(copy) in run(*RUN, "cat", "/proc/self/maps", PYTHONPATH=copy.parent).stdout


@pytest.mark.parametrize("before", [[], RUN], ids=["alone", "under run"])
@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("when", ["not loaded", "loaded", "called"])
def test_enable_reaches_callers_that_came_before_it_and_after_it(before, mode, when, run):
    program = f"""
        names = ["lazy13.so", "eager.so", "by_name.so"]
        if {when != "not loaded"}:
            early = [load(name, os.RTLD_LAZY | os.{mode}) for name in names]
            assert {when != "called"} or [caller.product(9) for caller in early] == [13] * 3
        anystride.enable()
        callers = [load(name) for name in names]
        assert [caller.product(m + 1) for m, caller in enumerate(callers)] == [13] * 3
        anystride.disable()
        assert [caller.product(4) for caller in callers] == [13] * 3
        with anystride.enabled():
            assert [caller.product(5) for caller in callers] == [13] * 3
        assert callers[0].product(6) == 13
        assert seen() | {{9: 0}} == {{1: 1, 2: 1, 3: 1, 5: 3, 9: 0}}, seen()"""
    run(*before, *python(program))


def test_a_with_block_under_run_leaves_us_on(run):
    program = """
        with anystride.enabled():
            pass
        assert load("lazy13.so").product(1) == 13 and seen() == {1: 1}"""
    run(*RUN, *python(program))


@pytest.mark.parametrize(("before", "first"), [([], "anystride.enable()"), (RUN, "")], ids=["enable", "run"])
def test_each_caller_keeps_its_own_cublas_and_its_own_scope(before, first, run):
    program = f"""
        {first}
        old, new = load("lazy12.so"), load("lazy13.so")
        assert [old.product(1), new.product(2), old.product(1)] == [12, 13, 12] and seen() == {{1: 2, 2: 1}}
        assert old.finds_itself() and new.finds_itself()"""
    run(*before, *python(program))


def test_the_real_libraries_load_under_both_ways_in(run):
    program = """
        anystride.enable()
        import torch
        x = torch.eye(3)
        assert torch.linalg.solve(x, x @ x).equal(x) and torch.conv1d(x[None], x[None]).item() == 3
        torch.ones(9999, 3, 3) @ torch.ones(9999, 3, 3)
        assert ["1", "torch.bmm", "f32", "9999 of 3 x 3 x 3", "taken: small batch"] in rows()
        if torch.version.cuda:
            cublas = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")
            assert cublas.cublasSgemm_v2(*as_words([0] * 14)) == 1
            assert ["1", "cublasSgemm_v2", "f32", "0 x 0 x 0", "passed on: invalid arguments"] in rows()"""
    run(*RUN, *python(program))


def test_every_routine_is_read_by_its_own_argument_list_and_passed_on_whole(run):
    program = """
        from arguments import DATA_TYPES, dtype_of
        names = [f"{letter}gemm{form}" for letter in "SDCZ" for form in ("_v2", "StridedBatched")]
        names += ["Hgemm", "HgemmStridedBatched", "SgemmEx", "CgemmEx", "GemmEx", "GemmStridedBatchedEx"]
        names += [f"{letter}{name}" for letter in "SDCZ" for name in ("gemv_v2", "syrk_v2", "syrkx")]
        names += ["Cherk_v2", "Zherk_v2", *(f"{letter}gemmBatched" for letter in "HSDCZ"), "GemmBatchedEx"]
        names += [f"{name}_v2" for name in ("Sger", "Dger", "Cgeru", "Zgeru", "Cgerc", "Zgerc")]
        for routine in (f"cublas{name}{width}" for name in names for width in ("", "_64")):
            dtype = dtype_of(routine) or "bfloat16"
            n, k = 1 if "gemv" in routine else 5 if "rk" in routine else 6, 1 if "ger" in routine else 7
            batch, m, n, k = sizes = 1 + ("Batched" in routine), 5, n, k
            operands = {name: Matrix(at << 32, 9, dtype, 99) for at, name in enumerate("abc", 1)}
            why = gemm(routine, sizes, **operands)
            assert "primary context" in why
            short = dtype.replace("loat", "").replace("omplex", "")
            assert ["1", routine, short, "2 of " * (batch - 1) + f"{m} x {n} x {k}", why] in rows()"""
    run(*RUN, *python(program))


def test_what_is_not_ours_to_take_is_passed_on_with_its_reason(run):
    program = """
        start_gpu()
        assert gemm().startswith("taken") and lt().startswith("taken")
        strided = {"routine": "cublasSgemmStridedBatched", "sizes": (2, 40, 30, 20)}
        reasons = {
            "invalid arguments": [
                gemm(handle=0), gemm(sizes=(1, 40, -1, 20)), gemm(alpha=ctypes.c_void_p()),
                gemm(a=Matrix(1 << 32, 39)), gemm(b=Matrix(2 << 32, 29, operation=1)), gemm(c=Matrix(3 << 32, 39)),
                gemm(a=Matrix(1 << 32, 40, operation=3)), gemm(a=Matrix(0, 40)), gemm(a=Matrix(2, 40)),
                gemm("cublasSgemv_v2", (1, 40, 1, 20), b=Matrix(256, 0)),
                gemm("cublasSsyrk_v2", fill=2), gemm("cublasSsyrk_v2", a=Matrix(1 << 32, 40, operation=3)),
                gemm("cublasCsyrk_v2", a=Matrix(1 << 32, 40, operation=2)),
                gemm("cublasCherk_v2", a=Matrix(1 << 32, 40, operation=1)),
                gemm("cublasSgemmBatched", a=Matrix(4, 40)), gemm("cublasSgemm_v2_64", (1, 1 << 62, 30, 20)),
                lt(layout={2: 39}), lt(layout={4: 39}), lt(layout={5: 2}),
            ],
            "a size or alpha": [gemm(sizes=(1, 40, 0, 20)), gemm(alpha=0), gemm(**strided | {"sizes": (0, 4, 4, 4)})],
            "alpha and beta": [gemm(pointer_mode=1, alpha=ctypes.c_void_p(8), beta=ctypes.c_void_p(8)), lt({2: 1})],
            "the output overlaps": [gemm(c=Matrix(1 << 32, 40)), gemm(**strided, c=Matrix(3 << 32, 40, stride=1199))],
            "dtypes that": [
                gemm("cublasGemmEx", a=Matrix(1 << 32, 40, "float16")), gemm("cublasGemmEx", compute=70),
                gemm("cublasGemmEx", c=Matrix(3 << 32, 40, "float16")), gemm("cublasGemmEx", compute=72), lt({1: 1}),
                gemm("cublasGemmEx", c=Matrix(3 << 32, 40, "complex64")), lt({1: 4}),
                gemm("cublasGemmEx", b=Matrix(2 << 32, 20, "complex64"), c=Matrix(3 << 32, 40, "complex64")),
            ],
            "a reduced, emulated": [gemm(math_mode=4), gemm("cublasGemmEx", compute=75), lt({0: 78})],
            "an epilogue": [lt({7: 130}), lt({7: 256}), lt({7: 4, 8: 256}, beta=1), lt({7: 2}, dtype="complex64")],
            "a descriptor's": [
                lt({17: 256}), lt({15: 8}), lt({7: 4, 8: 256, 26: 2}), lt(layout={1: 2}), lt(layout={8: 1}),
            ],
        }
        for reason, outcomes in reasons.items():
            assert all(why.startswith(f"passed on: {reason}") for why in outcomes), outcomes
        assert gemm().startswith("taken") and lt().startswith("taken")"""
    run(*RUN, *python(program), ANYSTRIDE_TAKE="all")


def test_complex_products_are_taken_with_their_conjugates(run):
    program = """
        memory = ctypes.c_void_p()
        assert start_gpu().cuMemAlloc_v2(ctypes.byref(memory), Word(3 << 16)) == 0
        for letter, dtype in ("C", "complex64"), ("Z", "complex128"):
            for name, n, k in ("gemm_v2", 30, 20), ("gemv_v2", 1, 20), ("gerc_v2", 30, 1), ("herk_v2", 40, 20):
                a, b, c = (Matrix(memory.value + (at << 16), 40, dtype, operation=2) for at in range(3))
                why = gemm(f"cublas{letter}{name}", (1, 40, n, k), a=a, b=b, c=c, alpha=3 + 2j, beta=1 - 1j)
                assert why.startswith("taken"), (letter, name, why)
            assert lt(dtype=dtype).startswith("taken")"""
    run(*RUN, *python(program), ANYSTRIDE_TAKE="all")


def test_a_batch_of_pointers_to_tiny_matrices_is_taken(run):
    program = """
        start_gpu()
        why = gemm("cublasSgemmBatched", (1000000, 4, 4, 4))
        assert why.startswith("taken"), why"""
    run(*RUN, *python(program))


@pytest.mark.parametrize(("before", "first"), [([], "anystride.enable()"), (RUN, ""), (RUN, "anystride.enable()")])
def test_calls_of_cublaslt_by_cublas_and_by_ourselves_are_let_by(before, first, run):
    program = f"""
        {first}
        assert load("libcublas.so.13").mock_through_lt(*lt_arguments()) == -13 and lt({{12: 0x616E7900}}) is None
        assert rows() == [] and lt() == {NO_CONTEXT!r}"""
    run(*before, *python(program))


def test_the_planners_decide_within_the_accuracy_that_was_asked_for(run):
    program = """
        start_gpu()
        large = {"sizes": (1, 8192, 8192, 8192)}
        slower = "passed on: no faster than cuBLAS"
        assert gemm(**large).startswith("taken") and gemm(**large, math_mode=2) == slower
        assert gemm("cublasGemmEx", **large, compute=69) == slower
        assert (gemm(**large, math_mode=3) == slower) == ("NVIDIA_TF32_OVERRIDE" not in os.environ)"""
    run(*RUN, *python(program))
    run(*RUN, *python(program), NVIDIA_TF32_OVERRIDE="0")
    run(
        *RUN,
        *python("start_gpu(); assert 'no faster' in gemm(sizes=(1, 8192, 8192, 8192))"),
        ANYSTRIDE_PRECISION="ieee",
    )


@pytest.mark.parametrize(
    ("variables", "cause"), [({"ANYSTRIDE_NVRTC": "none"}, "NVRTC"), ({"MOCK_CAPABILITY": "75"}, "compute capability")]
)
def test_a_gpu_that_we_cannot_use_is_left_to_cublas_after_one_warning(variables, cause, run):
    program = f"""
        start_gpu()
        assert all({cause!r} in gemm(sizes=(1, m, 4096, 4096)) for m in (4096, 4096, 2048))"""
    warnings = run(*RUN, *python(program), **variables).stderr.splitlines()
    assert len(warnings) == 1 and cause in warnings[0]


def test_the_report_stays_bounded_and_loses_no_call(run):
    program = """
        caller = load("lazy13.so")
        for m in range(1, 3001):
            caller.product(m)
        assert len(rows()) == 2001 and rows()[-1][::3] == ["1000", "other shapes"]
        if os.fork():
            os.wait()"""
    assert run(*RUN, "--report", *python(program)).stderr.count("took 0 of 3000 products") == 1
