"""The recipes' scores and the choice among them, where the truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import annoshift
from annoshift.core.evidence import Estimate
from annoshift.questions.pool.compare import choose
from annoshift.questions.pool.recipes import Recipes
from annoshift.questions.pool.records import RECIPES
from annoshift.questions.pool.worth import worth_of
from annoshift.stats.influence import Stat


def held_out(result, fold, **changes):
    """A fold's cases of A, and the recipes as they were learnt without those."""
    learnt = result._handover.learnt
    sites = replace(learnt.sites, **changes)
    recipes = Recipes(sites, learnt.known, sites.training_rows(fold))
    return np.flatnonzero(sites.in_a & ~recipes.train), recipes


def test_a_gap_costs_what_it_should_and_each_remedy_removes_it(site):
    result = annoshift.pool(
        site(1000, 1, kind="continuous"), site(1000, 2, kind="continuous", shift=1), label="label"
    )
    bias = 1000 / 1800  # B's share of the training rows, times its gap of 1
    pooled = result.recipes["pooled"]
    assert pooled.difference.low < bias**2 < pooled.difference.high
    assert pooled.calibration_offset.low < bias < pooled.calibration_offset.high
    assert result.recipes["a_only"].loss.low < 0.25 < result.recipes["a_only"].loss.high
    for name in ("site_term", "weighted", "aligned"):
        assert abs(result.recipes[name].difference.value) < 0.005
        assert result.recipes[name].calibration_slope.value == pytest.approx(1, abs=0.06)
    assert "pooled" not in (result.best, *result.tied)
    assert result._report().alarm().annotation


def test_the_scores_are_scikit_learns_and_row_order_changes_nothing(site):
    a, b = site(200, 1), site(300, 2, shift=0.5)
    result, chances = annoshift.pool(a, b, label="label"), np.zeros(200)
    for fold in range(5):
        rows, recipes = held_out(result, fold)
        chances[rows] = recipes.predict("site_term", rows)[:, 0]
    assert result.recipes["site_term"].loss.value == pytest.approx(brier_score_loss(a["label"], chances))
    assert result.recipes["site_term"].auroc.value == pytest.approx(roc_auc_score(a["label"], chances))
    assert str(annoshift.pool(a[::-1], b[::-1], label="label")) == str(result)


def test_a_site_like_a_helps_and_is_worth_its_cases(site):
    a, b = (site(rows, seed, inputs=100, kind="continuous") for rows, seed in ((300, 1), (500, 2)))
    result = annoshift.pool(a, b, label="label")
    assert (result.best, result.effect, result.folds_aligned) == ("site_term", "helps", 0)
    assert 0 < result.worth.low < 500 < (result.worth.high or np.inf)
    assert [point.cases for point in result.curve] == [60, 120, 240]


def test_a_site_whose_labels_run_the_other_way_is_left_out(site):
    result = annoshift.pool(site(300, 1), site(1000, 2, sign=-1), label="label")
    assert result.best == "a_only"
    assert result.recipes["site_term"].difference.low > 0
    assert result.table.groupby("site")["weight"].mean().to_dict() == {"A": 1, "B": 0}


def test_few_cases_keep_the_default_and_never_read_as_no_difference(site):
    result = annoshift.pool(site(60, 1), site(200, 2), label="label")
    assert (result.best, result.effect, result.undecided) == ("site_term", "undecided", True)
    assert str(result).startswith("These data can't tell") and "a_only" in result.tied


@pytest.mark.parametrize(
    ("changes", "error", "expected"),
    [
        ({"site_term": -0.10, "pooled": -0.13}, 0.02, ("site_term", "site_term")),
        ({"site_term": -0.10, "pooled": -0.20, "aligned": -0.25}, 0.02, ("aligned", "aligned")),
        ({"site_term": 0.03}, 0.05, ("site_term", "site_term")),  # B may still gain much
        ({"site_term": 0.06}, 0.05, ("a_only", "site_term")),
        ({"site_term": 0.001}, 0.01, ("a_only", "site_term")),
    ],
)
def test_the_default_stands_until_it_is_beaten(rng, changes, error, expected):
    losses = {name: Stat(1 + changes.get(name, 0.1), rng.normal(0, error / 100, 10_000)) for name in RECIPES}
    assert choose(losses | {"a_only": Stat(1.0, np.zeros(10_000))}, 0.95) == expected


