"""The files that pass between stages: the same bytes for the same content, and no pickles."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.errors import require_format
from annoshift.files import atomic, write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

FORMAT = 1
_TEXT_COLUMNS = dict.fromkeys(("file", "subject", "side", "split", "digest", "domain"), str)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"schema": FORMAT, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    require_format(path, content.pop("schema"), FORMAT)
    return content


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_text(path, table.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path) -> pd.DataFrame:
    """Subjects stay text: 007 is not 7, and NA is a name."""
    import pandas as pd

    return pd.read_csv(path, dtype=_TEXT_COLUMNS, keep_default_na=False)


def write_array(path: Path, array: NDArray[Any]) -> None:
    import numpy as np

    with atomic(path) as scratch:
        np.save(scratch, array, allow_pickle=False)


def read_array(path: Path) -> NDArray[Any]:
    """Mapped, so that only the rows in use take memory."""
    import numpy as np

    return np.load(path, mmap_mode="r", allow_pickle=False)


def write_figure(path: Path, figure: Figure) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120, metadata={"Software": None})


def dvc_hash(path: Path) -> str:
    """The name under which dvc.lock and DVC's cache know a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fingerprint(*parts: Any) -> str:
    """A short name for any JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
