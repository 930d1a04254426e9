"""One label of an opened table, read as ratings: each with its rater, its case and its patient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.options import names_in
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.questions.raters.files import Opened, check_count
from annoshift.questions.raters.records import Ratings, rows_by_code
from annoshift.read import limits
from annoshift.read.images.manifests import path_column
from annoshift.read.infer.cases import OTHER_FINDINGS, comparable, few_valued, varying
from annoshift.read.infer.columns import check_named
from annoshift.read.infer.label_sets import check_offset
from annoshift.read.infer.labels import RawLabels, interpret
from annoshift.read.infer.missing_codes import check_codes
from annoshift.read.infer.orders import declared_order, with_common_order
from annoshift.read.infer.patients import note_patients, patient_columns
from annoshift.read.infer.roles import Reader
from annoshift.read.infer.screening import names_patient
from annoshift.read.infer.subgroups import subgroups
from annoshift.read.sources import Source
from annoshift.read.tables.cells import Cells
from annoshift.read.uncertain import Policy
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

MAX_PANEL = 50
_CHECKED_ALONE = 50  # up to so many raters may each have coded their labels in a way of their own


def read_ratings(opened: Opened, settings: Settings, notes: Notes) -> tuple[Ratings, Source]:
    """The ratings, and the table that their `rows` point into."""
    source, wide, names = opened.source, opened.wide, list(opened.names)
    check_named([source], settings)
    if wide:
        columns = [_column_of(source, name, settings.label) for name in names]
        long, rows = _stacked(source, columns, settings)
        names = names if settings.label else [str(column.name) for column in columns]
        settings = replace(settings, label=None)
    else:
        long, rows, columns = source, np.arange(len(source.table.frame)), []
    quiet: Notes = []  # in a column for each rater, a blank is only a case that they didn't read
    labels_only = replace(settings, score=None, text=None)
    reader = Reader(replace(long, name="the table"), labels_only, first=True, notes=quiet if wide else notes)
    notes.extend(replace(note, column=None) for note in quiet if isinstance(note, Guess))
    rows = rows[reader.kept]
    present, rater = np.unique(long.given["rater"].to_numpy()[reader.kept], return_inverse=True)
    if len(present) < len(names):
        notes.append(f"Left out {listing(sorted(set(names) - {names[k] for k in present}))}: no labels.")
    names = [names[k] for k in present]
    check_count(len(names), f"Where it has labels, {source.table.origin}")
    orders = list(map(declared_order, columns)) or [reader.order]
    settings = with_common_order(orders, reader.labels.vocabulary, settings)
    scale, y = _labels(reader, "" if wide else reader.label_column, rater, names, settings, notes)
    case, ids = _cases(reader, source, rows, wide, notes)
    if repeats := int(pd.Index(case * len(names) + rater).duplicated().sum()):
        notes.append(
            f"Found {count(repeats, 'rating')} of a case by a rater who had rated it already. Their "
            "mean counts."
        )
    patient, column = _patients(reader, source, rows, case, rater, notes)
    judged = [] if wide else _judged(source, rows, case, (*opened.columns, *settings.ignore))
    source = replace(
        source,
        patients=column,
        aside={**source.aside, **dict.fromkeys(judged, OTHER_FINDINGS), **reader.of_boxes},
    )
    by = subgroups([cells], str(settings.by), notes)[0] if (cells := reader.subgroups()) else None
    return Ratings(scale, y, rater, case, rows, tuple(names), ids, patient, by), source


def _judged(source: Source, rows: Ints, case: Ints, no_inputs: Sequence[str]) -> list[str]:
    """The columns with few values on which a case's raters disagree. No team is linked by those."""
    frame = (
        comparable(source).drop(columns=[source.names[at] for at in source.positions(no_inputs)]).iloc[rows]
    )
    return varying(frame, case, few_valued(frame))


