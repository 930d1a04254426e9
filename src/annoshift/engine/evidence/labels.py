"""The label diagnostic: how often each domain gives each label."""

from collections.abc import Iterable
from typing import NamedTuple

from annoshift.core.evidence import Estimate, Labels
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.stats.influence import Stat, wilson


class Shares(NamedTuple):
    """One domain's labels. Each iterable is read once."""

    groups: int
    mean: Stat
    levels: Iterable[Stat]
    cuts: Iterable[Stat]  # the share above each boundary, or of each class


def mean_label(counts: Counts[Counted], mean: Stat, groups: int) -> Estimate:
    """The interval of a positive rate, or of a mean label."""
    level = counts.rules.confidence_level
    return wilson(mean, groups, level) if counts.scale.yes_no else mean.estimate(level)


def compare_labels(counts: Counts[Counted], a: Shares, b: Shares) -> Labels:
    level, names = counts.rules.confidence_level, counts.scale.levels
    of_a, of_b = (
        {name: wilson(share, side.groups, level) for name, share in zip(names, side.levels, strict=True)}
        for side in (a, b)
    )
    if not counts.ordered:
        return Labels(of_a, of_b, None, None, None, _a_share_differs(counts, a, b))
    difference = b.mean - a.mean
    differ = _differs(difference, counts.unit, counts.rules)
    differ = differ or (len(counts.cuts) > 1 and _a_share_differs(counts, a, b))
    mean_a, mean_b = (mean_label(counts, side.mean, side.groups) for side in (a, b))
    return Labels(of_a, of_b, mean_a, mean_b, difference.estimate(level), differ)


def _a_share_differs(counts: Counts[Counted], a: Shares, b: Shares) -> bool:
    """Boundaries between grades only second the mean, so they must be beyond doubt."""
    rules = bonferroni(counts.rules, len(counts.cuts))
    return any(
        _differs(in_b - in_a, cut.rarer_share, rules, hints=not counts.ordered)
        for cut, in_a, in_b in zip(counts.cuts, a.cuts, b.cuts, strict=True)
    )


def _differs(difference: Stat, unit: float, rules: Rules, *, hints: bool = True) -> bool:
    """One pair of like domains in twenty differs significantly. That hint counts only if it may be large."""
    size, z, usual = abs(difference.value), abs(difference.z), critical(rules.confidence_level)
    hinted = hints and z > usual and size + difference.margin_of_error(usual) > rules.no_shift_margin * unit
    return size > rules.shares_margin * unit and (z > max(rules.shift_z, usual) or hinted)
