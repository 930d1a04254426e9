"""Cross-validate the recipes on A's patients, score them, and choose one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.evidence import Estimate
from annoshift.core.result import DomainSize
from annoshift.core.settings import Settings
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.models.folds import FOLDS, distinct
from annoshift.questions.pool.recipes import Known, Recipes
from annoshift.questions.pool.records import DEFAULT, RECIPES, Comparison, Point, Score
from annoshift.questions.pool.sites import Sites
from annoshift.questions.pool.worth import PARTS, worth_of
from annoshift.stats.calibration import regress
from annoshift.stats.influence import Stat, average
from annoshift.util.parallel import imap, one_thread
from annoshift.util.progress import Counted

# No more folds are scored after so many cases of A, with so many patients who lack its commonest label.
_ENOUGH_CASES, _ENOUGH_INFORMATIVE = 10_000, 200
_LITTLE_TO_GAIN = 0.05  # of the loss of A alone


@dataclass(frozen=True, eq=False)
class _Fold:
    rows: Ints  # A's held-out cases
    predictions: dict[str, Floats]
    curve: Floats  # each one's loss by A alone: by the number of parts, and then by the deal into parts
    aligned: bool


def compare(sites: Sites, known: Known, settings: Settings) -> Comparison:
    folds, level = _each_fold(sites, known, settings), known.rules.confidence_level
    scored = np.concatenate([fold.rows for fold in folds])
    rows = Rows(sites.scale, sites.y[scored], np.zeros(len(scored), bool), sites.groups[scored], known.rules)
    a, *others = (
        DomainSize(name, int(np.sum(sites.site == k)), distinct(sites.groups[sites.site == k]))
        for k, name in enumerate(sites.names)
    )
    trained, targets = a.rows - len(scored) / len(folds), sites.targets[scored]

    def mean(losses: Floats) -> Stat:
        """Held-out cases don't show how another training set would move the losses (Nadeau and Bengio)."""
        plain = rows.groups.mean(losses, rows.in_a)
        return Stat(plain.value, plain.influence * math.sqrt(1 + len(scored) / trained))

    predictions = {name: np.concatenate([fold.predictions[name] for fold in folds]) for name in RECIPES}
    losses = {name: mean(_losses(own, targets)) for name, own in predictions.items()}
    best, with_b = choose(losses, level)
    recipes = {
        name: Score(
            losses[name].estimate(level),
            _with_all_cases((losses[name] - losses["a_only"]).estimate(level), trained / a.rows),
            _with_all_cases((losses[name] - losses[best]).estimate(level), trained / a.rows),
            *_ranking_and_calibration(rows, predictions[name], targets),
        )
        for name in RECIPES
    }
    curve = list(map(mean, np.concatenate([fold.curve.mean(axis=1) for fold in folds], axis=1)))
    doublings = np.concatenate([(fold.curve[-2] - fold.curve[-1]).mean(axis=1) for fold in folds])
    change = (losses[with_b] - losses["a_only"]).estimate(level)
    return Comparison(
        best=best,
        recipes=recipes,
        with_b=with_b,
        worth=worth_of(change, curve, doublings, trained, len(sites.y) - a.rows, level),
        curve=tuple(Point(round(trained / k), own.value) for k, own in zip(PARTS, curve, strict=True)),
        a=a,
        others=tuple(others),
        scale=sites.scale,
        folds=len(folds),
        held_out=len(scored),
        folds_aligned=sum(fold.aligned for fold in folds),
        confidence_level=level,
    )


def choose(losses: Mapping[str, Stat], level: float) -> tuple[str, str]:
    """The recipe to use, and the one to use if B is used at all.

    Another way of using B must clearly beat the default. Leaving B out risks nothing, so it takes less: B
    must have done worse, and either by a standard error or with little that it could have gained.
    """
    clear = [name for name in RECIPES[1:] if (losses[name] - losses[DEFAULT]).estimate(level).high < 0]
    with_b = min(clear, key=lambda name: losses[name].value, default=DEFAULT)
    change = losses[with_b] - losses["a_only"]
    little_to_gain = -change.estimate(level).low < _LITTLE_TO_GAIN * losses["a_only"].value
    if change.value <= (0 if little_to_gain else change.se):
        return with_b, with_b
    helping = [name for name in RECIPES[1:] if (losses[name] - losses["a_only"]).estimate(level).high < 0]
    best = min(helping, key=lambda name: losses[name].value, default="a_only")
    return best, best if helping else with_b


def _with_all_cases(change: Estimate, share: float) -> Estimate:
    """Folds train on a `share` of A. With all of it B matters less, so the interval reaches nearer 0."""
    return Estimate(change.value, min(change.low, share * change.low), max(change.high, share * change.high))


def _each_fold(sites: Sites, known: Known, settings: Settings) -> list[_Fold]:
    share = max(_ENOUGH_CASES / sites.in_a.sum(), _ENOUGH_INFORMATIVE / sites.informative)
    wanted, folds = min(math.ceil(FOLDS * share), FOLDS), list[_Fold]()
    work = partial(_held_out, sites, known, settings.seed, math.ceil(FOLDS / wanted))
    with closing(imap(work, range(wanted), settings.scheduler)) as results:
        for done in range(wanted):
            settings.progress(Counted("Trying the recipes, fold by fold", done, wanted))
            folds.append(next(results))
    return folds


def _held_out(sites: Sites, known: Known, seed: int, deals: int, fold: int) -> _Fold:
    recipes, rng = Recipes(sites, known, sites.training_rows(fold)), np.random.default_rng([seed, fold])
    test, train = (np.flatnonzero(sites.in_a & side) for side in (~recipes.train, recipes.train))
    patients = np.unique(sites.groups[train], return_inverse=True)[1]
    orders = [rng.permutation(patients.max() + 1)[patients] for _ in range(deals)]

    def in_parts(order: Ints, parts: int) -> Floats:
        """The mean loss of the heads that are each trained on one part of the patients."""
        each = (recipes.predict_from("a_only", train[order % parts == k], test) for k in range(parts))
        return np.asarray(np.mean([_losses(own, sites.targets[test]) for own in each], axis=0))

    with one_thread():
        predictions = {name: recipes.predict(name, test) for name in RECIPES}
        curve = [[in_parts(order, parts) for order in orders] for parts in PARTS[:-1]]
    whole = [_losses(predictions["a_only"], sites.targets[test])] * deals
    return _Fold(test, predictions, np.array([*curve, whole]), bool(recipes.alignments))


def _losses(predictions: Floats, targets: Floats) -> Floats:
    return np.asarray(((predictions - targets) ** 2).sum(axis=1))


def _ranking_and_calibration(
    rows: Rows, predictions: Floats, targets: Floats
) -> tuple[Estimate | None, Estimate, Estimate | None]:
    """The AUROC, the offset and the slope."""
    groups, everyone, level = rows.groups, rows.in_a, rows.rules.confidence_level
    scores, slopes = rows.scale.score(predictions), []
    area = rows.auroc(scores[:, 0] if rows.ordered else scores, everyone)
    offsets = (groups.mean(own, everyone) for own in (predictions - targets).T)
    for score, y in zip(scores.T, targets.T, strict=True):
        if np.ptp(y) and (spread := float(score.std())):
            z = (score[:, None] - score.mean()) / spread
            slopes.append(regress(groups, z, y if rows.scale.numeric else y > 0, everyone).slope() / spread)
    return (
        groups.proportion(area, everyone, level) if area else None,
        max(offsets, key=lambda own: abs(own.value)).estimate(level),
        average(slopes).estimate(level) if slopes else None,
    )
