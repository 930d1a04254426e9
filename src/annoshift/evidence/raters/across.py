"""From teams' gaps against each other, and raters' within their teams, to raters' against the standard."""

import numpy as np
from scipy.special import expit, logit

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Gap


def as_array(gap: Gap) -> Floats:
    """The estimates for all cases and for the rater's own, and the bounds: what `Measure.gap` takes."""
    return np.array([gap.forward, gap.reverse, gap.low, gap.high])


def on_all_cases(gap: Gap, own: Floats, everyone: Floats) -> Floats:
    """A model's gap on a team's cases, whose labels are `own`, with bounds that span it on all cases too.

    It is carried there as a constant difference of logits, with the labels scaled to run from 0 to 1.
    """
    least, span = everyone.min(), np.ptp(everyone)
    middle = min(max((gap.forward + gap.reverse) / 2, gap.low), gap.high)
    local, edge = np.array([middle, gap.low, gap.high]), 0.5 / len(own)
    theirs, overall = (own.mean() - least) / span, (everyone.mean() - least) / span
    first, second = (logit(np.clip(share, edge, 1 - edge)) for share in (theirs, theirs - local / span))
    far = span * (expit(logit(overall) + first - second) - overall)
    return np.array([middle, middle, min(far[1], gap.low), max(far[2], gap.high)])


def against_average(gaps: Floats, cases: Floats, raters: Floats) -> Floats:
    """Each team's gap against the average rater, from those against the other teams pooled.

    `gaps` has a row for each team, as in `as_array`. A pool weighs teams by their `cases`, and the average
    rater by their `raters`, so a little of the other teams' gaps makes up the difference.
    """
    pooled, average = cases / cases.sum(), raters / raters.sum()
    others = (np.outer((1 - average) / (1 - pooled), pooled) - average) * (1 - pooled)
    np.fill_diagonal(others, 0)
    reach = np.sqrt(others**2 @ ((gaps[:, 3] - gaps[:, 2]) / 2) ** 2)
    centres = np.column_stack([gaps[:, :2], *[gaps[:, 2:].mean(axis=1)] * 2])
    return np.asarray((1 - average)[:, None] * gaps + others @ centres + np.outer(reach, [0, 0, -1, 1]))
