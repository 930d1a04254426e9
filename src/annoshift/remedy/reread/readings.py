"""Readers' labels on a sample of B. A case counts once, however many read it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate
from annoshift.remedy.reread.answers import Answer
from annoshift.stats.stratified import Weighted


@dataclass(frozen=True, eq=False)
class Readings:
    """A reading is one reader's label for one case. A case that nobody graded has one reading, of NaN.

    The methods are those of `Weighted`, for a value at each reading.
    """

    cases: Weighted
    answers: list[Mapping[str, Answer]]  # for each of those, by reader

    @cached_property
    def _flat(self) -> list[tuple[int, float]]:
        graded = [[one.label for one in own.values() if not np.isnan(one.label)] for own in self.answers]
        return [(case, label) for case, labels in enumerate(graded) for label in labels or [np.nan]]

    @cached_property
    def _case(self) -> Ints:
        return np.array([case for case, _ in self._flat])

    @cached_property
    def labels(self) -> Floats:
        return np.array([label for _, label in self._flat])

    @cached_property
    def rows(self) -> Ints:
        """Each reading's row in B."""
        return self.cases.rows[self._case]

    def by_case(self, values: Floats | Bools) -> Floats:
        """The mean over each case's readers."""
        return np.bincount(self._case, values) / np.bincount(self._case)

    def value(self, values: Floats | Bools) -> float:
        return self.cases.value(self.by_case(values))

    def variance(self, values: Floats) -> float:
        return self.cases.variance(self.by_case(values))

    def mean(self, change: Floats, step: float, up: Bools, down: Bools, confidence_level: float) -> Estimate:
        return self.cases.mean(self.by_case(change), step, up, down, confidence_level)

    def consensus(self, *, discrete: bool) -> Floats:
        """For each case, the label that most of its readers gave, or NaN; if continuous, their mean."""
        if not discrete:
            return self.by_case(self.labels)
        found = np.full(len(self.answers), np.nan)
        for label in np.unique(self.labels):
            found[self.by_case(self.labels == label) > 0.5] = label
        return found
