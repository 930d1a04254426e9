"""A file to a table, in whichever format it was saved."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annoshift.errors import InputError
from annoshift.read import limits
from annoshift.read.delimited import read_delimited
from annoshift.read.grid import Table
from annoshift.read.words import brief

_CELLS = 2**21  # of Parquet, read at a time
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_TABLES = {
    b"\x1f\x8b": "a compressed file. Unpack it first",
    b"\x80\x04\x95": "a pickle, which is never loaded. Save the table as CSV or Parquet",
    b"\x80\x05\x95": "a pickle, which is never loaded. Save the table as CSV or Parquet",
    b"\x89PNG": "an image. Give a table, or a folder of images",
    b"\xff\xd8\xff": "an image. Give a table, or a folder of images",
    b"%PDF": "a PDF. Export the table as CSV or Excel",
    **dict.fromkeys((b'{"', b"[{"), "JSON. Save the table as CSV or Parquet"),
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
) -> Table:
    """The table in a file. Its first bytes tell the format, since names often don't.

    Cells are the file's own text, except in Parquet, which has types. `wanted` column names help to find the
    header, and the sheet. Without a header, columns are 1, 2, 3, ...
    """
    with _opening(path):
        with path.open("rb") as file:
            start = file.read(8)
        if start.startswith(b"PAR1") and not start[4:5].isalnum():
            return _read_parquet(path)
        if start.startswith(_WORKBOOKS):
            from annoshift.read.workbook import read_workbook

            return read_workbook(path, wanted=wanted, columns=columns, sheet=sheet)
        for magic, what in _NOT_TABLES.items():
            if start.startswith(magic):
                raise InputError(f"{path} is {what}.")
        return read_delimited(path, wanted=wanted, columns=columns, encoding=encoding)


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
        if path.stat().st_size > limits.MAX_BYTES:
            raise InputError(
                f"{path} is past the limit of {limits.MAX_BYTES >> 30} GiB. Use a random sample."
            )
        yield
    except FileNotFoundError:
        raise InputError(f"{path} doesn't exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}. Check the file.") from None


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as stream, pq.ParquetFile(stream, pre_buffer=False) as file:
            limits.check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
            columns = _by_columns(file)
            columns.validate(full=True)
            frame = columns.to_pandas(split_blocks=True, self_destruct=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damaged metadata raises errors of every kind
        raise InputError(f"{path} is a damaged Parquet file ({brief(error)}). Export it again.") from None
    pa.default_memory_pool().release_unused()
    return Table(str(path), frame)


def _by_columns(file: Any) -> pa.Table:
    """Read all at once, a Parquet file takes up to four times the memory of its data."""
    names = file.schema_arrow.names
    if not 0 < len(set(names)) == file.metadata.num_columns:  # names alone don't pick its columns
        return file.read()
    step = max(1, _CELLS // max(1, file.metadata.num_rows))
    parts = (file.read(names[at : at + step], use_threads=False) for at in range(0, len(names), step))
    return pa.Table.from_arrays(
        [column for part in parts for column in part.columns], schema=file.schema_arrow
    )
