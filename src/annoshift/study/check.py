"""Stage: before DVC deletes any output, check the parameters, the source, the store and DVC's cache."""

from __future__ import annotations

from pathlib import Path

from annoshift import tracking
from annoshift.study import layout, recovery
from annoshift.study.params import Params, Source
from annoshift.study.storage import dvc_hash, fingerprint
from annoshift.util.errors import InputError
from annoshift.util.files import write_text


def run(params: Params) -> None:
    source = source_fingerprint(params.source)
    tracking.check_store()
    recovery.verify_cache(layout.CACHE)
    write_text(layout.CHECKS / "listing.txt", source + "\n")
    write_text(layout.CHECKS / "ready.txt", "ready\n")


def store(params: Params) -> None:
    """Only the tracking store, for run.py to call before `mlflow run` meets it."""
    tracking.check_store(create=True)


def source_fingerprint(source: Source) -> str:
    """Names what DVC can't see in source.images: subjects, grades and splits, and images that lie elsewhere.

    So ingest follows what the label file says, and not how it is saved or which code read it.
    An unusable source raises.
    """
    if source.phantoms:
        if source.labels:
            raise InputError(f"source.labels is {source.labels}, but no images are given. Set source.images.")
        return "phantoms"
    from annoshift.study.ingest import listing

    table, folder = listing(source), Path(source.images).expanduser().absolute()
    outside = [_hashed(Path(path)) for path in table["path"] if not Path(path).is_relative_to(folder)]
    return fingerprint(table.drop(columns="path").to_csv(index=False, lineterminator="\n"), outside)


def _hashed(path: Path) -> str:
    try:
        return dvc_hash(path)
    except OSError as error:
        raise InputError(
            f"Can't read {path}: {error.strerror}. Restore it, or take it off the list."
        ) from None
