"""Times one library on one case. Each makes the call that its users would write for the case's views."""

import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

from cases import INTEGERS, Case, dtypes, operands
from timing import Call, Sets, cpu_seconds, gpu_seconds

TOLERANCE = {"f16": 1e-3, "bf16": 8e-3, "f32": 5e-5, "f64": 1e-12, "c64": 5e-5, "c128": 1e-12}
OPTIONS = {"out_dtype", "bias", "activation", "precision"}


def torch_activation(torch: Any, case: Case) -> Callable[[Any], Any]:
    functions: dict[str | None, Callable[[Any], Any]] = {
        None: lambda x: x,
        "relu": torch.relu,
        "gelu": torch.nn.functional.gelu,
        "silu": torch.nn.functional.silu,
        "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
    }
    return functions[case.get("activation")]


def torch_call_with_options(torch: Any, case: Case) -> Call | None:
    """PyTorch has a call for an i8 product into i32, and for a linear layer with an activation."""
    options = OPTIONS & set(case)
    if case["op"] != "addmm" or case["alpha"] != 1:
        return None
    if options == {"out_dtype"} and dtypes(case) == ["i8", "i8", "i32"] and not case["beta"]:
        return lambda a, b, c: torch._int_mm(a, b, out=c)
    if options - {"activation"} == {"bias"} and case["beta"] == 1:
        activation, linear = torch_activation(torch, case), torch.nn.functional.linear
        return lambda a, b, bias, c: activation(linear(a, b.T, bias))
    return None


def torch_call(torch: Any, case: Case) -> Call | None:
    if OPTIONS & set(case):
        return torch_call_with_options(torch, case)
    op, scale = case["op"], {"alpha": case["alpha"], "beta": case["beta"]}
    if op in ("addmv", "addr", "addmm", "addbmm", "baddbmm"):
        method = getattr(torch.Tensor, op + "_")
        return lambda a, b, c: method(c, a, b, **scale)
    if op == "add_product" and case["beta"]:
        return lambda a, b, c: c.mul_(case["beta"]).addcmul_(a, b)
    calls: dict[str, Call] = {
        "dot": lambda a, b, c: torch.dot(a, b, out=c),
        "matmul": lambda a, b, c: torch.matmul(a, b, out=c) if c.is_contiguous() else c.copy_(a @ b),
        "einsum": lambda a, b, c: torch.einsum(case["equation"], a, b).contiguous(),
        "add_product": lambda a, b, c: torch.einsum(case["equation"], a, b),
        "axpy": lambda a, c: c.add_(a),
        "abs": lambda a, c: torch.abs(a, out=c),
        "abs_backward": lambda a, b, c: torch.mul(b, a.sgn(), out=c),
        "copy": lambda a, c: c.copy_(a),
    }
    return calls[op]


def numpy_call(xp: Any, case: Case) -> Call:
    """NumPy and CuPy have no alpha or beta, so their users add a pass."""
    op, beta = case["op"], case["beta"]
    plain: dict[str, Call] = {
        "axpy": lambda a, c: xp.add(c, a, out=c),
        "abs": lambda a, c: xp.abs(a, out=c),
        "abs_backward": lambda a, b, c: xp.multiply(b, xp.sign(a), out=c),
        "copy": lambda a, c: xp.copyto(c, a),
    }
    if op in plain:
        return plain[op]
    if op in ("addmv", "addmm", "baddbmm", "matmul") and not beta:
        return lambda a, b, c: xp.matmul(a, b, out=c)
    if op == "dot":
        return lambda a, b, c: xp.dot(a, b)

    def call(a: Any, b: Any, c: Any) -> Any:
        product = xp.einsum(case["equation"], a, b, optimize=True)
        if not beta:
            return xp.ascontiguousarray(product)
        if beta != 1:
            c *= beta
        c += product
        return c

    return call


def anystride_call(case: Case) -> Call:
    anystride: Any = importlib.import_module("anystride")
    op, scale = case["op"], {"alpha": case["alpha"], "beta": case["beta"]}
    if op in ("addmv", "addr", "addmm", "addbmm", "baddbmm", "add_product"):
        function = getattr(anystride, op)
        scale |= {key: case[key] for key in ("activation", "precision") if key in case}
        if "bias" in case:
            return lambda a, b, bias, c: function(bias, a, b, out=c, **scale)
        return lambda a, b, c: function(c, a, b, out=c, **scale)
    calls: dict[str, Call] = {
        "dot": lambda a, b, c: anystride.dot(a, b, out=c),
        "matmul": lambda a, b, c: anystride.matmul(a, b, out=c),
        "einsum": lambda a, b, c: anystride.einsum(case["equation"], a, b, out=c),
        "axpy": lambda a, c: anystride.add(c, a, out=c),
        "abs": lambda a, c: anystride.abs(a, out=c),
        "abs_backward": lambda a, b, c: anystride.abs_backward(a, b, out=c),
        "copy": lambda a, c: anystride.copy(a, out=c),
    }
    return calls[op]


