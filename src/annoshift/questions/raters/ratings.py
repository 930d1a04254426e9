"""A table of many raters' labels, with a row for each rating or a column for each rater."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.questions.raters.command import WhichRater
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
from annoshift.read.one_table import check_roles
from annoshift.read.sources import Source, divisions, open_one
from annoshift.read.tables.cells import Cells
from annoshift.read.uncertain import Policy
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

MAX_RATERS = 2000
_CHECKED_ALONE = 50  # up to so many raters may each have coded their labels in a way of their own


def read_ratings(table: Any, asked: WhichRater, notes: Notes) -> tuple[Ratings, Source]:
    """The ratings, and the table that their `rows` point into."""
    settings = asked.settings
    if (asked.rater is None) == (not asked.raters):
        raise InputError(
            "Say how the table is laid out. With a row for each rating, give --rater COL and --label "
            "COL. With a column for each rater, give only --raters COL,COL,..."
        )
    if asked.raters and settings.label:
        raise InputError("--raters already names the columns that hold the labels. Leave out --label.")
    source = open_one(table, replace(settings, label=settings.label or next(iter(asked.raters), None)), notes)
    _check_roles(source, asked)
    if asked.raters:
        long, rows, rater, names = _stacked(source, asked)
        settings = replace(settings, label=None, score=None)
    else:
        rater, names = divisions(source, str(asked.rater), "--rater", settings, notes)
        _check_count(len(names), f"Column {quote(asked.rater)} of {source.table.origin}")
        rows = np.flatnonzero(rater >= 0)
        long, rater = source.take(rows), rater[rows]
    quiet: Notes = []  # in a column for each rater, a blank is only a case that they didn't read
    reader = Reader(
        replace(
            long,
            name="the table",
            policy=Policy(settings.uncertain),
            given={**long.given, "rater": pd.Series(rater)},
        ),
        replace(settings, score=None, text=None),
        first=True,
        notes=quiet if asked.raters else notes,
    )
    notes.extend(replace(note, column=None) for note in quiet if isinstance(note, Guess))
    rows = rows[reader.kept]
    present, rater = np.unique(rater[reader.kept], return_inverse=True)
    if len(present) < len(names):
        notes.append(f"Left out {listing(sorted(set(names) - {names[k] for k in present}))}: no labels.")
    names = [names[k] for k in present]
    _check_count(len(names), f"Where it has labels, {source.table.origin}")
    columns = [source.column(name, "--raters") for name in asked.raters]
    orders = list(map(declared_order, columns)) or [reader.order]
    settings = with_common_order(orders, reader.labels.vocabulary, settings)
    scale, y = _labels(reader, "" if asked.raters else reader.label_column, rater, names, settings, notes)
    if np.ptp(y) == 0:
        raise InputError(
            f"Every rating in {reader.origin} is the same, so there is nothing to compare. Check the labels."
        )
    case, ids = _cases(reader, source, rows, asked, notes)
    if repeats := int(pd.Index(case * len(names) + rater).duplicated().sum()):
        notes.append(
            f"Found {count(repeats, 'rating')} of a case by a rater who had rated it already. Their "
            "mean counts."
        )
    patient, column = _patients(reader, source, rows, case, rater, notes)
    judged = _judged(source, rows, case, asked.rater) if asked.rater else []
    source = replace(source, patients=column, aside=dict.fromkeys(judged, OTHER_FINDINGS) | reader.of_boxes)
    return Ratings(scale, y, rater, case, rows, tuple(names), ids, patient), source


def _judged(source: Source, rows: Ints, case: Ints, rater: str) -> list[str]:
    """The columns with few values on which a case's raters disagree. No team is linked by those."""
    frame = comparable(source).iloc[rows]
    return varying(frame, case, [n for n in few_valued(frame) if source.find(n) != source.find(rater)])


def reference_among(names: tuple[str, ...], reference: str | None) -> int | None:
    if reference is None:
        return None
    if reference in names:
        return names.index(reference)
    if fold(reference) not in (folded := list(map(fold, names))):
        raise InputError(
            f"No rater is named {quote(reference)}. Give --reference one of {listing(names, 20)}."
        )
    return folded.index(fold(reference))


def _check_roles(source: Source, asked: WhichRater) -> None:
    settings = asked.settings
    roles = {
        "--raters": asked.raters,
        "--rater": [asked.rater],
        "--label": [settings.label],
        "--id": [settings.id],
    }
    check_roles(source, roles, settings)
    check_named([source], settings)


def _check_count(raters: int, where: str) -> None:
    if raters < 2:
        raise InputError(f"{where} names fewer than two raters. Give a table with two or more.")
    if raters > MAX_RATERS:
        raise InputError(
            f"{where} names {raters:,} raters, and the limit is {MAX_RATERS:,}. Check the column, or keep "
            "the raters with the most ratings."
        )


def _stacked(source: Source, asked: WhichRater) -> tuple[Source, Ints, Ints, list[str]]:
    """The raters' columns one under another: a table of those, and each rating's row and rater."""
    _check_count(len(asked.raters), "--raters")
    settings, columns, rows = asked.settings, [], []
    for name in asked.raters:
        column = source.column(name, "--raters")
        filled = column.notna() & (column.astype(str) != "")
        if extra := settings.missing_in(name) - settings.missing_in(""):  # declared for this rater alone
            filled &= ~column.map(fold, na_action="ignore").isin(extra)
        rows.append(np.flatnonzero(filled))
        columns.append(column.iloc[rows[-1]])
        limits.check_shape(f"With a row for each rating, {source.table.origin}", sum(map(len, rows)), 1)
    every = np.concatenate(rows)
    roles = {"id": source.column(settings.id, "--id")} if settings.id else {}
    slim = replace(
        source, table=replace(source.table, frame=source.table.frame.iloc[:, :0]), given=roles
    ).take(every)
    labels = pd.concat(columns, ignore_index=True).rename("label")
    # The decimal mark is told from the table's columns, so the labels are one of them too.
    slim = replace(
        slim, table=replace(slim.table, frame=labels.to_frame()), given={**slim.given, "label": labels}
    )
    rater = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return slim, every, rater, [str(column.name) for column in columns]


def _labels(
    reader: Reader, column: str, rater: Ints, names: list[str], settings: Settings, notes: Notes
) -> tuple[Scale, Floats]:
    cells = reader.labels
    means = _has_means(cells)
    rows = rows_by_code(rater)
    if len(names) <= _CHECKED_ALONE and not means:
        each = [RawLabels(name, cells.take(rater == k), column) for k, name in enumerate(names)]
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


def _cases(
    reader: Reader, source: Source, rows: Ints, asked: WhichRater, notes: Notes
) -> tuple[Ints, NDArray[Any]]:
    """Each rating's case, and each case's name."""
    name = asked.settings.id
    if name is None and not asked.raters and (name := path_column(source, asked.settings)):
        notes.append(Guess("Ratings of one image file are of one case.", name, "--id"))
    if name is None:
        if not asked.raters:
            notes.append(
                "Without --id, no case counts as shared. If raters share cases, name their column with --id."
            )
        distinct, case = np.unique(rows, return_inverse=True)
        return case, np.array(list(map(source.table.where, distinct)), dtype=object)
    keys = reader.keys(reader.source.given["id"] if asked.raters else reader.source.column(name, "--id"))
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
