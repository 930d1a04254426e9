"""The labelled rows, and the yes-or-no questions that every kind of label is reduced to."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.rules import Declared, Rules
from annoshift.core.scale import Scale, Split
from annoshift.stats.influence import Groups, Stat, average


@dataclass(frozen=True, eq=False, kw_only=True)
class Cut(Split):
    """A boundary between grades, a quartile of a continuous label or one class, with the rows' answers."""

    positive: Bools
    support_a: int  # groups on the rarer side, in A
    support_b: int
    rarer_share: float  # of both domains' cases


class Rows:
    """Labels, domains and groups of A and B stacked, with the rules to judge them by."""

    def __init__(
        self,
        scale: Scale,
        y: Floats,
        in_b: Bools,
        groups: Ints,
        rules: Rules,
        declared: Declared | None = None,
        weights: Floats | None = None,  # a survey's, with a mean of 1 in each domain
    ) -> None:
        self.scale = scale
        self.y = np.asarray(y, dtype=float)
        self.in_b = np.asarray(in_b, dtype=bool)
        self.in_a = ~self.in_b
        codes = groups if np.bincount(groups).all() else np.unique(groups, return_inverse=True)[1]
        self.groups = Groups(codes, weights=weights)
        self.rules, self.declared = rules, declared or Declared()
        self.ordered = scale.ordered

    @cached_property
    def cuts(self) -> list[Cut]:
        return list(map(self._cut, self.scale.splits(self.y)))

    def _cut(self, split: Split) -> Cut:
        positive = split.holds(self.y)
        a, b = (
            min(self.groups.count(side & positive), self.groups.count(side & ~positive))
            for side in (self.in_a, self.in_b)
        )
        share = float(np.average(positive, weights=self.groups.weights))
        return Cut(
            **vars(split), positive=positive, support_a=a, support_b=b, rarer_share=min(share, 1 - share)
        )

    def enough(self, support: int) -> bool:
        return support >= max(self.rules.min_class_rows, 2)

    @cached_property
    def common_cuts(self) -> list[Cut]:
        """The cuts with enough cases on both sides, in both domains."""
        return [cut for cut in self.cuts if self.enough(min(cut.support_a, cut.support_b))]

    @cached_property
    def unit(self) -> float:
        """The r that margins on the mean label are multiples of."""
        if self.scale.yes_no:
            return self.cuts[0].rarer_share
        return self.sd(self.y, np.ones(len(self.y), dtype=bool))

    def sd(self, values: Floats, rows: Bools) -> float:
        return math.sqrt(self.groups.average((values - self.groups.average(values, rows)) ** 2, rows))

    def tolerance(self, cut: Cut | None = None) -> float:
        """The largest gap that doesn't matter: in all, or at one cut.

        The user's tolerance is in the label's unit, so it holds for a class but not for a boundary's rate.
        """
        if self.declared.tolerance is not None and (cut is None or not self.ordered):
            return self.declared.tolerance
        return self.rules.no_shift_margin * (self.unit if cut is None else cut.rarer_share)

    @cached_property
    def balance(self) -> Floats:
        """Weights that give each side as much as the smaller one has."""
        a, b = self.in_a.sum(), self.in_b.sum()
        even = np.where(self.in_b, min(a, b) / b, min(a, b) / a)
        return even if self.groups.weights is None else even * self.groups.weights

    def auroc(self, score: Floats, side: Bools) -> Stat | None:
        """How well a score ranks one side's labels: the mean AUROC over the cuts, rare ones left out."""
        support = [cut.support_b if (side & self.in_b).any() else cut.support_a for cut in self.cuts]
        least = max(1, min(self.rules.min_class_rows, max(support, default=0)))
        kept = {k: cut.positive for k, cut in enumerate(self.cuts) if support[k] >= least}
        if not kept:
            return None
        if self.ordered:
            return self.groups.mean_auroc(score, list(kept.values()), side)
        return average([self.groups.mean_auroc(score[:, k], [yes], side) for k, yes in kept.items()])
