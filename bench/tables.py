"""The Markdown tables of docs/performance.md that come from timing rows."""

from collections.abc import Callable, Iterable
from pathlib import Path

from compare import OURS, medians, rows
from suites import Result, Suite, lost_cases, mean, read_rows, worst

NAMES = {OURS: OURS, "torch": "PyTorch", "cupy": "CuPy", "jax": "JAX", "numpy": "NumPy", "cublas": "cuBLAS"}

#: By heading, what gives a case's cell. A column of empty cells is left out.
Columns = dict[str, Callable[[Result], str]]


def table(header: list[str], alignment: str, lines: Iterable[list[str]]) -> str:
    rule = ["---:" if side == "r" else "---" for side in alignment]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *lines))


def cases(results: list[Result], words: Columns, figures: Columns) -> str:
    columns = {name: cell for name, cell in (words | figures).items() if any(map(cell, results))}
    alignment = "".join("l" if name in words else "r" for name in columns)
    return table(list(columns), alignment, ([cell(result) for cell in columns.values()] for result in results))


def fact(key: str, form: str = "", unit: float = 1) -> Callable[[Result], str]:
    return lambda result: format(result.facts[key] / unit, form) if key in result.facts else ""


def times(unit: str) -> Columns:
    """Our time, each peer's, and our speed over the fastest."""
    scale, form = {"µs": (1, ".1f"), "ms": (1e3, ".2f")}[unit]

    def time_of(library: str) -> Callable[[Result], str]:
        def cell(result: Result) -> str:
            us = result.ours if library == OURS else result.peers.get(library)
            return "" if us is None else format(us / scale, form)

        return cell

    return {f"{name}, {unit}": time_of(library) for library, name in NAMES.items()} | SPEED


def rate(key: str, unit: float, form: str) -> Callable[[Result], str]:
    return lambda result: format(result.facts[key] / result.ours / unit, form) if result.facts.get(key) else ""


CASE: Columns = {"case": lambda result: f"`{result.name}`"}
FAMILY: Columns = {"family": lambda result: result.family}
SPEED: Columns = {"speed": lambda result: f"{result.speed:.2f}×"}


def summary(suites: list[Suite]) -> str:
    def line(suite: Suite, family: str, results: list[Result]) -> list[str]:
        last, lost = worst(results), sum(result.is_lost for result in results)
        figures = [str(len(results)), f"{mean(results):.2f}×", str(lost), f"{last.speed:.2f}×"]
        return [suite.name, family, *figures, f"`{last.name}`"]

    lines = []
    for suite in suites:
        if len({result.family for result in suite.core}) > 1:
            lines.append(line(suite, "**all**", suite.core))
        lines += [line(suite, family, results) for family, results in suite.families.items()]
    return table(["suite", "family", "cases", "speed", "cases lost", "worst", "worst case"], "llrrrrl", lines)


def losses(results: list[Result]) -> str:
    lost = lost_cases(results)
    words: Columns = {
        "suite": lambda result: result.suite,
        **CASE,
        "plan": lambda result: result.facts.get("plan", ""),
        "fastest peer": lambda result: NAMES[result.fastest],
    }
    figures: Columns = {
        "its time, µs": lambda result: f"{result.peers[result.fastest]:.1f}",
        "ours, µs": lambda result: f"{result.ours:.1f}",
    }
    return cases(lost, words, figures | SPEED) if lost else "No case is lost.\n"


def products(results: list[Result]) -> str:
    words: Columns = {**FAMILY, **CASE, "plan": lambda result: result.facts.get("plan", "")}
    rates = {"GB/s": rate("bytes", 1e3, ".0f"), "TFLOP/s": rate("flops", 1e6, ".1f")}
    return cases(results, words, rates | times("µs"))


def programs(results: list[Result]) -> str:
    def share(result: Result) -> str:
        return f"{result.facts['products_us'] / result.peers['torch']:.0%}"

    more: Columns = {"in products": share, "difference": fact("difference", ".1e")}
    return cases(results, CASE, times("ms") | more | {"first run, ms": fact("first_us", ".0f", 1e3)})


def networks(results: list[Result]) -> str:
    return cases(results, CASE, times("ms") | {"first call, s": fact("first_us", ".1f", 1e6)})


def standin(results: list[Result]) -> str:
    host = {"host: anystride, µs": fact("our_host", ".2f"), "host: cuBLAS, µs": fact("host", ".2f")}
    return cases(results, CASE, times("µs") | host)


def empty_calls(results: list[Result]) -> str:
    return cases(results, CASE, {"passed on, µs": fact("our_host", ".2f"), "cuBLAS alone, µs": fact("host", ".2f")})


def sweep(path: Path) -> str:
    """As `sweep.py judge` holds them."""
    families = read_rows(path).families
    (ceiling,) = families.pop("ceiling")
    bandwidth = ceiling.facts["bytes"] / ceiling.peers["torch"]
    lines = []
    for family, results in families.items():
        is_copied = family == "memory-bound"
        ratios = sorted(case.facts["bytes"] / bandwidth / case.ours if is_copied else case.speed for case in results)
        peer = "the bandwidth of a plain copy" if is_copied else "`torch.einsum`"
        lines.append([family, peer, str(len(ratios)), f"{ratios[len(ratios) // 10]:.2f}×", f"{ratios[0]:.2f}×"])
    return table(["family", "held against", "cases", "nine in ten reach", "worst"], "llrrr", lines)


def split(path: Path) -> str:
    """The rows of `split.py measure` that time one size on different values."""
    timed = [(row["name"], row["us"]) for row in rows(path) if row["test"] == "speed"]
    results = [Result("split", "split", name, us[OURS], {"cublas": us["cublas"]}, {}) for name, us in timed]
    return cases(results, {"input": lambda result: result.name}, times("µs"))


def alone(path: Path) -> str:
    """Cases that no peer runs."""
    return table(["case", "ms"], "lr", ([f"`{name}`", f"{us[OURS] / 1e3:.2f}"] for name, us in medians([path]).items()))


def processor(name: str, suites: list[Suite]) -> str:
    return f"### {name}\n\n{summary(suites)}\n{losses([result for suite in suites for result in suite.results])}"
