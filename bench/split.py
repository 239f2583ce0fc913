#!/usr/bin/env python3
"""Measure the error and the speed of large f32 products on a GPU, beside cuBLAS. Needs the Python package.

split.py cut layer.safetensors        cut a layer and its input from distilgpt2; needs the network, but no GPU
split.py measure layer.safetensors > results/split.jsonl
split.py judge results/split.jsonl    exits 1 if a target is missed
split.py plot results/split.jsonl ../docs/split.svg
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from compare import rows
from timing import gpu_seconds

Row = dict[str, Any]
UNIT_ROUNDOFF = 2.0**-24
SIDE = 2048


def cut(path: str) -> None:
    """The first attention layer's weight, and the normalised embeddings of random tokens that it multiplies."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file, save_file

    model = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
    model = {name.removeprefix("transformer."): tensor for name, tensor in model.items()}
    torch.manual_seed(0)
    embedded = model["wte.weight"][torch.randint(len(model["wte.weight"]), (1024,))] + model["wpe.weight"]
    normalised = torch.nn.functional.layer_norm(embedded, (768,), model["h.0.ln_1.weight"], model["h.0.ln_1.bias"])
    save_file({"input": normalised, "weight": model["h.0.attn.c_attn.weight"]}, path)


class Meter:
    """Runs one product on us, on cuBLAS and on cuBLAS with TF32."""

    def __init__(self) -> None:
        import anystride
        import torch

        def cublas(tf32: bool) -> Callable[[Any, Any, Any], Any]:
            def call(a: Any, b: Any, c: Any) -> Any:
                torch.backends.cuda.matmul.allow_tf32 = tf32
                return torch.matmul(a, b, out=c)

            return call

        self.torch, self.anystride = torch, anystride
        self.calls = {
            "anystride": lambda a, b, c: anystride.matmul(a, b, out=c),
            "cublas": cublas(False),
            "tf32": cublas(True),
        }

    def normal(self, *shape: int) -> Any:
        return self.torch.randn(*shape, device="cuda")

    def uniform(self, *shape: int) -> Any:
        return self.torch.rand(*shape, device="cuda")

    def results(self, a: Any, b: Any) -> dict[str, Any]:
        return {name: call(a, b, a.new_full((len(a), b.shape[1]), float("nan"))) for name, call in self.calls.items()}

    def errors(self, a: Any, b: Any) -> Row:
        """Relative to the f64 product, in the Frobenius norm. Only the split differs from IEEE arithmetic."""
        truth, results = a.double() @ b.double(), self.results(a, b)
        split = not results["anystride"].equal(self.anystride.matmul(a, b, precision="ieee"))
        return {
            "split": split,
            "error": {name: ((c - truth).norm() / truth.norm()).item() for name, c in results.items()},
        }

    def bounded_errors(self, a: Any, b: Any, in_place: bool) -> Row:
        """Each element's error over the sum of its terms' magnitudes, in unit roundoffs."""
        truth, scale = a.double() @ b.double(), a.double().abs() @ b.double().abs()
        results = self.results(a, b)
        if in_place:
            addend = (truth * self.uniform(*truth.shape)).float()
            truth, scale = truth + addend, scale + addend.abs()
            ours = addend.clone()
            results = {"anystride": self.anystride.addmm(ours, a, b, out=ours), "cublas": results["cublas"] + addend}
        # A result may also lose half of the least subnormal for each term.
        scale += len(b) * 2.0**-150 / UNIT_ROUNDOFF
        errors = {name: (results[name] - truth).abs() / scale / UNIT_ROUNDOFF for name in ("anystride", "cublas")}
        rms = {name: error.square().mean().sqrt().item() for name, error in errors.items()}
        return {"k": len(b), "worst": errors["anystride"].max().item(), "rms": rms}

    def times(self, a: Any, b: Any, *names: str) -> Row:
        sets = [[a, b, a.new_empty(len(a), b.shape[1])]]
        return {"us": {name: round(gpu_seconds(self.torch, self.calls[name], sets) * 1e6, 1) for name in names}}


def hard_inputs(meter: Meter, n: int) -> Iterator[tuple[str, Any, Any]]:
    a, b = meter.normal(n, n), meter.normal(n, n)
    grades = 2 ** meter.torch.linspace(-40, 40, n, device="cuda")
    yield "graded rows", a * grades[:, None], b
    yield "graded columns", a, b * grades
    yield "graded k", a * grades, b / grades[:, None]
    for exponent in (20, 30, 40):
        spiked, holed = a.clone(), b.clone()
        spiked[:, 7], holed[7] = 2.0**exponent, 0
        yield f"spikes of 2^{exponent} that meet a zero", spiked, holed
    yield "log-normal", (4 * a).exp(), (4 * b).exp()
    yield "rows near overflow", (meter.uniform(n, n) - 0.5) * 3e38 * 2, b * 1e-4
    yield "subnormal rows", a * 1e-40, b * 1e30
    yield "zero rows", a * (meter.uniform(n, 1) < 0.5), b


