"""Bounds that allow for any label on cases that were left blank for a reason (Manski's worst case)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Sample
from annoshift.core.evidence import Evidence, Gap, clearest
from annoshift.core.scale import Scale
from annoshift.engine.gap.bounds import reaching

_REACH = 2  # SDs from the mean at which the blank cases may lie, and so pull the score's mean or spread


def allowing_for_blanks(a: Sample, b: Sample, scale: Scale, evidence: Evidence) -> Evidence:
    """The evidence, as it could be had every blank case got the highest label, or the lowest."""

    def wider(gap: Gap | None, labels: Sequence[Floats]) -> Gap | None:
        """`labels` has each domain's, or their answers at one boundary."""
        if gap is None:
            return None
        least, most = min(map(np.min, labels)), max(map(np.max, labels))
        span = float(most - least)
        if evidence.paired:  # the other side's label of a blank case may be anything too
            share = _share(a) + _share(b)
            down, up = share * (-span - gap.forward), share * (span - gap.forward)
        else:
            down = _pull(b, least - labels[1]) - _pull(a, most - labels[0])
            up = _pull(b, most - labels[1]) - _pull(a, least - labels[0])
        return reaching(gap, max(gap.low + down, -span), min(gap.high + up, span))

    splits = {split.name: split for split in scale.splits(np.r_[a.y, b.y])}
    parts = tuple(
        replace(part, gap=wider(part.gap, [splits[part.name].holds(own.y).astype(float) for own in (a, b)]))
        for part in evidence.parts
    )
    gap = wider(evidence.gap, [a.y, b.y]) if scale.ordered else clearest(parts)
    if severity := evidence.severity:
        # Without its hard cases, a domain's labels look cleaner, and its patients further apart.
        reach = _REACH * (_share(a) + _share(b))
        severity = replace(
            severity,
            noisier=None,
            mean_moved=severity.mean_moved and abs(severity.mean_shift.value) > reach,
            spread_moved=severity.spread_moved and abs(severity.log_spread.value) > reach,
        )
    return replace(evidence, gap=gap, parts=parts, severity=severity)


def _share(sample: Sample) -> float:
    """Of a domain's cases, those that are blank for a reason."""
    return _pull(sample, np.ones(len(sample.y)))


def _pull(sample: Sample, change: Floats) -> float:
    """How far a domain's mean moves if its blank cases differ this much from the rows that are like them."""
    if sample.blanks is None:
        return 0.0
    moved, share = (
        np.average(own, weights=sample.weights) for own in (sample.blanks * change, sample.blanks)
    )
    return float(moved / (1 + share))
