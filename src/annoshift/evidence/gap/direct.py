"""The gap where both sides labelled the same cases: all of them (paired), or a sample of B (re-read)."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.core.rules import Rules, bonferroni, critical, total_and_parts
from annoshift.evidence.gap.bounds import direction
from annoshift.evidence.rows import Cut, Rows
from annoshift.stats.influence import Groups


class Sampling(Protocol):
    """Which of B's cases were labelled twice, and how a mean over them stands for B."""

    @property
    def rows(self) -> Ints: ...

    def mean(self, change: Floats, step: float, up: Bools, down: Bools, confidence_level: float) -> Estimate:
        """The mean change. `up` and `down` mark B's cases that could have moved a `step` that way."""


@dataclass(frozen=True, eq=False)
class Everyone:
    """The `Sampling` of paired cases."""

    groups: Groups

    @property
    def rows(self) -> Ints:
        return np.arange(len(self.groups.codes))

    def mean(self, change: Floats, step: float, up: Bools, down: Bools, confidence_level: float) -> Estimate:
        """Bonett and Price's interval: one imagined case a step up, and one a step down.

        Those two keep the interval honest when the sides seldom disagree.
        """
        imagined = np.array([step, -step] if step else [])
        weights = self.groups.weights
        padded = Groups(
            np.r_[self.groups.codes, self.groups.size + np.arange(len(imagined))],
            weights=None if weights is None else np.r_[weights, np.ones(len(imagined))],
        )
        mean = padded.mean(np.r_[change, imagined], np.ones(len(padded.codes), dtype=bool))
        z, value = critical(confidence_level), float(np.average(change, weights=weights))
        half = (
            z * mean.se if step > 0 and self.groups.size == len(change) and weights is None else mean.reach(z)
        )
        return Estimate(value, min(mean.value - half, value), max(mean.value + half, value))


def direct_gaps(
    rows: Rows, sampling: Sampling, by_b: Floats, by_a: Floats, *, parts: bool = True
) -> tuple[Gap | None, tuple[Part, ...]]:
    """The gap in all, which unordered classes don't have, and at each boundary or class.

    `by_b` has B's label for every case of B, and `by_a` has A's for the sampled ones. Where that is NaN, the
    interval allows any label on the scale (Manski's bounds); if continuous, any that either domain has given.
    """
    cuts = [] if rows.scale.yes_no else rows.cuts
    of_total, of_part = _shared_error_rate(rows, len(cuts))
    found, unknown = [], np.isnan(by_a)
    for cut in cuts if parts else ():
        positive = cut.holds(by_b)
        own, given = positive[sampling.rows] * 1.0, cut.holds(by_a)
        extremes = own - (given | unknown), own - given
        mean = _between(sampling, extremes, 1.0, positive, ~positive, of_part.confidence_level)
        found.append(Part(cut.name, cut.levels, _gap(rows, mean, cut)))
    if not rows.ordered:
        return None, tuple(found)
    changes, ends = (by_b[sampling.rows] - by_a)[~unknown], rows.scale.values or (-math.inf, math.inf)
    step = min((cut.step for cut in rows.cuts), default=0.0)
    if not step and np.mean(changes == 0) > 0.5:  # a continuous label that is seldom changed
        step = math.sqrt(np.mean(changes[changes != 0] ** 2)) if changes.any() else rows.unit
    used = np.array(rows.scale.values or np.r_[rows.y, by_a[~unknown]])
    least, most = (by_b[sampling.rows] - np.where(unknown, end, by_a) for end in (used.max(), used.min()))
    total = _between(
        sampling, (least, most), step, by_b > ends[0], by_b < ends[-1], of_total.confidence_level
    )
    return _gap(rows, total), tuple(found)


def _between(
    sampling: Sampling, changes: tuple[Floats, Floats], step: float, up: Bools, down: Bools, level: float
) -> Estimate:
    """The mean of changes that are each known to lie between two values. Its value is the nearest to zero."""
    least = sampling.mean(changes[0], step, up, down, level)
    most = least if np.array_equal(*changes) else sampling.mean(changes[1], step, up, down, level)
    return Estimate(min(max(least.value, 0.0), most.value), least.low, most.high)


def _shared_error_rate(rows: Rows, parts: int) -> tuple[Rules, Rules]:
    return total_and_parts(rows.rules, parts) if rows.ordered else (rows.rules, bonferroni(rows.rules, parts))


def _gap(rows: Rows, mean: Estimate, cut: Cut | None = None) -> Gap:
    margin = rows.rules.gap_margin * (rows.unit if cut is None else cut.rarer_share)
    found = direction(mean.low, mean.high, abs(mean.value), margin)
    return Gap(mean.value, mean.value, mean.low, mean.high, found, rows.tolerance(cut))
