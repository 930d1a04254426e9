"""Sampling error by group, through influence functions.

A `Stat` carries each group's first-order contribution to an estimate's error. Arithmetic on Stats is the
delta method, so any smooth function of means gets a cluster-robust standard error without resampling, and
a patient present in both domains is paired without further care.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate
from annoshift.core.rules import critical

TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Stat:
    """An estimate, and each group's influence on it."""

    value: float
    influence: Floats

    def __add__(self, other: Stat | float) -> Stat:
        if isinstance(other, Stat):
            return Stat(self.value + other.value, self.influence + other.influence)
        return Stat(self.value + other, self.influence)

    __radd__ = __add__

    def __sub__(self, other: Stat | float) -> Stat:
        if isinstance(other, Stat):
            return Stat(self.value - other.value, self.influence - other.influence)
        return self + -other

    def __mul__(self, other: Stat | float) -> Stat:
        if isinstance(other, Stat):
            influence = self.influence * other.value + other.influence * self.value
            return Stat(self.value * other.value, influence)
        return Stat(self.value * other, self.influence * other)

    def __truediv__(self, other: Stat | float) -> Stat:
        if isinstance(other, Stat):
            divisor = math.copysign(max(abs(other.value), TINY), other.value)
            return self * Stat(1 / divisor, other.influence / -(divisor**2))
        return self * (1 / other)

    def log(self) -> Stat:
        value = max(self.value, TINY)
        return Stat(math.log(value), self.influence / value)

    def sqrt(self) -> Stat:
        root = math.sqrt(max(self.value, TINY**2))
        return Stat(root, self.influence / (2 * root))

    @cached_property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    @property
    def se(self) -> float:
        return math.sqrt(self.variance) if self.variance >= TINY**2 else 0.0

    @cached_property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom, which are few where few groups carry the variance."""
        if not self.se:
            return math.inf
        share = self.influence**2 / self.variance
        return min(2 / max(float(share @ share) - 1 / len(share), 1e-9), max(len(share) - 1, 1))

    def margin_of_error(self, z: float) -> float:
        """Half the width of Student's t interval, at the level where a normal one would use `z`."""
        return self.se and -self.se * float(stdtrit(self.freedom, ndtr(-z)))

    @property
    def z(self) -> float:
        """The normal z with the same p-value against zero; rounding error counts as zero."""
        t = self.value / max(self.se, TINY) if abs(self.value) > TINY else 0.0
        return math.copysign(min(-float(ndtri(stdtr(self.freedom, -abs(t)))), abs(t)), t)

    def estimate(self, confidence_level: float) -> Estimate:
        half = self.margin_of_error(critical(confidence_level))
        return Estimate(self.value, self.value - half, self.value + half)


