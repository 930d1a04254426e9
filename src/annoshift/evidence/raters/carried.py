"""Each rater's gap, carried from their own cases to all of them.

A lenient rater who was dealt mostly clear cases shows little of it. So the mean label is modelled on the
logit scale, as a term for the rater plus the case's severity, which is judged by who was dealt the case
(Mundlak's device). Raters are then compared only within cases, as in a many-facet Rasch model, but no
parameter is spent on a single case.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from annoshift.core.arrays import Floats
from annoshift.evidence.raters.panel import Panel, gram

# Ridge penalties: they keep a rater who never gives a label, or always has the same co-raters, finite.
_ON_RATERS, _ON_DEALING = 0.01, 0.1
_TYPICAL_CASES = 400
_MOST_STEPS = 30


class Carried(NamedTuple):
    value: Floats
    variance: Floats
    stretch: Floats  # how much larger a small gap is on all cases than on the rater's shared ones
    move: Floats  # the rater's mean label on all cases, minus that on their shared ones


def carried(panel: Panel, y: Floats, standard: Floats) -> Carried:
    """For labels that vary. They are scaled to run from 0 to 1, so any ordered label will do."""
    span = float(np.ptp(y))
    model = _Model(panel, (y - y.min()) / span)
    raters, severity, hessian = model.fit()
    mean = expit(raters[panel.rater] + severity[panel.case])
    typical = np.quantile(severity, (np.arange(_TYPICAL_CASES) + 0.5) / _TYPICAL_CASES)
    rates = expit(raters[:, None] + typical)
    slopes, rates = (rates * (1 - rates)).mean(axis=1), rates.mean(axis=1)

    weights = expit(np.median(raters) + severity) * expit(-np.median(raters) - severity)
    gradient = slopes[:, None] * np.hstack(
        [np.eye(panel.raters), np.tile(weights @ model.dealing / weights.sum(), (panel.raters, 1))]
    )
    influence = solve(hessian, (gradient - standard @ gradient).T, assume_a="pos")
    scores = panel.by_patient(model.scores(model.y - mean))
    variance = ((gram(scores, scores) @ influence) * influence).sum(axis=0) * (1 + 1 / panel.freedom)
    return Carried(
        span * (rates - standard @ rates),
        span**2 * np.maximum(variance, 0),
        slopes / np.maximum(panel.rater_mean(mean * (1 - mean)), 1e-12),
        span * (rates - panel.rater_mean(model.y)),
    )


class _Model:
    """A logistic regression of the readings. Its coefficients are the raters', then those of `dealing`."""

    def __init__(self, panel: Panel, y: Floats) -> None:
        self.panel, self.y, raters = panel, y, panel.raters
        # Cases that were read more often may be harder ones.
        how_often = np.column_stack([panel.readers == 1, 1 / panel.readers, np.ones(panel.cases)])
        self.dealing = hstack([panel.shares, csr_array(how_often)], format="csr")
        self.dispersion = float(y.var() / (y.mean() * (1 - y.mean())))
        own = np.r_[np.full(raters, _ON_RATERS + _ON_DEALING), np.full(raters + 2, _ON_DEALING), 1e-6]
        # The penalty is on the sum of a rater's two terms, which leaves comparisons within cases alone.
        self.penalty, each = np.diag(own), np.arange(raters)
        self.penalty[each, each + raters] = self.penalty[each + raters, each] = _ON_DEALING
        self.penalty *= self.dispersion

    def scores(self, residuals: Floats) -> Any:
        """What each case adds to the likelihood's gradient."""
        of_cases = self.dealing * self.panel.case_sum(residuals)[:, None]
        return hstack([self.panel.by_case(residuals), of_cases], format="csr")

    def fit(self) -> tuple[Floats, Floats, Floats]:
        """Each rater's term and each case's severity by Newton's method, and the Hessian."""
        panel, raters = self.panel, self.panel.raters
        coefficients = np.r_[np.zeros(len(self.penalty) - 1), logit(self.y.mean())]
        for _ in range(_MOST_STEPS):
            mean = expit(self._predictor(coefficients))
            residuals, hessian = self.y - mean, self._hessian(mean * (1 - mean))
            ascent = np.r_[panel.rater_sum(residuals), panel.case_sum(residuals) @ self.dealing]
            ascent -= self.penalty @ coefficients
            step, before = solve(hessian, ascent, assume_a="pos"), self._loss(coefficients)
            gain = step @ ascent / self.dispersion
            while gain > 1 and self._loss(coefficients + step) > before:
                step /= 2
            coefficients = coefficients + step
            if gain < 0.01:
                break
        return coefficients[:raters], self.dealing @ coefficients[raters:], hessian

    def _predictor(self, coefficients: Floats) -> Floats:
        panel = self.panel
        return np.asarray(
            coefficients[panel.rater] + (self.dealing @ coefficients[panel.raters :])[panel.case]
        )

    def _loss(self, coefficients: Floats) -> float:
        eta = self._predictor(coefficients)
        return float(
            (np.logaddexp(0, eta) - self.y * eta).sum() + coefficients @ self.penalty @ coefficients / 2
        )

    def _hessian(self, weights: Floats) -> Floats:
        panel = self.panel
        cross = gram(panel.by_case(weights), self.dealing)
        of_cases = gram(csr_array(self.dealing * panel.case_sum(weights)[:, None]), self.dealing)
        return np.asarray(
            np.block([[np.diag(panel.rater_sum(weights)), cross], [cross.T, of_cases]]) + self.penalty
        )
