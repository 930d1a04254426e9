"""Grading over time, against series whose changes are known."""

from dataclasses import replace
from datetime import date
from itertools import combinations

import jsonschema
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.stats.meta_analysis import combine_effects

import annoshift
from annoshift import InputError, Rules
from annoshift.cli.demo import history
from annoshift.questions.drift.seasons import like_months
from annoshift.questions.drift.series import Series
from annoshift.questions.drift.steps import Stretches, _partition, lasting_steps, stretches
from benchmarks.drift import real
from benchmarks.drift.simulated import World, draw
from tests.questions.diagnose.report.test_json import SCHEMA, closed


def drift(table, **options):
    return annoshift.drift(table, **{"time": "date", "label": "label"} | options)


def months(rng, count=12, rows=400):
    """A table with no label yet, each row's month from 0, and its severity."""
    month, severity = np.repeat(np.arange(count), rows), rng.normal(size=count * rows)
    dates = (np.datetime64("2024-01") + month).astype(str)
    return pd.DataFrame({"date": dates, "x": rng.normal(severity, 0.4)}), month, severity


def series(labels, variance, rules=None):
    return Series(None, rules or Rules(), labels, np.zeros(len(labels)), variance, np.ones(len(labels)), 1.0)


def test_the_partition_is_the_best_of_all(rng):
    values, weights = rng.normal([0, 0, 3, 3, 3, 1, 1, 1]), rng.uniform(1, 3, 8)

    def cost(steps):
        parts = zip(np.split(values, steps), np.split(weights, steps), strict=True)
        return sum(w @ (v - np.average(v, weights=w)) ** 2 for v, w in parts) + 2 * len(steps)

    every = [steps for size in range(8) for steps in combinations(range(1, 8), size)]
    assert _partition(values, weights, 2) == min(every, key=cost)


def test_the_scatter_is_paule_and_mandels(rng):
    labels, variance = rng.normal(size=15), rng.uniform(0.1, 0.4, 15)
    expected = combine_effects(labels, variance, method_re="pm").tau2
    assert Stretches(series(labels, variance), ()).scatter ** 2 == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("scatter", [0, 2])
def test_the_search_keeps_its_error_rate_over_the_whole_series(rng, scatter):
    rules = Rules(confidence_level=1 - 0.05 / 23)
    draws = rng.normal(0, np.hypot(1, scatter), (200, 24))
    assert sum(bool(stretches(series(own, np.ones(24), rules)).steps) for own in draws) <= 16


def test_monthly_runs_share_one_error_rate(rng):
    def ever(steps, labels):
        for count in range(2, 25):
            rules = Rules(confidence_level=1 - 0.05 / (count - 1))
            if steps(replace(series(labels[:count], np.ones(count), rules), spread=30)):
                return True
        return False

    draws = rng.normal(0, np.hypot(1, 2), (20, 24))
    assert sum(ever(lambda own: stretches(own).steps, labels) for labels in draws) > 5
    assert sum(ever(lambda own: lasting_steps(own, 1), labels) for labels in draws) <= 2


def test_a_young_archives_step_waits_for_more_months_and_leads_the_answer(rng):
    table, month, severity = months(rng, 12, 1000)
    table["label"] = severity > -0.25 * (month >= 3)
    young = drift(table[month < 4])
    assert (young.changes, young.undecided) == ((), True)
    assert all("April 2024" in line for line in young.to_dict()["answer"][:2])
    grown = drift(table)
    assert [str(own.at) for own in grown.changes] == ["2024-04-01"]
    assert "suggest" in grown.to_dict()["answer"][0] and "95% interval" not in str(grown)


def test_like_months_are_taken_equally_often():
    month = np.arange(31)
    before, after = like_months(month, month < 28, month >= 28)
    assert (list(month[before]), list(month[after])) == ([4, 5, 6, 16, 17, 18], [28, 29, 30])
    assert like_months(month, month < 3, (month >= 3) & (month < 9)) is None


