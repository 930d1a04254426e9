"""A site's totals, as the estimates with errors that the engine takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from annoshift.core.arrays import Floats
from annoshift.core.domain import Sample
from annoshift.core.rules import Declared, Rules
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.labels import Shares
from annoshift.engine.evidence.severity import Spread
from annoshift.questions.exchange.disclosure import LEAST_IN_CELL
from annoshift.questions.exchange.labels import scale_of
from annoshift.questions.exchange.records import Blurred, Errors, Model, Totals
from annoshift.stats.influence import TINY, Stat

_MOST_GROUPS = 500  # past which Student's t is the normal
_MOST_ERRORS = 30  # independent ones, in the estimates that are made together
_RANGE = 4  # SDs from its mean, within which a continuous label is taken to lie


def square(triangle: Sequence[Sequence[float]]) -> Floats:
    return np.array([[*row, *[0.0] * (len(triangle) - len(row))] for row in triangle])


@lru_cache(maxsize=16)
def _basis(errors: int, groups: int) -> Floats:
    return np.linalg.qr(np.random.default_rng(0).normal(size=(groups, errors)))[0].T


def influences(root: Floats, patients: int) -> Floats:
    """Influences with the covariance `root @ root.T`, as so many patients with normal errors would have.

    So Student's t gets about the degrees of freedom that the rows would give it.
    """
    errors = max(root.shape[1], _MOST_ERRORS)
    return root @ _basis(errors, max(min(patients, _MOST_GROUPS), errors))[: root.shape[1]]


class Side:
    """One site of a comparison.

    The two sites' errors are independent. Within a site, estimates of different calls of `stats` count as
    fully correlated, which errs on the safe side where they are averaged.
    """

    def __init__(self, totals: Totals, model: Model, errors: Errors, *, of_b: bool) -> None:
        self.totals, self.label, self.errors, self.of_b = totals, model.label, errors, of_b
        self.scale, self.clustering = scale_of(model.label), totals.clustering
        self.levels = np.array(totals.labels) / totals.rows
        self.splits = 1 - self.levels.cumsum()[:-1].clip(max=1) if self.scale.ordered else self.levels
        # An empty cell may hide four patients.
        self.hidden = LEAST_IN_CELL / 2 / totals.patients * (0 in totals.labels)
        self.table_noise = LEAST_IN_CELL / 2 * totals.rows / totals.patients  # the SD of a blurred count
        if totals.continuous:
            self.mean, self.sd = totals.continuous
        else:
            self.mean = float(self.levels @ self.label.values)
            self.sd = math.sqrt(self.levels @ (np.array(self.label.values) - self.mean) ** 2)

    def stats(self, values: Sequence[float], root: ArrayLike) -> list[Stat]:
        """`root` has a row for each value, and a column for each independent error."""
        own = influences(np.array(root, float), self.totals.patients)
        placed = np.zeros((len(own), 2 * _MOST_GROUPS))
        placed[:, self.of_b * _MOST_GROUPS :][:, : own.shape[1]] = own
        return [Stat(float(value), row) for value, row in zip(values, placed, strict=True)]

    def stat(self, value: float, *errors: float) -> Stat:
        return self.stats([value], [[math.hypot(*errors)]])[0]

    def error(self, variance: float, inflation: float) -> float:
        """The standard error of a mean over the site's rows."""
        return math.sqrt(max(variance, 0) * inflation / self.totals.rows)

    def label_moments(self, k: int) -> tuple[float, float, float]:
        """For one gap: the label's mean, its variance, and the error from cells too small to show."""
        if k < len(self.splits):
            share = float(self.splits[k])
            return share, share * (1 - share), self.hidden
        step = float(np.diff(self.label.values).mean()) if self.label.values else self.sd / 2
        return self.mean, self.sd**2, self.hidden * step

    def shares(self) -> Shares:
        def mean(value: float, variance: float, hidden: float = 0.0) -> Stat:
            return self.stat(value, self.error(variance, self.clustering.label), hidden)

        levels = [
            mean(p, p * (1 - p), self.hidden * (p in (0, 1))) for p in self.levels[: len(self.label.levels)]
        ]
        each = [mean(*self.label_moments(k)) for k in range(self.label.gaps)]
        return Shares(self.totals.patients, each[-1], levels, each[: self.label.splits])

    def score_variance(self, k: int) -> Blurred:
        variance, noise = self.totals.score_variances[k]
        return max(variance, noise, TINY), noise

    def spread(self, k: int) -> Spread:
        (mean, noise), (variance, of_variance) = self.totals.scores[k], self.score_variance(k)
        tails, inflation = self.errors.kurtoses[k] - 1, self.clustering.score
        return Spread(
            self.stat(mean, self.error(variance, inflation), noise),
            self.stat(variance, self.error(variance**2 * tails, inflation), of_variance),
        )

    def link(self, k: int) -> tuple[Stat, Stat, Stat]:
        """How a boundary or class follows its score: the slope, the separation and the squared error.

        The slope is that of linear discriminant analysis, which moments give.
        """
        both, own = max(self.label_moments(k)[1], TINY), k * (self.label.scores > 1)
        (covariance, noise), (variance, of_variance) = self.totals.covariances[k], self.score_variance(own)
        apart, inflation = covariance / both, self.clustering.residual
        within = max(variance - covariance * apart, variance / 20)
        tails = max(self.errors.kurtoses[own] - 1, 2)
        separation, spread = self.stats(
            [apart, within],
            [
                [self.error(within / both, inflation), noise / both, 0, 0],
                [0, -2 * apart * noise, self.error(within**2 * tails, inflation), of_variance],
            ],
        )
        return separation / spread, separation, spread * both / (spread + separation * separation * both)

    def fitted(self, k: int) -> Blurred:
        """The mean label that the model expects, for one gap."""
        if own := self.totals.gaps[k].fitted:
            return own
        steps, (means, noises) = np.diff(self.label.values), np.array(list(map(self.fitted, range(k)))).T
        return self.label.values[0] + float(steps @ means), float(np.linalg.norm(steps * noises))

    def band_mean(self, k: int) -> Stat:
        """The mean label in one band of the score."""
        counts, totals = np.array(self.totals.bands[k]), self.totals
        rows = counts.sum()
        if totals.band_means:
            mean, noise = totals.band_means[k]
            return self.stat(
                mean,
                self.error(totals.gaps[-1].variances[0][0] * totals.rows / rows, self.clustering.residual),
                noise,
            )
        return self.table_mean(counts, np.array(self.label.values))

    def table_mean(self, counts: Floats, values: Floats) -> Stat:
        """The mean of `values`, of which a blurred table has so many rows each."""
        rows, totals = counts.sum(), self.totals
        squares = (values - (mean := counts @ values / rows)) ** 2
        blur = self.table_noise * math.sqrt(squares.sum()) / rows
        return self.stat(
            mean, self.error(counts @ squares * totals.rows / rows**2, self.clustering.residual), blur
        )

    def as_sample(self) -> Sample:
        """A row for each label, weighted by its share: all that the allowance for blank labels takes."""
        y, weights = np.array(self.label.values), self.levels
        if cuts := self.label.cuts:
            low, high = self.mean - _RANGE * self.sd, self.mean + _RANGE * self.sd
            y = np.array([min(low, cuts[0]), *cuts[1:], max(high, cuts[-1] + self.sd)])
        share = self.totals.unlabelled
        return Sample("", None, y, weights=weights, blanks=np.full(len(y), share / (1 - share)))


class Tallied(Counts[Counted]):
    """Two sites' label counts."""

    def __init__(self, a: Side, b: Side, rules: Rules, declared: Declared) -> None:
        super().__init__(a.scale, rules, declared)
        weights = [a.totals.rows, b.totals.rows]
        shares = np.average([a.splits, b.splits], axis=0, weights=weights)
        each = zip(a.scale.splits(shares), a.totals.support, b.totals.support, shares.tolist(), strict=True)
        self.cuts = [
            Counted(**vars(split), support_a=in_a, support_b=in_b, rarer_share=min(share, 1 - share))
            for split, in_a, in_b, share in each
        ]
        mean = float(np.average([a.mean, b.mean], weights=weights))
        squares = [own.sd**2 + (own.mean - mean) ** 2 for own in (a, b)]
        self.label_sd = math.sqrt(np.average(squares, weights=weights))
        ends = a.scale.values or (mean - _RANGE * self.label_sd, mean + _RANGE * self.label_sd)
        self.label_range = ends[0], ends[-1]
