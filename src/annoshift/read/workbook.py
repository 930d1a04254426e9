"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from annoshift.errors import InputError
from annoshift.read import limits
from annoshift.read.cells import float_text
from annoshift.read.grid import HEAD_ROWS, Row, Table, assemble, filled, names_any
from annoshift.read.words import brief, fold, listing, quote

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(
    path: Path, *, wanted: Collection[str], columns: Sequence[str] | None, sheet: str | None
) -> Table:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        chosen = _named_sheet(book, sheet, path) if sheet else _only_table(book, wanted, path)
        return assemble(_rows(chosen), str(path), wanted=wanted, columns=columns)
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
        cells = 0
        for entry in archive.infolist():
            if entry.filename.startswith("xl/worksheets/") and not entry.flag_bits & 1:
                with archive.open(entry) as part:
                    if size := _DIMENSION.search(part.read(2000)):
                        width = sum((letter - 64) * 26**at for at, letter in enumerate(size[1][::-1]))
                        cells = max(cells, width * int(size[2]))
        if cells > limits.MAX_SHEET_CELLS or sum(e.file_size for e in archive.infolist()) > limits.MAX_BYTES:
            raise InputError(
                f"{path} has a sheet past the limit of {limits.MAX_SHEET_CELLS:,} cells. Copy the table "
                "to a new workbook, or save it as CSV."
            )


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
    rows = ([float_text(c) if isinstance(c, float) else str(c) for c in row] for row in sheet.iter_rows())
    return filled(enumerate(rows, 1))
