"""Stage: pack the source's images into one archive, with a manifest."""

import hashlib
import logging
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.domain import Notes
from annoshift.core.settings import Settings
from annoshift.inputs.image.resnet import Images
from annoshift.read import sources
from annoshift.read.images.cache import Cache
from annoshift.read.images.pictures import Standard
from annoshift.read.images.survey import survey
from annoshift.read.tables.grid import RawTable
from annoshift.study import layout
from annoshift.study.collection.graded import read_collection
from annoshift.study.params import Params, Source
from annoshift.study.phantoms import SIZE, draw_phantoms
from annoshift.study.storage import dvc_hash, fingerprint, write_array, write_table
from annoshift.tracking import check_store
from annoshift.util.errors import InputError
from annoshift.util.files import write_text
from annoshift.util.progress import progress_bar

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    check_store()
    source = params.source
    if source.phantoms:
        named = source_fingerprint(source)
        images, table = draw_phantoms(source.phantom_subjects, params.seed)
        table = table.assign(file=table["subject"].astype(str) + table["side"], split="")
    else:
        named = source_fingerprint(source, table := _listing(source))
        images = read_images(table, source.images)
        if hidden := _unwatched(source, [source.labels, *table["path"]]):
            log.warning(
                "DVC sees no change outside %s or behind a linked folder, as in %s. `run.py study` and "
                "`mlflow run` do. Before a bare `dvc repro`, run: dvc repro --force --single-item ingest",
                source.images,
                hidden[0].parent,
            )
    write_array(layout.IMAGES, images)
    write_table(layout.MANIFEST, manifest(images, table))
    write_text(layout.SOURCE, named + "\n")
    kind = "synthetic phantoms" if source.phantoms else "images"
    print(f"{len(table):,} {kind} of {table['subject'].nunique():,} subjects")


def manifest(images: Images, table: pd.DataFrame) -> pd.DataFrame:
    """A row per image. `image` is its row in the archive, and `digest` names its pixels."""
    digests = [hashlib.sha256(image.tobytes()).hexdigest()[:16] for image in images]
    table = table.assign(image=range(len(table)), digest=digests)
    return table[["image", "file", "subject", "side", "grade", "split", "digest"]]


def read_images(table: pd.DataFrame, origin: str) -> Images:
    """As `diagnose` reads them, but grey and square. An unreadable one stops the study."""
    given = {"path": table["path"], "name": table["file"], "group": table["subject"]}
    notes: Notes = []
    with tempfile.TemporaryDirectory() as cache, progress_bar("Reading the images") as step:
        settings = Settings(cache=cache, progress=step, show_patients=True)
        standard = Standard(SIZE, Cache.at(cache), most_stretch=np.inf)
        source = sources.Source(origin, RawTable(origin, table[[]]), given)
        found = survey([source], [np.zeros(len(table))], settings, notes, standard)
        if volumes := [picture.path for picture in found.pictures[0] if picture.slices > 1]:
            raise InputError(f"{volumes[0]} is a volume, and the study takes single images. Give one slice.")
        if len(found.pictures[0]) < len(table):
            why = " ".join(map(str, notes))
            raise InputError(f"Some images can't be used, and the study needs all. {why}")
        for note in notes:
            log.warning("%s", note)
        return np.concatenate(list(map(standard.slices, found.pictures[0])))


def _listing(source: Source) -> pd.DataFrame:
    """The source's files, with their subjects and grades."""
    options = source.model_dump(include={"labels", "grade_column", "visit", "project"})
    table = read_collection(source.images, **options)
    # Relative names keep the manifest the same wherever the folder lies.
    root = os.path.commonpath([Path(path).parent for path in table["path"]])
    return table.assign(file=[Path(path).relative_to(root).as_posix() for path in table["path"]])


def _unwatched(source: Source, paths: list[str | None]) -> list[Path]:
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
    table = _listing(source) if table is None else table
    hidden = list(map(_hashed, _unwatched(source, list(table["path"]))))
    return fingerprint(table.drop(columns="path").to_csv(index=False, lineterminator="\n"), hidden)


def _hashed(path: Path) -> str:
    try:
        return dvc_hash(path)
    except OSError as error:
        fix = "Restore it, or take it off the list."
        raise InputError(f"Can't read {path}: {error.strerror}. {fix}") from None
