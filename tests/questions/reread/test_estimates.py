"""The draw and the intervals, against closed forms and repeated sampling."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import annoshift
from annoshift.core.scale import BINARY, Continuous
from annoshift.questions.reread.answers import Answer
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.design import design, random_keys
from annoshift.questions.reread.equating.gap import Measured, against_reader, chained
from annoshift.questions.reread.equating.tally import tally
from annoshift.questions.reread.latent import Latent
from annoshift.questions.reread.ledger import Batch, Ledger
from annoshift.stats.sequential import Looks, spent
from annoshift.stats.stratified import Weighted, stratum_weights


def simple(size, patients=None):
    patients = np.arange(size) if patients is None else patients
    return Weighted(
        np.arange(size),
        np.full(size, 1 / size),
        np.zeros(size, int),
        patients,
        1e9,
        np.zeros(size, int),
        np.zeros((1, size)),
    )


def census(y, read, scale=BINARY):
    """The tally of a site whose every case was read."""
    y, read = np.asarray(y, float), np.asarray(read, float)
    return tally(simple(len(y)), read, y, np.ones(len(y)), scale, scale.splits(y), controlled=True)


def planned(result, budget, free=None):
    cases = Cases(result)
    return design(
        [(cases, np.arange(len(cases.y)))], budget, np.ones(len(cases.y), bool) if free is None else free
    )


@pytest.mark.parametrize(("up", "down"), [(0, 0), (3, 0), (12, 5), (30, 0)])
def test_against_the_reader_a_simple_sample_is_near_bonett_and_price(up, down):
    y = np.repeat([1.0, 0], 50)
    read = np.r_[np.arange(50) >= up, np.arange(50) < down] * 1.0
    own = tally(simple(100), read, y, np.ones(100), BINARY, BINARY.splits(y), controlled=False)
    found = against_reader(own.splits[0], (0, 1)).interval(1.96)
    p, q = (up + 1) / 102, (down + 1) / 102
    half = 1.96 * np.sqrt((p + q - (p - q) ** 2) / 102)
    assert found.value == pytest.approx((up - down) / 100)
    assert (found.low, found.high) == pytest.approx((p - q - half, p - q + half), abs=0.01)


def test_a_samples_error_is_students_and_copies_add_no_precision():
    change = np.random.default_rng(0).normal(0.3, 1, 40)
    assert simple(40).mean(change).se == pytest.approx(stats.sem(change))
    assert simple(80, np.arange(80) // 2).mean(change.repeat(2)).se == pytest.approx(
        stats.sem(change), rel=0.01
    )


@pytest.mark.parametrize("off", [-0.6, 0.0, 0.8])
def test_in_a_normal_world_any_readers_threshold_cancels(off):
    a = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    b = a + 0.7
    found, _ = chained(census(a > 0.5, a + off > 0.5), census(b > 0.1, b + off > 0.5), [1.0])
    assert found.interval(2).value == pytest.approx(stats.norm.cdf(0.6) - stats.norm.cdf(0.2), abs=0.001)


def test_a_continuous_readers_offset_and_unit_cancel(rng):
    a, b = rng.normal(0, 1, 500), rng.normal(1, 2, 500)
    found, _ = chained(
        census(a, 10 * a + 3, Continuous()), census(b + 0.25, 10 * b + 3, Continuous()), [0.0] * 3
    )
    interval = found.interval(2)
    assert (interval.low, interval.high) == pytest.approx((0.25, 0.25), abs=1e-6)


def test_the_interval_allows_for_a_reader_who_sees_less_or_more_of_the_case_mix():
    exact = Measured(0.0, 1.0, 0.4, 0.1).interval(1.96)
    assert (exact.low, exact.value, exact.high) == pytest.approx((0.404, 0.6, 0.796))
    found = Measured(0.0, 1.0, 0.4, 1e-6, agreement=0.8).interval(1.96)
    assert (found.low, found.high) == pytest.approx((1 - 0.4 / 0.8, 1 - 0.4 * 0.8), abs=1e-4)


@pytest.mark.parametrize("information", [(50, 100, 150), (10, 80, 85, 400), (80, 133, 171)])
def test_all_looks_together_spend_their_share_of_the_error_rate(information):
    limits = np.array([Looks(information[: k + 1]).critical(0.95) for k in range(len(information))])
    correlation = np.sqrt(
        np.minimum.outer(information, information) / np.maximum.outer(information, information)
    )
    within = stats.multivariate_normal(cov=correlation, seed=0).cdf(limits, lower_limit=-limits)
    assert 1 - within == pytest.approx(0.05 * spent(information[-1], information[0]), abs=3e-4)
    assert 1 - within < 0.05


def test_a_half_filled_sheet_is_held_to_a_stricter_limit():
    assert Looks((50,)).critical(0.95) == pytest.approx(stats.norm.isf(0.05 * 0.72 / 2), abs=1e-4)
    assert Looks((50,), 0.5).critical(0.95) == pytest.approx(2**0.5 * Looks((50,)).critical(0.95))


def test_a_label_that_every_case_has_gets_the_error_of_the_whole_site_by_patient(rng):
    patients = np.arange(900) // 3
    level, rows = (rng.normal(size=300)[patients] + rng.normal(size=900) > 1) * 1, np.arange(0, 900, 9)
    sample = Weighted.post_stratified(rows, np.ones(100), np.zeros(100, int), level, np.ones(900), patients)
    found, by_patient = sample.mean(level[rows]), level.reshape(-1, 3).mean(axis=1)
    assert (found.value, found.se) == pytest.approx((level.mean(), stats.sem(by_patient, ddof=0)))


def test_thin_strata_join_their_neighbours_and_still_stand_for_all():
    strata, sizes, drawn = np.array([0, 0, 0, 2, 3, 3]), np.array([100, 50, 200, 400]), np.full(4, 8)
    weights, joined = stratum_weights(strata, sizes, drawn)
    assert joined.tolist() == [0, 0, 0, 1, 1, 1]
    assert weights == pytest.approx([100 / 3] * 3 + [130, 260, 260])


def test_the_working_model_against_the_normal_world_that_it_assumes():
    rng = np.random.default_rng(2)
    severity = rng.normal(size=50_000)
    chance = Latent((severity > -0.7) * 1, 2, 5 + 3 * rng.normal(severity, 0.5)).above(0.0)
    for low in np.arange(0, 1, 0.2):
        among = (chance >= low) & (chance < low + 0.2)
        assert chance[among].mean() == pytest.approx((severity[among] > 0).mean(), abs=0.02)


def test_cases_are_drawn_with_the_stored_probabilities(lenient):
    result = lenient.diagnose()
    annoshift.reread(result, "sheet.csv", cases=100)
    stored = json.loads(Path("sheet.draw.json").read_text())
    assert sum(1 / case["probability"] for case in stored["cases"]) == pytest.approx(600)
    plan, times = planned(result, 100), np.zeros(600)
    for seed in range(1000):
        times[plan.pick(random_keys(lenient.b["case"], seed))] += 1
    rows = [int(case["case"][1:]) for case in stored["cases"]]
    assert times[rows] / 1000 == pytest.approx([case["probability"] for case in stored["cases"]], abs=0.05)


@pytest.mark.parametrize("offset", [0, -1, 2])
def test_the_draw_leans_to_doubtful_cases_whatever_the_scanners_offset(sites, offset):
    made = sites(cuts_b=(-0.4,), offset=offset)
    plan = planned(made.diagnose(), 100)
    chance = (plan.drawn / plan.sizes)[plan.strata] * 15
    assert chance[made.b["label"] != made.second].mean() > 1.05
    assert 0.35 < chance.min() <= chance[made.b["x"].idxmax()] < 0.9


@pytest.mark.parametrize("budget", [1, 2, 7, 59, 60])
def test_any_budget_is_met_exactly(sites, budget):
    plan = planned(sites(60, cuts=(-1.5, 0, 2)).diagnose(), budget)
    assert len(set(plan.pick(np.arange(60.0)))) == budget
    assert ((plan.drawn >= 1) & (plan.drawn <= plan.sizes)).all()


@pytest.mark.parametrize("sheets", [(100,), (40, 60)])
def test_repeated_draws_are_unbiased_and_beat_a_simple_sample(sites, sheets):
    made, rng = sites(3000, mean=-1, cuts_b=(-1.0,)), np.random.default_rng(4)
    result, change, found = made.diagnose(), (made.b["label"] - made.second).to_numpy(float), []
    cases, first = Cases(result), planned(result, sheets[0])
    for _ in range(150):
        free, batches = np.ones(3000, bool), []
        for size in sheets:
            plan = design([(cases, np.arange(3000))], size, free) if batches else first
            rows = plan.pick(rng.random(3000))
            answers, strata = (
                {row: {"": Answer(0)} for row in rows},
                dict(zip(rows, plan.strata[rows], strict=True)),
            )
            batches.append(
                Batch("", "B", answers, (0, ""), strata, plan.sizes, plan.drawn, np.flatnonzero(~free))
            )
            free[rows] = False
        sample, _ = Ledger(tuple(batches)).sample(cases, cases.survey, "")
        found.append(sample.mean(change[sample.rows]))
    values, errors = np.array([(one.value, one.se) for one in found]).T
    assert sample.weights.sum() == pytest.approx(1)
    assert values.mean() == pytest.approx(made.gap, abs=0.008)
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)
    assert errors.mean() < 0.8 * change.std() / 10


def test_the_forecast_is_near_what_a_noisy_reader_buys(sites):
    made = sites(cuts_b=(-0.4,)).read_by(noise=0.5)
    sheet = annoshift.reread(made.diagnose(), "blank.csv", cases=400)
    gap = made.reread(400).reread.gap
    assert (gap.high - gap.low) / 2 == pytest.approx(sheet.half_width, rel=0.25)
