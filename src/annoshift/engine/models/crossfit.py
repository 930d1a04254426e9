"""Cross-fitting: every row is predicted by models that never saw its fold."""

from collections.abc import Callable
from functools import cache

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.scale import Scale
from annoshift.engine.models.design import Design
from annoshift.engine.models.learners import Learner, Model, Target, challengers, linear

MOST_ROWS = 20_000  # a domain's rows that models learn from, once there are over twice as many in all
_CELLS = 2**18  # predicted at a time
_LEAST_GAIN = 0.002  # nats a row, and
_LEAST_Z = 2.0  # standard errors, by which a challenger must win

Without = Callable[[int], Model]  # a learner's model that never saw that fold


def task_predictions(
    design: Design, scale: Scale, y: Floats, side: Bools, folds: Ints, weights: Floats | None = None
) -> Floats | None:
    """One domain's task model on the rows of both, or None if that domain has nothing to learn from."""
    if np.ptp(y[side]) == 0 or not _spread_out(side, folds):
        return None
    if scale.numeric:
        return _held_out(design, Target(y, side, 0, weights), folds, MOST_ROWS)[0]
    codes = np.searchsorted(scale.values, y).astype(float)
    probabilities = _held_out(design, Target(codes, side, len(scale.values), weights), folds, MOST_ROWS)[0]
    return probabilities[:, 1].copy() if scale.yes_no else probabilities


def domain_predictions(
    design: Design, in_b: Bools, folds: Ints, weights: Floats | None = None
) -> tuple[Floats, Floats] | None:
    """P(B) as if both sides had been the same size: by the best learner, and by the linear one."""
    if not (_spread_out(in_b, folds) and _spread_out(~in_b, folds)):
        return None
    in_fold = np.bincount(2 * folds + in_b, weights, minlength=2 * folds.max() + 2).reshape(-1, 2)
    size_a, size_b = (in_fold.sum(axis=0) - in_fold).T
    target = Target(in_b.astype(float), np.ones(len(in_b), dtype=bool), 2, weights)
    best, plain = (
        (p[:, 1] / size_b[folds]) / (p[:, 0] / size_a[folds] + p[:, 1] / size_b[folds])
        for p in _held_out(design, target, folds, 2 * MOST_ROWS, with_linear=True)
    )
    return best, plain


def sampling_note(rows: int) -> tuple[str, ...]:
    """What the report must say of a comparison with that many rows in all."""
    note = (
        f"The models learnt from a random sample of about {MOST_ROWS:,} rows a domain. The gap and the other "
        "estimates use every row."
    )
    return (note,) if _is_large(rows) else ()


def _is_large(rows: int) -> bool:
    return rows > 2 * MOST_ROWS


def _spread_out(side: Bools, folds: Ints) -> bool:
    return bool(np.count_nonzero(np.bincount(folds, side)) > 1)


def _held_out(
    design: Design, target: Target, folds: Ints, most: int, *, with_linear: bool = False
) -> list[Floats]:
    """The best learner's predictions, and on request the linear one's."""
    wanted = (-1, 0) if with_linear else (-1,)
    if not _is_large(len(folds)):
        leaders = _leaders(design, target, folds)
        return [leaders[k][1] for k in wanted]
    chosen, rates = _sample(target, folds, most, design.seed)
    part = Target(target.values[chosen], target.rows[chosen], target.classes, target.weights_of(chosen))
    learners = [learner for learner, _ in _leaders(design.take(chosen), part, folds[chosen])]
    predictions = {
        learner: _predict_all(learner, design, folds, rates)
        for learner in dict.fromkeys(learners[k] for k in wanted)
    }
    return [predictions[learners[k]] for k in wanted]


def _sample(target: Target, folds: Ints, most: int, seed: int) -> tuple[Ints, Floats]:
    """About `most` of the target's rows, and each class's chance to be drawn. Rare classes are kept whole."""
    codes = target.values.astype(int) if target.classes else np.zeros(len(folds), dtype=int)
    counts = np.bincount(codes, target.rows, target.classes)
    ascending = np.sort(counts)
    # The cap on a class at which the classes add up to `most`.
    cap = ((most - ascending.cumsum() + ascending) / np.arange(len(counts), 0, -1)).max()
    rates = np.minimum(cap / np.maximum(counts, 1), 1.0)
    drawn = target.rows & (np.random.default_rng(seed).random(len(folds)) < rates[codes])
    # Few large groups, or a label that hardly varies, can leave a sample with nothing to learn from.
    if not _spread_out(drawn, folds) or np.ptp(target.values[drawn]) == 0:
        return np.flatnonzero(target.rows), np.ones(len(rates))
    return np.flatnonzero(drawn), rates


def _predict_all(without: Without, design: Design, folds: Ints, rates: Floats) -> Floats:
    """Every row by the model that left out its fold, a block at a time, with the sampling's tilt undone."""
    classes = len(rates) > 1
    predictions = np.empty((len(folds), len(rates)) if classes else len(folds))
    step = max(_CELLS // design.values.shape[1], 4096)
    for start in range(0, len(folds), step):
        block = slice(start, start + step)
        part, output = design.take(block), predictions[block]
        for fold in np.unique(folds[block]):
            rows = folds[block] == fold
            output[np.flatnonzero(rows)] = without(fold)(part, rows)
        if classes:
            output /= (output @ (1 / rates))[:, None] * rates
    return predictions


def _leaders(design: Design, target: Target, folds: Ints) -> list[tuple[Without, Floats]]:
    """The linear learner and each later one that clearly beats the last, with their held-out predictions."""

    def by_fold(learner: Learner) -> Without:
        return cache(lambda fold: learner(target.rows & (folds != fold)))

    first = by_fold(linear(design, target, folds))
    plain = _predict(first, design, target, folds, None)
    assert plain is not None
    leaders = [(first, plain)]
    for learner in map(by_fold, challengers(design, target, folds, lambda: leaders[-1][1])):
        to_beat = _loss(target, leaders[-1][1])
        challenger = _predict(learner, design, target, folds, to_beat)
        if challenger is not None and _wins((to_beat - _loss(target, challenger))[target.rows]):
            leaders.append((learner, challenger))
    return leaders


def _predict(
    without: Without, design: Design, target: Target, folds: Ints, to_beat: Floats | None
) -> Floats | None:
    """Predict fold by fold, and give up as soon as the learner is behind."""
    predictions = np.zeros((len(folds), target.classes) if target.classes else len(folds))
    done = np.zeros(len(folds), dtype=bool)
    for fold in np.unique(folds):
        test = folds == fold
        predictions[np.flatnonzero(test)] = without(fold)(design, test)
        done |= test & target.rows
        if to_beat is not None and done.any() and np.mean((to_beat - _loss(target, predictions))[done]) <= 0:
            return None
    return predictions


def _loss(target: Target, predictions: Floats) -> Floats:
    """Each row's loss in nats, times its weight."""
    weights = 1.0 if target.weights is None else target.weights
    if not target.classes:
        return np.asarray(
            weights * (predictions - target.values) ** 2 / (2 * target.values[target.rows].var())
        )
    given = predictions[np.arange(len(predictions)), target.values.astype(int)]
    return np.asarray(-weights * np.log(np.maximum(given, 1e-6)))


def _wins(gains: Floats) -> bool:
    return bool(gains.mean() > max(_LEAST_GAIN, _LEAST_Z * gains.std() / np.sqrt(len(gains))))
