"""How closely each rater's judgement follows a co-rater's, apart from where either draws the line.

A lenient rater and a poor one both disagree with their colleagues (Chan, Gentzkow and Yu, QJE 2022). The
tetrachoric correlation tells them apart, since moving a threshold doesn't change it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate
from annoshift.core.rules import Rules
from annoshift.questions.raters.design import Design

_LEAST_CASES, _LEAST_RARER = 10, 3  # shared cases, and those on the rarer side of a boundary
_SKILL_SD = 0.4  # how far a rater's correlation, as a share of their co-raters', is expected to be from 1
_LEAST_USUAL = 0.1  # a weaker correlation among the co-raters is no yardstick
_AS_USUAL = 0.93  # of the co-raters' correlation: about what is left to a rater who guesses one time in ten
_UNUSUAL_Z = 3.0
_DOUBTFUL_Z = 2.0  # too little to name a rater as noisier, but enough not to advise pooling
_MOST = 0.999
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


@dataclass(frozen=True, eq=False)
class Correlations:
    """A correlation for each rater. It is NaN where their shared cases can't show it."""

    design: Design
    value: Floats
    error: Floats
    flawless: Bools | bool = False  # no two cases are ranked the other way round, so 1 can't be ruled out

    def of_co_raters(self, values: Floats) -> Floats:
        """For each rater, the mean of their co-raters' values."""
        design, known = self.design, ~np.isnan(values)
        sums = [
            design.rater_sum(design.others(v[design.rater])) for v in (np.nan_to_num(values), known * 1.0)
        ]
        return np.asarray(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))

    def noise(self, confidence_level: float) -> list[Estimate | None]:
        """1 minus each. The limits are on Fisher's scale, which keeps a correlation between −1 and 1."""
        half = stdtrit(self.design.freedom, (1 + confidence_level) / 2) * self.error
        centre, margin = np.arctanh(self.value), half / (1 - self.value**2)
        low, high = np.tanh(centre - margin), np.where(self.flawless, 1.0, np.tanh(centre + margin))
        each = zip(1 - self.value, 1 - high, 1 - low, strict=True)
        return [None if np.isnan(own[0]) else Estimate(*map(float, own)) for own in each]


class Agreement(NamedTuple):
    """For each rater."""

    noise: list[Estimate | None]
    may_be_noisier: Bools  # than their co-raters: by much but not clearly, or probably but not by much
    noisier: Bools  # clearly, and not because their cases are harder
    skill: Floats  # how closely they follow severity, where 1 is as their co-raters do
    skill_variance: Floats


def agreement(design: Design, labels: Sequence[Floats], rules: Rules, *, discrete: bool) -> Agreement:
    """From the answers at each boundary or class, or else from one continuous label.

    Anyone agrees less on hard or like cases. So a rater is judged by how well their co-raters agree with
    each other on the same cases. With two readers to a case, the co-raters' agreement elsewhere must do. That
    is a fair yardstick only if the rater's cases look like the rest.
    """
    correlate: Callable[[Design, Sequence[Floats], bool], Correlations] = (
        of_answers if discrete else of_numbers
    )
    own, trios = correlate(design, labels, False), design.against(least=2)
    beside, among = correlate(trios, labels, False), correlate(trios, labels, True)
    direct = (2 * trios.shared_cases >= design.shared_cases) & ~np.isnan(beside.value + among.value)
    value, error, usual, usual_error = np.where(
        direct,
        [beside.value, beside.error, among.value, among.error],
        [own.value, own.error, own.of_co_raters(own.value), own.of_co_raters(own.error)],
    )
    usual[~(usual > _LEAST_USUAL)] = np.nan
    fisher = np.hypot(error / (1 - value**2), usual_error / (1 - usual**2))
    shortfall = np.arctanh(usual) - np.arctanh(value)
    clearly, doubtful = shortfall > rules.slope_z * fisher, shortfall > _DOUBTFUL_Z * fisher
    less = (value < np.sqrt(rules.slope_ratio) * usual) & ~own.flawless
    margin = _UNUSUAL_Z / np.sqrt(design.freedom)
    fair = direct | np.all([np.abs(design.unusual(y)) <= margin * y.std() for y in labels], axis=0)
    # On hard cases the same noise costs more of the correlation than on all.
    harder = np.where(direct, np.minimum((1 - own.of_co_raters(own.value)) / (1 - usual), 1), 1)
    variance = (error * harder / usual) ** 2
    weight = np.nan_to_num(_SKILL_SD**2 / (_SKILL_SD**2 + variance))
    return Agreement(
        own.noise(rules.confidence_level),
        less | (doubtful & (value < _AS_USUAL * usual) & ~own.flawless),
        less & clearly & fair,
        1 + weight * np.nan_to_num(harder * (value / usual - 1)),
        (1 - weight) * _SKILL_SD**2,
    )


