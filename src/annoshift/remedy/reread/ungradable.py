"""Cases that couldn't be graded may be the very ones on which the graders differ, so any label is allowed."""

from collections import Counter
from dataclasses import replace

import numpy as np

from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.core.rereaders import Ungradable
from annoshift.evidence.gap.direct import direct_gaps
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread.readings import Readings


def allowing(
    cases: Cases, everyone: Readings, total: Gap | None, parts: tuple[Part, ...]
) -> tuple[Gap | None, tuple[Part, ...]]:
    """The graded cases' gaps, with intervals widened to the worst cases for the rest."""
    if not np.isnan(everyone.labels).any():
        return total, parts
    worst, worst_parts = direct_gaps(cases.rows, everyone, cases.y, everyone.labels)
    pairs = zip(parts, worst_parts, strict=True)
    return _widened(total, worst), tuple(replace(p, gap=_widened(p.gap, other.gap)) for p, other in pairs)


def _widened(graded: Gap | None, worst: Gap | None) -> Gap | None:
    if graded is None or worst is None:
        return None
    low, high = min(graded.low, worst.low), max(graded.high, worst.high)
    return replace(graded, low=low, high=high, found=worst.found if worst.found == graded.found else None)


def describe(everyone: Readings, without: Gap | None) -> Ungradable | None:
    """`without` is the gap in the graded cases."""
    lacking = np.isnan(everyone.by_case(everyone.labels))
    if not lacking.any():
        return None
    given = (Counter(one.reason for one in everyone.answers[at].values()) for at in np.flatnonzero(lacking))
    reasons = Counter(own.most_common(1)[0][0] for own in given)
    return Ungradable(
        int(lacking.sum()),
        min(everyone.cases.value(lacking), 1.0),
        dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))),
        Estimate(without.forward, without.low, without.high) if without else None,
    )
