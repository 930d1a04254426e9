"""What a comparison of outlines finds, as plain records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.domain import Guess
from annoshift.core.evidence import Estimate
from annoshift.core.result import ManyResults, Origin, Result, named
from annoshift.core.scanner import Difference
from annoshift.core.verdicts import Kind

GAPS = ("found", "count", "size")
POOR_DICE = 0.5  # a mean under which outlines aren't alike, even if their gaps cancel

# Why a gap can't be told.
Obstacle = Literal[
    "few_cases",
    "constant",  # every case of both sites has the same number, so there is nothing to compare
    "volumes",
    "images_differ",
    "head_fails_there",  # one site's head doesn't carry over to the other
    "weak_head",
    "no_model",
]


@dataclass(frozen=True)
class Missed:
    """Of the lesions in one band of sizes that someone else outlined, those that this reader didn't."""

    over: float  # the diameter of a circle or ball of that size
    up_to: float
    lesions: int
    missed: int


@dataclass(frozen=True)
class Drawn:
    """What one domain or rater drew, whatever their cases, and how that agrees with others' outlines."""

    cases: int
    found: float  # the share of their cases with an outline
    count: float  # lesions in a case, on average
    size: float | None  # the median of the cases that have an outline
    dice: float | None = None  # the mean over the cases where either drew
    distance: float | None = None  # the median over those where both did
    misses: tuple[Missed, ...] = ()


@dataclass(frozen=True)
class Checks:
    """What the model of two sites' outlines found out about itself."""

    windows: tuple[int, int]  # that it looked at, in A and in B
    told_apart: float  # the AUROC with which they show their site, after any correction
    carried: float  # one site's head on the other's outlines, against that site's own; 1 is as good
    corrected: Difference | None  # what was matched first


@dataclass(frozen=True, eq=False)
class Example:
    """One case's image with its outlines on it."""

    title: str
    picture: NDArray[np.uint8]


@dataclass(frozen=True)
class Finding:
    """One gap of one domain or rater, whichever command gave it."""

    name: str
    gap: str  # one of GAPS
    estimate: Estimate | None
    tolerance: float
    kind: Kind | None  # how they differ, if that is shown or suggested
    undecided: bool
    measured: bool
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class OutlineResults:
    """The three gaps, and what stands beside them. Users get it as an `annoshift.Outlines`."""

    outlines: Mapping[str, Any]  # a `Result`, `ManyResults` or `RaterResults` under each of GAPS
    drawn: Mapping[str, Drawn]  # of domains, the reference first
    unit: str
    length_unit: str
    tolerance: float  # the largest difference that doesn't matter, as a share
    shared: bool  # the outlines are of the same images
    boxes: bool = False
    volumes: bool = False
    obstacles: Mapping[tuple[str, str], Obstacle] = field(default_factory=dict, repr=False)  # by name and gap
    checks: Mapping[str, Checks] = field(default_factory=dict, repr=False)
    examples: tuple[Example, ...] = field(default=(), repr=False, compare=False)
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    origin: Origin | None = field(default=None, repr=False, compare=False)
    # Between sites, from which `reread` draws: a row for each case, and the batches so far. Private.
    cases: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    batches: int = field(default=0, repr=False)

    @property
    def of_raters(self) -> bool:
        return not isinstance(self.outlines["size"], Result | ManyResults)

    @property
    def single_lesions(self) -> bool:
        """No case has more than one, so the gap in count is that in found."""
        return self.outlines["count"] is self.outlines["found"]

    @cached_property
    def findings(self) -> list[Finding]:
        gaps = [gap for gap in GAPS if gap != "count" or not self.single_lesions]
        found = [
            own for gap in gaps for own in (self._of_raters if self.of_raters else self._of_domains)(gap)
        ]
        order = {name: place for place, name in enumerate(self.drawn)}
        return sorted(found, key=lambda own: order[own.name])

    @property
    def flagged(self) -> list[str]:
        """The domains or raters with a gap."""
        return list(dict.fromkeys(own.name for own in self.findings if own.kind))

    @property
    def agree_poorly(self) -> list[str]:
        """Those whose outlines of shared images hardly overlap the others'."""
        low = (name for name, own in self.drawn.items() if own.dice is not None and own.dice < POOR_DICE)
        return list(low) if self.shared else []

    @property
    def undecided(self) -> bool:
        """No gap is shown, and one that matters isn't ruled out, or the outlines agree poorly."""
        return not self.flagged and (any(own.undecided for own in self.findings) or bool(self.agree_poorly))

    def _of_domains(self, gap: str) -> list[Finding]:
        findings = []
        for name, one in named(self.outlines[gap]).items():
            obstacle = None if one.annotation.basis == "reread" else self.obstacles.get((name, gap))
            last = one.reread.direct if one.reread and one.measured else one.final.evidence.gap
            estimate = Estimate((last.forward + last.reverse) / 2, last.low, last.high) if last else None
            undecided = one.undecided and obstacle != "constant"
            tolerance, kind = one.tolerance or 0.0, one.annotation.kind
            findings.append(Finding(name, gap, estimate, tolerance, kind, undecided, one.measured, obstacle))
        return findings

    def _of_raters(self, gap: str) -> list[Finding]:
        result, findings = self.outlines[gap], []
        for name, one in result.raters.items():
            if name == result.reference or (result.outsiders() and name in result.panel):
                continue
            own = one.standing and one.standing.gap
            estimate = own and Estimate(own.forward, own.low, own.high)
            kind, undecided = one.kind, one.undecided
            if result.outsiders():  # only they are judged, and by the panel's own spread
                kind = (one.against_panel.beyond or "noisier") if one.spread == "outside" else None
                undecided = one.spread == "undecided"
            # Raters who never disagree have no noise to estimate, and that leaves nothing open.
            undecided = undecided and not (own and own.narrow and one.noise is None)
            obstacle: Obstacle | None = None if own else "few_cases"
            findings.append(Finding(name, gap, estimate, result.tolerance, kind, undecided, True, obstacle))
        return findings
