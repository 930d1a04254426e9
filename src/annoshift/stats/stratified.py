"""Means over a site's cases, from a stratified sample of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.stats.influence import Stat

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
    """How many of the site's cases each sampled one stands for, and its stratum.

    A sheet may be half filled, so strata with few answers join their neighbours.
    """
    group = merged(np.bincount(strata, minlength=len(sizes)), _LEAST_IN_STRATUM)
    weights = sizes[strata] / drawn[strata]
    scale = np.bincount(group, sizes) / np.bincount(group[strata], weights)
    return weights * scale[group[strata]], group[strata]


def codes(values: Ints) -> Ints:
    """The same grouping, numbered from 0 with none unused."""
    return np.unique(values, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Weighted:
    """A sample of a site, with an entry for each reading. Several readers may have read one case."""

    rows: Ints  # of the site
    weights: Floats  # they sum to 1
    cells: Ints  # from 0: readings in one cell are exchangeable
    patients: Ints  # the site's code for each reading's patient
    population: float  # the site's effective number of patients

    @classmethod
    def post_stratified(
        cls, rows: Ints, weights: Floats, strata: Ints, level: Ints, survey: Floats, patients: Ints
    ) -> Weighted:
        """Scale the weights so that each of the site's own labels has its known share.

        `rows`, `weights` and `strata` are the sample's. The rest have an entry for each case of the site:
        its label's place on the scale, its survey weight (0 leaves it out), and its patient.
        """
        block = merged(np.bincount(level[rows], minlength=level.max() + 1), _LEAST_IN_STRATUM)[level]
        weights, shares = weights * survey[rows], np.bincount(block, survey) / survey.sum()
        weights *= (shares / np.bincount(block[rows], weights))[block[rows]]
        cells = codes(block[rows] * (strata.max() + 2) + strata)
        alone = np.bincount(cells)[cells] == 1  # such a cell shows no variance, so a label's are pooled
        cells = codes(block[rows] * (strata.max() + 2) + np.where(alone, strata.max() + 1, strata))
        by_patient = np.bincount(patients, survey)
        return cls(rows, weights, cells, patients[rows], by_patient.sum() ** 2 / (by_patient @ by_patient))

    @classmethod
    def mixed(cls, samples: Sequence[Weighted], shares: Sequence[float]) -> Weighted:
        """Several readers' samples of one site, each counting for its share."""
        starts = np.cumsum([0, *(own.cells.max() + 1 for own in samples)])
        return cls(
            np.concatenate([own.rows for own in samples]),
            np.concatenate([own.weights * share for own, share in zip(samples, shares, strict=True)]),
            np.concatenate([own.cells + start for own, start in zip(samples, starts, strict=False)]),
            np.concatenate([own.patients for own in samples]),
            samples[0].population,
        )

    @cached_property
    def _clusters(self) -> Ints:
        return codes(self.patients)

    @property
    def size(self) -> int:
        """The patients that were read."""
        return int(self._clusters.max()) + 1

    def value(self, values: Floats | Bools) -> float:
        return float(self.weights @ values)

    def mean(self, values: Floats | Bools) -> Stat:
        """With the error of the draw within its cells, by patient, and that of the site as a sample."""
        mean, totals = self.value(values), np.bincount(self.cells, self.weights)
        leverage = self.weights / totals[self.cells]
        alone = leverage > 1 - 1e-9
        means = np.where(alone, mean, (np.bincount(self.cells, self.weights * values) / totals)[self.cells])
        residuals = self.weights * (values - means) / np.sqrt(np.where(alone, 1, 1 - leverage))
        between = np.sqrt(self.weights / self.population) * (means - mean)
        return Stat(mean, np.r_[np.bincount(self._clusters, residuals), between])
