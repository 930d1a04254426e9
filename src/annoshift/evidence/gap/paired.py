"""The gap where both sides labelled the same cases. It needs no model and no assumption."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from annoshift.core.domain import Floats, Ints
from annoshift.core.evidence import Evidence, Gap, Paired, Part, clearest
from annoshift.core.rules import Rules, bonferroni, critical, total_and_parts
from annoshift.evidence.gap.bounds import measured
from annoshift.evidence.rows import Rows
from annoshift.evidence.transfer import concordance, signed
from annoshift.stats.influence import Groups, Stat, combine


def with_pairs(evidence: Evidence, rows: Rows, a: Ints, b: Ints) -> Evidence:
    """Replace the model's gap by the direct one. Row `a[i]` and row `b[i]` are one case."""
    groups = Groups(np.unique(rows.groups.codes[a], return_inverse=True)[1])
    y_a, y_b = rows.y[a], rows.y[b]
    parts: tuple[Part, ...] = ()
    of_total, of_part = direct_rules(rows)
    if rows.scale.kind != "binary":
        changes = (cut.positive[b].astype(float) - cut.positive[a] for cut in rows.cuts)
        parts = tuple(
            Part(
                cut.name,
                cut.levels,
                paired_gap(groups, change, 1.0, cut.rarer_share, of_part, rows.tolerance(cut)),
            )
            for cut, change in zip(rows.cuts, changes, strict=True)
        )
    gap = clearest(parts)
    if rows.ordered:
        step = min((cut.step for cut in rows.cuts), default=0.0)
        gap = paired_gap(groups, y_b - y_a, step, rows.unit, of_total, rows.tolerance())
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
        gap=gap,
        parts=parts,
        exchanged=() if rows.ordered else tuple(dict.fromkeys(swapped + _moved(rows, groups, y_a, y_b))),
        paired=Paired(len(a), kappa, confusion, opposed),
        lacking=None if rows.enough(groups.size) else "few_rows",
        allowance=None,
        robustness=None,
        same_instruments=False,  # the same cases with other inputs were measured differently
    )


def direct_rules(rows: Rows) -> tuple[Rules, Rules]:
    """For the total gap and for each part's, where both sides labelled the same cases."""
    if not rows.ordered:
        return rows.rules, bonferroni(rows.rules, len(rows.cuts))
    return total_and_parts(rows.rules, 0 if rows.scale.kind == "binary" else len(rows.cuts))


def paired_gap(
    groups: Groups, change: Floats, step: float, unit: float, rules: Rules, tolerance: float = 0.0
) -> Gap:
    """The mean change, with Bonett and Price's interval: one imagined case a step up, and one a step down.

    Those two keep the interval honest when the sides seldom disagree. A continuous label has no step.
    """
    imagined = np.array([step, -step] if step else [])
    padded = Groups(np.r_[groups.codes, groups.size + np.arange(len(imagined))])
    mean = padded.mean(np.r_[change, imagined], np.ones(len(padded.codes), dtype=bool))
    plain = step > 0 and groups.size == len(change)
    z = critical(rules.confidence_level)
    half = z * mean.se if plain else mean.reach(z)
    value = float(change.mean())
    low, high = min(mean.value - half, value), max(mean.value + half, value)
    return measured(value, low, high, rules.gap_margin * unit, tolerance)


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
        if way := paired_gap(groups, flow, 1.0, float(np.isin(y_a, (i, j)).mean()) / 2, rules).found:
            found.append((one, other) if way == "higher" else (other, one))
    return found
