"""Rows of text to a table: finds the header under any titles, and leaves out what isn't data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.read import limits
from annoshift.read.tables.cells import MISSING, looks_like_number
from annoshift.util.errors import InputError
from annoshift.util.words import count, name_key, tidy

Row = tuple[int, list[str]]  # its line in the file, and its cells

HEAD_ROWS = 120
_ROWS_PER_BATCH = 300  # few enough to be freed before the garbage collector has to scan them
_MISSING = re.compile(MISSING)
_TOTAL = re.compile(r"(grand )?(totals?|totaal|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class RawTable:
    """A table, and what messages need to point into its file."""

    origin: str
    frame: pd.DataFrame
    lines: Ints | None = None  # each row's line in the file; None where rows are counted from 1
    notes: Notes = field(default_factory=list)
    has_header: bool = True
    drawings: NDArray[Any] | None = None  # of an annotation tool's export, each row's `Drawing`
    aside: Mapping[str, str] = field(default_factory=dict)  # and its columns that are no inputs, with why
    # Columns as trimmed text, by position, kept for each label that is read from the table.
    texts: dict[int, pa.Array] = field(default_factory=dict, init=False, repr=False)

    def where(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"row {self.lines[row]}"

    def take(self, rows: Ints) -> RawTable:
        lines = rows + 1 if self.lines is None else self.lines[rows]
        drawings = None if self.drawings is None else self.drawings[rows]
        return replace(self, frame=self.frame.iloc[rows], lines=lines, drawings=drawings)


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def names_any(cells: Sequence[str], wanted: Collection[str]) -> bool:
    """Whether a row holds one of the column names that the user asked for. Numbers prove nothing."""
    keys = {name_key(name) for name in wanted if not looks_like_number(name)}
    return bool(keys) and any(name_key(cell.removeprefix("# ")) in keys for cell in cells)


def assemble(
    rows: Iterable[Row],
    origin: str,
    *,
    wanted: Collection[str] = (),
    columns: Sequence[str] | None = None,
    row_names: bool = False,
    ragged: bool = True,
) -> RawTable:
    """The table in these rows, with every cell as text.

    `wanted` names help to find the header, and `columns` stands in for one that is absent. A header that is
    one name short leaves the first column unnamed, as R writes it. `row_names` says that nothing else, such
    as a decimal comma, could make it short. `ragged` says that a short row can only lack its last cells.
    """
    rest = filled(rows)
    head = _head(rest, origin)
    numeric = _numeric_columns(head)
    header = _find_header(head, numeric, wanted, bool(columns))
    notes: Notes = []
    if header is None:
        body = head[_first_data(head, numeric) or 0 :]
        names = _given_names(body, columns, origin)
    else:
        body = head[header + 1 :]
        names = _header_names(head[header][1], body, row_names)
        if len(body) > 1 and _describes_columns(body[0][1], numeric):
            notes.append(f"Row {body.pop(0)[0]} of {origin} holds units or descriptions, and was skipped.")
            notes.append(Guess(str(notes[-1])))
        if head[header] is not head[0]:
            notes.append(
                Guess(f"The header of {origin} is row {head[header][0]}, and what is above it is skipped.")
            )
    repeat = None if header is None else head[header][1]
    data = (row for row in chain(body, rest) if row[1] != repeat)
    lines, arrays = _collect(
        _fitted(_without_total(data, origin, notes), len(names), origin, notes, ragged), origin
    )
    if not lines:
        raise InputError(f"{origin} has a header but no rows of data. Export it again.")
    return RawTable(origin, _frame(names, arrays), np.array(lines, np.intp), notes, header is not None)


def _head(rows: Iterator[Row], origin: str) -> list[Row]:
    head = []
    for row in islice(rows, HEAD_ROWS):
        limits.check_shape(origin, 1, len(row[1]))
        head.append(row)
    if not head:
        raise InputError(f"{origin} is empty. Export it again.")
    return head


def _is_number(cells: Sequence[str], column: int) -> bool | None:
    """None for a missing cell."""
    cell = cells[column].strip() if column < len(cells) else ""
    return None if _MISSING.match(cell) else looks_like_number(cell)


def _numeric_columns(head: list[Row]) -> list[int]:
    """Which of the first and last columns hold mostly numbers, in the rows furthest from any title."""
    lower = [cells for _, cells in head[len(head) // 2 :]]
    width = max(map(len, lower))
    votes = {
        c: Counter(_is_number(cells, c) for cells in lower) for c in range(width) if not 40 < c < width - 40
    }
    return [column for column, vote in votes.items() if vote[True] > vote[False]]


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _breadth(cells: Sequence[str]) -> int:
    return len({cell.strip() for cell in cells} - {""})


def _first_data(head: list[Row], numeric: list[int]) -> int | None:
    usual = np.median([sum(map(bool, cells)) for _, cells in head[len(head) // 2 :]])
    for index, (_, cells) in enumerate(head):
        vote = Counter(_is_number(cells, column) for column in numeric)
        if vote[True] > vote[False] and sum(map(bool, cells)) * 2 > usual:
            return index
    return None


def _find_header(
    head: list[Row], numeric: list[int], wanted: Collection[str], names_given: bool
) -> int | None:
    def broadest(indices: Iterable[int]) -> int | None:
        return max(indices, key=lambda index: _breadth(head[index][1]), default=None)

    first = _first_data(head, numeric)
    reach = len(head) if first is None else min(first + 8, len(head))
    named = broadest(index for index in range(reach) if names_any(head[index][1], wanted))
    if named is not None:
        return named
    if first is None:
        return None if names_given else broadest(range(len(head)))
    counted = [cell.strip() for cell in head[first][1] if looks_like_number(cell.strip())]
    if len(counted) > 2 and counted == [str(number) for number in range(len(counted))]:
        return first  # pandas names unnamed columns 0, 1, 2, ...
    above = broadest(range(first))
    if above is None or _breadth(head[above][1]) * 2 < sum(map(bool, head[first][1])):
        return None
    return above if any(_is_number(head[above][1], column) is False for column in numeric) else None


def _given_names(body: list[Row], columns: Sequence[str] | None, origin: str) -> list[str]:
    width = _usual_width(body)
    used = max(index + 1 for _, cells in body for index, cell in enumerate(cells[:width]) if cell.strip())
    if not columns:
        return [str(number + 1) for number in range(width)]
    if not used <= len(columns) <= width:
        raise InputError(f"{origin} has {used} columns, but --columns gives {len(columns)} names. Name each.")
    return list(columns)


def _header_names(cells: list[str], body: list[Row], row_names: bool) -> list[str]:
    names = [tidy(cell) for cell in cells]
    names[0] = names[0].removeprefix("# ")
    if body and all(len(row) == len(names) + 1 for _, row in body) and (row_names or _no_split_number(body)):
        return ["", *names] if any(row[-1].strip() for _, row in body) else names
    return names


def _no_split_number(body: list[Row]) -> bool:
    """Whether the extra cell between commas is a row's name, and no number split at its decimal comma."""
    rows = [[cell.strip() for cell in cells] for _, cells in body]
    has_points = any("." in cell and looks_like_number(cell) for row in rows for cell in row)
    could_split = all(any(a.lstrip("-").isdigit() and b.isdigit() for a, b in pairwise(row)) for row in rows)
    return len({row[0] for row in rows}) == len(rows) > 1 and (has_points or not could_split)


