"""The label diagnostic: how often each domain gives each label."""

from annoshift.domain import Bools
from annoshift.evidence.findings import Estimate, Labels
from annoshift.evidence.rows import Rows
from annoshift.evidence.sampling import Stat
from annoshift.rules import bonferroni, critical


def mean_label(rows: Rows, chosen: Bools) -> Estimate:
    """The positive rate, or the mean label, of the chosen rows."""
    mean, level = rows.groups.mean(rows.y, chosen), rows.rules.confidence_level
    return (
        rows.groups.proportion(mean, chosen, level) if rows.scale.kind == "binary" else mean.estimate(level)
    )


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
    differ = _differs(rows, difference, rows.unit, level) or (len(rows.cuts) > 1 and _a_share_differs(rows))
    return Labels(
        a, b, mean_label(rows, rows.in_a), mean_label(rows, rows.in_b), difference.estimate(level), differ
    )


def _a_share_differs(rows: Rows) -> bool:
    level = bonferroni(rows.rules, len(rows.cuts)).confidence_level
    return any(
        _differs(rows, rows.groups.difference(cut.positive, rows.in_b), cut.rarer_share, level)
        for cut in rows.cuts
    )


def _differs(rows: Rows, difference: Stat, unit: float, level: float) -> bool:
    return abs(difference.value) > rows.rules.shares_margin * unit and abs(difference.z) > critical(level)
