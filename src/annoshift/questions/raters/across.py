"""From teams' gaps against each other, and raters' within their teams, to raters' against the standard."""

import numpy as np
from scipy.special import expit, logit

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Gap


def as_array(gap: Gap) -> Floats:
    """The estimates for all cases and for the rater's own, and the bounds: what `Measure.gap` takes."""
    return np.array([gap.forward, gap.reverse, gap.low, gap.high])


def on_all_cases(gaps: list[Gap], labels: list[Floats]) -> Floats:
    """Models' gaps on each team's own cases and `labels`, as arrays whose bounds span them on all cases too.

    A gap is standardised as a constant difference of logits, with the labels scaled to run from 0 to 1.
    """
    everyone, cases = np.concatenate(labels), np.array(list(map(len, labels)))
    least, span, edge = everyone.min(), max(np.ptp(everyone), 1e-12), 0.5 / cases[:, None]
    forward, reverse, low, high = np.array(list(map(as_array, gaps))).T
    local = np.column_stack([np.clip((forward + reverse) / 2, low, high), low, high])
    theirs = (np.array([[own.mean()] for own in labels]) - least) / span
    standard = np.clip(theirs - local / span, edge, 1 - edge)
    overall = np.average(standard[:, 0], weights=cases)
    far = span * (expit(logit(overall) + logit(np.clip(theirs, edge, 1 - edge)) - logit(standard)) - overall)
    return np.column_stack(
        [local[:, 0], local[:, 0], np.minimum(far[:, 1], low), np.maximum(far[:, 2], high)]
    )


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
