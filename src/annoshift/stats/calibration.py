"""Small regressions on a score, whose own sampling error is carried into what is computed from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from annoshift.core.arrays import Bools, Floats
from annoshift.stats.influence import TINY, Groups, Stat
from annoshift.stats.logistic import newton, with_intercept

_FOLDS = 5
_PENALTY = 0.01  # on standardised columns: keeps a separable fit finite, and moves no other


def standardised(values: Floats) -> Floats:
    """Each column with mean 0 and SD 1; a constant one is all 0."""
    spread = values.std(axis=0)
    varies = spread > TINY * np.abs(values).max(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(varies, spread, np.inf))


def centre_domains(values: Floats, in_b: Bools, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """B's mean minus A's, and each row less its domain's mean."""
    means, centred = np.zeros((2, *values.shape[1:])), values.copy()
    for k, side in enumerate((~in_b, in_b)):
        if side.any():
            own = None if weights is None else weights[side]
            means[k] = np.average(values.compress(side, axis=0), axis=0, weights=own)
            centred[side] -= means[k]
    return means[1] - means[0], centred


def spline(score: Floats, knots: int, weights: Floats | None = None) -> Floats:
    """A natural cubic spline basis, the score first. It is linear beyond the outer knots."""
    z = standardised(score)
    method: Any = "linear" if weights is None else "inverted_cdf"
    at = np.unique(np.quantile(z, np.linspace(0.05, 0.95, knots), method=method, weights=weights))
    basis = spline_at(z, at)
    for k in range(1, basis.shape[1]):
        basis[:, k] = standardised(basis[:, k])
    return basis


def spline_at(z: Floats, at: Floats) -> Floats:
    """The same basis for given knots, in rising order, and not standardised."""
    if len(at) < 3:
        return z[:, None]

    def cube(knot: float) -> Floats:
        beyond = np.maximum(z - knot, 0)
        return np.asarray(beyond * beyond * beyond)

    outer = cube(at[-1])
    last = (cube(at[-2]) - outer) / (at[-1] - at[-2])
    basis = np.empty((len(z), len(at) - 1), order="F")
    basis[:, 0] = z
    for k, knot in enumerate(at[:-2], 1):
        basis[:, k] = (cube(knot) - outer) / (at[-1] - knot) - last
    return basis


@dataclass(frozen=True, eq=False)
class Fit:
    """A logistic or linear regression, fitted on some rows and evaluated on all."""

    groups: Groups
    design: Floats
    coefficients: Floats
    fitted: Floats
    gradient: Floats  # of each fitted value, by its linear predictor
    rows: Bools
    residuals: Floats  # weighted, of `rows`
    inverse_hessian: Floats

    def _error(self, direction: Floats) -> Floats:
        """Each group's influence on `direction @ coefficients`."""
        leverage = (self.design @ (self.inverse_hessian @ direction)).compress(self.rows)
        return self.groups.total(leverage * self.residuals, self.rows)

    def held_out(self, weights: Floats) -> Floats:
        """For a logistic fit on all rows: each fold's values without that fold, by one Newton step."""
        eta, hessian = self.design @ self.coefficients, np.linalg.inv(self.inverse_hessian)
        folds = self.groups.codes % _FOLDS
        for fold in range(_FOLDS):
            own = np.flatnonzero(folds == fold)
            x = self.design[own]
            rest = hessian - (x.T * (weights * self.gradient)[own]) @ x
            eta[own] -= x @ np.linalg.lstsq(rest, self.residuals[own] @ x)[0]
        return np.asarray(expit(eta))

    def slope(self) -> Stat:
        """The first column's coefficient."""
        return Stat(float(self.coefficients[1]), self._error(np.eye(len(self.coefficients))[1]))

    def mean(self, rows: Bools) -> Stat:
        """The mean fitted value over `rows`, with the error of those rows and of the fit."""
        plain = self.groups.mean(self.fitted, rows)
        weights = rows if self.groups.weights is None else rows * self.groups.weights
        direction = (self.gradient * weights) @ self.design / weights.sum()
        return Stat(plain.value, plain.influence + self._error(direction))


def regress(
    groups: Groups,
    columns: Floats,
    target: Floats | Bools,
    rows: Bools,
    *,
    weights: Floats | None = None,
) -> Fit:
    """Fit `target` on an intercept and `columns`: logistic if it is boolean, else by least squares.

    Any `weights` replace those of the groups.
    """
    return regress_each(groups, columns, [target], rows, weights=weights)[0]


def regress_each(
    groups: Groups,
    columns: Floats,
    targets: Sequence[Floats | Bools],
    rows: Bools,
    *,
    weights: Floats | None = None,
) -> list[Fit]:
    """`regress` for several targets. The fits share one copy of the columns."""
    design, fits = with_intercept(columns), []
    x = design if rows.all() else design.T.compress(rows, axis=1).T
    weights = groups.weights if weights is None else weights
    w = np.ones(len(x)) if weights is None else weights.compress(rows)
    for target in targets:
        logistic, y = target.dtype == bool, target.compress(rows).astype(float)
        coefficients, inverse_hessian = newton(x, y, _PENALTY, logistic=logistic, weights=w)
        fitted = expit(design @ coefficients) if logistic else design @ coefficients
        gradient = fitted * (1 - fitted) if logistic else np.ones(len(fitted))
        residuals = w * (y - fitted.compress(rows))
        fits.append(Fit(groups, design, coefficients, fitted, gradient, rows, residuals, inverse_hessian))
    return fits
