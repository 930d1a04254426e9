"""What measured gaps say about the case mix, and about the gap that the model suggested."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from annoshift.core.evidence import Estimate, Evidence, Gap, clearest
from annoshift.core.result import Reread
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.labels import Shares
from annoshift.questions.reread.equating.measure import Gaps
from annoshift.stats.influence import Stat


def with_gaps(
    reread: Reread,
    counts: Counts[Counted],
    labels: Sequence[Shares],
    evidence: Evidence,
    found: Gaps,
    plain: Gaps,
) -> Reread:
    """`labels` are A's and B's. `plain` has the gaps as if the ungradable cases were like the rest."""
    mix, mix_differs = _case_mix(counts, labels[0], labels[1], found, plain)
    without = plain[0] or clearest(plain[1])
    estimate = Estimate(without.forward, without.low, without.high) if without else None
    return replace(
        reread,
        direct=found[0] or clearest(found[1]),
        parts=found[1],
        case_mix=mix,
        mix_differs=mix_differs,
        ungradable=reread.ungradable and replace(reread.ungradable, gap_without=estimate),
        **_beside_the_model(evidence, found, plain),
    )


def _reach(gap: Gap, plain: Gap, error: float, *, up: bool) -> float:
    """How far a gap's error and another, independent one go together.

    `plain` is the gap in the graded cases. What the ungradable ones add isn't chance, so it adds whole.
    """
    end, widened = (plain.high, gap.high) if up else (plain.low, gap.low)
    return math.hypot(error, end - plain.forward) + abs(widened - end)


def _case_mix(
    counts: Counts[Counted], a: Shares, b: Shares, found: Gaps, plain: Gaps
) -> tuple[Estimate | None, bool]:
    """What is left of the labels' difference without the gap, and whether that is clearly something."""

    def left(whole: Stat, gap: Gap, own: Gap, unit: float, rules: Rules) -> tuple[Estimate, bool]:
        z, value = critical(rules.confidence_level), whole.value - gap.forward
        down, up = (_reach(gap, own, whole.margin_of_error(z), up=way) for way in (True, False))
        needed = max((down if value > 0 else up) * rules.shift_z / z, rules.shares_margin * unit)
        return Estimate(value, value - down, value + up), abs(value) > needed

    if found[0] and plain[0]:
        return left(b.mean - a.mean, found[0], plain[0], counts.unit, counts.rules)
    rules = bonferroni(counts.rules, len(found[1]))
    return None, any(
        left(in_b - in_a, part.gap, own.gap, cut.rarer_share, rules)[1]
        for cut, in_a, in_b, part, own in zip(counts.cuts, a.cuts, b.cuts, found[1], plain[1], strict=True)
        if part.gap and own.gap
    )


def _beside_the_model(evidence: Evidence, found: Gaps, plain: Gaps) -> dict[str, Any]:
    """Whether the model's gap and the re-reads' differ beyond their errors, or the re-reads lean to none."""
    model, part, at = evidence.gap, clearest(evidence.parts), 0
    if (
        part
        and model
        and (found[0] is None or ((part.found or part.withheld) and not (model.found or model.withheld)))
    ):
        model, at = part, 1 + [own.gap for own in evidence.parts].index(part)
    direct, own = ([total, *(one.gap for one in parts)][at] for total, parts in (found, plain))
    if model is None or direct is None or own is None or evidence.lacking:
        return {}
    (least, most), value = sorted((model.forward, model.reverse)), direct.forward
    ends = model.model or model  # the allowance is a guess at just such a difference, so it is left out
    above = least - value > _reach(direct, own, least - ends.low, up=True)
    below = value - most > _reach(direct, own, ends.high - most, up=False)
    nearer = min(least, most, key=abs)
    kindest = min(
        max(nearer, value + direct.low - own.low), value + direct.high - own.high
    )  # by the ungradable
    leans_away = model.found is not None and abs(kindest) < abs(kindest - nearer)
    return {"conflict": above or below, "leans_away": leans_away}
