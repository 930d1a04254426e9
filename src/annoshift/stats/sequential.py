"""Critical values for a sample that is looked at after each batch, so that all looks share one error rate.

This is Lan and DeMets's alpha spending (Biometrika, 1983). Nobody fixes the number of batches in advance, so
each look spends a part of what is left, and some always remains.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from annoshift.core.arrays import Floats

_FIRST_SHARE = 0.72  # of the error rate, for the first look: most users read one batch
_PILOT = 25.0  # a first look with less information than this spends less, and leaves more for the next
_LEAST_GROWTH = 1.02  # a look that adds less than this is taken together with the next
_GRID, _MOST_Z = 401, 8.0


@dataclass(frozen=True)
class Looks:
    """The information at each look so far: any number that grows as one over the estimate's variance."""

    information: tuple[float, ...]
    filled: float = 1.0  # the share of the last batch that has been read

    def then(self, information: float) -> "Looks":
        """After one more batch, read in full."""
        return Looks((*self.information, information))

    def critical(self, confidence_level: float) -> float:
        """The z for the last look's two-sided interval.

        Earlier peeks at a half-filled sheet leave no trace, so such a look gets O'Brien and Fleming's
        stricter value, under which peeking costs little.
        """
        return _boundary(self.information, 1 - confidence_level) / math.sqrt(self.filled)


def spent(information: float, first: float) -> float:
    """The share of the error rate that all looks up to this one may spend."""
    time = information / max(first, _PILOT)
    return _FIRST_SHARE * time if time <= 1 else 1 - (1 - _FIRST_SHARE) / time**1.5


@lru_cache(maxsize=1024)
def _boundary(information: tuple[float, ...], alpha: float) -> float:
    """Follows the density of the running sum over the paths that no earlier look has stopped."""
    following = [*information[1:], math.inf]
    looks = [now for now, later in zip(information, following, strict=True) if later > _LEAST_GROWTH * now]
    sums, mass, before, z = np.zeros(1), np.ones(1), 0.0, _MOST_Z
    for now in looks:
        step, allowed = math.sqrt(now - before), alpha * (spent(now, looks[0]) - spent(before, looks[0]))
        given = math.sqrt(now) / step, sums / step, mass, allowed
        z = brentq(_excess, 0, _MOST_Z, given, xtol=1e-6) if _excess(_MOST_Z, *given) < 0 else _MOST_Z
        edges = np.linspace(-z, z, _GRID + 1) * math.sqrt(now)
        mass = np.diff(ndtr((edges[:, None] - sums) / step) @ mass)
        sums, before = (edges[1:] + edges[:-1]) / 2, now
    return float(z)


def _excess(z: float, scale: float, sums: Floats, mass: Floats, allowed: float) -> float:
    """The chance of crossing ±z at this look, beyond what it may spend."""
    return float(2 * mass @ ndtr(sums - z * scale) - allowed)
