"""Tables written for people to open: no cell runs as a formula, and no file is replaced."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from annoshift.errors import InputError
from annoshift.files import atomic
from annoshift.read.cells import holds_numbers, looks_like_number

SHEETS = (".csv", ".tsv", ".xlsx")

_FORMULA = r"\s*[=+\-@]\s*\S"
_PLAIN = r"-?(0|[1-9]\d{0,10})(\.\d+)?"  # a number that a workbook shows as it was written
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXCEL_ROWS, _EXCEL_COLUMNS, _LONGEST_LIST = 1_048_575, 16_384, 250


def destination(out: Any, suffixes: Sequence[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out is {out}. End its name in {', '.join(suffixes[:-1])} or {suffixes[-1]}.")
    check_free(path)
    return path


def free_name(stem: str) -> Path:
    """Such as reread.csv, or reread-2.csv if any file has that name before its suffix."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return Path(f"{next(name for name in stems if not any(Path().glob(f'{name}.*')))}.csv")


def check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is never overwritten. Give --out another name, or delete it.")


def write(path: Path, content: pd.DataFrame | str, choices: Sequence[str] = ()) -> None:
    """In the format that the name ends in. A workbook offers `choices` in its last column."""
    suffix = path.suffix.lower()
    try:
        with atomic(path) as scratch:
            if isinstance(content, str):
                scratch.write_bytes(content.encode(errors="replace"))
            elif suffix == ".parquet":
                mixed = [name for name in content.columns if content[name].dtype == object]
                content.astype(dict.fromkeys(mixed, "string")).to_parquet(scratch, index=False)
            elif suffix == ".xlsx":
                _write_workbook(scratch, content, choices, path)
            else:
                _write_text(scratch, content, "\t" if suffix == ".tsv" else ",")
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror or error}. Give another place.") from None


def _guarded(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text that starts as a formula does."""
    if holds_numbers(column.dtype):
        return column
    text = column.astype("string")
    risky = text[text.str.match(_FORMULA).fillna(False).to_numpy(bool)].unique()
    return text.mask(text.isin([cell for cell in risky if not looks_like_number(cell.strip())]), "'" + text)


def _write_text(path: Path, table: pd.DataFrame, separator: str) -> None:
    safe = pd.DataFrame({at: _guarded(table.iloc[:, at]).array for at in range(table.shape[1])})
    header = list(_guarded(pd.Series(table.columns, dtype=object)))
    text = safe.to_csv(sep=separator, index=False, header=header, lineterminator="\r\n")
    # Without the mark, Excel reads UTF-8 as the local code page.
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace"))


def _write_workbook(scratch: Path, table: pd.DataFrame, choices: Sequence[str], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    if len(table) > _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
        raise InputError(f"The table is too large for a workbook such as {path}. End --out in .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("cases")
    sheet.freeze_panes = "A2"
    for at, name in enumerate(table.columns, 1):
        sheet.column_dimensions[get_column_letter(at)].width = min(max(len(str(name)) + 2, 16), 40)
    listed = ",".join(choices)
    if choices and len(listed) <= _LONGEST_LIST and not re.search(r'[,"\x00-\x1f]', "".join(choices)):
        last = get_column_letter(table.shape[1])
        rule = DataValidation(
            "list", f'"{listed}"', allow_blank=True, sqref=f"{last}2:{last}{len(table) + 1}"
        )
        sheet.data_validations.append(rule)

    def cell(value: Any) -> Any:
        if isinstance(value, bool | int | float):
            return None if pd.isna(value) else value if abs(value) < 1e15 else str(value)
        if pd.isna(value) is True or value == "":
            return None
        text = WriteOnlyCell(sheet, _UNWRITABLE.sub("", str(value)))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append([cell(str(name)) for name in table.columns])
    for row in zip(*(_typed(table.iloc[:, at]).tolist() for at in range(table.shape[1])), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(scratch)


def _typed(column: pd.Series) -> pd.Series:
    """Text that is all plain numbers, as numbers. A column with ids such as 007 stays text."""
    if holds_numbers(column.dtype):
        return column
    text = column.astype("string").mask(column == "")
    plain = text.dropna().str.fullmatch(_PLAIN).all()
    return text.astype("Float64") if plain else column
