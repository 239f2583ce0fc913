"""What follows from a case's fields: its operands, its work and its random data."""

from math import prod
from typing import Any

from timing import ROTATE_BYTES, Sets

Case = dict[str, Any]
View = dict[str, Any]

WIDTH = {"u8": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16}
LONG_NAME = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
LONG_NAME |= {"u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}
LONG_NAME |= {"c64": "complex64", "c128": "complex128"}
# The mean and the deviation of integer data.
INTEGERS = {"u8": (128, 32), "i8": (0, 32), "i16": (0, 1000), "i32": (0, 1000), "i64": (0, 1000)}


def operands(case: Case) -> list[View]:
    return [case[x] for x in ("a", "b", "bias", "c") if x in case]


def dtypes(case: Case) -> list[str]:
    return [case["dtype"]] * (len(operands(case)) - 1) + [case.get("out_dtype", case["dtype"])]


def span(view: View) -> int:
    return int(view["offset"] + 1 + sum((n - 1) * s for n, s in zip(view["shape"], view["strides"])))


def least_bytes(case: Case) -> int:
    """Each distinct input element read once, each output element written once."""
    counts = [prod(n for n, s in zip(v["shape"], v["strides"]) if s) for v in operands(case)]
    sizes: list[int] = [count * WIDTH[dtype] for count, dtype in zip(counts, dtypes(case))]
    return sum(sizes) + (sizes[-1] if case["beta"] and "bias" not in case else 0)


def flops(case: Case) -> int:
    if "equation" not in case:
        return 0
    left, right = case["equation"].split("->")[0].split(",")
    extents: dict[str, int] = dict(zip(left + right, case["a"]["shape"] + case["b"]["shape"]))
    return (8 if case["dtype"].startswith("c") else 2) * prod(extents.values())


def random_view(torch: Any, view: View, dtype: str, device: str) -> Any:
    element = getattr(torch, LONG_NAME[dtype])
    if dtype in INTEGERS:
        limits = torch.iinfo(element)
        data = torch.normal(*INTEGERS[dtype], [span(view)], device=device)
        data = data.round().clamp(limits.min, limits.max).to(element)
    else:
        data = torch.randn(span(view), dtype=element, device=device)
    return data.as_strided(view["shape"], view["strides"], view["offset"])


def rotation(torch: Any, case: Case, device: str) -> Sets:
    """Sets of random operands; on a GPU, enough of them to defeat the cache."""
    count = 1 if device == "cpu" else min(32, int(ROTATE_BYTES // least_bytes(case)) + 1)
    views = list(zip(operands(case), dtypes(case)))
    return [[random_view(torch, view, dtype, device) for view, dtype in views] for _ in range(count)]
