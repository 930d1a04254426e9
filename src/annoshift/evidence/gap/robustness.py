"""How strong an unrecorded cause would have to be to erase a gap, measured against the user's columns.

A cause that was left out biases the gap by its effect on the label times its difference between the sites.
Cinelli and Hazlett (2020) state such a bias against the observed columns, and so does this.
"""

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Gap, Part, Robustness, clearest
from annoshift.core.held_out import Features
from annoshift.evidence.rows import Rows
from annoshift.stats.influence import TINY


def robustness(
    rows: Rows, features: Features | None, score: Floats, total: Gap | None, parts: tuple[Part, ...]
) -> Robustness | None:
    """For the total gap if it is found, else for the clearest part's. None if no gap is found."""
    gap, y = total, rows.y
    if gap is None or not gap.found:
        gap = clearest(parts)
        if gap is None or not gap.found:
            return None
        k = [part.gap for part in parts].index(gap)
        y, score = rows.cuts[k].positive * 1.0, score if rows.ordered else score[:, k]
    x, in_b, groups = score[:, None], rows.in_b, rows.groups
    names: tuple[str | None, ...] = (None,)
    if features is not None and features.names:
        x, y, in_b, names = features.values, y[features.rows], in_b[features.rows], features.names
        groups = groups.take(features.rows)
    a, b = (groups.average(x, side) for side in (~in_b, in_b))
    of_a, of_b = groups.average((x - a) ** 2, ~in_b), groups.average((x - b) ** 2, in_b)
    covariances = groups.average(x * (y - groups.average(y, ~in_b))[:, None], ~in_b)
    effects = np.abs(covariances) / np.maximum(np.sqrt(of_a), 1e-6)
    shifts = np.abs(b - a) / np.maximum(np.sqrt((of_a + of_b) / 2), TINY)
    needed = min(abs(gap.forward), abs(gap.reverse)) / max(float(effects.max()), TINY)
    return Robustness(names[effects.argmax()], needed, names[shifts.argmax()], float(shifts.max()))
