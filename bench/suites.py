"""Reads the files of results/ into timed cases."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from compare import OURS, Row, medians, rows

BENCH = Path(__file__).resolve().parent
TARGETS = json.loads((BENCH / "targets.json").read_text())


@dataclass
class Result:
    """One case's timings in microseconds, and the other fields of our row."""

    suite: str
    family: str
    name: str
    ours: float
    peers: dict[str, float]
    facts: Row

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def speed(self) -> float:
        return self.peers[self.fastest] / self.ours

    @property
    def is_lost(self) -> bool:
        return round(self.speed, 2) < 1


@dataclass
class Suite:
    name: str
    results: list[Result] = field(default_factory=list)
    #: Cases that failed, or lack a time. They are named, since a gap would flatter us.
    gaps: list[str] = field(default_factory=list)
    #: By peer, the cases whose time is that of the suite's record, from an earlier run.
    borrowed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def families(self) -> dict[str, list[Result]]:
        names = dict.fromkeys(result.family for result in self.results)
        return {name: [result for result in self.results if result.family == name] for name in names}

    @property
    def core(self) -> list[Result]:
        """The cases that make the suite's mean, which are those that compare.py judges."""
        families = TARGETS[self.name]["families"] if self.name in TARGETS else self.families
        return [result for result in self.results if result.family in families]


def mean(results: list[Result]) -> float:
    return geometric_mean(result.speed for result in results)


def worst(results: list[Result]) -> Result:
    return min(results, key=lambda result: result.speed)


def lost_cases(results: list[Result]) -> list[Result]:
    """The worst first."""
    return sorted((result for result in results if result.is_lost), key=lambda result: result.speed)


def read_rows(path: Path) -> Suite:
    """Our rows and the peers' may be separate lines with one name."""
    suite, times, found = Suite(path.stem), medians([path]), rows(path)
    record = BENCH / f"{suite.name}-peers.jsonl"
    recorded = medians([record]) if record.exists() else {}
    ours = {row["name"]: row for row in found if OURS in row["us"]}
    failed = {row["name"] for row in found if "error" in row}
    for name in dict.fromkeys([*recorded, *(row["name"] for row in found)]):
        timed = times.get(name, {})
        peers = recorded.get(name, {}) | {peer: us for peer, us in timed.items() if peer != OURS}
        if name in failed or name not in ours or not peers:
            suite.gaps.append(name)
            continue
        for peer in sorted(peers.keys() - timed.keys()):
            suite.borrowed[peer].append(name)
        suite.results.append(Result(suite.name, ours[name]["family"], name, timed[OURS], peers, ours[name]))
    return suite


def read_standin(path: Path) -> Suite:
    """The table that standin.py prints. An empty product has only a cost to the host, so it is a family apart."""
    suite = Suite("standin")
    for name, figures in re.findall(r"^(\S.*?)((?: +-?\d+\.\d\d){6})$", path.read_text(encoding="utf-8"), re.M):
        host, our_host, _, whole, our_whole, _ = map(float, figures.split())
        family = "empty" if "x0x" in name else "from-c" if " of " in name else "from-python"
        facts = {"host": host, "our_host": our_host}
        suite.results.append(Result(suite.name, family, name, our_whole, {"cublas": whole}, facts))
    return suite
