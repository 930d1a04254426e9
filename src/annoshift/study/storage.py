"""The files that pass between stages: the same bytes for the same content, and no pickles.

JSON and tables give their format's version as `schema`. An array has that of the table that names its rows.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.util.errors import InputError, require_format
from annoshift.util.files import atomic, write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

_FORMAT = 1
_TEXT_COLUMNS: dict[Any, Any] = dict.fromkeys(("file", "subject", "side", "split", "digest", "domain"), str)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"schema": _FORMAT, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with _whole(path):
        content = json.loads(path.read_bytes())
        version = content.pop("schema")
    require_format(path, version, _FORMAT)
    return content


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_text(path, table.assign(schema=_FORMAT).to_csv(index=False, lineterminator="\n"))


def read_table(path: Path) -> pd.DataFrame:
    """Subjects stay text: 007 is not 7, and NA is a name."""
    import pandas as pd

    with _whole(path):
        table = pd.read_csv(path, dtype=_TEXT_COLUMNS | {"schema": int}, keep_default_na=False)
    if "schema" in table:  # the first tables had none
        require_format(path, table.pop("schema").max(), _FORMAT)
    return table


def write_array(path: Path, array: NDArray[Any]) -> None:
    import numpy as np

    array = np.ascontiguousarray(array)
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.reshape(-1).data)  # np.save's own write doesn't say that the disk is full


def read_array(path: Path) -> NDArray[Any]:
    """Mapped, so that only the rows in use take memory."""
    import numpy as np

    with _whole(path):
        return np.load(path, mmap_mode="r", allow_pickle=False)


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, EOFError):
        raise InputError(f"{path} is damaged. Delete it and run the study, which makes it again.") from None


def write_figure(path: Path, figure: Figure) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120, metadata={"Software": None})


def dvc_hash(path: Path) -> str:
    """The name under which dvc.lock and DVC's cache know a file."""
    state = path.stat()
    return _md5(path.resolve(), state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


def dvc_tags(*paths: Path) -> dict[str, str]:
    """Tags that tie an MLflow run to these files."""
    return {f"dvc.{path.as_posix()}": dvc_hash(path) for path in paths}


@lru_cache(maxsize=1000)
def _md5(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fingerprint(*parts: Any) -> str:
    """A short name for any JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
