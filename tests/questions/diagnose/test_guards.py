"""Data that would fool a simpler reading gets no annotation claim."""

import numpy as np
import pandas as pd
import pytest

from annoshift import Domain, InputError, Rules, diagnose
from annoshift.core.held_out import HeldOut
from annoshift.core.scale import BINARY
from annoshift.engine.evidence.gather import gather
from annoshift.synthetic import REFERENCE, Scenario
from benchmarks.verdicts.simulated import Latent, Site

RARE = Scenario(threshold=1.405)


def test_eight_rows_are_inconclusive(pair):
    result = diagnose(*pair(Scenario(threshold=-0.7), 8), label="label")
    assert (result.verdict, result.reason, result.annotation.low) == ("inconclusive", "few_rows", None)


def test_inputs_that_say_nothing_are_inconclusive(pair):
    result = diagnose(*pair(Scenario(threshold=-0.7)), label="label", features=["nuisance"])
    assert (result.verdict, result.reason) == ("inconclusive", "weak_model")


def test_a_wide_interval_is_not_called_no_shift(pair):
    a, _ = pair(REFERENCE, 70)
    b = a.assign(relevant=a["relevant"] + 0.001, nuisance=a["nuisance"].to_numpy()[::-1])
    result = diagnose(a, b, label="label")
    assert (result.verdict, result.reason) == ("inconclusive", "too_wide")


def test_a_significant_trifle_is_no_shift(pair):
    result = diagnose(*pair(Scenario(threshold=-0.03), 100_000), label="label")
    assert result.evidence.gap.model.low > 0 == result.bounds.low
    assert result.verdict == "no_shift"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (RARE, Scenario(threshold=1.405, noise=1.0)),
        (REFERENCE, Scenario(mean=0.7, sd=0.5)),
        (REFERENCE, Scenario(offset=0.3)),
    ],
    ids=["noisier inputs", "narrower and sicker", "small offset"],
)
def test_the_same_grader_is_not_blamed(pair, a, b):
    result = diagnose(*pair(b, 5000, a), label="label")
    assert result.annotation.status != "detected"
    assert result.verdict != "no_shift"


def test_unequal_sizes_leave_the_domain_classifier_at_chance(pair):
    a, b = pair(REFERENCE, 5000)
    accuracy = diagnose(a, b[:500], label="label").evidence.inputs.accuracy
    assert accuracy.value == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("change", ["spread", "correlation"])
def test_the_domain_classifier_sees_what_is_not_linear(pair, rng, change):
    a, b = (table.assign(extra=rng.normal(size=2000)) for table in pair(REFERENCE))
    b["extra"] = 2.5 * b["extra"] if change == "spread" else 0.44 * b["extra"] + 0.9 * b["nuisance"]
    result = diagnose(a, b, label="label")
    assert result.evidence.inputs.auroc.value > 0.65
    assert result.verdict == "recoverable_acquisition"
    assert "relevant" not in result.harmonised.correction.dropped


def test_grading_is_found_after_a_correction(run):
    drawn, result = run(Latent(rows=2000, b=Site(nuisance=0.4, cuts=(-1.2,))))
    assert (result.verdict, result.harmonised.verdict) == ("recoverable_acquisition", "annotation")
    assert result.annotation.low < drawn.gap < result.annotation.high


def test_without_harmonising_the_verdict_is_plain_acquisition(pair):
    result = diagnose(*pair(Scenario(nuisance_mean=2)), label="label", harmonise=False)
    assert (result.verdict, result.annotation.status, result.harmonised) == (
        "acquisition",
        "not_identifiable",
        None,
    )


def test_dropping_the_best_input_is_no_correction(pair, rng):
    a, b = pair(Scenario(offset=2))
    for table in (a, b):
        table["faint"] = table["label"] + rng.normal(0, 1.5, 2000)
    a["faint2"], b["faint2"] = (table["label"] + rng.normal(0, 1.5, 2000) for table in (a, b))
    assert diagnose(a, b, label="label").verdict == "nonrecoverable_acquisition"


@pytest.mark.parametrize(("threshold", "status"), [(0.0, "not_detected"), (-0.7, "detected")])
@pytest.mark.parametrize("column", ["relevant", "nuisance"])
def test_values_missing_only_in_b(pair, rng, column, threshold, status):
    a, b = pair(Scenario(threshold=threshold))
    b.loc[rng.random(2000) < 0.3, column] = np.nan
    assert diagnose(a, b, label="label").annotation.status == status