def reference_among(names: tuple[str, ...], reference: str | None) -> list[int]:
    """The places of the raters whom it names. One's name may have a comma of its own."""
    places = {fold(name): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
    named = [reference] if reference and fold(reference) in places else names_in(reference)
    if absent := [name for name in named if fold(name) not in places]:
        raise InputError(
            f"No rater is named {quote(absent[0])}. Give --reference one or more of {listing(names, 20)}."
        )
    if len(named) > MAX_PANEL:
        raise InputError(
            f"--reference names {len(named):,} raters, and the limit is {MAX_PANEL}. Name fewer."
        )
    return list(dict.fromkeys(places.get(name, places[fold(name)]) for name in named))


def _column_of(source: Source, rater: str, finding: str | None) -> pd.Series:
    """A rater's own column, or theirs for one finding, such as `ann_edema` or `Edema Ann`."""
    names = [f"{rater}_{finding}", f"{finding}_{rater}"] if finding else [rater]
    return source.column(
        next((name for name in names if source.find(name) is not None), names[0]), "--raters"
    )


def _stacked(source: Source, columns: Sequence[pd.Series], settings: Settings) -> tuple[Source, Ints]:
    """The raters' columns one under another, as a table with a row for each rating; and each one's row."""
    cells, rows = [], []
    for column in columns:
        filled = (column.notna() & (column.astype(str) != "")) | (settings.blank == "negative")
        # Some spellings of missing may be declared for this rater alone.
        if extra := settings.missing_in(str(column.name)) - settings.missing_in(""):
            filled &= ~column.map(fold, na_action="ignore").isin(extra)
        rows.append(np.flatnonzero(filled))
        cells.append(column.iloc[rows[-1]])
        limits.check_shape(f"With a row for each rating, {source.table.origin}", sum(map(len, rows)), 1)
    every, named = np.concatenate(rows), {"id": settings.id, "by": settings.by}
    roles = {role: source.column(name, f"--{role}") for role, name in named.items() if name}
    slim = replace(
        source, table=replace(source.table, frame=source.table.frame.iloc[:, :0]), given=roles
    ).take(every)
    labels = pd.concat(cells, ignore_index=True).rename("label")
    rater = pd.Series(np.repeat(np.arange(len(rows)), list(map(len, rows))))
    return replace(
        slim,
        table=replace(slim.table, frame=labels.to_frame()),  # from which the decimal mark is told
        given={**slim.given, "label": labels, "rater": rater},
        policy=Policy(settings.uncertain, settings.blank),
    ), every


def _labels(
    reader: Reader, column: str, rater: Ints, names: list[str], settings: Settings, notes: Notes
) -> tuple[Scale, Floats]:
    cells = reader.labels
    means = _has_means(cells)
    rows = rows_by_code(rater)
    if len(names) <= _CHECKED_ALONE and not means:
        boxes = reader.has_boxes
        each = [RawLabels(name, cells.take(rater == k), column, boxes) for k, name in enumerate(names)]
        labelled, y = interpret(each, settings, notes), np.empty(len(rater))
        y[np.concatenate(rows)] = np.concatenate(labelled.y)
        return labelled.scale, y
    if not (cells.vocabulary or settings.order or settings.positive):
        by_rater = {name: cells.numbers[own] for name, own in zip(names, rows, strict=True)}
        check_codes(by_rater, column, notes, cut=bool(settings.cut), declared=bool(settings.label_kind))
        if not (means or settings.label_kind):
            check_offset(by_rater, binary=bool(settings.cut))
    if means and not (settings.label_kind or settings.cut or settings.positive or settings.order):
        notes.append(
            Guess("Not all labels are whole numbers, so they are continuous.", column, "--label-kind")
        )
        settings = replace(settings, label_kind="continuous")
    labelled = interpret([RawLabels("The table", cells, column)], settings, notes)
    return labelled.scale, labelled.y[0]


def _has_means(cells: Cells) -> bool:
    """Whether some ratings lie between whole grades, as the means of a language model's answers do."""
    levels = np.unique(cells.numbers[~cells.worded])
    return len(levels) > 2 and bool((levels % 1).any())


def _cases(reader: Reader, source: Source, rows: Ints, wide: bool, notes: Notes) -> tuple[Ints, NDArray[Any]]:
    """Each rating's case, and each case's name."""
    name = reader.settings.id
    if name is None and not wide and (name := path_column(source, reader.settings)):
        notes.append(Guess("Ratings of one image file are of one case.", name, "--id"))
    if name is None:
        if not wide:
            notes.append(
                "Without --id, no case counts as shared. If raters share cases, name their column with --id."
            )
        distinct, case = np.unique(rows, return_inverse=True)
        return case, np.array(list(map(source.table.where, distinct)), dtype=object)
    keys = reader.keys(reader.source.given["id"] if wide else reader.source.column(name, "--id"))
    case, ids = pd.factorize(keys)
    if (case < 0).any():
        place = source.table.where(int(rows[case.argmin()]))
        raise InputError(f"Column {quote(name)} of {source.table.origin} has no id in {place}. Add one.")
    merged, ids = pd.factorize(pd.Series(ids).str.normalize("NFKC").to_numpy(object))  # full-width digits
    return merged[case], np.asarray(ids, dtype=object)


def _patients(
    reader: Reader, source: Source, rows: Ints, case: Ints, rater: Ints, notes: Notes
) -> tuple[Ints, str]:
    """Each case's patient, and the column that names them. A case that names none is a patient of its own."""
    declared, cases = reader.settings.group, case.max() + 1
    for name in [declared] if declared else patient_columns(source, reader.settings):
        named = pd.factorize(reader.keys(source.column(name, "--group").iloc[rows], slice(None)))[0]
        patient = np.full(cases, -1)
        np.maximum.at(patient, case, named)
        other = (named >= 0) & (named != patient[case])
        names_raters = not declared and (pd.Series(named).groupby(rater).nunique() == 1).all()
        if names_raters or (other.any() and not (declared or names_patient(name))):
            continue
        if other.any():
            raise InputError(
                f"In {reader.origin}, the case in {source.table.where(int(rows[other.argmax()]))} has two "
                f"values of {quote(name)}, which names the patients (--group). Give --id a column that names "
                "one case of one patient."
            )
        patient[patient < 0] = named.max() + 1 + np.arange((patient < 0).sum())
        found, patient = np.unique(patient, return_inverse=True)
        if declared:
            return patient, name
        if len(found) < cases:
            note_patients(name, notes)
            return patient, name
    return np.arange(cases), ""
