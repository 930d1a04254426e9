"""Where a series steps from one level to another.

The steps are those of the best partition under a penalty (Jackson et al., 2005). Each must then pass a test
that allows for every date that was tried, and for how much the periods scatter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from annoshift.core.arrays import Floats, Ints
from annoshift.core.rules import bonferroni, critical
from annoshift.questions.drift.series import Series

_LEAST_PERIODS = 8  # from which scatter can be told from steps
_MOST_STEPS = 40
_KNOWN_FREEDOM = 6  # what knowing the sampling error adds to the scatter's degrees of freedom
_LENIENT = 0.7  # of the test's threshold, for proposing a step
_AS_GOOD = 7.35  # the loss of fit within which a step's true date lies 95% of the time (Siegmund, 1988)
_RUNS = 24  # any so many monthly runs in a row share one error rate
_LOOKS = 3  # looks at one date reuse most of their cases, so all of them count as this many tests
_USUAL_SCATTER = 0.1  # how far unrecorded causes move a month's mean, in SDs of single labels


class Dated(NamedTuple):
    """Periods, by their numbers."""

    at: int
    earliest: int
    latest: int


@dataclass(frozen=True, eq=False)
class Stretches:
    """A series, fitted as level between its steps. A step is the number of the first period after it."""

    series: Series
    steps: tuple[int, ...]
    unseen: float = 0.0  # a period's variance that the series may be too short to show
    together: float = 1.0  # how many periods in a row share that

    @cached_property
    def edges(self) -> Ints:
        return np.array([0, *self.steps, len(self.series.labels)])

    @cached_property
    def gain(self) -> float:
        """Measured within the stretches, from how the labels rise and fall with the case mix."""
        weights = 1 / self.series.variance(1.0)
        x, y = (v - self._levels(v, weights) for v in (self.series.predicted, self.series.labels))
        return float(np.clip((weights * x) @ y / ((weights * x) @ x + 1e-12), 1, self.series.most_gain))

    @cached_property
    def excess(self) -> Floats:
        return self.series.excess(self.gain)

    @cached_property
    def scatter(self) -> float:
        """The SD of the periods beyond chance, which unrecorded causes make."""
        return self._scatter(self._freedom)

    @property
    def deviance(self) -> float:
        """Minus twice the log likelihood, at the scatter that fits best."""
        weights = self._weights(self._scatter(len(self.excess)))
        return float(self._squares(weights) - np.log(weights).sum())

    @cached_property
    def weights(self) -> Floats:
        return self._weights(self.scatter)

    @property
    def levels(self) -> Floats:
        """For each period, its stretch's."""
        return self._levels(self.excess, self.weights)

    @property
    def threshold(self) -> float:
        """The standard errors that a step needs."""
        return float(stdtrit(self._freedom + _KNOWN_FREEDOM, (1 + self.series.rules.confidence_level) / 2))

    @cached_property
    def strengths(self) -> Floats:
        """Each step's size in standard errors, as a share of the threshold.

        It is judged by the fit without it, at that fit's own gain, so that a season can't pass for steps.
        """
        squares = [self.without(k)._squares(self.weights) for k in range(len(self.steps))]
        seen = 1 / np.add.reduceat(self.weights, self.edges[:-1])  # the variance of each stretch's level
        whole = seen + self.unseen / np.maximum(np.diff(self.edges) / self.together, 1)
        gains = np.maximum(np.array(squares) - self._squares(self.weights), 0)
        return np.asarray(np.sqrt(gains * (seen[1:] + seen[:-1]) / (whole[1:] + whole[:-1])) / self.threshold)

    def without(self, step: int) -> "Stretches":
        return replace(self, steps=self.steps[:step] + self.steps[step + 1 :])

    def dated(self, first: int, end: int) -> Dated:
        """The best date for one step among these periods."""
        weights = self.weights[first:end]
        before = weights.cumsum()[:-1]
        sums = (
            weights * (self.excess[first:end] - np.average(self.excess[first:end], weights=weights))
        ).cumsum()
        fit = sums[:-1] ** 2 * (1 / before + 1 / (weights.sum() - before))
        near = np.flatnonzero(fit >= fit.max() - _AS_GOOD)
        return Dated(*(first + 1 + int(k) for k in (fit.argmax(), near[0], near[-1])))

    @property
    def _freedom(self) -> int:
        return len(self.excess) - len(self.steps) - 1

    def _weights(self, scatter: float) -> Floats:
        return 1 / (self.series.variance(self.gain) + scatter**2)

    def _squares(self, weights: Floats) -> float:
        return float(weights @ (self.excess - self._levels(self.excess, weights)) ** 2)

    def _scatter(self, freedom: int) -> float:
        """By Paule and Mandel's equation."""

        def surplus(sd: float) -> float:
            return self._squares(self._weights(sd)) - freedom

        return float(brentq(surplus, 0, 10 * np.ptp(self.excess))) if freedom and surplus(0) > 0 else 0.0

    def _levels(self, values: Floats, weights: Floats) -> Floats:
        sums, totals = (np.add.reduceat(v, self.edges[:-1]) for v in (weights * values, weights))
        return np.asarray(np.repeat(sums / totals, np.diff(self.edges)))


