"""The label diagnostic: how often each domain gives each label."""

from annoshift.core.arrays import Bools
from annoshift.core.evidence import Estimate, Labels
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.influence import Stat


def mean_label(rows: Rows, chosen: Bools) -> Estimate:
    """The positive rate, or the mean label, of the chosen rows."""
    mean, level = rows.groups.mean(rows.y, chosen), rows.rules.confidence_level
    return rows.groups.proportion(mean, chosen, level) if rows.scale.yes_no else mean.estimate(level)


def compare_labels(rows: Rows) -> Labels:
    level = rows.rules.confidence_level
    named = list(zip(rows.scale.levels, rows.scale.values, strict=True))
    a, b = (
        {name: rows.groups.share(rows.y == value, side, level) for name, value in named}
        for side in (rows.in_a, rows.in_b)
    )
    if not rows.ordered:
        return Labels(a, b, None, None, None, _a_share_differs(rows))
    difference = rows.groups.difference(rows.y, rows.in_b)
    differ = _differs(difference, rows.unit, rows.rules) or (len(rows.cuts) > 1 and _a_share_differs(rows))
    return Labels(
        a, b, mean_label(rows, rows.in_a), mean_label(rows, rows.in_b), difference.estimate(level), differ
    )


def _a_share_differs(rows: Rows) -> bool:
    """Boundaries between grades only second the mean, so they must be beyond doubt."""
    rules = bonferroni(rows.rules, len(rows.cuts))
    return any(
        _differs(
            rows.groups.difference(cut.positive, rows.in_b), cut.rarer_share, rules, hints=not rows.ordered
        )
        for cut in rows.cuts
    )


def _differs(difference: Stat, unit: float, rules: Rules, *, hints: bool = True) -> bool:
    """One pair of like domains in twenty differs significantly. That hint counts only if it may be large."""
    size, z, usual = abs(difference.value), abs(difference.z), critical(rules.confidence_level)
    hinted = hints and z > usual and size + difference.margin_of_error(usual) > rules.no_shift_margin * unit
    return size > rules.shares_margin * unit and (z > max(rules.shift_z, usual) or hinted)
