"""How much many sites' gaps scatter beyond chance: over-dispersion, as in funnel plots (Spiegelhalter, 2005).

The scatter shows directly what unrecorded causes do to the labels, as long as most sites grade alike.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from annoshift.core.evidence import Gap, Scatter

LEAST_SITES = 5
_MEDIAN_Z = float(ndtri(0.75))  # of a normal's absolute value
_BEYOND_CHANCE = 1.0  # the median distance, in standard errors, from which the sites count as scattered


def scatter_of(gaps: Mapping[str, Gap | None], *, has_reference: bool) -> Scatter | None:
    """From the median distance to the median site, which a minority that grades differently can't inflate.

    None for too few sites. The reference is one of them, with a gap of 0.
    """
    known = {name: (gap, gap.model) for name, gap in gaps.items() if gap and gap.model}
    if len(known) + has_reference < LEAST_SITES:
        return None
    errors = [model.error for _, model in known.values()]
    # Case mix puts a gap anywhere between its two ends, and a rival reading may put it at zero. Only the
    # distance beyond those is scatter.
    ends = [[gap.forward, gap.reverse, 0.0 if gap.withheld else gap.forward] for gap, _ in known.values()]
    low, high = np.sort(ends + [[0.0] * 3] * has_reference)[:, [0, -1]].T
    centre = float(np.median([low, high]))
    distances = np.abs(np.clip(centre, low, high) - centre)
    variances = np.square(errors + [np.median(errors)] * has_reference) + 1e-18

    def median_z(sd: float) -> float:
        return float(np.median(distances / np.sqrt(variances + sd**2)))

    sd = 0.0
    if median_z(0.0) > _BEYOND_CHANCE:
        sd = brentq(lambda sd: median_z(sd) - _MEDIAN_Z, 0, 2 * distances.max())
    # Against a reference, a gap holds the unrecorded causes of two sites.
    points = {name: (gap.forward, model.error) for name, (gap, model) in known.items()}
    return Scatter(sd * math.sqrt(1 + has_reference), points)
