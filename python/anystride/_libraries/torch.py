"""PyTorch's tensors. Any private name of PyTorch's may be missing."""

from types import SimpleNamespace
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.jit import is_tracing

from .._dtypes import THEIRS
from .._native import Conjugate, Exchange, Home, Shortcut
from .base import DEFAULT_STREAM, Library, refuse_if_overlapping

DTYPES = {ours: getattr(torch, theirs) for ours, theirs in THEIRS.items() if hasattr(torch, theirs)}
#: The largest alignment of any dtype. A complex number's is that of its parts.
_WIDEST = 8
PLAIN = (torch.Tensor, torch.nn.Parameter)

_count_modes = getattr(torch._C, "_len_torch_dispatch_stack", None)

# What keeps a tensor's memory from being used in place.
UNSTRIDED = "not a strided array in memory"
FREED = "a view of storage that has been freed or shrunk"
LAZY_ZERO = "a lazy zero"
NEGATED = "a lazily negated view"
MISALIGNED = "misaligned"


class Torch(Library):
    def __init__(self, exchange: Exchange | None) -> None:
        self.exchange = exchange
        self.home = self.new_home()
        self.shortcut = _shortcut(self.home) if exchange else None

    def new_home(self, **more: Any) -> Home:
        """A home that uses the exchange API if this PyTorch has one, and Python's otherwise."""
        return Home(
            self.empty, exchange=self.exchange, stream=_current_stream, scratch=_scratch, knows_graphs=True, **more
        )

    def lend(self, x: Any) -> object:
        if x.requires_grad or getattr(forward_ad, "_current_level", 0) >= 0:
            _refuse_while_recording(x, "an operand")
        return self._lend_if_usual(x) or self.lend_checked(_readable(x))

    def stand_in(self, out: Any) -> Any:
        try:
            if not out.data_ptr() % _WIDEST or not out.is_cpu or obstacle(out) is not MISALIGNED:
                return None
        except RuntimeError:
            return None
        _check_writable(out)
        refuse_if_overlapping(tuple(out.shape), tuple(step * out.itemsize for step in out.stride()), out.itemsize)
        return out.new_empty(out.shape)

    def lend_output(self, out: Any) -> object:
        _check_writable(out)
        lent = self._lend_if_usual(out)
        if not lent and (cause := obstacle(out)):
            raise (TypeError if cause is UNSTRIDED else ValueError)(f"out is {cause}, so it cannot be written")
        increment_version(out)  # Autograd must notice if it had saved the old contents.
        return lent or self.lend_checked(out)

    def _lend_if_usual(self, x: Any) -> object:
        """Lends nearly any tensor without an obstacle. The compiled module checks its bounds, at less cost."""
        try:
            storage = x.untyped_storage()
            start = storage.data_ptr()
        except RuntimeError:
            return None
        if start % _WIDEST or x.is_neg():
            return None
        return x if self.exchange and not x.is_conj() else self.lend_checked(x), start + storage.nbytes()

    def lend_checked(self, x: Any) -> object:
        """Lends a tensor that has no obstacle."""
        if x.is_conj():
            return Conjugate(self.lend_checked(x.conj()))
        return x if self.exchange else _capsule(x)

    def lend_as_guest(self, x: Any, stream: int | None) -> object:
        _refuse_while_recording(x, "an operand")
        x = _readable(x).detach()
        if x.is_conj():
            return Conjugate(self.lend_as_guest(x.conj(), stream))
        if stream is not None and x.is_cuda:
            with torch.cuda.device(x.device):
                return x.__dlpack__(stream=stream)
        return _capsule(x)

    def stream_of(self, x: Any) -> int | None:
        return (_current_stream(x.device.index) or DEFAULT_STREAM) if x.is_cuda else None

    def empty(self, lead: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, object]:
        _refuse_while_tracing()
        try:
            array = lead.new_empty(shape, dtype=DTYPES[dtype])
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise MemoryError(f"no room for a {dtype} result of shape {list(shape)}: {error}") from None
            raise
        return array, array if self.exchange else _capsule(array)

    def scalar(self, lead: Any, value: complex, dtype: str) -> Any:
        return lead.new_full((), value, dtype=DTYPES[dtype])

    def is_column_major(self, x: Any) -> bool:
        return bool(x.permute(tuple(range(x.ndim))[::-1]).is_contiguous())

    def transpose(self, x: Any, axes: tuple[int, ...]) -> Any:
        return x.permute(axes)


