"""Puts our kernels into PyTorch's dispatcher, and takes them out."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from .. import _standin
from ._contractions import CONTRACTIONS, contraction_kernel
from ._grouped_mm import grouped_mm_kernel
from ._kernels import OPERATIONS, kernel
from ._tally import TAKEN

#: What PyTorch does not hand to cuBLAS in one piece. The other products are met there, with no Python on the way.
_ABOVE_CUBLAS = ("addbmm", "addr")

#: The `torch.library.Library` that holds our kernels while they are enabled.
_registered: Any = None


def counts() -> dict[str, int]:
    """How many calls of each of the seven operations have run on anystride's kernels in this process.

    A call of cuBLAS counts as the operation that it is like, a `tensordot` as `mm`, and an `einsum` or a
    `_grouped_mm` as `bmm`.

    >>> list(counts())
    ['mm', 'addmm', 'bmm', 'baddbmm', 'addbmm', 'addmv', 'addr']
    """
    at_cublas = _standin.counts()
    return {name: TAKEN[name] + at_cublas.get(name, 0) for name in OPERATIONS}


def override(on: bool) -> None:
    """The caller holds the switch's lock."""
    global _registered
    if on and _registered is None:
        if not hasattr(torch.library, "get_kernel"):
            warnings.warn(
                f"anystride reaches PyTorch {torch.__version__} only at cuBLAS; the rest needs 2.9", stacklevel=2
            )
            return
        _registered = register(_kernels())
    elif _registered is not None and not on:
        _registered._destroy()
        _registered = None


#: An overload's name, a dispatch key, and what makes our kernel from the one that is there.
Registration = tuple[str, str, Callable[[Any], Callable[..., Any]]]


def _kernels() -> Iterator[Registration]:
    yield from products("CPU", tuple(OPERATIONS))
    if torch.version.cuda:
        yield from products("CUDA", _ABOVE_CUBLAS)
        yield from contractions("CUDA")
        yield from grouped("CUDA")


def products(device: str, operations: tuple[str, ...]) -> Iterator[Registration]:
    for operation in operations:
        # `mm` and `bmm` have no form in place, and `addr_` calls `addr.out`.
        in_place = [] if operation in ("mm", "bmm", "addr") else [f"{operation}_"]
        for name in (operation, f"{operation}.out", *in_place):
            yield name, device, partial(kernel, operation, name in in_place)


def contractions(device: str) -> Iterator[Registration]:
    # These come apart at autograd's key, which inference mode leaves out.
    for name in CONTRACTIONS:
        for key in (f"Autograd{device}", device):
            yield name, key, partial(contraction_kernel, name)


def grouped(device: str) -> Iterator[Registration]:
    yield "_grouped_mm", device, grouped_mm_kernel


def register(registrations: Iterator[Registration]) -> Any:
    """Gives the library that holds the kernels."""
    # A kernel for a device changes what its autograd key holds, so all that is there is read first.
    kernels = [(name, key, make(torch.library.get_kernel(f"aten::{name}", key))) for name, key, make in registrations]
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, key, function in kernels:
            _hide_from_compiler(function)
            library.impl(name, function, key, with_keyset=True)
    return library


def _hide_from_compiler(function: Callable[..., Any]) -> None:
    """Stops `torch.compile` from tracing a kernel that eager code calls between two of its graphs.

    `torch.compiler.disable` would add microseconds to each call. Without this the results are the same, but slower.
    """
    with contextlib.suppress(AttributeError):
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
