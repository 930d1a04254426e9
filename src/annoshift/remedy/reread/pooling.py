"""The answers to several draws, as one weighted sample of their domain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.remedy.reread.answers import Answer
from annoshift.remedy.reread.draws import Draw
from annoshift.remedy.reread.readings import Readings
from annoshift.stats.stratified import Weighted, stratum_weights


@dataclass(frozen=True, eq=False)
class Batch:
    """The answers to one draw, or to the sheets that the user drew from one domain."""

    origin: str
    draw: Draw | None
    answers: Mapping[int, Mapping[str, Answer]]  # by the domain's row, and then by reader
    strata: Mapping[int, int]  # by the domain's row; empty without a draw
    after: Sequence[int] = ()

    def graded(self) -> Batch:
        """As if the cases that nobody could grade had been left blank by chance."""
        own = self.answers.items()
        return replace(
            self, answers={r: by for r, by in own if not np.isnan([a.label for a in by.values()]).all()}
        )

    def of(self, reader: str) -> Batch:
        return replace(
            self, answers={r: {reader: by[reader]} for r, by in self.answers.items() if reader in by}
        )


def pooled(batches: Sequence[Batch], patients: Ints) -> Readings:
    """Each batch estimates the whole domain, and counts by its answers.

    To a later batch, the cases read before it are known, and stand for themselves alone (Des Raj).
    """
    rows = np.array([row for batch in batches for row in batch.answers])
    weights, strata, start = np.zeros(len(rows)), np.zeros(len(rows), np.intp), 0
    for batch in (batch for batch in batches if batch.answers):
        own, size = slice(start, start + len(batch.answers)), len(batch.answers)
        cases, stratum = np.ones(size), np.zeros(size, np.intp)
        if batch.draw:
            drawn = np.bincount([case.stratum for case in batch.draw.cases], minlength=len(batch.draw.sizes))
            cases, stratum = stratum_weights(
                np.array([batch.strata[row] for row in batch.answers]), np.array(batch.draw.sizes), drawn
            )
        known = np.isin(rows, batch.after) / np.bincount(rows)[rows]
        unit = size / len(rows) / (cases.sum() + known.sum())
        weights[own] += unit * cases
        strata[own] = stratum + (strata.max() + 1 if start else 0)
        weights += unit * known
        start += size
    answers = [own for batch in batches for own in batch.answers.values()]
    return Readings(Weighted(rows, weights, strata, patients), answers)
