"""`einsum` with NumPy's arguments, and the functions that say how it would run."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

from . import _native
from ._call import as_array, run
from ._dtypes import name_of, numpy_dtype, result_of
from ._equation import Path, spell_out, split_arguments
from ._native import Request
from ._types import Activation, Array, Conj, DType, Optimize, Precision, Scalar

#: NumPy's and opt_einsum's names for their searches. All get ours.
_SEARCHES = (
    *("greedy", "optimal", "auto", "auto-hq", "dp", "dynamic-programming", "eager", "opportunistic"),
    *("branch-all", "branch-2", "branch-1", "random-greedy", "random-greedy-128"),
)
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def einsum(
    equation: Any = None,
    *operands: Array,
    out: Array = None,
    alpha: Scalar = 1,
    addend: Array = None,
    beta: Scalar = 1,
    activation: Activation | None = None,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
    optimize: Optimize = True,
    max_bytes: int | None = None,
    order: Literal["C", "F", "A", "K"] | None = "C",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "same_kind",
) -> Array:
    """`beta * addend + alpha * numpy.einsum(equation, *operands)`, always as a new array or in `out`.

    Without an equation, each operand is followed by a list of its labels, and the output's may come last. Unlike in
    NumPy, an ellipsis that is left out of the output is summed.

    optimize
        A path, as NumPy or opt_einsum writes it. With any of their other values the order is searched for.
    max_bytes
        Bounds the intermediates that live at once, by cutting labels into slices.
    order
        "C" or "F". "A" and "K" give "F" if every operand is in Fortran order.
    casting
        Refuses an output to which NumPy would not cast the result's dtype under this rule.

    >>> einsum("ik,jk->ij", [[1, 2], [3, 4]], [[1, 0], [1, 1]], addend=100).tolist()
    [[101, 103], [103, 107]]
    >>> einsum([[1, 2], [3, 4]], [0, 300], [1, 1], [300], [0]).tolist()
    [3, 7]
    """
    return _einsum(
        False, equation, operands, out, alpha, addend, beta, activation, precision, dtype, conj, optimize, max_bytes,
        order, casting,
    )  # fmt: skip


def explain(equation: Any, *operands: Array, **keywords: Any) -> str:
    """How `einsum` would run with these arguments: its order, plans, copies and peak memory. The text may change.

    >>> print(explain("ij,jk,k", [[1, 2]] * 9, [[1, 2], [3, 4]], [1, 1]))  # doctest: +ELLIPSIS
    einsum of ...
    1. contract operand 1 with operand 2 into a temporary i64 [2]: ...
    """
    if unknown := keywords.keys() - einsum.__kwdefaults__.keys():  # type: ignore[union-attr]
        raise TypeError(f"explain: einsum has no keyword {min(unknown)!r}")
    return str(_einsum(True, equation, operands, **{**einsum.__kwdefaults__, **keywords}))  # type: ignore[dict-item]


def einsum_path(
    equation: Any = None, *operands: Array, optimize: Optimize = True, max_bytes: int | None = None
) -> tuple[list[Any], str]:
    """The path that `einsum` would take, in NumPy's form, and a description of it.

    Only the operands' shapes are read, and a tuple of integers stands for a float64 array of that shape.

    >>> einsum_path("ij,jk,k->i", (100, 100), (100, 100), (100,))[0]
    ['einsum_path', (1, 2), (0, 1)]
    """
    equation, operands = split_arguments(equation, operands)
    shapes = [x if _is_shape(x) else _shape_of(x) for x in operands]
    # The dtype counts only for the bytes, so one that we lack is taken as wide.
    try:
        dtype = result_of([name_of(x.dtype) for x in operands if hasattr(x, "dtype")] or ["f64"])
    except TypeError:
        dtype = "f64"
    path = None if isinstance(optimize, bool) else given_path(optimize, equation, shapes)
    found = _native.order(equation, shapes, dtype=dtype, path=path, max_bytes=max_bytes)
    return ["einsum_path", *map(tuple, found.path)], found.description


def _einsum(
    explains: bool,
    equation: Any,
    operands: tuple[Array, ...],
    out: Array,
    alpha: Scalar,
    addend: Array,
    beta: Scalar,
    activation: Activation | None,
    precision: Precision,
    dtype: DType,
    conj: Conj,
    optimize: Optimize,
    max_bytes: int | None,
    order: Any,
    casting: str,
) -> Any:
    equation, operands = split_arguments(equation, operands)
    dtype = None if dtype is None else name_of(dtype)
    arrays, plus = (operands, False) if addend is None else ((*operands, addend), True)
    given_beta = None if addend is None and beta == 1 else beta
    if casting not in _CASTINGS:
        raise ValueError(f"einsum: casting is {casting!r}; it must be one of {', '.join(map(repr, _CASTINGS))}")
    output = name_of(out.dtype) if hasattr(out, "dtype") else dtype
    # The compiled module keeps to the rule `same_kind`, except that it counts unsigned integers with the signed.
    if output and casting != "unsafe" and (casting != "same_kind" or output[0] == "u"):
        asked = Request("einsum", equation=equation, plus=plus, alpha=alpha, beta=given_beta, question="dtype")
        _check_cast(run(asked, arrays, None), output, casting)
    column_major = order != "C" and _is_column_major(order, operands) and out is None
    request = Request(
        "einsum",
        equation=equation,
        plus=plus,
        alpha=alpha,
        beta=given_beta,
        activation=activation,
        precision=precision,
        dtype=dtype,
        path=None if optimize is True else given_path(optimize, equation, map(_shape_of, operands)),
        max_bytes=max_bytes,
        conj=conj,
        reversed_axes=column_major,
        question="plan" if explains else None,
    )
    result = run(request, arrays, out)
    if column_major and not explains:
        return as_array(result)[1].transpose(result, tuple(range(result.ndim))[::-1])
    return result


def whole_bytes(max_bytes: Any) -> Any:
    """A bound such as `5e9` as the integer that a framework's graph can hold. What is no bound is refused later."""
    return int(min(max_bytes, 2**62)) if isinstance(max_bytes, int | float) and max_bytes >= 0 else max_bytes


