"""How closely each rater's judgement follows a co-rater's, apart from where either draws the line.

A lenient rater and a poor one both disagree with their colleagues (Chan, Gentzkow and Yu, QJE 2022). The
tetrachoric correlation tells them apart, since moving a threshold doesn't change it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate
from annoshift.core.rules import Rules
from annoshift.evidence.raters.panel import Panel

_LEAST_CASES, _LEAST_RARER = 10, 3  # shared cases, and those on the rarer side of a boundary
_SKILL_SD = 0.4  # how far a rater's correlation, as a share of their co-raters', is expected to be from 1
_MOST = 0.999
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


@dataclass(frozen=True, eq=False)
class Correlations:
    """Each rater's correlation with a co-rater. It is NaN where their shared cases can't show it."""

    panel: Panel
    value: Floats
    error: Floats
    flawless: Bools | bool = False  # no two cases are ranked the other way round, so 1 can't be ruled out

    @property
    def typical(self) -> Floats:
        """The mean correlation of each rater's co-raters."""
        panel, known = self.panel, ~np.isnan(self.value)
        sums = [
            panel.rater_sum(panel.others(v[panel.rater])) for v in (np.nan_to_num(self.value), known * 1.0)
        ]
        return np.asarray(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))

    def limits(self, confidence_level: float) -> tuple[Floats, Floats]:
        """On Fisher's scale, which keeps them between −1 and 1."""
        half = stdtrit(self.panel.freedom, (1 + confidence_level) / 2) * self.error
        centre, reach = np.arctanh(self.value), half / (1 - self.value**2)
        return np.tanh(centre - reach), np.where(self.flawless, 1.0, np.tanh(centre + reach))

    def noise(self, confidence_level: float) -> list[Estimate | None]:
        low, high = self.limits(confidence_level)
        each = zip(1 - self.value, 1 - high, 1 - low, strict=True)
        return [None if np.isnan(own[0]) else Estimate(*map(float, own)) for own in each]

    def noisier(self, rules: Rules) -> Bools:
        """The raters whose correlation is clearly under `Rules.slope_ratio` times their co-raters'."""
        typical = self.typical
        return np.asarray(
            (self.limits(rules.confidence_level)[1] < rules.slope_ratio * typical) & (typical > 0)
        )

    def skill(self) -> tuple[Floats, Floats]:
        """How closely each rater follows severity, where 1 is as their co-raters do; and its variance."""
        typical = np.where(self.typical > 0.1, self.typical, np.nan)
        weight = np.nan_to_num(_SKILL_SD**2 / (_SKILL_SD**2 + (self.error / typical) ** 2))
        return 1 + weight * np.nan_to_num(self.value / typical - 1), (1 - weight) * _SKILL_SD**2


def of_answers(panel: Panel, answers: Iterable[Floats]) -> Correlations:
    """From yes-or-no answers at each boundary or class: their correlations' mean, weighted by precision."""
    total, weights, influence = np.zeros(panel.raters), np.zeros(panel.raters), np.zeros(len(panel.case))
    flawless = np.ones(panel.raters, bool)
    for yes in answers:
        theirs = panel.others(yes) * panel.shared
        above, below = panel.rater_sum(yes * (panel.shared - theirs)), panel.rater_sum((1 - yes) * theirs)
        flawless &= np.minimum(above, below) < 1
        value, weight, own = _tetrachoric(panel, yes)
        total, weights, influence = (
            total + weight * value,
            weights + weight,
            influence + weight[panel.rater] * own,
        )
    weights[weights == 0] = np.nan
    return replace(_with_errors(panel, total / weights, influence / weights[panel.rater]), flawless=flawless)


def of_numbers(panel: Panel, y: Floats) -> Correlations:
    """From a continuous label: Pearson's correlation."""
    y = y - y.mean()
    own, theirs = (v - panel.rater_mean(v)[panel.rater] for v in (y, panel.others(y)))
    squares = theirs**2 + panel.others(y**2) - panel.others(y) ** 2  # of a single co-rater
    a, b = (
        np.where(v > 1e-12 * y.var(), v, np.nan)[panel.rater]
        for v in map(panel.rater_mean, (own**2, squares))
    )
    products = own * theirs / np.sqrt(a * b)
    value = panel.rater_mean(products)
    return _with_errors(panel, value, products - value[panel.rater] * (own**2 / a + squares / b) / 2)


def spread_ratio(panel: Panel, y: Floats) -> Floats:
    """The SD of each rater's labels over that of a co-rater's, on the same cases."""
    y = y - y.mean()
    own = panel.rater_mean(y**2) - panel.rater_mean(y) ** 2
    theirs = panel.rater_mean(panel.others(y**2)) - panel.rater_mean(panel.others(y)) ** 2
    imagined = y.var() / np.maximum(panel.shared_cases, 1)  # one more case, so that few cases give about 1
    return np.asarray(np.sqrt((own + imagined) / (theirs + imagined)))


def _with_errors(panel: Panel, value: Floats, influence: Floats) -> Correlations:
    centred = np.nan_to_num(influence - panel.rater_mean(influence)[panel.rater]) * panel.shared
    sums = panel.by_patient(panel.by_case(centred))
    error = np.sqrt((sums * sums).sum(axis=0) * (1 + 1 / panel.freedom)) / np.maximum(panel.shared_cases, 1)
    value = np.where(panel.shared_cases >= _LEAST_CASES, np.clip(value, -_MOST, _MOST), np.nan)
    return Correlations(panel, value, np.where(np.isnan(value), np.nan, error))


def _tetrachoric(panel: Panel, yes: Floats) -> tuple[Floats, Floats, Floats]:
    """Each rater's correlation at one boundary, its weight, and each reading's influence on it."""
    theirs, n = panel.others(yes), panel.shared_cases
    # Half a case is added to each cell of the table of their answers against a co-rater's.
    p, q = ((n * panel.rater_mean(v) + 1) / (n + 2) for v in (yes, theirs))
    both, h, k = (n * panel.rater_mean(yes * theirs) + 0.5) / (n + 2), ndtri(p), ndtri(q)
    low, high = np.full(panel.raters, -_MOST), np.full(panel.raters, _MOST)
    for _ in range(24):
        r = (low + high) / 2
        under = normal_covariance(h, k, r) < both - p * q
        low, high = np.where(under, r, low), np.where(under, high, r)
    root = np.sqrt(1 - r**2)
    density = np.exp(-(h**2 + k**2 - 2 * r * h * k) / (2 * root**2)) / (2 * np.pi * root)
    by_p, by_q, density = (
        v[panel.rater] for v in (ndtr((k - r * h) / root), ndtr((h - r * k) / root), density)
    )
    rarer = np.minimum(np.minimum(p, 1 - p), np.minimum(q, 1 - q)) * (n + 2) - 1
    weight = np.exp(-(h**2) - k**2) / (p * (1 - p) * q * (1 - q)) * (rarer >= _LEAST_RARER - 1e-9)
    return r, weight, (yes * theirs - by_p * yes - by_q * theirs) / np.maximum(density, 1e-9)


def normal_covariance(h: Floats, k: Floats, r: Floats) -> Floats:
    """P(X < h, Y < k) − P(X < h) P(Y < k) for standard normals with correlation r, by Sheppard's integral."""
    angle = np.arcsin(r) * (_NODES[:, None] + 1) / 2
    height = np.exp(-(h**2 + k**2 - 2 * h * k * np.sin(angle)) / (2 * np.cos(angle) ** 2))
    return np.asarray(_WEIGHTS @ height * np.arcsin(r) / (4 * np.pi))
