"""Times unmodified programs on a GPU, alone and under `anystride run`: C, CuPy, JAX, and PyTorch's factorisations.

Each line gives a case, cuBLAS's and our microseconds on the host, the same until the GPU has finished, and our speed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SIDE, FACTORED_SIDE = 6000, 16384


def time_call(name: str, call: Callable[[], Any], wait: Callable[[Any], object]) -> None:
    host, whole = [], []
    for _ in range(7):
        start = time.perf_counter()
        result = call()
        host.append(time.perf_counter() - start)
        wait(result)
        whole.append(time.perf_counter() - start)
    print(f"{name}\t{1e6 * min(host)}\t{1e6 * min(whole)}")


def cupy() -> None:
    import cupy

    a, b = cupy.random.standard_normal((2, SIDE, SIDE), dtype="float32")
    time_call(f"CuPy {SIDE}³", lambda: a @ b, lambda _: cupy.cuda.Device().synchronize())


def jax() -> None:
    import jax

    a, b = jax.random.normal(jax.random.key(0), (2, SIDE, SIDE))
    time_call(f"JAX {SIDE}³", lambda: jax.numpy.matmul(a, b, precision="highest"), jax.block_until_ready)


def torch() -> None:
    import torch

    a = torch.randn(FACTORED_SIDE, FACTORED_SIDE, device="cuda")
    time_call(f"lu_factor {FACTORED_SIDE}", lambda: torch.linalg.lu_factor(a), lambda _: torch.cuda.synchronize())


def compare(command: list[str], report: bool) -> None:
    def lines(*before: str) -> list[list[str]]:
        done = subprocess.run([*before, *command], stdout=subprocess.PIPE, text=True, check=True)
        return [line.split("\t") for line in done.stdout.splitlines()]

    run = [sys.executable, "-m", "anystride", "run", *["--report"] * report]
    for (name, *theirs), (_, *ours) in zip(lines(), lines(*run)):
        times = [float(x) for pair in zip(theirs, ours) for x in pair]
        print(f"{name:42}", *(f"{x:10.2f}" for x in times), f"{times[2] / times[3]:6.2f}", flush=True)


def main() -> None:
    libraries = {"cupy": cupy, "jax": jax, "torch": torch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["c", *libraries], help="c, which needs nvcc, or a library")
    parser.add_argument("--report", action="store_true", help="show which calls were taken")
    parser.add_argument("--alone", choices=libraries, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.alone:
        return libraries[args.alone]()
    with tempfile.TemporaryDirectory() as folder:
        for name in args.programs:
            command = [f"{folder}/c"] if name == "c" else [sys.executable, __file__, "--alone", name]
            if name == "c":
                source = Path(__file__).with_suffix(".c")
                subprocess.run(["nvcc", "-O2", source, "-lcublas", "-lcublasLt", "-o", *command], check=True)
            compare(command, args.report)


if __name__ == "__main__":
    main()
