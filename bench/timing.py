"""The clocks. `anystride bench` has the same counts and waits, so that the times compare."""

import statistics
import time
from collections.abc import Callable
from typing import Any

Call = Callable[..., object]
#: Sets of operands, which take turns.
Sets = list[list[Any]]

ROTATE_BYTES = 200e6  # four times an H100's L2


def wall_seconds(call: Call, sets: Sets, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call(*sets[0])
    return (time.perf_counter() - start) / repeats


def cpu_seconds(call: Call, sets: Sets) -> float:
    call(*sets[0])
    once = wall_seconds(call, sets)
    rounds = 9 if once < 0.2 else 2
    return min(wall_seconds(call, sets, max(1, int(0.01 / once))) for _ in range(rounds))


def gpu_seconds(torch: Any, call: Call, sets: Sets) -> float:
    """Device time alone: the calls queue up behind a wait, so Python's cost is not counted."""

    def batch(count: int, head_start: float) -> tuple[float, float]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(int(head_start * 2e9))
        began = time.perf_counter()
        start.record()
        for i in range(count):
            call(*sets[i % len(sets)])
        end.record()
        host = time.perf_counter() - began
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / count, host / count

    batch(len(sets), 0)
    device, host = batch(len(sets), 0)
    count = len(sets) * max(1, min(64, int(0.005 / device)) // len(sets))
    return statistics.median(batch(count, 0.002 + 1.5 * host * count)[0] for _ in range(5))
