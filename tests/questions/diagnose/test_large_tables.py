"""Past some size the models learn from a sample. Here that size is lowered, so the tests are quick."""

import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from annoshift import Domain, diagnose
from annoshift.engine.models import crossfit
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, true_gap
from benchmarks.verdicts.simulated import Latent, Site

VERDICTS = {
    "no_shift": "no_shift",
    "annotation": "annotation",
    "prevalence": "prevalence",
    "prevalence_and_annotation": "prevalence_and_annotation",
    "nuisance": "recoverable_acquisition",
    "leak": "recoverable_acquisition",
    "relevant_offset": "nonrecoverable_acquisition",
}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(crossfit, "MOST_ROWS", 1500)


@pytest.mark.parametrize("name", THESIS_SCENARIOS)
def test_the_thesis_scenarios(pair, name):
    result = diagnose(*pair(THESIS_SCENARIOS[name], 15_000), label="label")
    assert result.verdict == VERDICTS[name]
    if name != "relevant_offset":
        assert (
            result.annotation.low - 0.005 < true_gap(THESIS_SCENARIOS[name]) < result.annotation.high + 0.005
        )


def test_the_gap_uses_every_row_and_the_report_says_so(pair, monkeypatch):
    tables = pair(Scenario(threshold=-0.3), 15_000)
    sampled = diagnose(*tables, label="label")
    monkeypatch.undo()
    full = diagnose(*tables, label="label")
    assert (sampled.annotation.low, sampled.annotation.high) == approx(
        (full.annotation.low, full.annotation.high), abs=0.003
    )
    assert sampled.annotation.high - sampled.annotation.low < 0.03  # 1,500 rows a side would give 0.06
    assert "random sample of about 1,500 rows" in str(sampled)
    assert not full.warnings


def test_rare_positives_are_all_kept_and_the_probabilities_stay_calibrated(pair):
    rare = Scenario(threshold=2.2)
    result = diagnose(*pair(rare, 30_000, a=rare), label="label")
    assert result.fitted.held_out.by_a.mean() == approx(stats.norm.sf(2.2), rel=0.1)


def test_unequal_sides_leave_the_domain_classifier_balanced(pair):
    a, b = pair(REFERENCE, 30_000)
    result = diagnose(a[:800], b, label="label")
    assert result.fitted.held_out.domain.mean() == approx(0.5, abs=0.01)


def test_row_order_changes_nothing(pair):
    a, b = pair(Scenario(threshold=-0.3), 5000)
    assert diagnose(a[::-1], b[::-1], label="label").evidence == diagnose(a, b, label="label").evidence


def test_grades(run):
    drawn, result = run(Latent(rows=10_000, thresholds=(-0.5, 0.3, 1.0), b=Site(cuts=(0.0, -0.4, 0.0))))
    assert result.verdict == "annotation"
    assert result.annotation.low - 0.005 < drawn.gap < result.annotation.high + 0.005


@pytest.mark.parametrize("columns", [12, 400])
def test_bent_and_wide_inputs_are_learnt_from_the_sample(rng, columns):
    def domain():
        x = rng.normal(size=(4000, columns))
        x[:, 1] = x[:, 0] + rng.normal(size=4000)
        signal = x[:, 0] * x[:, 2] if columns == 12 else x[:, 0]
        return Domain(x, rng.random(4000) < expit(4 * signal))

    result = diagnose(domain(), domain())
    assert result.verdict == "no_shift"
    assert result.evidence.transfer.a_to_b.auroc.value > 0.8
