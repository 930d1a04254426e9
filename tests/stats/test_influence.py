"""The intervals' building blocks, against SciPy, statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.transfer import concordance
from annoshift.engine.gap.bounds import joint_critical
from annoshift.stats.calibration import regress
from annoshift.stats.influence import Groups


def alone(rows):
    return Groups(np.arange(rows)), np.ones(rows, dtype=bool)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 300), st.floats(0, 1))
def test_share_against_wilson(rows, share):
    groups, everyone = alone(rows)
    event = np.arange(rows) < round(share * rows)
    estimate = groups.share(event, everyone, 0.95)
    assert (estimate.low, estimate.high) == approx(proportion_confint(event.sum(), rows, method="wilson"))


def test_difference_against_cluster_robust_regression(rng):
    codes = rng.integers(0, 60, 400)
    in_b = rng.random(400) < 0.4
    values = rng.normal(size=60)[codes] + rng.normal(size=400)
    fit = sm.OLS(values, sm.add_constant(in_b * 1.0)).fit(
        cov_type="cluster", cov_kwds={"groups": codes, "use_correction": False}
    )
    difference = Groups(codes).difference(values, in_b)
    assert difference.value == approx(fit.params[1])
    assert difference.variance == approx(fit.bse[1] ** 2)


def test_copying_a_patients_rows_leaves_the_error_alone(rng):
    values = rng.normal(size=50)
    once = Groups(np.arange(50)).mean(values, np.ones(50, dtype=bool))
    copied = Groups(np.tile(np.arange(50), 4)).mean(np.tile(values, 4), np.ones(200, dtype=bool))
    assert copied.se == approx(once.se)


def test_auroc_against_scikit_learn_and_the_bootstrap(rng):
    positive = rng.random(400) < 0.3
    score = np.round(rng.normal(positive * 1.0), 1)
    area = alone(400)[0].auroc(score, positive, ~positive)
    resampled = stats.bootstrap(
        (score[positive], score[~positive]),
        lambda p, n, axis: (
            stats.mannwhitneyu(p, n, axis=axis).statistic / (positive.sum() * (~positive).sum())
        ),
        n_resamples=1000,
        method="percentile",
        rng=rng,
    )
    assert area.value == approx(roc_auc_score(positive, score))
    assert area.se == approx(resampled.standard_error, rel=0.1)


def test_concordance_is_the_quadratic_weighted_kappa(rng):
    a = rng.integers(0, 5, 300)
    b = np.clip(a + rng.integers(-1, 3, 300), 0, 4)
    groups, everyone = alone(300)
    expected = cohen_kappa_score(a, b, weights="quadratic")
    assert concordance(groups, a * 1.0, b * 1.0, everyone).value == approx(expected)


def test_logistic_slope_against_statsmodels(rng):
    codes, x = rng.integers(0, 200, 800), rng.normal(size=(800, 2))
    y = rng.random(800) < expit(x @ [1.0, -0.5] + rng.normal(size=200)[codes])
    expected = sm.Logit(y, sm.add_constant(x)).fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": codes, "use_correction": False}
    )
    slope = regress(Groups(codes), x, y, np.ones(800, dtype=bool)).slope()
    assert slope.value == approx(expected.params[1], rel=1e-3)
    assert slope.variance == approx(expected.bse[1] ** 2, rel=1e-2)


def test_a_fitted_means_error_includes_the_fits(rng):
    groups, _ = alone(600)
    away = np.arange(600) >= 300
    means = []
    for _ in range(300):
        x = rng.normal(away * 1.0)
        means.append(regress(groups, x[:, None], rng.random(600) < expit(x), ~away).mean(away))
    assert np.mean([mean.se for mean in means]) == approx(np.std([mean.value for mean in means]), rel=0.12)


@pytest.mark.parametrize("correlation", [0.9, 0.97])
def test_joint_critical_against_the_bivariate_normal(correlation):
    z = joint_critical(correlation, 0.95)
    both = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]], seed=0).cdf([-z, -z])
    assert both == approx(0.025, abs=1e-4)


def test_joint_critical_stays_between_the_one_and_two_sided_z():
    assert joint_critical(0.6, 0.95) == approx(stats.norm.ppf(0.95))
    assert joint_critical(1.0, 0.95) == approx(stats.norm.ppf(0.975))


def test_bonferroni_divides_each_error_rate():
    rules = bonferroni(Rules(), 5)
    assert critical(rules.confidence_level) == approx(stats.norm.isf(0.005))
    assert stats.norm.sf(rules.shift_z) == approx(stats.norm.sf(2.58) / 5)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_few_groups_get_students_t_at_every_level(level):
    groups, everyone = alone(6)
    values = np.array([1.0, 3.0] * 3)
    mean = groups.mean(values, everyone)
    estimate = mean.estimate(level)
    assert (estimate.low, estimate.high) == approx(stats.t.interval(level, 5, 2, values.std() / np.sqrt(6)))
    assert stats.norm.sf(mean.z) == approx(stats.t.sf(mean.value / mean.se, 5))


def test_held_out_values_against_refitting(rng):
    x, folds = rng.normal(size=(1000, 4)), np.arange(1000) % 5
    y, (groups, everyone) = rng.random(1000) < expit(x[:, 0]), alone(1000)
    fit = regress(groups, x, y, everyone)
    refitted = np.choose(folds, [regress(groups, x, y, folds != k).fitted for k in range(5)])
    assert np.abs(fit.held_out(np.ones(1000)) - refitted).max() < np.abs(fit.fitted - refitted).max() / 10
