"""Grades, continuous labels, unordered classes, and shifts with no direction."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from annoshift import Domain, diagnose
from benchmarks.verdicts.simulated import Classes, Latent, Site

THRESHOLDS = (-0.8, 0.0, 0.7, 1.4)


def grades(rows=3000, **site):
    return Latent(rows=rows, thresholds=THRESHOLDS, b=Site(**site))


def found(result):
    return {part.name: part.gap.found for part in result.annotation.parts if part.gap and part.gap.found}


def test_one_moved_boundary_is_named(run):
    _, result = run(grades(cuts=(0, -0.4, 0, 0)))
    truth = norm.cdf(0) - norm.cdf(-0.4)
    gap = result.annotation.parts[1].gap
    assert (result.verdict, result.annotation.unit, found(result)) == (
        "annotation",
        "grades",
        {"1|2": "higher"},
    )
    assert gap.low < truth < gap.high
    assert result.annotation.low < truth < result.annotation.high


def test_boundaries_that_cancel_in_the_mean_are_found(run):
    drawn, result = run(grades(cuts=(-0.5, 0, 0.5, 0)))
    assert drawn.gap == approx(0, abs=0.02)
    assert (result.verdict, result.annotation.kind) == ("annotation", "different")
    assert found(result) == {"0|1": "higher", "2|3": "lower"}


def test_a_sicker_b_moves_no_boundary(run):
    _, result = run(grades(mean=0.6))
    assert (result.verdict, found(result)) == ("prevalence", {})


@pytest.mark.parametrize(("side", "direction"), [("a", "higher"), ("b", "lower")])
def test_a_grade_that_one_domain_never_gives(run, side, direction):
    drawn, result = run(Latent(rows=3000, thresholds=THRESHOLDS, **{side: Site(cuts=(0, 0, 0, 9))}))
    assert (result.verdict, found(result)) == ("annotation", {"3|4": direction})
    gap = result.annotation.parts[3].gap
    assert gap.low < drawn.gap < gap.high


def test_a_rare_grade_gets_no_gap_of_its_own(run):
    _, result = run(Latent(rows=2000, thresholds=(-0.5, 0.5, 2.8)))
    assert result.verdict == "no_shift"
    assert [part.gap is None for part in result.annotation.parts] == [False, False, True]


@pytest.mark.parametrize(
    ("site", "verdict"), [(Site(cuts=(0.3,)), "annotation"), (Site(mean=0.6), "prevalence")]
)
def test_continuous_labels(run, site, verdict):
    drawn, result = run(Latent(rows=2000, thresholds=(), grader_noise=0.3, b=site))
    assert (result.verdict, result.annotation.unit) == (verdict, "label")
    assert result.annotation.low < drawn.gap < result.annotation.high


@pytest.mark.parametrize("side", ["a", "b"])
def test_a_noisier_grader(run, side):
    _, result = run(Latent(rows=4000, **{side: Site(flips=(0.1, 0.1))}))
    assert (result.verdict, result.annotation.kind) == ("annotation", "noisier")
    assert result.evidence.severity.noisier == side


def test_errors_in_one_class_only(run):
    _, result = run(Latent(rows=4000, b=Site(flips=(0, 0.3))))
    assert (result.verdict, result.annotation.kind) == ("annotation", "lower")
    assert result.annotation.low < -0.15 < result.annotation.high


def test_labels_coded_the_other_way_round(run):
    _, result = run(Latent(rows=1000, b=Site(flips=(1, 1))))
    assert (result.verdict, result.annotation.kind) == ("annotation", "different")


def test_swapped_classes_are_named(run):
    _, result = run(Classes(rows=1000, relabel=((0, 1, 1), (1, 0, 1))))
    assert (result.verdict, result.annotation.kind) == ("annotation", "different")
    assert set(result.annotation.exchanged) == {("cyst", "fibroma"), ("fibroma", "cyst")}
    assert result.evidence.transfer.a_to_b.net_direction is None


@pytest.mark.parametrize("chance", [0.5, 1.0])
def test_one_class_called_another(run, chance):
    _, result = run(Classes(rows=2000, relabel=((2, 3, chance),)))
    assert (result.verdict, found(result)) == ("annotation", {"lipoma": "lower", "sarcoma": "higher"})
    assert result.annotation.exchanged == (("lipoma", "sarcoma"),)
    gap = result.annotation.parts[3].gap
    assert gap.low < chance / 4 < gap.high


def test_other_class_shares_are_case_mix(run):
    _, result = run(Classes(rows=2000, shares_b=(0.5, 0.25, 0.15, 0.1)))
    assert result.verdict == "prevalence"


def test_a_class_with_no_patients_in_b_is_case_mix(run):
    _, result = run(Classes(rows=2000, shares_b=(0.4, 0.3, 0.3, 0.0)))
    assert result.verdict == "prevalence"


def test_a_binary_label_with_one_class_in_b_is_inconclusive(rng):
    drawn = Latent(rows=500)(rng)
    result = diagnose(drawn.a, Domain(drawn.b.X, np.zeros(500)))
    assert (result.verdict, result.reason) == ("inconclusive", "few_rows")


@pytest.mark.parametrize(("relabel", "kind"), [("swap", "different"), ("scatter", "noisier")])
def test_a_swap_among_three_classes_is_not_called_noise(rng, relabel, kind):
    true = rng.integers(0, 3, (2, 2000))
    x = 2 * np.eye(3)[true] + rng.normal(size=(2, 2000, 3))
    scattered = np.where(rng.random(2000) < 0.4, rng.integers(0, 3, 2000), true[1])
    y = np.array([1, 0, 2])[true[1]] if relabel == "swap" else scattered
    assert diagnose(Domain(x[0], true[0]), Domain(x[1], y), label_kind="classes").annotation.kind == kind
