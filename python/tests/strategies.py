"""Random equations and layouts for hypothesis."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st


class Equation(NamedTuple):
    text: str
    shapes: list


@st.composite
def equations(draw, most_operands=4, least_extent=0):
    """Equations that NumPy accepts, with diagonals, lone labels, ellipses, broadcasts and implicit outputs."""
    extent = st.sampled_from([2, 3, 1, 4, 2, 3, 5, least_extent])
    extents = {label: draw(extent) for label in "abcXY"}
    batch = draw(st.lists(extent, max_size=2))
    terms, shapes = [], []
    for _ in range(draw(st.sampled_from([2, 1, 2, 3, 4][: most_operands + 1]))):
        labels = draw(st.lists(st.sampled_from("abcXY"), max_size=3))
        own = {label: draw(st.sampled_from([extents[label]] * 5 + [1])) for label in dict.fromkeys(labels)}
        shape = [own[label] for label in labels]
        if batch and draw(st.booleans()):
            position = draw(st.integers(0, len(labels)))
            covered = batch[draw(st.integers(0, len(batch))) :]
            shape[position:position] = [draw(st.sampled_from([n, n, 1])) for n in covered]
            labels.insert(position, "...")
        terms.append(labels)
        shapes.append(tuple(shape))
    text = ",".join("".join(term) for term in terms)
    if draw(st.integers(0, 4)):
        used = draw(st.permutations(sorted({label for term in terms for label in term})))
        text += "->" + "".join(label for label in used if label == "..." or draw(st.booleans()))
    return Equation(text, shapes)


class Layout(NamedTuple):
    """Where a view lies in a buffer of `size` elements."""

    shape: tuple
    strides: tuple
    offset: int
    size: int


@st.composite
def layouts(draw, shape, writable=False):
    """Permuted, stepped, padded and reversed layouts, and for inputs broadcast ones."""
    strides, span = [0] * len(shape), 1
    for axis in draw(st.permutations(range(len(shape)))):
        if writable or draw(st.integers(0, 7)):
            stride = span * draw(st.sampled_from([1, 1, 2])) + draw(st.sampled_from([0, 0, 1]))
            span += stride * max(shape[axis] - 1, 0)
            strides[axis] = stride * draw(st.sampled_from([1, 1, -1]))
    slack = draw(st.integers(0, 3))
    offset = slack + sum(-stride * max(extent - 1, 0) for stride, extent in zip(strides, shape) if stride < 0)
    return Layout(tuple(shape), tuple(strides), offset, slack + span + 1)


def small_integers(seed, size, dtype):
    """Values whose products and sums are exact in every accumulator, so that results compare bit for bit."""
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    values = rng.integers(0 if kind in "ub" else -2, 3, size)
    return np.asarray(values + 1j * rng.integers(-2, 3, size) if kind == "c" else values).astype(dtype)
