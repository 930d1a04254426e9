"""How common each label is in two domains, and what the rules make of that. No row is needed for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from annoshift.core.rules import Declared, Rules, bonferroni, total_and_parts
from annoshift.core.scale import Scale, Split


@dataclass(frozen=True, eq=False, kw_only=True)
class Counted(Split):
    """A boundary between grades, a quartile of a continuous label or one class, with its counts."""

    support_a: int  # groups on the rarer side, in A
    support_b: int
    rarer_share: float  # of both domains' cases


AnyCut = TypeVar("AnyCut", bound=Counted, covariant=True)


class Counts(Generic[AnyCut]):
    """A subclass gives the first three attributes, from rows or from the sites' summaries."""

    cuts: Sequence[AnyCut]
    label_sd: float  # over both domains
    label_range: tuple[float, float]  # that of the scale, or of a continuous label's values

    def __init__(self, scale: Scale, rules: Rules, declared: Declared | None = None) -> None:
        self.scale, self.ordered = scale, scale.ordered
        self.rules, self.declared = rules, declared or Declared()

    def enough(self, support: int) -> bool:
        return support >= max(self.rules.min_class_rows, 2)

    @cached_property
    def common_cuts(self) -> list[AnyCut]:
        """The cuts with enough cases on both sides, in both domains."""
        return [cut for cut in self.cuts if self.enough(min(cut.support_a, cut.support_b))]

    @cached_property
    def used(self) -> list[int]:
        """The places of the cuts with enough cases on both sides, in either domain."""
        return [k for k, cut in enumerate(self.cuts) if self.enough(max(cut.support_a, cut.support_b))]

    @property
    def unit(self) -> float:
        """The r that margins on the mean label are multiples of."""
        return self.cuts[0].rarer_share if self.scale.yes_no else self.label_sd

    def tolerance(self, cut: Counted | None = None) -> float:
        """The largest gap that doesn't matter: in all, or at one cut.

        The user's tolerance is in the label's unit, so it holds for a class but not for a boundary's rate.
        """
        if self.declared.tolerance is not None and (cut is None or not self.ordered):
            return self.declared.tolerance
        return self.rules.no_shift_margin * (self.unit if cut is None else cut.rarer_share)

    def shared_error_rate(self, parts: int) -> tuple[Rules, Rules]:
        """The rules for the total gap, and for each of so many boundaries or classes."""
        if self.ordered:
            return total_and_parts(self.rules, parts)
        return self.rules, bonferroni(self.rules, parts)
