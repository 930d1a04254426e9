"""Many raters' labels, and what `raters` finds in them, as plain records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess
from annoshift.core.evidence import Estimate, Gap, Part, clearest
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Kind, Status

Link = Literal["shared_cases", "inputs"]
Spread = Literal["within", "outside", "undecided"]

# Noise past the first is poor agreement: a kappa under about 0.4. Limits past the second leave it open.
POOR_NOISE, _OPEN_NOISE = 1 / 3, 0.5
KAPPA_MARGIN = 0.1  # under that of a panel's member, down to which an outsider agrees as well


@dataclass(frozen=True, eq=False)
class Ratings:
    """An entry for each rating. Raters, cases and patients are codes from 0, with none unused."""

    scale: Scale
    y: Floats
    rater: Ints
    case: Ints
    rows: Ints  # of the user's table
    names: tuple[str, ...]  # of each rater
    ids: NDArray[Any]  # of each case
    patient: Ints  # of each case
    subgroups: NDArray[Any] | None = None

    def take(self, rows: Ints) -> Ratings:
        raters, rater = np.unique(self.rater[rows], return_inverse=True)
        cases, case = np.unique(self.case[rows], return_inverse=True)
        names, patient = (
            tuple(self.names[k] for k in raters),
            np.unique(self.patient[cases], return_inverse=True)[1],
        )
        return Ratings(
            self.scale, self.y[rows], rater, case, self.rows[rows], names, self.ids[cases], patient
        )


@dataclass(frozen=True)
class Standing:
    """How a rater's labels lie against a standard: in all, and at each boundary or class.

    In each gap, `forward` is the estimate for all cases, and `reverse` that for the rater's own.
    """

    total: Gap | None  # unordered classes have none
    parts: tuple[Part, ...] = ()

    @property
    def gap(self) -> Gap | None:
        return self.total or clearest(self.parts)

    @property
    def kind(self) -> Kind | None:
        if self.total and self.total.found:
            return self.total.found
        ways = {part.gap.found for part in self.parts if part.gap and part.gap.found}
        if not ways:
            return None
        return ways.pop() if len(ways) == 1 and self.total else "different"


@dataclass(frozen=True)
class AgainstPanel:
    """A rater against a reference panel. A member is scored against the other members."""

    member: bool
    agreement: Estimate | None  # kappa, or for a continuous label Lin's concordance
    sensitivity: Estimate | None  # against the majority, for a yes or no
    specificity: Estimate | None
    spread: Spread | None = None  # where an outsider lies, against the members' own spread
    beyond: Kind | None = None  # how their gap lies beyond every member's
    agrees_less: bool = False  # than every member does


@dataclass(frozen=True)
class Rater:
    """One rater. `gap`, `low` and `high` are None where nothing links them to the standard."""

    name: str
    cases: int
    shared_cases: int  # that another rater read too
    mean_label: float | None  # on their own cases; None for unordered classes
    team: int  # raters whom shared cases link have one number, from 1
    link: Link | None  # what ties them to the standard
    standing: Standing | None = field(repr=False)
    in_team: Standing | None = field(repr=False)  # against their team's average, unless that is the standard
    noise: Estimate | None  # 1 minus the correlation of their judgement with a co-rater's
    noisier: bool  # clearly more than their co-raters
    may_be_noisier: bool = field(default=False, repr=False)  # but not clearly, or not by much
    called_in: bool = field(default=False, repr=False)  # to cases that seem picked for the others' labels
    against_panel: AgainstPanel | None = None

    @property
    def spread(self) -> Spread | None:
        """Whether they lie within the panel's own spread. None for a member, or without a panel."""
        return self.against_panel.spread if self.against_panel else None

    @property
    def _gap(self) -> Gap | None:
        return self.standing.gap if self.standing else None

    @property
    def gap(self) -> float | None:
        return self._gap.forward if self._gap else None

    @property
    def low(self) -> float | None:
        return self._gap.low if self._gap else None

    @property
    def high(self) -> float | None:
        return self._gap.high if self._gap else None

    @property
    def kind(self) -> Kind | None:
        """How they stand out, from the standard or else within their team."""
        kinds = [own.kind for own in (self.standing, self.in_team) if own and own.kind]
        return kinds[0] if kinds else "noisier" if self.noisier else None

    @property
    def status(self) -> Status:
        return "not_identifiable" if self._gap is None else "detected" if self.kind else "not_detected"

    @property
    def agrees_poorly(self) -> bool:
        """With their co-raters, case by case, whoever's fault that is."""
        return self.noise is not None and self.noise.value > POOR_NOISE

    @property
    def undecided(self) -> bool:
        """They don't stand out, but a gap that matters isn't ruled out, or poor agreement isn't."""
        agrees = self.noise.high <= _OPEN_NOISE if self.noise else self.link == "inputs"
        doubted = self.agrees_poorly or self.may_be_noisier
        return self.kind is None and not (self._gap and self._gap.narrow and agrees and not doubted)


@dataclass(frozen=True)
class DisputedCase:
    """A case that is worth a second look."""

    id: str
    ratings: Mapping[str, str]  # each rater's label
    label: str  # on the common scale
    disagreement: float


@dataclass(frozen=True)
class RaterResults:
    """Each rater against the average rater or a reference. Users get it as an `annoshift.Raters`."""

    raters: Mapping[str, Rater]
    reference: str | tuple[str, ...] | None  # several make a panel
    scale: Scale
    cases: int
    tolerance: float  # the largest gap that doesn't matter
    confidence_level: float  # of all the raters' intervals together
    second_look: tuple[DisputedCase, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    show_cases: bool = field(default=False, repr=False)  # outputs that get passed on may name cases
    subgroups: Mapping[str, RaterResults] = field(default_factory=dict, repr=False)

    @property
    def panel(self) -> tuple[str, ...]:
        return self.reference if isinstance(self.reference, tuple) else ()

    def outsiders(self, spread: str | None = None) -> list[Rater]:
        """The raters who aren't in the panel, if there is one: all, or those who lie so."""
        return [one for one in self.raters.values() if one.spread and spread in (None, one.spread)]

    @property
    def flagged(self) -> list[str]:
        """The raters who stand out."""
        return [name for name, one in self.raters.items() if one.kind]

    @property
    def found(self) -> list[str]:
        """Those who lie outside the panel's spread. Where nobody is set against a panel, the `flagged`."""
        return [one.name for one in self.outsiders("outside")] if self.outsiders() else self.flagged

    @property
    def undecided(self) -> bool:
        """Nobody is `found`, but for someone a gap that matters, or poor agreement, isn't ruled out."""
        if self.outsiders():
            return not self.found and bool(self.outsiders("undecided"))
        return not self.flagged and any(one.undecided for one in self.raters.values())


def rows_by_code(codes: Ints) -> list[Ints]:
    """For each code from 0, such as a rater's or a team's, the rows that have it."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