def given_path(optimize: Any, equation: str, shapes: Any) -> Path | None:
    """The path that `optimize` gives, or `None` if it asks for a search. Only an optimizer object needs the shapes."""
    if optimize is None or isinstance(optimize, bool) or (isinstance(optimize, str) and optimize in _SEARCHES):
        return None
    if isinstance(optimize, str):
        raise ValueError(f"einsum: optimize is {optimize!r}; the searches are {', '.join(_SEARCHES)}")
    if callable(optimize):
        shapes = list(shapes)
        terms = spell_out(equation, shapes)
        optimize = optimize([set(term) for term in terms.inputs], set(terms.output), terms.extents(shapes), None)
    try:
        steps = list(optimize)
        if steps and isinstance(steps[0], str):
            if steps[0] != "einsum_path" and len(steps) == 2:  # A search, and NumPy's hint of a size.
                return given_path(steps[0], equation, shapes)
            steps = steps[steps[0] == "einsum_path" :]
        return [[operator.index(position) for position in step] for step in steps]
    except TypeError:
        raise TypeError(f"einsum: optimize is {optimize!r}; it must be a bool, a search's name or a path") from None


def _is_shape(x: Any) -> bool:
    return isinstance(x, tuple) and all(hasattr(extent, "__index__") for extent in x)


def _shape_of(x: Any) -> Sequence[int]:
    return tuple(x.shape if hasattr(x, "shape") else as_array(x)[0].shape)


def _is_column_major(order: Any, operands: Sequence[Array]) -> bool:
    name = "K" if order is None else str(order).upper()
    if name not in ("C", "F", "A", "K"):
        raise ValueError(f"einsum: order is {order!r}; it must be 'C', 'F', 'A' or 'K'")
    return name == "F" or (name != "C" and all(library.is_column_major(x) for x, library in map(as_array, operands)))


def _check_cast(result: str, output: str, casting: Any) -> None:
    import numpy

    source, target = (numpy_dtype("f16" if name == "bf16" else name) for name in (result, output))
    # Neither half type holds the other.
    is_lossy = source == target and casting != "same_kind"
    if result != output and (is_lossy or not numpy.can_cast(source, target, casting)):
        raise TypeError(f"einsum: the result is {result} and the output is {output}, which casting={casting!r} refuses")
