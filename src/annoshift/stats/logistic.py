"""Penalised logistic and linear regression by Newton's method.

A diagnosis makes about a hundred small fits. scikit-learn's would spend most of their time on checks, and
don't return the Hessian that the intervals need.
"""

import numpy as np
from scipy.special import expit

from annoshift.core.arrays import Floats

_BLOCK = 4096  # rows at a time, which stay in the processor's cache
_WARM_UP = 16  # a long fit starts from that of one row in so many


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

    def loss(coefficients: Floats, eta: Floats) -> float:
        fit = np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))) - y * eta
        return float(w @ fit + penalties @ coefficients**2 / 2)

    if start is None and logistic and len(y) > 2 * _WARM_UP * _BLOCK:
        few = slice(None, None, _WARM_UP)
        start = newton(x[few], y[few], penalty, logistic=True, weights=w[few] * _WARM_UP, tolerance=1.0)[0]
    coefficients = np.zeros(x.shape[1]) if start is None else start
    eta = x @ coefficients
    for _ in range(100):
        hessian, ascent = np.diag(penalties), -penalties * coefficients
        for first in range(0, len(y), _BLOCK):
            rows = slice(first, first + _BLOCK)
            mean = expit(eta[rows]) if logistic else eta[rows]
            scaled = x[rows] * np.sqrt(w[rows] * mean * (1 - mean) if logistic else w[rows])[:, None]
            hessian += scaled.T @ scaled
            ascent += (w[rows] * (y[rows] - mean)) @ x[rows]
        step = np.linalg.solve(hessian, ascent)
        gain = float(step @ ascent)
        if not logistic or gain < tolerance:
            coefficients = coefficients + step
            break
        move = x @ step
        if gain > 1 and max(move.max(), -move.min()) > 1:  # only so long a step can overshoot
            before = loss(coefficients, eta)
            while loss(coefficients + step, eta + move) > before:
                step, move = step / 2, move / 2
        coefficients, eta = coefficients + step, eta + move
    return coefficients, np.linalg.inv(hessian)


def with_intercept(columns: Floats) -> Floats:
    """Narrow arrays are stored by column, along which NumPy's loops then run."""
    x = np.empty((len(columns), columns.shape[1] + 1), order="F" if columns.shape[1] < 16 else "C")
    x[:, 0], x[:, 1:] = 1.0, columns
    return x