def test_a_patients_rows_share_a_fold(rng):
    """Each patient has a fingerprint and a label at random, so only a leak could predict it."""
    fingerprints, labels, patients = rng.normal(size=(120, 150)), rng.integers(0, 2, 120), np.arange(720) // 6
    x = fingerprints[patients] + rng.normal(0, 0.05, (720, 150))
    a, b = (Domain(x[k::2], labels[patients][k::2], groups=patients[k::2]) for k in (0, 1))
    assert diagnose(a, b).evidence.transfer.a_to_b.auroc.value < 0.65
    ungrouped = diagnose(Domain(a.X, a.y), Domain(b.X, b.y))
    assert ungrouped.evidence.transfer.a_to_b.auroc.value > 0.9


def test_copied_rows_count_once(pair):
    a, b = pair(Scenario(threshold=-0.3), 600)
    once = diagnose(a, b, label="label").annotation
    copied = diagnose(pd.concat([a] * 4), pd.concat([b] * 4), label="label")
    assert copied.annotation.high - copied.annotation.low == pytest.approx(once.high - once.low, rel=0.1)
    assert any("same inputs" in warning for warning in copied.warnings)


def test_wide_embeddings(rng):
    loadings = rng.normal(size=(6, 400))

    def domain(threshold):
        factors = rng.normal(size=(600, 6))
        return Domain(factors @ loadings + rng.normal(0, 4, (600, 400)), factors[:, 0] > threshold)

    result = diagnose(domain(0), domain(-0.7))
    assert result.verdict == "annotation"
    assert result.annotation.low < 0.258 < result.annotation.high


def test_rules_change_the_verdict(pair):
    a, b = pair(Scenario(threshold=-0.3))
    assert diagnose(a, b, label="label").verdict == "annotation"
    assert diagnose(a, b, label="label", rules=Rules(gap_margin=0.5)).annotation.status == "not_detected"


@pytest.mark.parametrize("rule", [{"confidence_level": 95}, {"gap_margin": -1}, {"shift_z": "3"}])
def test_a_bad_rule_is_named(rule):
    with pytest.raises(InputError, match=next(iter(rule))):
        Rules(**rule)


@pytest.mark.parametrize("seed", [-1, 0.5, None, True])
def test_a_bad_seed_is_refused(pair, seed):
    with pytest.raises(InputError, match="seed"):
        diagnose(*pair(REFERENCE, 50), label="label", seed=seed)


@pytest.mark.parametrize(
    ("rows", "extra", "differ"),
    [(3000, 90, False), (3000, 110, True), (200, 22, True), (200, 18, False)],
    ids=["z 2.3, small", "z 2.8", "z 2.2, may be large", "z 1.8"],
)
def test_a_chance_difference_in_shares_counts_only_if_it_may_be_large(rows, extra, differ):
    y = np.r_[np.arange(rows) < rows // 2, np.arange(rows) < rows // 2 + extra]
    held_out = HeldOut(BINARY, y, np.arange(2 * rows) >= rows, np.arange(2 * rows))
    assert gather(held_out, Rules()).evidence.labels.differ == differ


def separable_classes(rng, classes, flipped=0.0):
    centres = rng.normal(size=(classes, 10))
    for share in (0.0, flipped):
        true = rng.integers(0, classes, 1500)
        given = np.where(rng.random(1500) < share, rng.integers(0, classes, 1500), true)
        yield Domain(centres[true] + rng.normal(0, 0.7, (1500, 10)), given)


@pytest.mark.parametrize("classes", [2, 10])
def test_classes_that_hardly_overlap_are_noisier_only_if_they_are(rng, classes):
    def noisier(flipped):
        domains = separable_classes(rng, classes, flipped)
        return diagnose(*domains, label_kind="classes" if classes > 2 else None).evidence.severity.noisier

    assert [noisier(0.0) for _ in range(6)] == [None] * 6
    assert noisier(0.15) == "b"


@pytest.mark.parametrize("sign", [1, -1])
def test_an_offset_that_parts_the_domains_is_no_grading_difference(pair, sign):
    result = diagnose(*pair(Scenario(mean=-0.5 * sign, offset=4.0 * sign)), label="label")
    assert (result.verdict, result.annotation.status) == ("inconclusive", "not_identifiable")


@pytest.mark.parametrize("classes", [2, 10])
def test_classes_that_hardly_overlap_can_still_be_swapped(rng, classes):
    a, b = separable_classes(rng, classes)
    swapped = Domain(b.X, np.where(b.y < 2, 1 - b.y, b.y))
    result = diagnose(a, swapped, label_kind="classes" if classes > 2 else None)
    assert (result.verdict, result.annotation.kind) == ("annotation", "different")