def test_a_season_is_no_change_and_the_chart_is_flat(rng):
    found = drift(draw(World(season=0.6), rng).table)
    assert (found.changes, found.other_changes, found.undecided) == ((), (), False)
    assert np.ptp([own.mean_label for own in found.periods]) > 0.3
    assert all(abs(own.excess) < own.margin < 0.09 for own in found.periods)


@pytest.mark.parametrize("month", [5, 12, 20])
def test_a_step_is_dated_and_sized(rng, month):
    drawn = draw(World(step=0.12, dates=(month, month)), rng)
    (change,) = drift(drawn.table).changes
    assert change.earliest <= date(2024 + month // 12, month % 12 + 1, 1) <= change.latest
    assert change.low < drawn.gap < change.high and change.low * change.high > 0 and change.same_months


@pytest.mark.parametrize("length", [12, 24])
def test_a_new_instrument_is_no_change_of_grading(rng, length):
    for _ in range(3):
        drawn = draw(World(length, offset=0.6, dates=(4, 8)), rng)
        found = drift(drawn.table)
        assert not found.changes and found.undecided
        assert date(2024, drawn.at + 1, 1) in [own.at for own in found.other_changes]


def test_a_new_scanner_at_another_date_doesnt_hide_a_change(rng):
    table, month, severity = months(rng)
    table = table.assign(label=severity > -0.25 * (month >= 8), grain=rng.normal(2.0 * (month >= 3)))
    (change,) = drift(table).changes
    assert str(change.at) == "2024-09-01" and change.diagnosis.a.rows == 4 * 400


def test_a_change_and_its_return_are_two_changes(rng):
    table, month, severity = months(rng)
    found = drift(table.assign(label=severity > np.where((month >= 4) & (month < 8), -0.5, 0)))
    assert [(str(own.at), own.kind) for own in found.changes] == [
        ("2024-05-01", "higher"),
        ("2024-09-01", "lower"),
    ]
    assert found.periods[5].centre == pytest.approx(norm.cdf(0.5) - 0.5, abs=0.03)


def test_a_slow_drift_shows_as_steps_one_way(rng):
    table, month, severity = months(rng, 24)
    assert {own.kind for own in drift(table.assign(label=severity > -month / 60)).changes} == {"higher"}


def test_boundaries_that_move_apart_are_found_and_charted(rng):
    table, month, severity = months(rng)
    found = drift(
        table.assign(label=1 + np.sign(severity) * (np.abs(severity) > np.where(month >= 7, 1, 0.5)))
    )
    assert [(str(own.at), own.kind) for own in found.changes] == [("2024-08-01", "different")]
    assert abs(found.periods[-1].centre) == pytest.approx(norm.cdf(1) - norm.cdf(0.5), abs=0.03)


def test_a_continuous_label_with_the_users_score(rng):
    table, month, severity = months(rng)
    (change,) = drift(table.assign(label=50 + 10 * severity - 3 * (month >= 9)), score="x").changes
    assert str(change.at) == "2024-10-01" and change.low < -3 < change.high < 0


def test_unordered_classes(rng):
    table, month, severity = months(rng)
    label = np.where(severity > 0.5, "cat", np.where(severity > np.where(month >= 3, -1, -0.5), "dog", "fox"))
    found = drift(table.assign(label=label), label_kind="classes")
    assert [str(own.at) for own in found.changes] == ["2024-04-01"] and found.part in ("dog", "fox")


def test_columns_that_tell_the_time_or_the_grader_cant_hide_a_change(rng):
    table, month, severity = months(rng)
    table = table.assign(
        label=severity > -0.4 * (month >= 4), batch=month + 1, reader=np.where(month >= 4, "b", "a")
    )
    found = drift(table)
    assert [str(own.at) for own in found.changes] == ["2024-05-01"]
    assert {own.column for own in found.guesses if "no input" in own.assumed} == {"batch", "reader"}


def test_rows_keep_their_dates_whatever_their_order_and_gaps(rng):
    table, month, severity = months(rng, 6)
    table["label"] = (severity > -0.5 * (month >= 2)) * 1.0
    extra = pd.concat([table[:30].assign(label=np.nan), table[-20:].assign(date=None)])
    found = drift(pd.concat([table, extra]).sample(frac=1, random_state=0))
    assert [own.mean_label for own in found.periods] == pytest.approx(table.groupby("date")["label"].mean())
    assert found.changes[0].low == pytest.approx(drift(table).changes[0].low)


def test_findings_and_subgroups_each_get_their_own_changes(rng):
    table, month, severity = months(rng, 8)
    site = np.where(rng.random(len(month)) < 0.5, "north", "south")
    table = table.assign(
        site=site, moved=severity > -0.8 * (month >= 5) * (site == "south"), kept=severity > 0.3
    )
    found = drift(table, label=None, findings="moved,kept", by="site")
    dates = {
        (name, site): [str(change.at) for change in one.changes]
        for name, own in found.findings.items()
        for site, one in own.subgroups.items()
    }
    assert {key: own for key, own in dates.items() if own} == {("moved", "south"): ["2024-06-01"]}
    south = found.findings["moved"].subgroups["south"]
    assert south.changes[0].low < norm.cdf(0.8) - 0.5 < south.changes[0].high
    assert south.confidence_level == pytest.approx(1 - 0.05 / 6)
    assert found._report().alarm().annotation and not found._report(date(2024, 7, 1)).alarm().annotation
    jsonschema.validate(found.to_dict(), closed(SCHEMA))


def test_weights_undo_a_change_in_how_cases_were_sampled(rng):
    table, month, severity = months(rng, 8, 900)
    table = table.assign(label=severity > 0, w=np.where((severity <= 0) & (month >= 4), 3.0, 1.0))
    table = table[rng.random(len(table)) < 1 / table["w"]]
    found = drift(table, weights="w")
    means = [np.average(own["label"], weights=own["w"]) for _, own in table.groupby("date")]
    assert [own.mean_label for own in found.periods] == pytest.approx(means)
    assert not (found.changes or found.other_changes)
    assert found.periods[-1].margin > 1.3 * found.periods[0].margin


def test_weak_inputs_leave_it_undecided(rng):
    table, month, severity = months(rng)
    found = drift(table.assign(x=rng.normal(size=len(month)), label=severity > -0.5 * (month >= 6)))
    assert not found.changes and found.undecided and "predict the labels too poorly" in str(found)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"time": None}, "with --time"),
        (None, {"time": "day"}, "has no column 'day' .--time"),
        (None, {"period": "fortnight"}, "--period is 'fortnight'"),
        (None, {"period": "year"}, "only one year"),
        (None, {"features": "date"}, "--time names 'date', and so does --features"),
        (None, {"reference": "2024-01"}, "`annoshift drift` can't use --reference"),
        (None, {"ignore": "x"}, "no input column to judge severity from"),
        (lambda t: t[::80], {}, "too few have one of the labels"),
        (
            lambda t: t.assign(date=pd.date_range("2020", periods=len(t))),
            {"period": "day"},
            "the limit is 1,000",
        ),
    ],
)
def test_refusals(rng, change, options, message):
    table, _, severity = months(rng, 6)
    table["label"] = severity > 0
    with pytest.raises(InputError, match=message):
        drift(change(table) if change else table, **options)


@pytest.mark.parametrize("name", ["light_chains", "houses_by_year"])
def test_real_years_under_a_fixed_cut_show_no_change(shared, name):
    table = real.dated(shared, name)
    value = table.pop("value")
    assert drift(table.assign(label=value > value.quantile(0.6))).changes == ()


def test_a_change_in_one_of_several_findings_can_be_reread(tmp_path):
    table = history()[::2].reset_index(drop=True).rename_axis("case").reset_index()
    table = table.assign(mild=table["grade"] >= 2, severe=table["grade"] >= 3).drop(columns="grade")
    result = annoshift.drift(table, time="date", id="case", findings="mild,severe", period="quarter")
    sheet = annoshift.reread(result, tmp_path / "sheet.csv", cases=40).table
    since = pd.to_datetime(table["date"])[sheet["case"].astype(int)] >= "2025-04-01"
    assert (list(sheet)[-2:], since.sum()) == (["mild", "severe"], 20)
