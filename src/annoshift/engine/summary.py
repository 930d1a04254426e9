"""All that the bounds and the verdict see of two domains: estimates, their errors, and counts.

`evidence.gather` makes a `Summary` from both domains' rows, and `annoshift combine` from each site's file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from annoshift.core.evidence import Allowance, Evidence, Gap, Part, clearest
from annoshift.core.rules import critical
from annoshift.engine.evidence.agreement import Link, compare_agreement
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.severity import Movement, Spread, compare_severity, movements
from annoshift.engine.gap.bounds import Doubts, Ends, bound
from annoshift.engine.gap.classes import exchanged_classes
from annoshift.stats.influence import TINY, Stat


@dataclass(frozen=True, eq=False)
class Summary:
    """Two domains on one severity score. Each iterable is read once, so a hundred classes fit in memory."""

    counts: Counts[Counted]
    auroc: Stat | None  # how well the score ranks A's labels
    scores: Iterable[tuple[Spread, Spread]]  # in A and in B: one score, or one for each class
    allowance: Allowance
    embedding: bool  # the inputs' dimensions mean nothing alone
    total: Ends | None  # None for unordered classes
    parts: Iterable[Ends | None]  # for each cut, unless the label is binary; None where it is too rare
    links: Iterable[Link]
    lookalikes: Iterable[tuple[Counted, Sequence[Stat]]] = ()  # as `exchanged_classes` takes them


def can_calibrate(counts: Counts[Counted], groups_b: int) -> bool:
    """A gap needs both kinds of label in A, and enough cases of any label in B."""
    return any(counts.enough(cut.support_a) for cut in counts.cuts) and counts.enough(groups_b)


def weigh(evidence: Evidence, summary: Summary) -> Evidence:
    """The evidence on the labels and the inputs, with the gaps and what the score shows."""
    counts, area, rules = summary.counts, summary.auroc, summary.counts.rules
    weak = area is None or area.value < rules.min_auroc or (area - 0.5).z < critical(rules.confidence_level)
    if counts.common_cuts:
        evidence = replace(evidence, lacking="weak_model" if weak else None)
    moves = movements(counts, summary.scores)
    doubts = _doubts(evidence, summary, moves)
    total, parts = _gaps(summary, doubts)
    allowance = replace(summary.allowance, blind=doubts.blind)
    evidence = replace(evidence, gap=total or clearest(parts), parts=parts, allowance=allowance)
    if evidence.lacking or area is None:
        return evidence
    return replace(
        evidence,
        severity=compare_severity(rules, area.value, moves, compare_agreement(counts, summary.links)),
        exchanged=exchanged_classes(counts, summary.lookalikes),
        lacking=None if evidence.gap else "few_rows",
    )


def _gaps(summary: Summary, doubts: Doubts) -> tuple[Gap | None, tuple[Part, ...]]:
    counts = summary.counts
    of_total, of_part = counts.shared_error_rate(0 if counts.scale.yes_no else len(counts.used))
    parts = tuple(
        Part(cut.name, cut.levels, bound(ends, of_part, doubts, counts.tolerance(cut)) if ends else None)
        for cut, ends in zip(counts.cuts, summary.parts, strict=False)
    )
    return bound(summary.total, of_total, doubts, counts.tolerance()) if summary.total else None, parts


def _doubts(evidence: Evidence, summary: Summary, moves: list[Movement]) -> Doubts:
    allowance = summary.allowance
    # One scanner moves all of an embedding's dimensions at once, so their typical shift understates it.
    understated = evidence.unexplained and summary.embedding and not allowance.offset
    blind = evidence.lacking is not None or understated
    # A score that moved less than the inputs do in any direction is no sign of selection on the label.
    moved = max(abs(move.mean.value) for move in moves)
    weight = 1.0 if blind or not allowance.tau else min(max(2 * moved / allowance.tau - 1, 0.0), 1.0)
    if allowance.offset:  # nor is as much of a move as the scanners could make
        weight = max(1 - critical(moves[0].rules.confidence_level) * allowance.offset / max(moved, TINY), 0.0)
    return Doubts(
        unmoved=all(move.unmoved for move in moves),
        allowance=allowance.size,
        reverse_weight=weight,
        offset=not evidence.same_instruments,
        other_range=any(move.spread_moved or move.apart for move in moves),
        blind=blind,
        scanners=allowance.offset or 0.0,
    )
