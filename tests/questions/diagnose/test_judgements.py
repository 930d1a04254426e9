"""Columns that hold the graders' own judgement are no inputs, and measurements stay."""

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from tests.helpers import load_embedded

RULES = {  # each with its number of sub-scores
    "a cut on a sum": (3, lambda parts, rng: parts.sum(axis=1) >= 5),
    "a sum of many": (9, lambda parts, rng: parts.sum(axis=1) >= 12),
    "the sum itself": (4, lambda parts, rng: parts.sum(axis=1)),
    "a mean": (7, lambda parts, rng: parts.mean(axis=1).round(2)),
    "a weighted sum": (3, lambda parts, rng: np.digitize(parts @ [1, 1.5, 2.5], [3, 8])),
    "a maximum": (6, lambda parts, rng: parts.max(axis=1)),
    "two of four": (4, lambda parts, rng: (parts >= 2).sum(axis=1) >= 2),
    "either pair": (4, lambda parts, rng: (parts[:, :2] >= 2).all(axis=1) | (parts[:, 2:] >= 1).all(axis=1)),
    "with slips": (3, lambda parts, rng: (parts.sum(axis=1) >= 5) ^ (rng.random(len(parts)) < 0.02)),
    "one finer grade": (1, lambda parts, rng: parts[:, 0] >= 2),
}


def site(seed, rule="a cut on a sum", lenient=0.0, rows=600):
    rng, (size, made) = np.random.default_rng(seed), RULES[rule]
    severity = rng.normal(size=rows)
    parts = np.digitize(rng.normal(severity[:, None] + lenient, 0.6, (rows, size)), [-0.6, 0.3, 1.2])
    table = pd.DataFrame(parts, columns=[f"part{k}" for k in range(size)]).assign(y=made(parts, rng) * 1)
    stage = np.digitize(rng.normal(severity, 1), [-1, 0, 1])
    return table.assign(depth=rng.normal(severity, 0.7), stage=stage, sex=rng.choice(["f", "m"], rows))


def inputs(*tables, **flags):
    return list(load_embedded(*tables, label="y", **flags).samples[0].X)


@pytest.mark.parametrize("rule", RULES)
def test_sub_scores_are_set_aside(rule):
    assert inputs(site(0, rule), site(1, rule, 0.4)) == ["depth", "sex", "stage"]


def test_in_one_domain_in_words_or_with_their_total():
    a, b = site(0), site(1)
    holistic = b.assign(y=(b["depth"] > 0) * 1)
    assert inputs(a, holistic) == inputs(holistic, a) == ["depth", "sex", "stage"]
    words = dict(enumerate(["none", "mild", "moderate", "severe"]))
    assert inputs(*(own.replace({f"part{k}": words for k in range(3)}) for own in (a, b))) == inputs(a, b)
    many = (site(seed, "a sum of many") for seed in (0, 1))
    assert inputs(*(own.assign(phq=own.filter(like="part").sum(axis=1)) for own in many)) == inputs(a, b)


@pytest.mark.parametrize("rows", [60, 200, 1000])
def test_good_measurements_with_few_values_stay(rows):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=(8, rows))
    tables = [
        pd.DataFrame(np.digitize(rng.normal(t[:, None], 0.8, (rows, 6)), [-1, 0, 1])).assign(y=(t > 0) * 1)
        for t in severity
    ]
    assert len(inputs(tables)) == 6


def test_the_gap_that_they_hid_is_found():
    a, b = site(0), site(1, lenient=0.6)
    truth = b["y"].mean() - site(1)["y"].mean()
    result = annoshift.diagnose(a, b, label="y")
    assert result.annotation.kind == "higher" and result.bounds.low < truth < result.bounds.high
    both = pd.concat([a.assign(when="2024"), b.assign(when="2025")])
    assert [own.kind for own in annoshift.drift(both, time="when", label="y").changes] == ["higher"]
    assert annoshift.raters(both, rater="when", label="y", reference="2024").raters["2025"].kind == "higher"


def test_with_nothing_else_it_stops_until_they_are_named():
    a, b = (site(seed).filter(regex="part|^y") for seed in (0, 1))
    with pytest.raises(InputError, match=r"sub-scores.*--features"):
        inputs(a, b)
    assert len(inputs(a, b, features="part0,part1,part2")) == 3


@pytest.mark.parametrize("other", [(0, 1), ("no", "yes"), (np.nan, 1), ("clear", "scar")])
def test_other_findings_of_the_same_cases_are_no_measurements(other):
    table, luck = site(0)[["y", "depth", "sex"]].assign(case=range(600)), np.random.default_rng(1).random(600)
    a, b = (table.assign(other=np.array(other)[(luck > cut) * 1]) for cut in (0.2, 0.8))
    assert inputs(a, b[::-1], id="case", paired=True) == ["depth", "sex"]
    assert annoshift.diagnose(a, b, label="y", id="case", paired=True).verdict == "no_shift"


def test_the_same_cases_with_other_measurements_still_differ():
    a = site(0)[["y", "depth"]].assign(case=range(600))
    assert (
        annoshift.diagnose(a, a.assign(depth=a["depth"] + 1), label="y", id="case", paired=True).verdict
        == "acquisition"
    )


def test_teams_are_not_linked_by_what_their_raters_disagree_on():
    teams = []
    for seed, names in enumerate((("Ann", "Bob"), ("Cem", "Dee"))):
        rng = np.random.default_rng(seed)
        severity = rng.normal(size=400)
        cases = pd.DataFrame({"case": np.arange(400) + 400 * seed, "x": rng.normal(severity, 0.5)})
        for name in names:
            seen = rng.normal(severity + 0.7 * seed, 0.2)
            teams.append(
                cases.assign(
                    rater=name, y=(seen > 0) * 1, sure=np.digitize(rng.normal(seen, 0.4), [-1, 0, 1])
                )
            )
    found = annoshift.raters(pd.concat(teams), id="case", rater="rater", label="y", reference="Ann")
    assert found.raters["Dee"].kind == "higher" and any("Set aside 'sure'" in text for text in found.warnings)
