"""Importing, threads and forks."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anystride
import numpy as np
import pytest


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_importing_loads_no_array_library_and_no_cuda():
    run("""
import sys
import anystride
assert not {"numpy", "torch", "cupy", "jax", "dask", "ml_dtypes"} & set(sys.modules)
assert anystride.dot([1.0, 2.0], [3.0, 4.0]) == 11
assert not {"torch", "cupy", "jax", "dask", "ml_dtypes"} & set(sys.modules)
loaded = open("/proc/self/maps").read()
assert not any(name in loaded for name in ("libcuda", "libnvrtc", "libcublas"))
""")


def test_a_threaded_product_works_again_after_a_fork():
    run("""
import os, signal
import anystride, numpy
x = numpy.ones((300, 300))
assert (anystride.matmul(x, x) == 300).all()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((anystride.matmul(x, x) != 300).any()))
assert os.wait()[1] == 0
""")


@pytest.mark.gpu
def test_a_fork_after_cuda_has_started_gets_a_clear_error():
    pytest.importorskip("cupy")
    run("""
import os, signal
import anystride, cupy
x = cupy.ones((4, 4))
anystride.matmul(x, x)
if os.fork() == 0:
    signal.alarm(20)
    try:
        anystride.matmul(x, x, out=x)
    except RuntimeError as error:
        os._exit(0 if "fork" in str(error) else 2)
    os._exit(1)
assert os.wait()[1] == 0
""")


def test_other_threads_run_during_a_long_call():
    x, out = np.ones((200, 200)), np.zeros((200, 200))
    calling, seen = threading.Event(), []
    state = "before"

    def watch():
        calling.wait()
        seen.append(state)

    # With so long an interval the watcher gets the GIL only when this thread lets go of it.
    anystride.matmul(x[:1], x, out=out[:1])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        watcher = threading.Thread(target=watch)
        watcher.start()
        calling.set()
        state = "during"
        for _ in range(1000):
            if not seen:
                anystride.matmul(x, x, out=out)
        state = "after"
        watcher.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == ["during"]


def test_threads_may_call_at_once():
    def square(n):
        x = np.full((64, 64), n)
        return (anystride.matmul(x, x) == 64 * n * n).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(square, range(40)))


def test_a_call_keeps_no_reference_to_its_operands():
    x = np.ones((2, 2))
    before = sys.getrefcount(x)
    anystride.addmm(x, x, x, out=x)
    with pytest.raises(ValueError):
        anystride.addmv(x, x, x)
    assert sys.getrefcount(x) == before


def test_the_number_of_threads_comes_from_the_environment_until_it_is_set():
    run("""
import os
os.environ.pop("RAYON_NUM_THREADS", None)
os.environ["OMP_NUM_THREADS"] = "1"
import anystride, numpy as np
def threads_after_a_product():
    assert anystride.matmul(x, x)[0, 0] == 500
    return len(os.listdir("/proc/self/task"))
x = np.ones((500, 500))
alone = threads_after_a_product()
assert anystride.get_num_threads() == 1
anystride.set_num_threads(4)
assert threads_after_a_product() == alone + 3 and anystride.get_num_threads() == 4
""")
