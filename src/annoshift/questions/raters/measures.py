"""What is asked of every rater: their mean label, and their rate at each boundary or class."""

from dataclasses import dataclass

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Gap, Part
from annoshift.core.rules import Declared, Rules, bonferroni, total_and_parts
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.engine.gap.bounds import direction
from annoshift.questions.raters.records import Ratings, Standing


@dataclass(frozen=True, eq=False)
class Measure:
    """One number for each rating, whose mean the raters are compared by."""

    cut: Cut | None  # None for the label itself
    values: Floats | Bools
    step: float  # the least by which two values differ; 0 for a continuous label that is no count
    span: float  # the most
    rules: Rules  # stricter than the user's, for the number of raters and of measures
    margin: float
    tolerance: float

    @property
    def name(self) -> str | None:
        return self.cut.name if self.cut else None

    def gap(self, value: float, own: float, low: float, high: float) -> Gap:
        """From the estimates for all cases and for the rater's own, and the bounds."""
        value, own, low, high = (min(max(float(x), -self.span), self.span) for x in (value, own, low, high))
        return Gap(value, own, low, high, direction(low, high, abs(value), self.margin), self.tolerance)


class Measures:
    """`rules` already allow for the number of raters."""

    def __init__(self, ratings: Ratings, rules: Rules, declared: Declared) -> None:
        scale, y = ratings.scale, ratings.y
        self.rules = rules
        self.rows = rows = Rows(
            scale, y, np.zeros(len(y), bool), ratings.patient[ratings.case], rules, declared
        )
        self.cuts = rows.cuts if scale.discrete and not scale.yes_no else []
        common = [cut for cut in self.cuts if rows.enough(cut.support_a)]
        of_total, of_part = total_and_parts(rules, len(common))
        self.each: list[Measure] = []
        if scale.ordered:
            step = min((cut.step for cut in rows.cuts), default=0.0) or float(np.all(y % 1 == 0))
            margin = rules.gap_margin * rows.unit
            span = max(float(np.ptp(scale.values or y)), step)
            self.each.append(Measure(None, y, step, span, of_total, margin, rows.tolerance()))
        else:
            of_part = bonferroni(rules, len(common))
        for cut in common:
            margin = rules.gap_margin * cut.rarer_share
            self.each.append(Measure(cut, cut.positive, 1.0, 1.0, of_part, margin, rows.tolerance(cut)))

    def standing(self, gaps: list[Gap | None]) -> Standing | None:
        """From a gap for each measure. None if that gives no last word."""
        by_cut = {own.name: gap for own, gap in zip(self.each, gaps, strict=True)}
        parts = tuple(Part(cut.name, cut.levels, by_cut.get(cut.name)) for cut in self.cuts)
        found = Standing(by_cut.get(None), parts)
        return found if (found.total if self.rows.ordered else found.gap) else None
