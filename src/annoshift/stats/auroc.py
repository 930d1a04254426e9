"""The plain AUROC by which training is watched. The evidence has the one with a sampling error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.core.domain import Floats


def auroc(y: NDArray[Any], scores: Floats) -> float:
    """The chance that a positive outranks a negative, ties counting half."""
    negatives, positives = np.sort(scores[y == 0]), scores[y == 1]
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))
