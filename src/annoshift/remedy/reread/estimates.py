"""What second opinions measure besides the gap, with no assumption about scanners or case mix."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.remedy.cases import Cases
from annoshift.stats.influence import Stat
from annoshift.stats.stratified import Weighted


def disagreement(cases: Cases, reads: Weighted, labels: Floats) -> Estimate | None:
    """The share of B that would get another label, with Wilson's interval."""
    if not cases.scale.discrete:
        return None
    differs = (cases.y[reads.rows] != labels).astype(float)
    share = Stat(reads.value(differs), np.sqrt([reads.variance(differs) * (0 < differs.mean() < 1)]))
    read = np.zeros(len(cases.rows.y), bool)
    read[np.flatnonzero(cases.rows.in_b)[reads.rows]] = True
    return cases.rows.groups.proportion(share, read, cases.rules.confidence_level)


def case_mix(cases: Cases, total: Gap | None, parts: tuple[Part, ...]) -> tuple[Estimate | None, bool]:
    """What is left of the labels' difference without the gap, and whether that is clearly something."""
    rows, rules = cases.rows, cases.rules

    def left(labels: Floats | Bools, gap: Gap, unit: float, own: Rules) -> tuple[Estimate, bool]:
        whole = rows.groups.difference(labels, rows.in_b)
        z, value = critical(own.confidence_level), whole.value - gap.forward
        down, up = (math.hypot(whole.reach(z), end - gap.forward) for end in (gap.high, gap.low))
        needed = max((down if value > 0 else up) * own.shift_z / z, own.shares_margin * unit)
        return Estimate(value, value - down, value + up), abs(value) > needed

    if total is not None:
        return left(rows.y, total, rows.unit, rules)
    rules = bonferroni(rules, len(parts))
    pairs = zip(rows.cuts, parts, strict=True)
    return None, any(left(cut.positive, p.gap, cut.rarer_share, rules)[1] for cut, p in pairs if p.gap)


def opposed(cases: Cases, reads: Weighted, first: Floats | Bools, second: Floats | Bools) -> bool:
    """Whether two readings of the re-read cases clearly run against each other."""
    product = (first - reads.value(first)) * (second - reads.value(second))
    return reads.value(product) < -cases.rules.slope_z * math.sqrt(reads.variance(product)) - 1e-12


def exchanges(cases: Cases, reads: Weighted, labels: Floats) -> Iterator[tuple[str, str, bool]]:
    """A's class, what B calls those cases, and whether the two classes are simply swapped."""
    y, named = cases.y[reads.rows], list(zip(cases.scale.levels, cases.scale.values, strict=True))
    level = bonferroni(cases.rules, math.comb(len(named), 2)).confidence_level
    for (one, i), (other, j) in permutations(named, 2):
        there, back = (labels == i) & (y == j), (labels == j) & (y == i)
        if not there.any():
            continue
        stays = (labels == y) & np.isin(y, (i, j))
        pair = np.isin(cases.y, (i, j))
        crossed = reads.mean((there | back) * 1.0 - stays, 1.0, pair, pair, level).low > 0
        if crossed and min(there.sum(), back.sum()) > stays.sum():
            yield one, other, True
        elif reads.mean(there * 1.0 - back, 1.0, cases.y == j, cases.y == i, level).low > 0:
            yield one, other, False
