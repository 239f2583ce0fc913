from collections.abc import Callable, Sequence
from typing import Any, Literal, final

__version__: str

@final
class Request:
    def __new__(
        cls,
        operation: str,
        *,
        equation: str | None = None,
        # The last operand is an addend, for an operation that has no `t`.
        plus: bool = False,
        alpha: Any = None,
        beta: Any = None,
        activation: str | None = None,
        precision: str | None = None,
        dtype: str | None = None,
        path: Sequence[Sequence[int]] | None = None,
        max_bytes: int | None = None,
        # A flag for each factor.
        conj: Sequence[bool] | None = None,
        # Which of a scaled product's scales follow its factors.
        scales: tuple[bool, bool] = (False, False),
        # With it the result is the pair that `quantize` gives.
        block: Sequence[int | None] | None = None,
        # A new result is made with its axes in reverse, so that its transpose is column-major.
        reversed_axes: bool = False,
        # Nothing is computed, and the result is the text of the plan, or the name of the result's dtype.
        question: Literal["plan", "dtype"] | None = None,
    ) -> Request: ...
    @property
    def operation(self) -> str: ...
    @property
    def dtype(self) -> str | None: ...
    # Where a product's addend stands among the operands.
    @property
    def addend_at(self) -> int | None: ...

@final
class Order:
    path: list[list[int]]
    multiplies: float
    description: str

@final
class Exchange:
    @staticmethod
    def read(table: object) -> Exchange | None: ...

@final
class Home:
    def __new__(
        cls,
        # (lead, shape, dtype) -> a new array beside the lead, and the form in which it is lent
        empty: Callable[[Any, tuple[int, ...], str], tuple[Any, object]],
        *,
        # Takes the place of `stream` and `scratch`, and lets arrays be lent as they are.
        exchange: Exchange | None = None,
        # (GPU) -> the current stream's handle; the default stream if absent
        stream: Callable[[int], int] | None = None,
        # (GPU, bytes) -> the memory's owner, and its address; our own pool if absent
        scratch: Callable[[int, int], tuple[object, int]] | None = None,
        # Whether the allocator sets aside what a graph captures. If not, a captured call uses our own pool.
        knows_graphs: bool = False,
        # () -> how many threads CPU work may use; all if absent
        threads: Callable[[], int] | None = None,
        # (dtype) -> the one that a result gets in its place, unless the caller chose it
        narrow: Callable[[str], str] | None = None,
    ) -> Home: ...

@final
class Shortcut:
    # `torch` has these attributes:
    #   types: the two classes of plain tensors
    #   dtypes: PyTorch's, in the order of `dtypes()`
    #   watchers: functions that say whether a tracer or a mode must see PyTorch's own calls
    #   forward_ad, is_grad_enabled: PyTorch's
    #   allocate_on_cpu, allocate_on_gpu: (shape, strides, dtype) -> a new tensor
    #   current_gpu: () -> the GPU on which the latter allocates
    def __new__(cls, home: Home, torch: object) -> Shortcut: ...
    def attempt(self, request: Request, operands: tuple[Any, ...], /) -> Any: ...

@final
class Conjugate:
    def __new__(cls, lent: object) -> Conjugate: ...

def dtypes() -> list[tuple[str, int, int, str, str]]: ...
def promote(factors: Sequence[str], followers: Sequence[str]) -> str: ...
def flags(operation: str, conj: Sequence[bool] | None, factors: int) -> list[bool]: ...
def set_threads(count: int) -> None: ...
def threads() -> int: ...
def gpu_of(address: int) -> int: ...
def wait_for(gpu: int, stream: int) -> None: ...
def may_overlap_itself(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool: ...
def command(arguments: list[str], /) -> int: ...
def compute(home: Home, request: Request, lead: Any, operands: list[Any], out: object, wait: bool, /) -> Any: ...

# The label of each axis of each operand, and the output's rank: it has the labels below that, in order.
def label_axes(equation: str, shapes: Sequence[Sequence[int]]) -> tuple[list[list[int]], int]: ...
def order(
    equation: str,
    shapes: Sequence[Sequence[int]],
    *,
    dtype: str = "f64",
    path: Sequence[Sequence[int]] | None = None,
    max_bytes: int | None = None,
) -> Order: ...

# A capsule with the function that XLA calls.
def xla_handler(on_gpu: bool) -> object: ...
