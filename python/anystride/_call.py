"""Takes one call's arrays to the compiled module, and its result back."""

import sys
from collections.abc import Sequence
from typing import Any

from ._dtypes import ACCUMULATORS, name_of
from ._libraries import BY_TYPE
from ._libraries.base import Library
from ._libraries.interface import CudaArray, read_interface
from ._native import Request, compute

_PYTHON_NUMBERS = (bool, int, float)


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
        return run(request, _as_arrays(request, operands, None), None)

    lent, wait = [], library.waits
    for x in operands:
        owner = BY_TYPE[type(x)]
        if owner is library:
            lent.append(library.lend(x))
        elif owner is None:
            return run(request, _as_arrays(request, operands, out), out)
        else:
            lent.append(owner.lend_as_guest(x, library.stream_of(lead)))
            wait = True

    if out is None:
        return compute(library.home, request, lead, lent, None, wait)
    stand_in = library.stand_in(out)
    text = compute(library.home, request, lead, lent, library.lend_output(out if stand_in is None else stand_in), wait)
    if text is not None:  # The request was only to explain.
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


def _as_arrays(request: Request, operands: Sequence[Any], out: Any) -> list[Any]:
    """Converts as NumPy 2 does: a Python number takes the dtype of the arrays beside it, if it is of their kind."""
    converted = [x if type(x) in _PYTHON_NUMBERS else as_array(x)[0] for x in operands]
    arrays = [x for x in converted if type(x) not in _PYTHON_NUMBERS]
    if not arrays:
        import numpy

        return [numpy.asarray(x, numpy.result_type(*converted)) for x in converted]
    models = [arrays[0]] * len(converted)
    if (at := request.addend_at) is not None:
        # An addend may be wider than the factors, so it is no model for them, nor they for it if the result is wide.
        if type(converted[at]) in _PYTHON_NUMBERS:
            models[at] = _as_wide_as_result(arrays[0], request.dtype, out)
        elif at == 0 and len(arrays) > 1:
            models = [arrays[1]] * len(converted)
    return [_number_beside(model, x) if type(x) in _PYTHON_NUMBERS else x for model, x in zip(models, converted)]


def _as_wide_as_result(factor: Any, dtype: str | None, out: Any) -> Any:
    """An array beside `factor` with the accumulator's dtype if the result has that, and otherwise `factor`."""
    try:
        wide = ACCUMULATORS[name_of(factor.dtype)]
        result = dtype if out is None else name_of(out.dtype)
    except (AttributeError, TypeError):
        return factor
    return as_array(factor)[1].empty(factor, (), wide)[0] if wide == result else factor


def _number_beside(lead: Any, value: float) -> Any:
    try:
        dtype = name_of(lead.dtype)
    except (AttributeError, TypeError):
        return as_array(value)[0]
    if dtype[0] in "iu":
        bits = int(dtype[1:])
        least = 0 if dtype[0] == "u" else -(1 << bits - 1)
        if isinstance(value, float):
            raise TypeError(f"{value} is a float and the arrays are {dtype}; nothing is promoted, so convert them")
        if not least <= value < least + (1 << bits):
            raise ValueError(f"{value} is out of range for {dtype}, the dtype of the arrays beside it")
    elif isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError(f"an integer of {value.bit_length()} bits is out of range for any dtype")
    return as_array(lead)[1].scalar(lead, value)
