"""Calls written against release 0.1.0 still bind. Add to the table at each release, and never change what it holds."""

import importlib
import inspect
import re

import pytest

SHARED = "activation=None, precision='full', dtype=None"
SCALED = f"*, beta=1, alpha=1, out=None, {SHARED}"
RELEASED = {
    "anystride.abs": "x, *, out=None",
    "anystride.abs_backward": "x, grad, *, out=None",
    "anystride.add": "t, x, *, beta=1, alpha=1, out=None",
    "anystride.add_product": f"t, a, b, {SCALED}",
    "anystride.addbmm": f"t, a, b, {SCALED}",
    "anystride.addmm": f"t, a, b, {SCALED}",
    "anystride.addmv": f"t, a, x, {SCALED}",
    "anystride.addr": f"t, x, y, {SCALED}",
    "anystride.baddbmm": f"t, a, b, {SCALED}",
    "anystride.copy": "x, *, out=None, dtype=None",
    "anystride.dot": f"a, b, *, out=None, {SHARED}",
    "anystride.einsum": f"equation, *operands, out=None, alpha=1, addend=None, beta=1, {SHARED}",
    "anystride.matmul": f"a, b, *, out=None, {SHARED}",
    "anystride.tensordot": f"a, b, axes=2, *, {SHARED}",
    "anystride.transpose": "a, axes=None",
    "anystride.dask.einsum": "equation, *operands, precision='full', dtype=None",
    "anystride.dask.matmul": "a, b, *, precision='full', dtype=None",
    "anystride.dask.tensordot": "a, b, axes=2, *, precision='full', dtype=None",
    "anystride.torch.counts": "",
    "anystride.torch.disable": "",
    "anystride.torch.einsum": "equation, *operands, precision=None",
    "anystride.torch.enable": "",
    "anystride.torch.enabled": "",
}


def breaks(released, function):
    """The parameters whose change would break a call that was written against the released ones."""
    old = inspect.signature(eval(f"lambda {released}: None")).parameters
    new = inspect.signature(function).parameters
    found = []
    for position, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if was.kind is was.VAR_POSITIONAL:
            kept = any(x.kind is was.kind for x in list(new.values())[position : position + 1])
        elif was.kind is was.KEYWORD_ONLY:
            kept = now and now.kind in (was.kind, was.POSITIONAL_OR_KEYWORD)
        else:
            kept = now and now.kind is was.kind and list(new).index(name) == position
        if not kept or was.default not in (was.empty, now and now.default):
            found.append(name)
    required = [x.name for x in new.values() if x.default is x.empty and not str(x).startswith("*")]
    return found + [name for name in required if name not in old]


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_function_takes_its_released_arguments(path):
    module, _, name = path.rpartition(".")
    module = importlib.import_module(module)
    assert name in getattr(module, "__all__", [name])
    assert breaks(RELEASED[path], getattr(module, name)) == []


def test_the_package_has_a_version():
    assert re.match(r"\d+\.\d+\.\d+", importlib.import_module("anystride").__version__)


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        (lambda a, b=2, more=0, *, c=3, extra=None, **rest: None, []),
        (lambda x, b=2, *, c=3: None, ["a", "x"]),
        (lambda a, more=0, b=2, *, c=3: None, ["b"]),
        (lambda a, /, b=2, *, c=3: None, ["a"]),
        (lambda a, b, *, c=4: None, ["b", "c"]),
        (lambda a, b=2, *, c=3, needed: None, ["needed"]),
    ],
)
def test_a_renamed_moved_or_newly_required_parameter_is_a_break(now, broken):
    assert breaks("a, b=2, *, c=3", now) == broken
