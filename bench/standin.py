"""Times unmodified programs on a GPU, alone and under `anystride run`: C, CuPy, JAX, and PyTorch's factorisation.

All the programs start at once. Each says when it is ready, and waits for its turn to have the GPU to itself.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SIDE, FACTORED_SIDE = 6000, 16384
COLUMNS = ("host µs", "ours", "added", "whole µs", "ours", "speed")


def time_call(name: str, call: Callable[[], Any], wait: Callable[[Any], object]) -> None:
    # The first call compiles, which takes XLA many seconds.
    wait(call())
    print("ready", flush=True)
    sys.stdin.read()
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
    import numpy

    a, b = map(jax.device_put, numpy.random.default_rng(0).standard_normal((2, SIDE, SIDE), dtype="float32"))
    time_call(f"JAX {SIDE}³", lambda: jax.numpy.matmul(a, b, precision="highest"), jax.block_until_ready)


def torch() -> None:
    import torch

    a = torch.randn(FACTORED_SIDE, FACTORED_SIDE, device="cuda")
    time_call(f"lu_factor {FACTORED_SIDE}", lambda: torch.linalg.lu_factor(a), lambda _: torch.cuda.synchronize())


def start(command: list[str], report: bool) -> list[subprocess.Popen[str]]:
    """The program alone, and under `anystride run`."""
    run = [sys.executable, "-m", "anystride", "run", *["--report"] * report]
    return [
        subprocess.Popen([*before, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for before in ([], run)
    ]


def compare(pair: list[subprocess.Popen[str]]) -> None:
    theirs, ours = ([line.split("\t") for line in process.communicate()[0].splitlines()] for process in pair)
    for (name, *their_times), (_, *our_times) in zip(theirs, ours):
        host, whole, our_host, our_whole = map(float, their_times + our_times)
        figures = host, our_host, our_host - host, whole, our_whole, whole / our_whole
        print(f"{name:42}", *(f"{x:10.2f}" for x in figures), flush=True)


def main() -> None:
    libraries = {"cupy": cupy, "torch": torch, "jax": jax}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["c", *libraries], help="c, which needs nvcc, or a library")
    parser.add_argument("--report", action="store_true", help="show which calls were taken")
    parser.add_argument("--alone", choices=libraries, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.alone:
        return libraries[args.alone]()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with tempfile.TemporaryDirectory() as folder:
        in_python = [name for name in args.programs if name != "c"]
        pairs = [start([sys.executable, __file__, "--alone", name], args.report) for name in in_python]
        if "c" in args.programs:
            source = Path(__file__).with_suffix(".c")
            subprocess.run(["nvcc", "-O2", source, "-lcublas", "-lcublasLt", "-o", f"{folder}/c"], check=True)
            pairs.insert(0, start([f"{folder}/c"], args.report))
        processes = [process for pair in pairs for process in pair]
        for process in processes:
            assert process.stdout
            process.stdout.readline()
        print(f"{'':42}", *(f"{column:>10}" for column in COLUMNS))
        for pair in pairs:
            compare(pair)
    sys.exit(any(process.returncode for process in processes))


if __name__ == "__main__":
    main()
