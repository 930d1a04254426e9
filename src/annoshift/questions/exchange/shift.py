"""How two sites' inputs differ, from their means and variances, and the first site's correlations."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate, Inputs
from annoshift.core.result import Column
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.gather import PLAINLY_APART
from annoshift.engine.gap.allowance import Shift
from annoshift.questions.exchange.disclosure import LEAST_IN_CELL
from annoshift.questions.exchange.estimates import Side, square
from annoshift.questions.exchange.inputs import SCORE
from annoshift.questions.exchange.records import Model
from annoshift.stats.influence import TINY

_MOST_REPORTED = 20
_HEAVY_TAILS = 6  # a kurtosis past which top-coding moves a variance too much to compare it
_SURER = 1.3  # times the usual z, for a change of spread, whose error rests on a rough kurtosis


class _Moments:
    """One site's features, of the first so many columns."""

    def __init__(self, side: Side, model: Model, columns: int) -> None:
        rows = []
        for column, means in zip(model.columns[:columns], side.totals.inputs, strict=False):
            for k, (mean, noise) in enumerate(means[: column.features]):
                if k or not column.numeric:
                    share = min(max(mean, 0), 1)
                    rows.append((share, noise, max(share * (1 - share), noise), 0.0))
                else:
                    rows.append((mean, noise, max(means[-1]), means[-1][1]))
        self.mean, self.noise, self.variance, self.noise_of_variance = np.array(rows).T
        # Where a feature doesn't vary, top-coding may have levelled this share of the patients.
        self.levelled = (self.noise == 0) * (LEAST_IN_CELL - 1) / side.totals.patients
        self.size = side.totals.rows / side.clustering.inputs  # as independent rows


