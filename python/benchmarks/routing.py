"""Times PyTorch's products against ours, on each side of the rules by which `enable()` chooses between them on a CPU.

Each line gives a case, the kind of work for which it comes to us on a CPU (or `-`), and our speed over PyTorch's. GPU
times are device times; CPU times are the least of five by the wall clock.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import anystride
import torch
from anystride.torch._kernels import kind_of

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}


class Case(NamedTuple):
    operation: str
    batch: int
    m: int
    n: int
    k: int
    layout: str = "nn"  # or "tn", "nt", "stepped" (a has no unit stride), "shared" (one b for the whole batch)


def cases(scale: int) -> Iterator[Case]:
    """Sizes for a CPU at a scale of 1, and for a GPU at 16."""
    for side in (32, 48, 64, 128):
        yield Case("addmm", 1, side * scale, side * scale, side * scale)
    yield Case("addmm", 1, 512 * scale, 128, 128 * scale, "nt")
    yield Case("addmm", 1, 256, 256, 2048 * scale, "tn")
    yield Case("addmm", 1, 512 * scale, 256 * scale, 64)
    yield Case("addmm", 1, 64 * scale + 1, 64 * scale + 3, 64 * scale + 5)
    yield Case("addmm", 1, 128 * scale, 256 * scale + 1, 384, "nt")
    yield Case("baddbmm", 2 * scale, 512, 512, 512)
    yield Case("baddbmm", 4 * scale, 512, 512, 64, "nt")
    for side in (3, 8, 16, 24, 32, 64):
        yield Case("baddbmm", (scale << 19) // side**2, side, side, side)
    yield Case("baddbmm", 512 * scale, 8, 8, 8)
    for batch, side in ((2, 64), (8, 16), (8, 256), (64, 64), (8, 64 * scale)):
        yield Case("addbmm", batch, side, side, side)
    for side in (4, 16, 32):
        yield Case("addmm", 1, (scale << 20) // side, side, side)
        yield Case("addmm", 1, side, side, (scale << 20) // side, "tn")
    yield Case("addmm", 1, 4096 * scale, 16, 16)
    yield Case("addmm", 1, 4, 1024, 512 * scale, "nt")
    yield Case("addmm", 1, 4, 512 * scale, 1024)
    yield Case("addmm", 1, 256 * scale, 16, 2048, "stepped")
    yield Case("baddbmm", 128 * scale, 8, 256, 256, "shared")
    yield Case("addmv", 1, 512 * scale, 1, 4096)
    yield Case("addmv", 1, 256 * scale, 1, 2048, "stepped")
    yield Case("addmv", 1, scale << 17, 1, 8)
    yield Case("addr", 1, 256 * scale, 4096, 1)
    yield Case("addr", 1, 64 * scale, 1024, 1)


def operands(case: Case, dtype: Any, device: str) -> tuple[Any, Any, Any]:
    operation, batch, m, n, k, layout = case
    random = partial(torch.randn, dtype=dtype, device=device)
    a = {"tn": lambda: random(batch, k, m).mT, "stepped": lambda: random(batch, m, 2 * k)[..., ::2]}
    b = {"nt": lambda: random(batch, n, k).mT, "shared": lambda: random(k, n).expand(batch, k, n)}
    x, y = a.get(layout, partial(random, batch, m, k))(), b.get(layout, partial(random, batch, k, n))()
    if operation == "baddbmm":
        return random(batch, m, n), x, y
    if operation == "addmv":
        return random(m), x[0], y.flatten()
    if operation == "addr":
        return random(m, n), x.flatten(), y.flatten()
    return (random(m, n), x, y) if operation == "addbmm" else (random(m, n), x[0], y[0])


def seconds(call: Callable[[], object], device: str) -> float:
    call()
    if device == "cpu":
        times = []
        for _ in range(5):
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
        return min(times)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(10_000_000)  # The calls queue up behind this, so that the host's cost is not counted.
    start.record()
    for _ in range(5):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 5e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dtypes", nargs="*", default=list(DTYPES), help=f"any of {', '.join(DTYPES)}")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    for name in args.dtypes:
        for case in cases(1 if args.device == "cpu" else 16):
            t, a, b = operands(case, DTYPES[name], args.device)
            calls = [partial(getattr(library, case.operation), t, a, b, beta=0) for library in (torch, anystride)]
            theirs, ours = (seconds(call, args.device) for call in calls)
            kind = args.device == "cpu" and kind_of(case.operation, a, b) or "-"
            label = f"{name} {case.operation} {case.batch} of {case.m}x{case.n}x{case.k} {case.layout}"
            print(f"{label:48} {kind:14} {1e6 * theirs:9.1f} µs {1e6 * ours:9.1f} µs {theirs / ours:6.2f}", flush=True)


if __name__ == "__main__":
    main()
