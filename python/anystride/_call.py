"""Takes one call's arrays to the compiled module, and its result back."""

import sys
from collections.abc import Sequence
from typing import Any

from ._dtypes import FACTS, FLOAT, INTEGER, name_of, result_of
from ._libraries import BY_TYPE
from ._libraries.base import Library
from ._libraries.interface import CudaArray, read_interface
from ._native import Request, compute

#: A dtype of the kind of each of Python's numbers.
_NUMBERS = {bool: "bool", int: "i64", float: "f64", complex: "c128"}


def run(request: Request, operands: Sequence[Any], out: Any) -> Any:
    """Runs a request in the library of `out`, or else of the first operand that is not a Python number."""
    lead = operands[0] if out is None else out
    if type(lead) is CudaArray and out is None:
        lead = next((x for x in operands if type(x) is not CudaArray), lead)
    library = BY_TYPE[type(lead)]
    if library is None:
        if (target := read_interface(out)) is not None:
            result = run(request, operands, target)
            return out if result is target else result
        if out is not None:
            raise TypeError(f"{request.operation}: out is a {type(out).__name__}; it must be an array")
        return run(request, as_arrays(request, operands, None), None)

    if out is None and library.shortcut and (result := library.shortcut.attempt(request, tuple(operands))) is not None:
        return result

    lent, wait = [], library.waits
    for x in operands:
        owner = BY_TYPE[type(x)]
        if owner is library:
            lent.append(library.lend(x))
        elif owner is None:
            return run(request, as_arrays(request, operands, out), out)
        else:
            lent.append(owner.lend_as_guest(x, library.stream_of(lead)))
            wait = True

    if out is None:
        return compute(library.home, request, lead, lent, None, wait)
    stand_in = library.stand_in(out)
    text = compute(library.home, request, lead, lent, library.lend_output(out if stand_in is None else stand_in), wait)
    if text is not None:  # The request was only a question.
        return text
    if stand_in is not None:
        out[...] = stand_in
    return out


def as_array(x: Any) -> tuple[Any, Library]:
    """An array, or what NumPy makes of anything else on the host, and its library."""
    library = BY_TYPE[type(x)]
    if library is None:
        import numpy

        return as_array(read_interface(x) or numpy.asarray(x))
    return x, library


def as_arrays(request: Request, operands: Sequence[Any], out: Any) -> list[Any]:
    """Converts as NumPy 2 does: a Python number takes the dtype of the arrays beside it, raised to its own kind."""
    converted = [x if type(x) in _NUMBERS else as_array(x)[0] for x in operands]
    arrays = [x for x in converted if type(x) not in _NUMBERS]
    if len(arrays) == len(converted):
        return converted
    if not arrays:
        import numpy

        return [numpy.asarray(x, numpy.result_type(*converted)) for x in converted]
    addend_at = None if request.addend_at is None else request.addend_at % len(converted)
    models = [x for at, x in enumerate(converted) if at != addend_at and type(x) not in _NUMBERS] or arrays
    if not all(hasattr(x, "dtype") for x in models):
        return [as_array(x)[0] for x in converted]
    # All the numbers count first, so that 300 and 0.5 go together beside int8.
    numbers = {at: x for at, x in enumerate(converted) if type(x) in _NUMBERS}
    own = result_of([name_of(x.dtype) for x in models], *(_NUMBERS[type(x)] for x in numbers.values()))
    for at, value in numbers.items():
        dtype = own
        # An addend joins the sum before it is narrowed, so it must be as precise as the output.
        if at == addend_at and (output := name_of(out.dtype) if hasattr(out, "dtype") else request.dtype):
            dtype = max(own, output, key=lambda name: (FACTS[name].kind, FACTS[name].bits))
        converted[at] = _number_beside(models[0], value, dtype if type(value) is complex else FACTS[dtype].real)
    return converted


def _number_beside(lead: Any, value: Any, dtype: str) -> Any:
    if FACTS[dtype].kind == INTEGER:
        bits = FACTS[dtype].bits
        least = 0 if dtype[0] == "u" else -(1 << bits - 1)
        if not least <= value < least + (1 << bits):
            raise ValueError(f"{value} is out of range for {dtype}, the dtype of the arrays beside it")
    elif isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError(f"an integer of {value.bit_length()} bits is out of range for any dtype")
    return as_array(lead)[1].scalar(lead, float(value) if FACTS[dtype].kind == FLOAT else value, dtype)
