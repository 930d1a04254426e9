"""The families of model that cross-fitting chooses from.

scikit-learn is imported only where it is used, since loading it takes longer than a small diagnosis.
"""

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.engine.models.design import Design
from annoshift.stats.logistic import newton, with_intercept
from annoshift.util.parallel import one_thread

_MOST_SCREENED = 32
_LEAST_TREE_ROWS = 400
_HINT_ROWS = 20_000
_PENALTIES = 10.0 ** np.arange(-1, 6.1, 0.5)

Features = Callable[[Design], Any]
Model = Callable[[Design, Bools], Floats]  # predicts those rows: numbers, or a probability per class
Learner = Callable[[Bools], Model]  # fits on those rows of the design that it was made for


@dataclass(frozen=True, eq=False)
class Target:
    """What a model learns, and from which rows: class codes from 0, or numbers if `classes` is 0."""

    values: Floats
    rows: Bools
    classes: int
    weights: Floats | None = None  # a survey's

    def weights_of(self, rows: Ints | Bools) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    @cached_property
    def columns(self) -> Floats:
        """The target as least squares sees it."""
        if self.classes <= 2:
            return self.values[:, None]
        return np.asarray(self.values[:, None] == np.arange(self.classes), dtype=float)


def linear(design: Design, target: Target, folds: Ints) -> Learner:
    return _penalised(attrgetter("linear"), design, target, folds)


def challengers(design: Design, target: Target, folds: Ints, best: Callable[[], Floats]) -> Iterator[Learner]:
    """Learners that may beat the linear one, simplest first. `best` gives the leader's predictions so far."""
    if design.values.shape[1] >= 8:
        yield _screened(design, target)
    if design.can_curve:
        yield _penalised(attrgetter("curved"), design, target, folds)
    if not design.wide and target.rows.sum() >= _LEAST_TREE_ROWS and _interacts(design, target, best()):
        yield _trees(design, target)


def _penalised(features: Features, design: Design, target: Target, folds: Ints) -> Learner:
    x = features(design)
    penalty, error = ridge_penalty(x, target.columns, np.where(target.rows, folds, -1))
    # A logistic fit weighs each row by p(1 − p), which averages to the squared error.
    estimator = _linear_model(target, max(penalty * error, 0.3) if target.classes else penalty)
    return partial(_fit, estimator, features, design, target)


def ridge_penalty(x: Floats, y: Floats, folds: Ints) -> tuple[float, float]:
    """The penalty with the least held-out squared error, and that error. Rows of fold −1 take no part.

    scikit-learn's quick search leaves out single rows, which a patient's other rows would give away.
    """
    centre, products = y[folds >= 0].mean(axis=0), []
    for fold in np.unique(folds[folds >= 0]):
        rows = np.flatnonzero(folds == fold)
        block = np.column_stack([np.ones(len(rows)), x[rows], y[rows] - centre])
        products.append(block.T @ block)
    total, inputs, outputs = np.sum(products, axis=0), slice(1, -y.shape[1]), slice(-y.shape[1], None)
    errors = np.zeros(len(_PENALTIES))
    for held in products:
        size, means = (total - held)[0, 0], (total - held)[0] / (total - held)[0, 0]
        trained = total - held - size * np.outer(means, means)
        tested = held - np.outer(held[0], means) - np.outer(means, held[0] - held[0, 0] * means)
        strengths, axes = np.linalg.eigh(trained[inputs, inputs])
        pull = axes.T @ trained[inputs, outputs]
        for k, penalty in enumerate(_PENALTIES):
            slopes = axes @ (pull / (np.abs(strengths) + penalty)[:, None])
            fit = np.vdot(slopes, tested[inputs, inputs] @ slopes - 2 * tested[inputs, outputs])
            errors[k] += max(np.trace(tested[outputs, outputs]) + fit, 0.0)
    # With few features the error barely depends on the penalty: take the lightest that is as good.
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-4)))
    return float(_PENALTIES[best]), float(errors[best] / (total[0, 0] * y.shape[1]))


class _Linear:
    """Ridge or two-class logistic regression, in the part of scikit-learn's interface used here."""

    def __init__(self, penalty: float, *, logistic: bool) -> None:
        self.penalty, self.logistic = penalty, logistic
        self.coefficients: Floats | None = None

    def fit(self, x: Floats, y: Floats, weights: Floats | None) -> "_Linear":
        # The last fold's solution is only a starting point: the optimum is unique.
        self.coefficients, _ = newton(
            with_intercept(x),
            y,
            self.penalty,
            logistic=self.logistic,
            weights=weights,
            start=self.coefficients,
            tolerance=0.01,
        )
        return self

    def predict(self, x: Floats) -> Floats:
        assert self.coefficients is not None
        return np.asarray(self.coefficients[0] + x @ self.coefficients[1:])

    def predict_proba(self, x: Floats) -> Floats:
        return np.asarray(expit(self.predict(x)[:, None] * [-1, 1]))


