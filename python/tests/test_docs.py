"""The examples in the docstrings and in the manual run as they are written."""

import doctest
import importlib
from pathlib import Path

import pytest

MODULES = [
    *("_einsum", "_equation", "_grouped", "_maps", "_products", "_scaled", "_tensordot", "_threads", "dask"),
    *("jax._functions", "torch._functions", "_switch"),
]


@pytest.mark.parametrize("name", MODULES)
def test_the_docstrings_examples_run(name):
    outcome = doctest.testmod(importlib.import_module(f"anystride.{name}"))
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", ["einsum.md", "gradients.md", "python.md"])
def test_the_manuals_examples_run(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text().replace("```", "")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, None, 0))
    assert outcome.attempted and not outcome.failed