def obstacle(x: Any) -> str | None:
    """What keeps a tensor's memory from being used in place, if anything does. DLPack tells of none of these."""
    try:
        storage = x.untyped_storage()
        start, span = storage.data_ptr(), _span(x)
    except RuntimeError:  # It is sparse or lazy, or stands for another tensor under a transform of `torch.func`.
        return LAZY_ZERO if hasattr(x, "_is_zerotensor") and x._is_zerotensor() else UNSTRIDED
    # Sharded training frees storage, and a view's offset would hide the null pointer.
    if span and (x.storage_offset() + span) * x.itemsize > storage.nbytes():
        return FREED
    return NEGATED if x.is_neg() else MISALIGNED if start % (x.itemsize >> x.is_complex()) else None


def _span(x: Any) -> int:
    """The elements from a tensor's first to its last."""
    if x.is_contiguous():
        return int(x.numel())
    return int(1 + sum((extent - 1) * stride for extent, stride in zip(x.shape, x.stride())))


def _readable(x: Any) -> Any:
    """An input with its values in memory. Autograd gives lazy zeros as some gradients, and files misaligned weights."""
    if (cause := obstacle(x)) is None:
        return x
    if cause is LAZY_ZERO:
        return torch.zeros((), dtype=x.dtype, device=x.device).expand(x.shape)
    if cause in (UNSTRIDED, FREED):
        raise (TypeError if cause is UNSTRIDED else ValueError)(f"an operand is {cause}")
    # What `x` repeats is copied once. On a GPU only such a dense copy may read misaligned elements.
    x, span = x.detach(), _span(x)
    if span < x.numel() or not x.is_cpu:
        return x.as_strided((span,), (1,)).clone().as_strided(x.shape, x.stride())
    return x.clone()


def _check_writable(out: Any) -> None:
    _refuse_while_tracing()
    if out.requires_grad or getattr(forward_ad, "_current_level", 0) >= 0:
        _refuse_while_recording(out, "out")
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError("out is an inference tensor, which can be written only under torch.inference_mode()")


def _refuse_while_recording(x: Any, operand: str) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{operand} requires grad, and this function records none; use anystride.torch.einsum or "
            "anystride.torch.enable() for gradients, and detach() or torch.no_grad() to do without"
        )
    if forward_ad.unpack_dual(x).tangent is not None:
        raise ValueError(
            f"{operand} has a forward-mode tangent, and this function computes none; use anystride.torch.einsum or "
            "anystride.torch.enable() for tangents, and detach() to do without"
        )


def _shortcut(home: Home) -> Shortcut | None:
    try:
        allocators = torch._C._dynamo.guards
        parts = SimpleNamespace(
            types=PLAIN,
            dtypes=[getattr(torch, name) for name in THEIRS.values()],
            watchers=[torch._C._len_torch_dispatch_stack, torch._C._is_tracing],
            forward_ad=forward_ad,
            is_grad_enabled=torch.is_grad_enabled,
            allocate_on_cpu=allocators._empty_strided_cpu,
            allocate_on_gpu=allocators._empty_strided_cuda,
            current_gpu=getattr(torch._C, "_cuda_getDevice", None),
        )
    except AttributeError:
        return None
    return Shortcut(home, parts)


def _refuse_while_tracing() -> None:
    """A trace would hold the making of the result but not its writing, and so replay uninitialised memory."""
    if is_tracing() or (not _count_modes or _count_modes()) and get_proxy_mode() is not None:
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
