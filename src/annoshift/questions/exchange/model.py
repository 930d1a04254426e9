"""The first site's model: fitting it with few enough parameters, and applying it at any site."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Notes
from annoshift.core.rules import Rules
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.fitter import MOST_MEASUREMENTS
from annoshift.engine.gap.classes import unmixing
from annoshift.engine.gap.ordered import fitted_slope, knots_for, mean_slope
from annoshift.engine.models.crossfit import MOST_ROWS
from annoshift.engine.models.folds import assign_folds, spread_over
from annoshift.questions.exchange import inputs
from annoshift.questions.exchange.disclosure import LEAST_IN_CELL, PATIENTS_A_PARAMETER, significant
from annoshift.questions.exchange.inputs import Cells
from annoshift.questions.exchange.labels import scale_of
from annoshift.questions.exchange.records import (
    MOST_BANDS,
    MOST_CATEGORIES,
    MOST_FEATURES,
    Calibration,
    Column,
    Label,
    Model,
)
from annoshift.questions.exchange.site import Cases
from annoshift.stats.calibration import regress, spline_at
from annoshift.stats.influence import TINY
from annoshift.stats.logistic import with_intercept
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing

FAR = 8.0  # SDs from the first site's mean, to which a score is pulled in
_PENALTIES = 10.0 ** np.arange(0, 4.1, 0.5)
_SIZES = (4, 16, 48)  # fewer features than are allowed, which may predict better
_MOST_CELLS = 30_000_000  # that the weights are learnt from
_ROWS_A_BAND = 50
_MOST_OF_A_FEW = 0.8  # of what a feature adds to the earlier ones, which four patients may carry


def scores(columns: Sequence[Column], cells: dict[str, Cells], rows: Ints, width: int) -> Floats:
    """Each row's features times their weights, with a column for each score."""
    total = np.zeros((len(rows), width))
    for column in (own for own in columns if own.weights):
        each = inputs.features(column, cells[column.name], rows)
        for feature, weights in zip(each, np.array(column.weights).T, strict=True):
            if weights.any():
                total += np.outer(feature, weights)
    return total


def score(model: Model, cells: dict[str, Cells], rows: Ints) -> Floats:
    return np.clip(scores(model.columns, cells, rows, model.label.scores) + model.intercepts, -FAR, FAR)


def fitted_values(label: Label, calibrations: Sequence[Calibration], z: Floats) -> list[Floats]:
    """For each calibration, the label that the first site would give: a probability, or a value."""
    etas = (with_intercept(_terms(label, own.knots, z)) @ own.coefficients for own in calibrations)
    return [expit(eta) if k < label.splits else eta for k, eta in enumerate(etas)]


def with_total(label: Label, fitted: list[Floats]) -> list[Floats]:
    """The same for each gap. That of grades adds up their boundaries."""
    if label.kind != "grades":
        return fitted
    return [*fitted, label.values[0] + np.diff(label.values) @ np.array(fitted)]


def _terms(label: Label, knots: Sequence[float], z: Floats) -> Floats:
    return z if label.kind == "classes" else spline_at(z[:, 0], np.array(knots))


def parameters(model: Model) -> int:
    """How many numbers were fitted to the labels."""
    weights = sum(np.count_nonzero(column.weights) for column in model.columns)
    curves = sum(len(own.coefficients) for own in model.calibrations)
    return int(weights + curves + len(model.intercepts) + len(model.slopes) + np.size(model.unmixing))


def as_rows(label: Label, cases: Cases) -> Rows:
    """A site's cases, as the engine takes a domain A."""
    return Rows(scale_of(label), cases.y, np.zeros(len(cases.y), bool), cases.groups.codes, Rules())