def _describes_columns(cells: list[str], numeric: list[int]) -> bool:
    words = sum(_is_number(cells, column) is False for column in numeric)
    only_there = words == sum(bool(cell.strip()) for cell in cells) < len(cells)
    return (words > 1 or only_there) and not any(looks_like_number(cell.strip()) for cell in cells)


def _without_total(rows: Iterator[Row], origin: str, notes: Notes) -> Iterator[Row]:
    """All rows, except those at the very end that sum up the others."""
    held: list[Row] = []
    for row in rows:
        if len(held) < 3 and _TOTAL.fullmatch(next(filter(None, row[1])).strip()):
            held.append(row)
            continue
        yield from held
        held.clear()
        yield row
    for line, _ in held:
        assumed = f"Row {line} of {origin} sums up the others, and was skipped."
        notes += [assumed, Guess(assumed)]


def _fitted(rows: Iterator[Row], width: int, origin: str, notes: Notes, ragged: bool) -> Iterator[Row]:
    """Rows of exactly `width` cells."""
    short, remarks = [], []
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif len(cells) == 1 and not looks_like_number(cells[0].strip()):
            remarks.append(line)
        elif len(cells) < width:
            if not ragged:
                raise InputError(
                    f"Row {line} of {origin} has {len(cells)} of {width} cells, and spaces don't show which "
                    "are empty. Write NA in those, or save the file as CSV."
                )
            short.append(line)
            yield line, cells + [""] * (width - len(cells))
        elif any(map(str.strip, cells[width:])):
            raise InputError(
                f"Row {line} of {origin} has {len(cells)} cells, but the table has {count(width, 'column')}. "
                "Put quotation marks around any value that holds the separator, such as a decimal comma."
            )
        else:
            yield line, cells[:width]
    if remarks:
        notes.append(
            f"{origin}: skipped {count(len(remarks), 'line')} of plain text (first: row {remarks[0]})."
        )
    if short:
        notes.append(
            f"{origin} has {count(len(short), 'row')} with too few cells (first: row {short[0]}). The last "
            "columns count as missing there; check that the file is whole."
        )


def _collect(rows: Iterator[Row], origin: str) -> tuple[list[int], list[list[pa.Array]]]:
    """Each row's line, and each column in batches, which take far less memory than Python strings."""
    lines: list[int] = []
    batches = []
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        numbers, cells = zip(*batch, strict=True)
        lines.extend(numbers)
        limits.check_shape(origin, len(lines), len(cells[0]))
        batches.append([pa.array(column, pa.large_string()) for column in zip(*cells, strict=True)])
    return lines, [list(column) for column in zip(*batches, strict=True)]


def _frame(names: list[str], arrays: list[list[pa.Array]]) -> pd.DataFrame:
    columns, kept = [], []
    for index, (name, chunks) in enumerate(zip(names, arrays, strict=True)):
        column = pa.chunked_array(chunks)
        if name or any(cell.strip() for cell in column.unique().to_pylist()):
            columns.append(pd.arrays.ArrowStringArray(column))
            kept.append(name or f"Unnamed: {index}")
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(kept, axis=1)
