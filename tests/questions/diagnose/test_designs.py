"""Many domains, paired cases, case-mix columns and the user's own score."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from annoshift import Domain, InputError, diagnose
from annoshift.synthetic import REFERENCE, Scenario, draw, true_gap
from benchmarks.verdicts.simulated import Latent, Site

LENIENT = Scenario(threshold=-0.6)


def sites(rng, **scenarios):
    return pd.concat(draw(scenario, 5000, rng).assign(site=name) for name, scenario in scenarios.items())


def paired(a, b, groups=None, **options):
    ids = np.arange(len(a))
    return diagnose(*(Domain(None, y, ids=ids, groups=groups) for y in (a, b)), paired=True, **options)


def test_each_domain_against_a_reference(rng):
    table = sites(rng, same=REFERENCE, lenient=LENIENT, home=REFERENCE, sicker=Scenario(mean=0.7))
    result = diagnose(table, label="label", domain="site", reference="home")
    verdicts = {name: one.verdict for name, one in result.comparisons.items()}
    assert verdicts == {"same": "no_shift", "lenient": "annotation", "sicker": "prevalence"}
    assert result.comparisons["same"].confidence_level == approx(1 - 0.05 / 3)


def test_each_domain_against_the_rest(rng):
    table = sites(rng, one=REFERENCE, two=REFERENCE, lenient=LENIENT)
    result = diagnose(table, label="label", domain="site")
    assert result.reference is None
    for name, truth in (("lenient", true_gap(LENIENT)), ("one", -true_gap(LENIENT) / 2)):
        assert result.comparisons[name].annotation.low < truth < result.comparisons[name].annotation.high


def test_paired_interval_against_bonett_and_price():
    a = np.repeat([0, 0, 1, 1], [50, 14, 3, 33])
    b = np.repeat([0, 1, 0, 1], [50, 14, 3, 33])
    up, down = 15 / 102, 4 / 102
    half = norm.ppf(0.975) * np.sqrt((up + down - (up - down) ** 2) / 102)
    annotation = paired(a, b).annotation
    assert (annotation.status, annotation.kind, annotation.basis) == ("detected", "higher", "paired")
    assert (annotation.low, annotation.high) == approx((up - down - half, up - down + half))


def test_paired_grades_against_scikit_learn(rng):
    a = rng.integers(0, 5, 300)
    b = np.clip(a + rng.integers(-1, 3, 300), 0, 4)
    evidence = paired(a, b).evidence
    assert evidence.gap.forward == approx(np.mean(b - a))
    assert evidence.paired.kappa.value == approx(cohen_kappa_score(a, b, weights="quadratic"))
    assert np.array_equal(evidence.paired.confusion, confusion_matrix(a, b))


def test_paired_classes_against_scikit_learn(rng):
    a = rng.choice(["cyst", "fibroma", "lipoma"], 300)
    b = np.where((a == "cyst") & (rng.random(300) < 0.4), "lipoma", a)
    result = paired(a, b, label_kind="classes")
    assert result.annotation.exchanged == (("cyst", "lipoma"),)
    assert result.evidence.paired.kappa.value == approx(cohen_kappa_score(a, b))


def test_paired_cases_of_one_patient_count_once(rng):
    a, b = rng.integers(0, 2, (2, 200))
    once = paired(a, b).annotation
    thrice = paired(np.repeat(a, 3), np.repeat(b, 3), np.repeat(np.arange(200), 3)).annotation
    assert (thrice.low, thrice.high) == approx((once.low, once.high), abs=0.005)


def test_paired_cases_are_matched_by_id_and_identical_graders_are_no_shift(rng):
    y, order = rng.integers(0, 2, 300), rng.permutation(300)[:250]
    result = diagnose(Domain(None, y, ids=np.arange(300)), Domain(None, y[order], ids=order), paired=True)
    assert (result.verdict, result.evidence.paired.cases) == ("no_shift", 250)
    assert result.evidence.paired.kappa.value == approx(1)
    assert sum("50 cases" in warning for warning in result.warnings) == 1


def test_paired_cases_need_ids(pair):
    with pytest.raises(InputError, match="--id"):
        diagnose(*pair(REFERENCE, 100), label="label", paired=True)


def test_an_older_b_is_case_mix_once_age_is_declared(run):
    world = Latent(rows=3000, inputs="with_age", b=Site(older=1))
    _, undeclared = run(world)
    assert undeclared.verdict.endswith("acquisition")
    assert next(column for column in undeclared.columns if column.name == "age").predicts_label
    assert run(world, case_mix=["age"])[1].verdict == "prevalence"


def test_declaring_age_hides_no_grading_shift(run):
    drawn, result = run(Latent(rows=3000, inputs="with_age", b=Site(older=0.5, cuts=(-0.7,))), case_mix="age")
    assert result.verdict == "prevalence_and_annotation"
    assert result.annotation.low < drawn.gap < result.annotation.high


@pytest.mark.parametrize("link", [np.positive, np.negative, lambda x: expit(3 * x)])
@pytest.mark.parametrize(("b", "verdict"), [(LENIENT, "annotation"), (Scenario(mean=0.7), "prevalence")])
def test_scores_without_inputs(pair, link, b, verdict):
    result = diagnose(*(Domain(None, t["label"], scores=link(t["relevant"])) for t in pair(b)))
    assert result.verdict == verdict
    assert result.annotation.low < true_gap(b) < result.annotation.high
    assert result.evidence.inputs is None
    assert any("acquisition" in warning.lower() for warning in result.to_dict()["warnings"])


def test_a_better_score_narrows_the_interval(rng):
    severities = rng.normal(0, 1, 2000), rng.normal(0.5, 1, 2000)
    inputs = [(t + rng.normal(0, 1.5, 2000))[:, None] for t in severities]
    scores = [t + rng.normal(0, 0.3, 2000) for t in severities]
    ours, theirs = (
        diagnose(*(Domain(x, t > 0, scores=s) for x, t, s in zip(inputs, severities, given, strict=True)))
        for given in ((None, None), scores)
    )
    assert ours.verdict == theirs.verdict == "prevalence"
    assert theirs.annotation.high - theirs.annotation.low < (ours.annotation.high - ours.annotation.low) / 2
