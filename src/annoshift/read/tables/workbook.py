"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from annoshift.core.domain import Guess
from annoshift.read import limits
from annoshift.read.tables.cells import float_text
from annoshift.read.tables.grid import HEAD_ROWS, RawTable, Row, assemble, filled, names_any
from annoshift.util.errors import InputError
from annoshift.util.words import brief, fold, listing, quote

_FILLED_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')


def read_workbook(
    path: Path, *, wanted: Collection[str], columns: Sequence[str] | None, sheet: str | None
) -> RawTable:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        chosen = _named_sheet(book, sheet, path) if sheet else _only_table(book, wanted, path)
        table = assemble(_rows(chosen), str(path), wanted=wanted, columns=columns)
        if not sheet and len(book.sheet_names) > 1:
            table.notes.append(Guess(f"The data of {path} is in sheet {quote(chosen.name)}.", flag="--sheet"))
        if any(first[0] < last[0] for first, last in chosen.merged_cell_ranges or ()):
            table.notes.append(Guess(f"In {path}, a merged cell's value holds for each of its rows."))
        return table
    except (InputError, MemoryError):
        raise
    except BaseException as error:  # damage raises errors of every kind, and Rust's panic is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path} can't be opened as a workbook ({brief(error)}). If it is an archive, unpack it; if it "
            "has a password or is damaged, save it again."
        ) from None


def _check_size(path: Path) -> None:
    """A small file can unpack to a huge sheet, which is held whole in memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        sheets = [
            e for e in archive.infolist() if e.filename.startswith("xl/worksheets/") and not e.flag_bits & 1
        ]
        too_long = sum(entry.file_size for entry in archive.infolist()) > limits.MAX_BYTES
        if too_long or any(_too_large(archive.open(entry)) for entry in sheets):
            raise InputError(
                f"{path} has a sheet past the limit of {limits.MAX_SHEET_CELLS:,} cells. Copy the table "
                "to a new workbook, or save it as CSV."
            )


def _too_large(sheet: IO[bytes]) -> bool:
    """Judged by where its values are, since the size that a sheet states may be too small or too large."""
    width, height, tail = 0, 0, b""
    with sheet:
        while width * height <= limits.MAX_SHEET_CELLS and (block := sheet.read(2**22)):
            if cells := _FILLED_CELL.findall(tail + block):
                columns, rows = map(set, zip(*cells, strict=True))
                numbers = (sum((k - 64) * 26**at for at, k in enumerate(name[::-1])) for name in columns)
                width, height = max(width, *numbers), max(height, *map(int, rows))
            tail = block[-200:]
    return width * height > limits.MAX_SHEET_CELLS


def _named_sheet(book: CalamineWorkbook, sheet: str, path: Path) -> CalamineSheet:
    for name in book.sheet_names:
        if fold(name) == fold(sheet):
            return book.get_sheet_by_name(name)
    raise InputError(f"{path} has no sheet {quote(sheet)}. Give --sheet one of {listing(book.sheet_names)}.")


def _only_table(book: CalamineWorkbook, wanted: Collection[str], path: Path) -> CalamineSheet:
    sheets = [
        book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InputError(f"{path} is empty. Export it again.")
    if len(sheets) > 1:
        named = [s for s in sheets if any(names_any(row, wanted) for _, row in islice(_rows(s), HEAD_ROWS))]
        sheets = named or sheets
    if len(sheets) > 1:
        raise InputError(
            f"{path} has several sheets that could hold the data: {listing(sheet.name for sheet in sheets)}. "
            "Choose one with --sheet."
        )
    return sheets[0]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if not sheet.height:
        return iter(())
    return filled(enumerate(_unmerged(sheet), 1))


def _unmerged(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Each row as text. A cell that is merged down a column has its value in the first row alone."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        starts.setdefault(top, []).append((left - (sheet.start or (0, 0))[1], bottom))
    carried: dict[int, tuple[str, int]] = {}
    for at, row in enumerate(sheet.iter_rows()):
        cells = [float_text(cell) if isinstance(cell, float) else str(cell) for cell in row]
        carried |= {k: (cells[k], bottom) for k, bottom in starts.get(at, ()) if 0 <= k < len(cells)}
        for column, (value, bottom) in carried.items():
            if at <= bottom:
                cells[column] = value
        yield cells
