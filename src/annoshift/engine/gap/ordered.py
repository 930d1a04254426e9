"""The labelling gap of an ordered label, in all and at each boundary."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Gap, Part, clearest
from annoshift.core.rules import total_and_parts
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.engine.gap.bounds import Doubts, Ends, bound
from annoshift.stats.calibration import Fit, regress, spline
from annoshift.stats.influence import Stat, combine

_LEAST_SLOPE = 1e-3  # a score with no slope says nothing: the reverse end runs to what is possible


def ordered_gap(
    rows: Rows, score: Floats, case_mix: Floats | None, doubts: Doubts
) -> tuple[Gap, tuple[Part, ...]]:
    fits = [_calibrate(rows, score, case_mix, cut.positive, rows.in_a, cut.support_a) for cut in rows.cuts]
    if rows.scale.yes_no:
        return bound(_cut_ends(rows, rows.cuts[0], fits[0]), rows.rules, doubts, rows.tolerance()), ()
    testable = [cut for cut in rows.cuts if rows.enough(max(cut.support_a, cut.support_b))]
    of_total, of_part = total_and_parts(rows.rules, len(testable))
    parts = []
    for cut, fit in zip(rows.cuts, fits, strict=True):
        ends = None
        if rows.enough(cut.support_a):
            ends = _cut_ends(rows, cut, fit)
        elif rows.enough(cut.support_b):  # A hardly uses this boundary, so B's graders set the standard
            mirror = _calibrate(rows, score, case_mix, cut.positive, rows.in_b, cut.support_b)
            ends = _cut_ends(rows, cut, mirror).mirrored()
        gap = bound(ends, of_part, doubts, rows.tolerance(cut)) if ends else None
        parts.append(Part(cut.name, cut.levels, gap))
    return bound(_mean_ends(rows, score, case_mix, fits), of_total, doubts, rows.tolerance()), tuple(parts)


def erasing_offset(rows: Rows, score: Floats, total: Gap | None, parts: tuple[Part, ...]) -> float | None:
    """The offset in B's score, in SDs, that alone would make the nearer end of a found gap.

    That is the total gap if it is found, else the clearest part's. A class has a score of its own.
    """
    if total is not None and (total.found or total.withheld):
        steps = [(cut.positive, cut.step) for cut in rows.cuts if cut.step]
        return _offset(rows, score, total, rows.y, steps or [(rows.y, 1.0)])
    gap = clearest(parts)
    if gap is None or not (gap.found or gap.withheld):
        return None
    k = [part.gap for part in parts].index(gap)
    positive = rows.cuts[k].positive
    return _offset(rows, score if rows.ordered else score[:, k], gap, positive, [(positive, 1.0)])


def _offset(
    rows: Rows, score: Floats, gap: Gap, y: Floats | Bools, targets: Sequence[tuple[Floats | Bools, float]]
) -> float | None:
    """`y` is the sum of the targets, each times its step. None if 4 SDs wouldn't do."""
    z = score / math.sqrt((score[rows.in_a].var() + score[rows.in_b].var()) / 2)
    # A's mean label as a function of the score, by which either end moves when B's scores are offset.
    offsets = np.linspace(0, 4, 201) * math.copysign(1, gap.forward)
    typical = np.quantile(z[rows.in_b], np.linspace(0.0025, 0.9975, 200))
    rise, fitted = np.zeros(len(offsets)), np.zeros(len(z))
    for target, step in targets:
        fit = regress(rows.groups, z[:, None], target, rows.in_a)
        eta = fit.coefficients[0] + fit.coefficients[1] * (typical + offsets[:, None])
        rise += step * (expit(eta) if target.dtype == bool else eta).mean(axis=1)
        fitted += step * fit.fitted
    rise = np.abs(rise - rise[0])
    slope = _slope(rows, fitted, y, y, rows.in_a).value
    needed = min(abs(gap.forward), abs(gap.reverse) * slope)
    return -float(np.interp(needed, rise, offsets)) if needed <= rise[-1] else None


def _calibrate(
    rows: Rows, score: Floats, case_mix: Floats | None, target: Floats | Bools, home: Bools, support: int
) -> Fit:
    """Regress one domain's labels on the score, with as much curvature as they can pay for."""
    columns = spline(score, 2 if support < 100 else 3 if support < 500 else 4, rows.groups.weights)
    if case_mix is not None and support >= 10 * case_mix.shape[1]:
        columns = np.column_stack([columns, case_mix])
    return regress(rows.groups, columns, target, home)


