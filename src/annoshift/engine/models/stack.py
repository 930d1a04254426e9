"""Two domains as one set of rows, in an order that depends on their content alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Sample
from annoshift.core.held_out import per_domain
from annoshift.engine.models.encoding import Columns
from annoshift.engine.models.folds import duplicates_are_copies, joined, with_duplicates
from annoshift.util.errors import InputError


@dataclass(frozen=True, eq=False)
class Stack:
    order: Ints  # each row's place among A's rows followed by B's
    y: Floats
    strata: Floats  # `y`, but unordered classes are numbered whatever their names
    in_b: Bools
    table: Columns | None
    scores: Floats | None
    patients: Ints
    groups: Ints  # the independent units: patients, joined by copied rows and paired cases
    fold_units: Ints  # joined further by rows that merely coincide
    pairs: tuple[Ints, Ints] | None
    weights: Floats | None = None


def stack(a: Sample, b: Sample, *, paired: bool, ordered: bool) -> Stack:
    y = np.r_[a.y, b.y].astype(float)
    in_b = np.arange(len(y)) >= len(a.y)
    table = None if a.X is None or b.X is None or a.X.shape[1] == 0 else Columns.stack([a.X, b.X])
    scores = None if a.scores is None or b.scores is None else np.r_[a.scores, b.scores].astype(float)
    weights = (
        None if a.weights is None or b.weights is None else per_domain(np.r_[a.weights, b.weights], in_b)
    )
    fingerprints = np.zeros(len(y)) if table is None else table.fingerprints()
    patients = _codes((a.groups, b.groups), (len(a.y), len(b.y)))
    cases = _codes((a.ids, b.ids), (len(a.y), len(b.y))) if paired else None

    strata = y if ordered else _by_content(y, fingerprints)
    order = np.argsort(fingerprints)
    if not np.diff(fingerprints[order]).all():
        keys = (weights, in_b, cases, patients, scores, strata, fingerprints)
        order = np.lexsort([key for key in keys if key is not None])
    y, in_b, fingerprints = y[order], in_b[order], fingerprints[order]
    strata = y if ordered else strata[order]
    patients = np.arange(len(y)) if patients is None else patients[order]
    groups = fold_units = patients
    if a.groups is not None or b.groups is not None or cases is not None:
        groups = fold_units = joined(patients, patients if cases is None else cases[order])
    if (copies := _codes((a.copies, b.copies), (len(a.y), len(b.y)))) is not None:
        groups = fold_units = joined(groups, copies[order])
    if table is not None:
        table = replace(table, order=order)
        fold_units = with_duplicates(groups, fingerprints)
        if fold_units is not groups and duplicates_are_copies(table.columns(), fingerprints):
            groups = fold_units
    pairs = None
    if cases is not None:
        by_case = np.lexsort((in_b, cases[order]))
        pairs = by_case[::2], by_case[1::2]
    scores = None if scores is None else scores[order]
    weights = None if weights is None else weights[order]
    return Stack(order, y, strata, in_b, table, scores, patients, groups, fold_units, pairs, weights)


def _by_content(classes: Floats, fingerprints: Floats) -> Floats:
    """The classes, numbered by their size and then by their rows' inputs."""
    by_class = pd.Series(fingerprints).groupby(classes)
    ranked = by_class.agg(["size", "median", "min", "max"]).sort_values(["size", "median", "min", "max"])
    return ranked.index.get_indexer(pd.Index(classes)).astype(float)


def shared_cases(a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """The cases that both sides labelled."""
    assert a.ids is not None and b.ids is not None  # reading refuses paired cases without them
    in_both = pd.Index(a.ids).isin(b.ids), pd.Index(b.ids).isin(a.ids)
    if not in_both[0].any():
        raise InputError(
            f"{a.name} and {b.name} have no id in common, so no case is paired. "
            "Check the id column (--id), or leave out --paired."
        )
    return take(a, np.flatnonzero(in_both[0])), take(b, np.flatnonzero(in_both[1]))


def pooled(samples: list[Sample], name: str) -> Sample:
    """Several domains as one."""
    frames = [sample.X for sample in samples if sample.X is not None]
    scores = [sample.scores for sample in samples if sample.scores is not None]
    pictures = [sample.pictures for sample in samples if sample.pictures is not None]
    weights = [sample.weights for sample in samples if sample.weights is not None]
    sizes = [len(sample.y) for sample in samples]
    blanks = np.concatenate([np.zeros(len(s.y)) if s.blanks is None else s.blanks for s in samples])
    return Sample(
        name,
        pd.concat(frames, ignore_index=True) if frames else None,
        np.concatenate([sample.y for sample in samples]),
        groups=_names([sample.groups for sample in samples], sizes),
        scores=np.concatenate(scores) if scores else None,
        pictures=pictures[0].followed_by(pictures[1:]) if pictures else None,
        copies=_names([sample.copies for sample in samples], sizes),
        weights=np.concatenate(weights) if weights else None,
        texts=_names([sample.texts for sample in samples], sizes),
        subgroups=_names([sample.subgroups for sample in samples], sizes),
        blanks=blanks if blanks.any() else None,
    )


def take(sample: Sample, rows: Ints) -> Sample:
    fields = {name: values for name, values in vars(sample).items() if name != "name" and values is not None}
    return replace(sample, **{name: values.take(rows) for name, values in fields.items()})


def shuffled(sample: Sample, seed: int) -> Ints:
    """The rows at random, with a patient's rows together. Their order in the file changes nothing."""
    content = np.zeros(len(sample.y)) if sample.X is None else Columns.stack([sample.X]).fingerprints()
    order = np.lexsort([key for key in (sample.scores, sample.y, content) if key is not None])
    patients = _codes([None if sample.groups is None else sample.groups[order]], [len(order)])
    patients = np.arange(len(order)) if patients is None else patients
    random_key = np.random.default_rng(seed).permutation(patients.max() + 1)
    return np.asarray(order[np.argsort(random_key[patients], kind="stable")])


def _names(sides: Sequence[NDArray[Any] | None], sizes: Sequence[int]) -> NDArray[Any] | None:
    """The sides' names end to end, with None for the rows of a side that has none."""
    if all(names is None for names in sides):
        return None
    stacked = [np.full(n, None) if names is None else names for names, n in zip(sides, sizes, strict=True)]
    return np.concatenate(stacked, dtype=object)


def _codes(sides: Sequence[NDArray[Any] | None], sizes: Sequence[int]) -> Ints | None:
    """One code per name, across the sides. A row without a name stands alone."""
    if (names := _names(sides, sizes)) is None:
        return None
    codes = pd.factorize(names, sort=True)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes
