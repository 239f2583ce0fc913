"""Writes einsum equations, and derives some from others. The compiled module reads them, and orders their operands.

All but `spell_out` and `in_pairs` are plain Python, which `torch.compile` can trace.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from . import _native

Factor = TypeVar("Factor")
#: The positions that each step takes out of the list of factors, before it appends their product.
Path = Sequence[Sequence[int]]

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def symbol(number: int) -> str:
    """The label for a number: NumPy's for the first 52, then ideographs and so on. Their order is the numbers'."""
    if number < len(_LETTERS):
        return _LETTERS[number]
    code = 0x4E00 + number
    return chr(code if code < 0xD800 else code + 0x800)  # The surrogates are no characters.


def fresh_labels(how_many: int, taken: str = "") -> str:
    """Labels that are not in `taken`."""
    used = set(taken)
    return "".join([symbol(number) for number in range(how_many + len(used)) if symbol(number) not in used][:how_many])


def split_arguments(first: Any, rest: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The equation and the operands of a call in either of NumPy's forms.

    >>> split_arguments("x", ())
    Traceback (most recent call last):
    ValueError: einsum: there are no operands; it needs at least one
    >>> split_arguments(7, ([..., 0], 8, [0, 1], [1, ...]))
    ('...A,AB->B...', (7, 8))
    """
    if isinstance(first, str | bytes):
        if not rest:
            raise ValueError("einsum: there are no operands; it needs at least one")
        return first if isinstance(first, str) else first.decode(), rest
    if not rest:
        raise ValueError("einsum: it takes an equation string and operands, or operands each followed by its labels")
    arguments = (first, *rest)
    lists = [_numbers(labels) for labels in arguments[1::2] + (arguments[-1:] if len(arguments) % 2 else ())]
    numbers = sorted({label for labels in lists for label in labels if label is not None})
    # Small numbers keep the letters that NumPy's messages give them.
    ranks = numbers if numbers and numbers[-1] < len(_LETTERS) else range(len(numbers))
    symbols = {number: symbol(rank) for number, rank in zip(numbers, ranks)}
    terms = ["".join(["..." if label is None else symbols[label] for label in labels]) for labels in lists]
    count = len(arguments) // 2
    return "->".join([",".join(terms[:count]), *terms[count:]]), arguments[: 2 * count : 2]


def _numbers(labels: Any) -> list[int | None]:
    """A list of labels, with `None` for an ellipsis."""
    try:
        numbers = [None if label is Ellipsis else operator.index(label) for label in labels]
    except TypeError:
        raise TypeError(
            "einsum: the equation must be a string like 'ik,kj->ij'; without one, each operand is followed by a list "
            "of integers and ellipses"
        ) from None
    if any(number is not None and number < 0 for number in numbers):
        raise ValueError(f"einsum: the labels {labels} must not be negative")
    return numbers


