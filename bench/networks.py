#!/usr/bin/env python3
"""Times whole tensor networks in float64 by the wall clock, and prints a timing row for each.

Each line of the file is a network: `name`, `inputs` and `output` as lists of integer labels, `extents` by label, and
its best known `path`. The peer is opt_einsum's compiled expression on PyTorch, always with that path.

The family `given-path` is the best of four calls with the path. On a CPU, `own-path` is the very first call, which for
anystride has no path and so includes the search.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import opt_einsum
import torch


def operands(network: dict[str, Any], device: str) -> list[Any]:
    """Values near a constant that keeps every intermediate near 1."""
    uses = [sum(label in term for term in network["inputs"]) for label in range(len(network["extents"]))]
    made = []
    for term in network["inputs"]:
        summed = [label for label in term if label not in network["output"]]
        scale = math.exp(-sum(math.log(network["extents"][label]) / uses[label] for label in summed))
        values = torch.empty([network["extents"][label] for label in term], dtype=torch.float64).uniform_(0.5, 1.5)
        made.append((scale * values).to(device))
    return made


def timed(call: Callable[[], Any], expected: Any) -> int:
    """Microseconds until the result is ready. It must be right."""
    start = time.perf_counter()
    result = call()
    if result.is_cuda:
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    torch.testing.assert_close(result, expected, rtol=1e-9, atol=0)
    return round(seconds * 1e6)


def measure(network: dict[str, Any], device: str, library: str) -> dict[str, list[int]]:
    arrays, path = operands(network, device), [tuple(step) for step in network["path"]]
    *inputs, output = ("".join(map(opt_einsum.get_symbol, term)) for term in (*network["inputs"], network["output"]))
    equation = f"{','.join(inputs)}->{output}"

    def compiled() -> Any:
        return opt_einsum.contract_expression(equation, *(x.shape for x in arrays), optimize=path)

    peer = compiled()
    first, again = (lambda: compiled()(*arrays)), (lambda: peer(*arrays))
    if library == "anystride":
        from anystride import einsum

        first, again = (lambda: einsum(equation, *arrays)), (lambda: einsum(equation, *arrays, optimize=path))
    expected = peer(*arrays)
    times = {"own-path": [timed(first, expected)]} if device == "cpu" else {}
    return times | {"given-path": [timed(again, expected) for _ in range(4)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", type=Path)
    parser.add_argument("device", help="cpu or cuda")
    parser.add_argument("library", choices=["anystride", "torch"])
    args = parser.parse_args()
    torch.manual_seed(0)
    for network in map(json.loads, args.networks.read_text().splitlines()):
        for family, times in measure(network, args.device, args.library).items():
            row = {"name": f"{network['name']}-{family}", "family": family, "us": {args.library: min(times)}}
            print(json.dumps(row | {"first_us": times[0]}), flush=True)


if __name__ == "__main__":
    main()
