"""The ends of an ordered label's gap, in all and at each boundary."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Evidence, Gap
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.engine.gap.bounds import Ends, room, to_erase
from annoshift.stats.calibration import Fit, regress, spline
from annoshift.stats.influence import Stat, combine

_LEAST_SLOPE = 1e-3  # a score with no slope says nothing: the reverse end runs to what is possible


def ordered_ends(rows: Rows, score: Floats, case_mix: Floats | None) -> tuple[Ends, Iterator[Ends | None]]:
    """The total's, and each boundary's unless there is only one."""
    fits = [_calibrate(rows, score, case_mix, cut.positive, rows.in_a, cut.support_a) for cut in rows.cuts]
    if rows.scale.yes_no:
        return _cut_ends(rows, rows.cuts[0], fits[0]), iter(())

    def at(cut: Cut, fit: Fit) -> Ends | None:
        if rows.enough(cut.support_a):
            return _cut_ends(rows, cut, fit)
        if rows.enough(cut.support_b):  # A hardly uses this boundary, so B's graders set the standard
            mirror = _calibrate(rows, score, case_mix, cut.positive, rows.in_b, cut.support_b)
            return _cut_ends(rows, cut, mirror).mirrored()
        return None

    return _mean_ends(rows, score, case_mix, fits), map(at, rows.cuts, fits)


def erasing_offset(rows: Rows, score: Floats, evidence: Evidence) -> float | None:
    """The offset in B's score, in SDs, that alone would make the nearer end of a found gap."""
    gap, k = to_erase(evidence)
    if gap is None:
        return None
    if k is None:
        steps = [(cut.positive, cut.step) for cut in rows.cuts if cut.step]
        return _offset(rows, score, gap, rows.y, steps or [(rows.y, 1.0)])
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
    slope = fitted_slope(rows, fitted, y, y, rows.in_a).value
    needed = min(abs(gap.forward), abs(gap.reverse) * slope)
    return -float(np.interp(needed, rise, offsets)) if needed <= rise[-1] else None


def knots_for(support: int) -> int:
    """As much curvature as so many cases on the rarer side can pay for."""
    return 2 if support < 100 else 3 if support < 500 else 4


def _calibrate(
    rows: Rows, score: Floats, case_mix: Floats | None, target: Floats | Bools, home: Bools, support: int
) -> Fit:
    """Regress one domain's labels on the score."""
    columns = spline(score, knots_for(support), rows.groups.weights)
    if case_mix is not None and support >= 10 * case_mix.shape[1]:
        columns = np.column_stack([columns, case_mix])
    return regress(rows.groups, columns, target, home)


def fitted_slope(
    rows: Rows, fitted: Floats, y: Floats | Bools, selector: Floats | Bools, home: Bools
) -> Stat:
    """How far the fitted values move for each unit that the labels do, when cases are picked by `selector`.

    The calibration's error scales this slope and the fitted values' shift alike, so it is left out of both.
    """
    slope = rows.groups.covariance(fitted, selector, home) / rows.groups.covariance(y, selector, home)
    return slope if slope.value > _LEAST_SLOPE else Stat(_LEAST_SLOPE, slope.influence)


def mean_slope(rows: Rows, fitted: Floats) -> Stat:
    """The slope for A's mean label.

    Any one-way selection on the label is a mix of selections at single boundaries, so the boundary where the
    score sees least of it bounds them all.
    """
    selectors = [cut.positive for cut in rows.cuts if rows.enough(cut.support_a)]
    broad = [s for s in selectors if 0.05 <= s[rows.in_a].mean() <= 0.95] or selectors
    return min(
        (fitted_slope(rows, fitted, rows.y, s, rows.in_a) for s in [*broad, rows.y]), key=lambda s: s.value
    )


def _cut_ends(rows: Rows, cut: Cut, fit: Fit) -> Ends:
    groups, home, away = rows.groups, fit.rows, ~fit.rows
    share = groups.mean(cut.positive, away)
    slope = fitted_slope(rows, fit.fitted, cut.positive, cut.positive, home)
    return Ends.of(
        groups.mean(cut.positive, home),
        share,
        fit.mean(away),
        groups.difference(fit.fitted, away) / slope,
        cut.rarer_share,
        residual_sd(fit),
        room(share, 0.0, 1.0),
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


def mean_residual_sd(residual_sd: float, label_sd: float) -> float:
    """The allowance's unit for a mean label.

    An unrecorded cause moves every boundary one way. For a normal label, their allowances add up to about
    this, so a gap is no easier to claim in the mean than at a cut.
    """
    return math.sqrt(math.pi / 2 * residual_sd * label_sd)


def _mean_ends(rows: Rows, score: Floats, case_mix: Floats | None, fits: list[Fit]) -> Ends:
    groups, y = rows.groups, rows.y
    mean_b = groups.mean(y, rows.in_b)
    if not rows.scale.discrete:
        fit = _calibrate(rows, score, case_mix, y, rows.in_a, groups.count(rows.in_a) // 2)
        fitted, expected = fit.fitted, fit.mean(rows.in_b)
    else:
        steps, lowest = np.array([cut.step for cut in rows.cuts]), rows.scale.values[0]
        fitted = lowest + steps @ np.array([fit.fitted for fit in fits])
        expected = combine([fit.mean(rows.in_b) for fit in fits], steps) + lowest
    slope, (least, most) = mean_slope(rows, fitted), rows.label_range
    return Ends.of(
        groups.mean(y, rows.in_a),
        mean_b,
        expected,
        groups.difference(fitted, rows.in_b) / slope,
        rows.unit,
        mean_residual_sd(rows.sd(y - fitted, rows.in_a), rows.sd(y, rows.in_a)),
        room(mean_b, least, most) if rows.scale.discrete else (least - most, most - least),
        0.0,
        _per_sd(rows.sd(fitted, rows.in_a), slope),
    )
