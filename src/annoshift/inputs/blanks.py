"""Are the cases with no label a random rest? If hard cases were left blank, their absence mimics a gap.

A severity score is fitted to the labelled cases, and given to the blank ones too. Where its distribution
differs, the blanks are taken as a mixture: as many as possible like the labelled cases, and the rest
unexplained. `engine.gap.blanks` lets the unexplained ones have any label.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.linalg import lsqr
from scipy.special import ndtri

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Blanks, Dataset, Sample
from annoshift.core.rules import critical
from annoshift.engine.models.encoding import Columns
from annoshift.stats.influence import Groups
from annoshift.stats.logistic import newton, with_intercept
from annoshift.util.words import count

_FALSE_ALARMS = 0.005  # the share of random rests that are taken for more
_FOLDS = 5
_MOST_CLASSES = 5  # the commonest, that get a score each
_EDGE = 2.5  # SDs of the score, past which there are too few cases to go by
_LESS_FILLED = 0.1  # a column that this many more of the blank cases lack was filled in along with the label


def with_unexplained_blanks(dataset: Dataset, blanks: Blanks) -> Dataset:
    """The dataset, with `Sample.blanks` for each domain whose blanks are no random rest."""
    cases, samples, notes = blanks.cases.samples, list(dataset.samples), []
    if (inputs := _inputs(cases)) is None:
        return dataset
    (values, usable), y = inputs, np.concatenate([own.y for own in cases])
    domain = np.repeat(np.arange(len(cases)), [len(own.y) for own in cases])
    patients = _patients(cases, values)
    labelled = ~np.isnan(y)
    classes = pd.Series(y).value_counts().sort_index().nlargest(_MOST_CLASSES).index
    targets = [y] if dataset.scale.ordered else [(y == value) * 1.0 for value in classes]
    scores = [_held_out(values, target, labelled, patients % _FOLDS) for target in targets]
    for k, sample in enumerate(samples):
        rows = usable & (domain == k)
        if not (found := _unexplained([own[rows] for own in scores], ~labelled[rows], patients[rows])):
            continue
        random, likeness = found
        odds = blanks.per_row[k]
        by_label = pd.Series(likeness).groupby(y[rows & labelled]).mean()
        shape = np.interp(sample.y, by_label.index.to_numpy(float), by_label.to_numpy())
        samples[k] = replace(sample, blanks=shape / shape.mean() * odds * (1 - random) / (1 + odds * random))
        notes.append(
            f"The rows of {sample.name} with no label are no random rest: their severity differs, as when "
            f"hard cases are put off. The bounds allow for any label on about "
            f"{count(round(odds.sum() * (1 - random)), 'case')}, and labelling those would narrow them. If "
            "a blank means negative, give --blank negative."
        )
    return replace(dataset, samples=tuple(samples), notes=(*dataset.notes, *notes))


def _inputs(cases: Sequence[Sample]) -> tuple[Floats, Bools] | None:
    """All domains' inputs and scores as numbers, and the rows that have any."""
    frames = [
        pd.concat(
            [pd.DataFrame(index=range(len(own.y))), own.X, pd.DataFrame({"\tscore": own.scores})], axis=1
        )
        if own.scores is not None
        else pd.DataFrame(own.X, index=range(len(own.y)))
        for own in cases
    ]
    frame, blank = pd.concat(frames, ignore_index=True), np.isnan(np.concatenate([own.y for own in cases]))
    gaps = frame.isna()
    usable = ~gaps.all(axis=1).to_numpy()
    frame = frame.loc[:, gaps[blank & usable].mean() - gaps[~blank].mean() <= _LESS_FILLED]
    if not frame.shape[1] or not (values := Columns.stack([frame]).encode().values).shape[1]:
        return None
    return values.astype(float), frame.notna().any(axis=1).to_numpy()


def _patients(cases: Sequence[Sample], values: Floats) -> Ints:
    """A code for each row's patient. Without patients, rows are numbered by their inputs, not their order."""
    named = [own.groups for own in cases if own.groups is not None]
    if len(named) == len(cases):
        return pd.factorize(np.concatenate(named), sort=True)[0]
    return np.argsort(np.argsort(values @ np.random.default_rng(0).normal(size=values.shape[1])))


def _held_out(values: Floats, target: Floats, labelled: Bools, folds: Ints) -> Floats:
    """Ridge regression. Labelled and blank cases are scored alike, by a model that never saw them."""
    if values.shape[1] == 1:
        return values[:, 0]
    score = np.zeros(len(target))
    for fold in range(_FOLDS):
        if (rows := labelled & (folds != fold)).any():
            centred = values[rows] - values[rows].mean(axis=0), target[rows] - target[rows].mean()
            weights = lsqr(*centred, damp=np.sqrt(values.shape[1]), atol=1e-4, btol=1e-4)[0]
            score[folds == fold] = values[folds == fold] @ weights
    return score


def _unexplained(scores: Sequence[Floats], blank: Bools, patients: Ints) -> tuple[float, Floats] | None:
    """The share of the blanks that may be a random rest, and how like the others each labelled case is.

    None if neither the mean nor the spread of any score differs by more than chance.
    """
    if not blank.any() or blank.all():
        return None
    groups = Groups(np.unique(patients, return_inverse=True)[1])
    normal = [
        ndtri((pd.Series(own).rank().to_numpy() - 0.5) / len(own)).clip(-_EDGE, _EDGE) for own in scores
    ]
    apart = [max(abs(groups.difference(own, blank).z) for own in (z, np.abs(z))) for z in normal]
    if max(apart) < critical(1 - _FALSE_ALARMS / (2 * len(scores))):
        return None
    z = normal[int(np.argmax(apart))]
    x = with_intercept(np.column_stack([z, z**2]))
    odds = np.exp(np.dot(x, newton(x, blank.astype(float), 0.01, logistic=True)[0]))
    return min(float(odds.min() * (~blank).sum() / blank.sum()), 1.0), odds[~blank] - odds.min() + 1e-9
