"""Penalised logistic and linear regression by Newton's method.

A diagnosis makes about a hundred small fits. scikit-learn's would spend most of their time on checks, and
don't return the Hessian that the intervals need.
"""

import numpy as np
from scipy.special import expit

from annoshift.domain import Floats


def newton(
    x: Floats,
    y: Floats,
    penalty: float,
    *,
    logistic: bool,
    weights: Floats | None = None,
    start: Floats | None = None,
    tolerance: float = 1e-8,
) -> tuple[Floats, Floats]:
    """The coefficients, and the inverse Hessian. The first column of `x` is the unpenalised intercept."""
    w = np.ones(len(y)) if weights is None else weights
    penalties = np.r_[1e-9, np.full(x.shape[1] - 1, penalty)]

    def loss(coefficients: Floats) -> float:
        eta = x @ coefficients
        fit = np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))) - y * eta
        return float(w @ fit + penalties @ coefficients**2 / 2)

    coefficients = np.zeros(x.shape[1]) if start is None else start
    for _ in range(100):
        mean = expit(x @ coefficients) if logistic else x @ coefficients
        scaled = x * np.sqrt(w * mean * (1 - mean) if logistic else w)[:, None]
        hessian = scaled.T @ scaled + np.diag(penalties)
        ascent = (w * (y - mean)) @ x - penalties * coefficients
        step = np.linalg.solve(hessian, ascent)
        gain = float(step @ ascent)
        if logistic and gain > 1:  # far from the optimum, a full step can overshoot
            before = loss(coefficients)
            while loss(coefficients + step) > before:
                step = step / 2
        coefficients = coefficients + step
        if not logistic or gain < tolerance:
            break
    return coefficients, np.linalg.inv(hessian)


def with_intercept(columns: Floats) -> Floats:
    return np.column_stack([np.ones(len(columns)), columns])
