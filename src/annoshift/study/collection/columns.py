"""Columns and grades of a table that labels images."""

import logging
import re
from collections.abc import Callable, Sequence

from annoshift.read.images.names import OAI_SIDES, grade_named, side_named
from annoshift.read.tables.cells import MISSING_AMONG_NUMBERS, as_keys
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, name_key, quote

_CODE = re.compile(r"(\d{1,9})\s*(?::.*)?")  # the OAI writes 2 or "2: 2"
_SAS_MISSING = re.compile(r"\.[a-z]", re.I)  # ".P: Prosthetic", without its label
log = logging.getLogger(__name__)


def find_column(table: RawTable, names: Sequence[str]) -> str | None:
    """The column called `names[0]`, or else the only one that has another of the names, in any case."""
    for wanted in (names[:1], names):
        keys = {name_key(name) for name in wanted}
        found = [str(column) for column in table.frame.columns if name_key(column) in keys]
        if len(found) > 1:
            raise InputError(
                f"In {table.origin}, the columns {listing(found)} could each be the {names[0]}. "
                f"Call the right one, and only that one, {quote(names[0])}."
            )
        if found:
            return found[0]
    return None


def grade_column_of(table: RawTable, given: str | None, usual: Sequence[str]) -> str:
    """The column that the user named, or else one of the usual names."""
    if column := find_column(table, [given] if given else usual):
        return column
    lacks = f"column {quote(given)}" if given else "column of grades that we recognise"
    raise InputError(
        f"{table.origin} has no {lacks}. Set grade_column to one of {listing(table.frame.columns, 30)}."
    )


def texts(table: RawTable, column: str | None) -> list[str]:
    """A column's cells, "" where one is missing or there is no such column."""
    if column is None:
        return [""] * len(table.frame)
    return [text or "" for text in as_keys(table.frame[column], f"{table.origin}, column {quote(column)}")]


def translated(
    table: RawTable, column: str | None, meaning: Callable[[str], str | None], fix: str
) -> list[str]:
    """Each cell's meaning. A cell that has none is an error; a missing one gives ""."""
    meanings = []
    for row, text in enumerate(texts(table, column)):
        missing = not text or text.lower() in MISSING_AMONG_NUMBERS or _SAS_MISSING.fullmatch(text)
        value = "" if missing else meaning(text)
        if value is None:
            raise InputError(f"In {table.origin}, {table.where(row)} has {column} {quote(text)}. {fix}")
        meanings.append(value)
    return meanings


def code(text: str) -> str | None:
    """The whole number in a cell such as `2`, `2e+00` or `1: Right`."""
    match = _CODE.fullmatch(fold(text))
    return str(int(match[1])) if match else None


def grades(table: RawTable, column: str) -> list[str]:
    def grade(text: str) -> str | None:
        named = grade_named(text)
        return code(text) if named is None else str(named)

    return translated(table, column, grade, "Give each grade as a whole number from 0 up, or leave it empty.")


def sides(table: RawTable, column: str | None) -> list[str]:
    def side(text: str) -> str | None:
        return side_named(text.rpartition(":")[2]) or OAI_SIDES.get(code(text) or "")

    return translated(table, column, side, "Write L or R, or as the OAI does, 1 for right and 2 for left.")


def warn_skipped(names: Sequence[object], what: str) -> None:
    if names:
        log.warning("Skipped %s (%d): %s", what, len(names), listing(names, 3))
