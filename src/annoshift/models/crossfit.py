"""Cross-fitting: every row is predicted by models that never saw its fold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from annoshift.domain import Bools, Floats, Ints, Scale
from annoshift.models.learners import Design, Learner, Target, challengers, linear

_LEAST_GAIN = 0.002  # nats a row, and
_LEAST_Z = 2.0  # standard errors, by which a challenger must win


def task_predictions(design: Design, scale: Scale, y: Floats, side: Bools, folds: Ints) -> Floats | None:
    """One domain's task model on the rows of both, or None if that domain has nothing to learn from."""
    if np.ptp(y[side]) == 0 or not _spread_out(side, folds):
        return None
    if scale.kind in ("grades", "continuous"):
        return _best(design, Target(y, side, 0), folds)[0]
    codes = np.searchsorted(scale.values, y).astype(float)
    probabilities = _best(design, Target(codes, side, len(scale.values)), folds)[0]
    return probabilities[:, 1] if scale.kind == "binary" else probabilities


def domain_predictions(design: Design, in_b: Bools, folds: Ints) -> tuple[Floats, Floats] | None:
    """P(B) as if both sides had been the same size: by the best learner, and by the linear one."""
    if not (_spread_out(in_b, folds) and _spread_out(~in_b, folds)):
        return None
    trained_on = np.array([np.bincount(in_b[folds != fold]) for fold in range(folds.max() + 1)])[folds]
    target = Target(in_b.astype(float), np.ones(len(in_b), dtype=bool), 2)
    best, plain = (probabilities / trained_on for probabilities in _best(design, target, folds))
    return best[:, 1] / best.sum(axis=1), plain[:, 1] / plain.sum(axis=1)


def _spread_out(side: Bools, folds: Ints) -> bool:
    return len(np.unique(folds[side])) > 1


def _best(design: Design, target: Target, folds: Ints) -> tuple[Floats, Floats]:
    """Held-out predictions of the simplest learner that no later one clearly beats, and the linear one's."""
    with _trusted_inputs():
        plain = _predict(linear(design, target, folds), target, folds, None)
        assert plain is not None
        leaders = [plain]
        for learner in challengers(design, target, folds, lambda: leaders[-1]):
            to_beat = _loss(target, leaders[-1])
            challenger = _predict(learner, target, folds, to_beat)
            if challenger is not None and _wins((to_beat - _loss(target, challenger))[target.rows]):
                leaders.append(challenger)
    return leaders[-1], plain


def _predict(learner: Learner, target: Target, folds: Ints, to_beat: Floats | None) -> Floats | None:
    """Predict fold by fold, and give up as soon as the learner is behind."""
    predictions = np.zeros((len(folds), target.classes) if target.classes else len(folds))
    done = np.zeros(len(folds), dtype=bool)
    for fold in np.unique(folds):
        test = folds == fold
        predictions[test] = learner(target.rows & ~test, test)
        done |= test & target.rows
        if to_beat is not None and done.any() and np.mean((to_beat - _loss(target, predictions))[done]) <= 0:
            return None
    return predictions


def _loss(target: Target, predictions: Floats) -> Floats:
    """Each row's loss in nats."""
    if not target.classes:
        return np.asarray((predictions - target.values) ** 2 / (2 * target.values[target.rows].var()))
    given = predictions[np.arange(len(predictions)), target.values.astype(int)]
    return np.asarray(-np.log(np.maximum(given, 1e-6)))


def _wins(gains: Floats) -> bool:
    return bool(gains.mean() > max(_LEAST_GAIN, _LEAST_Z * gains.std() / np.sqrt(len(gains))))


@contextmanager
def _trusted_inputs() -> Iterator[None]:
    """Skip checks that the encoding has made, and solvers' complaints: held-out loss judges each fit."""
    with (
        warnings.catch_warnings(),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        yield
