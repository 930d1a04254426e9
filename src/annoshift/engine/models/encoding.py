"""A table's columns as numbers. Nothing here looks at labels or domains, so it is safe outside the folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints

MISSING_BIN = 0
_BINS = 8
_MOST_CATEGORIES = 30  # a column's rarer categories share one indicator
_QUANTILE_ROWS = 4000
_CELLS = 2**17  # encoded at a time, in whole columns


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table as model inputs, and as bins for comparing single columns."""

    names: tuple[str, ...]
    bins: NDArray[np.int8]  # rows × names
    values: NDArray[np.float32]  # rows × features, centred, with no gaps and no constant feature
    source: Ints  # each feature's place in `names`
    measured: Bools  # the feature is a number, not an indicator

    def without(self, dropped: set[str]) -> "Encoded":
        kept = np.array([name not in dropped for name in self.names])
        features = kept[self.source]
        return Encoded(
            tuple(name for name in self.names if name not in dropped),
            self.bins[:, kept],
            self.values[:, features],
            (np.cumsum(kept) - 1)[self.source[features]],
            self.measured[features],
        )

    def features_of(self, names: tuple[str, ...]) -> Floats | None:
        chosen = np.isin(self.source, [k for k, name in enumerate(self.names) if name in names])
        return self.values[:, chosen].astype(float) if chosen.any() else None


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns sorted by name, with NaN for a gap and each category as its rank by name.

    It is a view of the domains' own arrays, which may be most of the memory in use.
    """

    names: tuple[str, ...]
    categorical: Bools
    pieces: tuple[tuple[NDArray[Any], ...], ...]  # each column's cells, domain by domain
    order: Ints | slice = field(default_factory=lambda: slice(None))
    blanks: Mapping[int, Bools] = field(default_factory=dict)  # by column: more rows that count as gaps

    @classmethod
    def stack(cls, frames: list[pd.DataFrame]) -> "Columns":
        names = sorted(frames[0].columns, key=lambda name: (str(name).casefold(), str(name)))
        categorical, pieces = [], []
        for name in names:
            columns = [frame[name] for frame in frames]
            categorical.append(not all(pd.api.types.is_numeric_dtype(column.dtype) for column in columns))
            pieces.append((_ranks(columns),) if categorical[-1] else tuple(c.to_numpy() for c in columns))
        return cls(tuple(map(str, names)), np.array(categorical, dtype=bool), tuple(pieces))

    def column(self, k: int) -> Floats:
        cells = np.concatenate(self.pieces[k], dtype=float)[self.order]
        return np.where(self.blanks[k], np.nan, cells) if k in self.blanks else cells

    def columns(self) -> Iterator[Floats]:
        return map(self.column, range(len(self.names)))

    def fingerprints(self) -> Floats:
        """A number per row, equal for equal rows, that neither row order nor a column's unit changes."""
        total, rng = np.zeros(len(self.column(0))), np.random.default_rng(0)
        for cells in self.columns():
            low, high, gaps = np.fmin.reduce(cells), np.fmax.reduce(cells), np.isnan(cells)
            if high > low or (np.isfinite(low) and gaps.any()):
                scaled = (cells - low) / (high - low if high > low else 1.0)
                scaled[gaps] = -0.37
                total += rng.uniform(1, 2) * scaled
        return total

    def encode(self) -> Encoded:
        rows = len(self.column(0))
        bins = np.zeros((rows, len(self.names)), dtype=np.int8, order="F")
        numeric = np.flatnonzero(~self.categorical)
        values = np.empty((rows, len(numeric)), dtype=np.float32, order="F")
        step = max(_CELLS // rows, 1)
        for start in range(0, len(numeric), step):
            chosen = numeric[start : start + step]
            block = np.array([self.column(k) for k in chosen]).T
            values[:, start : start + step], bins[:, chosen] = _numbers(block)
        flags: list[tuple[int, Bools]] = []
        for k in np.flatnonzero(self.categorical).tolist():
            bins[:, k] = _categories(self.column(k))
            flags += [(k, bins[:, k] == code) for code in np.setdiff1d(bins[:, k], [MISSING_BIN])]
        gappy = np.flatnonzero(bins.min(axis=0) == MISSING_BIN).tolist()
        flags += [(k, bins[:, k] == MISSING_BIN) for k in gappy]
        if flags:
            values = np.vstack([values.T, *(_indicator(flag) for _, flag in flags)]).T

        varies = values.max(axis=0, initial=-np.inf) > values.min(axis=0, initial=np.inf)
        source = np.array([*numeric, *(k for k, _ in flags)], dtype=np.intp)
        measured = np.arange(len(source)) < len(numeric)
        values = values if varies.all() else values[:, varies]
        return Encoded(self.names, bins, values, source[varies], measured[varies])


def _ranks(columns: list[pd.Series]) -> Floats:
    codes = pd.factorize(pd.concat(columns, ignore_index=True).astype(object), sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _numbers(cells: Floats) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """Standardise, with gaps at the median and wild values pulled in; and bin by quantile."""
    sample = np.sort(cells[:: max(len(cells) // _QUANTILE_ROWS, 1)], axis=0)
    last = np.maximum(np.isfinite(sample).sum(axis=0) - 1, 0)

    def quantile(q: float) -> Floats:
        return np.nan_to_num(sample[np.round(q * last).astype(int), np.arange(len(last))])

    gaps = np.isnan(cells)
    bins = np.ones_like(cells, dtype=np.int8)
    for k in range(1, _BINS):
        edge = quantile(k / _BINS)
        at_top = (edge > quantile(0)) & (edge == quantile(1))  # cells equal to such an edge go above it
        bins += cells > np.where(at_top, np.nextafter(edge, -np.inf), edge)
    bins[gaps] = MISSING_BIN

    low, high = quantile(0.025), quantile(0.975)
    reach = np.where(high > low, 1.5 * (high - low), np.inf)
    filled = np.clip(cells, low - reach, high + reach)
    filled -= quantile(0.5)
    filled[gaps] = 0.0
    filled /= np.maximum(np.abs(filled).max(axis=0), 1e-300)  # so that squares can't overflow
    filled -= filled.mean(axis=0)
    filled /= np.maximum(filled.std(axis=0), 1e-12)
    return filled.astype(np.float32), bins


def _categories(codes: Floats) -> NDArray[np.int8]:
    known = ~np.isnan(codes)
    counts = np.bincount(codes[known].astype(int))
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    bins = np.full(len(codes), MISSING_BIN, dtype=np.int8)
    bins[known] = 1 + np.minimum(rank, _MOST_CATEGORIES)[codes[known].astype(int)]
    return bins


def _indicator(flags: Bools) -> NDArray[np.float32]:
    """An even split gets SD 1. A rare flag gets less, so that the penalty holds it back."""
    return np.asarray(2 * (flags - flags.mean()), dtype=np.float32)
