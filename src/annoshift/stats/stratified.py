"""Means over B from a sample of its cases, with intervals that hold when the graders seldom disagree."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate

_LEAST_IN_STRATUM = 3


def merged(sizes: Floats | Ints, least: float) -> Ints:
    """A group for each item, of neighbours that together have at least `least`."""
    groups, group, held = [], 0, 0.0
    for size in sizes:
        groups.append(group)
        held += size
        if held >= least:
            group, held = group + 1, 0.0
    return np.minimum(groups, max(group - 1, 0))


def stratum_weights(strata: Ints, sizes: Ints, drawn: Ints) -> tuple[Floats, Ints]:
    """How many of B's cases each re-read stands for, and its stratum.

    A sheet may be half filled, so strata with few answers join their neighbours.
    """
    group = merged(np.bincount(strata, minlength=len(sizes)), _LEAST_IN_STRATUM)
    weights = sizes[strata] / drawn[strata]
    scale = np.bincount(group, sizes) / np.bincount(group[strata], weights)
    return weights * scale[group[strata]], group[strata]


@dataclass(frozen=True, eq=False)
class Weighted:
    """Re-read cases of B."""

    rows: Ints  # in B
    weights: Floats  # they sum to 1
    strata: Ints  # from 0
    patients_of_b: Ints  # for every row of B, from 0

    @cached_property
    def _patients(self) -> Ints:
        return np.unique(self.patients_of_b[self.rows], return_inverse=True)[1]

    @property
    def patients(self) -> int:
        return int(self._patients.max()) + 1

    def value(self, values: Floats | Bools) -> float:
        return float(self.weights @ values)

    def variance(self, values: Floats) -> float:
        """By patient: that of the draw within strata, and that of B itself as a sample."""
        counts = np.bincount(self.strata)[self.strata]
        means = (np.bincount(self.strata, self.weights * values) / np.bincount(self.strata, self.weights))[
            self.strata
        ]
        means = np.where(counts > 1, means, self.value(values))
        residuals = self.weights * (values - means) * np.sqrt(counts / np.maximum(counts - 1, 1))
        within = np.bincount(self._patients, residuals)
        between = self.value((means - self.value(values)) ** 2) / (self.patients_of_b.max() + 1)
        return float(within @ within + between)

    def mean(self, change: Floats, step: float, up: Bools, down: Bools, confidence_level: float) -> Estimate:
        """The mean change, with Bonett and Price's two imagined cases: one a step up, and one a step down.

        Each weighs as much as a re-read among the cases of B that could move that way (`up`, `down`).
        """
        value = self.value(change)
        imagined = np.array([could.mean() / (could[self.rows].sum() + 1) for could in (up, down)])
        imagined *= (len(self.rows) / self.patients) * (step > 0)
        steps, total = np.array([step, -step]), 1 + imagined.sum()
        centre = (value + imagined @ steps) / total
        variance = self.variance(change) + float(imagined**2 @ (steps - centre) ** 2)
        freedom = max(self.patients - int(self.strata.max()) - 1, 1)
        half = float(stdtrit(freedom, (1 + confidence_level) / 2)) * math.sqrt(variance) / total
        return Estimate(value, min(float(centre - half), value), max(float(centre + half), value))
