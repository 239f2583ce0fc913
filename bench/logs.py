"""The Markdown tables of docs/performance.md that come from what a program prints."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

from compare import OURS
from suites import Result, lost_cases, mean
from tables import CASE, cases, table, times


def matches(path: Path, pattern: str) -> list[list[str]]:
    """The groups of each line that the pattern matches."""
    return [list(match.groups()) for match in re.finditer(f"^{pattern}$", path.read_text(encoding="utf-8"), re.M)]


def host(path: Path) -> str:
    """From the output of `cargo bench --bench runtime` and of host_cost.py."""
    found = partial(matches, path)
    sized = found(r" *(\d+) torch\.(\w+) +([\d.]+) +([\d.]+) +([\d.]+)")
    python = [[f"{size}×{size} addmm, {dtype}", *figures] for size, dtype, *figures in sized]
    if new := {library: us for library, us in found(r"(\w+)\.matmul of a new shape: ([\d.]+)")}:
        python.append(["matmul of a new shape", new.get(OURS, ""), new.get("torch", ""), ""])
    transfers = found(r" *(\d+) MiB: to the GPU +([\d.]+) GB/s, to the host +([\d.]+) GB/s")
    tables = [
        (["from Rust", "µs"], "lr", found(r"(\S.*?) +([\d.]+) µs")),
        (["from Python", "anystride, µs", "PyTorch, µs", "PyTorch after `enable()`, µs"], "lrrr", python),
        (["transfer, MiB", "to the GPU, GB/s", "to the host, GB/s"], "rrr", transfers),
    ]
    return "\n".join(table(header, alignment, lines) for header, alignment, lines in tables if lines)


def routing(path: Path) -> str:
    lines = matches(path, r"(.*?) +- +([\d.]+) µs +([\d.]+) µs.*")
    results = [Result("routing", "routing", name, float(ours), {"torch": float(us)}, {}) for name, us, ours in lines]
    lost = lost_cases(results)
    heading = f"Its {len(results)} cases have a speed of {mean(results):.2f}×, and {len(lost)} are lost.\n"
    return f"{heading}\n{cases(lost, CASE, times('µs'))}" if lost else heading


def jax(path: Path) -> str:
    lines = matches(path, r"(\S+) +([\d.]+) TFLOP/s, relative error (\S+)")
    return table(["method", "TFLOP/s", "relative error"], "lrr", ([f"`{name}`", *rest] for name, *rest in lines))


def blas(path: Path) -> str:
    """From blas.c, and from the lapack.txt beside its file."""
    lines = matches(path, r"(.*step \d+) +([\d.]+) +([\d.]+)")
    calls = [[f"`{' '.join(name.split())}`", *ns] for name, *ns in lines]
    runs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for library, name, ms in matches(path.with_name("lapack.txt"), r"(\w+) +(.*?) +([\d.]+)"):
        runs[name][library].append(float(ms))
    programs = [[name, *(f"{median(ms[library]):.1f}" for library in ("OpenBLAS", OURS))] for name, ms in runs.items()]
    first = table(["call", "OpenBLAS, ns", "anystride, ns"], "lrr", calls)
    return f"{first}\n{table(['program', 'OpenBLAS, ms', 'anystride, ms'], 'lrr', programs)}"
