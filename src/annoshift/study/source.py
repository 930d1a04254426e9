"""The study's source: which files it has, and whether they changed in ways that DVC can't see."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from annoshift.study.params import Source
from annoshift.study.storage import dvc_hash, fingerprint
from annoshift.util.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def listing(source: Source) -> pd.DataFrame:
    """The source's files, with their subjects and grades."""
    from annoshift.study.collection.graded import read_collection

    table = read_collection(
        source.images,
        labels=source.labels,
        grade_column=source.grade_column,
        visit=source.visit,
        project=source.project,
    )
    # Relative names keep the manifest the same wherever the folder lies.
    root = os.path.commonpath([Path(path).parent for path in table["path"]])
    return table.assign(file=[Path(path).relative_to(root).as_posix() for path in table["path"]])


def unwatched(source: Source, paths: list[str | None]) -> list[Path]:
    """Those files that DVC doesn't hash with source.images: outside it, or behind a linked folder."""
    folder = Path(source.images).expanduser().resolve()
    files = [Path(path).expanduser() for path in paths if path]
    return [file for file in files if not file.parent.resolve().is_relative_to(folder)]


def source_fingerprint(source: Source, table: pd.DataFrame | None = None) -> str:
    """Names what DVC can't see: subjects, grades and splits, and the unwatched images.

    So ingest follows what the label file says, and not how it is saved. An unusable source raises.
    """
    if source.phantoms:
        if source.labels:
            raise InputError(f"source.labels is {source.labels}, but no images are given. Set source.images.")
        return "phantoms"
    table = listing(source) if table is None else table
    hidden = list(map(_hashed, unwatched(source, list(table["path"]))))
    return fingerprint(table.drop(columns="path").to_csv(index=False, lineterminator="\n"), hidden)


def _hashed(path: Path) -> str:
    try:
        return dvc_hash(path)
    except OSError as error:
        raise InputError(
            f"Can't read {path}: {error.strerror}. Restore it, or take it off the list."
        ) from None