@dataclass(frozen=True)
class _Library:
    """A model of scikit-learn's, on one thread, and without its complaints: held-out loss judges each fit."""

    model: Any

    def _quietly(self, method: str, *arrays: Floats | None) -> Any:
        from sklearn import config_context

        checked = config_context(assume_finite=True, skip_parameter_validation=True)  # by the encoding
        with checked, one_thread(), warnings.catch_warnings(action="ignore"):
            return getattr(self.model, method)(*arrays)

    def fit(self, x: Floats, y: Floats, weights: Floats | None) -> "_Library":
        return _Library(copy(self._quietly("fit", x, y, weights)))

    def predict(self, x: Floats) -> Any:
        return self._quietly("predict", x)

    def predict_proba(self, x: Floats) -> Any:
        return self._quietly("predict_proba", x)


def _linear_model(target: Target, penalty: float) -> Any:
    if target.classes > 2:
        from sklearn.linear_model import LogisticRegression

        return _Library(LogisticRegression(C=1 / penalty, max_iter=300))
    return _Linear(penalty, logistic=target.classes == 2)


def _screened(design: Design, target: Target) -> Learner:
    """A model of only the features whose value or magnitude clearly relates to the target in training."""
    width = design.values.shape[1]
    threshold = -ndtri(0.025 / (2 * width))

    def learn(train: Bools) -> Model:
        y = target.columns - target.columns[train].mean(axis=0)
        y = (y * train[:, None] / np.maximum(np.linalg.norm(y[train], axis=0), 1e-12)).astype(np.float32)
        z = np.concatenate(
            [np.abs(y.T @ source).max(axis=0) for source in (design.values, design.magnitudes)]
        )
        chosen = np.argsort(-z, kind="stable")[: int(np.clip((z > threshold).sum(), 1, _MOST_SCREENED))]

        def features(rows: Design) -> Any:
            return np.array([(rows.values if k < width else rows.magnitudes)[:, k % width] for k in chosen]).T

        return _fit(_linear_model(target, 1.0), features, design, target, train)

    return learn


def _interacts(design: Design, target: Target, predictions: Floats) -> bool:
    """Does any product of two features, or of their magnitudes, hint at what the predictions miss?

    Trees cost more than all other learners together, so they are grown only on such a hint.
    """
    chosen = np.flatnonzero(target.rows)[:: max(int(target.rows.sum()) // _HINT_ROWS, 1)]
    z = np.hstack([design.values[chosen], design.magnitudes[chosen]])
    z -= z.mean(axis=0)
    expected = predictions[chosen].reshape(len(chosen), -1)[:, -target.columns.shape[1] :]
    tests = target.columns.shape[1] * z.shape[1] * (z.shape[1] + 1) / 2
    for residuals in (target.columns[chosen] - expected).astype(np.float32).T:
        weighted = z * residuals[:, None]
        variance = (weighted * weighted).T @ (z * z)
        if ((weighted.T @ z) ** 2 > ndtri(0.05 / tests) ** 2 * variance).any():
            return True
    return False


def _trees(design: Design, target: Target) -> Learner:
    from sklearn.base import clone
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    family = HistGradientBoostingClassifier if target.classes else HistGradientBoostingRegressor
    model = family(
        max_iter=30,
        learning_rate=0.25,
        max_leaf_nodes=int(np.clip(target.rows.sum() // 150, 4, 12)),
        l2_regularization=5.0,
        max_bins=32,
        early_stopping=False,
        random_state=design.seed,
    )
    return lambda train: _fit(_Library(clone(model)), attrgetter("linear"), design, target, train)


def _fit(estimator: Any, features: Features, design: Design, target: Target, train: Bools) -> Model:
    def inputs(part: Design, rows: Bools) -> Floats:
        return np.asarray(features(part)[np.flatnonzero(rows)], dtype=float)

    y, weights = target.values[train], target.weights_of(train)
    if not target.classes:
        fitted = copy(estimator.fit(inputs(design, train), y, weights))
        return lambda part, rows: np.asarray(fitted.predict(inputs(part, rows)))
    seen = np.flatnonzero(np.bincount(y.astype(int)))
    fitted = copy(estimator.fit(inputs(design, train), y.astype(int), weights)) if len(seen) > 1 else None

    def predict(part: Design, rows: Bools) -> Floats:
        probabilities = np.zeros((np.count_nonzero(rows), target.classes))
        probabilities[:, seen] = 1.0 if fitted is None else fitted.predict_proba(inputs(part, rows))
        return probabilities

    return predict
