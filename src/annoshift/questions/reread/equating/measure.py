"""Two sites' tallies, to gaps with intervals that hold over all batches, and to how many more to read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Evidence, Gap, Part
from annoshift.core.rereaders import FIRST_BATCH, NextBatch
from annoshift.core.rules import critical
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.gap.direct import measured_gap
from annoshift.questions.reread.equating.gap import Measured, against_reader, chained, student
from annoshift.questions.reread.equating.tally import Means, Tally
from annoshift.stats.influence import Stat
from annoshift.stats.sequential import Looks

Gaps = tuple[Gap | None, tuple[Part, ...]]  # in all, and at each boundary or class
_WANTED, _NEARLY = 0.75, 0.9  # the chance of settling to aim for; failing that, this share of the best
_ALIKE = 0.4  # before any re-read, the chance that two sites grade alike
_TYPICAL = 0.35  # and otherwise the SD of their gap, in SDs of the label
_DISAGREE = 0.3  # like graders differ on this share of the cases without the commonest label
_NOISE = 0.5  # or, for a continuous label, by this SD, in SDs of the label
_POWER = (2.08 + 0.84) ** 2  # a first look finds a gap four times in five
_QUANTILES = ndtri((np.arange(41) + 0.5) / 41)


@dataclass(frozen=True, eq=False)
class Measure:
    """One gap: in all, or at one `cut`. The ungradable cases of B may add anything in the range `lost`."""

    graded: Measured
    cut: Counted | None
    confidence_level: float
    share: Stat  # of B that can be graded
    lost: tuple[Stat, Stat]

    def interval(self, z: float) -> Estimate:
        """Manski's bounds: the ungradable cases may be the very ones on which the graders differ."""
        own = self.graded.interval(z)
        least, most = (self.share * own.value + end for end in self.lost)
        down, up = (self.share.value * abs(end - own.value) for end in (own.low, own.high))
        low, high = least.value - math.hypot(down, z * least.se), most.value + math.hypot(up, z * most.se)
        return Estimate(own.value, min(low, own.low), max(high, own.high))


def measures(counts: Counts[Counted], tallies: Sequence[Tally]) -> list[Measure]:
    """The total first, unless the classes are unordered. For one site alone, they are against the reader."""
    b = tallies[-1]
    whole, cuts = counts.label_range, [] if counts.scale.yes_no else counts.cuts
    of_total, of_part = counts.shared_error_rate(len(cuts))
    if len(tallies) == 1:
        far = 0.0 if counts.scale.discrete else 10 * counts.unit  # a reader may go beyond the labels seen
        total: Measured | None = against_reader(b.label or b.splits[0], (whole[0] - far, whole[1] + far))
        parts = [against_reader(own, (0.0, 1.0)) for own in b.splits]
    else:
        total, parts = chained(tallies[0], b, [cut.step for cut in counts.cuts])

    def measure(graded: Measured, cut: Counted | None, means: Means, level: float) -> Measure:
        least, most = (
            means.lost + (b.graded - 1.0) * end for end in (whole if cut is None else (0, 1))[::-1]
        )
        return Measure(graded, cut, level, b.graded, (least, most))

    each = [measure(*own, of_part.confidence_level) for own in zip(parts, cuts, b.splits, strict=False)]
    if total and counts.ordered:
        each.insert(0, measure(total, None, b.label or b.splits[0], of_total.confidence_level))
    return each


def gaps(
    counts: Counts[Counted],
    each: Sequence[Measure],
    tallies: Sequence[Tally],
    looks: Looks | None,
    *,
    graded: bool = False,
) -> Gaps:
    """With `graded`, as if the ungradable cases were like the rest. Without `looks`, for a single one."""
    total, parts = None, []
    for own in each:
        z = student(
            looks.critical(own.confidence_level) if looks else critical(own.confidence_level), tallies
        )
        gap = measured_gap(counts, (own.graded if graded else own).interval(z), own.cut)
        if own.cut is None:
            total = gap
        else:
            parts.append(Part(own.cut.name, own.cut.levels, gap))
    return total, tuple(parts)


def information(read: Sequence[float]) -> float:
    """Of a comparison with so many cases read at each site. It grows as one over the variance."""
    return 1 / sum(1 / cases for cases in read) if min(read) else 0.0


