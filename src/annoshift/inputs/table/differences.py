"""Which columns differ between the domains, and which by more than severity explains."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.result import Column
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.models.encoding import MISSING_BIN, Encoded

_ALPHA = 0.01  # over all columns
_LEAST_NATS = 0.0005
_LEAST_DISTANCE = 0.02
_LEAST_R2 = 0.005
_MOST_FOR_PAIRS = 100
_BLOCK = 8192  # rows at a time


@dataclass(frozen=True)
class ColumnTest:
    column: Column
    differs: bool
    informative: bool  # it predicts the label in both domains, or beyond doubt in one
    blame: float  # for ranking the columns to drop; 0 if the column isn't shown to carry unexplained signal


def examine(
    encoded: Encoded, rows: Rows, explained: Floats | None, case_mix: tuple[str, ...]
) -> list[ColumnTest]:
    """Test each column alone, and given `explained` also beyond what severity accounts for."""
    plain = _DomainResiduals(rows, np.full(len(rows.y), 0.5), len(encoded.names))
    beyond = None if explained is None else _DomainResiduals(rows, explained, len(encoded.names))
    in_pairs = np.zeros(len(encoded.names)) if beyond is None else beyond.in_pairs(encoded)
    labels = [_LabelResiduals(rows, side) for side in (rows.in_a, rows.in_b)]
    tests = []
    for k, name in enumerate(encoded.names):
        bins = encoded.bins[:, k].astype(np.intp)
        a, b = (np.bincount(bins, s) / np.count_nonzero(s) for s in (rows.in_a, rows.in_b))
        distance = float(np.abs(a - b).sum() / 2)
        predicts = all(side.predicted_by(bins) for side in labels)
        alone, blame = plain.in_bins(bins), 0.0
        if beyond is not None and name not in case_mix:
            # A shifted column drags the score along, so its innocent neighbours differ given the score too.
            # Only the culprit also differs alone.
            given_score = beyond.in_bins(bins)
            blame = max(np.sqrt(given_score * max(alone, given_score / 100)), in_pairs[k] / 10)
            blame *= 0.4 if predicts else 1.0
        missing = float(a[MISSING_BIN]), float(b[MISSING_BIN])
        column = Column(
            name, distance, blame > 0 and (alone > 0 or in_pairs[k] > 0), predicts, name in case_mix, *missing
        )
        informative = predicts or any(side.predicted_by(bins, _ALPHA / 10) for side in labels)
        tests.append(ColumnTest(column, alone > 0 and distance > _LEAST_DISTANCE, informative, float(blame)))
    return tests


def _independent_share(rows: Rows, chosen: Bools) -> float:
    """Discounts a chi-square as if a group's rows were all alike."""
    return rows.groups.count(chosen) / int(chosen.sum())


class _DomainResiduals:
    """Score tests for what a column would add to a model of the domain. Results are nats, 0 if unclear."""

    def __init__(self, rows: Rows, chance_of_b: Floats, columns: int) -> None:
        self.residuals = rows.balance * (rows.in_b - chance_of_b)
        self.curvature = rows.balance * np.maximum(chance_of_b * (1 - chance_of_b), 0.01)
        # Balancing weights under 1 make the residuals vary less than their curvature.
        inflation = self.curvature.sum() / max(self.residuals @ self.residuals, 1e-12)
        self.to_chi2 = min(inflation, 2.0) * min(_independent_share(rows, s) for s in (rows.in_a, rows.in_b))
        self.to_nats = 0.5 / rows.balance.sum()
        self.alpha = _ALPHA / columns

    def in_bins(self, bins: Ints) -> float:
        curvature = np.bincount(bins, self.curvature)
        used = curvature > 0
        statistic = float((np.bincount(bins, self.residuals)[used] ** 2 / curvature[used]).sum())
        nats = statistic * self.to_nats
        clear = used.sum() > 1 and chdtrc(used.sum() - 1, statistic * self.to_chi2) < self.alpha
        return nats if clear and nats > _LEAST_NATS else 0.0

    def in_pairs(self, encoded: Encoded) -> Floats:
        """For each column, the most that its product with another adds: a changed correlation."""
        nats = np.zeros(len(encoded.names))
        source = encoded.source[encoded.measured]
        if 1 < len(source) <= _MOST_FOR_PAIRS:
            products, variances = np.zeros((2, len(source), len(source)))
            for start in range(0, len(self.residuals), _BLOCK):
                rows = slice(start, start + _BLOCK)
                z = encoded.values[rows, encoded.measured].astype(float)
                products += (z.T * self.residuals[rows]) @ z
                variances += ((z * z).T * self.curvature[rows]) @ (z * z)
            statistic = products**2 / (variances + 1e-9)
            np.fill_diagonal(statistic, 0)
            strongest = statistic.max(axis=0)
            clear = strongest * self.to_chi2 > ndtri(self.alpha / len(source)) ** 2
            nats[source] = np.where(
                clear & (strongest * self.to_nats > _LEAST_NATS), strongest * self.to_nats, 0
            )
        return nats


class _LabelResiduals:
    """One domain's labels, for an analysis of variance on a column's bins."""

    def __init__(self, rows: Rows, side: Bools) -> None:
        targets = [rows.y] if rows.ordered else [cut.positive.astype(float) for cut in rows.cuts]
        self.targets = [(t[side] - t[side].mean()) / t[side].std() for t in targets if np.ptp(t[side]) > 0]
        self.side = side
        self.size = rows.groups.count(side)

    def predicted_by(self, bins: Ints, alpha: float = 0.05) -> bool:
        bins = bins.compress(self.side)
        counts = np.bincount(bins)
        used = counts > 0
        shares = [(np.bincount(bins, t)[used] ** 2 / counts[used]).sum() / len(bins) for t in self.targets]
        r2 = max(shares, default=0.0)
        return bool(r2 > _LEAST_R2 and chdtrc(used.sum() - 1, r2 * self.size) * len(shares) < alpha)


def unevenly_missing(encoded: Encoded, rows: Rows) -> list[str]:
    """Columns that one domain leaves blank more often, seemingly at random, but that both mostly fill."""
    plain = _DomainResiduals(rows, np.full(len(rows.y), 0.5), len(encoded.names))
    labels = [_LabelResiduals(rows, side) for side in (rows.in_a, rows.in_b)]
    names = []
    for k in np.flatnonzero((encoded.bins == MISSING_BIN).any(axis=0)):
        missing = (encoded.bins[:, k] == MISSING_BIN).astype(np.intp)
        filled = (1 - missing[rows.in_a].mean()) * (1 - missing[rows.in_b].mean())
        if (
            filled > 0.3
            and plain.in_bins(missing)
            and not any(s.predicted_by(missing, 0.002) for s in labels)
        ):
            names.append(encoded.names[k])
    return names