def exact_inputs(meter: Meter, n: int) -> Iterator[tuple[str, Any, Any]]:
    torch, x = meter.torch, (4 * meter.normal(n, n)).exp()
    identity = torch.eye(n, device="cuda")
    yield "identity", x, identity
    yield "permutation", identity[torch.randperm(n)], x
    yield "one-hot rows", identity[torch.randint(n, (n,))], x
    integers = torch.randint(-2048, 2049, (n, n), device="cuda").float()
    yield "integers up to 2048", integers, torch.randint(-3, 4, (n, n), device="cuda").float()


def structured_inputs(meter: Meter, n: int) -> Iterator[tuple[str, Any, Any]]:
    a, b = meter.normal(n, n), meter.normal(n, n)
    orthogonal, softmax = meter.torch.linalg.qr(a)[0].contiguous(), (4 * a).softmax(1)
    yield "normal", a, b
    yield "orthogonal", orthogonal, orthogonal.T.contiguous()
    yield "sparse", a * (meter.uniform(n, n) < 0.01), b * (meter.uniform(n, n) < 0.01)
    yield "triangular", a.tril(), b.triu()
    yield "softmax", softmax, b
    yield "a softmax's gradient", softmax * (b - (softmax * b).sum(1, keepdim=True)), a
    a[:, 7], b[7] = 2.0**40, 0
    yield "defeats the guard", a, b


def measurements(layer_path: str) -> Iterator[Row]:
    from safetensors.torch import load_file

    meter = Meter()
    meter.torch.manual_seed(0)
    for size in (512, 1024, 2048, 4096, 8192):
        a, b = meter.normal(size, size), meter.normal(size, size)
        yield {"test": "size", "name": size, **meter.errors(a, b), **meter.times(a, b, *meter.calls)}
    for name, draw in (("normal", meter.normal), ("positive", meter.uniform)):
        for k in (2**exponent for exponent in range(8, 17)):
            yield {"test": "error", "name": f"{name}, k = {k}", **meter.errors(draw(SIDE, k), draw(k, SIDE))}
    layer = load_file(layer_path, device="cuda")
    yield {"test": "error", "name": "distilgpt2", **meter.errors(layer["input"], layer["weight"])}
    for name, a, b in hard_inputs(meter, SIDE):
        yield {"test": "hard", "name": name, **meter.bounded_errors(a, b, False)}
        yield {"test": "hard", "name": f"{name}, in place", **meter.bounded_errors(a, b, True)}
    for name, a, b in exact_inputs(meter, SIDE):
        yield {"test": "exact", "name": name, "error": meter.errors(a, b)["error"]}
    for name, a, b in structured_inputs(meter, 2 * SIDE):
        yield {"test": "speed", "name": name, **meter.times(a, b, "anystride", "cublas")}


def measure(layer_path: str) -> None:
    for row in measurements(layer_path):
        print(json.dumps(row), flush=True)


def holds(row: Row, normal_us: float) -> bool:
    if row["test"] == "hard":
        return bool(row["worst"] <= 2 * row["k"] + 16 and row["rms"]["anystride"] <= max(4, 4 * row["rms"]["cublas"]))
    if row["test"] == "speed":
        limit = 2 * row["us"]["cublas"] if row["name"] == "defeats the guard" else normal_us / 0.9
        return bool(row["us"]["anystride"] <= limit)
    if row["test"] == "exact":
        return bool(row["error"]["anystride"] == 0)
    return bool(not row["split"] or row["error"]["anystride"] <= row["error"]["cublas"])


def judge(path: str) -> bool:
    measured = rows(path)
    normal_us = next(row["us"]["anystride"] for row in measured if (row["test"], row["name"]) == ("speed", "normal"))
    missed = [row for row in measured if not holds(row, normal_us)]
    print(*missed, f"{len(measured) - len(missed)} of {len(measured)} hold", sep="\n")
    return bool(missed)


def plot(path: str, picture: str) -> None:
    from matplotlib import pyplot

    sized = [row for row in rows(path) if row["test"] == "size"]
    sizes = [row["name"] for row in sized]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "anystride"})
    figure, (error, speed) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for name, label in (("anystride", "anystride"), ("cublas", "cuBLAS f32"), ("tf32", "cuBLAS TF32")):
        error.loglog(sizes, [row["error"][name] for row in sized], "o-", label=label)
        speed.semilogx(sizes, [2e-6 * row["name"] ** 3 / row["us"][name] for row in sized], "o-", label=label)
    for axes, title in ((error, "Relative error (lower is better)"), (speed, "TFLOP/s (higher is better)")):
        axes.set(title=title, xlabel="m = n = k")
        axes.set_xticks(sizes, [str(size) for size in sizes])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    speed.legend()
    figure.savefig(Path(picture), metadata={"Date": None})


if __name__ == "__main__":
    commands: dict[str, Callable[..., bool | None]] = {"cut": cut, "measure": measure, "judge": judge, "plot": plot}
    sys.exit(commands[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:2] and sys.argv[1] in commands else __doc__)
