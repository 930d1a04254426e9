"""The labelled rows, and the yes-or-no questions that every kind of label is reduced to."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.rules import Declared, Rules
from annoshift.core.scale import Scale, Split
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.labels import Shares
from annoshift.stats.influence import Groups, Stat, average


@dataclass(frozen=True, eq=False, kw_only=True)
class Cut(Counted):
    """A boundary or a class, with the rows' answers."""

    positive: Bools


class Rows(Counts[Cut]):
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
        super().__init__(scale, rules, declared)
        self.y = np.asarray(y, dtype=float)
        self.in_b = np.asarray(in_b, dtype=bool)
        self.in_a = ~self.in_b
        codes = groups if np.bincount(groups).all() else np.unique(groups, return_inverse=True)[1]
        self.groups = Groups(codes, weights=weights)

    @cached_property
    def cuts(self) -> list[Cut]:  # type: ignore[override]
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

    @cached_property
    def label_sd(self) -> float:  # type: ignore[override]
        return self.sd(self.y, np.ones(len(self.y), dtype=bool))

    @cached_property
    def label_range(self) -> tuple[float, float]:  # type: ignore[override]
        values = self.scale.values or (float(self.y.min()), float(self.y.max()))
        return values[0], values[-1]

    def sd(self, values: Floats, rows: Bools) -> float:
        return math.sqrt(self.groups.average((values - self.groups.average(values, rows)) ** 2, rows))

    def shares(self, side: Bools) -> Shares:
        groups = self.groups
        levels = (groups.mean(self.y == value, side) for value in self.scale.values)
        cuts = (groups.mean(cut.positive, side) for cut in self.cuts)
        return Shares(groups.count(side), groups.mean(self.y, side), levels, cuts)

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
