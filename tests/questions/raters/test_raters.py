"""Raters' tables however they are laid out, raters who share no case, and labels on a common scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import annoshift
from annoshift import InputError
from annoshift.cli.demo import ratings
from benchmarks.raters import real

LONG = {"id": "case", "rater": "rater", "label": "grade"}


def bounds(result):
    return [end for one in result.raters.values() for end in (one.low, one.high)]


def sites(rng, rows=900, **teams):
    """Each team reads cases of its own. A team is its mean severity, and each rater's threshold."""
    parts = []
    for number, (mean, cuts) in enumerate(teams.values()):
        severity = rng.normal(mean, size=rows)
        cases = pd.DataFrame({"case": number * rows + np.arange(rows), "x": rng.normal(severity, 0.4)})
        parts += [
            cases.assign(rater=name, grade=(severity > cut) * 1, truth=severity > 0)
            for name, cut in cuts.items()
        ]
    table = pd.concat(parts, ignore_index=True)
    return table.drop(columns="truth"), table.groupby("case")["truth"].first()


def test_the_layout_the_order_and_the_spelling_change_nothing(rng, tmp_path):
    table = ratings()
    expected = pytest.approx(bounds(annoshift.raters(table, **LONG)), abs=1e-4)
    wide = table.pivot(index="case", columns="rater", values="grade")
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    wide.to_excel(tmp_path / "wide.xlsx")
    for given in (wide, tmp_path / "wide.csv", tmp_path / "wide.xlsx"):
        assert bounds(annoshift.raters(given, raters=list(wide), id="case")) == expected
    messy = table.iloc[rng.permutation(len(table))].astype(object)
    messy.loc[messy.index[:40], "rater"] = messy["rater"][:40].str.upper() + " "
    messy.loc[0, "case"] = "\uff11"  # a full-width 1
    messy["grade"] = messy["grade"].map(dict(enumerate(["none", "mild", "moderate", "severe"])))
    found = annoshift.raters(messy, **LONG)
    assert bounds(found) == expected and set(found.labels["grade_aligned"]) == set(messy["grade"])


def test_a_repeated_rating_counts_once():
    table = ratings()
    found = annoshift.raters(pd.concat([table, table[table["rater"] == "Dee"]]), **LONG)
    once = annoshift.raters(table, **LONG).raters["Dee"]
    assert (found.raters["Dee"].cases, found.raters["Dee"].gap) == (
        once.cases,
        pytest.approx(once.gap, abs=1e-3),
    )
    assert "443 ratings of a case by a rater who had rated it already" in found.warnings[0]


@pytest.mark.parametrize("top", [1, 4])
def test_a_language_models_means_are_one_more_rater(rng, top):
    severity = rng.normal(size=500)

    def answer():
        return np.searchsorted(norm.ppf(np.arange(1, top + 1) / (top + 1)), rng.normal(severity, 0.5))

    wide = pd.DataFrame(
        {"a": answer(), "b": answer(), "model": np.mean([answer() for _ in range(3)], axis=0).round(4)}
    )
    found = annoshift.raters(wide, raters="a,b,model")
    assert (found.scale.kind, found.flagged) == ("continuous", [])
    assert found.raters["model"].gap == pytest.approx(wide["model"].mean() - wide.mean().mean(), abs=1e-3)


def test_raters_who_share_no_case_are_linked_by_their_inputs(rng):
    table, _ = sites(rng, a=(0, {"a": 0}), b=(0.5, {"sicker": 0}), c=(0, {"lenient": -0.6}), d=(0, {"d": 0}))
    severity = np.array([0, 0.5, 0, 0])
    gap = (norm.cdf(severity + 0.6) - norm.cdf(severity)).mean()
    found = annoshift.raters(table, **LONG)
    for name, one in found.raters.items():
        assert one.link == "inputs" and one.low < gap * ((name == "lenient") - 1 / 4) < one.high
    assert found.raters["lenient"].kind == "higher" != found.raters["sicker"].kind
    found = annoshift.raters(table.drop(columns="case"), rater="rater", label="grade", reference="a")
    assert (
        found.raters["sicker"].kind is None
        and 0 < found.raters["lenient"].low < gap < found.raters["lenient"].high
    )


def test_teams_are_compared_on_shared_cases_within_and_on_inputs_between(rng):
    table, _ = sites(rng, 2000, north=(0, {"a": 0, "b": 0}), south=(0, {"c": -0.5, "d": -1.0}))
    found = annoshift.raters(table, **LONG, reference="a").raters
    assert [one.link for one in found.values()] == ["shared_cases"] * 2 + ["inputs"] * 2
    for name, cut in {"c": 0.5, "d": 1.0}.items():
        assert 0 < found[name].low < norm.cdf(cut) - 0.5 < found[name].high
    assert found["d"].in_team.gap.forward == pytest.approx((norm.cdf(1) - norm.cdf(0.5)) / 2, abs=0.01)


