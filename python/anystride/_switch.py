"""The one switch that puts our kernels under other libraries: at cuBLAS, and in PyTorch's dispatcher."""

import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _standin

_lock = threading.RLock()
#: Whether PyTorch's dispatcher has our kernels, or is to get them when it is imported.
_in_torch = False


def enable() -> None:
    """Runs this process's products on anystride's kernels where those are faster, in every thread, until `disable`.

    It reaches every library that calls cuBLAS, whether it is loaded already or later, and PyTorch's products on a CPU.
    Other calls give the same bits as before, and no call is less accurate than it asked to be.
    """
    _switch(True, True)


def disable() -> None:
    """Undoes `enable`, and also `anystride run`. Call it while no other thread is computing a product in PyTorch."""
    _switch(False, False)


@contextmanager
def enabled() -> Iterator[None]:
    """`enable` for one `with` block, after which things are as they were before it. Put `backward()` inside too.

    >>> import torch
    >>> with enabled():
    ...     product = torch.ones(4096, 4, 4) @ torch.ones(4096, 4, 4)
    """
    before = _switch(True, True)
    try:
        yield
    finally:
        _switch(*before)


def report() -> str:
    """A table of the products seen so far, by routine, dtype and shape: which plan took each, or why none did."""
    with _lock:
        return _standin.report()


def _switch(at_cublas: bool, in_torch: bool) -> tuple[bool, bool]:
    """Gives the two states before, which differ under `anystride run`."""
    global _in_torch
    with _lock:
        before = _standin.switch(at_cublas), _in_torch
        _in_torch = in_torch
        if "torch" in sys.modules:
            _update_torch()
        elif in_torch and _TorchWatcher not in sys.meta_path:
            sys.meta_path.insert(0, _TorchWatcher)
        return before


def _update_torch() -> None:
    from .torch._override import override

    with _lock:
        override(_in_torch)


class _TorchWatcher:
    """An import hook that calls `_update_torch` once PyTorch has been imported."""

    _is_searching = False

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or cls._is_searching:
            return None
        cls._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            cls._is_searching = False
        if spec is None or spec.loader is None:
            return None
        # A source file has a loader of its own.
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_update(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            _update_torch()

        loader.exec_module = execute_and_update
        return spec
