"""What `drift` finds, as plain records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from annoshift.core.domain import Guess
from annoshift.core.result import Origin, Result
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Kind
from annoshift.read.dates import stretch_names

DAYS = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.3, "year": 365.25}  # in a period, on average


@dataclass(frozen=True)
class Period:
    """A point of the control chart."""

    start: date
    rows: int
    mean_label: float  # or the share of the class that the chart is for
    expected: float  # the mean label that its inputs predict, by the first stretch's grading
    centre: float  # the mean `excess` of its stretch, which runs from one change to the next
    margin: float  # of error, from the centre to either control limit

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

    @property
    def low(self) -> float | None:
        return bounds.low if (bounds := self.diagnosis.bounds) else None

    @property
    def high(self) -> float | None:
        return bounds.high if (bounds := self.diagnosis.bounds) else None

    @property
    def kind(self) -> Kind | None:
        return self.diagnosis.annotation.kind

    @property
    def in_total(self) -> bool:
        """Whether its bounds are clear of zero, and not only those at a boundary."""
        return self.low is not None and self.high is not None and self.low * self.high > 0

    @property
    def inputs_moved(self) -> bool:
        evidence = self.diagnosis.evidence
        return evidence.unexplained or (evidence.severity is not None and evidence.severity.mean_moved)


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
    pictured: bool = False  # the inputs are images
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    origin: Origin | None = field(default=None, repr=False, compare=False)
    subgroups: Mapping[str, DriftResult] = field(default_factory=dict, repr=False)

    @property
    def undecided(self) -> bool:
        """No change of grading is shown, and one that matters isn't ruled out."""
        open_ = [own.diagnosis for own in (self.overall, *self.other_changes)]
        return not self.changes and any(one.undecided or one.annotation.kind for one in open_)

    @property
    def to_reread(self) -> Change:
        """The latest change: of grading, or else one that may be, or else any. Failing those, the halves."""
        open_ = [own for own in self.other_changes if own.diagnosis.undecided]
        return (self.overall, *self.other_changes, *open_, *self.changes)[-1]

    @property
    def comparison(self) -> tuple[dict[str, Any], str]:
        """The keywords of `diagnose` that set the cases since that change against the stretch before it, and
        the name that those cases then have."""
        at = self.to_reread.at
        cuts = [*[own.at for own in self.changes if own.at < at][-1:], at]
        *earlier, before, since = stretch_names(cuts)
        return {"at": list(map(str, cuts))} | ({"reference": before} if earlier else {}), since

    @property
    def shared_settings(self) -> dict[str, Any]:
        """Those that `diagnose` takes too."""
        return {name: value for name, value in self.settings.items() if name != "period"}
