"""Files whose columns have types: Parquet and JSON, each through its library."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from annoshift.read import limits
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import brief

_CELLS = 2**21  # of Parquet, read at a time


@contextmanager
def undamaged(path: Path, kind: str) -> Iterator[None]:
    """Whatever a format's library raises, as an error that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage raises errors of every kind
        of_text = isinstance(error, UnicodeError) or re.search("encoding|character set", str(error))
        if of_text and kind != "Parquet":  # whose text is always UTF-8
            raise InputError(
                f"The text in {path} can't be decoded ({brief(error)}). Give its encoding with --encoding, "
                "such as utf-8 or cp1252."
            ) from None
        cause = f"it lacks {brief(error)}" if isinstance(error, KeyError) else brief(error)
        raise InputError(f"{path} is a damaged {kind} file ({cause}). Export it again.") from None


def read_parquet(path: Path) -> RawTable:
    import pyarrow.parquet as pq

    with (
        undamaged(path, "Parquet"),
        path.open("rb") as stream,
        pq.ParquetFile(stream, pre_buffer=False) as file,
    ):
        _check_values(path, file.metadata.num_rows, [file.metadata])
        columns = _by_columns(file)
        columns.validate(full=True)
        frame = columns.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    return typed_table(str(path), frame)


def _check_values(path: Path, rows: int, files: list[Any]) -> None:
    """The limits, from Parquet's metadata alone. A column of lists counts once for each item."""
    limits.check_shape(str(path), rows, files[0].num_columns)
    groups = (file.row_group(k) for file in files for k in range(file.num_row_groups))
    if (
        sum(group.column(k).num_values for group in groups for k in range(group.num_columns))
        > limits.MAX_CELLS
    ):
        raise limits.many_cells(str(path))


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


def is_parquet_folder(path: Path) -> bool:
    """Whether a folder holds one table in parts, as Spark and Dask write them."""
    files = (file for file in path.rglob("*") if file.is_file() and not file.name.startswith(("_", ".")))
    first = next(files, None)
    return first is not None and all(file.suffix == ".parquet" for file in (first, *files))


def read_parquet_folder(path: Path) -> RawTable:
    """Sub-folders named such as `site=Delft` become a column of text, so that `007` and `7` stay apart."""
    from pyarrow import dataset

    with undamaged(path, "Parquet"):
        parts = dataset.dataset(path, format="parquet", partitioning="hive")
        stored = next(parts.get_fragments()).physical_schema.names
        keys = pa.schema((name, pa.string()) for name in parts.schema.names if name not in stored)
        parts = dataset.dataset(path, format="parquet", partitioning=dataset.HivePartitioning(keys))
        files = list(parts.get_fragments())
        _check_values(path, parts.count_rows(), [file.metadata for file in files])
        # By default the first part's columns would stand for all.
        schemas = [parts.schema, *(file.physical_schema for file in files)]
        parts = parts.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
        return typed_table(str(path), parts.to_table().to_pandas())


def parse_json(path: Path, data: bytes, encoding: str | None) -> Any:
    """One document or, from JSON Lines, a list of them."""
    limits.check_shape(str(path), data.count(b"}\n"), 1)
    with undamaged(path, "JSON"):
        text = data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff").strip()
        document, end = json.JSONDecoder().raw_decode(text)
        if end < len(text):
            document = list(map(json.loads, filter(str.strip, re.split("[\r\n]", text))))
    return document


def json_table(path: Path, document: Any) -> RawTable:
    if (frame := _json_table(document)) is None:
        raise InputError(
            f"{path} is valid JSON, but not one table. Save a list with a record for each row, such as "
            '[{"age": 61, "grade": 2}, ...], or save it as CSV.'
        )
    return typed_table(str(path), frame)


def _json_table(document: Any) -> pd.DataFrame | None:
    """From a list of records, alone or wrapped in an object; from columns; or as pandas saves a table."""
    match document:
        case [dict(), *rest] if all(isinstance(row, dict) for row in rest):
            return pd.DataFrame(document)
        case {"columns": [*names], "data": [*rows]} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return pd.DataFrame(rows, columns=list(map(str, names)))
        case dict():
            parts = list(document.values())
            if records := [
                own for own in parts if isinstance(own, list) and own and isinstance(own[0], dict)
            ]:
                return _json_table(records[0]) if len(records) == 1 else None
            if all(isinstance(own, list) and len(own) == len(parts[0]) for own in parts):
                return pd.DataFrame(document)
            if all(isinstance(own, dict) for own in parts):  # rows are numbered, and columns aren't
                outer, inner = (all(map(str.isdecimal, keys)) for keys in (document, parts[0]))
                return pd.DataFrame(parts if outer else document) if outer != inner else None
    return None


def as_frame(item: Any) -> Any:
    """A polars or Arrow table as a DataFrame, and anything else as it is."""
    foreign = hasattr(item, "__arrow_c_stream__") and not isinstance(item, pd.DataFrame | pd.Series)
    return pa.table(item).to_pandas() if foreign and len(getattr(item, "shape", (0, 0))) == 2 else item


def typed_table(origin: str, frame: pd.DataFrame) -> RawTable:
    """With each column of equally long lists of numbers, such as embeddings, spread over `NAME[0]` and on."""
    limits.check_shape(origin, *frame.shape)
    spread = {
        at: numbers
        for at in np.flatnonzero(frame.dtypes == np.dtype(object)).tolist()
        if (numbers := _spread(frame.iloc[:, at], origin)) is not None
    }
    if spread:
        rest = frame.iloc[:, [at for at in range(frame.shape[1]) if at not in spread]]
        frame = pd.concat([rest, *spread.values()], axis=1)
        limits.check_shape(origin, *frame.shape)
    return RawTable(origin, frame)


def _spread(column: pd.Series, origin: str) -> pd.DataFrame | None:
    lists = column.dropna()
    if lists.empty or not all(isinstance(cell, list | tuple | np.ndarray) for cell in lists):
        return None
    if len(lengths := {np.shape(cell) for cell in lists}) > 1 or len(shape := lengths.pop()) != 1:
        return None
    limits.check_shape(origin, len(column), shape[0])
    values = pd.DataFrame(np.stack(lists.tolist())).infer_objects()
    if not all(dtype.kind in "iuf" for dtype in values.dtypes):
        return None
    values = values.set_axis(np.flatnonzero(column.notna())).reindex(range(len(column)))
    return values.set_axis(column.index).rename(columns=lambda k: f"{column.name}[{k}]")
