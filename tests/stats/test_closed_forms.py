"""The delta method, regressions and stratified means, against derivatives, SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from annoshift.stats.calibration import centre_domains, regress, spline, standardised
from annoshift.stats.influence import Groups, Stat, auroc, average
from annoshift.stats.logistic import newton, with_intercept
from annoshift.stats.sequential import Looks, spent
from annoshift.stats.stratified import Weighted, merged, stratum_weights


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x + y + 2,
        lambda x, y: x - y - 2,
        lambda x, y: x * y * 3,
        lambda x, y: x / y / 3,
        lambda x, y: np.log(x) * np.sqrt(y * y),
    ],
)
def test_arithmetic_on_stats_follows_the_derivative(formula):
    found, step = formula(Stat(2.0, np.array([1.0, 0])), Stat(-5.0, np.array([0, 1.0]))), 1e-7
    value = formula(2.0, -5.0)
    slopes = (formula(2 + step, -5.0) - value) / step, (formula(2.0, step - 5) - value) / step
    assert (found.value, *found.influence) == approx((value, *slopes), rel=1e-5)


def test_the_degrees_of_freedom_are_few_where_few_groups_carry_the_variance():
    """Satterthwaite's 2 (Σv)² / Σ(v − mean v)², for variances v."""
    variances = np.r_[np.full(4, 9.0), np.full(96, 0.01)]
    expected = 2 * variances.sum() ** 2 / np.sum((variances - variances.mean()) ** 2)
    assert Stat(0.0, np.sqrt(variances)).freedom == approx(expected)


def test_weighted_moments_are_those_of_repeated_rows(rng):
    x, y, times = rng.normal(size=60), rng.normal(size=60), rng.integers(1, 4, 60)
    weighted, repeated = Groups(np.arange(60), weights=times * 1.0), Groups(np.arange(60).repeat(times))
    once, often = np.ones(60, bool), np.ones(times.sum(), bool)
    long_x, long_y = x.repeat(times), y.repeat(times)
    covariance = weighted.covariance(x, y, once)
    assert covariance.value == approx(np.cov(x, y, fweights=times, ddof=0)[0, 1])
    assert covariance.influence == approx(repeated.covariance(long_x, long_y, often).influence)
    area = weighted.mean_auroc(x, [y > 0, y > 1], once)
    each = [repeated.auroc(long_x, long_y > cut, long_y <= cut) for cut in (0, 1)]
    assert area.value == approx(np.mean([roc_auc_score(y > cut, x, sample_weight=times) for cut in (0, 1)]))
    assert area.influence == approx(average(each).influence)


def test_an_aurocs_influences_are_delongs_placements(rng):
    score, positive = rng.integers(0, 6, 40) * 1.0, np.arange(40) < 15
    wins = (1 + np.sign(score[:15, None] - score[15:])) / 2
    expected = np.r_[(wins.mean(1) - wins.mean()) / 15, (wins.mean(0) - wins.mean()) / 25]
    assert Groups(np.arange(40)).auroc(score, positive, ~positive).influence == approx(expected)


