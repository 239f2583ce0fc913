"""Times `x @ x.T` on a CPU, and prints one JSON line a case.

gram.py anystride; gram.py numpy
"""

import importlib
import json
import sys

import numpy as np
from timing import cpu_seconds

SIDES = (512, 1024, 2048)
DTYPES = {"f32": np.float32, "f64": np.float64}


def main(library: str) -> None:
    matmul = importlib.import_module(library).matmul
    for name, dtype in DTYPES.items():
        for side in SIDES:
            x = np.random.default_rng(0).standard_normal((side, side)).astype(dtype)
            out = np.full_like(x, np.nan)
            seconds = cpu_seconds(lambda x, out: matmul(x, x.T, out=out), [[x, out]])
            # The check keeps away from BLAS, whose threads would spin through the next case.
            assert np.array_equal(out, out.T) and np.allclose(out[-1], (x * x[-1]).sum(1), atol=1e-2)
            print(
                json.dumps({"name": f"gram-{side}-{name}", "family": "gram", "us": {library: round(seconds * 1e6, 2)}})
            )


if __name__ == "__main__":
    main(sys.argv[1])