class Groups:
    """The independent units that the rows come from, as codes from 0 with none unused.

    With survey weights, each estimate is that of rows repeated so often, and its error is the linearised one.
    """

    def __init__(self, codes: Ints, size: int | None = None, weights: Floats | None = None) -> None:
        self.codes, self.weights = codes, weights
        self.size = int(codes.max()) + 1 if size is None else size
        self._single_rows = size is None and self.size == len(codes)

    def take(self, rows: Ints) -> Groups:
        """For those rows alone. Their Stats combine with those of the whole."""
        return Groups(self.codes[rows], self.size, None if self.weights is None else self.weights[rows])

    def weights_of(self, rows: Bools) -> Floats | None:
        return None if self.weights is None else self.weights.compress(rows)

    def average(self, values: Floats | Bools, rows: Bools) -> Any:
        """The mean of those rows, or of each of their columns, with no error."""
        return np.average(values.compress(rows, axis=0), axis=0, weights=self.weights_of(rows))

    def count(self, rows: Bools) -> int:
        """How many groups have one of these rows."""
        if self._single_rows:
            return int(np.count_nonzero(rows))
        return int(np.count_nonzero(np.bincount(self.codes.compress(rows), minlength=1)))

    def total(self, values: Floats, rows: Bools) -> Floats:
        """Each group's sum of `values`, which holds one number per selected row."""
        return np.asarray(np.bincount(self.codes.compress(rows), values, self.size), dtype=float)

    def mean(self, values: Floats | Bools, rows: Bools) -> Stat:
        return self._mean_of(values.compress(rows).astype(float, copy=False), rows)

    def _mean_of(self, chosen: Floats, rows: Bools) -> Stat:
        weights = self.weights_of(rows)
        mean = float(np.average(chosen, weights=weights))
        shares = (chosen - mean) / (len(chosen) if weights is None else weights.sum() / weights)
        return Stat(mean, self.total(shares, rows))

    def difference(self, values: Floats | Bools, in_b: Bools) -> Stat:
        """The mean in B minus the mean in A."""
        return self.mean(values, in_b) - self.mean(values, ~in_b)

    def covariance(self, x: Floats | Bools, y: Floats | Bools, rows: Bools) -> Stat:
        x, y, weights = x.compress(rows), y.compress(rows), self.weights_of(rows)
        return self._mean_of(
            (x - np.average(x, weights=weights)) * (y - np.average(y, weights=weights)), rows
        )

    def auroc(self, score: Floats, positive: Bools, negative: Bools) -> Stat:
        """The area under the ROC curve, with DeLong's placements as its influence."""
        return self.mean_auroc(score, [positive], positive | negative)

    def mean_auroc(self, score: Floats, positives: list[Bools], rows: Bools) -> Stat:
        """The mean of one score's AUROCs for several splits of the same rows, which are sorted once."""
        chosen = np.flatnonzero(rows)
        chosen = chosen[np.argsort(score[chosen])]
        rank = np.r_[0, np.diff(score[chosen]) != 0].cumsum()
        weights = np.ones(len(chosen)) if self.weights is None else self.weights[chosen]
        tied = np.bincount(rank, weights)
        area, influence = 0.0, np.zeros(len(chosen))
        for positive in positives:
            yes = positive[chosen]
            yeses = np.bincount(rank, yes * weights)
            noes = tied - yeses
            n_yes, n_no = yeses.sum(), noes.sum()
            beaten, beating = (noes.cumsum() - noes / 2) / n_no, (yeses.cumsum() - yeses / 2) / n_yes
            own = float(yeses @ beaten / n_yes)
            area += own
            influence += np.where(yes, ((beaten - own) / n_yes)[rank], ((1 - own - beating) / n_no)[rank])
        total = np.bincount(self.codes[chosen], influence * weights / len(positives), self.size)
        return Stat(area / len(positives), np.asarray(total, dtype=float))

    def proportion(self, stat: Stat, rows: Bools, confidence_level: float) -> Estimate:
        """Wilson's interval for a value in [0, 1] that was measured on `rows`."""
        return wilson(stat, self.count(rows), confidence_level)

    def share(self, event: Bools, rows: Bools, confidence_level: float) -> Estimate:
        return self.proportion(self.mean(event, rows), rows, confidence_level)


def wilson(stat: Stat, groups: int, confidence_level: float) -> Estimate:
    """Wilson's interval for a value in [0, 1], at its effective sample size, or else at that of `groups`."""
    p = min(max(stat.value, 0.0), 1.0)
    size = p * (1 - p) / stat.variance if stat.variance > TINY**2 and 0 < p < 1 else groups
    pull = critical(confidence_level) ** 2 / size
    middle = (p + pull / 2) / (1 + pull)
    half = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return Estimate(p, min(max(middle - half, 0.0), p), max(min(middle + half, 1.0), p))


def combine(stats: list[Stat], weights: Floats) -> Stat:
    """The weighted sum."""
    total = stats[0] * float(weights[0])
    for stat, weight in zip(stats[1:], weights[1:], strict=True):
        total = total + stat * float(weight)
    return total


def average(stats: list[Stat]) -> Stat:
    return combine(stats, np.full(len(stats), 1 / len(stats)))


def auroc(y: NDArray[Any], scores: Floats) -> float:
    """The chance that a positive outranks a negative, ties counting half."""
    return Groups(np.arange(len(y))).auroc(scores, y == 1, y == 0).value
