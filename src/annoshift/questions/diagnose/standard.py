"""Each domain's sensitivity and specificity against a reference standard on some of its cases.

Biopsies go mostly to cases that were called positive. So the standard is read within the cases called
positive and within the rest, and these are weighed by their shares in the whole domain (Begg and Greenes).
"""

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Part
from annoshift.core.result import Accuracy, Contrast, Standard
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.rows import Rows

_DRAWS = 20_000
_LEAST = 5  # patients with a standard, among those called positive and among the rest


def against_standard(rows: Rows, truth: Floats) -> Standard:
    """`truth` is on the labels' scale, and NaN for cases without a standard."""
    known, rng, parts = ~np.isnan(truth), np.random.default_rng(0), []
    level = bonferroni(rows.rules, len(rows.cuts)).confidence_level
    for k, cut in enumerate(rows.cuts):
        has = truth >= rows.scale.values[k + 1] if rows.ordered else truth == rows.scale.values[k]
        a, b = (_accuracy(rows, side, cut.positive, has, known, rng) for side in (rows.in_a, rows.in_b))
        measures = (
            Contrast(
                *(_estimate(draws, level) for draws in (x, y, None if x is None or y is None else y - x))
            )
            for x, y in zip(a, b, strict=True)
        )
        parts.append(Accuracy(Part(cut.name, cut.levels, None), *measures))
    return Standard(int((known & rows.in_a).sum()), int((known & rows.in_b).sum()), tuple(parts))


def _accuracy(
    rows: Rows, side: Bools, called: Bools, has: Bools, known: Bools, rng: np.random.Generator
) -> list[Floats | None]:
    """Sensitivity and specificity: each one's estimate, followed by draws from its posterior."""
    checked = side & known
    if min(rows.groups.count(checked & called), rows.groups.count(checked & ~called)) < _LEAST:
        return [None, None]
    share, right, missed = (
        _share(rows, event, among, rng)
        for event, among in ((called, side), (has, checked & called), (has, checked & ~called))
    )
    cells = ((share * right, (1 - share) * missed), ((1 - share) * (1 - missed), share * (1 - right)))
    return [hit / (hit + miss) if hit[0] + miss[0] > 0 else None for hit, miss in cells]


def _share(rows: Rows, event: Bools, among: Bools, rng: np.random.Generator) -> Floats:
    """A share, followed by draws from Jeffreys's posterior at its effective number of patients."""
    stat = rows.groups.mean(event, among)
    p, size = stat.value, float(rows.groups.count(among))
    if 0 < p < 1 and stat.variance > 0:
        size = min(p * (1 - p) / stat.variance, float(among.sum()))
    return np.r_[p, rng.beta(p * size + 0.5, (1 - p) * size + 0.5, _DRAWS)]


def _estimate(draws: Floats | None, level: float) -> Estimate | None:
    if draws is None:
        return None
    value, (low, high) = float(draws[0]), np.quantile(draws[1:], [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, min(float(low), value), max(float(high), value))