def fit(cases: Cases, label: Label, notes: Notes) -> tuple[Model, dict[str, Cells], Floats]:
    """The model, the columns that it was fitted on, and each case's scores by a fit without its patient."""
    site, rows = cases.site, as_rows(label, cases)
    knots = [knots_for(cut.support_a) for cut in rows.cuts]
    knots += [knots_for(cases.groups.size // 2)] * (label.kind == "continuous")
    curves = 2 * label.size * (label.size + 1) if label.kind == "classes" else sum(knots) + label.gaps + 1
    allowed = cases.groups.size // PATIENTS_A_PARAMETER
    most_weights = min((allowed - curves) // label.scores, MOST_FEATURES)
    if most_weights < 1:
        raise InputError(
            f"{site.origin} is too small for a model of {count(label.size, 'label')}, since a summary may "
            f"hold one parameter for {PATIENTS_A_PARAMETER} patients. Add cases, merge labels with --cut or "
            "--positive, or let a larger site go first."
        )
    own_score = inputs.kind_of_score(site)
    cells, room = inputs.with_score(site, own_score), min(allowed, MOST_FEATURES)
    every = inputs.describe(cases, cells, min(MOST_CATEGORIES, room // 2), notes)
    if all(own.constant for own in every) or (
        own_score and not (every[0].numeric and every[0].name == inputs.SCORE)
    ):
        raise InputError(
            f"{site.origin} has no input that varies among enough patients. Add inputs or cases."
        )
    embedding = site.encoder is not None or sum(own.numeric for own in every) > MOST_MEASUREMENTS
    head = _Head(cases, rows, every, cells, own_score=own_score is not None)
    kept = head.best_columns(room)
    if not embedding and (lost := [own.name for k, own in enumerate(every) if k not in kept]):
        notes.append(
            f"A summary of this size has no room for {listing(lost)}, which predict the label least. The "
            "bounds can't allow for a difference in those."
        )
    columns, intercepts, z = head.fit(kept, most_weights)
    calibrations = _calibrations(rows, label, z, knots)
    fitted = with_total(label, fitted_values(label, calibrations, z))
    bands = int(np.clip(len(z) // _ROWS_A_BAND, 3, MOST_BANDS))
    model = Model(
        label=label,
        encoder=site.encoder,
        embedding=embedding,
        own_score=own_score,
        columns=columns,
        omitted=0 if embedding else len(every) - len(kept),
        intercepts=intercepts,
        calibrations=calibrations,
        **_unmixing(rows, fitted),
        bands=_quantiles(z[:, 0], np.arange(1, bands) / bands) if rows.ordered else [],
    )
    return model, cells, z


def _quantiles(z: Floats, at: Floats) -> list[float]:
    return list((np.unique(np.quantile(z, at).round(1)) + 0.0).tolist())


def _calibrations(rows: Rows, label: Label, z: Floats, knots: Sequence[int]) -> list[Calibration]:
    found = []
    for target, number in zip([*(cut.positive for cut in rows.cuts), rows.y], knots, strict=False):
        at = _quantiles(z[:, 0], np.linspace(0.05, 0.95, number)) if rows.ordered and number > 2 else []
        coefficients = regress(rows.groups, _terms(label, at, z), target, rows.in_a).coefficients
        found.append(Calibration(knots=at, coefficients=[significant(own, 4) for own in coefficients]))
    return found


def _unmixing(rows: Rows, fitted: list[Floats]) -> dict[str, Any]:
    """What turns a move of the fitted values into the move of the labels that selection on them gives."""
    if not rows.ordered:
        inverse = unmixing(rows.groups, np.column_stack(fitted), [cut.positive for cut in rows.cuts])
        return {"unmixing": [[significant(own, 4) for own in row] for row in inverse]}
    each = zip(fitted, rows.cuts, strict=False)
    slopes = [fitted_slope(rows, own, cut.positive, cut.positive, rows.in_a) for own, cut in each]
    slopes += [mean_slope(rows, fitted[-1])] if rows.scale.numeric else []
    return {"slopes": [significant(own.value, 3) for own in slopes]}


class _Head:
    """Ridge regression on the features that predict the label best, which are chosen anew in each fold."""

    def __init__(
        self, cases: Cases, rows: Rows, columns: list[Column], cells: dict[str, Cells], *, own_score: bool
    ) -> None:
        self.cases, self.columns, self.cells = cases, columns, cells
        order = np.argsort(cases.site.keys[cases.rows], kind="stable")  # so the file's order changes nothing
        units, self.folds = pd.factorize(cases.groups.codes[order])[0], np.empty(len(order), np.intp)
        rng = np.random.default_rng(cases.site.settings.seed)
        self.folds[order] = assign_folds(units, rows.y[order], rows.in_b, rng)
        self.source = np.repeat(np.arange(len(columns)), [own.features for own in columns])
        self.sample = spread_over(order, min(MOST_ROWS, _MOST_CELLS // len(self.source)))
        each = (inputs.features(own, cells[own.name], cases.rows[self.sample]) for own in columns)
        self.x = np.array([feature for own in each for feature in own]).T
        targets = [rows.y] if rows.ordered else [cut.positive for cut in rows.cuts]
        self.y = np.column_stack(targets)[self.sample].astype(float)
        self.usable = np.ptp(self.x, axis=0) > 0
        if own_score:
            self.usable[1:] = False

    def _strengths(self, train: Bools) -> Floats:
        """How closely each feature follows the label."""
        x, y = (own[train] - own[train].mean(axis=0) for own in (self.x, self.y))
        spreads = np.outer(np.linalg.norm(x, axis=0), np.linalg.norm(y, axis=0))
        return np.asarray((np.abs(x.T @ y) / np.maximum(spreads, TINY)).max(axis=1))

    def best_columns(self, room: int) -> list[int]:
        """As many as there is room for: any score and case mix, and then those that follow the label best."""
        best = pd.Series(self._strengths(np.ones(len(self.x), bool))).groupby(self.source).max().to_numpy()
        first = np.array([own.case_mix + 2 * (own.name == inputs.SCORE) for own in self.columns])
        kept = []
        for k in np.argsort(-(best + 2 * first), kind="stable").tolist():
            if self.columns[k].width <= room:
                kept.append(k)
                room -= self.columns[k].width
        return kept

    def _drop_telling(self, features: Ints) -> None:
        """Leave out a feature that differs from a sum of earlier ones in only a few patients.

        Its weight would show those patients' labels. A rare category is the simplest such feature.
        """
        patients = pd.factorize(self.cases.groups.codes[self.sample])[0]
        basis = np.full((len(features) + 1, len(self.x)), len(self.x) ** -0.5)
        size = 1
        for k in features:
            new = self.x[:, k] - basis[:size] @ self.x[:, k] @ basis[:size]
            squares = np.sort(np.bincount(patients, new**2))
            if squares.sum() < 1e-6 or squares[1 - LEAST_IN_CELL :].sum() > _MOST_OF_A_FEW * squares.sum():
                self.usable[k] = False
            else:
                basis[size], size = new / np.linalg.norm(new), size + 1

    def _weights(self, train: Bools, among: Bools, most: int) -> list[Floats]:
        """For each size and penalty."""
        ranked = np.argsort(-self._strengths(train), kind="stable")
        chosen = ranked[among[ranked]][:most]
        x = self.x[:, chosen][train] - self.x[:, chosen][train].mean(axis=0)
        gram, pull, found = x.T @ x, x.T @ self.y[train], []
        for size, penalty in product([most, *(own for own in _SIZES[::-1] if own < most)], _PENALTIES):
            found.append(np.zeros((len(among), self.y.shape[1])))
            block = gram[:size, :size]
            found[-1][chosen[:size]] = np.linalg.solve(block + penalty * np.eye(len(block)), pull[:size])
        return found

    def fit(self, kept: list[int], most: int) -> tuple[list[Column], list[float], Floats]:
        """The kept columns with their weights, the intercepts, and the held-out scores, with an SD of 1."""
        self._drop_telling(np.concatenate([np.flatnonzero((self.source == k) & self.usable) for k in kept]))
        folds, everyone = self.folds[self.sample], np.ones(len(self.x), bool)
        by_fold = {k: self._weights(folds != k, self.usable, most) for k in np.unique(self.folds).tolist()}
        best = int(np.argmin(sum(self._errors(folds == k, own) for k, own in by_fold.items())))
        z = np.zeros((len(self.folds), self.y.shape[1]))
        for k, own in by_fold.items():
            weights, rows = self._scaled(own[best], folds != k), np.flatnonzero(self.folds == k)
            columns = self._with(weights, range(len(self.columns)))
            z[rows] = (
                scores(columns, self.cells, self.cases.rows[rows], z.shape[1]) - self.x.mean(axis=0) @ weights
            )
        # A score spreads less on new cases than on those that it was fitted to. The folds show by how much.
        spread = np.maximum(z.std(axis=0), TINY)
        final = self._weights(everyone, self.usable & np.isin(self.source, kept), most)[best]
        weights = np.vectorize(significant)(self._scaled(final, everyone) / spread, 2)
        columns = self._with(weights, kept)
        means = scores(columns, self.cells, self.cases.rows, z.shape[1]).mean(axis=0)
        return columns, (0.0 - means.round(3)).tolist(), np.clip((z - z.mean(axis=0)) / spread, -FAR, FAR)

    def _errors(self, held: Bools, candidates: list[Floats]) -> Floats:
        x, y = (own[held] - own[~held].mean(axis=0) for own in (self.x, self.y))
        return np.array([np.sum((y - x @ weights) ** 2) for weights in candidates])

    def _scaled(self, weights: Floats, train: Bools) -> Floats:
        return np.asarray(weights / np.maximum((self.x @ weights)[train].std(axis=0), TINY))

    def _with(self, weights: Floats, places: Sequence[int]) -> list[Column]:
        each = ((self.columns[k], weights[self.source == k].T) for k in places)
        return [
            column.model_copy(update={"weights": own.tolist() if own.any() else []}) for column, own in each
        ]
