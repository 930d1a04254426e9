"""What `pool` finds, as plain records. Every difference is of losses, so under zero is better."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from annoshift.core.domain import Guess
from annoshift.core.evidence import Estimate
from annoshift.core.result import DomainSize
from annoshift.core.scale import Scale

RECIPES = ("a_only", "pooled", "site_term", "weighted", "aligned")
DEFAULT = "site_term"
NEGLIGIBLE = 0.01  # of the loss of A alone

Effect = Literal["helps", "harms", "negligible", "undecided"]


@dataclass(frozen=True)
class Score:
    """How one recipe did on the held-out cases of A."""

    loss: Estimate  # the Brier score; for grades and continuous labels, the mean squared error
    difference: Estimate  # from A alone
    against_best: Estimate
    auroc: Estimate | None  # the mean over boundaries or classes
    calibration_offset: Estimate  # the mean prediction minus the mean label; of classes, the furthest off
    calibration_slope: Estimate | None  # under 1 where the predictions are too extreme


@dataclass(frozen=True)
class Worth:
    """How many more cases of A would lower the loss as much as B does. None is past the curve's reach."""

    cases: int | None
    low: int
    high: int | None


@dataclass(frozen=True)
class Point:
    """The loss of A alone, trained on so many cases."""

    cases: int
    loss: float


@dataclass(frozen=True)
class Comparison:
    """The recipes' scores, and the one to use. Users get it as an `annoshift.Pool`."""

    best: str
    recipes: Mapping[str, Score] = field(repr=False)
    with_b: str  # the recipe to use if B is used at all, which `effect` and `worth` are about
    worth: Worth | None  # None where the learning curve isn't shown to fall
    curve: tuple[Point, ...] = field(repr=False)
    a: DomainSize
    others: tuple[DomainSize, ...]
    scale: Scale
    folds: int  # that were held out in turn
    held_out: int  # cases of A that were scored
    folds_aligned: int  # those in which aligning changed a label
    confidence_level: float
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def effect(self) -> Effect:
        """What training on B does for A."""
        change, small = self.recipes[self.with_b].difference, NEGLIGIBLE * self.recipes["a_only"].loss.value
        if change.low > 0 and change.high > small:
            return "harms"
        return "negligible" if -change.low <= small else "helps" if change.high < 0 else "undecided"

    @property
    def undecided(self) -> bool:
        return self.effect == "undecided"

    @property
    def tied(self) -> tuple[str, ...]:
        """The other recipes that can't be told from the best."""
        others = ((name, own.against_best) for name, own in self.recipes.items() if name != self.best)
        return tuple(name for name, change in others if change.low <= 0 <= change.high)
