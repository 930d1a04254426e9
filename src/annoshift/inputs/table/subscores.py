"""Inputs that the label was made from, such as a grader's own sub-scores.

They shift along with the label, so beside them every grader would seem to grade alike. What gives them away
is that some columns, each with few values, fix the label in a domain. Measurements leave some doubt.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Dataset, Notes
from annoshift.core.settings import Settings
from annoshift.read.infer.cases import FEW_VALUES, few_valued
from annoshift.read.infer.columns import no_inputs
from annoshift.read.infer.screening import note_aside, spoken
from annoshift.stats.logistic import newton, with_intercept
from annoshift.util.words import listing, name_key

_WHY = "values that fix the label, as a grader's own sub-scores do, and so hide any difference in grading"
_TOTAL = re.compile(r"score|total|sum\b|points|grade|rating")
_TOTALS_VALUES = 101  # the most that a total of sub-scores has
_MOST_ROWS, _MOST_COLUMNS = 4000, 30
_LOOKED_UP = 5  # the most columns in a rule that isn't a sum


class Fit(NamedTuple):
    """How well a rule gives the label, in numbers of cases."""

    errors: float
    parameters: float
    baseline: float  # the errors of always giving the commonest label

    @property
    def fixes(self) -> bool:
        """Its errors are under a twelfth of the baseline, with a margin for luck and for each parameter."""
        return 12 * (self.errors + 2) + 4 * self.parameters <= self.baseline


def without_subscores(dataset: Dataset, settings: Settings) -> Dataset:
    """Those that --features or --case-mix names stay, with a warning."""
    samples = dataset.samples
    frames = [sample.X for sample in samples if sample.X is not None]
    found = _subscores(frames, [sample.y for sample in samples], dataset.scale.ordered) if frames else []
    named = set(map(name_key, (*settings.features, *settings.case_mix)))
    aside, notes = [name for name in found if name_key(name) not in named], Notes()
    if used := [name for name in found if name not in aside]:
        notes.append(f"Used {listing(used)} because you named them, but they seem to hold {_WHY}.")
    note_aside(aside, _WHY, notes)
    if aside:
        rest = (frame.drop(columns=aside) for frame in frames)
        samples = tuple(replace(s, X=X if X.shape[1] else None) for s, X in zip(samples, rest, strict=True))
        if samples[0].X is None and samples[0].scores is None and not settings.paired:
            raise no_inputs([sample.name for sample in samples], notes)
    return replace(dataset, samples=samples, notes=(*dataset.notes, *notes))


def _subscores(frames: Sequence[pd.DataFrame], labels: Sequence[Floats], ordered: bool) -> list[str]:
    """The columns that fix the label in any domain, or in all together, as small domains need."""
    found: set[str] = set()
    while True:
        # A total has more values than its parts. Once they are found, it needn't be named as one.
        left = [name for name in frames[0].columns if name not in found]
        totals = left if found else [name for name in left if _TOTAL.search(spoken(name))]
        names = {*few_valued(frames[0]), *few_valued(frames[0][totals], _TOTALS_VALUES)} - found
        if not names:
            return sorted(found)
        each = [(frame[sorted(names)], y) for frame, y in zip(frames, labels, strict=True)]
        each.append((pd.concat([own for own, _ in each]), np.concatenate(labels)))
        if not (more := {name for own, y in each for name in _fixing(own, y, ordered)}):
            return sorted(found)
        found |= more


def _fixing(inputs: pd.DataFrame, y: Floats, ordered: bool) -> list[str]:
    """The columns that fix these labels, by the first kind of rule that does."""
    if ordered and len(np.unique(y)) > FEW_VALUES:
        y = np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y).astype(float)
    rows = np.arange(len(y))
    if len(y) > _MOST_ROWS:  # a sample that the rows' order doesn't change
        random_key = pd.util.hash_pandas_object(inputs, index=False).to_numpy() + y.astype(float).view(
            np.uint64
        )
        rows = np.argsort(random_key)[:: len(y) // _MOST_ROWS + 1]
    inputs, label = inputs.iloc[rows], np.unique(y[rows], return_inverse=True)[1]
    if not Fit(0, 1, len(label) - np.bincount(label).max()).fixes:
        return []
    codes = {name: pd.factorize(inputs[name], sort=True)[0] + 1 for name in inputs.columns}
    codes = {name: own for name, own in codes.items() if own.max() <= _TOTALS_VALUES}
    names = sorted(codes, key=lambda name: _impurity(codes[name], label))[:_MOST_COLUMNS]
    numbers = {name: _standardised(inputs[name], codes[name]) for name in names}
    steps = {name: (codes[name][:, None] >= np.unique(codes[name])[1:]).astype(float) for name in names}
    steps |= {name: numbers[name] for name in names if codes[name].max() > FEW_VALUES}
    rules = (
        (partial(_weighted_sum, numbers, label, ordered), names),
        (partial(_weighted_sum, steps, label, ordered), names),
        (partial(_look_up, codes, label), _most_telling(codes, label, names)),
    )
    return list({name for rule, columns in rules if columns for name in _needed(rule, columns)})


def _needed(rule: Callable[[Sequence[str]], Fit], names: Sequence[str]) -> list[str]:
    """The columns that the rule needs, if it fixes the label. The last, and weakest, are tried first."""
    kept, fit = list(names), rule(names)
    if not fit._replace(parameters=0).fixes:
        return []
    allowed = 1.25 * fit.errors + 1
    for name in reversed(names):
        if (rest := [own for own in kept if own != name]) and (without := rule(rest)).errors <= allowed:
            kept, fit = rest, without
    return kept if fit.fixes else []


def _standardised(column: pd.Series, codes: Ints) -> Floats:
    """A blank counts as the lowest value."""
    numbers = (
        np.nan_to_num(column.fillna(column.min()).to_numpy(float))
        if column.dtype.kind == "f"
        else codes * 1.0
    )
    numbers = numbers / max(np.abs(numbers).max(), 1e-300)  # so that squares can't overflow
    return np.asarray((numbers - numbers.mean()) / max(numbers.std(), 1e-12))


def _weighted_sum(terms: Mapping[str, Floats], label: Ints, ordered: bool, names: Sequence[str]) -> Fit:
    """Cuts on a weighted sum. A sum of each column's steps can also be a maximum, a minimum or a count."""
    x = with_intercept(np.column_stack([terms[name] for name in names]))
    sides = [label > k if ordered else label == k for k in range(label.max() + (not ordered))]
    rarer = [int(min(side.sum(), (~side).sum())) for side in sides]
    fit = Fit(0, (x.shape[1] - 1) * sum(rarer) / max(rarer), sum(rarer))
    for k in np.argsort(rarer)[::-1]:
        weights = newton(x, sides[k] * 1.0, 1e-3, logistic=True, tolerance=0.01)[0]
        fit = fit._replace(errors=fit.errors + int(((x @ weights > 0) != sides[k]).sum()))
        if fit.errors > fit.baseline / 6:  # past saving, as most tables are after one cut
            break
    return fit


