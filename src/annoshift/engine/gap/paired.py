"""The gap where both sides labelled the same cases. It needs no model and no assumption."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.evidence import Evidence, Paired, clearest
from annoshift.core.rules import Rules, bonferroni
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.evidence.transfer import concordance, signed
from annoshift.engine.gap.bounds import direction
from annoshift.engine.gap.direct import direct_gaps, mean_change
from annoshift.stats.influence import Groups, Stat, combine


def with_pairs(evidence: Evidence, rows: Rows, a: Ints, b: Ints) -> Evidence:
    """Replace the model's gap by the direct one. Row `a[i]` and row `b[i]` are one case."""
    groups = Groups(
        np.unique(rows.groups.codes[a], return_inverse=True)[1], weights=rows.groups.take(b).weights
    )
    y_a, y_b = rows.y[a], rows.y[b]
    total, parts = direct_gaps(rows, groups, y_b, y_a)
    confusion = _confusion(rows, y_a, y_b)
    kappa = None
    if np.ptp(np.r_[y_a, y_b]) > 0:
        everyone = np.ones(len(a), dtype=bool)
        stat = concordance(groups, y_a, y_b, everyone) if rows.ordered else _cohen(groups, y_a, y_b)
        kappa = signed(stat, rows.rules.confidence_level)
    swapped = [] if rows.ordered else _swapped(rows, groups, y_a, y_b)
    opposed = bool(swapped) or (kappa is not None and kappa.high < 0)
    return replace(
        evidence,
        gap=total or clearest(parts),
        parts=parts,
        exchanged=() if rows.ordered else tuple(dict.fromkeys(swapped + _moved(rows, groups, y_a, y_b))),
        paired=Paired(len(a), kappa, confusion, opposed),
        lacking=None if rows.enough(groups.size) else "few_rows",
        allowance=None,
        same_instruments=False,  # the same cases with other inputs were measured differently
    )


def _confusion(rows: Rows, y_a: Floats, y_b: Floats) -> tuple[tuple[int, ...], ...]:
    values = rows.scale.values
    return tuple(tuple(int(np.sum((y_a == i) & (y_b == j))) for j in values) for i in values)


def _cohen(groups: Groups, y_a: Floats, y_b: Floats) -> Stat:
    everyone = np.ones(len(y_a), dtype=bool)
    both = [groups.mean(y_a == v, everyone) * groups.mean(y_b == v, everyone) for v in np.unique(y_a)]
    chance = combine(both, np.ones(len(both)))
    return (groups.mean(y_a == y_b, everyone) - chance) / (chance * -1.0 + 1.0)


def _class_pairs(rows: Rows) -> tuple[list[tuple[tuple[str, float], tuple[str, float]]], Rules]:
    pairs = list(combinations(zip(rows.scale.levels, rows.scale.values, strict=True), 2))
    return pairs, bonferroni(rows.rules, len(pairs))


def _swapped(rows: Rows, groups: Groups, y_a: Floats, y_b: Floats) -> list[tuple[str, str]]:
    """Pairs of classes that the sides tell apart the opposite way round."""
    pairs, rules = _class_pairs(rows)
    found = []
    for (one, i), (other, j) in pairs:
        among = np.isin(y_a, (i, j)) & np.isin(y_b, (i, j))
        if rows.enough(groups.count(among)) and groups.covariance(y_a, y_b, among).z < -rules.slope_z:
            found += [(one, other), (other, one)]
    return found


def _moved(rows: Rows, groups: Groups, y_a: Floats, y_b: Floats) -> list[tuple[str, str]]:
    """Pairs of classes where more cases go one way than come back (McNemar's comparison)."""
    pairs, rules = _class_pairs(rows)
    found = []
    for (one, i), (other, j) in pairs:
        flow = ((y_a == i) & (y_b == j)).astype(float) - ((y_a == j) & (y_b == i))
        mean = mean_change(groups, flow, 1.0, rules.confidence_level)
        margin = rules.gap_margin * float(np.isin(y_a, (i, j)).mean()) / 2
        if way := direction(mean.low, mean.high, abs(mean.value), margin):
            found.append((one, other) if way == "higher" else (other, one))
    return found
