"""Do both domains' labels follow the score equally well? This finds shifts that have no direction."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Any

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Side
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.calibration import regress, standardised
from annoshift.stats.influence import Stat

_LEAST_OVERLAP = 5.0


@dataclass(frozen=True)
class Agreement:
    slope_ratio: Estimate | None = None
    noisier: Side | None = None
    inverted: bool = False
    labels_blamed: bool = False  # the loss is not what noise added to the inputs would give


@dataclass(frozen=True)
class Link:
    """How a yes-or-no label follows a score, in each domain."""

    slope_a: Stat
    slope_b: Stat
    separation_a: Stat  # the score's mean among the yeses minus that among the noes
    separation_b: Stat
    error: Stat  # the labels' squared error about their fit; B minus A
    overlap: float  # rows' worth of doubt in the surer domain's fit: 0 if the score parts its labels cleanly


class _Pool:
    """The mean of links, each weighed by its precision. A hundred classes give too many links to keep."""

    def __init__(self) -> None:
        self.weight = 0.0
        self.sums: list[Any] = [0.0] * len(fields(Link))

    def add(self, link: Link) -> None:
        weight = 1 / (link.slope_a.variance + link.slope_b.variance + 1e-9)
        self.weight += weight
        self.sums = [
            total + part * weight for total, part in zip(self.sums, vars(link).values(), strict=True)
        ]

    def mean(self) -> Link:
        return Link(*(total / self.weight for total in self.sums))


def links(rows: Rows, score: Floats) -> Iterator[Link]:
    """One at each common boundary, or for each pair of common classes."""
    common = [(k, cut.positive) for k, cut in enumerate(rows.cuts) if cut in rows.common_cuts]
    if rows.ordered:
        return (_link(rows, score, yes, ~yes) for _, yes in common)
    pairs = combinations(common, 2)
    return (_link(rows, score[:, j] - score[:, k], one, other) for (j, one), (k, other) in pairs)


def compare_agreement(counts: Counts[Counted], each: Iterable[Link]) -> Agreement:
    """Compare logistic slopes, which neither a moved threshold nor a changed case mix alters much."""
    pool, judged = _Pool(), []
    rules = bonferroni(counts.rules, math.comb(len(counts.common_cuts), 2))
    for link in each:
        pool.add(link)
        if not counts.ordered:
            judged.append(_judge(link, rules))
    if not pool.weight:
        return Agreement()
    overall = _judge(pool.mean(), counts.rules)
    return max([overall, *judged], key=lambda agreement: (agreement.inverted, agreement.noisier is not None))


def _link(rows: Rows, score: Floats, yes: Bools, no: Bools) -> Link:
    z = standardised(score)
    slopes, separations, errors, overlaps = [], [], [], []
    for side in (rows.in_a, rows.in_b):
        chosen = np.flatnonzero(side & (yes | no))
        groups, x, y = rows.groups.take(chosen), z[chosen], yes[chosen]
        fit = regress(groups, x[:, None], y, np.ones(len(y), dtype=bool))
        slopes.append(fit.slope())
        separations.append(groups.mean(x, y) - groups.mean(x, ~y))
        errors.append(groups.mean(fit.residuals**2, fit.rows))
        overlaps.append(float(fit.gradient.sum()))
    return Link(slopes[0], slopes[1], separations[0], separations[1], errors[1] - errors[0], min(overlaps))


def _judge(link: Link, rules: Rules) -> Agreement:
    a, b = link.slope_a, link.slope_b
    # Where the score parts the labels cleanly, a slope hangs on a few cases, and the separation on all.
    least, most = sorted((link.separation_a.z, link.separation_b.z))
    if most < rules.slope_z:
        return Agreement()
    ratio = (b / a).estimate(rules.confidence_level) if a.z > 1 else None
    noisier: Side | None = None
    if abs((b - a).z) > rules.slope_z and min(a.value, b.value) < rules.slope_ratio * max(a.value, b.value):
        noisier = "b" if b.value < a.value else "a"
    # Noise in the inputs flattens the slope too, but leaves the classes' mean scores as far apart as before.
    closer, worse = (
        z if noisier == "b" else -z for z in ((link.separation_a - link.separation_b).z, link.error.z)
    )
    # A slope that hangs on a few cases is large by chance, and looks sure. More must then bear it out.
    if link.overlap < _LEAST_OVERLAP and max(closer, worse) < rules.slope_z:
        noisier = None
    blamed = noisier is not None and closer > critical(rules.confidence_level)
    return Agreement(ratio, noisier, least < -rules.slope_z, blamed)
