"""The labelling gap from re-reads, by chained equating (Kolen and Brennan, *Test Equating*, 2014).

A reader has a threshold of their own, so B's labels minus the reader's would measure the reader. But one
reader who grades cases of both sites shows how much sicker B's cases are, whatever that threshold. With z for
the probit, y for a site's share of positives and r for the reader's share on that site's cases:

    what A's graders would give B = Φ( z(y_A) + z(r_B) − z(r_A) ),    gap = y_B − that
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtrit

from annoshift.core.evidence import Estimate
from annoshift.questions.reread.equating.tally import Means, Tally
from annoshift.stats.influence import TINY, Stat, combine

# A reader's offset moves two sites' probits alike only if severity has one shape in both. On real sites, what
# is left over is typically this share of the offset.
_SHAPE = 0.05
_CLEARLY = 2.5  # standard errors
_FAR = 8.0  # probits

Record = TypeVar("Record")


@dataclass(frozen=True)
class Measured:
    """A gap among the cases that can be graded. Its interval can be had at any z, and for a larger sample.

    The gap is `b` less what A's graders would give: `a`, moved by the difference in case mix.
    """

    a: float
    b: float
    mix: float  # the difference in case mix that the reader sees: in probits, or else in the label's unit
    error: float  # of `mix`, with that of `a` and `b`
    probit: bool = False
    agreement: float = 1.0  # the correlation of the reader's judgement with the graders'
    agreement_error: float = 0.0
    slack: float = 0.0  # the bias that `mix` may have, besides that of a reader who is noisier or less so
    possible: tuple[float, float] = (-_FAR, _FAR)  # for the difference in case mix
    fixed: float = 0.0  # the share of its variance that more re-reads won't lessen
    pull: float = 0.0  # what the imagined disagreements took off the estimate
    population: float = math.inf  # where `b` is a share: of how many patients

    def gap(self, mix: float) -> float:
        return self.b - (float(ndtr(ndtri(self.a) + mix)) if self.probit else self.a + mix)

    def mix_for(self, gap: Any) -> Any:
        """The inverse of `gap`."""
        mix = ndtri(np.clip(self.b - gap, 0, 1)) - ndtri(self.a) if self.probit else self.b - gap - self.a
        return np.clip(mix, *self.possible)

    def chance(self, mix: Any, seen: Any) -> Any:
        """The p-value of a true difference in case mix, where the reader has `seen` one.

        A reader who is noisier than A's graders sees less of that difference, and a steadier one sees more:
        between `agreement` and 1 / `agreement` times as much. The worst bias in that range is allowed for.
        """
        rho = min(max(self.agreement, 1e-3), 1.0)
        error = np.maximum(np.hypot(self.error, self.agreement_error * mix), TINY)
        distance = np.abs(seen - (1 / rho + rho) / 2 * mix)
        bias = (1 / rho - rho) / 2 * np.abs(mix) + self.slack
        return ndtr((bias - distance) / error) + ndtr((-bias - distance) / error)

    def interval(self, z: float) -> Estimate:
        """All the gaps that can't be rejected."""
        alpha, (least, most) = 2 * float(ndtr(-z)), self.possible
        seen = min(max(self.mix, least), most)

        def end(limit: float) -> float:
            def excess(mix: float) -> float:
                return float(self.chance(mix, seen)) - alpha

            return limit if excess(limit) >= 0 else float(brentq(excess, seen, limit, xtol=1e-10))

        low, high, value = self.gap(end(most)), self.gap(end(least)), self.gap(seen) + self.pull
        # A share near 0 can be too low by more than its standard error says, as in Wilson's interval.
        lopsided = z * z * (1 - 2 * self.b) / (self.population + z * z)
        down, up = max(value - low, 0), max(high - value, 0)
        return Estimate(
            value, value - math.hypot(down, min(lopsided, 0)), value + math.hypot(up, max(lopsided, 0))
        )


def student(z: float, tallies: Sequence[Tally]) -> float:
    """The t with the tail of this z. A stratum of about eight cases costs one degree of freedom."""
    return -float(stdtrit(max(sum(own.patients for own in tallies) * 7 / 8 - 1, 1), ndtr(-z)))


def against_reader(means: Means, ends: tuple[float, float]) -> Measured:
    """A site's labels minus the reader's, whose mean lies between the `ends`."""
    change, own = means.reader - means.site, means.site.value
    possible = ends[0] - own, ends[1] - own
    return Measured(own, own, change.value, change.se, possible=possible, pull=change.value - means.change)


