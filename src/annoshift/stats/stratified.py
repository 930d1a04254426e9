"""Means over a site's cases, from a stratified sample of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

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
    blocks: Ints  # from 0: the cells of one label
    by_label: Floats  # times the readings' values, it gives the error that the site's own label shares bring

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
        population = min(len(np.unique(patients[survey > 0])), survey.sum() ** 2 / (survey @ survey))
        levels = np.bincount(level, survey) / survey.sum()
        of_level = np.zeros(len(levels), np.intp)
        of_level[level] = block
        means = (block[rows] == of_level[:, None]) * weights / shares[of_level, None]
        by_label = _root_of_covariance(level, levels, survey, patients) @ means
        return cls(rows, weights, cells, patients[rows], population, block[rows], by_label)

    @classmethod
    def mixed(cls, samples: Sequence[Weighted], shares: Sequence[float]) -> Weighted:
        """Several readers' samples of one site, each counting for its share."""

        def apart(groups: list[Ints]) -> Ints:
            starts = np.cumsum([0, *(own.max() + 1 for own in groups)])
            return np.concatenate([own + start for own, start in zip(groups, starts, strict=False)])

        each = list(zip(samples, shares, strict=True))
        return cls(
            np.concatenate([own.rows for own in samples]),
            np.concatenate([own.weights * share for own, share in each]),
            apart([own.cells for own in samples]),
            np.concatenate([own.patients for own in samples]),
            samples[0].population,
            apart([own.blocks for own in samples]),
            np.hstack([own.by_label * share for own, share in each]),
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
        """Its influence has the error of the draw, by patient, and then that of the site as a sample."""
        mean, totals = self.value(values), np.bincount(self.cells, self.weights)
        leverage = self.weights / totals[self.cells]
        alone = leverage > 1 - 1e-9
        means = np.where(alone, mean, (np.bincount(self.cells, self.weights * values) / totals)[self.cells])
        residuals = self.weights * (values - means) / np.sqrt(np.where(alone, 1, 1 - leverage))
        of_label = np.bincount(self.blocks, self.weights * values) / np.bincount(self.blocks, self.weights)
        between = np.sqrt(self.weights / self.population) * np.where(alone, 0, means - of_label[self.blocks])
        return Stat(mean, np.r_[np.bincount(self._clusters, residuals), between, self.by_label @ values])


def _root_of_covariance(level: Ints, shares: Floats, survey: Floats, patients: Ints) -> Floats:
    """R, such that RᵀR is the covariance of the labels' `shares`, with a patient's cases taken together."""
    counts = csr_array((survey / survey.sum(), (patients, level)))
    sizes = counts.sum(axis=1)
    mixed = np.outer(counts.T @ sizes, shares)
    covariance = (counts.T @ counts).toarray() - mixed - mixed.T + (sizes @ sizes) * np.outer(shares, shares)
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * np.sqrt(np.maximum(variances, 0))).T)
