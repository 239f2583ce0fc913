#!/usr/bin/env python3
"""Write the tests' array files and the samples, with NumPy and the safetensors package."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[3] / "samples"
CODES = {"u8": "u1", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}

cube = np.arange(24).reshape(2, 3, 4)
plain = cube.astype("<f4")
for major in (1, 2, 3):
    with (HERE / f"version-{major}.npy").open("wb") as file:
        np.lib.format.write_array(file, plain, version=(major, 0))
np.save(HERE / "fortran-big-endian.npy", np.asfortranarray(cube.astype(">f4")))
np.save(HERE / "scalar.npy", np.float64(2.5))
np.save(HERE / "empty.npy", np.zeros((0, 3), "f4"))

orders = {"little": "<", "big": ">"}
every = {f"{name}-{order}": cube.astype(mark + code) for name, code in CODES.items() for order, mark in orders.items()}
np.savez_compressed(HERE / "compressed.npz", allow_pickle=False, **every)
np.savez(HERE / "stored.npz", np.asfortranarray(plain))
np.savez_compressed(
    HERE / "unsupported.npz",
    extended=cube.astype("g"),
    objects=np.array([None]),
    strings=np.array(["a"]),
    structured=np.zeros(2, [("x", "f4"), ("größe", "i4")]),
    times=np.zeros(2, "M8[s]"),
)

tensors = {name: cube.astype(code) for name, code in CODES.items()}
tensors |= {"bf16": cube.astype(ml_dtypes.bfloat16), "dense/kernel:0": plain, "mask": cube > 3}
tensors |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "f4")}
save_file(tensors, HERE / "model.safetensors", metadata={"format": "np"})

# The complex arrays are the cube times 1 - 2i.
others = {"bool": cube > 0, "u16": cube.astype("u2"), "u32": cube.astype("u4"), "u64": cube.astype("u8")}
others |= {"c64": (cube * (1 - 2j)).astype("c8"), "c128": cube * (1 - 2j)}
every = {
    f"{name}-{order}": array.astype(array.dtype.newbyteorder(mark))
    for name, array in others.items()
    for order, mark in orders.items()
}
np.savez_compressed(HERE / "others.npz", allow_pickle=False, **every)
del others["c128"]
narrow = {"f8e4m3": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2, "e8m0": ml_dtypes.float8_e8m0fnu}
others |= {name: np.array([1, 2, 0.25, 256]).astype(dtype) for name, dtype in narrow.items()}
save_file(others, HERE / "others.safetensors")

np.save(SAMPLES / "a.npy", np.array([[1, 2, 3], [4, 5, 6]], "f4"))
np.save(SAMPLES / "b.npy", np.array([[7, 8], [9, 10], [11, 12]], "f4"))
layer = {"weight": np.array([[1, 0, -1], [0.5, 0.5, 0.5]], "f4"), "bias": np.array([10, 20], "f4")}
save_file(layer, SAMPLES / "layer.safetensors")
