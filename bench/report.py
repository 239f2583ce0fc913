#!/usr/bin/env python3
"""Writes the figures of docs/performance.md and README.md, and draws docs/speed.svg, from the files of results/.

A page has a pair of markers, `<!-- NAME -->` and `<!-- /NAME -->`, for each part that is written. A suite without a
file is left out. Cases that failed or were not timed are named on the page, and on standard error.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import logs
import tables
from chart import chart
from suites import BENCH, Result, Suite, mean, read_rows, read_standin, worst
from tables import NAMES

#: By suite, in the page's order: its heading, its table, and what it holds.
SECTIONS: dict[str, tuple[str, Callable[[list[Result]], str], str]] = {
    "programs": (
        "Programs",
        tables.programs,
        "Whole PyTorch programs, with and without `anystride.enable()`, as the median of alternating runs by the wall "
        "clock. They have random data, and are f32 unless their names say otherwise. The `muon` family is one step "
        "of `torch.optim.Muon` at a model's width.\n\n"
        "*In products* is the share of PyTorch's time that its product kernels take. *Difference* is the relative norm "
        "of the change in the result. The *first run* also plans, and loads or compiles its kernels.\n\n"
        "![The speed of whole programs after enable()](speed.svg)",
    ),
    "standin": (
        "The stand-in for cuBLAS",
        tables.standin,
        "Unmodified f32 programs, with and without [`anystride run`](cublas.md), as the least of several rounds by the "
        "wall clock, on one set of operands. A call from C is `routine batch of m x n x k`. *Host* is the time until "
        "the call returns. `LtMatmul` is given no workspace, and JAX is asked for its highest precision.",
    ),
    "gpu": (
        "Products and maps",
        tables.products,
        "The cases are fixed. Large plain f16, bf16 and f64 products go to cuBLASLt (the plan `vendor`), as "
        "the peers' do. JAX has no views, so it runs only large cases with dense operands, and CuPy runs no bf16.",
    ),
    "layers": (
        "Linear layers",
        tables.products,
        "Forward passes and both gradients, at random sizes that models have. A case is `number-layouts-m x n x k`. "
        "No tuning has used their seed, 2029. The mix of sizes moves a family's mean by about 5% from seed to seed.",
    ),
    "tccg": (
        "Tensor contractions",
        tables.products,
        "The equations and sizes of Springer and Bientinesi's TCCG benchmark.",
    ),
    "complex": ("Complex products", tables.products, "Large products, and products that memory bounds."),
    "kinds": (
        "Mixed, Gram, grouped and scaled products",
        tables.products,
        "Each is called from Python, beside PyTorch's way to the same result: a cast and a product, `x @ x.mH`, "
        "`_grouped_mm` or `_scaled_mm`. For `weights-only`, PyTorch gets bf16 weights where we read fp8.",
    ),
    "networks-gpu": (
        "Networks",
        tables.networks,
        "Networks of Blacher et al.'s einsum benchmark in f64, as one `einsum` each, by the wall clock. The peer is "
        "opt_einsum on PyTorch, and both follow the best known path. The *first call* compiles the kernels that the "
        "cache lacks.",
    ),
}
CPU_SUITES = ("cpu", "cpu-kinds", "networks-cpu")
#: The processors, by their folders.
CPUS = {"zen3": "Zen 3", "zen5": "Zen 5"}
#: A longer table is folded away.
MOST_OPEN_CASES = 40


def caveats(suite: Suite) -> list[str]:
    notes = [
        f"{NAMES[peer]}'s times for {len(names)} cases are from an earlier run, in `bench/{suite.name}-peers.jsonl`."
        for peer, names in suite.borrowed.items()
    ]
    if suite.gaps:
        notes.append(f"These cases failed or were not timed, and are in no figure: `{'`, `'.join(suite.gaps)}`.")
    return notes


def section(suite: Suite, empty_calls: list[Result]) -> str:
    heading, table, introduction = SECTIONS[suite.name]
    cases = table(suite.results)
    if len(suite.results) > MOST_OPEN_CASES:
        cases = f"<details><summary>All {len(suite.results)} cases</summary>\n\n{cases}\n</details>\n"
    if suite.name == "standin" and empty_calls:
        cases += "\nAn empty product launches nothing, so it shows what passing a call on costs the host:\n\n"
        cases += tables.empty_calls(empty_calls)
    return "\n\n".join([f"## {heading}", f"Suite `{suite.name}`. {introduction}", *caveats(suite), cases])


def chosen(suites: list[Suite]) -> list[Result]:
    """All cases but those that force a plan, which no caller gets."""
    return [result for suite in suites for result in suite.results if result.family != "forced"]


def headline(gpu: list[Suite], cpus: dict[str, list[Suite]]) -> str:
    def line(machine: str, suite: Suite, label: str) -> list[str]:
        found = {peer for result in suite.core for peer in result.peers}
        peers = ", ".join(name for peer, name in NAMES.items() if peer in found)
        count = f"{len(suite.core)} of {len(suite.core) + len(suite.gaps)}" if suite.gaps else str(len(suite.core))
        return [machine, label, peers, count, f"**{mean(suite.core):.2f}×**", f"{worst(suite.core).speed:.2f}×"]

    def worst_of(suites: list[Suite]) -> str:
        case = worst(chosen(suites))
        return f"**{case.speed:.2f}×** {NAMES[case.fastest]} (`{case.name}`, in `{case.suite}`)"

    lines = []
    for suite in gpu:
        heading = SECTIONS[suite.name][0]
        anchor = heading.lower().replace(",", "").replace(" ", "-")
        lines.append(line("H100", suite, f"[{heading}](docs/performance.md#{anchor})"))
    for name, suites in cpus.items():
        label = f"[Products and maps](docs/performance.md#{name.lower().replace(' ', '-')})"
        lines += [line(name, suite, label) for suite in suites if suite.name == "cpu"]
    table = tables.table(["on", "suite", "beside the fastest of", "cases", "speed", "worst"], "lllrrr", lines)
    ends = [f"- on the {name}, {worst_of(suites)}\n" for name, suites in ({"H100": gpu} | cpus).items() if suites]
    return f"{table}\nThe worst case of all suites:\n\n{''.join(ends)}"


def filled(path: Path, parts: dict[str, str]) -> str:
    page = path.read_text(encoding="utf-8")
    for marker, content in parts.items():
        opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
        pieces = re.split(f"{opening}.*?{closing}", page, flags=re.S)
        if len(pieces) != 2:
            sys.exit(f"{path} must have {opening} and then {closing}, once")
        page = f"{opening}\n\n{content}\n{closing}".join(pieces)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="?", type=Path, default=BENCH / "results", help="the folder of timings")
    folder = parser.parse_args().results

    def part(name: str, write: Callable[[Path], str]) -> str:
        return write(folder / name) if (folder / name).is_file() else "Not measured.\n"

    def read(folder: Path, names: Iterable[str]) -> dict[str, Suite]:
        return {name: read_rows(path) for name in names if (path := folder / f"{name}.jsonl").is_file()}

    suites = read(folder, SECTIONS)
    by_cpu = {name: read(folder / key, CPU_SUITES) for key, name in CPUS.items()}
    empty_calls = []
    if (folder / "standin.txt").is_file():
        standin = suites["standin"] = read_standin(folder / "standin.txt")
        empty_calls = standin.families.get("empty", [])
        standin.results = [result for result in standin.results if result.family != "empty"]
    for suite in [suite for group in (suites, *by_cpu.values()) for suite in group.values()]:
        for note in caveats(suite) if suite.core else ["No case was timed, so it is left out."]:
            print(f"{suite.name}: {note}", file=sys.stderr)
    gpu = [suites[name] for name in SECTIONS if name in suites and suites[name].core]
    cpus = {name: [suite for suite in group.values() if suite.core] for name, group in by_cpu.items()}
    if not gpu or gpu[0].name != "programs":
        parser.error(f"the chart needs timings in {folder / 'programs.jsonl'}")

    parts = {
        "summary": tables.summary(gpu),
        "losses": tables.losses(chosen(gpu)),
        "suites": "\n".join(section(suite, empty_calls) for suite in gpu),
        "host": part("host.txt", logs.host),
        "sweep": part("sweep.jsonl", tables.sweep),
        "routing": part("routing.txt", logs.routing),
        "split": part("split.jsonl", tables.split),
        "jax": part("jax.txt", logs.jax),
        "cpus": "\n".join(tables.processor(name, suites) for name, suites in cpus.items() if suites),
        "blas": part("zen5/blas.txt", logs.blas),
        "rust": part("zen5/rust.txt", lambda path: path.read_text(encoding="utf-8")),
        "scaling": part("zen5/cpu-extra.jsonl", tables.alone),
    }
    title = "Whole PyTorch programs after anystride.enable()"
    note = "Speed over PyTorch alone, on an H100 SXM. Programs are f32, without TF32, unless their names say otherwise."
    page, readme = BENCH.parent / "docs" / "performance.md", BENCH.parent / "README.md"
    files = {
        page: filled(page, parts),
        readme: filled(readme, {"speed": headline(gpu, cpus)}),
        page.with_name("speed.svg"): chart(title, note, {result.name: result.speed for result in gpu[0].results}),
    }
    for path, content in files.items():
        path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
