"""A logistic head on frozen features, with its learning curve.

scikit-learn's gives no curve, and importing it would take longer than most of these fits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from annoshift.core.arrays import Floats
from annoshift.stats.influence import auroc

_MAX_STEPS = 200


@dataclass(frozen=True, eq=False)
class Head:
    """Log-odds = features @ coef + intercept, on unscaled features."""

    coef: Floats
    intercept: float

    def predict(self, features: NDArray[Any]) -> Floats:
        return expit(features.astype(float) @ self.coef + self.intercept)


class Trainer:
    """Scales the features once, for any number of fits.

    With `equal_classes`, as for a domain classifier, probabilities and losses are for a half-and-half mix.
    """

    def __init__(self, train: tuple[Any, Any], val: tuple[Any, Any], *, equal_classes: bool) -> None:
        self._mean, self._scale = train[0].mean(axis=0), train[0].std(axis=0)
        self._scale[self._scale < 1e-6] = 1
        self._x, self._y = (train[0] - self._mean) / self._scale, train[1]
        self._val_x, self._val_y = (val[0] - self._mean) / self._scale, val[1]
        self._equal = equal_classes

    def fit(self, *, weight_decay: float, balanced: bool) -> tuple[Head, dict[str, list[float]]]:
        """Minimise the mean cross-entropy plus weight_decay/2 × the squared weights, by L-BFGS.

        Weighing a task's classes equally moves the log-odds by a known amount, which is taken back out:
        the decision threshold must mean the same for every model.
        """
        x, y = self._x, self._y
        weights, val_weights = _weights(y, balanced or self._equal), _weights(self._val_y, self._equal)
        prior = float(logit(y.mean())) if balanced and not self._equal else 0.0
        curves: dict[str, list[float]] = {"train_loss": [], "val_loss": [], "val_auroc": []}

        def objective(theta: Floats) -> tuple[float, Floats]:
            coef, logits = theta[:-1], _logits(x, theta)
            residual = weights * (expit(logits) - y)
            gradient = np.append(residual.astype(x.dtype) @ x + weight_decay * coef, residual.sum())
            return _loss(logits, y, weights) + weight_decay / 2 * float(coef @ coef), gradient

        def note(theta: Floats, loss: float) -> None:
            logits = _logits(self._val_x, theta) + prior
            curves["train_loss"].append(float(loss - weight_decay / 2 * theta[:-1] @ theta[:-1]))
            curves["val_loss"].append(_loss(logits, self._val_y, val_weights))
            curves["val_auroc"].append(auroc(self._val_y, logits))

        found = minimize(
            objective,
            np.zeros(x.shape[1] + 1),
            jac=True,
            method="L-BFGS-B",
            callback=lambda intermediate_result: note(intermediate_result.x, intermediate_result.fun),
            options={"maxiter": _MAX_STEPS, "ftol": 1e-7},
        )
        if not curves["val_loss"]:  # the start was already the optimum, as when both sides are the same rows
            note(found.x, found.fun)
        coef = found.x[:-1] / self._scale
        return Head(coef, float(found.x[-1] + prior - self._mean @ coef)), curves


def _logits(x: NDArray[Any], theta: Floats) -> Floats:
    return (x @ theta[:-1].astype(x.dtype)).astype(float) + theta[-1]


def _loss(logits: Floats, y: NDArray[Any], weights: Floats) -> float:
    return float(weights @ (np.logaddexp(0, logits) - y * logits))


def _weights(y: NDArray[Any], balanced: bool) -> Floats:
    """Row weights that sum to 1."""
    return 0.5 / np.bincount(y)[y] if balanced else np.full(len(y), 1 / len(y))
