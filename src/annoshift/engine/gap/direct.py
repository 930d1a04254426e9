"""The gap where both sides labelled the same cases."""

import math

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.core.rules import critical
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.gap.bounds import direction
from annoshift.stats.influence import Groups


def mean_change(groups: Groups, change: Floats, step: float, confidence_level: float) -> Estimate:
    """With Bonett and Price's interval: one imagined case a `step` up, and one a step down.

    Those two keep the interval honest when the sides seldom disagree.
    """
    imagined, weights = np.array([step, -step] if step else []), groups.weights
    padded = Groups(
        np.r_[groups.codes, groups.size + np.arange(len(imagined))],
        weights=None if weights is None else np.r_[weights, np.ones(len(imagined))],
    )
    mean = padded.mean(np.r_[change, imagined], np.ones(len(padded.codes), dtype=bool))
    z, value = critical(confidence_level), float(np.average(change, weights=weights))
    half = (
        z * mean.se
        if step > 0 and groups.size == len(change) and weights is None
        else mean.margin_of_error(z)
    )
    return Estimate(value, min(mean.value - half, value), max(mean.value + half, value))


def direct_gaps(
    rows: Rows, groups: Groups, by_b: Floats, by_a: Floats
) -> tuple[Gap | None, tuple[Part, ...]]:
    """The gap in all, which unordered classes don't have, and at each boundary or class."""
    cuts = [] if rows.scale.yes_no else rows.cuts
    of_total, of_part = rows.shared_error_rate(len(cuts))
    parts = []
    for cut in cuts:
        mean = mean_change(groups, cut.holds(by_b) * 1.0 - cut.holds(by_a), 1.0, of_part.confidence_level)
        parts.append(Part(cut.name, cut.levels, measured_gap(rows, mean, cut)))
    if not rows.ordered:
        return None, tuple(parts)
    changes, step = by_b - by_a, min((cut.step for cut in rows.cuts), default=0.0)
    if not step and np.mean(changes == 0) > 0.5:  # a continuous label that is seldom changed
        step = math.sqrt(np.mean(changes[changes != 0] ** 2)) if changes.any() else rows.unit
    return measured_gap(rows, mean_change(groups, changes, step, of_total.confidence_level)), tuple(parts)


def measured_gap(counts: Counts[Counted], mean: Estimate, cut: Counted | None = None) -> Gap:
    """An interval that rests on no model, as a gap: in all, or at one cut."""
    margin = counts.rules.gap_margin * (counts.unit if cut is None else cut.rarer_share)
    found = direction(mean.low, mean.high, abs(mean.value), margin)
    return Gap(mean.value, mean.value, mean.low, mean.high, found, counts.tolerance(cut))