def _slope(rows: Rows, fitted: Floats, y: Floats | Bools, selector: Floats | Bools, home: Bools) -> Stat:
    """How far the fitted values move for each unit that the labels do, when cases are picked by `selector`.

    The calibration's error scales this slope and the fitted values' shift alike, so it is left out of both.
    """
    slope = rows.groups.covariance(fitted, selector, home) / rows.groups.covariance(y, selector, home)
    return slope if slope.value > _LEAST_SLOPE else Stat(_LEAST_SLOPE, slope.influence)


def _cut_ends(rows: Rows, cut: Cut, fit: Fit) -> Ends:
    groups, home, away = rows.groups, fit.rows, ~fit.rows
    share = groups.mean(cut.positive, away)
    difference = share - groups.mean(cut.positive, home)
    shift = groups.difference(fit.fitted, away)
    slope = _slope(rows, fit.fitted, cut.positive, cut.positive, home)
    reverse = difference - shift / slope
    forward = share - fit.mean(away)
    least, most = _widened((share.value - 1, share.value), share)
    possible = max(least, -1.0), min(most, 1.0)
    return Ends(
        forward,
        reverse,
        difference,
        cut.rarer_share,
        residual_sd(fit),
        possible,
        unseen(cut, fit),
        _per_sd(rows.sd(fit.fitted, home), slope),
    )


def _per_sd(fitted_sd: float, slope: Stat) -> tuple[float, float]:
    return fitted_sd, fitted_sd / slope.value


def residual_sd(fit: Fit) -> float:
    """Of the labels that the fitted domain would give to the other's cases, so no gap inflates it."""
    return math.sqrt(fit.groups.average(fit.gradient, ~fit.rows))


def unseen(cut: Cut, fit: Fit) -> float:
    """A label that by chance hardly turned up shows too little variance; this is the shortfall."""
    away = ~fit.rows
    if min(cut.support_a, cut.support_b) >= 50:
        return 0.0
    residuals = (cut.positive - fit.fitted)[away]
    return max(float(fit.gradient[away].mean() - residuals.var()), 0.0) / len(residuals)


def _widened(possible: tuple[float, float], mean: Stat) -> tuple[float, float]:
    """The range that B's mean label leaves for the gap, allowing for that mean's own error."""
    return possible[0] - 3 * mean.se, possible[1] + 3 * mean.se


def _mean_ends(rows: Rows, score: Floats, case_mix: Floats | None, fits: list[Fit]) -> Ends:
    groups, y = rows.groups, rows.y
    mean_b = groups.mean(y, rows.in_b)
    if not rows.scale.discrete:
        fit = _calibrate(rows, score, case_mix, y, rows.in_a, groups.count(rows.in_a) // 2)
        fitted, expected, possible = fit.fitted, fit.mean(rows.in_b), (-float(np.ptp(y)), float(np.ptp(y)))
    else:
        steps, values = np.array([cut.step for cut in rows.cuts]), rows.scale.values
        fitted = values[0] + steps @ np.array([fit.fitted for fit in fits])
        expected = combine([fit.mean(rows.in_b) for fit in fits], steps) + values[0]
        possible = _widened((mean_b.value - values[-1], mean_b.value - values[0]), mean_b)
    # Any one-way selection on the label is a mix of selections at single boundaries, so the boundary where
    # the score sees least of it bounds them all.
    selectors = [cut.positive for cut in rows.cuts if rows.enough(cut.support_a)]
    broad = [s for s in selectors if 0.05 <= s[rows.in_a].mean() <= 0.95] or selectors
    slope = min((_slope(rows, fitted, y, s, rows.in_a) for s in [*broad, y]), key=lambda s: s.value)
    difference = groups.difference(y, rows.in_b)
    reverse = difference - groups.difference(fitted, rows.in_b) / slope
    # An unrecorded cause moves every boundary one way. For a normal label, their allowances add up to about
    # this, so a gap is no easier to claim in the mean than at a cut.
    spread = math.sqrt(math.pi / 2 * rows.sd(y - fitted, rows.in_a) * rows.sd(y, rows.in_a))
    return Ends(
        mean_b - expected,
        reverse,
        difference,
        rows.unit,
        spread,
        possible,
        per_sd=_per_sd(rows.sd(fitted, rows.in_a), slope),
    )
