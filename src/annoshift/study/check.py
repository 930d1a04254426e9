"""Stage: stop on bad parameters, a bad source or a dead tracking server before DVC deletes any output."""

from __future__ import annotations

from pathlib import Path

from annoshift import tracking
from annoshift.errors import InputError
from annoshift.files import write_text
from annoshift.study import layout
from annoshift.study.params import Params, Source
from annoshift.study.storage import dvc_hash, fingerprint


def run(params: Params) -> None:
    outside = files_outside(params.source)
    tracking.check_store()
    # DVC watches source.images. This makes it notice the label file, and what a manifest lists elsewhere.
    write_text(layout.CHECKS / "outside_files.txt", fingerprint([_hashed(path) for path in outside]) + "\n")
    write_text(layout.CHECKS / "ready.txt", "ready\n")


def store(params: Params) -> None:
    """Only the tracking store, for run.py to call before `mlflow run` meets it."""
    tracking.check_store()


def files_outside(source: Source) -> list[Path]:
    """The source's files that lie outside source.images. An unusable source raises."""
    if Path(source.images) == layout.PHANTOMS:
        if source.labels:
            raise InputError(f"source.labels is {source.labels}, but no images are given. Set source.images.")
        return []
    from annoshift.study.ingest import listing

    folder = Path(source.images).resolve()
    files = [*([source.labels] if source.labels else []), *listing(source)["path"]]
    return [Path(file) for file in files if not Path(file).resolve().is_relative_to(folder)]


def _hashed(path: Path) -> str:
    try:
        return dvc_hash(path)
    except OSError as error:
        raise InputError(
            f"Can't read {path}: {error.strerror}. Restore it, or take it off the list."
        ) from None
