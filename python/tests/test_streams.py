"""Streams, graphs and allocators on a GPU."""

import anystride
import numpy as np
import pytest
import torch
from libraries import assert_equal, get, put

pytestmark = pytest.mark.gpu

#: Clock cycles for which a stream is kept busy, so that work on any other stream would overtake it.
DELAY = 1_000_000_000


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def integers(*shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape, device="cuda").to(dtype)


def test_pytorch_work_runs_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(64, 64, device="cuda")
        anystride.matmul(x, x)  # Loading a kernel and growing a pool may wait for the GPU.
        torch.cuda._sleep(DELAY)
        x.fill_(1)
        result = anystride.matmul(x, x)
        assert not torch.cuda.current_stream().query(), "the call waited for the GPU"
        x.fill_(5)
        assert (result == 64).all()


def test_cupy_work_runs_on_the_current_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.full((64, 64), 2, "float32")
        x.fill(2)
        anystride.matmul(x, x)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY)
        x.fill(1)
        result = anystride.matmul(x, x)
        assert not stream.done, "the call waited for the GPU"
        x.fill(5)
        assert (result.get() == 64).all()


def test_jax_work_waits_for_its_operands_and_outlives_them():
    x = put("jax-gpu", np.ones((2048, 2048)), "float32")
    results = [anystride.matmul(x @ x / 2048 * n, x) + 1 for n in range(4)]
    assert [np.unique(get(result)).tolist() for result in results] == [[2048 * n + 1] for n in range(4)]


def test_a_guest_from_another_library_is_awaited_on_its_own_stream(cupy):
    ours, guest = cupy.ones(1000, "float32"), torch.zeros(1000, device="cuda")
    anystride.add(ours, guest)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(DELAY)
        guest.fill_(2)
        result = anystride.add(ours, guest)
        guest.fill_(5)
        assert_equal(result, np.full(1000, 3))


def test_a_guest_is_awaited_on_the_per_thread_stream(cupy):
    ours, guest = cupy.ones(1000, "float32"), torch.zeros(1000, device="cuda")
    anystride.add(ours, guest)
    torch.cuda.synchronize()
    # It is the current stream throughout under CUPY_CUDA_PER_THREAD_DEFAULT_STREAM=1.
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream.ptds:
        torch.cuda._sleep(DELAY)
        guest.fill_(2)
        assert_equal(anystride.add(ours, guest), np.full(1000, 3))


def test_managed_memory_is_used_in_place(cupy):
    class Exported:
        def __init__(self, x):
            self.x = x

        def __dlpack_device__(self):
            return self.x.__dlpack_device__()

        def __dlpack__(self, **options):
            return self.x.__dlpack__(**options)

    x = cupy.ndarray(3, "float32", cupy.cuda.malloc_managed(12))
    x.fill(2)
    assert x.__dlpack_device__()[0] == 13
    anystride.add(x, Exported(x), out=Exported(x))
    assert_equal(x, [4, 4, 4])


@pytest.mark.parametrize("second", ["torch-cuda", "cupy", "jax-gpu"])
@pytest.mark.parametrize("first", ["torch-cuda", "cupy", "jax-gpu"])
def test_libraries_mix_on_one_gpu(first, second):
    a, b = put(first, [1, 2], "float32"), put(second, [3, 4], "float32")
    result = anystride.add(a, b)
    assert type(result) is type(a)
    assert_equal(result, [4, 6])


@pytest.mark.parametrize("library", ["torch-cuda", "cupy", "jax-gpu"])
def test_operands_in_different_places_are_refused(library):
    here, there = np.ones(2, np.float32), put(library, [1, 1], "float32")
    for operands in ((here, there), (there, here)):
        with pytest.raises(ValueError, match="cuda"):
            anystride.add(*operands)


def capturing(graph):
    """A thread of XLA's queries its streams every few seconds, which would invalidate a capture in the global mode."""
    return torch.cuda.graph(graph, capture_error_mode="thread_local")


CAPTURED = {
    "small": ("ik,kj->ij", [(9, 9), (9, 9)], torch.float32),
    "half": ("ik,kj->ij", [(512, 64), (64, 512)], torch.bfloat16),
    "unaligned": ("ik,kj->ij", [(1001, 1003), (1003, 1005)], torch.float16),
    "large float32": ("ik,kj->ij", [(2048, 1024), (1024, 2048)], torch.float32),
    "long sum": ("i,i", [(1 << 22,), (1 << 22,)], torch.float64),
    "one operand": ("ij->j", [(300, 70)], torch.float64),
    "chain": ("ij,jk,kl->il", [(30, 40), (40, 50), (50, 20)], torch.float32),
}


@pytest.mark.parametrize("case", CAPTURED)
@pytest.mark.parametrize("warm", [False, True], ids=["first call", "warmed up"])
def test_a_call_can_be_captured_in_a_graph(warm, case):
    equation, shapes, dtype = CAPTURED[case]
    operands = [integers(*shape, dtype=dtype) for shape in shapes]
    if warm:
        anystride.einsum(equation, *operands)
    graph = torch.cuda.CUDAGraph()
    with capturing(graph):
        result = anystride.einsum(equation, *operands)
    for _ in range(2):
        for x in operands:
            x.copy_(integers(*x.shape))
        graph.replay()
        assert torch.equal(result, torch.einsum(equation, *(x.double() for x in operands)).to(dtype))


def test_enabled_operations_can_be_captured_in_a_graph():
    a, b = integers(2, 100_000, 4, 4)
    graph, before = torch.cuda.CUDAGraph(), anystride.torch.counts()["bmm"]
    with anystride.torch.enabled(), capturing(graph):
        result = a @ b
    a.neg_()
    graph.replay()
    assert torch.equal(result, a @ b) and anystride.torch.counts()["bmm"] == before + 1


def test_a_captured_call_keeps_no_memory_that_went_back_to_cupy(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, c = cupy.ones((2, 2048, 2048), "float32")
        anystride.matmul(a, a, out=c)
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeThreadLocal)
        anystride.matmul(a, a, out=c)
        graph = stream.end_capture()
        others = [cupy.full(1 << 20, 7, "float32") for _ in range(32)]
        c.fill(0)
        graph.launch(stream)
        stream.synchronize()
        assert (c.get() == 2048).all() and all((other.get() == 7).all() for other in others)


def test_scratch_comes_from_pytorchs_allocator_and_goes_back():
    x = torch.ones(1024, 1024, device="cuda")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    anystride.matmul(x, x, out=x)
    assert torch.cuda.max_memory_allocated() >= before + x.nbytes
    assert torch.cuda.memory_allocated() == before
    assert (x == 1024).all()


def test_scratch_comes_from_cupys_allocator_and_goes_back(cupy):
    x, pool = cupy.ones((1024, 1024), "float32"), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        anystride.matmul(x, x, out=x)
    assert pool.total_bytes() >= x.nbytes and pool.used_bytes() == 0
    assert (x.get() == 1024).all()


def test_too_little_memory_for_scratch_is_a_memory_error():
    x = torch.ones(4096, 4096, device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.raises(MemoryError):
            anystride.matmul(x, x, out=x)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (x == 1).all()