def chained(a: Tally, b: Tally, steps: Sequence[float]) -> tuple[Measured | None, list[Measured]]:
    """The gap in all, which unordered classes don't have, and at each split.

    `steps` is what crossing each split adds to the label.
    """
    a, b = _independent(a, b)
    each = list(zip(a.splits, b.splits, strict=True))
    if a.confusion is None:  # all splits are of one severity
        agreements = [_agreement(a.splits, b.splits)] * len(each)
    else:
        agreements = [_agreement([own], [other]) for own, other in each]
    parts, expected, slopes = [], [], []
    for k, (own, other) in enumerate(each):
        start, seen, then = (
            _probit(stat, 0.5 / side.population)
            for stat, side in ((own.site, a), (own.reader, a), (other.reader, b))
        )
        expected.append(_share(start + then - seen))
        slopes.append(_density((start + then - seen).value))
        slack = _SHAPE * abs(seen.value - start.value) + _leak(a, b, k) / _density(then.value)
        gap, rho = other.site - expected[-1], agreements[k]
        error, fixed = gap.se / slopes[-1], _fixed(gap, a, b)
        share = float(ndtr(start.value))
        parts.append(
            Measured(
                share,
                other.site.value,
                (then - seen).value,
                error,
                True,
                rho.value,
                rho.se,
                slack,
                fixed=fixed,
                population=b.population,
            )
        )
    if a.confusion is not None:
        return None, parts
    if a.label and b.label and not any(steps):
        return replace(_of_label(a.label, b.label), fixed=parts[0].fixed), parts
    if a.label is None:
        return parts[0], parts
    sizes = np.array(steps)
    first, second = (combine([own.site for own in side.splits], sizes) for side in (a, b))
    given = combine(expected, sizes)  # like those two, counted from the lowest grade
    total = replace(
        parts[0],
        a=first.value,
        b=second.value,
        mix=(given - first).value,
        error=(second - given).se,
        fixed=_fixed(second - given, a, b),
        probit=False,
        population=math.inf,
        slack=float(sizes * slopes @ [part.slack for part in parts]),
        possible=(-first.value, sizes.sum() - first.value),
    )
    return total, parts


def _of_label(a: Means, b: Means) -> Measured:
    """Linear equating: the reader's difference between the sites, on the scale of A's labels."""
    assert a.spreads is not None
    ours, theirs = (own.sqrt() for own in a.spreads)
    mix, rho = (b.reader - a.reader) * ours / theirs, a.covariance / (ours * theirs)
    far = _FAR * ours.value + abs(b.site.value - a.site.value)
    error = (b.site - a.site - mix).se
    return Measured(a.site.value, b.site.value, mix.value, error, False, rho.value, rho.se, 0.0, (-far, far))


def _fixed(gap: Stat, a: Tally, b: Tally) -> float:
    return float(gap.influence**2 @ (a.fixed + b.fixed).influence) / max(gap.variance, TINY**2)


def _leak(a: Tally, b: Tally, k: int) -> float:
    """How far a reader's share of one class moves if only the mix of the other classes does.

    A reader who often takes one class for another says the second more where the first is commoner.
    """
    if a.confusion is None or b.confusion is None:
        return 0.0
    in_a, in_b = (np.delete(side.confusion.sum(axis=1), k) for side in (a, b) if side.confusion is not None)
    mistaken = np.delete(a.confusion[:, k], k) / np.maximum(in_a, TINY)
    return abs(float(mistaken @ (in_b - in_a * in_b.sum() / max(in_a.sum(), TINY))))


def _agreement(a: Sequence[Means], b: Sequence[Means]) -> Stat:
    """How well the reader follows the graders: at both sites, unless they follow A's clearly less well."""

    def mean(each: Sequence[Means]) -> Stat:  # a split counts by how many cases it parts
        weights = np.array([max(own.site.value * (1 - own.site.value), TINY) for own in each])
        return combine(list(map(_tetrachoric, each)), weights / weights.sum())

    both, at_a = mean([*a, *b]), mean(a)
    return at_a if (at_a - both).z < -_CLEARLY else both


def _tetrachoric(means: Means) -> Stat:
    """The correlation of two judgements that were each cut into yes and no, by Digby's (1983) formula."""
    both = means.covariance + means.site * means.reader
    cells = both, both - means.site - means.reader + 1.0, means.site - both, means.reader - both
    odds = (cells[0].log() + cells[1].log() - cells[2].log() - cells[3].log()) * 0.375
    value = math.tanh(odds.value)
    return Stat(value, odds.influence * (1 - value**2))


def _density(z: float) -> float:
    return max(math.exp(-z * z / 2) / math.sqrt(2 * math.pi), TINY)


def _probit(share: Stat, edge: float) -> Stat:
    z = float(ndtri(min(max(share.value, edge), 1 - edge)))
    return Stat(z, share.influence / _density(z))


def _share(z: Stat) -> Stat:
    return Stat(float(ndtr(z.value)), z.influence * _density(z.value))


def _independent(a: Tally, b: Tally) -> tuple[Tally, Tally]:
    """The two tallies with their errors side by side, so that their Stats can be combined."""
    before, after = len(a.graded.influence), len(b.graded.influence)
    return _padded(a, (0, after)), _padded(b, (before, 0))


def _padded(record: Record, zeros: tuple[int, int]) -> Record:
    found: Any = record
    if isinstance(record, Stat):
        found = Stat(record.value, np.concatenate([np.zeros(zeros[0]), record.influence, np.zeros(zeros[1])]))
    elif isinstance(record, tuple):
        found = tuple(_padded(item, zeros) for item in record)
    elif isinstance(record, Tally | Means):
        found = replace(record, **{name: _padded(item, zeros) for name, item in vars(record).items()})
    return found
