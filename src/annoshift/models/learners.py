"""The families of model that cross-fitting chooses from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtri
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from annoshift.domain import Bools, Floats, Ints
from annoshift.features.columns import Encoded
from annoshift.models.newton import newton, with_intercept

_WIDE = 300  # more features than this are reduced to their leading principal components
_COMPONENTS = 256
_MOST_CURVED = 40
_MOST_SCREENED = 32
_LEAST_TREE_ROWS = 400
_HINT_ROWS = 20_000
_PENALTIES = 10.0 ** np.arange(-1, 6.1, 0.5)

# Fits on the first rows, and predicts the second.
Learner = Callable[[Bools, Bools], Floats]


@dataclass(frozen=True, eq=False)
class Target:
    """What a model learns, and from which rows: class codes from 0, or numbers if `classes` is 0."""

    values: Floats
    rows: Bools
    classes: int

    @cached_property
    def columns(self) -> Floats:
        """The target as least squares sees it."""
        if self.classes <= 2:
            return self.values[:, None]
        return np.asarray(self.values[:, None] == np.arange(self.classes), dtype=float)


class Design:
    """The encoded inputs in the forms that the learners take. None of them uses labels or domains."""

    def __init__(self, encoded: Encoded, seed: int) -> None:
        self.encoded = encoded
        self.seed = seed
        self.wide = encoded.values.shape[1] > _WIDE

    @cached_property
    def linear(self) -> Floats:
        values = self.encoded.values
        if self.wide:
            size = min(_COMPONENTS, len(values) - 1)
            pca = PCA(size, svd_solver="randomized", iterated_power=2, random_state=self.seed)
            values = pca.fit_transform(values)
        return np.ascontiguousarray(values, dtype=float)

    @cached_property
    def curved(self) -> Floats | None:
        """The linear features, with a bend at each quartile of the numbers among them."""
        numbers = self.linear if self.wide else self.linear[:, self.encoded.measured]
        if not self.wide and not 0 < numbers.shape[1] <= 2 * _MOST_CURVED:
            return None
        numbers = numbers[:, : _MOST_CURVED if self.wide else None]
        bends = np.hstack(
            [np.abs(numbers - knot) for knot in np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)]
        )
        return np.hstack([self.linear, bends - bends.mean(axis=0)])

    @cached_property
    def magnitudes(self) -> NDArray[np.float32]:
        """How far each feature is from its mean, standardised: what a change of spread moves."""
        size = np.abs(self.encoded.values)
        size -= size.mean(axis=0)
        return np.asarray(size / np.maximum(size.std(axis=0), 1e-3), dtype=np.float32)


def linear(design: Design, target: Target, folds: Ints) -> Learner:
    return _penalised(design.linear, target, folds)


def challengers(design: Design, target: Target, folds: Ints, best: Callable[[], Floats]) -> Iterator[Learner]:
    """Learners that may beat the linear one, simplest first. `best` gives the leader's predictions so far."""
    if design.encoded.values.shape[1] >= 8:
        yield _screened(design, target)
    if design.curved is not None:
        yield _penalised(design.curved, target, folds)
    if not design.wide and target.rows.sum() >= _LEAST_TREE_ROWS and _interacts(design, target, best()):
        yield _trees(design, target)


def _penalised(x: Floats, target: Target, folds: Ints) -> Learner:
    penalty, error = _ridge_penalty(x[target.rows], target.columns[target.rows], folds[target.rows])
    # A logistic fit weighs each row by p(1 − p), which averages to the squared error.
    model = _linear_model(target, max(penalty * error, 0.3) if target.classes else penalty)
    return lambda train, test: _fit_predict(model, x[train], target, train, x[test])


