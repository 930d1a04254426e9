"""Tables written for people to open: no cell runs as a formula, and no file is replaced."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from annoshift.read.tables.cells import holds_numbers, looks_like_number
from annoshift.util.errors import InputError
from annoshift.util.files import atomic

SHEETS = (".csv", ".tsv", ".xlsx")

# Where a formula could start: at a cell's start, or where a spreadsheet set to another separator splits it.
_START, _FORMULA = r"(^|[;,\t\r\n])", r"""(?=[\s"]*[=+\-@]\s*\S)"""
_GUARD = re.compile(rf"{_START}(?!\s*[-+][\d.]+\s*($|[;,\t\r\n])){_FORMULA}")
_GUARDED = re.compile(rf"{_START}'{_FORMULA}")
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
        raise _taken(path)


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists, and is never overwritten. Give --out another name, or delete it.")


def write(path: Path, content: pd.DataFrame | str, choices: Sequence[Sequence[str]] = ()) -> None:
    """In the format that the name ends in. A workbook offers `choices` in each of its last columns.

    Only its owner may read it. It is made in memory, so that the user's rows lie in a scratch file only for
    the moment of writing.
    """
    suffix = path.suffix.lower()
    if isinstance(content, str):
        data = content.encode(errors="replace")
    elif suffix == ".parquet":
        mixed = [name for name in content.columns if content[name].dtype == object]
        data = content.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
    elif suffix == ".xlsx":
        data = _workbook(content, choices, path)
    else:
        data = _text(content, "\t" if suffix == ".tsv" else ",")
    try:
        with atomic(path, overwrite=False, private=True) as scratch:
            scratch.write_bytes(data)
    except OSError as error:
        if isinstance(error, FileExistsError) and os.path.lexists(path):
            raise _taken(path) from None
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} can't be written: {error.strerror or error}. Give another place.")


def _guarded(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text that starts as a formula does."""
    if holds_numbers(column.dtype):
        return column
    text = column.astype("string")
    risky = text[text.str.contains(r"[=+\-@]").fillna(False).to_numpy(bool)].unique()
    safe = {cell: _GUARD.sub(r"\1'", cell) for cell in risky if not looks_like_number(cell.strip())}
    return text.mask(text.isin(list(safe)), text.map(safe))


def unguarded(cell: Any) -> Any:
    """A cell of a sheet that we wrote, without the apostrophes that kept it from running."""
    return _GUARDED.sub(r"\1", cell) if isinstance(cell, str) else cell


def _text(table: pd.DataFrame, separator: str) -> bytes:
    safe = pd.DataFrame({at: _guarded(table.iloc[:, at]).array for at in range(table.shape[1])})
    header = list(_guarded(pd.Series(table.columns, dtype=object)))
    text = safe.to_csv(sep=separator, index=False, header=header, lineterminator="\r\n")
    # Without the mark, Excel reads UTF-8 as the local code page.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def _workbook(table: pd.DataFrame, choices: Sequence[Sequence[str]], path: Path) -> bytes:
    from xlsxwriter import Workbook

    if len(table) > _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
        raise InputError(f"The table is too large for a workbook such as {path}. End --out in .csv.")
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet("cases"), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for at, name in enumerate(table.columns):
            sheet.set_column(at, at, min(max(len(str(name)) + 2, 16), 40))
            for row, value in enumerate([str(name), *_typed(table.iloc[:, at]).tolist()]):
                if pd.isna(value) is True or value == "":
                    continue
                if isinstance(value, bool | int | float) and abs(value) < 1e15:
                    sheet.write(row, at, value)
                elif sheet.write_string(row, at, _UNWRITABLE.sub("", str(value)), as_text):
                    raise InputError(f"A cell is too long for a workbook such as {path}. End --out in .csv.")
        for at, own in enumerate(choices, table.shape[1] - len(choices)):
            if own and len(",".join(own)) <= _LONGEST_LIST and not re.search(r'[,"\x00-\x1f]', "".join(own)):
                offer = {"validate": "list", "source": list(own), "show_error": False}
                sheet.data_validation(1, at, len(table), at, offer)
    return file.getvalue()


def _typed(column: pd.Series) -> pd.Series:
    """Text that is all plain numbers, as numbers. A column with ids such as 007 stays text."""
    if holds_numbers(column.dtype):
        return column
    text = column.astype("string").mask(column == "")
    plain = text.dropna().str.fullmatch(_PLAIN).all()
    return text.astype("Float64") if plain else column
