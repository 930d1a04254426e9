"""What a diagnosis returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from annoshift.domain import Floats, Ints, Sample, Scale
from annoshift.evidence.findings import Evidence, Part
from annoshift.evidence.held_out import HeldOut
from annoshift.verdict import Kind, Path, Reason, Status, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Views:
    """The ways to show a result. The reports are imported when one is asked for."""

    def to_dict(self: Any) -> dict[str, Any]:
        """The result in the shape of the published JSON schema."""
        from annoshift.report.json import to_dict

        return to_dict(self)

    def to_html(self: Any) -> str:
        """The full report, as one offline page."""
        from annoshift.report.html import render

        return render(self)

    def plot(self: Any) -> Figure:
        """The main figure: label rates against severity, or a forest plot of many domains."""
        from annoshift.report.figures import plot

        return plot(self)

    def __str__(self: Any) -> str:
        from annoshift.report.text import render

        return render(self)

    def _repr_html_(self: Any) -> str:
        from annoshift.report.html import notebook

        return notebook(self)


@dataclass(frozen=True)
class DomainSize:
    """A domain's name, and how much of it there is."""

    name: str
    rows: int
    groups: int


@dataclass(frozen=True)
class Annotation:
    """The last word on grading. `low` and `high` bound the gap, B minus A, unless it is not identifiable."""

    status: Status
    kind: Kind | None
    low: float | None
    high: float | None
    unit: Literal["rate", "grades", "label"]
    basis: Literal["model", "paired", "reread"]
    parts: tuple[Part, ...] = ()  # per boundary or class; empty if not identifiable
    exchanged: tuple[tuple[str, str], ...] = ()  # (A's class, what B calls those cases)


@dataclass(frozen=True)
class Column:
    """An input column that differs between the domains."""

    name: str
    distance: float  # total variation between the domains' binned values: 0 alike, 1 disjoint
    unexplained: bool  # it differs by more than severity explains
    predicts_label: bool  # in both domains, so it may describe the patients and not the measuring
    case_mix: bool  # the user said that it describes the patients
    missing_a: float  # share of rows without a value
    missing_b: float


@dataclass(frozen=True)
class Correction:
    """What was done to the inputs before the diagnosis was repeated."""

    dropped: tuple[str, ...]
    blanked: tuple[str, ...] = ()  # columns whose gaps in each domain were copied, at random, to the other


@dataclass(frozen=True, eq=False)
class Fitted:
    """The cases behind a diagnosis, which the remedies start from. Private."""

    a: Sample
    b: Sample
    order: Ints  # for each row of `held_out` and `score`, its place among A's rows followed by B's
    held_out: HeldOut
    score: Floats | None  # the severity score that the gap rests on


@dataclass(frozen=True)
class Diagnosis(_Views):
    """Why two domains differ, with the evidence."""

    verdict: Verdict
    annotation: Annotation
    a: DomainSize
    b: DomainSize
    scale: Scale
    evidence: Evidence = field(repr=False)
    path: Path = field(repr=False)
    reason: Reason | None = None
    confidence_level: float = 0.95
    columns: tuple[Column, ...] = field(default=(), repr=False)  # the most different first, at most 20
    harmonised: Diagnosis | None = field(default=None, repr=False)
    correction: Correction | None = None  # set on the repeated diagnosis, `harmonised`
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)  # what repeats the run
    fitted: Fitted | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Comparisons(_Views):
    """More than two domains. Each comparison's confidence level is raised for their number."""

    reference: str | None  # None: each domain is set against all the others, pooled
    comparisons: Mapping[str, Diagnosis]
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
