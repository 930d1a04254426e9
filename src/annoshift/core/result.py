"""What a diagnosis returns, as plain records."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Sample
from annoshift.core.evidence import Estimate, Evidence, Gap, Part, Scatter
from annoshift.core.held_out import HeldOut
from annoshift.core.rereaders import NextBatch, Rereaders, Ungradable
from annoshift.core.rules import Declared, Rules
from annoshift.core.scale import Scale, Unit
from annoshift.core.scanner import Difference, Scanner
from annoshift.core.settings import Settings
from annoshift.core.verdicts import Kind, Outcome, Path, Reason, Status, Verdict

Basis = Literal["model", "paired", "reread"]


@dataclass(frozen=True)
class DomainSize:
    """A domain's name, and how much of it there is."""

    name: str
    rows: int
    groups: int


class Bounds(NamedTuple):
    """The labelling gap, B minus A, lies between these. They allow for the sites' other differences."""

    low: float
    high: float


@dataclass(frozen=True)
class Annotation:
    """The last word on grading. `low` and `high` are the bounds, unless the gap is not identifiable."""

    status: Status
    kind: Kind | None
    low: float | None
    high: float | None
    unit: Unit
    basis: Basis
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
    images: Difference | None = None  # what was matched, B against A


@dataclass(frozen=True, eq=False)
class Fitted:
    """The cases behind a diagnosis, which the remedies start from. Private."""

    a: Sample
    b: Sample
    order: Ints  # for each row of `held_out` and `score`, its place among A's rows followed by B's
    held_out: HeldOut
    score: Floats | None  # the severity score that the gap rests on


@dataclass(frozen=True, eq=False)
class Origin:
    """What `diagnose` was given, from which the remedies open the tables again. Private."""

    a: Any
    b: Any
    settings: Settings
    many: bool

    @property
    def pooled(self) -> bool:
        """Whether each domain is set against the rest, which has no graders to turn to."""
        return self.many and self.settings.reference is None

    @property
    def items(self) -> list[Any]:
        if isinstance(self.a, Mapping | list | tuple):
            return list(self.a.values() if isinstance(self.a, Mapping) else self.a)
        return [self.a] if self.b is None else [self.a, self.b]

    @property
    def files(self) -> list[str]:
        """The arguments of a command that repeats the run; none if it took data from memory."""
        tables = [*self.items, *self.settings.reread, *self.settings.standard]
        stored = all(isinstance(item, str | os.PathLike) for item in tables)
        return list(map(os.fspath, self.items)) if stored and not isinstance(self.a, Mapping) else []


@dataclass(frozen=True)
class Reread:
    """What a reader's second opinions showed, and what that did to the verdict."""

    outcome: Outcome
    cases: int  # of B, with a grade
    patients: int
    controls: int  # cases of A, with a grade
    weighted: bool  # by the probabilities of our own draw
    verdict_before: Verdict
    before: Annotation
    ledger: Any = field(repr=False, compare=False)  # all that has been read, for the next draw. Private.
    vouched: bool = False  # the reader stands for A's graders, on the user's word
    direct: Gap | None = None  # None without enough cases or controls; of classes, the clearest's
    parts: tuple[Part, ...] = ()
    against_reader: Estimate | None = None  # B's labels minus the reader's; of classes, the furthest off
    reader_offset: Estimate | None = None  # the reader's labels minus A's, on the controls; likewise
    disagreement: Estimate | None = None  # the share of B that gets another label; None if continuous
    control_disagreement: Estimate | None = None  # the same of A
    case_mix: Estimate | None = None  # the mean label by A's graders, in B minus in A; None for classes
    mix_differs: bool = False
    exchanged: tuple[tuple[str, str], ...] = ()  # (A's class, what B calls those cases)
    opposed: bool = False  # the two order the labels, or two classes, the opposite way round
    conflict: bool = False  # with the model's gap, so one of its assumptions fails
    leans_away: bool = False  # they fit no gap better than the one that the model suggests
    in_subgroups: bool = False  # they show a gap within a subgroup, and another one than in the rest
    ungradable: Ungradable | None = None
    readers: Rereaders | None = None  # None for one reader
    looks: int = 0  # batches so far, which share the error rate
    next: NextBatch | None = None  # None if nothing is left to read or to settle

    @property
    def gap(self) -> Estimate | None:
        """Against A's graders where that is measured, and else against the reader."""
        direct = self.direct
        return Estimate(direct.forward, direct.low, direct.high) if direct else self.against_reader

    @property
    def narrow(self) -> bool:
        """Whether any gap that matters is ruled out."""
        gaps = [part.gap for part in self.parts] if self.parts and not self.case_mix else [self.direct]
        return all(gap and gap.narrow for gap in gaps)

    @property
    def found(self) -> bool:
        """Whether they show that grading differs."""
        gaps = self.direct, *(part.gap for part in self.parts)
        return self.opposed or self.in_subgroups or bool(self.exchanged) or any(g and g.found for g in gaps)

    @property
    def settled(self) -> bool:
        return self.found or self.narrow


