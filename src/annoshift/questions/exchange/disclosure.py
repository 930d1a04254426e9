"""What keeps one patient from showing in a site's totals, whatever model they are computed under.

Two steps do that. `top_coded` leaves no value that sets fewer than five patients apart. `Blur` then adds
noise that is larger than any one patient's part in a mean, so that none shows by subtraction either.
"""

from __future__ import annotations

import hashlib
import math

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.questions.exchange.records import Blurred
from annoshift.stats.influence import TINY, Groups

LEAST_IN_CELL = 5  # patients
LEAST_PATIENTS = 30  # at a site
PATIENTS_A_PARAMETER = 3
NOISE = 2.0  # its SD, in multiples of the most that one patient can move a mean
_LEAST_STEP = 1e-25  # a mean that one patient moves by less is cut off far above that


def top_coded(values: Floats, groups: Groups, slack: float = 0.25) -> Floats:
    """Pulled in to the range of the fifth lowest to the fifth highest patient, plus `slack` times that range.

    So the furthest patients' values are lost, and a value that only four have is like the rest. With too few
    values for that, all are NaN.
    """
    high, low = _fifth_highest(values, groups), -_fifth_highest(-values, groups)
    if not low <= high:
        return np.full(len(values), np.nan)
    return np.clip(values, low - slack * (high - low), high + slack * (high - low))


def _fifth_highest(values: Floats, groups: Groups) -> float:
    if groups.size < len(values):
        highest = np.full(groups.size, np.nan)
        np.fmax.at(highest, groups.codes, values)
        values = highest
    known = values[~np.isnan(values)]
    if len(known) < 2 * LEAST_IN_CELL:
        return math.nan
    return float(np.partition(known, -LEAST_IN_CELL)[-LEAST_IN_CELL])


def common(codes: Ints, size: int, groups: Groups) -> Bools:
    """Whether enough patients have each of so many codes. A code of −1 is none."""
    known = codes >= 0
    if groups.size < len(codes):
        return (
            np.bincount(np.unique((groups.codes * size + codes)[known]) % size, minlength=size)
            >= LEAST_IN_CELL
        )
    return np.bincount(codes[known], minlength=size) >= LEAST_IN_CELL


def within_quota(groups: Groups, keys: Floats | Ints) -> Bools:
    """The rows to keep, so that no patient has so many that they would stand out. The lowest keys stay."""
    sizes = np.bincount(groups.codes)
    usual = max(np.quantile(sizes, 0.95), 2 * sizes.mean())
    quota = min(np.sort(sizes)[-LEAST_IN_CELL], math.ceil(usual))
    kept = np.ones(len(keys), bool)
    if sizes.max() > quota:
        order = np.lexsort((keys, groups.codes))
        kept[order] = np.arange(len(keys)) - (sizes.cumsum() - sizes)[groups.codes[order]] < quota
    return kept


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def rounded_for(value: float, step: float) -> float:
    """With no more decimals than show a difference of one `step`."""
    if step < _LEAST_STEP:
        return significant(round(float(value), 12), 3)
    return round(float(value), -math.floor(math.log10(step))) + 0.0


def triangle(influences: Floats, digits: int) -> list[list[float]]:
    """The lower triangle of a root of the covariance of estimates with these influences, a row each."""
    errors = np.linalg.norm(influences, axis=1)
    directions = influences / np.maximum(errors, TINY)[:, None]
    # From the covariance alone, so that an estimate which follows from the others shows no patient's part.
    root = np.linalg.cholesky(directions @ directions.T + 1e-10 * np.eye(len(errors))) * errors[:, None]
    steps = errors * 10.0 ** (1 - digits)
    return [[rounded_for(value, steps[k]) for value in row[: k + 1]] for k, row in enumerate(root)]


class Blur:
    """Means with noise. It follows from the site's own rows, so only the site can know it.

    Running the command again gives the same noise, which therefore can't be averaged away.
    """

    def __init__(self, groups: Groups, secret: bytes, purpose: str) -> None:
        self.rng = np.random.default_rng(list(hashlib.sha256(secret + purpose.encode()).digest()))
        self.rows, self.most_rows = len(groups.codes), int(np.bincount(groups.codes).max())

    def mean(self, values: Floats, reach: float | None = None, strength: float = 1.0) -> Blurred:
        """`reach` is how far one row's value could differ; by default, the values' range."""
        return self.of(float(values.mean()), float(np.ptp(values) if reach is None else reach), strength)

    def of(self, mean: float, reach: float, strength: float = 1.0, rows: int | None = None) -> Blurred:
        """With a `strength` of 0, the mean is only rounded."""
        one_patient = reach * self.most_rows / (rows or self.rows)
        if not strength or one_patient < _LEAST_STEP:
            return rounded_for(mean, one_patient), 0.0
        # In steps of √2, since its size says how far the values range.
        noise = significant(2 ** (round(2 * math.log2(NOISE * strength * one_patient)) / 2), 2)
        return rounded_for(self.rng.normal(mean, noise), noise), noise

    def counts(self, counts: Ints) -> list[list[int]]:
        """A table of rows, as multiples of five."""
        noisy = np.maximum(self.rng.normal(counts, NOISE * self.most_rows), 0)
        return list((LEAST_IN_CELL * np.rint(noisy / LEAST_IN_CELL)).astype(int).tolist())
