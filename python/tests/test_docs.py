"""The examples in the docstrings and in the manual run as they are written."""

import doctest
import importlib
from pathlib import Path

import pytest

MODULES = ["_equation", "_maps", "_products", "_switch", "_tensordot", "dask", "torch._einsum", "torch._override"]


@pytest.mark.parametrize("name", MODULES)
def test_the_docstrings_examples_run(name):
    outcome = doctest.testmod(importlib.import_module(f"anystride.{name}"))
    assert outcome.attempted and not outcome.failed


def test_the_manuals_examples_run():
    text = (Path(__file__).parents[2] / "docs/python.md").read_text().replace("```", "")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0))
    assert outcome.attempted and not outcome.failed