def stretches(series: Series, unseen: float = 0.0, together: float = 1.0) -> Stretches:
    """With the steps that pass the test."""
    periods, penalty = len(series.labels), critical(series.rules.confidence_level) ** 2
    found = min(
        (
            Stretches(series, _proposed(series, gain, _LENIENT * penalty), unseen, together)
            for gain in np.linspace(1, series.most_gain, 5)
        ),
        key=lambda own: own.deviance + penalty * len(own.steps),
    )
    passing = []
    while found.steps:
        if found.strengths.min() >= 1:
            passing.append(found)
        found = found.without(int(found.strengths.argmin()))
        found = replace(found, steps=redated([found] * len(found.steps), found.steps))
    passing.append(found)
    # Several steps can each pass by hiding the scatter that made them, so together they must pay their way.
    if periods < _LEAST_PERIODS:
        return passing[0]
    return min(passing, key=lambda own: own.deviance + penalty * len(own.steps))


def _proposed(series: Series, gain: float, penalty: float) -> tuple[int, ...]:
    excess, variance = series.excess(gain), series.variance(gain)
    if len(excess) >= _LEAST_PERIODS:  # a median, so that the steps themselves don't pass for scatter
        surplus = (np.diff(excess) / ndtri(0.75)) ** 2 - variance[1:] - variance[:-1]
        variance = variance + max(np.median(surplus) / 2, 0)
    while len(steps := _partition(excess, 1 / variance, penalty)) > _MOST_STEPS:
        penalty *= 1.5
    return steps


def redated(fits: Sequence[Stretches], steps: Sequence[int]) -> tuple[int, ...]:
    """Each step at the best date between its neighbours, by its own series."""
    edges = [0, *steps, *(len(fit.excess) for fit in fits[:1])]
    for k, fit in enumerate(fits, 1):
        edges[k] = fit.dated(edges[k - 1], edges[k + 1]).at
    return tuple(edges[1 : len(steps) + 1])


def candidates(fits: Sequence[Stretches]) -> dict[int, Stretches]:
    """All series' steps, the clearest first, each with its series. One step may show in several."""
    found: dict[int, Stretches] = {}
    each = [(strength, k, fit) for fit in fits for k, strength in enumerate(fit.strengths)]
    for _, k, fit in sorted(each, key=lambda own: -own[0]):
        _, earliest, latest = fit.dated(fit.edges[k], fit.edges[k + 2])
        at = fit.steps[k]
        if not any(
            other is not fit and min(earliest, at) - 1 <= step <= max(latest, at) + 1
            for step, other in found.items()
        ):
            found[at] = fit
    return found


def _partition(values: Floats, weights: Floats, penalty: float) -> tuple[int, ...]:
    """The steps that give the least weighted squares, when each costs `penalty`."""
    values = values - np.average(values, weights=weights)
    totals, sums = np.r_[0, weights.cumsum()], np.r_[0, (weights * values).cumsum()]
    cost, last = np.zeros(len(totals)), np.zeros(len(totals), int)
    for end in range(1, len(totals)):
        options = cost[:end] + penalty - (sums[end] - sums[:end]) ** 2 / (totals[end] - totals[:end])
        last[end], cost[end] = options.argmin(), options.min()
    steps = [int(last[-1])]
    while steps[-1]:
        steps.append(int(last[steps[-1]]))
    return tuple(steps[-2::-1])


def lasting_steps(series: Series, months: float) -> tuple[int, ...]:
    """The steps that are clear enough for an archive that is looked at again every month.

    The series' `rules` allow for its own dates, and its periods last so many `months`. A run can't know of
    earlier runs, so the archive's length alone decides its share of the error rate. The test also allows for
    the dates that further runs will add, and for the looks at each. A short series can seem calm by luck, and
    some run would then take its next ordinary wobble for a step. So it counts as having had one more month,
    of the usual scatter.
    """
    dates = len(series.labels) - 1
    rules = bonferroni(series.rules, _LOOKS * (1 + _RUNS / max(months, 1) / dates))
    weight = 1 / max(len(series.labels) * min(months, 1) - 1, 1)
    unseen = weight * (_USUAL_SCATTER * series.spread) ** 2 / max(months, 1)
    return stretches(replace(series, rules=rules), unseen, max(1 / months, 1)).steps
