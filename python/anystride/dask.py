"""Products of Dask arrays with NumPy or CuPy chunks, each block on anystride's kernels.

The functions only build a graph. Partial sums keep the accumulator's dtype until the last step, and are added a few at
a time, so no task needs more than a few blocks of memory. Every worker must have anystride installed.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy
from dask.array.utils import meta_from_array

from . import _einsum, _maps, _native
from ._dtypes import FACTS, INTEGER, intermediate, name_of, numpy_dtype, result_of
from ._equation import Terms, in_pairs, matmul_equation, spell_out, split_arguments
from ._tensordot import Axes, tensordot_equation
from ._types import Array, Conj, DType, Optimize, Precision

__all__ = ["einsum", "matmul", "tensordot"]

#: How many partial sums one task adds: more make a shallower tree, and need more memory at once.
_FAN_IN = 4


def einsum(
    equation: Any,
    *operands: Array,
    precision: Precision = "full",
    dtype: DType = None,
    conj: Conj = None,
    optimize: Optimize = True,
) -> Array:
    """`anystride.einsum` for Dask arrays. Three or more operands are contracted in pairs, in a good order.

    >>> x = dask.array.arange(4, chunks=2)
    >>> einsum("i,j->j", x, x).compute().tolist()
    [0, 6, 12, 18]
    """
    equation, operands = split_arguments(equation, operands)
    arrays = _as_dask("einsum", operands)
    terms = spell_out(equation, [x.shape for x in arrays])
    # A call on single elements checks the dtypes and the options.
    single = [numpy.zeros((), x.dtype) for x in arrays]
    result = _einsum.einsum("," * (len(single) - 1), *single, precision=precision, dtype=dtype, casting="unsafe").dtype
    flags, own = _native.flags("einsum", conj, len(arrays)), result_of(name_of(x.dtype) for x in arrays)
    widest = _holding_both(FACTS[own].accumulator, FACTS[name_of(result)].accumulator)
    if FACTS[own].real != "f32" and precision == "tf32":  # It is not for the intermediates of half types.
        precision = "full"

    def contract(step: Terms, pair: list[tuple[Any, bool]], is_last: bool) -> tuple[Any, bool]:
        factors = [_Factor(labels, *operand) for labels, operand in zip(step.inputs, pair)]
        wide = numpy_dtype(intermediate(widest, [name_of(x.dtype) for x, _ in pair]))
        return _contract(factors, step.output, wide, result if is_last else wide, precision), False

    path = _einsum.given_path(optimize, equation, [x.shape for x in arrays])
    terms, arrays = _without_broadcast_axes(terms, arrays)
    return in_pairs(terms, list(zip(arrays, flags)), [x.shape for x in arrays], path, contract)[0]


def matmul(a: Array, b: Array, *, precision: Precision = "full", dtype: DType = None, conj: Conj = None) -> Array:
    """`anystride.matmul` for Dask arrays.

    >>> x = dask.array.ones((2, 6), chunks=2)
    >>> matmul(x, x.T).compute().tolist()
    [[6.0, 6.0], [6.0, 6.0]]
    """
    a, b = _as_dask("matmul", (a, b))
    return einsum(matmul_equation(a.shape, b.shape), a, b, precision=precision, dtype=dtype, conj=conj)


def tensordot(
    a: Array, b: Array, axes: Axes = 2, *, precision: Precision = "full", dtype: DType = None, conj: Conj = None
) -> Array:
    """`anystride.tensordot` for Dask arrays.

    >>> x = dask.array.ones((4, 6), chunks=2)
    >>> tensordot(x, x).compute().item()
    24.0
    """
    a, b = _as_dask("tensordot", (a, b))
    return einsum(tensordot_equation(a.shape, b.shape, axes), a, b, precision=precision, dtype=dtype, conj=conj)


class _Factor(NamedTuple):
    labels: str
    array: Any
    is_conjugated: bool


def _holding_both(one: str, other: str) -> str:
    """The accumulator for two others. Those of integers wrap, so their signs do not count."""
    if FACTS[one].kind == FACTS[other].kind == INTEGER:
        return max(one, other, key=lambda name: FACTS[name].bits)
    return result_of([one, other])


def _as_dask(name: str, operands: Sequence[Any]) -> list[Any]:
    arrays = [dask.array.asarray(x) for x in operands]
    if any(math.isnan(extent) for x in arrays for extent in x.shape):
        raise ValueError(f"{name}: an operand's chunk sizes are unknown; call its compute_chunk_sizes() first")
    return arrays


def _distinct(factors: Sequence[_Factor]) -> str:
    return "".join(dict.fromkeys(label for factor in factors for label in factor.labels))


def _without_broadcast_axes(terms: Terms, arrays: Sequence[Any]) -> tuple[Terms, list[Any]]:
    """Drops each axis of extent 1 whose label has another extent in another operand."""
    extents = terms.extents(x.shape for x in arrays)
    inputs, views = [], []
    for labels, x in zip(terms.inputs, arrays):
        full = [extent == extents[label] for label, extent in zip(labels, x.shape)]
        views.append(x if all(full) else x[tuple(slice(None) if keep else 0 for keep in full)])
        inputs.append("".join(label for label, keep in zip(labels, full) if keep))
    return Terms(tuple(inputs), terms.output), views


def _contract(factors: Sequence[_Factor], output: str, wide: Any, result: Any, precision: Precision) -> Any:
    """One task for each combination of blocks, then a tree of sums along each summed label that has several."""
    chunks, arrays = dask.array.unify_chunks(*(item for f in factors for item in (_with_square_diagonals(f), f.labels)))
    summed = "".join(label for label in _distinct(factors) if label not in output)
    # A block narrows its own sum only if that is the whole sum, of factors that are not intermediates.
    whole = all(len(chunks[label]) == 1 for label in summed) and all(x.dtype == result for x in arrays)
    dtype = result if whole else wide

    def meta(rank: int, dtype: Any) -> Any:
        return meta_from_array(_deepest(arrays), ndim=rank, dtype=dtype)

    # Each summed label stays as an axis with one element for each of its blocks.
    equation = str(Terms(tuple(f.labels for f in factors), output))
    sums = dask.array.blockwise(
        partial(_multiply, equation, len(summed), precision, dtype, tuple(f.is_conjugated for f in factors)),
        output + summed,
        *(item for factor, x in zip(factors, arrays) for item in (x, factor.labels)),
        adjust_chunks=dict.fromkeys(summed, 1),
        align_arrays=False,
        token="anystride-product",
        meta=meta(len(output + summed), dtype),
    )
    for _ in summed:
        if sums.numblocks[-1] == 1:
            sums = sums[..., 0]
            continue
        sums = dask.array.reduction(
            sums,
            _unchanged,
            _add,
            axis=-1,
            dtype=dtype,
            split_every=_FAN_IN,
            concatenate=False,
            name="anystride-sum",
            meta=meta(sums.ndim - 1, dtype),
        )
    if dtype == result:
        return sums
    return sums.map_blocks(partial(_maps.copy, dtype=result), token="anystride-narrow", meta=meta(sums.ndim, result))


def _with_square_diagonals(factor: _Factor) -> Any:
    """The array, with the same chunks along axes that share a label."""
    chunks = dict(zip(factor.labels, factor.array.chunks))
    return factor.array.rechunk(tuple(chunks[label] for label in factor.labels))


def _deepest(arrays: Sequence[Any]) -> Any:
    """The array of the highest rank. A 0-d array's chunk may be a scalar, which does not tell its library."""
    return max(arrays, key=lambda x: x.ndim)


def _multiply(equation: str, spare_axes: int, precision: Precision, dtype: Any, conj: Conj, *blocks: Any) -> Any:
    product = _einsum.einsum(equation, *blocks, precision=precision, dtype=dtype, conj=conj, casting="unsafe")
    return product.reshape(product.shape + (1,) * spare_axes)


def _unchanged(block: Any, axis: Any, keepdims: bool) -> Any:
    return block


def _add(blocks: Any, axis: Any, keepdims: bool) -> Any:
    """Adds into a new array: Dask may give the same inputs to the task again after a worker is lost."""
    first, *rest = blocks if isinstance(blocks, list) else [blocks]
    total = first
    for block in rest:
        total = _maps.add(total, block, out=None if total is first else total)
    return total if keepdims else total[..., 0]
