"""Times what one small call on PyTorch tensors costs the host, in microseconds."""

import statistics
import time
from collections.abc import Callable

import anystride.torch
import torch

CALLS = 200  # Few enough that the GPU's queue never fills.


def microseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(21):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append((time.perf_counter() - start) / CALLS)
    return 1e6 * statistics.median(times)


def report(size: int, dtype: torch.dtype) -> None:
    t, a, b, out = torch.randn(4, size, size, dtype=dtype, device="cuda" if torch.cuda.is_available() else "cpu")
    ours = microseconds(lambda: anystride.addmm(t, a, b, out=out))
    theirs = microseconds(lambda: torch.addmm(t, a, b, out=out))
    with anystride.torch.enabled():
        passed_on = microseconds(lambda: torch.addmm(t, a, b, out=out))
    print(f"{size:4} {dtype!s:15} {ours:15.1f} {theirs:11.1f} {passed_on:15.1f}")


def growing_attention(matmul: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> list[float]:
    """Each product's time in steps of decoding, whose length no earlier call had."""
    query, past = (torch.zeros(32, length, 128, dtype=torch.bfloat16, device="cuda") for length in (1, 2048))
    times = []
    for length in range(1024, 2048):
        values = past[:, :length]
        keys = values.mT
        start = time.perf_counter()
        matmul(matmul(query, keys), values)
        times.append(1e6 * (time.perf_counter() - start) / 2)
        torch.cuda.synchronize()
    return times


if __name__ == "__main__":
    print("size dtype           anystride.addmm torch.addmm ... when enabled")
    for size in (8, 64, 256):
        for dtype in (torch.float32, torch.bfloat16):
            report(size, dtype)
    if torch.cuda.is_available():
        for name, matmul in (("anystride", anystride.matmul), ("torch", torch.matmul)):
            print(f"{name}.matmul of a new shape: {statistics.median(growing_attention(matmul)):.1f}")
