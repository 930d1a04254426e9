"""How much two sites may differ in what nobody recorded, judged by how much their inputs differ.

Real sites differ in many ways besides severity, and some of those move the labels with no grader involved.
Jin, Egami and Rothenhäusler (2025, arXiv:2412.08869) found that the shift in what was observed predicts the
size of the shift in what wasn't. So the inputs' typical shift, tau, stands for the labels' residual's.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.sparse import csr_array
from scipy.special import chdtrc, ndtr

from annoshift.core.arrays import Floats, Ints
from annoshift.core.evidence import Allowance
from annoshift.core.held_out import Features, InvariantScore
from annoshift.core.rules import Rules
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.calibration import centre_domains, standardised

_RIDGE = 0.05  # on the inputs' correlations, so that nearly equal columns don't magnify noise
_FURTHER = 1.5  # than the placebos, a score may move: some alterations look much like disease
_LEAST_OFFSET = 0.03  # SDs: about the least that a thousand images a side can show


def site_allowance(tau: float, rules: Rules, *, differ: bool) -> Allowance:
    """Sites that are shown to `differ` also get `Rules.least_allowance`, as a few inputs show tau poorly.

    Where only their means differ, that is phased in with tau, so that a trifle in a huge table costs little.
    """
    least = rules.least_allowance
    return Allowance(tau, math.hypot(tau, least if differ else min(least, 2 * tau)))


def scanner_allowance(rows: Rows, invariant: InvariantScore) -> Allowance:
    """For images that differ. How far the placebos moved stands for the score's offset, and for tau."""
    scores, placebos = invariant.score.reshape(len(rows.y), -1)[invariant.rows], invariant.placebos
    share, within = _shares(rows, invariant.rows), _centred(rows, invariant.rows, scores)[1]
    with_severity = np.linalg.lstsq(within.T * share @ within, within.T * share @ placebos, rcond=None)[0]
    difference, placebos = _centred(rows, invariant.rows, placebos - scores @ with_severity)
    noise = np.sum(_influence(rows, invariant.rows, placebos * share[:, None]) ** 2)
    variance = float(share @ np.sum(placebos**2, axis=1)) / 2
    tau = math.sqrt(max(float(difference @ difference - noise), 0) / max(variance, 1e-300))
    offset = math.hypot(_FURTHER * tau, _LEAST_OFFSET)
    return Allowance(tau, max(tau, rows.rules.least_allowance), offset=offset)


def _shares(rows: Rows, chosen: Ints) -> Floats:
    """Each of these rows' share of its domain."""
    in_b = rows.in_b[chosen]
    weights = np.ones(len(chosen)) if rows.groups.weights is None else rows.groups.weights[chosen]
    return weights / np.where(in_b, weights @ in_b, weights @ ~in_b)


def _centred(rows: Rows, chosen: Ints, values: Floats) -> tuple[Floats, Floats]:
    return centre_domains(values, rows.in_b[chosen], rows.groups.take(chosen).weights)


def _influence(rows: Rows, chosen: Ints, weighted: Floats) -> Floats:
    """Each group's part in the error of B's mean minus A's. `weighted` is centred, over the side's size."""
    codes = np.unique(rows.groups.codes[chosen], return_inverse=True)[1]
    signs = csr_array((np.where(rows.in_b[chosen], 1.0, -1.0), (codes, np.arange(len(codes)))))
    return np.asarray(signs @ weighted)


def typical_shift(rows: Rows, features: Features, score: Floats) -> float:
    """The inputs' tau, from the rows."""
    scores = standardised(score.reshape(len(score), -1)[features.rows])
    difference, x = _centred(rows, features.rows, standardised(features.values))
    weighted = x * _shares(rows, features.rows)[:, None]
    influence = _influence(rows, features.rows, weighted)
    shift = Shift.of(difference, influence.T @ influence, weighted.T @ x / 2, scores.T @ weighted)
    return shift.typical(rows.rules)


class Shift(NamedTuple):
    """How far the inputs' means moved, once they are whitened and some directions are left out."""

    size: float  # the squared length of the move
    expected: float  # what sampling error adds to that
    multiple: float  # by chance, the size is about this times a chi-square (Satterthwaite)
    directions: float  # in which the inputs vary

    @classmethod
    def of(cls, difference: Floats, error: Floats, within: Floats, left_out: Floats) -> "Shift":
        """From the standardised inputs' `difference`, its covariance, and theirs `within` the domains.

        `left_out` has a row for each score, of its covariances with the inputs: the way that it moves them.
        """
        variances, axes = np.linalg.eigh(within)
        whiten = axes / np.sqrt(np.maximum(variances, 0) + _RIDGE)
        others = null_space(left_out @ whiten)
        directions = float((others**2).sum(axis=1) @ (variances / (variances + _RIDGE)))
        project = whiten @ others
        noise = project.T @ error @ project
        size, expected = float(np.sum((difference @ project) ** 2)), float(np.trace(noise))
        return cls(size, expected, float(np.sum(noise**2)) / max(expected, 1e-18) + 1e-9, directions)

    def typical(self, rules: Rules) -> float:
        """Tau: the root mean square move, in SDs, less sampling error. 0 if chance could explain it."""
        chance = chdtrc(max(self.expected / self.multiple, 1), self.size / self.multiple)
        if self.size <= self.expected or chance > 2 * ndtr(-rules.shift_z):
            return 0.0
        return math.sqrt((self.size - self.expected) / max(self.directions, 1))