class InputShift:
    """B's inputs against A's. It takes A's correlations for B's too, and sees no change in those."""

    def __init__(self, a: Side, b: Side, model: Model, case_mix: Collection[str], rules: Rules) -> None:
        self.model, self.rules, self.sides = model, rules, (a, b)
        self.columns, self.case_mix = model.columns[: len(b.totals.inputs)], case_mix
        self.a, self.b = (_Moments(own, model, len(self.columns)) for own in (a, b))
        self.source = np.repeat(np.arange(len(self.columns)), [own.features for own in self.columns])
        self.first = np.r_[True, np.diff(self.source) > 0]
        self.numeric = self.first & np.array([own.numeric for own in self.columns])[self.source]
        self.kurtoses = np.array(a.errors.kurtoses[model.label.scores :])[self.source]
        # A rare flag's value is about the root of its kurtosis, in SDs.
        flag = np.where(self.numeric, np.sqrt(self.kurtoses * self.a.variance), 1.0)
        lost, difference = flag * (self.a.levelled + self.b.levelled), self.b.mean - self.a.mean
        self.difference = difference - np.clip(difference, -lost, lost)
        self.sd = np.sqrt((self.a.variance + self.b.variance) / 2 + self.difference**2 / 4)
        # A column's first category follows from its others.
        redundant = self.first & np.array([bool(own.categories) for own in self.columns])[self.source]
        self.used = (self.sd > 1e-6) & ~redundant
        self.of_scores, self.with_scores, self.among = self._correlations(a)
        self.moved = np.array(b.totals.scores)[:, 0] - np.array(a.totals.scores)[:, 0]

    def _correlations(self, a: Side) -> tuple[Floats, Floats, Floats]:
        """Among the scores, of the scores with the features, and among the features."""
        scores, lower = self.model.label.scores, square(a.errors.correlations)
        places = np.r_[np.arange(scores), scores + np.array(a.errors.correlated, int)]
        whole = np.eye(scores + sum(own.features for own in self.model.columns))
        whole[np.ix_(places, places)] = lower + np.tril(lower, -1).T
        own = slice(scores, scores + len(self.sd))
        return whole[:scores, :scores], whole[:scores, own], whole[own, own]

    @cached_property
    def _shifts(self) -> tuple[Shift, Shift, Shift]:
        """In all, apart from severity, and apart from the declared case mix too."""
        used, sd = self.used, self.sd[self.used]
        variances, axes = np.linalg.eigh(self.among[np.ix_(used, used)])
        # Chance and the blur make the least variances too small, which would magnify noise.
        floor = len(sd) / self.a.size - min(variances.min(initial=0), 0)
        among = axes * np.maximum(variances, min(floor, 1)) @ axes.T
        scales = [np.sqrt(own.variance[used]) / sd for own in (self.a, self.b)]
        in_a, in_b = (among * np.outer(own, own) for own in scales)
        noise = (self.a.noise**2 + self.b.noise**2)[used] / sd**2
        # The way that severity moves the inputs is only estimated.
        noise += self.moved @ self.moved * scales[0] ** 2 / self.a.size
        error, within = in_a / self.a.size + in_b / self.b.size + np.diag(noise), (in_a + in_b) / 2
        severity = self.with_scores[:, used] * scales[0]
        declared = np.array([own.name in self.case_mix for own in self.columns])[self.source][used]
        ways = np.zeros((1, len(sd))), severity, np.vstack([severity, within[declared]])
        whole, beyond, unexplained = (
            Shift.of(self.difference[used] / sd, error, within, way) for way in ways
        )
        return whole, beyond, unexplained

    @property
    def checked(self) -> bool:
        """Whether there are inputs besides the user's score."""
        return bool(self.used.any()) and [own.name for own in self.columns] != [SCORE]

    @property
    def tau(self) -> float:
        return self._shifts[1].typical(self.rules) if self.checked else 0.0

    @cached_property
    def inputs(self) -> Inputs | None:
        """What a linear domain classifier would show, from the squared distance between the sites."""
        if not self.checked:
            return None
        rules, z = self.rules, critical(self.rules.confidence_level)
        whole, _, beyond = self._shifts

        def estimate(shift: Shift, z: float) -> Floats:
            error = 2 * math.sqrt(max(shift.size, shift.expected / 2) * shift.multiple)
            return np.maximum(shift.size - shift.expected + z * error * np.array([0, -1, 1]), 0)

        distance = np.sqrt(estimate(whole, z))
        accuracy, auroc = (Estimate(*ndtr(distance / scale).tolist()) for scale in (2, math.sqrt(2)))
        excess = Estimate(*np.minimum(estimate(beyond, z) / 8, math.log(2)).tolist())
        unexplained = excess.value > rules.excess_nats and bool(estimate(beyond, rules.shift_z)[1] > 0)
        images = self.model.encoder is not None and self.model.encoder.of == "images"
        unexplained |= bool(self._other_form.any()) or (images and auroc.low >= PLAINLY_APART)
        return Inputs(accuracy, auroc, excess, unexplained)

    @cached_property
    def _slopes(self) -> Floats:
        """Of each feature on the scores, in A."""
        return np.linalg.lstsq(self.of_scores, self.with_scores, rcond=0.02)[0] * np.sqrt(self.a.variance)

    def _clear(self, change: Floats, error: Floats, surer: float = 1.0) -> Bools:
        z = bonferroni(self.rules, int(self.used.sum())).shift_z
        return np.asarray((np.abs(change) > surer * z * error) & (self.sd > 1e-6))

    @cached_property
    def _other_form(self) -> Bools:
        """The numbers whose spread or histogram differs, and by more than severity explains."""
        a, b = ([side.score_variance(k)[0] for k in range(len(self.moved))] for side in self.sides)
        growth = np.subtract(b, a) @ self._slopes**2
        sd = np.sqrt(np.maximum(self.a.variance, TINY))
        # Generously, since severity needn't move a column in a straight line.
        explained = 2 * (np.abs(self.moved @ self._slopes) / sd + np.abs(growth) / sd**2)
        shapes = [self._other_shape(*own) for own in enumerate(explained[self.first])]
        free = np.array([own.name not in (SCORE, *self.case_mix) for own in self.columns])[self.source]
        return self.numeric & free & (np.array(shapes)[self.source] | self._other_spread(growth))

    def _other_shape(self, k: int, explained: float) -> bool:
        """Whether a column's histograms lie further apart than `explained`, in the root of chi-square."""
        counts = np.array([side.totals.histograms[k] for side in self.sides])
        if not counts.sum(axis=1).all():
            return False
        rows = counts.sum(axis=1, keepdims=True)
        shares = (counts.sum(axis=0) + LEAST_IN_CELL) / rows.sum()
        inflation, blur = np.array([[side.clustering.inputs, side.table_noise] for side in self.sides]).T[
            ..., None
        ]
        variances = np.sum(shares * inflation / rows + (blur / rows) ** 2, axis=0)
        squares = np.diff(counts / rows, axis=0)[0] ** 2
        distance = math.sqrt(max(float(np.sum((squares - variances) / shares)), 0))
        chance = chdtrc(len(shares) - 1, np.sum(squares / variances)) * len(self.columns)
        return (
            chance < 2 * ndtr(-self.rules.shift_z)
            and max(distance - explained, 0) ** 2 / 8 > self.rules.excess_nats
        )

    def _other_spread(self, growth: Floats) -> Bools:
        """`growth` is what the spread of severity adds to each variance."""
        variance = sum(
            np.maximum(self.kurtoses - 1, 2) / own.size
            + (own.noise_of_variance / np.maximum(own.variance, TINY)) ** 2
            for own in (self.a, self.b)
        )
        logs = [
            np.log(np.maximum(self.b.variance, TINY) / np.maximum(own, TINY)) / 2
            for own in (self.a.variance, self.a.variance + growth)
        ]
        least = np.abs(logs).min(axis=0) * (logs[0] * logs[1] > 0)
        clear = self._clear(least, np.sqrt(variance) / 2, _SURER) & (self.kurtoses <= _HEAVY_TAILS)
        return np.asarray(clear & (least**2 / 4 > self.rules.excess_nats))

    def differing(self) -> tuple[Column, ...]:
        """The columns that differ, the most different first. An embedding's dimensions mean nothing alone."""
        return tuple(sorted(self._differing(), key=lambda own: -own.distance)[:_MOST_REPORTED])

    def _differing(self) -> Iterator[Column]:
        error = np.sqrt(sum(own.variance / own.size + own.noise**2 for own in (self.a, self.b)))
        differs = self._clear(self.difference, error)
        beyond = differs & self._clear(self.difference - self.moved @ self._slopes, error) | self._other_form
        for k, column in enumerate(self.columns):
            own, declared = np.flatnonzero(self.source == k), column.name in self.case_mix
            if (
                (differs | beyond)[own].any()
                and column.name != SCORE
                and (column.case_mix or not self.model.embedding)
            ):
                blamed = bool(self.inputs and self.inputs.unexplained and beyond[own].any() and not declared)
                blank = float(self.a.mean[own[-1]]), float(self.b.mean[own[-1]])
                yield Column(column.name, self._distance(k, own), blamed, False, declared, *blank)

    def _distance(self, k: int, features: Ints) -> float:
        """The total variation between the sites' values in one column."""

        def shares(own: _Moments, side: Side) -> Floats:
            if counts := side.totals.histograms[k]:
                blank = own.mean[features[-1]]
                return np.r_[np.divide(counts, max(sum(counts), 1)) * (1 - blank), blank]
            return np.r_[own.mean[features], 1 - own.mean[features].sum()]

        a, b = map(shares, (self.a, self.b), self.sides)
        return min(float(np.abs(a - b).sum() / 2), 1.0)
