"""What second opinions measure besides the gap, with no assumption about scanners or case mix."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread.readings import Readings
from annoshift.stats.influence import Stat

Gaps = tuple[Gap | None, tuple[Part, ...]]  # in all, and at each boundary or class


def disagreement(cases: Cases, graded: Readings, everyone: Readings) -> Estimate | None:
    """The share of B that would get another label, with Wilson's interval. An ungradable case may."""
    if not cases.scale.discrete:
        return None

    def share(reads: Readings, differs: Bools) -> Estimate:
        variance = reads.variance(differs.astype(float)) * (0 < differs.mean() < 1)
        read = np.zeros(len(cases.rows.y), bool)
        read[np.flatnonzero(cases.rows.in_b)[reads.rows]] = True
        stat = Stat(reads.value(differs), np.sqrt([variance]))
        return cases.rows.groups.proportion(stat, read, cases.rules.confidence_level)

    found = share(graded, cases.y[graded.rows] != graded.labels)
    differs = cases.y[everyone.rows] != everyone.labels
    least, most = share(everyone, differs & ~np.isnan(everyone.labels)), share(everyone, differs)
    return Estimate(found.value, min(found.low, least.low), max(found.high, most.high))


def reach(gap: Gap, graded: Gap, error: float, *, up: bool) -> float:
    """How far a gap's error and another, independent one go together.

    `graded` is the gap in the graded cases. What the ungradable ones add isn't chance, so it adds whole.
    """
    end, widened = (graded.high, gap.high) if up else (graded.low, gap.low)
    return math.hypot(error, end - graded.forward) + abs(widened - end)


def case_mix(cases: Cases, gaps: Gaps, graded: Gaps) -> tuple[Estimate | None, bool]:
    """What is left of the labels' difference without the gap, and whether that is clearly something."""
    rows, rules = cases.rows, cases.rules

    def left(labels: Floats | Bools, gap: Gap, plain: Gap, unit: float, own: Rules) -> tuple[Estimate, bool]:
        whole = rows.groups.difference(labels, rows.in_b)
        z, value = critical(own.confidence_level), whole.value - gap.forward
        down, up = (reach(gap, plain, whole.reach(z), up=way) for way in (True, False))
        needed = max((down if value > 0 else up) * own.shift_z / z, own.shares_margin * unit)
        return Estimate(value, value - down, value + up), abs(value) > needed

    if gaps[0] and graded[0]:
        return left(rows.y, gaps[0], graded[0], rows.unit, rules)
    rules = bonferroni(rules, len(gaps[1]))
    return None, any(
        left(cut.positive, part.gap, plain.gap, cut.rarer_share, rules)[1]
        for cut, part, plain in zip(rows.cuts, gaps[1], graded[1], strict=True)
        if part.gap and plain.gap
    )


def opposed(cases: Cases, reads: Readings) -> bool:
    """Whether the two readings of the re-read cases clearly run against each other."""
    first, second = cases.y[reads.rows], reads.labels
    product = (first - reads.value(first)) * (second - reads.value(second))
    return reads.value(product) < -cases.rules.slope_z * math.sqrt(reads.variance(product)) - 1e-12


def exchanges(cases: Cases, reads: Readings) -> Iterator[tuple[str, str, bool]]:
    """A's class, what B calls those cases, and whether the two classes are simply swapped.

    An ungradable case counts against each such finding.
    """
    y, named = cases.y[reads.rows], list(zip(cases.scale.levels, cases.scale.values, strict=True))
    labels, unknown = reads.labels, np.isnan(reads.labels)
    level = bonferroni(cases.rules, math.comb(len(named), 2)).confidence_level
    for (one, i), (other, j) in permutations(named, 2):
        there, back = (labels == i) & (y == j), (labels == j) & (y == i)
        if not there.any():
            continue
        stays = ((labels == y) | unknown) & np.isin(y, (i, j))
        pair = np.isin(cases.y, (i, j))
        crossed = reads.mean((there | back) * 1.0 - stays, 1.0, pair, pair, level).low > 0
        flow = there * 1.0 - (back | (unknown & (y == i)))
        if crossed and min(there.sum(), back.sum()) > stays.sum():
            yield one, other, True
        elif reads.mean(flow, 1.0, cases.y == j, cases.y == i, level).low > 0:
            yield one, other, False
