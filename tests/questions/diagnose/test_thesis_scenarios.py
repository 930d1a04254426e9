"""The seven scenarios, against closed forms and their population values."""

from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from annoshift import diagnose
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw, true_gap

# Verdict, linear domain accuracy, positives in B, then accuracy and net direction of A→B and of B→A.
POPULATION = {
    "no_shift": ("no_shift", 0.50, 0.50, 0.852, 0.0, 0.853, 0.0),
    "annotation": ("annotation", 0.50, 0.76, 0.732, -0.258, 0.711, 0.283),
    "prevalence": ("prevalence", 0.62, 0.76, 0.880, -0.025, 0.846, 0.062),
    "prevalence_and_annotation": ("prevalence_and_annotation", 0.62, 0.92, 0.810, -0.186, 0.671, 0.326),
    "nuisance": ("recoverable_acquisition", 0.84, 0.50, 0.854, 0.0, 0.853, 0.0),
    "leak": ("recoverable_acquisition", 0.62, 0.50, 0.852, 0.0, 0.687, -0.145),
    "relevant_offset": ("nonrecoverable_acquisition", 0.67, 0.50, 0.683, -0.314, 0.682, 0.314),
}


@cache
def diagnosed(name, ignore=None):
    rng = np.random.default_rng(3)
    return diagnose(
        draw(REFERENCE, 20_000, rng), draw(THESIS_SCENARIOS[name], 20_000, rng), label="label", ignore=ignore
    )


@pytest.mark.parametrize("name", POPULATION)
def test_verdict_and_diagnostics(name):
    result = diagnosed(name)
    evidence, transfer = result.evidence, result.evidence.transfer
    measured = [evidence.inputs.linear_accuracy, evidence.labels.mean_b]
    for way in (transfer.a_to_b, transfer.b_to_a):
        measured += [way.accuracy, way.net_direction]
    assert result.verdict == POPULATION[name][0]
    assert [estimate.value for estimate in measured] == approx(POPULATION[name][1:], abs=0.02)


def test_accuracy_at_home_against_theory():
    expected = 1 - np.arctan(REFERENCE.noise) / np.pi
    assert diagnosed("no_shift").evidence.transfer.a_to_a.accuracy.value == approx(expected, abs=0.008)


@pytest.mark.parametrize(
    ("name", "ends"),
    [
        ("annotation", (0.26, 0.26)),
        ("prevalence", (0.05, -0.10)),
        ("prevalence_and_annotation", (0.21, 0.06)),
    ],
)
def test_the_gaps_ends_enclose_the_truth(name, ends):
    result, scenario = diagnosed(name), THESIS_SCENARIOS[name]
    truth = stats.norm.sf(scenario.threshold, scenario.mean) - stats.norm.sf(0, scenario.mean)
    assert true_gap(scenario) == approx(truth)
    assert (result.evidence.gap.forward, result.evidence.gap.reverse) == approx(ends, abs=0.02)
    assert result.annotation.low < truth < result.annotation.high


def test_net_direction_reverses_under_case_mix_alone_and_the_verdict_is_not_misled():
    result = diagnosed("prevalence")
    assert result.evidence.transfer.reverses
    assert result.annotation.status == "not_detected"


@pytest.mark.parametrize("name", ["nuisance", "leak"])
def test_the_nuisance_column_is_found_and_dropped(name):
    repeated = diagnosed(name).harmonised
    assert repeated.correction.dropped == ("nuisance",)
    assert repeated.annotation.status == "not_detected" and not repeated.evidence.unexplained
    assert diagnosed(name, ignore="nuisance").verdict == "no_shift"  # the thesis's own correction
    assert repeated.evidence.inputs.auroc.value == approx(0.5, abs=0.02)


def test_an_offset_in_the_only_relevant_input_gives_no_interval():
    annotation = diagnosed("relevant_offset").annotation
    assert (annotation.status, annotation.low, annotation.high) == ("not_identifiable", None, None)


def test_the_erasing_offset_erases_the_gap(pair):
    a, b = pair(THESIS_SCENARIOS["prevalence_and_annotation"], 10_000)
    offset = diagnose(a, b, label="label").evidence.severity.erasing_offset
    undone = b.assign(relevant=b["relevant"] - offset * a["relevant"].std())
    assert diagnose(a, undone, label="label").evidence.gap.reverse == approx(0, abs=0.015)
