"""Times a large float32 product under `jax.jit` by the wall clock, beside JAX's own methods, and finds their errors."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import anystride.jax
import jax

IS_GPU = jax.default_backend() == "gpu"
SIDE = 8192 if IS_GPU else 512
PRECISIONS = ["highest", "BF16_BF16_F32_X6", "TF32_TF32_F32_X3"] if IS_GPU else ["highest"]


def seconds(matmul: Callable[[Any, Any], Any], a: Any, b: Any) -> float:
    times = []
    for _ in range(11):
        start = time.perf_counter()
        matmul(a, b).block_until_ready()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    a, b = jax.random.normal(jax.random.key(0), (2, SIDE, SIDE), "float32")
    truth = a.astype("float64") @ b.astype("float64")
    theirs = {name: functools.partial(jax.numpy.matmul, precision=name) for name in PRECISIONS}
    for name, matmul in {"anystride.jax": anystride.jax.matmul, **theirs}.items():
        compiled = jax.jit(matmul)
        error = jax.numpy.linalg.norm(compiled(a, b) - truth) / jax.numpy.linalg.norm(truth)
        print(f"{name:18} {2e-12 * SIDE**3 / seconds(compiled, a, b):6.1f} TFLOP/s, relative error {float(error):.1e}")


if __name__ == "__main__":
    main()
