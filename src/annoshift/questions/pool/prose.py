"""The words and tables of a report on how to train on both sites."""

from __future__ import annotations

import math

from annoshift.core.evidence import Estimate
from annoshift.engine.models.folds import FOLDS
from annoshift.questions.pool.records import DEFAULT, NEGLIGIBLE, Comparison
from annoshift.questions.pool.worth import REACH
from annoshift.report.model import Brief, Table
from annoshift.report.terms import Units, called, confidence, fixed, joined, names, with_interval
from annoshift.util.version import VERSION
from annoshift.util.words import count, listing

WORDS = {
    "Loss": "How far the predictions are from the labels: the mean squared error, which for probabilities is "
    "called the Brier score. Lower is better.",
    "Site term": "The model learns an offset for each site, and predicts with that of the target site.",
    "Weighted": "The other site's cases are weighted to the target's label shares and severity, and count "
    "for less where that predicts better.",
    "Aligned": "Where a labelling gap is found, the other site's labels become the chances of the labels "
    "that the target's graders would give.",
    "AUROC": "The chance that a positive case outranks a negative one; of several labels, the mean.",
    "Calibration": "The offset is the mean prediction minus the mean label, and should be 0. The slope "
    "should be 1, and is less where predictions are too extreme.",
}
ASSUMPTIONS = (
    "Every recipe trained a linear model. A more flexible one may rank them otherwise, and may gain more "
    "from more cases.",
    "The target site's labels are taken as right, and its next cases as like these.",
)


class Terms:
    """The sites and the recipes by name, and changes of the loss in % of that of A alone."""

    def __init__(self, result: Comparison) -> None:
        self.result, self.a, others = result, called(result.a.name), result.others
        self.b = called(others[0].name) if len(others) == 1 else "the other sites"
        self.both = "both sites" if len(others) == 1 else "all sites"
        self.loss = "mean squared error" if result.scale.numeric else "Brier score"
        self.ranked = dict(sorted(result.recipes.items(), key=lambda item: item[1].loss.value))
        self.percent = 100 / (result.recipes["a_only"].loss.value or 1)

    def recipe(self, name: str) -> str:
        """What one trains on."""
        return {
            "a_only": f"{self.a} alone",
            "pooled": f"{self.both} as they are",
            "site_term": f"{self.both}, with a term for the site",
            "weighted": f"{self.both}, with {self.b} weighted",
            "aligned": f"{self.both}, with the labels of {self.b} aligned",
        }[name]

    def change(self, estimate: Estimate) -> str:
        ends = [self.percent * x for x in (estimate.value, estimate.low, estimate.high)]
        value, low, high = (fixed(x, 2 if max(map(abs, ends)) < 1 else 1, signed=True) for x in ends)
        return f"{value}% ({low} to {high})"


def verdict(result: Comparison) -> str:
    return {
        "helps": "Pooling helps",
        "harms": "Pooling harms",
        "negligible": "Pooling gains little or nothing",
        "undecided": "Can't tell whether pooling helps",
    }[result.effect]


def brief(result: Comparison, file: str | None) -> Brief:
    terms, change = Terms(result), result.recipes[result.with_b].difference
    a, b = terms.a, terms.b
    what = {
        "helps": f"Training on {b} too gives a better model for {a}.",
        "harms": f"Training on {b} too gives a worse model for {a}.",
        "negligible": f"Training on {b} too gains little or nothing for {a}: {NEGLIGIBLE:.0%} at most.",
        "undecided": f"These data can't tell whether training on {b} too gives a better model for {a}.",
    }[result.effect]
    size = (
        f"Against {a} alone, the recipe {result.with_b} changes the {terms.loss} by {terms.change(change)}; "
        "lower is better."
    )
    table = f"from {file}" if file else "from the table that --out writes"
    action = f"Train on {terms.recipe(result.best)} ({result.best}), {table}."
    return Brief(what, joined(size, _worth(terms)), _certainty(terms), action)


def _worth(terms: Terms) -> str:
    result, worth = terms.result, terms.result.worth
    likely = (worth.cases or 0) if worth else 0
    if worth is None or (worth.high is None and worth.low <= 0 and likely <= 0):
        return f"The learning curve of {terms.a} is too flat or too noisy to put that in cases."
    if worth.high is not None and worth.high <= 0:
        return f"That is like losing about {_rough(-likely)} of the cases of {terms.a}."
    start = f"The {count(sum(own.rows for own in result.others), 'case')} of {terms.b}"
    more, guess = f"more cases of {terms.a}", f", perhaps {_rough(likely)}" * (likely > 0)
    if worth.high is None and worth.low <= 0:
        return f"{start} may be worth {_rough(likely)} {more}, but also none, or far more."
    if worth.high is None:
        return f"{start} are worth at least {_rough(worth.low)} {more}{guess}; the data set no upper limit."
    if worth.low <= 0:
        return f"{start} are worth at most {_rough(worth.high)} {more}, and may be worth none."
    return f"{start} are worth {_rough(worth.low)} to {_rough(worth.high)} {more}{guess}."


