"""What must not change the answer."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from annoshift import Domain, diagnose
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, draw

quick = settings(derandomize=True, max_examples=8, deadline=None)


def interval(result):
    return result.annotation.low, result.annotation.high


@cache
def example():
    rng = np.random.default_rng(5)
    a, b = draw(REFERENCE, 500, rng), draw(Scenario(threshold=-0.5), 400, rng)
    return a, b, diagnose(a, b, label="label")


@quick
@given(st.integers(0, 1000))
def test_row_and_column_order(seed):
    a, b, expected = example()
    shuffled = a.sample(frac=1, random_state=seed), b.sample(frac=1, random_state=seed).iloc[:, ::-1]
    assert diagnose(*shuffled, label="label").evidence == expected.evidence


@quick
@given(st.floats(-6, 6), st.floats(-100, 100))
def test_a_columns_unit(log_factor, origin):
    *tables, expected = example()
    rescaled = (table.assign(relevant=(table["relevant"] + origin) * 10**log_factor) for table in tables)
    assert interval(diagnose(*rescaled, label="label")) == approx(interval(expected), abs=1e-4)


def test_renamed_labels():
    *tables, expected = example()
    named = (table.assign(label=np.where(table["label"], "yes", "no")) for table in tables)
    assert interval(diagnose(*named, label="label")) == interval(expected)


def test_arrays_equal_frames():
    *tables, expected = example()
    domains = (Domain(t[["nuisance", "relevant"]].to_numpy(), t["label"].to_numpy()) for t in tables)
    assert diagnose(*domains).evidence == expected.evidence


def test_the_seed_moves_only_the_folds():
    a, b, expected = example()
    other = interval(diagnose(a, b, label="label", seed=1))
    assert other != interval(expected)
    assert other == approx(interval(expected), abs=0.01)


@pytest.mark.parametrize("name", THESIS_SCENARIOS)
def test_swapping_the_domains_mirrors_the_gap(pair, name):
    a, b = pair(THESIS_SCENARIOS[name], 4000)
    there, back = diagnose(a, b, label="label"), diagnose(b, a, label="label")
    assert (back.verdict, back.annotation.status) == (there.verdict, there.annotation.status)
    assert back.annotation.kind == {"higher": "lower", None: None}[there.annotation.kind]
    if there.verdict in ("annotation", "no_shift"):  # with another case mix, the gap is that of other cases
        assert interval(back) == approx((-there.annotation.high, -there.annotation.low), abs=0.01)
