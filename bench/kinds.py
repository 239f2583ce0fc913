"""Mixed, Gram, grouped and scaled products on a GPU, beside PyTorch's way to the same result."""

import importlib
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from compare import Row
from peers import Entry
from timing import ROTATE_BYTES, gpu_seconds

anystride: Any = importlib.import_module("anystride")

BF16, F16, F32, F64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
C64, FP8 = torch.complex64, torch.float8_e4m3fn
TOLERANCE = {BF16: 8e-3, F16: 1e-3, F32: 5e-6, F64: 1e-12, C64: 5e-6}
#: The terms that share a scale in the recipe "block".
BLOCK = 128


@dataclass
class Product:
    """`draw` gives a set of operands, which the other three take."""

    draw: Callable[[], list[Any]]
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    truth: Callable[..., Any]


def randn(dtype: Any, *shape: int) -> Any:
    return torch.randn(shape, dtype=F32 if dtype == FP8 else dtype, device="cuda").to(dtype)


def scales(*shape: int) -> Any:
    return randn(F32, *shape).abs() + 0.5


def exact(x: Any, scale: Any = None) -> Any:
    """In double precision, with each block times its scale."""
    wide = x.cdouble() if x.is_complex() else x.double()
    if scale is None:
        return wide
    blocks = wide.reshape(len(scale), -1, scale.shape[1], x.shape[1] // scale.shape[1])
    return (blocks * scale[:, None, :, None]).reshape(x.shape)


def mixed(m: int, n: int, k: int, of_a: Any, of_b: Any) -> Product:
    result = torch.promote_types(of_a, of_b)
    return Product(
        draw=lambda: [randn(of_a, m, k), randn(of_b, n, k).T],
        ours=anystride.matmul,
        theirs=lambda a, b: a.to(result) @ b.to(result),
        truth=lambda a, b: exact(a.to(result)) @ exact(b.to(result)),
    )


def upcast(m: int, n: int, k: int) -> Product:
    """f32 operands that were bf16 before."""
    return Product(
        draw=lambda: [randn(BF16, m, k).float(), randn(BF16, n, k).float().T],
        ours=anystride.matmul,
        theirs=torch.matmul,
        truth=lambda a, b: exact(a) @ exact(b),
    )


def gram(batch: int, n: int, k: int, dtype: Any) -> Product:
    return Product(
        draw=lambda: [randn(dtype, batch, n, k)],
        ours=lambda x: anystride.matmul(x, x.mH),
        theirs=lambda x: x @ x.mH,
        truth=lambda x: exact(x) @ exact(x).mH,
    )


def grouped(groups: int, rows: int, n: int, k: int, dtype: Any, is_gradient: bool = False) -> Product:
    """Uneven groups. Each has a multiple of 8 rows, as PyTorch demands for the weights' gradient."""
    shares = torch.distributions.Dirichlet(torch.full([groups], 2.0)).sample()
    ends = 8 * (rows // 8 * shares.cumsum(0)).round().int().cuda()
    parts = [slice(*pair) for pair in pairwise([0, *ends.tolist()])]
    rows = parts[-1].stop

    def draw() -> list[Any]:
        if is_gradient:
            return [randn(dtype, rows, n).T, randn(dtype, rows, k)]
        return [randn(dtype, rows, k), randn(dtype, groups, n, k).mT]

    def truth(a: Any, b: Any) -> Any:
        if is_gradient:
            return torch.stack([exact(a[:, part]) @ exact(b[part]) for part in parts])
        return torch.cat([exact(a[part]) @ exact(weights) for part, weights in zip(parts, b)])

    return Product(
        draw,
        ours=lambda a, b: anystride.grouped_matmul(a, b, ends),
        theirs=lambda a, b: torch._grouped_mm(a, b, offs=ends),
        truth=truth,
    )


def scaled(m: int, n: int, k: int, recipe: str) -> Product:
    """fp8 with a scale for each tensor, row or block. The scales are column-major, as PyTorch demands."""
    rows, terms, columns = {"tensor": (1, 1, 1), "row": (m, 1, n), "block": (m, k // BLOCK, n // BLOCK)}[recipe]
    return Product(
        draw=lambda: [randn(FP8, m, k), randn(FP8, n, k).T, scales(terms, rows).T, scales(columns, terms).T],
        ours=lambda *operands: anystride.scaled_matmul(*operands, dtype=BF16),
        theirs=partial(torch._scaled_mm, out_dtype=BF16),
        truth=lambda a, b, a_scale, b_scale: exact(a, a_scale) @ exact(b, b_scale),
    )


def weights_only(m: int, n: int, k: int) -> Product:
    """bf16 times fp8. PyTorch lacks that product, so it gets weights that are bf16 already."""

    def draw() -> list[Any]:
        weights, scale = randn(FP8, n, k).T, scales(1, n)
        return [randn(BF16, m, k), weights, scale, (scale * weights.float()).bfloat16()]

    return Product(
        draw,
        ours=lambda x, weights, scale, _: anystride.scaled_matmul(x, weights, None, scale, dtype=BF16),
        theirs=lambda x, _weights, _scale, widened: x @ widened,
        truth=lambda x, weights, scale, _: exact(x) @ exact(weights, scale),
    )


SCALED_SIZES = (16, 14336, 4096), (64, 4096, 7168), (512, 4096, 4096), (4096, 4096, 7168)
#: Each row is a family, a kind, the position of the size that a seed moves, and the arguments of some cases.
CASES: list[tuple[str, Callable[..., Product], int, list[tuple[Any, ...]]]] = [
    ("mixed", mixed, 0, [(4096, 32768, 4096, BF16, F32), (16384, 256, 4096, BF16, F32), (40, 65536, 4096, F32, BF16)]),
    ("mixed", mixed, 0, [(2048, 2048, 2048, F32, C64)]),
    ("mixed", upcast, 0, [(4096, 32768, 4096), (16384, 256, 4096)]),
    ("gram-plain", gram, 1, [(1, 4096, 4096, BF16), (1, 8192, 2048, BF16), (12, 1024, 4096, BF16)]),
    ("gram-plain", gram, 1, [(1, 4096, 4096, F64)]),
    ("gram-single", gram, 1, [(1, 4096, 4096, F32), (1, 512, 200000, F32), (64, 256, 4096, C64)]),
    ("grouped-bf16", grouped, 1, [(8, 8192, 14336, 4096, BF16), (128, 32768, 1536, 2048, BF16)]),
    ("grouped-bf16", grouped, 1, [(128, 32768, 2048, 768, BF16), (128, 512, 1536, 2048, BF16)]),
    ("grouped-bf16", grouped, 1, [(1000, 200000, 64, 64, BF16), (64, 32768, 1024, 2048, BF16, True)]),
    ("grouped-other", grouped, 1, [(128, 32768, 1536, 2048, F16), (64, 32768, 1024, 1024, F32)]),
    ("grouped-other", grouped, 1, [(32, 16384, 512, 512, F32, True), (200, 200000, 128, 128, F32)]),
    ("scaled", scaled, 0, [(*sizes, recipe) for sizes in SCALED_SIZES for recipe in ("tensor", "row", "block")]),
    ("weights-only", weights_only, 0, [(m, 14336, 4096) for m in (1, 16, 64)]),
]


def measure(kind: Callable[..., Product], arguments: list[Any], row: Row) -> None:
    product = kind(*arguments)
    first = product.draw()
    more = min(15, int(ROTATE_BYTES) // sum(factor.nbytes for factor in first[:2]))
    sets = [first, *(product.draw() for _ in range(more))]
    row["us"]["torch"] = round(1e6 * gpu_seconds(torch, product.theirs, sets), 2)

    found, truth, dtype = product.ours(*first), product.truth(*first), product.theirs(*first).dtype
    error = ((found - truth).norm() / truth.norm()).item()
    if found.dtype != dtype or not error <= TOLERANCE[dtype]:
        raise ArithmeticError(f"the result is {found.dtype}, with a relative error of {error:.1e}")
    row["us"]["anystride"] = round(1e6 * gpu_seconds(torch, product.ours, sets), 2)


def entries(seed: int) -> Iterator[Entry]:
    """A seed other than 0 takes up to 30% of the rows off each case, so that no rule can lean on a size."""
    rng = random.Random(seed)
    for family, kind, moved, cases in CASES:
        for arguments in map(list, cases):
            name = "-".join(map(str, [kind.__name__, *arguments])).replace("torch.", "")
            if seed and arguments[moved] >= 16:
                arguments[moved] = round(rng.uniform(0.7, 1) * arguments[moved] / 16) * 16
            yield name, family, partial(measure, kind, arguments)
