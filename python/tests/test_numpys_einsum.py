"""NumPy's own tests of `einsum`, from the installed NumPy, with ours in its place."""

import itertools

import anystride
import numpy as np
import pytest
from libraries import DTYPES

theirs = pytest.importorskip("numpy._core.tests.test_einsum")

#: The tests that ask for something that ours does not do, and what that is.
LEFT_OUT = {
    "test_einsum_views": "a view of the operand",
    "test_output_order": "a result in neither C nor Fortran order",
    "test_subscript_range": "a limit of 52 labels",
}


def casts_an_input(given, keywords):
    """Whether NumPy would convert an operand to a dtype that does not hold it."""
    out = keywords.get("out")
    asked = [x for x in (keywords.get("dtype"), getattr(out, "dtype", None)) if x is not None]
    operands = [x for x in given if isinstance(x, np.ndarray)]
    return len(set(map(np.dtype, asked))) > 1 or any(not np.can_cast(x.dtype, to) for x in operands for to in asked)


def calls():
    """Each test, once for each combination of its parameters."""
    functions = [x for name, x in vars(theirs).items() if name.startswith("test_")]
    methods = [getattr(theirs.TestEinsum(), name) for name in vars(theirs.TestEinsum) if name.startswith("test_")]
    for test in functions + methods:
        marks = [mark.args for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
        for values in itertools.product(*(choices for _, choices in marks)):
            arguments = {name: value for (name, _), value in zip(marks, values)}
            words = [test.__name__, *(getattr(value, "__name__", str(value)) for value in values)]
            yield pytest.param(test, arguments, id="-".join(words))


@pytest.mark.parametrize(("test", "arguments"), [call for call in calls() if call.values[0].__name__ not in LEFT_OUT])
def test_numpys_test_passes(test, arguments, monkeypatch):
    numpys, ours = np.einsum, []

    def einsum(*given, **keywords):
        # Many tests have a few calls with dtypes that we lack, or with NumPy's casts. Those stay with NumPy.
        arrays = [x for x in (*given, keywords.get("out")) if isinstance(x, np.ndarray)]
        dtypes = {x.dtype for x in arrays}
        if not dtypes <= set(DTYPES) or casts_an_input(given, keywords):
            return numpys(*given, **keywords)
        ours.append(given)
        return anystride.einsum(*given, **keywords)

    if "einsum_fn" in arguments:
        ours.append(anystride.einsum if arguments["einsum_fn"] is numpys else anystride.einsum_path)
        arguments = {**arguments, "einsum_fn": ours[0]}
    monkeypatch.setattr(np, "einsum", einsum)
    # Our errors have their own words.
    monkeypatch.setattr(theirs, "assert_raises_regex", lambda error, _, *call: theirs.assert_raises(error, *call))
    test(**arguments)
    if not ours:
        pytest.skip("all its calls have dtypes that we lack, or casts")
