"""A working model of which cases another grader would label differently.

B's labels are taken as cuts of a normal severity, and another grader as other cuts of it. The score only
ranks B's cases among themselves, so an offset in B's inputs changes nothing here.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from annoshift.core.arrays import Floats, Ints

FAR = 6.0  # a cut that no case lies beyond
_MOST_CORRELATION = 0.97


def _normal_scores(score: Floats | None, rows: int) -> Floats:
    return (
        np.zeros(rows)
        if score is None
        else np.asarray(ndtri(pd.Series(score).rank().to_numpy() / (rows + 1)))
    )


def cuts_for(shares_above: Floats) -> Floats:
    return np.asarray(np.clip(-ndtri(np.clip(shares_above, 0, 1)), -FAR, FAR))


class Latent:
    """`level` numbers each case's label from 0, among `levels` of them."""

    def __init__(self, level: Ints, levels: int, score: Floats | None) -> None:
        self.level = level
        shares = np.bincount(level, minlength=levels) / len(level)
        self.shares_above: Floats = 1 - shares.cumsum()[:-1]
        self.cuts = cuts_for(self.shares_above)
        edges = np.r_[-np.inf, self.cuts, np.inf]
        typical = -np.diff(np.exp(-(edges**2) / 2))[level] / shares[level]
        z = _normal_scores(score, len(level))
        spread = float(typical.var())
        slope = float(np.mean((typical - typical.mean()) * z)) / spread if spread > 1e-9 else 0.0
        correlation = np.clip(slope * np.sqrt(2 * np.pi), -_MOST_CORRELATION, _MOST_CORRELATION)
        self.seen: Floats = correlation * z  # the severity that the score suggests
        self._sd = float(np.sqrt(1 - correlation**2))
        self._low, self._high = ((edges[at] - self.seen) / self._sd for at in (level, level + 1))
        self._side = np.where(self._low > 0, -1.0, 1.0)  # the tail in which `ndtr` keeps its precision
        self._top = ndtr(self._side * self._high)
        self._mass = self._side * (self._top - ndtr(self._side * self._low))

    def above(self, cut: float) -> Floats:
        """Each case's chance of lying above a cut, given its label and its score."""
        at = (cut - self.seen) / self._sd
        inside = self._side * (self._top - ndtr(self._side * at)) / np.maximum(self._mass, 1e-300)
        return np.where(at <= self._low, 1.0, np.where(at >= self._high, 0.0, np.clip(inside, 0, 1)))

    def sample(self, rows: Ints, times: int, rng: np.random.Generator) -> Floats:
        """Severities that these cases may have: a row of them for each of `times`."""
        from scipy.stats import truncnorm  # slow to load

        own = truncnorm.ppf(rng.random((times, len(rows))), self._low[rows], self._high[rows])
        return np.asarray(self.seen[rows] + self._sd * own)
