"""Each rater's gap on the cases that they share: least squares with a term for each case and each rater.

It needs no model of severity, and it is zero for raters who grade alike, however hard each one's cases are.
"""

from typing import NamedTuple

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.questions.raters.design import Design, gram

_CELLS = 2**22
_USUAL = 20  # imagined cases, so that a rater with few gets about the usual


class Gaps(NamedTuple):
    """One estimate of each rater's gap."""

    value: Floats
    variance: Floats


class SharedCases:
    """For raters who are all linked. `standard` has each one's weight in what they are compared with."""

    def __init__(self, design: Design, standard: Floats, *, named: bool = True) -> None:
        """A standard that isn't `named` is the average rater."""
        self.design, self.standard = design, standard
        self._inverse = np.linalg.inv(self._squares(np.ones(len(design.case))) + 1 / design.raters)
        self._inverse -= 1 / design.raters
        self._contrasts = self._inverse - standard @ self._inverse
        # A fit hides part of each reading's error, and all of it where one case alone links two teams.
        hidden = self._squares(self._leverage())
        self.hidden = _spread(self._contrasts, hidden)
        # An average over many raters is well known even where some of them aren't.
        known = standard if named or standard.max() == 1 else design.shared_cases / design.shared_cases.sum()
        contrasts = self._inverse - known @ self._inverse
        whole = np.diag(contrasts) - contrasts @ known
        self.freedom: Floats = np.clip(
            whole / np.maximum(_spread(contrasts, hidden), 1e-300) - 1, 1, design.freedom
        )

    def gaps(self, y: Floats, step: float) -> tuple[Gaps, Floats]:
        """The gaps, and the part of their variance that the residuals can't show.

        That part counts as if each rater had once been a `step` higher and once lower, as in Bonett and
        Price's interval for two raters. So a rater who never disagreed still gets an honest interval. Where a
        patient's cases err together, so many cases take that step at once: the design effect.
        """
        design = self.design
        value = self._contrasts @ design.rater_sum(design.within(y))
        residuals = design.within(y - value[design.rater])
        spare = len(y) - design.cases - design.raters + 1
        variance = residuals @ residuals / spare if spare > 0 else y.var()
        scores = design.by_patient(design.by_case(residuals))
        together = max((scores**2).sum() / max(residuals @ residuals, 1e-12 * y.var(), 1e-300), 1)
        unseen = max(step**2, variance) * together**2 * self.hidden
        return Gaps(
            value, _spread(self._contrasts, gram(scores, scores)) * (1 + 1 / design.freedom) + unseen
        ), unseen

    def dispute_ratio(self, y: Floats) -> Floats:
        """How much the readings of a case differ, on all cases over on each rater's."""
        design = self.design
        disputes = (design.case_sum(design.within(y) ** 2) / np.maximum(design.readers - 1, 1))[design.case]
        usual = disputes[design.shared].mean() + 1e-12
        return np.asarray(
            usual * (design.shared_cases + _USUAL) / (design.rater_sum(disputes) + _USUAL * usual)
        )

    def relative(self, variances: Floats) -> Floats:
        """What independent errors in the raters' levels add to the variances of their gaps."""
        return np.asarray(np.maximum(variances * (1 - 2 * self.standard) + self.standard**2 @ variances, 0))

    def _squares(self, weights: Floats) -> Floats:
        """X'WX, where X has each reading's indicators of the raters, less their means over its case."""
        design = self.design
        cross = gram(design.by_case(weights), design.shares)
        of_cases = design.by_case((design.case_sum(weights) / design.readers)[design.case])
        return np.diag(design.rater_sum(weights)) - cross - cross.T + gram(of_cases, design.shares)

    def _leverage(self) -> Floats:
        """Each reading's, as a share of what its case's own term leaves."""
        design, step = self.design, max(_CELLS // self.design.raters, 1)
        with_case, starts = np.empty(len(design.case)), np.r_[0, design.readers.cumsum()]
        for first in range(0, design.cases, step):
            own = slice(starts[first], starts[min(first + step, design.cases)])
            block = design.shares[first : first + step] @ self._inverse
            with_case[own] = block[design.case[own] - first, design.rater[own]]
        leverage = np.diag(self._inverse)[design.rater] - with_case - design.within(with_case)
        return np.asarray(np.clip(leverage * (1 + 1 / np.maximum(design.co_readers, 1)), 0, 1))


def _spread(contrasts: Floats, covariance: Floats) -> Floats:
    """The gaps' variances, from the covariance of the raters' sums."""
    return np.asarray(np.maximum(((contrasts @ covariance) * contrasts).sum(axis=1), 0))
