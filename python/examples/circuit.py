"""Computes an amplitude of a random quantum circuit with quimb, on NumPy and on anystride.

    pip install quimb
    python python/examples/circuit.py

The amplitude is a network of small complex tensors. quimb contracts it pair by pair on the back end that it is given.
`anystride.einsum` can also take the whole network in one call, and find the order by itself.
"""

import argparse
import random
import time
from collections.abc import Callable
from typing import Any

import anystride
import quimb.tensor


def random_circuit(side: int, depth: int) -> Any:
    """Layers of random rotations and entangling gates on a square grid of qubits."""
    circuit, rng = quimb.tensor.Circuit(side * side), random.Random(0)
    across = [(q, q + 1) for q in range(side * side) if (q + 1) % side]
    down = [(q, q + side) for q in range(side * side - side)]
    for layer in range(depth):
        for qubit in range(side * side):
            circuit.u3(*(rng.uniform(0, 6.28) for _ in range(3)), qubit)
        for one, other in down if layer % 2 else across:
            if (one // side if layer % 2 else one % side) % 2 == layer // 2 % 2:
                circuit.fsim(rng.uniform(0, 1.57), rng.uniform(0, 1.57), one, other)
    return circuit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=4, help="qubits along a side of the grid")
    parser.add_argument("--depth", type=int, default=12, help="layers of gates")
    args = parser.parse_args()

    network = random_circuit(args.side, args.depth).amplitude_tn("0" * args.side**2, simplify_sequence="")
    equation, arrays = network.get_equation(output_inds=()), network.arrays
    path = anystride.einsum_path(equation, *arrays)[0][1:]
    ways: dict[str, Callable[[], Any]] = {
        "quimb on NumPy": lambda: network.contract(output_inds=(), optimize=path, backend="numpy"),
        "quimb on anystride": lambda: network.contract(output_inds=(), optimize=path, backend="anystride"),
        "anystride.einsum": lambda: anystride.einsum(equation, *arrays),
    }
    print(f"{len(arrays)} tensors")
    amplitudes = []
    for name, way in ways.items():
        way()  # The first call plans.
        start = time.perf_counter()
        amplitudes.append(complex(way()))
        print(f"{name:20} {amplitudes[-1]:.12e} in {1e3 * (time.perf_counter() - start):.1f} ms")
    if any(abs(x / amplitudes[0] - 1) > 1e-10 for x in amplitudes):
        raise SystemExit("the amplitudes differ")


if __name__ == "__main__":
    main()