def check(torch: Any, case: Case, call: Call, views: list[Any]) -> None:
    """One call must agree with the same work in f64."""
    *inputs, old = (x.to(torch.cdouble if x.is_complex() else torch.double, copy=True) for x in views)
    addend = inputs.pop() if "bias" in case else old
    if "equation" in case:
        value = torch.einsum(case["equation"], *inputs).reshape(old.shape)
    else:
        maps: dict[str, Callable[..., Any]] = {"abs": torch.abs, "abs_backward": lambda a, b: b * a.sgn()}
        value = maps[case["op"]](*inputs) if case["op"] in maps else inputs[0]
    right, out = case["alpha"] * value + case["beta"] * addend, dtypes(case)[-1]
    if out in INTEGERS:  # integers wrap to the accumulator, and after the activation to the output
        right = right.long() if out == "i64" else right.long().int()
        right = torch_activation(torch, case)(right).to(views[-1].dtype).double()
    else:
        right = torch_activation(torch, case)(right)
    call(*views)
    error = ((views[-1] - right).norm() / right.norm()).item()
    if not error <= TOLERANCE.get("f16" if out == "f32" and case.get("precision") == "tf32" else out, 0):
        raise ArithmeticError(f"relative error {error:.1e}")


def jax_seconds(case: Case, sets: Sets) -> float | None:
    """XLA has no views: it gets each operand's dense base, and skips cases that have none."""
    jax, jnp = importlib.import_module("jax"), importlib.import_module("jax.numpy")
    jax.config.update("jax_enable_x64", True)
    orders = [sorted(range(len(v["shape"])), key=lambda i: -v["strides"][i]) for v in operands(case)]
    bases = [x.permute(order) for x, order in zip(sets[0], orders)]
    if len(sets) > 1 or not all(x.is_contiguous() for x in bases):
        return None  # short cases would measure dispatch, not the device
    undo = [[order.index(i) for i in range(len(order))] for order in orders]

    def compute(c: Any, *inputs: Any) -> Any:
        x = [v.transpose(u) for v, u in zip(inputs, undo)]
        if "equation" in case:
            value = jnp.einsum(case["equation"], *x, precision="highest").reshape(c.shape)
        else:
            maps: dict[str, Callable[..., Any]] = {"abs": jnp.abs, "abs_backward": lambda a, b: b * jnp.sign(a)}
            value = maps[case["op"]](*x) if case["op"] in maps else x[0]
        return value + case["beta"] * c if case["beta"] else value

    step = jax.jit(compute, donate_argnums=0, keep_unused=True)
    *inputs, c = (jnp.array(jnp.from_dlpack(x)) for x in bases)

    def batch(c: Any, count: int) -> tuple[Any, float]:
        start = time.perf_counter()
        for _ in range(count):
            c = step(c, *inputs)
        c.block_until_ready()
        return c, (time.perf_counter() - start) / count

    c, _ = batch(c, 1)
    c, once = batch(c, 2)
    times = []
    for _ in range(3):
        c, seconds = batch(c, max(2, int(0.03 / once)))
        times.append(seconds)
    return statistics.median(times)


def peer_seconds(peer: str, torch: Any, case: Case, sets: Sets, device: str) -> float | None:
    if {"b_dtype", "conj"} & set(case):
        return None
    if OPTIONS & set(case) and peer not in ("torch", "anystride"):
        return None
    if "plan" in case and peer == "anystride":
        return None  # only the command line can choose a plan
    if peer == "jax":
        return jax_seconds(case, sets)
    if peer == "torch":
        call = torch_call(torch, case)
    elif peer == "anystride":
        call = anystride_call(case)
        check(torch, case, call, sets[0])
    elif case["dtype"] == "bf16":
        return None
    else:
        xp = __import__(peer)
        call, sets = numpy_call(xp, case), [[xp.from_dlpack(x) for x in views] for views in sets]
    if call is None:
        return None
    return cpu_seconds(call, sets) if device == "cpu" else gpu_seconds(torch, call, sets)
