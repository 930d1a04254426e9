"""Raters on shared cases, against closed forms, statsmodels, SciPy and simulated truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import multivariate_normal, norm

import annoshift
from annoshift.questions.raters import noise
from annoshift.questions.raters.design import Design
from annoshift.questions.raters.links import against_average
from annoshift.questions.raters.shared import SharedCases
from benchmarks.raters.simulated import World, draw


def raters(table, **options):
    return annoshift.raters(table, id="case", rater="rater", label="label", **options)


def long(**columns):
    wide = pd.DataFrame(columns).rename_axis(index="case", columns="rater")
    return wide.stack().dropna().rename("label").reset_index()


def holds(result, truth):
    return [bool(one.low <= truth[name] <= one.high) for name, one in result.raters.items()]


def test_shared_cases_give_the_two_way_regression_and_its_clustered_errors(rng):
    table = draw(World(5, 90, spread=0.4), rng).table
    case, rater = table["case"].to_numpy(), table["rater"].str[1:].astype(int).to_numpy()
    design = Design(case, rater, np.arange(150) // 2)
    gaps, unseen = SharedCases(design, np.eye(5)[0]).gaps(
        design.readings(table["label"].to_numpy(float)), 1.0
    )
    errors = {"groups": case // 2, "use_correction": False}
    fit = smf.ols("label ~ rater + C(case)", table).fit(cov_type="cluster", cov_kwds=errors)
    assert gaps.value[1:] == pytest.approx(fit.params.filter(like="rater").to_numpy())
    plain = (gaps.variance - unseen) / (1 + 1 / design.freedom)
    assert np.sqrt(plain[1:]) == pytest.approx(fit.bse.filter(like="rater").to_numpy())


@pytest.mark.parametrize("digits", [0, 3])
def test_where_all_read_every_case_a_gap_is_a_difference_of_means(rng, digits):
    severity = rng.normal(size=200)
    wide = pd.DataFrame(
        {f"r{k}": rng.normal(severity + k / 5, 0.4).clip(-2, 2).round(digits) for k in range(4)}
    )
    found = annoshift.raters(wide, raters=list(wide))
    assert [one.gap for one in found.raters.values()] == pytest.approx(
        wide.mean() - wide.mean().mean(), abs=1e-3
    )
    found = annoshift.raters(wide, raters=list(wide), reference="R1")
    assert [one.gap for one in found.raters.values()] == pytest.approx(
        wide.mean() - wide["r1"].mean(), abs=1e-3
    )
    assert (found.reference, found.raters["r1"].low, found.raters["r1"].high) == ("r1", 0, 0)


def test_two_raters_get_about_the_interval_of_a_paired_diagnosis(rng):
    severity = rng.normal(size=400)
    wide = pd.DataFrame({"a": rng.normal(severity, 0.3) > 0, "b": rng.normal(severity, 0.3) > -0.3}) * 1
    ours = annoshift.raters(wide, raters="a,b", reference="a").raters["b"]
    paired = annoshift.diagnose(wide, label="a", label_b="b", paired=True).bounds
    assert (ours.low, ours.high) == pytest.approx(paired, abs=0.003)


def test_raters_who_never_disagree_on_few_cases_arent_called_alike():
    found = raters(long(a=[0, 1] * 6, b=[0, 1] * 6), reference="a")
    # With no disagreement in 12 cases, the exact 95% limit of its rate is 22%.
    assert found.raters["b"].high > 0.22 and found.undecided


def test_uneven_dealing_fools_raw_rates_and_not_the_gaps(rng):
    draws = [draw(World(6), rng) for _ in range(40)]
    assert all(np.ptp(own.table.groupby("rater")["label"].mean()) > 0.15 for own in draws)
    assert sum(bool(raters(own.table).flagged) for own in draws) <= 4


@pytest.mark.parametrize("cuts", [(0.5,), (-0.5, 0.3, 1.0)])
def test_intervals_hold_for_unlike_raters(rng, cuts):
    draws = [draw(World(8, spread=0.3, unlike_noise=True, cuts=cuts), rng) for _ in range(15)]
    assert sum(all(holds(raters(own.table), own.gaps)) for own in draws) >= 13


def test_a_gap_is_carried_from_clear_cases_to_all(rng):
    severity = rng.normal(size=12_000)
    usual = {name: (rng.normal(severity, 0.5) > 0.5) * 1.0 for name in "ab"}
    dealt = rng.random(len(severity)) < norm.cdf(-1.5 - severity)
    lenient = np.where(dealt, rng.normal(severity, 0.5) > 0, np.nan)
    truth = 0.5 - norm.sf(0.5 / np.hypot(1, 0.5))
    assert np.nanmean(lenient - usual["a"]) < 0.6 * truth
    found = raters(long(**usual, c=lenient), reference="a").raters["c"]
    assert found.low < truth < found.high and found.kind == "higher"


def test_the_normal_covariance_is_scipys():
    h, k, r = np.array([[0.0, -1.5, 2.0], [0.3, -1.2, -1.0], [0.5, 0.97, -0.6]])
    joint = [
        multivariate_normal([0, 0], [[1, c], [c, 1]]).cdf([a, b]) for a, b, c in zip(h, k, r, strict=True)
    ]
    assert noise.normal_covariance(h, k, r) == pytest.approx(joint - norm.cdf(h) * norm.cdf(k), abs=1e-5)


@pytest.mark.parametrize("cut", [True, False])
def test_noise_is_one_minus_the_latent_correlation_whatever_the_threshold(rng, cut):
    severity = rng.normal(size=5000)
    seen = {"a": rng.normal(severity, 0.5), "b": rng.normal(severity + 1, 0.75)}
    found = (
        raters(long(**{name: (own > 0) * 1 if cut else own for name, own in seen.items()})).raters["b"].noise
    )
    assert found.low < 1 - 1 / np.sqrt(1.25 * (1 + 0.75**2)) < found.high < found.low + 0.07


def test_raters_who_only_draw_the_line_apart_may_have_no_noise(rng):
    severity = rng.normal(size=500)
    assert raters(long(a=(severity > -1) * 1, b=(severity > 1) * 1)).raters["a"].noise.low == 0


def test_a_lenient_rater_and_a_poor_one_are_told_apart(rng):
    severity = rng.normal(size=800)
    table = long(
        **{name: (rng.normal(severity, 0.3) > 0) * 1 for name in "abc"},
        lenient=(rng.normal(severity, 0.3) > -0.8) * 1,
        poor=(rng.normal(severity, 2) > 0) * 1,
    )
    found = raters(table, reference="a")
    kinds = {name: (found.raters[name].kind, found.raters[name].noisier) for name in found.flagged}
    assert kinds == {"lenient": ("higher", False), "poor": ("noisier", True)}


def test_boundaries_that_move_apart_are_found_though_the_mean_stays(rng):
    severity = rng.normal(size=1000)
    cuts = {"a": (-0.5, 0.5), "b": (-0.5, 0.5), "timid": (-1.0, 1.0)}
    table = long(**{name: np.searchsorted(own, rng.normal(severity, 0.2)) for name, own in cuts.items()})
    timid = raters(table, reference="a").raters["timid"]
    assert timid.low < 0 < timid.high and timid.kind == "different"
    moved = norm.cdf(1 / 1.02) - norm.cdf(0.5 / 1.02)
    assert [part.gap.forward for part in timid.standing.parts] == pytest.approx([moved, -moved], abs=0.03)


def test_unordered_classes_get_a_gap_each(rng):
    truth = rng.choice(["cat", "dog", "fox"], 600)
    table = long(a=truth, b=truth, c=np.where((truth == "fox") & (np.arange(600) % 2 == 0), "dog", truth))
    found = raters(table, label_kind="classes", reference="a")
    parts = {part.name: part.gap.found for part in found.raters["c"].standing.parts}
    assert (found.flagged, parts) == (["c"], {"cat": None, "dog": "higher", "fox": "lower"})
    assert list(found.labels["label_aligned"]) == list(truth)


PICKED = {
    "either positive": lambda a, b, lot: a + b > 0,
    "both positive": lambda a, b, lot: a + b == 2,
    "a's positives": lambda a, b, lot: a == 1,
    "disagreements": lambda a, b, lot: a != b,
    "positives and an audit": lambda a, b, lot: (a + b > 0) | (lot < 0.1),
}


def readers(rng, count, cuts=(0.8,), rows=4000):
    severity = rng.normal(size=rows)
    return severity, [np.searchsorted(cuts, rng.normal(severity, 0.5)) for _ in range(count)]


@pytest.mark.parametrize(
    ("design", "lenient"),
    [*product(PICKED, [0, -0.7]), *product(["either positive", "positives and an audit"], [0.7])],
)
def test_a_senior_is_judged_by_their_grading_and_not_by_their_cases(rng, design, lenient):
    severity, (a, b) = readers(rng, 2)
    senior, picked = rng.normal(severity + lenient, 0.5) > 0.8, PICKED[design](a, b, rng.random(len(a)))
    assert lenient or (senior - (a + b) / 2)[picked].mean() < -0.03
    table = long(a=a, b=b, senior=np.where(picked, senior, np.nan))
    truth = norm.sf((0.8 - lenient) / np.hypot(1, 0.5)) - norm.sf(0.8 / np.hypot(1, 0.5))
    found = raters(table)
    assert holds(found, {"a": 0, "b": 0, "senior": truth}) == [True] * 3 and "'senior'" in found.warnings[0]
    assert {name: found.raters[name].kind for name in found.flagged} == (
        {"senior": "higher" if lenient > 0 else "lower"} if lenient else {}
    )
    assert all(holds(raters(table, reference="senior"), {"a": -truth, "b": -truth, "senior": 0}))


@pytest.mark.parametrize("kind", ["grades", "classes", "continuous"])
def test_a_senior_with_any_kind_of_label(rng, kind):
    cuts = np.linspace(-4, 4, 200) if kind == "continuous" else (-0.3, 0.5, 1.3)
    _, (a, b, c) = readers(rng, 3, cuts)
    table = long(a=a, b=b, senior=np.where(np.maximum(a, b) > len(cuts) * 0.6, c, np.nan))
    found = raters(table, **({"label_kind": kind} if kind == "classes" else {}))
    assert found.flagged == [] and found.raters["senior"].low < 0 < found.raters["senior"].high


def test_a_senior_who_also_reads_first_isnt_flagged(rng):
    _, labels = readers(rng, 3, rows=12_000)
    labels, absent = np.array(labels, float), rng.integers(3, size=12_000)
    called = (absent == 0) & (labels[1:].sum(axis=0) > 0)
    labels[absent[~called], np.flatnonzero(~called)] = np.nan
    assert np.nanmean(labels[0] - np.nanmean(labels[1:], axis=0)) < -0.015
    assert raters(long(**dict(zip("abc", labels, strict=True)))).flagged == []


def test_after_one_reader_it_takes_an_audit_of_the_negatives_to_judge_a_senior(rng):
    _, (a, b) = readers(rng, 2)
    found = raters(long(a=a, senior=np.where(a == 1, b, np.nan)))
    assert (found.flagged, found.raters["senior"].low, found.undecided) == ([], None, True)
    found = raters(long(a=a, senior=np.where((a == 1) | (rng.random(len(a)) < 0.2), b, np.nan)))
    assert found.flagged == [] and found.raters["senior"].gap == pytest.approx(0, abs=0.03)


def test_a_table_of_referred_cases_alone_cant_judge_the_senior(rng):
    _, (a, b, c) = readers(rng, 3)
    found = raters(long(a=a[a + b > 0], b=b[a + b > 0], senior=c[a + b > 0]))
    assert (found.flagged, found.raters["senior"].low) == ([], None)


@pytest.mark.parametrize("co_raters", [1, 2])
@pytest.mark.parametrize("cases", ["sickest", "borderline"])
def test_a_specialists_hard_cases_arent_taken_for_noise(rng, cases, co_raters):
    severity, labels = readers(rng, co_raters + 2)
    theirs = severity > 0.8 if cases == "sickest" else abs(severity - 0.8) < 0.4
    usual = {f"r{k}": own for k, own in enumerate(labels[2:])} | {
        "other": np.where(theirs, np.nan, labels[0])
    }
    found = raters(long(**usual, specialist=np.where(theirs, labels[1], np.nan)))
    assert found.flagged == [] and found.raters["specialist"].noise.value > 0.4
    lenient = np.where(theirs, rng.normal(severity + 0.7, 0.5) > 0.8, np.nan)
    assert raters(long(**usual, specialist=lenient), reference="r0").raters["specialist"].kind == "higher"


@pytest.mark.parametrize("to_a_case", [2, 3])
def test_a_rater_who_often_guesses_is_named(rng, to_a_case):
    found = raters(draw(World(4, 2000, to_a_case, uneven=0, guessing=0.35), rng).table)
    assert {name: found.raters[name].kind for name in found.flagged} == {"r0": "noisier"}


def test_a_rater_who_sometimes_guesses_isnt_pooled(rng):
    found = raters(draw(World(4, 12_000, uneven=0, guessing=0.13), rng).table)
    assert found.undecided and "is low for r0:" in str(found).replace("'", "")


@pytest.mark.parametrize(
    ("world", "pooled"), [({}, True), ({"noise": 1.0}, False), ({"guessing": 0.5}, False)]
)
def test_two_raters_with_no_gap_are_pooled_only_if_they_agree(rng, world, pooled):
    found = raters(draw(World(2, 3000, 2, **world), rng).table)
    assert found.flagged == [] and all(max(-one.low, one.high) < 0.03 for one in found.raters.values())
    assert ("pool their labels" in str(found), "agree poorly" in str(found)) == (pooled, not pooled)
    assert found.undecided != pooled


def test_a_few_cases_dont_show_that_agreement_is_poor():
    found = raters(long(a=[0, 0, 0, 1, 1, 1, 0, 1] * 3, b=[0, 0, 0, 1, 1, 0, 1, 0] * 3))
    assert found.undecided and "agree poorly" not in str(found) and "is low" in str(found)


def test_intervals_hold_with_skewed_severity_and_many_ratings(rng):
    draws = [draw(World(8, 6000, spread=0.3, unlike_noise=True, skewed=True), rng) for _ in range(10)]
    assert sum(all(holds(raters(own.table), own.gaps)) for own in draws) >= 9


def test_one_case_between_two_teams_links_them_only_loosely(rng):
    y = (rng.normal(size=401) > 0) * 1.0
    first, second = np.where(np.arange(401) <= 200, y, np.nan), np.where(np.arange(401) >= 200, y, np.nan)
    found = raters(long(a=first, b=first, c=second, d=second), reference="a").raters
    assert found["b"].high < 0.03 < 0.9 < found["c"].high


def test_a_rater_with_one_case_doesnt_blur_the_average(rng):
    drawn = draw(World(4, 600, lenient=0.5), rng)
    stray = pd.DataFrame({"case": [0], "rater": ["guest"], "label": [1]})
    found = raters(pd.concat([drawn.table, stray]))
    assert found.raters["r0"].low == pytest.approx(raters(drawn.table).raters["r0"].low, abs=0.005)
    assert "leaves out 'guest'" in found.warnings[0]


def test_a_patients_cases_count_as_one(rng):
    table = draw(World(3, 40, spread=0.2), rng).table
    copies = pd.concat(table.assign(patient=table["case"], case=table["case"] + 1000 * k) for k in range(9))
    once, grouped, alone = (
        own.raters["r0"].high - own.raters["r0"].low
        for own in (raters(table), raters(copies, group="patient"), raters(copies.drop(columns="patient")))
    )
    assert grouped == pytest.approx(once, rel=0.03) and alone < once / 2.5


def test_one_patients_many_negatives_arent_taken_for_picked_cases(rng):
    _, (a, b) = readers(rng, 2, rows=200)
    theirs = np.isin(np.arange(200), np.flatnonzero(a == 0)[:8])
    table = long(a=a, b=np.where(theirs, np.nan, b), c=np.where(theirs, b, np.nan))
    copies = pd.concat(table.assign(patient=table["case"], case=table["case"] + 1000 * k) for k in range(9))
    assert not raters(copies, group="patient").raters["c"].called_in


def test_gaps_against_the_pooled_rest_become_gaps_against_the_average_rater():
    levels, cases, members = np.array([[0.1, 0.4, 0.0, 0.2], [900, 100, 300, 50], [1, 3, 1, 2]])
    pooled = [
        level - np.average(np.delete(levels, k), weights=np.delete(cases, k))
        for k, level in enumerate(levels)
    ]
    found = against_average(np.repeat(pooled, 4).reshape(4, 4), cases, members)
    assert found[:, 0] == pytest.approx(levels - np.average(levels, weights=members))
