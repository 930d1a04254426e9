"""A file to a table, in whichever format it was saved."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.read import limits
from annoshift.read.annotations.exports import files as exports
from annoshift.read.tables import statistical, typed
from annoshift.read.tables.grid import HEAD_ROWS, RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import brief

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}
_JSON = re.compile(rb'[\xef\xbb\xbf\xfe\xff]*\s*((\[\s*)?\{\s*["}]|\[\s*([]["]|-?[\d.]+,\s))')
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_TABLES = {
    **dict.fromkeys((*_WORKBOOKS, b"PAR1\x15"), "a compressed workbook or Parquet file. Unpack it first"),
    **dict.fromkeys(
        (b"<stata_d", b"$FL2", b"$FL3"), "from Stata or SPSS. Unpack it, and end its name in .dta or .sav"
    ),
    b"HEADER RECORD*": "a SAS transport file. Unpack it, and end its name in .xpt",
    b"\x80\x04\x95": "a pickle, which is never loaded. Save the table as CSV or Parquet",
    b"\x80\x05\x95": "a pickle, which is never loaded. Save the table as CSV or Parquet",
    b"\x89PNG": "an image. Give a table, or a folder of images",
    b"\xff\xd8\xff": "an image. Give a table, or a folder of images",
    b"%PDF": "a PDF. Export the table as CSV or Excel",
    **dict.fromkeys(
        (b"<table", b"<html", b"<!DOCTYP", b"<?xml"), "a web page or XML. Save it as CSV or .xlsx"
    ),
    b"\x93NUMPY": "an array, not a table. Save labels as CSV, or end the name of embeddings in .npy",
}


def open_table(
    path: Path,
    *,
    wanted: Collection[str] = (),
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> RawTable:
    """The table in a file. Its first bytes tell the format, since names often don't.

    Cells are the file's own text, unless the format has types. `wanted` column names help to find the
    header, and the sheet. Without a header, columns are 1, 2, 3, ...
    """
    with _opening(path):
        with path.open("rb") as file:
            start = file.read(8)
        if start.startswith(b"PAR1") and not start[4:5].isalnum():
            return typed.read_parquet(path)
        if path.suffix.lower() in statistical.READERS:
            return statistical.read_statistical(path, encoding)
        if start.startswith(_WORKBOOKS):
            from annoshift.read.tables.workbook import read_workbook

            return read_workbook(path, wanted=wanted, columns=columns, sheet=sheet)
        data = _unpacked(path, start)
        head = data[:1000].replace(b"\0", b"")  # UTF-16 has zero bytes
        if exports.CVAT.match(head):
            return exports.from_cvat(path, data)
        for magic, what in _NOT_TABLES.items():
            if data.startswith(magic):
                raise InputError(f"{path} is {what}.")
        if _JSON.search(head) if path.suffix.lower() in (".json", ".jsonl") else _JSON.match(head):
            document = typed.parse_json(path, data, encoding)
            return exports.from_json(path, document) or typed.json_table(path, document)
        from annoshift.read.tables.delimited import read_delimited

        return read_delimited(path, data, wanted=wanted, columns=columns, encoding=encoding)


def open_export(path: Path, encoding: str | None = None) -> RawTable | None:
    """The table of an annotation tool's export. Of most other files, only the first bytes are read."""
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return None
    with _opening(path), path.open("rb") as file:
        head = file.read(1000).replace(b"\0", b"")
    named = not {".json", ".jsonl", ".xml"}.isdisjoint(map(str.lower, path.suffixes))
    if not (named or _JSON.match(head) or exports.CVAT.match(head)):
        return None
    table = open_table(path, encoding=encoding)
    return None if table.drawings is None else table


def read_embeddings(path: Path) -> NDArray[Any]:
    """The array in a .npy file, a row for each case."""
    with _opening(path):
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError, SyntaxError, TokenError, TypeError, OverflowError):
            raise InputError(
                f"{path} isn't a whole .npy file of numbers (pickled objects are never loaded). Save it "
                "again with numpy.save(path, array.astype('float32'))."
            ) from None
        if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
            raise InputError(f"{path} doesn't hold rows of numbers. Save an array with a row for each case.")
        limits.check_shape(str(path), len(array), array.size // len(array))
        return np.array(array).reshape(len(array), -1)


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a table: CSV, TSV, Excel or Parquet.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the table to a file first.")
        limits.check_bytes(str(path), path.stat().st_size)
        yield
    except FileNotFoundError:
        raise InputError(f"{path} doesn't exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}. Check the file.") from None


def _unpacked(path: Path, start: bytes) -> bytes:
    """A text file's bytes. A compressed one is measured first, since a small one can unpack to a lot."""
    unpack = next((module.open for magic, module in _COMPRESSED.items() if start.startswith(magic)), None)
    if unpack is None:
        return path.read_bytes()
    try:
        with unpack(path) as file:
            size = lines = 0
            while block := file.read(2**24):
                size, lines = size + len(block), lines + block.count(b"\n")
                limits.check_bytes(f"Unpacked, {path}", size)
                limits.check_shape(str(path), lines - HEAD_ROWS, 1)
            file.seek(0)
            return bytes(file.read())
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is a damaged compressed file ({brief(error)}). Pack it again.") from None