class Terms(NamedTuple):
    """An equation with no ellipsis and nothing implicit: one label for each axis."""

    inputs: tuple[str, ...]
    output: str

    def __str__(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    def extents(self, shapes: Iterable[Sequence[Any]]) -> dict[str, Any]:
        """The extent to which each label broadcasts. They may be symbolic."""
        extents: dict[str, Any] = {}
        for term, shape in zip(self.inputs, shapes):
            for label, extent in zip(term, shape):
                if label not in extents or not is_one(extent):
                    extents[label] = extent
        return extents

    def shape(self, shapes: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
        """The result's shape."""
        extents = self.extents(shapes)
        return tuple(extents[label] for label in self.output)

    def mapped(self, axes: Sequence[int | None]) -> "Terms":
        """With one more label, which the operands have at these axes, if at all, and which leads the output."""
        label = fresh_labels(1, taken="".join(self.inputs))
        inputs = [term if at is None else term[:at] + label + term[at:] for term, at in zip(self.inputs, axes)]
        return Terms(tuple(inputs), label + self.output)

    def gradient(self, index: int, shape: Sequence[Any]) -> "Gradient":
        """How the gradient of the operand with this index and shape is made."""
        term = self.inputs[index]
        inputs = (*self.inputs[:index], self.output, *self.inputs[index + 1 :])
        known = set("".join(inputs))
        # An axis of extent 1 was broadcast, so it is summed. Along one that only this operand has, the value repeats.
        kept = [term.index(label) == at and label in known and not is_one(shape[at]) for at, label in enumerate(term)]
        return Gradient(
            Terms(inputs, "".join(label for label, keep in zip(term, kept) if keep)),
            tuple(slice(None) if keep else None for keep in kept),
            [(term.index(label), at) for at, label in enumerate(term) if term.index(label) != at],
        )


class Gradient(NamedTuple):
    #: An einsum of the operands, with the result's gradient in the place of the one whose gradient this is.
    terms: Terms
    #: The index that gives its result that operand's rank, so that it broadcasts to that operand's shape.
    spread: tuple[slice | None, ...]
    #: The pairs of axes that share a label. The gradient is zero wherever their indices differ.
    diagonals: list[tuple[int, int]]


def is_one(extent: Any) -> bool:
    """Whether an extent is 1 for certain. Comparing a symbolic one would fix its value."""
    return isinstance(extent, int) and extent == 1


def spell_out(equation: str, shapes: Sequence[Sequence[int]]) -> Terms:
    """Checks an equation against its operands' shapes, and gives it in labels of its own.

    >>> str(spell_out("...ij,...j", [(2, 3, 4, 5), (3, 5)]))
    'ABCD,BD->ABC'
    """
    inputs, rank = _native.label_axes(equation, shapes)
    return Terms(tuple("".join(map(symbol, labels)) for labels in inputs), "".join(map(symbol, range(rank))))


def in_pairs(
    terms: Terms,
    operands: Sequence[Factor],
    shapes: Sequence[Sequence[int]],
    path: Path | None,
    contract: Callable[[Terms, list[Factor], bool], Factor],
) -> Factor:
    """Contracts a network pair by pair. `contract` is also told whether its product is the last."""
    *early, _ = _native.order(str(terms), shapes, path=path).path
    labels, factors = list(terms.inputs), list(operands)
    for step in early:
        pair = tuple(labels.pop(at) for at in reversed(step))
        needed = terms.output + "".join(labels)
        labels.append("".join(label for label in dict.fromkeys("".join(pair)) if label in needed))
        factors.append(contract(Terms(pair, labels[-1]), [factors.pop(at) for at in reversed(step)], False))
    return contract(Terms(tuple(labels), terms.output), factors, True)


def matmul_equation(a: Sequence[int], b: Sequence[int]) -> str:
    """The einsum equation of a `matmul` of operands with these shapes."""
    if not a or not b or a[-1] != b[max(len(b) - 2, 0)]:
        raise ValueError(
            f"matmul: a is {list(a)} and b is {list(b)}; a's last extent must equal b's last but one, or b's only one"
        )
    m, n = "m" * (len(a) > 1), "n" * (len(b) > 1)
    return f"...{m}k,...k{n}->...{m}{n}"


def matmul_equation_along(a: Sequence[int], b: Sequence[int], axes: Any) -> str:
    """The same with NumPy's `axes`: the positions of the matrices' axes in `a`, in `b` and in the result.

    >>> matmul_equation_along((2, 3, 9), (3, 4), [(0, 1), (0, 1), (2, 0)])
    'mkA,kn->nAm'
    """
    if not isinstance(axes, list | tuple) or len(axes) != 3:
        raise TypeError(f"matmul: axes is {axes!r}; it must list the axes of a, of b and of the result")
    m, n = "m" * (len(a) > 1), "n" * (len(b) > 1)
    batch = fresh_labels(max(len(a), len(b), 2) - 2, taken="mnk")
    terms = []
    for own, rank, given in zip((m + "k", "k" + n, m + n), (len(a), len(b), len(batch + m + n)), axes):
        places = positions("matmul", given, rank)
        if len(places) != len(own):
            raise ValueError(f"matmul: axes has {given!r} for an array of {rank} axes; it must name {len(own)}")
        others = iter(batch[len(batch) - (rank - len(own)) :])
        terms.append("".join(own[places.index(axis)] if axis in places else next(others) for axis in range(rank)))
    if a[terms[0].index("k")] != b[terms[1].index("k")]:
        raise ValueError(f"matmul: a is {list(a)} and b is {list(b)}; with the axes {axes}, the summed extents differ")
    return f"{terms[0]},{terms[1]}->{terms[2]}"


def positions(name: str, axes: Any, rank: int) -> list[int]:
    """One axis or several, which may count from the end, as distinct positions among so many."""
    given = [operator.index(axis) for axis in (axes if hasattr(axes, "__len__") else [axes])]
    if not all(-rank <= axis < rank for axis in given) or len({axis % rank for axis in given}) != len(given):
        raise ValueError(f"{name}: the axes {given} must be distinct axes of an array that has {rank}")
    return [axis % rank for axis in given]


def linear_equation(x: Sequence[int], weight: Sequence[int]) -> str:
    """The einsum equation of a linear layer on operands with these shapes."""
    if not x or len(weight) not in (1, 2) or x[-1] != weight[-1]:
        raise ValueError(
            f"linear: x is {list(x)} and weight is {list(weight)}; they must be [..., k] and [n, k] or [k]"
        )
    return "...k,nk->...n" if len(weight) == 2 else "...k,k->..."
