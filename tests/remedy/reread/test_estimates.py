"""The draw and the intervals, against closed forms and repeated sampling."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import annoshift
from annoshift.remedy.cases import Cases
from annoshift.remedy.latent import Latent
from annoshift.remedy.reread.design import design, luck_of
from annoshift.remedy.reread.draws import Draw, Drawn
from annoshift.remedy.reread.pooling import Batch, pooled
from annoshift.stats.stratified import Weighted, stratum_weights


def simple(size, population=100_000):
    return Weighted(np.arange(size), np.full(size, 1 / size), np.zeros(size, int), np.arange(population))


@pytest.mark.parametrize(("up", "down"), [(0, 0), (3, 0), (12, 5), (30, 0)])
def test_a_simple_sample_against_bonett_and_price(up, down):
    change = np.r_[np.ones(up), -np.ones(down), np.zeros(100 - up - down)]
    either = np.ones(100_000, bool)
    found = simple(100).mean(change, 1.0, either, either, 0.95)
    p, q = (up + 1) / 102, (down + 1) / 102
    half = 1.96 * np.sqrt((p + q - (p - q) ** 2) / 102)
    assert (found.low, found.high) == pytest.approx((p - q - half, p - q + half), abs=0.002)


def test_a_continuous_change_against_students_interval():
    change, either = np.random.default_rng(0).normal(0.3, 1, 40), np.ones(100_000, bool)
    found = simple(40).mean(change, 0.0, either, either, 0.9)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(change, 0).confidence_interval(0.9))


def test_copies_of_a_patients_case_add_no_precision():
    change = np.random.default_rng(1).normal(size=50)
    twice = Weighted(np.arange(100), np.full(100, 0.01), np.zeros(100, int), np.arange(100_000) // 2)
    assert twice.variance(np.repeat(change, 2)) == pytest.approx(simple(50).variance(change), rel=0.02)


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
    annoshift.reread(result, "sheet.csv")
    stored = json.loads(Path("sheet.draw.json").read_text())
    assert sum(1 / case["probability"] for case in stored["cases"]) == pytest.approx(600)
    plan, times = design(Cases(result), 100, np.ones(600, bool)), np.zeros(600)
    for seed in range(1000):
        times[plan.pick(luck_of(lenient.b["case"], seed))] += 1
    rows = [int(case["case"][1:]) for case in stored["cases"]]
    assert times[rows] / 1000 == pytest.approx([case["probability"] for case in stored["cases"]], abs=0.05)


@pytest.mark.parametrize("offset", [0, -1, 2])
def test_the_draw_leans_to_doubtful_cases_whatever_the_scanners_offset(sites, offset):
    made = sites(cuts_b=(-0.4,), offset=offset)
    plan = design(Cases(made.diagnose()), 100, np.ones(1500, bool))
    chance = (plan.drawn / plan.sizes)[plan.strata] * 15
    assert chance[made.b["label"] != made.second].mean() > 1.05
    assert 0.5 < chance.min() <= chance[made.b["x"].idxmax()] < 0.9


@pytest.mark.parametrize("budget", [1, 2, 7, 59, 60])
def test_any_budget_is_met_exactly(sites, budget):
    plan = design(Cases(sites(60, cuts=(-1.5, 0, 2)).diagnose()), budget, np.ones(60, bool))
    assert len(set(plan.pick(np.arange(60.0)))) == budget
    assert ((plan.drawn >= 1) & (plan.drawn <= plan.sizes)).all()


@pytest.mark.parametrize("sheets", [(100,), (40, 60)])
def test_repeated_draws_are_unbiased_and_beat_a_simple_sample(sites, sheets):
    made, rng = sites(3000, mean=-1, cuts_b=(-1.0,)), np.random.default_rng(4)
    cases, change, found = Cases(made.diagnose()), (made.b["label"] - made.second).to_numpy(float), []
    for _ in range(200):
        free, batches = np.ones(3000, bool), []
        for size in sheets:
            plan = design(cases, size, free)
            rows = plan.pick(rng.random(3000))
            drawn = tuple(Drawn("", stratum, 0, "") for stratum in plan.strata[rows])
            record = Draw("a", "b", True, 3000, "", tuple(plan.sizes), (), drawn)
            strata = dict(zip(rows, plan.strata[rows], strict=True))
            batches.append(Batch("", record, {row: {} for row in rows}, strata, np.flatnonzero(~free)))
            free[rows] = False
        reads = pooled(batches, cases.patients).cases
        found.append(reads.mean(change[reads.rows], 1.0, cases.y == 1, cases.y == 0, 0.95))
    assert reads.weights.sum() == pytest.approx(1)
    assert np.mean([one.value for one in found]) == pytest.approx(made.gap, abs=0.006)
    assert np.mean([one.low <= made.gap <= one.high for one in found]) >= 0.93
    assert np.mean([one.high - one.low for one in found]) < 0.8 * 2 * 1.96 * change.std() / 10


def test_the_forecast_is_near_what_a_noisy_grader_buys(sites):
    made = sites(cuts_b=(-0.7,), noise=0.0)
    made.second = (made.b["x"] + np.random.default_rng(5).normal(0, 0.3, 1500) > 0) * 1
    sheet = annoshift.reread(made.diagnose(), "blank.csv", cases=400)
    gap = made.reread(400).annotation
    assert (gap.high - gap.low) / 2 == pytest.approx(sheet.half_width, rel=0.25)
