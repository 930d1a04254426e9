"""The bounds between sites that differ in more than severity, against known truth."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from annoshift import Domain, InputError, Rules, align, diagnose
from annoshift.core.held_out import Features, HeldOut
from annoshift.core.scale import BINARY, Grades
from annoshift.engine.evidence.gather import gather
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.gap.allowance import typical_shift
from annoshift.engine.verdict.tree import decide
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, draw, true_gap

CUTS = {"binary": [0.0], "grades": [-1.0, 0.0, 1.0]}


def site(rng, shift=0.0, hidden=0.0, lift=0.0, rows=2000, kind="binary"):
    """Six inputs and an unrecorded cause make the value. `shift` moves the inputs apart from severity."""
    x = rng.normal(shift * np.array([1, -1, 1, -1, 1, -1]), 1, (rows, 6))
    value = x.sum(axis=1) * 0.45 + rng.normal(hidden, 1, rows) * 0.6 + lift
    if kind == "classes":
        value = np.where(value < 0, "low", np.where(x[:, 0] > x[:, 2], "left", "right"))
    elif kind != "continuous":
        value = np.searchsorted(CUTS[kind], value)
    return pd.DataFrame(x, columns=list("abcdef")).assign(y=value)


def width(result):
    return result.bounds.high - result.bounds.low


def tau(x, in_b, groups):
    rows = Rows(BINARY, np.arange(len(x)) % 2, in_b, groups, Rules())
    return typical_shift(rows, Features(np.arange(len(x)), x), x[:, 0])


def test_tau_is_the_shift_apart_from_severity(rng):
    in_b = np.arange(40_000) >= 20_000
    x = rng.normal(size=(40_000, 5))
    assert tau(x + np.outer(in_b, [0.8, 0, 0, 0, 0]), in_b, np.arange(40_000)) == 0
    shifted = x + np.outer(in_b, [0.8, 0.3, -0.1, 0.2, 0])
    assert tau(shifted, in_b, np.arange(40_000)) == approx(np.sqrt(0.14 / 4), abs=0.01)


def test_a_patients_rows_make_no_shift_by_chance(rng):
    patients, in_b = np.arange(1000) // 5, np.arange(1000) >= 500
    tables = [rng.normal(size=(200, 6))[patients] for _ in range(100)]
    assert sum(tau(x, in_b, patients) > 0 for x in tables) <= 4
    assert sum(tau(x, in_b, np.arange(1000)) > 0 for x in tables) > 60


@pytest.mark.parametrize("kind", ["binary", "grades", "continuous", "classes"])
def test_an_unrecorded_cause_like_the_recorded_ones_is_no_gap(rng, kind):
    result = diagnose(site(rng, kind=kind), site(rng, 0.3, 0.4, kind=kind), label="y", label_kind=kind)
    assert result.bounds.low < 0 < result.bounds.high
    assert result.annotation.status != "detected"
    plain = [gap.model for gap in (result.evidence.gap, *(part.gap for part in result.evidence.parts))]
    assert any(own.low * own.high > 0 for own in plain)  # sampling error alone would have claimed it


def test_the_bounds_widen_as_the_sites_differ(rng):
    a = site(rng)
    alike, near, far = (diagnose(a, site(rng, shift), label="y") for shift in (0, 0.12, 0.5))
    plain = alike.evidence.gap.model
    assert alike.bounds == (plain.low, plain.high)
    assert 1.5 * width(alike) < width(near) < width(far) / 2


@pytest.mark.parametrize("options", [{}, {"harmonise": False}, {"case_mix": list("abcdef")}])
def test_a_large_gap_is_claimed_although_the_inputs_differ(rng, options):
    result = diagnose(site(rng), site(rng, 0.2, lift=0.9), label="y", **options)
    truth = stats.norm.sf(-0.9, scale=np.hypot(0.45 * 6**0.5, 0.6)) - 0.5
    assert ("acquisition" in result.verdict) == ("case_mix" not in options)
    assert (result.annotation.status, result.annotation.kind) == ("detected", "higher")
    assert 0 < result.annotation.low < truth < result.annotation.high
    assert result.evidence.allowance.tau == approx(0.2 * np.sqrt(6 / 5), abs=0.04)
    copy = align(result, trust_model=True)
    assert result.bounds.low < len(copy.changes) / 2000 < result.bounds.high
    assert any("only bound the gap" in warning for warning in copy.warnings)


def test_a_gap_is_claimed_exactly_when_the_bounds_are_clear_of_zero(rng):
    seen = set()
    for _ in range(60):
        b = Scenario(
            mean=rng.choice([0, 0.5]),
            sd=rng.choice([1, 1, 0.6]),
            threshold=rng.choice([0, -0.2, -0.8]),
            offset=rng.choice([0, 0, -0.5]),
            nuisance_mean=rng.choice([0, 0.2]),
        )
        tables = (draw(one, 700, rng) for one in (REFERENCE, b))
        result = diagnose(*tables, label="label", same_instruments=rng.random() < 0.3, harmonise=False)
        found, (low, high) = result.annotation, result.bounds
        assert (found.kind in ("higher", "lower")) == (low > 0 or high < 0)
        assert (found.low, found.high) == (
            (None, None) if found.status == "not_identifiable" else (low, high)
        )
        seen.add(found.status)
    assert len(seen) == 3


def test_dropping_a_column_that_predicts_the_label_buys_no_certainty(rng):
    a, b = site(rng), site(rng, hidden=0.5)
    for table, shift in ((a, 0), (b, 1.0)):
        table["proxy"] = rng.normal(table["y"] * 0.3 + shift)
    result = diagnose(a, b, label="y")
    assert result.harmonised.correction.dropped == ("proxy",)
    assert result.harmonised.evidence.gap.model.low > 0
    assert result.bounds.low < 0 and result.annotation.status == "not_detected"
    assert result.bounds.low <= result.evidence.gap.low < result.evidence.gap.high <= result.bounds.high
    assert "--ignore" not in str(result) and "ignore=" not in str(result)


def test_a_dropped_column_counts_in_the_allowance_though_it_says_nothing_of_the_label(pair):
    result = diagnose(*pair(THESIS_SCENARIOS["nuisance"]), label="label")
    assert (result.verdict, result.undecided) == ("recoverable_acquisition", True)
    assert result.harmonised.evidence.allowance.tau == approx(2, rel=0.1)


def test_the_bounds_hold_both_twins_until_the_user_vouches_for_the_instruments(pair):
    twin = Scenario(mean=-1, threshold=-1)
    a, b = pair(twin, 5000)
    result, vouched = (diagnose(a, b, label="label", same_instruments=flag) for flag in (False, True))
    assert result.annotation.status == "not_identifiable"
    assert result.bounds.low < 0 < true_gap(twin) < result.bounds.high
    assert vouched.verdict == "prevalence_and_annotation"
    assert 0 < vouched.bounds.low < true_gap(twin) < vouched.bounds.high


def test_vouching_for_the_instruments_blames_the_patients_and_keeps_the_allowance(rng):
    result = diagnose(site(rng), site(rng, 0.3, 0.4), label="y", same_instruments=True)
    assert (result.verdict, result.annotation.status, result.harmonised) == (
        "prevalence",
        "not_detected",
        None,
    )
    assert result.bounds.low < 0 and result.undecided


def test_inputs_that_say_nothing_still_give_bounds(pair):
    scenario = Scenario(threshold=-0.7)
    result = diagnose(*pair(scenario), label="label", features=["nuisance"])
    assert result.reason == "weak_model"
    assert result.bounds.low <= 0 < true_gap(scenario) < result.bounds.high


def test_a_rare_class_in_b_gives_bounds_but_no_claim(pair):
    scenario = Scenario(threshold=-2.2)
    result = diagnose(*pair(scenario, 300), label="label")
    assert (result.reason, result.annotation.status) == ("few_rows", "not_identifiable")
    assert result.bounds.low <= 0 < true_gap(scenario) < result.bounds.high
    assert diagnose(*pair(scenario, 8), label="label").bounds is None


def test_an_embedding_that_differs_gives_no_claim(rng):
    """One scanner shifts the score and a single other direction, which 100 dimensions would dilute."""
    axes = np.linalg.qr(rng.normal(size=(100, 2)))[0].T

    def domain(mean, scanner):
        severity = rng.normal(mean, 1, 1500)
        x = np.outer(severity * 2 - scanner, axes[0]) + scanner * axes[1] + rng.normal(size=(1500, 100))
        return Domain(x, severity > 0)

    result = diagnose(domain(0, 0), domain(0.5, 1.0), harmonise=False)
    assert result.evidence.gap.model.low > 0.1
    assert result.annotation.status == "not_identifiable" and result.bounds.low <= 0


@pytest.mark.parametrize("reference", ["0", None])
def test_many_sites_scatter_is_allowed_for(rng, reference):
    """The inputs are alike, but an unrecorded cause differs at each site. Only site 8 grades differently."""
    hidden = [0, -0.4, -0.3, -0.2, -0.1, 0.15, 0.25, 0.4, 0]
    sites = {str(k): site(rng, hidden=own, lift=1.5 * (k == 8)) for k, own in enumerate(hidden)}
    result = diagnose(sites, label="y", reference=reference)
    assert [name for name, one in result.comparisons.items() if one.annotation.kind] == ["8"]
    assert result.comparisons["1"].evidence.gap.model.high < 0
    assert result.to_dict()["scatter"] == approx(0.06, abs=0.035)
    assert "A funnel plot" in result.to_html()


def test_a_few_odd_sites_among_like_ones_widen_nothing(rng):
    sites = {str(k): site(rng, lift=0.4 * (k > 4), rows=1500) for k in range(7)}
    result = diagnose(sites, label="y", reference="0")
    assert result.scatter.sd == 0
    assert [name for name, one in result.comparisons.items() if one.annotation.kind] == ["5", "6"]


def test_pooling_is_advised_only_within_the_tolerance(pair):
    a, b = pair(REFERENCE)
    loose, strict = (diagnose(a, b, label="label", tolerance=size) for size in (0.1, 0.005))
    assert loose.bounds == strict.bounds
    assert (loose.verdict, loose.undecided, loose.to_dict()["rereads_needed"]) == ("no_shift", False, None)
    assert "nothing here speaks against pooling" in str(loose)
    assert (strict.reason, strict.undecided, strict.to_dict()["rereads_needed"]) == ("too_wide", True, 4000)
    assert "pool" not in str(strict)


@pytest.mark.parametrize(("tolerance", "pooled"), [(0.2, True), (0.05, False), (None, False)])
def test_a_gap_that_is_found_may_be_tolerable(pair, tolerance, pooled):
    result = diagnose(*pair(Scenario(threshold=-0.2), 5000), label="label", tolerance=tolerance)
    assert result.verdict == "annotation"
    assert ("can be pooled" in str(result)) == pooled


@pytest.mark.parametrize("tolerance", [0, -0.1, float("nan"), "0.1", True, 5])
def test_a_bad_tolerance_is_refused(pair, tolerance):
    with pytest.raises(InputError, match=r"--tolerance is .* 0\.05"):
        diagnose(*pair(REFERENCE, 50), label="label", tolerance=tolerance)


def held_out(rng, rows, inputs, shift=0.0):
    """Predictions by the true models, for a B with like graders. `shift` moves one nuisance input."""
    in_b = np.arange(2 * rows) >= rows
    severity, nuisance = rng.normal(size=2 * rows), rng.normal(shift * in_b)
    return HeldOut(
        BINARY,
        (rng.normal(severity, 0.5) > 0) * 1.0,
        in_b,
        np.arange(2 * rows),
        scores=severity,
        domain=1 / (1 + np.exp(-shift * (nuisance - shift / 2))),
        case_mix=rng.normal(size=(2 * rows, inputs)) if inputs else None,
    )


def test_useless_case_mix_columns_explain_nothing(rng):
    """In sample, 40 columns of noise would seem to tell 300 cases a side apart."""
    excess = [gather(held_out(rng, 300, k, 0.7), Rules()).evidence.inputs.excess.value for k in [40] * 10]
    u = rng.normal(-0.35, 1, 200_000)
    assert np.mean(excess) == approx(np.log(2) - np.log1p(np.exp(0.7 * u)).mean(), abs=0.012)


def test_a_correction_needs_enough_cases_to_show_that_it_worked(pair):
    few, many = (diagnose(*pair(Scenario(nuisance_mean=3), rows), label="label") for rows in (55, 500))
    assert (few.verdict, many.verdict) == ("nonrecoverable_acquisition", "recoverable_acquisition")


def test_one_population_seldom_gets_a_claim_or_a_hint_of_one(rng):
    found = [gather(held_out(rng, 500, 0), Rules()).evidence for _ in range(200)]
    decisions = [decide(evidence) for evidence in found]
    assert sum(evidence.gap.withheld for evidence in found) >= 4
    assert sum(d.status != "not_detected" for d in decisions) <= 6


def test_grades_share_one_error_rate_between_the_total_and_the_boundaries(rng):
    """Paired graders who differ by chance alone. A margin of 0 lets every significant gap count."""
    scale, claims = Grades(tuple("0123"), (0.0, 1.0, 2.0, 3.0)), 0
    in_b, cases = np.arange(1200) >= 600, np.tile(np.arange(600), 2)
    for _ in range(600):
        y = np.searchsorted(CUTS["grades"], rng.normal(rng.normal(size=600)[cases], 0.7)) * 1.0
        pairs = np.arange(600), np.arange(600, 1200)
        evidence = gather(HeldOut(scale, y, in_b, cases, pairs=pairs), Rules(gap_margin=0)).evidence
        claims += decide(evidence).status == "detected"
    assert 0.02 < claims / 600 < 0.06


def test_a_nested_result_is_worded_by_the_runs_rules(pair):
    a, b = pair(REFERENCE, 100)
    result = diagnose(
        {"A": a, "B": b, "C": b[:90]}, label="label", reference="A", rules=Rules(min_class_rows=70)
    )
    assert "each needs 70 called positive" in str(result.comparisons["B"])
    weak = diagnose(a, b, label="label", rules=Rules(min_auroc=0.99))
    assert "the inputs predict the labels" in str(weak)
