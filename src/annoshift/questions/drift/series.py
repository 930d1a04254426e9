"""Each period's mean label beside the mean that its inputs predict."""

from dataclasses import dataclass

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.rules import Rules, bonferroni, total_and_parts
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.calibration import regress, spline

_LEAST_SLOPE = 0.05
_FEW_ROWS = 30  # a smaller period's own mean would hide too much of its variance


@dataclass(frozen=True, eq=False)
class Series:
    """A value for each period, of the mean label or of the rate at one boundary or class."""

    part: str | None
    rules: Rules  # stricter than the user's, for the number of dates and of series
    labels: Floats
    predicted: Floats
    residual_variance: Floats  # the sampling variance of `labels - predicted`
    predicted_variance: Floats
    most_gain: float
    spread: float = 1.0  # the SD of single labels

    def excess(self, gain: float) -> Floats:
        """The labels, less what the case mix explains.

        Inputs are a noisy view of severity, so a sicker month raises the labels by more than it raises the
        predictions. `gain` is that ratio: 1 at the gap's forward end, and `most_gain` at its reverse end.
        """
        return self.labels - gain * self.predicted

    def variance(self, gain: float) -> Floats:
        return self.residual_variance + (gain - 1) ** 2 * self.predicted_variance


def all_series(rows: Rows, score: Floats, period: Ints) -> list[Series]:
    """The mean label first if there is one, then each boundary or class that has enough cases."""
    cuts = {k: cut for k, cut in enumerate(rows.cuts) if rows.enough(cut.support_a + cut.support_b)}
    if rows.scale.yes_no:
        return [_series(rows, None, rows.rules, cut.positive, score, period) for cut in cuts.values()]
    if not rows.ordered:
        rules = bonferroni(rows.rules, len(cuts))
        return [_series(rows, cut.name, rules, cut.positive, score[:, k], period) for k, cut in cuts.items()]
    of_total, of_part = total_and_parts(rows.rules, len(cuts))
    parts = [_series(rows, cut.name, of_part, cut.positive, score, period) for cut in cuts.values()]
    return [_series(rows, None, of_total, rows.y, score, period), *parts]


def _series(
    rows: Rows, part: str | None, rules: Rules, y: Floats | Bools, score: Floats, period: Ints
) -> Series:
    fit = regress(rows.groups, spline(score, 4), y, np.ones(len(y), bool))
    sizes, weights = (
        np.bincount(period),
        np.ones(len(y)) if rows.groups.weights is None else rows.groups.weights,
    )
    totals = np.bincount(period, weights)
    patients = np.unique(rows.groups.codes * len(sizes) + period, return_inverse=True)[1]

    def mean(values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(period, weights * values) / totals)

    def variance(values: Floats, shape: Floats) -> Floats:
        """Of each period's mean. Its size is measured on all periods, with a patient's rows together."""
        centred = (
            values - np.where(sizes >= _FEW_ROWS, mean(values), np.average(values, weights=weights))[period]
        )
        sums = np.bincount(patients, weights * centred)
        size = max(sums @ sums, 1e-12 * len(y) * y.var()) / (weights**2 * shape).sum()
        return np.asarray(size * mean(weights * shape) / totals)

    (_, covariance), (_, of_labels) = np.cov(fit.fitted, y, aweights=weights)
    slope = float(covariance / of_labels)
    # A month of clear cases varies less, but a chance of next to nothing isn't to be relied on.
    shape = fit.gradient + fit.gradient.mean() / 10
    return Series(
        part,
        rules,
        mean(y),
        mean(fit.fitted),
        variance(y - fit.fitted, shape),
        variance(fit.fitted, np.ones(len(y))),
        1 / min(max(slope, _LEAST_SLOPE), 1.0),
        float(y.std()),
    )
