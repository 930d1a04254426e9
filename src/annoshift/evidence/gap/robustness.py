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
    x, in_b = score[:, None], rows.in_b
    names: tuple[str | None, ...] = (None,)
    if features is not None and features.names:
        x, y, in_b, names = features.values, y[features.rows], in_b[features.rows], features.names
    a, b = x[~in_b], x[in_b]
    sd = np.maximum(np.sqrt((a.var(axis=0) + b.var(axis=0)) / 2), TINY)
    effects = np.abs((y[~in_b] - y[~in_b].mean()) @ a) / len(a) / np.maximum(a.std(axis=0), 1e-6)
    shifts = np.abs(b.mean(axis=0) - a.mean(axis=0)) / sd
    needed = min(abs(gap.forward), abs(gap.reverse)) / max(float(effects.max()), TINY)
    return Robustness(names[effects.argmax()], needed, names[shifts.argmax()], float(shifts.max()))
