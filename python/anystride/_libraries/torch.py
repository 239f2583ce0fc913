"""PyTorch's tensors. Any private name of PyTorch's may be missing."""

from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from .._dtypes import THEIRS
from .._native import Exchange, Home
from .base import DEFAULT_STREAM, Library

_DTYPES = {ours: getattr(torch, theirs) for ours, theirs in THEIRS.items()}


class Torch(Library):
    def __init__(self, exchange: Exchange | None) -> None:
        self.exchange = exchange
        self.home = self.new_home()

    def new_home(self, **more: Any) -> Home:
        """A home that uses the exchange API if this PyTorch has one, and Python's otherwise."""
        return Home(self.empty, exchange=self.exchange, stream=_current_stream, scratch=_scratch, **more)

    def lend(self, x: Any) -> object:
        x = _readable(x)
        return x if self.exchange else _capsule(x)

    def lend_output(self, out: Any) -> object:
        _refuse_while_tracing()
        _refuse_while_recording(out, "out")
        if out.is_neg() or _is_lazy_zero(out):
            raise ValueError("out is a lazily negated view or a lazy zero, which cannot be written")
        _refuse_if_freed(out, "out")
        torch.autograd.graph.increment_version(out)  # Autograd must notice if it had saved the old contents.
        return out if self.exchange else _capsule(out)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        x = _readable(x).detach()
        if stream is not None and x.is_cuda:
            with torch.cuda.device(x.device):
                return x.__dlpack__(stream=stream)
        return _capsule(x)

    def stream_of(self, x: Any) -> int | None:
        return (_current_stream(x.device.index) or DEFAULT_STREAM) if x.is_cuda else None

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        _refuse_while_tracing()
        try:
            array = lead.new_empty(shape, dtype=_DTYPES[dtype])
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise MemoryError(f"no room for a {dtype} result of shape {list(shape)}: {error}") from None
            raise
        return array, array if self.exchange else _capsule(array)

    def scalar(self, lead: Any, value: float) -> Any:
        return lead.new_full((), value)

    def transpose(self, x: Any, axes: tuple[int, ...]) -> Any:
        return x.permute(axes)


def _readable(x: Any) -> Any:
    """An input with its values in memory. Autograd gives lazy zeros, which have none, as some gradients."""
    _refuse_while_recording(x, "an operand")
    if _is_lazy_zero(x):
        return torch.zeros((), dtype=x.dtype, device=x.device).expand(x.shape)
    _refuse_if_freed(x, "an operand")
    return x.resolve_neg() if x.is_neg() else x


def _is_lazy_zero(x: Any) -> Any:
    return hasattr(x, "_is_zerotensor") and x._is_zerotensor()


def _refuse_if_freed(x: Any, operand: str) -> None:
    """Sharded training frees storage. A null pointer is refused later, but a view's offset would hide it."""
    if x.layout is torch.strided and x.storage_offset() and x.numel() and not x.untyped_storage().nbytes():
        raise ValueError(f"{operand} is a view of storage that has been freed")


def _refuse_while_recording(x: Any, operand: str) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{operand} requires grad, and this function records none; use anystride.torch.einsum or "
            "anystride.torch.enable() for gradients, and detach() or torch.no_grad() to do without"
        )
    if getattr(forward_ad, "_current_level", 0) >= 0 and forward_ad.unpack_dual(x).tangent is not None:
        raise ValueError(
            f"{operand} has a forward-mode tangent, and this function computes none; use anystride.torch.einsum or "
            "anystride.torch.enable() for tangents, and detach() to do without"
        )


def _refuse_while_tracing() -> None:
    """A trace would hold the making of the result but not its writing, and so replay uninitialised memory."""
    has_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: True)
    if torch.jit.is_tracing() or has_modes() and get_proxy_mode() is not None:
        raise ValueError(
            "torch.jit.trace and make_fx cannot record this call; trace PyTorch's own products, and run them under "
            "anystride.torch.enable()"
        )


def _capsule(x: Any) -> object:
    try:
        return torch.utils.dlpack.to_dlpack(x.detach())
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"an array is not a strided array in memory: {str(error).splitlines()[0]}") from None


def _current_stream(gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream)


def _scratch(gpu: int, size: int) -> tuple[object, int]:
    block = torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", gpu))
    return block, block.data_ptr()


TORCH = Torch(Exchange.read(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)))


def library_for(kind: Any) -> Library:
    """Refuses subclasses that stand for other tensors, such as DTensor and FakeTensor: their addresses are false."""
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"a {kind.__name__} has no plain memory of its own; pass an ordinary tensor")
    return TORCH
