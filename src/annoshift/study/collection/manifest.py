"""A manifest: a table with a row for each image."""

from __future__ import annotations

import logging
from pathlib import Path

from annoshift.read.images.names import Entry, split_named, subject_and_side
from annoshift.read.images.paths import PATH_COLUMNS, located, path_texts
from annoshift.read.images.patients import dicom_patient
from annoshift.read.tables.grid import RawTable
from annoshift.study.collection.columns import (
    find_column,
    grade_column_of,
    grades,
    sides,
    texts,
    translated,
    warn_skipped,
)
from annoshift.util.errors import InputError
from annoshift.util.words import listing, quote

_GRADE_COLUMNS = ("grade", "kl", "kl_grade", "xrkl", "label")
_SUBJECT_COLUMNS = ("subject", "subject_id", "patient", "patient_id", "src_subject_id", "participant")
log = logging.getLogger(__name__)


def read_manifest(table: RawTable, roots: tuple[Path, ...], grade_column: str | None) -> list[Entry]:
    """Its graded rows. Paths start from the first of `roots` under which its first image is found."""
    path_column = find_column(table, PATH_COLUMNS)
    subject_column = find_column(table, _SUBJECT_COLUMNS) or find_column(table, ["id"])
    if not subject_column:
        log.warning("%s has no subject column, so subjects are taken from the files' names.", table.origin)
    names = path_texts(table.frame[path_column], table.origin)
    rows = zip(
        names,
        _one_spelling(texts(table, subject_column)),
        sides(table, find_column(table, ["side", "laterality"])),
        grades(table, grade_column_of(table, grade_column, _GRADE_COLUMNS)),
        translated(table, find_column(table, ["split"]), split_named, "Write train, val or test."),
        strict=True,
    )
    root = next((root for name in filter(None, names) for root in roots if located(root, name)), roots[0])
    entries: dict[Path, Entry] = {}
    ungraded, absent = [], []
    for row, (name, subject, side, grade, split) in enumerate(rows):
        if not grade:
            ungraded.append(name or table.where(row))
        elif not name or (subject_column and not subject):
            lacking = subject_column if name else path_column
            raise InputError(f"In {table.origin}, {table.where(row)} has no {lacking}. Fill it in.")
        elif not (file := located(root, name)):
            absent.append(f"{quote(name)} ({table.where(row)})")
        else:
            named_subject, named_side = subject_and_side(file.stem)
            entry = Entry(
                str(file),
                subject or dicom_patient(file) or named_subject or name,
                side or named_side,
                int(grade),
                split,
            )
            if entries.setdefault(file, entry) != entry:
                raise InputError(
                    f"In {table.origin}, {table.where(row)} lists {quote(name)} again, with other values. "
                    f"Keep one of the rows."
                )
    if absent:
        raise InputError(
            f"{table.origin} lists images that aren't in {root}: {listing(absent, 5, quoted=False)}. "
            f"Give each path from the table's own folder."
        )
    if not entries:
        raise InputError(f"{table.origin} gives no image a grade. Fill the grades in, or set grade_column.")
    warn_skipped(ungraded, f"rows of {table.origin} with no grade")
    return list(entries.values())


def _one_spelling(subjects: list[str]) -> list[str]:
    """P01 and p01 are one person, who must not end up in two splits."""
    first: dict[str, str] = {}
    return [first.setdefault(subject.casefold(), subject) for subject in subjects]