def of_answers(design: Design, answers: Sequence[Floats], among_others: bool) -> Correlations:
    """The mean of the boundaries' or classes' correlations, weighted by precision.

    They are between the rater and a co-rater, or with `among_others` between two co-raters.
    """
    total, weights, influence = np.zeros(design.raters), np.zeros(design.raters), np.zeros(len(design.case))
    flawless = np.ones(design.raters, bool)
    for yes in answers:
        theirs = design.others(yes)
        ours, both = (theirs, design.pairs(yes)) if among_others else (yes, yes * theirs)
        flawless &= np.minimum(*(design.rater_sum((v - both) * design.shared) for v in (ours, theirs))) < 1
        value, weight, own = _tetrachoric(design, ours, theirs, both)
        total, weights, influence = (
            total + weight * value,
            weights + weight,
            influence + weight[design.rater] * own,
        )
    weights[weights == 0] = np.nan
    return replace(
        _with_errors(design, total / weights, influence / weights[design.rater]), flawless=flawless
    )


def of_numbers(design: Design, labels: Sequence[Floats], among_others: bool) -> Correlations:
    """The same for one continuous label: Pearson's correlation."""
    y = labels[0] - labels[0].mean()
    own, theirs = (v - design.rater_mean(v)[design.rater] for v in (y, design.others(y)))
    squares = theirs**2 + design.others(y**2) - design.others(y) ** 2  # of a single co-rater
    ours, products = own**2, own * theirs
    if among_others:
        ours, products = squares, theirs**2 + design.pairs(y) - design.others(y) ** 2
    a, b = (
        np.where(v > 1e-12 * y.var(), v, np.nan)[design.rater]
        for v in map(design.rater_mean, (ours, squares))
    )
    products = products / np.sqrt(a * b)
    value = design.rater_mean(products)
    return _with_errors(design, value, products - value[design.rater] * (ours / a + squares / b) / 2)


def spread_ratio(design: Design, y: Floats) -> Floats:
    """The SD of each rater's labels over that of a co-rater's, on the same cases."""
    y = y - y.mean()
    own = design.rater_mean(y**2) - design.rater_mean(y) ** 2
    theirs = design.rater_mean(design.others(y**2)) - design.rater_mean(design.others(y)) ** 2
    imagined = y.var() / np.maximum(design.shared_cases, 1)  # one more case, so that few cases give about 1
    return np.asarray(np.sqrt((own + imagined) / (theirs + imagined)))


def _with_errors(design: Design, value: Floats, influence: Floats) -> Correlations:
    centred = np.nan_to_num(influence - design.rater_mean(influence)[design.rater]) * design.shared
    sums = design.by_patient(design.by_case(centred))
    error = np.sqrt((sums * sums).sum(axis=0) * (1 + 1 / design.freedom)) / np.maximum(design.shared_cases, 1)
    value = np.where(design.shared_cases >= _LEAST_CASES, np.clip(value, -_MOST, _MOST), np.nan)
    return Correlations(design, value, np.where(np.isnan(value), np.nan, error))


def _tetrachoric(
    design: Design, yes: Floats, theirs: Floats, products: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each rater's correlation at one boundary, its weight, and each reading's influence on it."""
    n = design.shared_cases
    # Half a case is added to each cell of the table of their answers against a co-rater's.
    p, q = ((n * design.rater_mean(v) + 1) / (n + 2) for v in (yes, theirs))
    both, h, k = (n * design.rater_mean(products) + 0.5) / (n + 2), ndtri(p), ndtri(q)
    low, high = np.full(design.raters, -_MOST), np.full(design.raters, _MOST)
    for _ in range(24):
        r = (low + high) / 2
        under = normal_covariance(h, k, r) < both - p * q
        low, high = np.where(under, r, low), np.where(under, high, r)
    root = np.sqrt(1 - r**2)
    density = np.exp(-(h**2 + k**2 - 2 * r * h * k) / (2 * root**2)) / (2 * np.pi * root)
    by_p, by_q, density = (
        v[design.rater] for v in (ndtr((k - r * h) / root), ndtr((h - r * k) / root), density)
    )
    rarer = np.minimum(np.minimum(p, 1 - p), np.minimum(q, 1 - q)) * (n + 2) - 1
    weight = np.exp(-(h**2) - k**2) / (p * (1 - p) * q * (1 - q)) * (rarer >= _LEAST_RARER - 1e-9)
    return r, weight, (products - by_p * yes - by_q * theirs) / np.maximum(density, 1e-9)


def normal_covariance(h: Floats, k: Floats, r: Floats) -> Floats:
    """P(X < h, Y < k) − P(X < h) P(Y < k) for standard normals with correlation r, by Sheppard's integral."""
    angle = np.arcsin(r) * (_NODES[:, None] + 1) / 2
    height = np.exp(-(h**2 + k**2 - 2 * h * k * np.sin(angle)) / (2 * np.cos(angle) ** 2))
    return np.asarray(_WEIGHTS @ height * np.arcsin(r) / (4 * np.pi))
