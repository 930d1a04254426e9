"""A table's columns as numbers. Nothing here looks at labels or domains, so it is safe outside the folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.domain import Bools, Floats, Ints

MISSING_BIN = 0
_BINS = 8
_MOST_CATEGORIES = 30  # a column's rarer categories share one indicator
_QUANTILE_ROWS = 4000
_BLOCK = 128  # columns at a time, to bound the memory of wide tables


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
class Table:
    """Columns sorted by name, with NaN for a gap and each category as its rank by name."""

    names: tuple[str, ...]
    cells: Floats
    categorical: Bools

    @classmethod
    def stack(cls, frames: list[pd.DataFrame]) -> "Table":
        frame = pd.concat(frames, ignore_index=True)
        frame = frame[sorted(frame.columns, key=lambda name: (str(name).casefold(), str(name)))]
        categorical = np.array(
            [not pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes], dtype=bool
        )
        for name in frame.columns[categorical]:
            codes = pd.factorize(frame[name].astype(object), sort=True)[0]
            frame[name] = np.where(codes < 0, np.nan, codes)
        return cls(tuple(map(str, frame.columns)), frame.to_numpy(dtype=float), categorical)

    def with_cells(self, cells: Floats) -> "Table":
        return Table(self.names, cells, self.categorical)

    def fingerprints(self) -> Floats:
        """A number per row, equal for equal rows, that neither row order nor a column's unit changes."""
        low, high = np.fmin.reduce(self.cells), np.fmax.reduce(self.cells)
        span = np.where(high > low, high - low, 1.0)
        varying = np.flatnonzero((high > low) | (np.isfinite(low) & np.isnan(self.cells).any(axis=0)))
        total = np.zeros(len(self.cells))
        for k, weight in zip(varying, np.random.default_rng(0).uniform(1, 2, len(varying)), strict=True):
            scaled = (self.cells[:, k] - low[k]) / span[k]
            total += weight * np.where(np.isnan(scaled), -0.37, scaled)
        return total

    def encode(self) -> Encoded:
        bins = np.zeros(self.cells.shape, dtype=np.int8, order="F")
        blocks: list[tuple[NDArray[np.float32], Ints, bool]] = []
        numeric = np.flatnonzero(~self.categorical)
        for start in range(0, len(numeric), _BLOCK):
            chosen = numeric[start : start + _BLOCK]
            values, bins[:, chosen] = _numbers(self.cells[:, chosen])
            blocks.append((values, chosen, True))
        for k in np.flatnonzero(self.categorical):
            bins[:, k] = _categories(self.cells[:, k])
            present = np.setdiff1d(bins[:, k], [MISSING_BIN])
            blocks.append((_indicators(bins[:, [k]] == present), np.full(len(present), k), False))
        gappy = np.flatnonzero((bins == MISSING_BIN).any(axis=0))
        blocks.append((_indicators(bins[:, gappy] == MISSING_BIN), gappy, False))

        values = np.hstack([block for block, _, _ in blocks])
        varies = values.max(axis=0, initial=-np.inf) > values.min(axis=0, initial=np.inf)
        source = np.concatenate([source for _, source, _ in blocks])
        measured = np.concatenate([np.full(len(source), flag) for _, source, flag in blocks])
        return Encoded(self.names, bins, values[:, varies], source[varies], measured[varies])


def _numbers(cells: Floats) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """Standardise, with gaps at the median and wild values pulled in; and bin by quantile."""
    sample = np.sort(cells[:: max(len(cells) // _QUANTILE_ROWS, 1)], axis=0)
    last = np.maximum(np.isfinite(sample).sum(axis=0) - 1, 0)

    def quantile(q: float) -> Floats:
        return np.nan_to_num(sample[np.round(q * last).astype(int), np.arange(len(last))])

    gaps = np.isnan(cells)
    bins = np.ones(cells.shape, dtype=np.int8)
    for k in range(1, _BINS):
        edge = quantile(k / _BINS)
        bins += (cells > edge) | ((cells == edge) & (edge > quantile(0)) & (edge == quantile(1)))
    bins[gaps] = MISSING_BIN

    low, high = quantile(0.025), quantile(0.975)
    reach = np.where(high > low, 1.5 * (high - low), np.inf)
    filled = np.clip(np.where(gaps, quantile(0.5), cells), low - reach, high + reach) - quantile(0.5)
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


def _indicators(flags: Bools) -> NDArray[np.float32]:
    """An even split gets SD 1. A rare flag gets less, so that the penalty holds it back."""
    return np.asarray(2 * (flags - flags.mean(axis=0)), dtype=np.float32)
