from collections.abc import Callable
from typing import Any, TypeAlias, final

__version__: str

# The name, equation, alpha, beta, activation, precision and dtype.
_Request: TypeAlias = tuple[str, str | None, Any, Any, str | None, str | None, str | None]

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
    ) -> Home: ...

def accumulators() -> list[tuple[str, str]]: ...
def gpu_of(address: int) -> int: ...
def wait_for(gpu: int, stream: int) -> None: ...
def may_overlap_itself(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool: ...
def command(arguments: list[str], /) -> int: ...
def compute(home: Home, request: _Request, lead: Any, operands: list[Any], out: object, wait: bool, /) -> Any: ...
