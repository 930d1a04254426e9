"""The examples in the public docstrings run, and give what they show."""

import doctest

import pytest

import annoshift


@pytest.mark.parametrize("name", sorted(set(annoshift.__all__) - {"InputError"}))
def test_a_public_names_examples(name):
    (examples,) = doctest.DocTestFinder(recurse=False).find(getattr(annoshift, name), globs={})
    outcome = doctest.DocTestRunner().run(examples)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
