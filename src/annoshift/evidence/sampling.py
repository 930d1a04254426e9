"""Sampling error by group, through influence functions.

A `Stat` carries each group's first-order contribution to an estimate's error. Arithmetic on Stats is the
delta method, so any smooth function of means gets a cluster-robust standard error without resampling, and
a patient present in both domains is paired without further care.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from annoshift.domain import Bools, Floats, Ints
from annoshift.evidence.findings import Estimate
from annoshift.rules import critical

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
        return self + other * -1.0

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

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    @property
    def se(self) -> float:
        """The standard error, widened as Student's t would be where few groups carry it (Satterthwaite)."""
        variance = self.variance
        if variance < TINY**2:
            return 0.0
        share = self.influence**2 / variance
        freedom = 2 / max(float(share @ share) - 1 / len(share), 1e-9)
        freedom = min(freedom, max(len(share) - 1, 1))
        return math.sqrt(variance) * float(stdtrit(freedom, 0.975)) / critical(0.95)

    @property
    def z(self) -> float:
        """Standard errors from zero; rounding error counts as zero."""
        return self.value / max(self.se, TINY) if abs(self.value) > TINY else 0.0

    def estimate(self, confidence_level: float) -> Estimate:
        half = critical(confidence_level) * self.se
        return Estimate(self.value, self.value - half, self.value + half)


class Groups:
    """The independent units that the rows come from."""

    def __init__(self, codes: Ints) -> None:
        self.codes = codes
        self.size = int(codes.max()) + 1

    def count(self, rows: Bools) -> int:
        """How many groups have one of these rows."""
        return int(np.count_nonzero(np.bincount(self.codes[rows], minlength=1)))

    def total(self, values: Floats, rows: Bools) -> Floats:
        """Each group's sum of `values`, which holds one number per selected row."""
        return np.asarray(np.bincount(self.codes[rows], values, self.size), dtype=float)

    def mean(self, values: Floats | Bools, rows: Bools) -> Stat:
        chosen = values[rows].astype(float)
        mean = float(chosen.mean())
        return Stat(mean, self.total((chosen - mean) / len(chosen), rows))

    def difference(self, values: Floats | Bools, in_b: Bools) -> Stat:
        """The mean in B minus the mean in A."""
        return self.mean(values, in_b) - self.mean(values, ~in_b)

    def covariance(self, x: Floats | Bools, y: Floats | Bools, rows: Bools) -> Stat:
        return self.mean((x - x[rows].mean()) * (y - y[rows].mean()), rows)

    def auroc(self, score: Floats, positive: Bools, negative: Bools) -> Stat:
        """The area under the ROC curve, with DeLong's placements as its influence."""
        rows = positive | negative
        _, rank = np.unique(score[rows], return_inverse=True)
        placements = np.zeros(len(score))
        for own, other in ((positive, negative), (negative, positive)):
            counts = np.bincount(rank[other[rows]], minlength=rank.max() + 1)
            placements[own] = ((counts.cumsum() - counts / 2) / counts.sum())[rank[own[rows]]]
        above, below = self.mean(placements, positive), self.mean(placements, negative)
        return Stat(above.value, above.influence - below.influence)

    def proportion(self, stat: Stat, rows: Bools, confidence_level: float) -> Estimate:
        """Wilson's interval for a value in [0, 1] measured on `rows`, at its effective sample size."""
        p = min(max(stat.value, 0.0), 1.0)
        size = p * (1 - p) / stat.variance if stat.variance > TINY**2 and 0 < p < 1 else self.count(rows)
        pull = critical(confidence_level) ** 2 / size
        middle = (p + pull / 2) / (1 + pull)
        half = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
        return Estimate(p, min(max(middle - half, 0.0), p), max(min(middle + half, 1.0), p))

    def share(self, event: Bools, rows: Bools, confidence_level: float) -> Estimate:
        return self.proportion(self.mean(event, rows), rows, confidence_level)


def combine(stats: list[Stat], weights: Floats) -> Stat:
    """The weighted sum."""
    total = stats[0] * float(weights[0])
    for stat, weight in zip(stats[1:], weights[1:], strict=True):
        total = total + stat * float(weight)
    return total


def average(stats: list[Stat]) -> Stat:
    return combine(stats, np.full(len(stats), 1 / len(stats)))