def _look_up(codes: Mapping[str, Ints], label: Ints, names: Sequence[str]) -> Fit:
    """Any rule at all: a table with the commonest label for each combination of values."""
    table = _table(_cells(codes, names), label)
    alone = (table.sum(axis=1) == 1).sum()  # a case that has its cell to itself is right by any rule
    errors = len(label) - table.max(axis=1).sum() + alone / 4
    return Fit(errors, len(table) / 4, len(label) - np.bincount(label).max())


def _most_telling(codes: Mapping[str, Ints], label: Ints, names: Sequence[str]) -> list[str]:
    """Columns for such a table, each the one that adds most, for as long as one adds anything."""
    chosen, best = list[str](), 1.0
    for _ in range(min(_LOOKED_UP, len(names))):
        each = {n: _impurity(_cells(codes, [*chosen, n]), label) for n in names if n not in chosen}
        name = min(each, key=each.__getitem__)
        if each[name] >= best:
            break
        chosen, best = [*chosen, name], each[name]
    return chosen


def _cells(codes: Mapping[str, Ints], names: Sequence[str]) -> Ints:
    columns = [codes[name] for name in names]
    return pd.factorize(np.ravel_multi_index(columns, [own.max() + 1 for own in columns]))[0]


def _table(cell: Ints, label: Ints) -> Ints:
    width = label.max() + 1
    return np.bincount(cell * width + label, minlength=(cell.max() + 1) * width).reshape(-1, width)


def _impurity(cell: Ints, label: Ints) -> float:
    """Gini's, with one case more in each cell, so that small cells don't look pure."""
    table, shares = _table(cell, label), np.bincount(label) / len(label)
    return 1 - float((table * (table + shares) / (table.sum(axis=1, keepdims=True) + 1)).sum()) / len(label)
