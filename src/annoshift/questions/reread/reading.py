"""What the readers made of one site, or of two."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Gap, clearest
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.rows import Rows
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.equating.measure import Gaps, Measure, gaps, information, measures
from annoshift.questions.reread.equating.tally import Tally, tally
from annoshift.questions.reread.ledger import Ledger
from annoshift.stats.sequential import Looks
from annoshift.stats.stratified import Weighted

LEAST_OF_READER = 5  # cases at each site, for a reader to count


class Reading:
    """What some readers made of some sites, as a sample of each. The last site is the one to be measured.

    A reader's threshold cancels only if they count as much at one site as at the other, so each has one
    share.
    """

    def __init__(
        self, rows: Rows, sites: Sequence[tuple[Cases, Floats]], ledger: Ledger, readers: Sequence[str]
    ) -> None:
        self.rows, self.sites, self.ledger = rows, sites, ledger
        each = {name: [ledger.sample(cases, survey, name) for cases, survey in sites] for name in readers}
        usable = {name: [one for one in own if one] for name, own in each.items() if all(own)}
        self.sizes = {name: [len(labels) for _, labels in own] for name, own in usable.items()}
        self.sizes = {name: own for name, own in self.sizes.items() if min(own) >= LEAST_OF_READER}
        shares = np.array([information(own) for own in self.sizes.values()])
        self.samples = [
            (
                Weighted.mixed([one[0] for one in own], list(shares / shares.sum())),
                np.concatenate([one[1] for one in own]),
            )
            for own in zip(*(usable[name] for name in self.sizes), strict=True)
        ]

    @property
    def enough(self) -> bool:
        counts = [len(np.unique(sample.patients[~np.isnan(labels)])) for sample, labels in self.samples]
        return bool(counts) and self.rows.enough(min(counts))

    @cached_property
    def tallies(self) -> list[Tally]:
        rows, controlled = self.rows, len(self.sites) > 1
        return [
            tally(*sample, cases.y, survey, rows.scale, rows.cuts, controlled=controlled)
            for sample, (cases, survey) in zip(self.samples, self.sites, strict=True)
        ]

    @cached_property
    def measures(self) -> list[Measure]:
        return measures(self.rows, self.tallies)

    def gaps(self, looks: Looks | None = None, *, graded: bool = False) -> Gaps:
        return gaps(self.rows, self.measures, self.tallies, looks, graded=graded)

    def estimate(self, *, graded: bool = False, looked: bool = False) -> Estimate | None:
        """The gap; of unordered classes, the clearest's. Unless `looked`, as if all were read in one look."""
        if not self.enough:
            return None
        return estimate_of(leading(self.gaps(self.looks if looked else None, graded=graded)))

    def read(self, ledger: Ledger) -> list[int]:
        """How many of each site's cases these readers have seen."""
        return [
            sum(survey[row] > 0 and not by.keys().isdisjoint(self.sizes) for row, by in own.items())
            for cases, survey in self.sites
            for own in [ledger.answers(cases.sample.name)]
        ]

    @cached_property
    def looks(self) -> Looks:
        """Each batch that added to this comparison, once it had enough cases to be looked at."""
        ledger, batches = self.ledger, self.ledger.batches
        counts = [self.read(ledger.up_to(look)) for look in sorted({batch.look for batch in batches})]
        seen = [information(own) / (3 - len(own)) for own in counts if self.rows.enough(min(own))]
        last = [batch for batch in batches if batch.look == batches[-1].look]
        done = sum(len(batch.answers) for batch in batches)
        blank = sum(len(batch.strata) - len(batch.answers) for batch in last if batch.strata)
        return Looks(tuple(seen), done / (done + blank))

    def disagreement(self) -> Estimate | None:
        """The share of the last site that gets another label, as an ungradable case may."""
        if not (self.enough and self.rows.scale.discrete):
            return None
        (sample, labels), cases = self.samples[-1], self.sites[-1][0]
        differs, known = cases.y[sample.rows] != labels, ~np.isnan(labels)

        def share(event: Bools) -> Estimate:
            stat = sample.mean(event)
            read = np.isin(np.arange(len(cases.own)), np.flatnonzero(cases.own)[sample.rows])
            return cases.rows.groups.proportion(stat, read, self.rows.rules.confidence_level)

        least, most = share(differs & known), share(differs)
        return Estimate(least.value / sample.value(known), least.low, most.high)

    def opposed(self) -> bool:
        """Whether the last site's labels clearly run against the reader's."""
        own = self.tallies[-1]
        return self.rows.ordered and (own.label or own.splits[0]).covariance.z < -self.rows.rules.slope_z

    def flows(self) -> Iterator[tuple[str, str, bool]]:
        """A class of the reader's, what the last site calls such cases, and whether the two are swapped.

        An ungradable case counts against each such finding.
        """
        (sample, labels), scale = self.samples[-1], self.rows.scale
        y, named = self.sites[-1][0].y[sample.rows], list(zip(scale.levels, scale.values, strict=True))
        z = bonferroni(self.rows.rules, math.comb(len(named), 2)).shift_z

        def clear(values: Floats) -> bool:
            mean = sample.mean(values)
            return mean.value > z * math.hypot(mean.se, 1 / sample.size)

        for (one, i), (other, j) in permutations(named, 2):
            there, back, unknown = (labels == i) & (y == j), (labels == j) & (y == i), np.isnan(labels)
            if not there.any():
                continue
            stays = ((labels == y) | unknown) & np.isin(y, (i, j))
            if min(there.sum(), back.sum()) > stays.sum() and clear((there | back) * 1.0 - stays):
                yield one, other, True
            elif clear(there * 1.0 - (back | (unknown & (y == i)))):
                yield one, other, False


def leading(found: Gaps) -> Gap | None:
    return found[0] or clearest(found[1])


def estimate_of(gap: Gap | None) -> Estimate | None:
    return Estimate(gap.forward, gap.low, gap.high) if gap else None