def _ridge_penalty(x: Floats, y: Floats, folds: Ints) -> tuple[float, float]:
    """The penalty with the least held-out squared error, and that error.

    scikit-learn's quick search leaves out single rows, which a patient's other rows would give away.
    """
    errors = np.zeros(len(_PENALTIES))
    gram, cross = x.T @ x, x.T @ y
    for fold in np.unique(folds):
        held = folds == fold
        x_held, y_held, size = x[held], y[held], int((~held).sum())
        x_mean, y_mean = x[~held].mean(axis=0), y[~held].mean(axis=0)
        strengths, axes = np.linalg.eigh(gram - x_held.T @ x_held - size * np.outer(x_mean, x_mean))
        pull = axes.T @ (cross - x_held.T @ y_held - size * np.outer(x_mean, y_mean))
        projected = (x_held - x_mean) @ axes
        for k, penalty in enumerate(_PENALTIES):
            residuals = y_held - y_mean - projected @ (pull / (np.abs(strengths) + penalty)[:, None])
            errors[k] += np.vdot(residuals, residuals)
    # With few features the error barely depends on the penalty: take the lightest that is as good.
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-4)))
    return float(_PENALTIES[best]), float(errors[best] / y.size)


class _Linear:
    """Ridge or two-class logistic regression, in the part of scikit-learn's interface used here."""

    def __init__(self, penalty: float, *, logistic: bool) -> None:
        self.penalty, self.logistic = penalty, logistic
        self.coefficients: Floats | None = None

    def fit(self, x: Floats, y: Floats) -> "_Linear":
        # The last fold's solution is only a starting point: the optimum is unique.
        self.coefficients, _ = newton(
            with_intercept(x),
            y,
            self.penalty,
            logistic=self.logistic,
            start=self.coefficients,
            tolerance=0.01,
        )
        return self

    def predict(self, x: Floats) -> Floats:
        assert self.coefficients is not None
        return np.asarray(self.coefficients[0] + x @ self.coefficients[1:])

    def predict_proba(self, x: Floats) -> Floats:
        return np.asarray(expit(self.predict(x)[:, None] * [-1, 1]))


def _linear_model(target: Target, penalty: float) -> Any:
    if target.classes > 2:
        return LogisticRegression(C=1 / penalty, max_iter=300)
    return _Linear(penalty, logistic=target.classes == 2)


def _screened(design: Design, target: Target) -> Learner:
    """A model of only the features whose value or magnitude clearly relates to the target in training."""
    sources = (design.encoded.values, design.magnitudes)
    threshold = -ndtri(0.025 / sum(source.shape[1] for source in sources))

    def learn(train: Bools, test: Bools) -> Floats:
        y = target.columns - target.columns[train].mean(axis=0)
        y = (y * train[:, None] / np.maximum(np.linalg.norm(y[train], axis=0), 1e-12)).astype(np.float32)
        z = np.concatenate([np.abs(y.T @ source).max(axis=0) for source in sources])
        chosen = np.argsort(-z, kind="stable")[: int(np.clip((z > threshold).sum(), 1, _MOST_SCREENED))]
        which, feature = np.divmod(chosen, sources[0].shape[1])
        x = np.column_stack([sources[s][:, k] for s, k in zip(which, feature, strict=True)]).astype(float)
        return _fit_predict(_linear_model(target, 1.0), x[train], target, train, x[test])

    return learn


def _interacts(design: Design, target: Target, predictions: Floats) -> bool:
    """Does any product of two features, or of their magnitudes, hint at what the predictions miss?

    Trees cost more than all other learners together, so they are grown only on such a hint.
    """
    chosen = np.flatnonzero(target.rows)[:: max(int(target.rows.sum()) // _HINT_ROWS, 1)]
    z = np.hstack([design.encoded.values[chosen], design.magnitudes[chosen]])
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
    x = design.linear
    return lambda train, test: _fit_predict(model, x[train], target, train, x[test])


def _fit_predict(model: Any, x_train: Floats, target: Target, train: Bools, x_test: Floats) -> Floats:
    """Numbers, or a column of probabilities per class."""
    y = target.values[train]
    if not target.classes:
        return np.asarray(model.fit(x_train, y).predict(x_test))
    seen = np.unique(y).astype(int)
    probabilities = np.zeros((len(x_test), target.classes))
    probabilities[:, seen] = model.fit(x_train, y.astype(int)).predict_proba(x_test) if len(seen) > 1 else 1.0
    return probabilities
