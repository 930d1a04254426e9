"""Has the severity score's distribution moved between the domains?"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Bin, Severity
from annoshift.core.rules import Rules, bonferroni, critical
from annoshift.engine.evidence.agreement import Agreement
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.labels import mean_label
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.influence import TINY, Stat

_BANDS = 10
_LEAST_IN_BAND = 10  # groups: a smaller band would come close to showing a patient's label


class Spread(NamedTuple):
    """A score in one domain."""

    mean: Stat
    variance: Stat


@dataclass(frozen=True)
class Movement:
    """The change in a score's mean and spread, from A to B."""

    mean: Stat  # in SDs
    log_spread: Stat
    rules: Rules

    @property
    def unmoved(self) -> bool:
        """There is not even a hint of a change."""
        hint = critical(self.rules.confidence_level, sides=1)
        return abs(self.mean.z) <= hint and abs(self.log_spread.z) <= self.rules.shift_z

    @property
    def mean_moved(self) -> bool:
        return self._past(self.mean, self.rules.mean_shift)

    @property
    def spread_moved(self) -> bool:
        return self._past(self.log_spread, self.rules.log_spread_shift)

    @property
    def apart(self) -> bool:
        return abs(self.mean.value) > self.rules.max_mean_shift

    @property
    def alike(self) -> bool:
        rules = self.rules
        bound = abs(self.log_spread.value) + self.log_spread.margin_of_error(
            critical(rules.confidence_level, sides=1)
        )
        differs = self.mean_moved or self._past(self.log_spread, rules.alike_log_spread)
        return not differs and bound < rules.log_spread_shift

    def _past(self, change: Stat, margin: float) -> bool:
        return abs(change.value) > margin and abs(change.z) > self.rules.shift_z


def spreads(rows: Rows, score: Floats) -> Iterator[tuple[Spread, Spread]]:
    groups = rows.groups
    for own in score.reshape(len(score), -1).T:
        a, b = (Spread(groups.mean(own, s), groups.covariance(own, own, s)) for s in (rows.in_a, rows.in_b))
        yield a, b


def movements(counts: Counts[Counted], scores: Iterable[tuple[Spread, Spread]]) -> list[Movement]:
    """One for an ordered label; for unordered classes, one per class that is common in either domain."""
    used = [0] if counts.ordered else counts.used
    rules = bonferroni(counts.rules, len(used))
    return [_movement(a, b, rules) for k, (a, b) in enumerate(scores) if k in used]


def _movement(a: Spread, b: Spread, rules: Rules) -> Movement:
    sd = max(math.sqrt((a.variance.value + b.variance.value) / 2), TINY)
    return Movement((b.mean - a.mean) / sd, (b.variance.log() - a.variance.log()) / 2.0, rules)


def compare_severity(rules: Rules, auroc: float, moves: list[Movement], agreement: Agreement) -> Severity:
    level = rules.confidence_level
    return Severity(
        auroc=auroc,
        mean_shift=max((move.mean for move in moves), key=lambda s: abs(s.z)).estimate(level),
        log_spread=max((move.log_spread for move in moves), key=lambda s: abs(s.z)).estimate(level),
        slope_ratio=agreement.slope_ratio,
        mean_moved=any(move.mean_moved for move in moves),
        spread_moved=any(move.spread_moved for move in moves),
        apart=any(move.apart for move in moves),
        alike=all(move.alike for move in moves) and (agreement.noisier is None or agreement.labels_blamed),
        noisier=agreement.noisier,
        inverted=agreement.inverted,
    )


def curves(rows: Rows, score: Floats) -> tuple[tuple[Bin, ...], tuple[Bin, ...]]:
    bands = int(np.clip(min(rows.in_a.sum(), rows.in_b.sum()) // 40, 3, _BANDS))
    band = np.searchsorted(np.quantile(score, np.arange(1, bands) / bands), score)
    groups = rows.groups
    a, b = (
        tuple(
            Bin(
                100 * (k + 0.5) / bands,
                int(chosen.sum()),
                mean_label(rows, groups.mean(rows.y, chosen), size),
            )
            for k in range(bands)
            if (size := groups.count(chosen := side & (band == k))) >= _LEAST_IN_BAND
        )
        for side in (rows.in_a, rows.in_b)
    )
    return a, b
