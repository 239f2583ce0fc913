"""Times programs that reach BLAS through LAPACK, and prints the least of nine rounds in milliseconds.

Run it with and without LD_PRELOAD=libanystride.so, in a Python whose NumPy and SciPy use the system's BLAS.
"""

import timeit

import numpy as np
import scipy.linalg  # type: ignore[import-untyped]

random = np.random.default_rng(0).standard_normal
stack, square, right = random((2000, 8, 8)), random((300, 300)), random(100_000)
bands = random((7, 100_000)) + 10 * (np.arange(7) == 3)[:, None]

PROGRAMS = {
    "solve_banded, 100000 by 7": lambda: scipy.linalg.solve_banded((3, 3), bands, right),
    "qr, 2000 of 8x8": lambda: np.linalg.qr(stack),
    "svd, 2000 of 8x8": lambda: np.linalg.svd(stack),
    "qr, 300x300": lambda: scipy.linalg.qr(square),
    "svd, 300x300": lambda: scipy.linalg.svd(square),
}

for name, program in PROGRAMS.items():
    print(f"{name:28}{1e3 * min(timeit.repeat(program, number=1, repeat=9)):8.2f}")
