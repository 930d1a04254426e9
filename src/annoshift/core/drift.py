"""What `drift` finds, as plain records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess
from annoshift.core.result import Result
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Kind

DAYS = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.3, "year": 365.25}  # in a period, on average


@dataclass(frozen=True)
class Period:
    """A point of the control chart."""

    start: date
    rows: int
    mean_label: float  # or the share of the class that the chart is for
    expected: float  # the mean label that its inputs predict, by the first stretch's grading
    centre: float  # the mean `excess` of its stretch, which runs from one change to the next
    reach: float  # from the centre to either control limit

    @property
    def excess(self) -> float:
        return self.mean_label - self.expected


@dataclass(frozen=True)
class Change:
    """The stretch from `at` on, against the stretch before it. `low` and `high` bound the labelling gap."""

    at: date
    earliest: date  # the dates that fit nearly as well
    latest: date
    same_months: bool  # the case mix has a season, so like months of the year were compared
    diagnosis: Result = field(repr=False)
    # The rows that were compared, by their places in the user's table, from 0. They may be part of a stretch.
    rows_before: Ints = field(repr=False, compare=False)
    rows_after: Ints = field(repr=False, compare=False)

    @property
    def low(self) -> float | None:
        return bounds.low if (bounds := self.diagnosis.bounds) else None

    @property
    def high(self) -> float | None:
        return bounds.high if (bounds := self.diagnosis.bounds) else None

    @property
    def kind(self) -> Kind | None:
        return self.diagnosis.annotation.kind


@dataclass(frozen=True)
class DriftResult:
    """When grading changed. Users get it as an `annoshift.Drift`."""

    changes: tuple[Change, ...]
    other_changes: tuple[Change, ...]  # labels moved against the inputs, but grading isn't shown to be why
    periods: tuple[Period, ...] = field(repr=False)
    step: str
    overall: Change = field(repr=False)  # the later half against the earlier
    scale: Scale
    confidence_level: float  # over the whole series
    part: str | None = None  # the boundary or class that the chart is for, if not the mean label
    scatter: float = 0.0  # the SD of the periods' excess beyond chance
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def undecided(self) -> bool:
        """No change of grading is shown, and one that matters isn't ruled out."""
        open_ = [own.diagnosis for own in (self.overall, *self.other_changes)]
        return not self.changes and any(one.undecided or one.annotation.kind for one in open_)