def _rough(cases: int) -> str:
    return f"{float(f'{cases:.2g}'):,.0f}"


def _certainty(terms: Terms) -> str:
    result, best = terms.result, terms.result.best
    why = f"The recipe {best} did better than the default, {DEFAULT}."
    if best == DEFAULT:
        why = f"The recipe {best} is the safe default, and no other clearly beats it."
    elif best == "a_only":
        why = f"Adding {terms.b} did worse, so a_only is the safe choice."
    worse = [name for name, own in result.recipes.items() if own.against_best.low > 0]
    better = [name for name, own in result.recipes.items() if own.against_best.high < 0]
    each = {"can't be told from": result.tied, "is clearly better than": worse, "did worse than": better}
    return joined(why, *(f"It {how} {listing(own, quoted=False)}." for how, own in each.items() if own))


def tables(result: Comparison) -> list[Table]:
    terms, units = Terms(result), Units(result.scale)
    decimals = max(2 - math.floor(math.log10(result.recipes["a_only"].loss.value or 1)), 0)
    losses: list[tuple[str, ...]] = []
    calibration: list[tuple[str, ...]] = []
    for name, own in terms.ranked.items():
        change, off = "-" if name == "a_only" else terms.change(own.difference), own.calibration_offset
        marked, loss = name + " *" * (name == result.best), fixed(own.loss.value, decimals)
        losses.append((marked, terms.recipe(name), loss, change, with_interval(own.auroc, 3)))
        offset = f"{units.amount(off.value)} ({units.ends(off.low, off.high)})"
        calibration.append((name, offset, with_interval(own.calibration_slope)))
    level = confidence(result.confidence_level)
    furthest = "The offset is that of the class that is furthest off." * (not result.scale.ordered)
    return [
        Table(
            f"On {count(result.held_out, 'held-out case')} of {terms.a}",
            ("recipe", "trained on", terms.loss, "against a_only", "AUROC"),
            losses,
            joined(
                f"* The one to use. The least loss comes first. Intervals are {level}.", _of_aligning(result)
            ),
            page_only=(1,),
        ),
        Table(
            "Calibration",
            ("recipe", f"offset, in {units.unit}", "slope"),
            calibration,
            joined("The offset should be 0, and the slope 1.", furthest),
        ),
    ]


def _of_aligning(result: Comparison) -> str:
    if not result.folds_aligned:
        return "No fold showed a gap that could be aligned, so aligned is the same as pooled."
    if result.folds_aligned < result.folds:
        return f"A gap was found and aligned in {result.folds_aligned} of the {result.folds} folds."
    return ""


def caption(result: Comparison) -> str:
    terms = Terms(result)
    return (
        f"First, how each recipe changes the {terms.loss} against {terms.a} alone, with its "
        f"{confidence(result.confidence_level)} interval: left of the line is better, and the square is the "
        f"one to use. Then that loss by the number of cases of {terms.a}, and in blue what adding {terms.b} "
        f"to the most cases gives. The worth in cases extends this curve, to at most {REACH} times as many."
    )


def methods(result: Comparison) -> str:
    terms, others = Terms(result), result.others
    head = "ridge regression" if result.scale.numeric else "penalised logistic regression"
    folds = f", of which {result.folds} sufficed" * (result.folds < FOLDS)
    return (
        f"We compared five ways of training on {terms.a} ({count(result.a.rows, 'case')}) and "
        f"{names(own.name for own in others)} ({count(sum(own.rows for own in others), 'case')}) with "
        f"annoshift {VERSION}: the first site alone, the sites as they are, a term for the site, weights, "
        f"and aligned labels. Each trained a {head}, whose penalty, weights and alignment were learnt within "
        f"each of {FOLDS} folds of patients{folds}. We scored them by the {terms.loss} on held-out cases of "
        f"{terms.a}. Intervals for differences are paired, clustered by patient, and widened for the "
        f"variance of training (Nadeau and Bengio, 2003). We chose to train on {terms.recipe(result.best)}."
    )
