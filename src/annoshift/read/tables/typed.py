"""Files whose columns have types: Parquet, JSON, Stata, SPSS and SAS, each through its library."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from annoshift.core.domain import Guess
from annoshift.read import limits
from annoshift.read.tables.cells import says_yes_or_no
from annoshift.read.tables.grid import Table
from annoshift.util.errors import InputError
from annoshift.util.words import brief, fold, listing

# A file name's ending, and pyreadstat's reader for it.
STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}

_CELLS = 2**21  # of Parquet, read at a time


@contextmanager
def _undamaged(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage raises errors of every kind
        raise InputError(f"{path} is a damaged {kind} file ({brief(error)}). Export it again.") from None


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with (
        _undamaged(path, "Parquet"),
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


def read_parquet_folder(path: Path) -> Table:
    """Sub-folders named such as `site=Delft` become a column."""
    from pyarrow import dataset

    with _undamaged(path, "Parquet"):
        parts = dataset.dataset(path, format="parquet", partitioning="hive")
        files = list(parts.get_fragments())
        _check_values(path, parts.count_rows(), [file.metadata for file in files])
        # By default the first part's columns would stand for all.
        schemas = [parts.schema, *(file.physical_schema for file in files)]
        parts = parts.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
        return typed_table(str(path), parts.to_table().to_pandas())


def read_json(path: Path, data: bytes) -> Table:
    """JSON Lines, or one list of records."""
    limits.check_shape(str(path), data.count(b"}\n"), 1)
    with _undamaged(path, "JSON"):
        text = data.decode("utf-8-sig").strip()
        lines = filter(str.strip, text.split("\n"))
        frame = pd.DataFrame(json.loads(text) if text[0] == "[" else list(map(json.loads, lines)))
    return typed_table(str(path), frame)


def read_statistical(path: Path) -> Table:
    """Values that the file declares missing are missing, and codes become their value labels."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{STATISTICAL[path.suffix.lower()]}")
    with _undamaged(path, "Stata, SPSS or SAS"):
        about = read(str(path), metadataonly=True)[1]
        limits.check_shape(str(path), about.number_rows or 0, about.number_columns)
        frame, about = read(str(path))
        sets = about.value_labels
        if (catalogue := path.with_suffix(".sas7bcat")).is_file():  # where SAS keeps its value labels
            sets = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
    worded = {
        name: words
        for name, chosen in about.variable_to_label.items()
        if (words := _worded(frame[name], sets.get(chosen, {}))) is not None
    }
    table = typed_table(str(path), frame.assign(**worded))
    if worded:
        table.notes.append(Guess(f"In {path}, {listing(worded)} are read by their value labels."))
    return table


def _worded(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical | None:
    """None unless every code has a label. Only codes without a gap give an order: a far 9 may be missing."""
    used = sorted(codes.dropna().unique())
    if not used or any(code not in labels for code in used):
        return None
    known = sorted(code for code in labels if isinstance(code, str) == isinstance(used[0], str))
    steady = not isinstance(used[0], str) and np.ptp(used) < sum(used[0] <= k <= used[-1] for k in known)
    words = list(dict.fromkeys(labels[code] for code in known))
    ordered = steady and not says_yes_or_no({fold(labels[code]) for code in used})
    return pd.Categorical(codes.map(labels), words, ordered=bool(ordered))


def as_frame(item: Any) -> Any:
    """A polars or Arrow table as a DataFrame, and anything else as it is."""
    foreign = hasattr(item, "__arrow_c_stream__") and not isinstance(item, pd.DataFrame | pd.Series)
    return pa.table(item).to_pandas() if foreign and len(getattr(item, "shape", (0, 0))) == 2 else item


def typed_table(origin: str, frame: pd.DataFrame) -> Table:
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
    return Table(origin, frame)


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