def test_a_share_of_copied_rows_has_wilsons_interval_for_the_patients():
    found = Groups(np.arange(120) // 3).share(np.arange(120) < 30, np.ones(120, bool), 0.95)
    assert (found.low, found.high) == approx(stats.binomtest(10, 40).proportion_ci(method="wilson"))


def test_columns_are_standardised_and_domains_centred(rng):
    x, in_b = rng.normal(3, 2, (50, 2)), np.arange(50) < 20
    assert standardised(np.c_[x, np.full(50, 0.1)]) == approx(np.c_[stats.zscore(x), np.zeros(50)])
    difference, centred = centre_domains(x, in_b)
    assert difference == approx(x[:20].mean(0) - x[20:].mean(0))
    assert centred[:20] == approx(x[:20] - x[:20].mean(0))


def test_the_basis_spans_scipys_natural_spline_and_is_straight_beyond_it(rng):
    x = np.sort(rng.normal(size=300))
    knots = np.quantile(x, np.linspace(0.05, 0.95, 5))
    curve, within = CubicSpline(knots, rng.normal(size=5), bc_type="natural"), x.clip(*knots[[0, -1]])
    y, basis = curve(within) + curve(within, 1) * (x - within), with_intercept(spline(x, 5))
    assert basis.shape == (300, 5)
    assert basis @ np.linalg.lstsq(basis, y)[0] == approx(y)


@pytest.mark.parametrize("start", [None, np.array([9.0, -9, 9])])
def test_a_penalised_weighted_fit_is_scikit_learns_from_any_start(start, rng):
    x, weights = rng.normal(size=(5000, 2)), rng.uniform(0.5, 2, 5000)
    y = 1.0 * (rng.random(5000) < expit(1 + x @ [2, -1]))
    for logistic, model in ((True, LogisticRegression(C=1 / 300, tol=1e-9)), (False, Ridge(300))):
        found = newton(with_intercept(x), y, 300, logistic=logistic, weights=weights, start=start)[0]
        model.fit(x, y, weights)
        assert found == approx(np.r_[model.intercept_, model.coef_.ravel()], abs=1e-5)


def test_the_error_of_a_fitted_mean_is_that_of_a_weighted_prediction(rng):
    """The rows that it is taken over are all alike, so only the fit has an error."""
    x, weights, fitted = np.r_[rng.normal(size=300), np.ones(9)], rng.uniform(1, 3, 309), np.arange(309) < 300
    y = rng.random(309) < expit(x)
    model = sm.GLM(y[:300] * 1.0, sm.add_constant(x[:300]), sm.families.Binomial(), var_weights=weights[:300])
    expected = model.fit(cov_type="HC0").get_prediction([1, 1])
    found = regress(Groups(np.arange(309), weights=weights), x[:, None], y, fitted).mean(~fitted)
    assert (found.value, found.se) == approx((*expected.predicted_mean, *expected.se_mean), rel=1e-3)


def test_later_looks_spend_less_and_never_all():
    assert [spent(information, 100) for information in (50, 100, 400)] == approx([0.36, 0.72, 1 - 0.28 / 8])
    assert spent(5, 5) == approx(0.72 / 5)  # a pilot
    assert Looks((100, 101)).critical(0.95) == approx(Looks((101,)).critical(0.95))


def test_thin_strata_are_weighted_for_those_with_no_answer():
    assert merged(np.array([1, 2, 3, 1]), 3).tolist() == [0, 0, 1, 1]
    weights, _ = stratum_weights(np.array([0, 0, 2, 2]), np.array([10, 60, 30]), np.array([2, 5, 3]))
    assert weights == approx(np.array([5, 5, 10, 10]) * 100 / 30)


def test_a_stratified_means_variance_is_the_textbooks_for_two_phases(rng):
    """Within strata for the draw, and between them for the site, of which the labels' shares are known."""
    level, stratum = np.repeat([0, 1], [600, 400]), np.repeat([0, 1, 2, 3], [400, 200, 100, 300])
    rows = np.concatenate([np.flatnonzero(stratum == own)[:10] for own in range(4)])
    shares, values = np.bincount(stratum) / 1000, rng.normal(stratum[rows])
    weights = shares[stratum[rows]] * 7
    sample = Weighted.post_stratified(rows, weights, stratum[rows], level, np.ones(1000), np.arange(1000))
    found, each = sample.mean(values), values.reshape(4, 10)
    mean = shares @ each.mean(1)
    variance = shares**2 @ each.var(1, ddof=1) / 10 + shares @ (each.mean(1) - mean) ** 2 / 1000
    assert (found.value, found.variance, sample.size) == approx((mean, variance, 40))
    twice = Weighted.mixed([sample, sample], [0.3, 0.7]).mean(np.tile(values, 2))
    assert (twice.value, twice.variance) == approx((mean, variance))


def test_a_covariances_error_does_not_depend_on_the_means(rng):
    x, y = rng.normal(5, 1, (2, 80))
    products = (x - x.mean()) * (y - y.mean())
    assert Groups(np.arange(80)).covariance(x, y, np.ones(80, bool)).se == approx(stats.sem(products, ddof=0))


def test_a_patients_rows_count_for_as_much_as_they_differ():
    """Half the patients have one positive row of two, so the share varies by a third of a binomial's."""
    groups, everyone = Groups(np.arange(80) // 2), np.ones(80, bool)
    found = groups.share(np.arange(80) % 4 == 0, everyone, 0.95)
    assert (found.low, found.high) == approx(stats.binomtest(30, 120).proportion_ci(method="wilson"))
    assert (groups.count(everyone), groups.take(np.arange(40)).count(everyone[:40])) == (40, 20)


def test_over_its_own_rows_a_fitted_mean_is_the_labels_mean_with_its_error(rng):
    x, groups = rng.normal(size=200), Groups(np.arange(200), weights=rng.uniform(1, 3, 200))
    y, everyone = rng.random(200) < expit(x), np.ones(200, bool)
    found, plain = regress(groups, x[:, None], y, everyone).mean(everyone), groups.mean(y, everyone)
    assert found.influence == approx(plain.influence, abs=1e-6)
    assert auroc(y * 1, x) == approx(roc_auc_score(y, x))


def test_survey_weights_count_in_a_sample_and_in_the_sites_effective_size():
    survey, rows, none = np.tile([1.0, 3], 50), np.arange(4), np.zeros(100, int)
    sample = Weighted.post_stratified(rows, np.ones(4), np.array([0, 0, 1, 2]), none, survey, np.arange(100))
    assert (sample.value(np.array([0, 1.0, 0, 1])), sample.population) == approx((0.75, 200**2 / 500))
    assert sample.cells.tolist() == [0, 0, 1, 1]  # strata of one case are pooled
