"""Real sites whose labels follow one rule, and the benchmark that is made of them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from annoshift import diagnose
from benchmarks.sites import summary
from benchmarks.sites.pairs import Design, labels, pairs_in
from benchmarks.sites.trial import trial


@pytest.mark.parametrize(
    "options", [{}, {"case_mix": "Age,Gender,Poverty,Diabetes"}, {"same_instruments": True}]
)
def test_an_unrecorded_height_is_no_gap_in_obesity(shared, options):
    result = diagnose(shared / "sites/body_mass.csv", domain="site", label="value", cut=30, **options)
    assert result.evidence.gap.model.low > 0.08 or result.evidence.gap.model.high < -0.08
    assert result.annotation.status != "detected" and result.bounds.low < 0 < result.bounds.high
    assert "measures differently" not in str(result)


def test_a_part_of_the_benchmark(shared):
    pairs = pairs_in(shared / "sites")[::3]
    runs = [trial(pairs, Design(gap), 11, k) for k in range(len(pairs)) for gap in (0, 0.2)]
    runs = pd.DataFrame(list(filter(None, runs)))
    assert runs["given"].all() and runs["holds"].mean() >= 0.9
    assert runs["false_claim"].sum() <= 1 and runs["found"].mean() >= 0.6


@pytest.mark.parametrize(("kind", "size"), [("binary", 0.15), ("grades", 0.45), ("continuous", 0.375)])
def test_the_planted_gap(rng, kind, size):
    a, b = rng.normal(size=2000), rng.normal(0.3, 1, 2000)
    _, agreeing, by_a = labels(a, b, kind, 0)
    assert (agreeing == by_a).all()
    _, moved, same = labels(a, b, kind, -0.15)
    assert (same == by_a).all() and np.mean(moved - by_a) == approx(-size, abs=0.005)
    assert labels(a > 1, b > 1.5, kind, 0.15) is None


def test_the_benchmarks_intervals_resample_tables():
    """Ten tables of 20 pairs that fail together are ten observations, and not 200."""
    runs = {str(k): [{"holds": k > 2}] * 20 for k in range(10)}
    found = summary.figure(runs, "holds")
    assert (found.value, found.low, found.high) == approx((0.7, 0.4, 0.95), abs=0.051)
    assert len(list(summary.missed({summary.HELD_OUT: runs}))) == 1