@dataclass(frozen=True)
class Contrast:
    """One measure in A and in B. It is None where too few cases have a reference standard."""

    a: Estimate | None
    b: Estimate | None
    difference: Estimate | None


@dataclass(frozen=True)
class Accuracy:
    """How well the labels find one boundary or class of the reference standard."""

    part: Part
    sensitivity: Contrast
    specificity: Contrast


@dataclass(frozen=True)
class Standard:
    """Each domain's labels against a reference standard."""

    cases_a: int
    cases_b: int
    parts: tuple[Accuracy, ...]

    @property
    def differs(self) -> bool:
        found = [own.difference for part in self.parts for own in (part.sensitivity, part.specificity)]
        return any(one.low * one.high > 0 for one in found if one)


@dataclass(frozen=True)
class Subgroups:
    """The comparison within each value of a column. Their confidence level is raised for their number."""

    column: str
    each: Mapping[str, Result]
    apart: tuple[str, str] | None  # the two whose gaps differ most clearly, the higher first, if any do
    asked: bool = True  # or else found by the check of the case-mix columns

    @property
    def detected(self) -> list[str]:
        return [name for name, one in self.each.items() if one.annotation.status == "detected"]


@dataclass(frozen=True)
class Result:
    """Why two domains differ, with the evidence. Users get it as an `annoshift.Diagnosis`."""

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
    harmonised: Result | None = field(default=None, repr=False)
    correction: Correction | None = None  # set on the repeated diagnosis, `harmonised`
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)  # what repeats the run
    scanner: Scanner | None = field(default=None, repr=False)  # where a correction of images was tried
    reread: Reread | None = field(default=None, repr=False)
    standard: Standard | None = field(default=None, repr=False)
    fitted: Fitted | None = field(default=None, repr=False, compare=False)
    origin: Origin | None = field(default=None, repr=False, compare=False)
    rules: Rules = field(default_factory=Rules, repr=False)  # stricter than the user's, for one of many
    declared: Declared = field(default_factory=Declared, repr=False)
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    by: Subgroups | None = field(default=None, repr=False)
    summarised: bool = field(
        default=False, repr=False
    )  # it is from the sites' summaries, with no row at hand

    @property
    def final(self) -> Result:
        """The diagnosis that has the last word on grading: the one after a correction, if there was one."""
        return self.harmonised or self

    @property
    def subgroups(self) -> Mapping[str, Result]:
        return self.by.each if self.by else {}

    @property
    def varies(self) -> bool:
        """Grading is shown to differ, but not alike in every subgroup."""
        return self.final.evidence.in_subgroups

    @property
    def bounds(self) -> Bounds | None:
        """The interval for the gap, whatever the verdict. None only where no gap can be computed."""
        low, high, gap = self.annotation.low, self.annotation.high, self._gap
        if low is not None and high is not None:
            return Bounds(low, high)
        return Bounds(gap.low, gap.high) if gap else None

    @property
    def measured(self) -> bool:
        """Whether shared cases or re-reads give the gap. A model only suggests one."""
        return self.annotation.basis != "model"

    @property
    def tolerance(self) -> float | None:
        """The largest gap that doesn't matter: the user's, or else the one that the rules imply."""
        return self._gap.tolerance if self._gap else self.declared.tolerance

    @property
    def undecided(self) -> bool:
        """No difference in grading is shown, and one that matters isn't ruled out."""
        narrow = self._gap is not None and self._gap.narrow
        return self.annotation.status != "detected" and not (
            self.annotation.status == "not_detected" and narrow
        )

    @property
    def _gap(self) -> Gap | None:
        """The gap that has the last word."""
        if self.reread and self.annotation.basis == "reread":
            return self.reread.direct
        return self.final.evidence.gap


@dataclass(frozen=True)
class ManyResults:
    """More than two domains. Each comparison's confidence level is raised for their number."""

    reference: str | None  # None: each domain is set against all the others, pooled
    comparisons: Mapping[str, Result]
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    scatter: Scatter | None = field(default=None, repr=False)  # None for too few domains, or paired cases
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class FindingResults:
    """Two domains, compared on several labels. Each one's confidence level is raised for their number."""

    findings: Mapping[str, Result]
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)


def named(result: Result | ManyResults | FindingResults) -> Mapping[str, Result]:
    """Each comparison, by its domain or its finding."""
    if isinstance(result, Result):
        return {result.b.name: result}
    return result.comparisons if isinstance(result, ManyResults) else result.findings