def test_without_inputs_unlinked_teams_get_no_gap(rng):
    table, _ = sites(rng, north=(0, {"a": 0, "b": 0}), south=(1, {"c": 0, "d": -1.0}))
    found = annoshift.raters(table.drop(columns="x"), **LONG)
    assert {(one.low, one.status) for one in found.raters.values()} == {(None, "not_identifiable")}
    assert found.flagged == ["c", "d"] and "2 teams that no shared case links" in str(found)
    found = annoshift.raters(table[table["rater"].isin(["a", "c"])].drop(columns="x"), **LONG)
    assert found.undecided and str(found).startswith("These data can't tell whether the raters differ")


def test_raters_who_numbered_their_own_cases_are_warned_of(rng):
    table, _ = sites(rng, a=(0, {"a": 0}), b=(0, {"b": 0}))
    assert (
        "agree hardly more than by chance"
        in annoshift.raters(table.assign(case=table["case"] % 900), **LONG).warnings[0]
    )


def test_the_common_scale_undoes_a_lone_lenient_raters_labels(rng):
    table, truth = sites(rng, 2000, a=(0, {"a": 0}), b=(0, {"lenient": -0.8}))
    labels = annoshift.raters(table, **LONG, reference="a").labels
    assert list(labels["grade_aligned"][:2000]) == list(table["grade"][:2000])
    assert labels["grade_probability"][2000:].mean() == pytest.approx(truth[2000:].mean(), abs=0.04)
    assert (labels["grade_aligned"] != truth)[2000:].mean() < 0.5 * (table["grade"] != truth)[2000:].mean()


def test_the_second_look_finds_slips_and_not_a_known_offset(rng):
    size = rng.normal(50, 10, 300).round(1)
    wide = pd.DataFrame({"a": size, "b": size + rng.normal(0, 0.5, 300), "high": size + 8})
    wide.loc[[7, 70], "b"] += [6, -5]
    found = annoshift.raters(wide.rename_axis("case"), raters="a,b,high", id="case", reference="a")
    assert [doubt.id for doubt in found.second_look[:2]] == ["7", "70"]
    assert list(found.labels["second_look"][[7, 70]]) == [1, 2]
    assert np.median(np.abs(found.labels["label_aligned"] - size)) < 0.2


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"rater": None}, "Say how the table is laid out"),
        (None, {"rater": "reader"}, "has no column 'reader' .--rater"),
        (None, {"rater": "grade"}, "--label names 'grade', and so does --rater"),
        (None, {"rater": None, "raters": "case,grade"}, "Leave out --label"),
        (None, {"reference": "Zed"}, "No rater is named 'Zed'"),
        (None, {"paired": True}, "`annoshift raters` can't use --paired"),
        (None, {"ignore": "nothing"}, "has no column 'nothing'"),
        (None, {"id": None, "ignore": "case"}, "name the column of cases with --id"),
        (None, {"cut": 2, "tolerance": 5}, "For 5 points, give 0.05"),
        (lambda t: t.assign(rater="Ann"), {}, "fewer than two raters"),
        (lambda t: t.assign(rater=np.arange(len(t))), {}, "2,700 raters, and the limit is 2,000"),
        (lambda t: t.assign(grade=1), {}, "nothing to compare"),
        (lambda t: t.assign(case=t["case"].mask(t.index == 4)), {}, "no id in row 5"),
        (lambda t: t.assign(patient=t.index // 2), {"group": "patient"}, "two values of 'patient'"),
        (lambda t: t.assign(grade=(t["grade"] > 1) + (t["rater"] == "Eli") * 1), {}, "can't be matched"),
        (
            lambda t: t.assign(grade=t["grade"].mask((t["rater"] == "Eli") & (t.index < 300), 99)),
            {},
            "--missing=99",
        ),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(InputError, match=message):
        annoshift.raters(change(ratings()) if change else ratings(), **(LONG | options))


def test_too_many_unlinked_raters_are_refused_before_any_model(rng):
    table = pd.DataFrame({"rater": np.arange(5025) // 25, "x": rng.normal(size=5025)})
    with pytest.raises(InputError, match="201 raters or teams share no case"):
        annoshift.raters(table.assign(grade=table["x"] > 0), rater="rater", label="grade")


def test_convabuse(shared):
    found = {name: (plain, one) for name, plain, one in real.convabuse(shared)}
    assert all(one.low < plain * 7 / 8 < one.high for plain, one in found.values())
    assert (found["Annotator5"][1].kind, found["Annotator7"][1].kind) == ("higher", "lower")


def test_the_pathologists_shares_at_grade_3(shared):
    found = annoshift.raters(
        shared / "pathologists/grades.csv", id="slide", rater="pathologist", label="grade", cut=3
    )
    published = np.array([56, 67, 38, 27, 60, 21, 56]) / 100
    assert [one.gap for one in found.raters.values()] == pytest.approx(
        published - published.mean(), abs=0.006
    )