def shares_of(budget: int, read: Sequence[int], left: Sequence[int]) -> list[int]:
    """How many to draw at each site. The one that has had fewer re-reads catches up first."""
    if len(read) == 1:
        return [min(budget, left[0])]
    first = min(max((budget + read[1] - read[0]) // 2, budget - left[1], 0), budget, left[0])
    return [first, min(budget - first, left[1])]


def next_batch(
    counts: Counts[Counted], each: Sequence[Measure], looks: Looks, read: Sequence[int], left: Sequence[int]
) -> NextBatch | None:
    """The fewest further cases that will probably settle it, by the predictive probability of success."""
    if not (most := sum(left)):
        return None
    sizes = np.unique(np.minimum([50, 100, 150, 200, 300, 400, 500, 600, 800, 1000, 1500, 2000, 3000], most))
    deciding, chances = each[:1] if counts.ordered else each, []
    for size in sizes.tolist():
        growth = information(np.add(read, shares_of(size, read, left)).tolist()) / information(read)
        later = looks.then(looks.information[-1] * growth)
        shown, narrow = np.array([_chances(counts, own, growth, later) for own in deciding]).T
        chances.append(min(1 - np.prod(1 - shown) + np.prod(narrow), 1.0))
        if chances[-1] >= _WANTED:
            return NextBatch(size, float(chances[-1]))
    at = int(np.argmax(np.array(chances) >= _NEARLY * max(chances)))
    return NextBatch(int(sizes[at]), float(chances[at]), enough_left=False)


def _chances(counts: Counts[Counted], own: Measure, growth: float, looks: Looks) -> tuple[float, float]:
    """That a gap is shown once the information has grown so much, and that one that matters is ruled out."""
    now, unit = own.graded, counts.unit if own.cut is None else own.cut.rarer_share
    unit = unit if counts.scale.numeric and own.cut is None else math.sqrt(unit * (1 - unit))
    growth = 1 / (now.fixed + (1 - now.fixed) / growth)
    later, alpha = (
        replace(now, error=now.error / math.sqrt(growth)),
        2 * ndtr(-looks.critical(own.confidence_level)),
    )
    # What the reader would see in the end, for each gap that there may be, and how well that fits so far.
    mix = now.mix_for(np.r_[np.zeros(len(_QUANTILES)), _TYPICAL * unit * _QUANTILES])
    bias = (now.slack + (1 - min(now.agreement, 1)) * np.abs(mix)) / 2
    final = (mix[:, None] + bias[:, None] * _QUANTILES[4::8]).ravel()
    prior = np.repeat([_ALIKE, 1 - _ALIKE], len(final) // 2)
    fit = -(((now.mix - final) / max(now.error, 1e-12)) ** 2) / 2
    belief = prior * np.exp(fit - fit.max())
    seen = (now.mix + (growth - 1) * final[:, None] + now.error * math.sqrt(growth - 1) * _QUANTILES) / growth

    def beyond(gap: float, way: int) -> Bools:
        """Whether the interval will lie above this gap, or for a `way` of -1, below it."""
        limit = now.mix_for((gap - own.lost[way < 0].value) / own.share.value)
        return np.asarray((way * (limit - seen) > 0) & (later.chance(limit, seen) < alpha))

    def chance(event: Bools | Floats) -> float:
        return float(belief @ event.mean(axis=1) / belief.sum())

    tolerance, shown = counts.tolerance(own.cut), beyond(0.0, 1) | beyond(0.0, -1)
    return chance(shown), chance(beyond(-tolerance, 1) & beyond(tolerance, -1) & ~shown)


def rereads_for(evidence: Evidence, rows_a: int, rows_b: int, *, controlled: bool) -> int:
    """Before any re-read: about how many would show the gap that the model suggests, or one that matters.

    As many also rule that gap out, if the graders differ by chance alone.
    """
    gap, labels, wanted = evidence.gap, evidence.labels, 0.0
    if gap is not None and gap.tolerance:
        size = max(abs(gap.forward + gap.reverse) / 2 * gap.withheld, gap.tolerance)
        if labels.b or labels.mean_b is None:
            variance = _DISAGREE * (1 - max(share.value for share in labels.b.values()))
        else:
            variance = (_NOISE * (labels.mean_b.high - labels.mean_b.value) / 2) ** 2 * rows_b
        wanted = _POWER * variance / size**2 * (4 if controlled else 1)  # two samples, each half as large
    return min(max(50 * math.ceil(wanted / 50), FIRST_BATCH), rows_b + rows_a * controlled)
