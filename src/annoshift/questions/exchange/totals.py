"""A site's cases, to the counts and blurred means that leave it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.engine.gap.ordered import fitted_slope, mean_slope
from annoshift.engine.models.crossfit import MOST_ROWS
from annoshift.engine.models.folds import spread_over
from annoshift.questions.exchange import inputs
from annoshift.questions.exchange.disclosure import (
    LEAST_IN_CELL,
    NOISE,
    PATIENTS_A_PARAMETER,
    Blur,
    rounded_for,
    significant,
    top_coded,
    triangle,
)
from annoshift.questions.exchange.inputs import Cells
from annoshift.questions.exchange.labels import levels_of
from annoshift.questions.exchange.model import as_rows, fitted_values, with_total
from annoshift.questions.exchange.records import (
    MOST_CORRELATED,
    OCTILES,
    Blurred,
    Clustering,
    Column,
    Errors,
    GapTotals,
    Model,
    Totals,
)
from annoshift.questions.exchange.site import Cases
from annoshift.stats.calibration import standardised
from annoshift.stats.influence import TINY, Stat

_OF_INPUTS = 0.75  # of the usual noise: the model can't combine columns here, and has each only once
_LEAST_IN_BAND = 10  # patients, for a continuous label's mean


class Measured:
    """A site's cases under a model. Each number that a case gets from the model is top-coded.

    Another site's model may be made to single a patient out, with the same trick in each of its scores and
    calibrations. So there, the noise grows with the root of their number.
    """

    def __init__(self, cases: Cases, model: Model, cells: dict[str, Cells], z: Floats, *, own: bool) -> None:
        self.cases, self.model, self.cells, self.label = cases, model, cells, model.label
        self.groups, self.rows = cases.groups, as_rows(model.label, cases)
        self.blur = Blur(cases.groups, cases.site.secret, f"{own} {model.digest()}")
        self.of_scores, self.of_gaps = (
            0.0 if own else math.sqrt(n) for n in (self.label.scores, self.label.splits)
        )
        self.z = np.column_stack([self._coded(column) for column in z.T])
        fitted = fitted_values(self.label, model.calibrations, z if own else self.z)
        self.fitted = with_total(self.label, fitted if own else list(map(self._coded, fitted)))
        self.targets = [*(cut.positive.astype(float) for cut in self.rows.cuts), cases.y][: self.label.gaps]
        if model.unmixing:
            unmixed = np.array(model.unmixing) @ np.array(self.fitted)
            self.unmixed = list(unmixed) if own else list(map(self._coded, unmixed))
        else:
            self.unmixed = [values / slope for values, slope in zip(self.fitted, model.slopes, strict=True)]

    def _coded(self, values: Floats) -> Floats:
        return top_coded(values, self.groups) if np.ptp(values) else values

    @cached_property
    def columns(self) -> list[Column]:
        """As many as a site of this size may describe."""
        widths = np.cumsum([own.width for own in self.model.columns])
        return self.model.columns[: max(int(np.sum(widths <= self.groups.size // PATIENTS_A_PARAMETER)), 1)]

    def features(self, column: Column) -> Iterator[Floats]:
        """The first site's centre and scale may turn a number into a rare flag, so it is top-coded anew."""
        return map(self._coded, inputs.features(column, self.cells[column.name], self.cases.rows))

    def totals(self) -> Totals:
        cases, blur, y = self.cases, self.blur, self.cases.y
        level, centred = levels_of(self.label, y), self.z - self.z.mean(axis=0)
        with_score = zip(
            self.targets[: self.label.splits], np.resize(centred.T, (self.label.splits, len(y))), strict=True
        )
        blanks = 0.0 if cases.site.sample.blanks is None else float(cases.site.sample.blanks.mean())
        spread = max(float(y.std()), TINY)
        columns = list(map(self._of_column, self.columns))
        return Totals(
            rows=len(y),
            patients=self.groups.size,
            clustering=self._clustering(),
            labels=np.bincount(level, minlength=self.label.size).tolist(),
            support=[cut.support_a // LEAST_IN_CELL * LEAST_IN_CELL for cut in self.rows.cuts],
            continuous=(rounded_for(y.mean(), spread / math.sqrt(len(y)) / 4), significant(spread, 2))
            if self.label.cuts
            else None,
            unlabelled=min(math.ceil(100 * blanks / (1 + blanks)) / 100, 0.99),
            scores=[blur.mean(own, strength=self.of_scores) for own in self.z.T],
            score_variances=[blur.mean(own**2, strength=self.of_scores) for own in centred.T],
            covariances=[blur.mean(yes * own, np.abs(own).max(), self.of_gaps) for yes, own in with_score],
            gaps=[self._gap(k) for k in range(self.label.gaps)],
            **self._bands(),
            inputs=[means for means, _ in columns],
            histograms=[counts for _, counts in columns],
        )

    def _gap(self, k: int) -> GapTotals:
        blur, fitted, strength, split = self.blur, self.fitted[k], self.of_gaps, k < self.label.splits

        def variance(expected: Floats) -> Blurred:
            if not split:
                residuals = self._coded(self.targets[k] - expected)
                return blur.mean((residuals - residuals.mean()) ** 2, strength=min(strength, 1))
            # The noise must not follow the labels, so it is set by the largest square that either gives.
            offset = expected + np.mean(self.targets[k] - expected)
            return blur.mean((self.targets[k] - offset) ** 2, (1 + np.ptp(expected)) ** 2 / 2, strength)

        return GapTotals(
            fitted=blur.mean(fitted, strength=strength if split else min(strength, 1))
            if k < len(self.model.calibrations)
            else None,
            unmixed=blur.mean(self.unmixed[k], strength=strength) if self.model.unmixing else None,
            doubt=blur.mean(self._coded(fitted * (1 - fitted)), strength=strength) if split else None,
            variances=(variance(fitted), variance(self.unmixed[k])),
        )

    def _bands(self) -> dict[str, Any]:
        y, label = self.cases.y, self.label
        if label.kind == "classes":
            band, bands = np.argmax(self.fitted, axis=0), label.size
        else:
            band, bands = np.searchsorted(self.model.bands, self.z[:, 0]), len(self.model.bands) + 1
        table = np.bincount(band * label.size + levels_of(label, y), minlength=bands * label.size)
        means = []
        for k in range(bands * bool(label.cuts)):
            shown = self.groups.count(inside := band == k) >= _LEAST_IN_BAND
            means.append(
                self.blur.of(y[inside].mean(), np.ptp(y), rows=int(inside.sum())) if shown else (0.0, 0.0)
            )
        return {"bands": self.blur.counts(table.reshape(bands, -1)), "band_means": means}

    def _of_column(self, column: Column) -> tuple[list[Blurred], list[int]]:
        """Its means, and its histogram."""
        features, counts = list(self.features(column)), []
        if self.model.has_histogram(column):
            bins = np.searchsorted(OCTILES, features[0][features[1] == 0])
            counts = self.blur.counts(np.bincount(bins, minlength=len(OCTILES) + 1)[None])[0]
        if column.numeric:
            features.append((features[0] - features[0].mean()) ** 2)
        return [self.blur.mean(own, strength=_OF_INPUTS) for own in features], counts

    def _clustering(self) -> Clustering:
        if self.groups.size == len(self.cases.y):
            return Clustering()
        residuals = (own - fitted for own, fitted in zip(self.targets, self.fitted, strict=True))
        return Clustering(
            label=self._inflation(self.targets),
            residual=self._inflation(residuals),
            score=self._inflation(self.z.T),
            inputs=self._inflation(next(self.features(own)) for own in self.columns),
        )

    def _inflation(self, each: Iterable[Floats]) -> float:
        """The upper quartile of these numbers' design effects."""
        means = ((self.groups.mean(own, self.rows.in_a), own.var() / len(own)) for own in each if np.ptp(own))
        effects = [mean.variance / alone for mean, alone in means if alone > TINY**2]
        return max(significant(float(np.quantile(effects or [1.0], 0.75)), 2), 1.0)

    def errors(self) -> Errors:
        """For the first site's own model."""
        rows = self.rows
        area = rows.auroc(self.z[:, 0] if rows.ordered else self.z, rows.in_a)
        assert area is not None  # two labels are common
        some = spread_over(np.argsort(self.cases.site.keys[self.cases.rows], kind="stable"), MOST_ROWS)
        each = [[feature[some] for feature in self.features(own)] for own in self.columns]
        features = [feature for own in each for feature in own]
        varying = [k for k, own in enumerate(features) if np.ptp(own)][:MOST_CORRELATED]
        tails = np.mean(standardised(np.column_stack([self.z[some], *(own[0] for own in each)])) ** 4, axis=0)
        return Errors(
            auroc=(round(area.value, 3), min(significant(area.se, 2), 1.0)),
            gaps=[
                triangle(np.array([own.influence for own in self._estimates(k)]), 3)
                for k in range(self.label.gaps)
            ],
            kurtoses=[max(significant(own, 1), 2.0) for own in tails],
            correlated=varying,
            correlations=self._correlations([*self.z[some].T, *(features[k] for k in varying)]),
        )

    def _estimates(self, k: int) -> list[Stat]:
        """Those of `Errors.gaps`."""
        groups, rows, everyone = self.groups, self.rows, self.rows.in_a
        y, fitted, unmixed = self.targets[k], self.fitted[k], self.unmixed[k]
        gain = groups.covariance(y, fitted, everyone) / groups.covariance(fitted, fitted, everyone)
        means = [groups.mean(own, everyone) for own in (y, y - fitted, y - unmixed)]
        if not rows.ordered:
            return [*means, gain, *(groups.mean(unmixed, cut.positive) for cut in rows.cuts)]
        slope = (
            fitted_slope(rows, fitted, y, y, everyone) if k < self.label.splits else mean_slope(rows, fitted)
        )
        return [*means, gain, slope / slope.value]

    def _correlations(self, columns: Sequence[Floats]) -> list[list[float]]:
        """That of two categories gives how many patients have both, so each is blurred too."""
        x = standardised(np.column_stack(columns))
        reach = np.abs(x).max(axis=0)
        noise = NOISE * _OF_INPUTS * np.outer(reach, reach) * self.blur.most_rows / len(x)
        noisy = np.clip(self.blur.rng.normal(x.T @ x / len(x), noise), -1, 1).round(2) + 0.0
        return [[*row[:k].tolist(), 1.0] for k, row in enumerate(noisy)]
