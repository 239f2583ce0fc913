"""Times a large float32 product under `jax.jit` by the wall clock, beside JAX's own at its highest precision."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import anystride.jax
import jax

SIDE = 8192 if jax.default_backend() == "gpu" else 512


def milliseconds(matmul: Callable[[Any, Any], Any], a: Any, b: Any) -> float:
    compiled, times = jax.jit(matmul), []
    for _ in range(11):
        start = time.perf_counter()
        compiled(a, b).block_until_ready()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:])


if __name__ == "__main__":
    a, b = jax.random.normal(jax.random.key(0), (2, SIDE, SIDE))
    ours = milliseconds(anystride.jax.matmul, a, b)
    theirs = milliseconds(functools.partial(jax.numpy.matmul, precision="highest"), a, b)
    print(f"{SIDE}³: anystride.jax {ours:.2f} ms, jax.numpy {theirs:.2f} ms, {theirs / ours:.2f} times as fast")
