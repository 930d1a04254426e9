"""All that has been read so far: each case's site, its chance of being drawn, its readers and their answers.

Batches are only ever added. The next draw and the estimate are both functions of this record alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.questions.reread.answers import Answer
from annoshift.questions.reread.cases import Cases
from annoshift.stats.stratified import Weighted, stratum_weights

Answers = dict[int, dict[str, Answer]]  # by a site's row, and then by reader


@dataclass(frozen=True, eq=False)
class Batch:
    """The answers to one draw's cases of one site, or to the sheets that the user drew from it."""

    origin: str
    site: str
    answers: Answers
    look: tuple[int, str] = (0, "")  # orders the draws, and is the same for one draw's two sites
    strata: Mapping[int, int] | None = None  # of each row that was drawn; None for the user's own sample
    sizes: Sequence[int] = ()  # of the strata
    drawn: Sequence[int] = ()
    after: Sequence[int] = ()  # rows that had been read, and so weren't drawn from
    shown: Sequence[str] = ()  # the columns that the reader saw

    def weights(self, rows: Sequence[int]) -> tuple[Floats, Ints]:
        """How many of the site's cases each of these rows stands for, and its stratum."""
        if self.strata is None:
            return np.ones(len(rows)), np.zeros(len(rows), np.intp)
        strata = np.array([self.strata[row] for row in rows])
        return stratum_weights(strata, np.array(self.sizes), np.array(self.drawn))


@dataclass(frozen=True, eq=False)
class Ledger:
    """The batches, in the order in which they were drawn."""

    batches: tuple[Batch, ...] = ()

    def of(self, *sites: str) -> Ledger:
        return Ledger(tuple(batch for batch in self.batches if batch.site in sites))

    def up_to(self, look: tuple[int, str]) -> Ledger:
        return Ledger(tuple(batch for batch in self.batches if batch.look <= look))

    @cached_property
    def readers(self) -> list[str]:
        return sorted({reader for batch in self.batches for own in batch.answers.values() for reader in own})

    def answers(self, site: str) -> Answers:
        found: Answers = {}
        for batch in self.of(site).batches:
            for row, own in batch.answers.items():
                found.setdefault(row, {}).update(own)
        return found

    def read_by_latest(self, site: str) -> int:
        """How many of a site's cases the last batch's readers have read. They will probably read the next."""
        latest = Ledger(tuple(own for own in self.batches if own.look == self.batches[-1].look)).readers
        return sum(not own.keys().isdisjoint(latest) for own in self.answers(site).values())

    def sample(self, cases: Cases, survey: Floats, reader: str | None) -> tuple[Weighted, Floats] | None:
        """One reader's cases of a site as a sample of it, and their labels: NaN for an ungradable case.

        Each batch estimates the whole site, and counts by its answers. To a later batch, the cases read
        before it are known, and stand for themselves alone (Des Raj). A `survey` weight of 0 leaves a case
        out. For no `reader`, it has the cases that anyone read.
        """
        read = [
            (batch, own)
            for batch in self.of(cases.sample.name).batches
            if (own := [row for row, by in batch.answers.items() if reader is None or reader in by])
        ]
        rows = np.array([row for _, own in read for row in own], np.intp)
        if not (kept := survey[rows] > 0).any():
            return None
        weights, strata, start = np.zeros(len(rows)), np.zeros(len(rows), np.intp), 0
        for batch, own in read:
            (stands_for, stratum), at = batch.weights(own), slice(start, start + len(own))
            known = np.isin(rows, batch.after) / np.bincount(rows)[rows]
            unit = len(own) / (stands_for.sum() + known.sum())
            weights += unit * known
            weights[at] += unit * stands_for
            strata[at], start = stratum + strata.max() + 1, at.stop
        labels = np.array([_label(batch.answers[row], reader) for batch, own in read for row in own])
        site = cases.level, survey, cases.patients
        return Weighted.post_stratified(rows[kept], weights[kept], strata[kept], *site), labels[kept]


def graded(answers: Iterable[Answer]) -> list[float]:
    return [one.label for one in answers if not np.isnan(one.label)]


def _label(answers: Mapping[str, Answer], reader: str | None) -> float:
    """A case that one reader couldn't grade has the label that the others gave most."""
    own = graded([answers[reader]] if reader is not None else []) or graded(answers.values())
    return Counter(own).most_common(1)[0][0] if own else np.nan
