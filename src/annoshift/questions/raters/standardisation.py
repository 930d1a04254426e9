"""Standardisation: each rater's gap as it would be on all the cases, and not only on their own.

A lenient rater who was dealt mostly clear cases shows little of it. So the mean label is modelled on the
logit scale, as a term for the rater plus the case's severity, which is judged by who was dealt the case
(Mundlak's device). Raters are then compared only within cases, as in a many-facet Rasch model, but no
parameter is spent on a single case.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from annoshift.core.arrays import Floats
from annoshift.questions.raters.design import Design, gram

# Ridge penalties: they keep a rater who never gives a label, or always has the same co-raters, finite.
_ON_RATERS, _ON_DEALING = 0.01, 0.1
_TYPICAL_CASES = 400
_MOST_STEPS = 60
_QUICK, _CLOSE = 0.3, 0.001  # a step's gain as a share of the last one's; and in units of chi-square


class Standardised(NamedTuple):
    value: Floats
    variance: Floats
    stretch: Floats  # how much larger a small gap is on all cases than on the rater's shared ones
    move: Floats  # the rater's mean label on all cases, minus that on their shared ones


def standardise(design: Design, y: Floats, standard: Floats) -> Standardised:
    """For labels that vary. They are scaled to run from 0 to 1, so any ordered label will do."""
    span = float(np.ptp(y))
    model = _Model(design, (y - y.min()) / span)
    raters, severity = model.fit()
    mean = expit(raters[design.rater] + severity[design.case])
    typical = np.quantile(severity, (np.arange(_TYPICAL_CASES) + 0.5) / _TYPICAL_CASES)
    rates = expit(raters[:, None] + typical)
    slopes, rates = (rates * (1 - rates)).mean(axis=1), rates.mean(axis=1)

    weights = expit(np.median(raters) + severity) * expit(-np.median(raters) - severity)
    gradient = slopes[:, None] * np.hstack(
        [np.eye(design.raters), np.tile(weights @ model.dealing / weights.sum(), (design.raters, 1))]
    )
    influence = cho_solve(model.hessian(mean), (gradient - standard @ gradient).T)
    scores = design.by_patient(model.scores(model.y - mean))
    variance = ((gram(scores, scores) @ influence) * influence).sum(axis=0) * (1 + 1 / design.freedom)
    return Standardised(
        span * (rates - standard @ rates),
        span**2 * np.maximum(variance, 0),
        slopes / np.maximum(design.rater_mean(mean * (1 - mean)), 1e-12),
        span * (rates - design.rater_mean(model.y)),
    )


class _Model:
    """A logistic regression of the readings. Its coefficients are the raters', then those of `dealing`."""

    def __init__(self, design: Design, y: Floats) -> None:
        self.design, self.y, raters = design, y, design.raters
        # Cases that were read more often may be harder ones.
        how_often = np.column_stack([design.readers == 1, 1 / design.readers, np.ones(design.cases)])
        self.dealing = hstack([design.shares, csr_array(how_often)], format="csr")
        self.dispersion = float(y.var() / (y.mean() * (1 - y.mean())))
        own = np.r_[np.full(raters, _ON_RATERS + _ON_DEALING), np.full(raters + 2, _ON_DEALING), 1e-6]
        # The penalty is on the sum of a rater's two terms, which leaves comparisons within cases alone.
        self.penalty, each = np.diag(own), np.arange(raters)
        self.penalty[each, each + raters] = self.penalty[each + raters, each] = _ON_DEALING
        self.penalty *= self.dispersion

    def scores(self, residuals: Floats) -> Any:
        """What each case adds to the likelihood's gradient."""
        of_cases = self.dealing * self.design.case_sum(residuals)[:, None]
        return hstack([self.design.by_case(residuals), of_cases], format="csr")

    def fit(self) -> tuple[Floats, Floats]:
        """Each rater's term and each case's severity, by Newton's method.

        The Hessian is most of the work, so it is kept for as long as it gives quick progress.
        """
        design, raters = self.design, self.design.raters
        coefficients = np.r_[np.zeros(len(self.penalty) - 1), logit(self.y.mean())]
        hessian, last_gain = None, np.inf
        for _ in range(_MOST_STEPS):
            mean = expit(self._predictor(coefficients))
            ascent = np.r_[design.rater_sum(self.y - mean), design.case_sum(self.y - mean) @ self.dealing]
            ascent -= self.penalty @ coefficients
            if hessian is None or ascent @ cho_solve(hessian, ascent) > _QUICK * last_gain:
                hessian = self.hessian(mean)
            step = cho_solve(hessian, ascent)
            last_gain = float(step @ ascent)
            if last_gain > self.dispersion:
                before = self._loss(coefficients)
                while self._loss(coefficients + step) > before:
                    step /= 2
            coefficients = coefficients + step
            if last_gain < _CLOSE * self.dispersion:
                break
        return coefficients[:raters], self.dealing @ coefficients[raters:]

    def _predictor(self, coefficients: Floats) -> Floats:
        design = self.design
        return np.asarray(
            coefficients[design.rater] + (self.dealing @ coefficients[design.raters :])[design.case]
        )

    def _loss(self, coefficients: Floats) -> float:
        eta = self._predictor(coefficients)
        return float(
            (np.logaddexp(0, eta) - self.y * eta).sum() + coefficients @ self.penalty @ coefficients / 2
        )

    def hessian(self, mean: Floats) -> Any:
        """At these fitted values, as Cholesky's factor."""
        design, weights = self.design, mean * (1 - mean)
        cross = gram(design.by_case(weights), self.dealing)
        of_cases = gram(csr_array(self.dealing * design.case_sum(weights)[:, None]), self.dealing)
        return cho_factor(
            np.block([[np.diag(design.rater_sum(weights)), cross], [cross.T, of_cases]]) + self.penalty
        )