@pytest.mark.parametrize(("more", "cases"), [(100, 100), (-50, -50), (900, None)])
def test_worth_inverts_a_known_curve_within_its_reach(more, cases):
    curve = [Stat(1 + 20 / size, np.zeros(5)) for size in (25, 50, 100)]
    change = 20 / (100 + more) - 20 / 100
    found = worth_of(Estimate(change, change - 0.01, change + 0.01), curve, np.full(5, 0.2), 100, 5000, 0.95)
    assert found.cases == cases and found.low < more
    assert found.high is None if cases is None else more < found.high


def test_a_flat_curve_gives_no_worth_or_only_a_lower_limit():
    curve, noisy = [Stat(1.0, np.zeros(5))] * 3, np.array([-0.1, 0.1, -0.1, 0.1, 0])
    assert worth_of(Estimate(-0.1, -0.3, 0.1), curve, noisy, 100, 5000, 0.95) is None
    found = worth_of(Estimate(-0.2, -0.3, -0.1), curve, noisy, 100, 5000, 0.95)
    assert (found.cases, found.high) == (None, None) and 0 < found.low < 100


def test_no_recipe_learns_from_held_out_labels_or_their_rereads(sites):
    made = sites(300, cuts_b=(-1.0,), noise=50).read_by()  # only the re-reads can show this gap
    made.sheet(cases=400)
    result = annoshift.pool(made.a, made.b, **made.options, reread="reread.csv")
    assert (result.folds_aligned, annoshift.pool(made.a, made.b, **made.options).folds_aligned) == (5, 0)
    assert result.recipes["aligned"].loss.value < result.recipes["pooled"].loss.value
    rows, honest = held_out(result, 0)
    y = honest.sites.y.copy()
    y[rows] = 1 - y[rows]
    _, flipped = held_out(result, 0, y=y, targets=y[:, None])
    for name in RECIPES:
        assert np.array_equal(honest.predict(name, rows), flipped.predict(name, rows))
    read = {batch.site: len(batch.answers) for batch in honest._rereads(("A", "B"))}
    answered = honest.known.ledger.answers
    assert read == {"A": len(answered("A").keys() - set(rows)), "B": len(answered("B"))}


@pytest.mark.parametrize("link", ["inputs", "patient", "paired"])
def test_a_copy_of_a_is_not_passed_off_as_help(site, link):
    """Its labels are noise, which only a model that had seen the held-out cases could predict."""
    a = site(100, 1, inputs=60).assign(label=np.arange(100) % 2)
    b, options = (
        a.copy(),
        {"patient": {"group": "who"}, "paired": {"id": "who", "paired": True}}.get(link, {}),
    )
    if options:
        b[a.columns[:-1]] += np.random.default_rng(0).normal(0, 0.01, (100, 60))
        a, b = (own.assign(who=[f"p{k}" for k in range(100)]) for own in (a, b))
    result = annoshift.pool(a, b, label="label", **options)
    assert max(own.auroc.value for own in result.recipes.values()) < 0.65
    assert result.table["fold"][:100].tolist() == result.table["fold"][100:].tolist()
    assert "100 rows had the patient or the inputs" in result.warnings[-1]


def test_each_of_many_sites_gets_its_own_term(site):
    shifts = {"up": 1, "target": 0, "down": -1}
    tables = [
        site(200, k, kind="continuous", shift=s).assign(site=n) for k, (n, s) in enumerate(shifts.items())
    ]
    result = annoshift.pool(pd.concat(tables), domain="site", reference="target", label="label")
    assert (result.a.name, [own.name for own in result.others]) == ("target", ["down", "up"])
    aligned = replace(result._handover, recipe="aligned").table()
    removed = (aligned["label"] - aligned["label_soft"]).groupby(aligned["site"]).mean()
    assert removed.to_dict() == pytest.approx(shifts, abs=0.15)
    terms = (
        replace(result._handover, recipe="site_term").table().groupby("site")[["from_up", "from_down"]].mean()
    )
    assert terms.to_numpy().tolist() == [[0, 1], [0, 0], [1, 0]]


def test_a_cluster_gives_the_same_answer(site, cluster):
    a, b = site(100, 1), site(100, 2, shift=1)
    here, there = (annoshift.pool(a, b, label="label", scheduler=at) for at in (None, cluster.address))
    assert here.to_dict() == there.to_dict()
