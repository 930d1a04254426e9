"""Stage: pack the source's images into one archive, with a manifest."""

from __future__ import annotations

import hashlib
import logging
import tempfile

import numpy as np
import pandas as pd

from annoshift.core.domain import Notes
from annoshift.core.settings import Settings
from annoshift.inputs.image.resnet import Images
from annoshift.read.images.cache import Cache
from annoshift.read.images.pictures import Standard
from annoshift.read.images.survey import survey
from annoshift.read.sources import Source
from annoshift.read.tables.grid import RawTable
from annoshift.study import layout
from annoshift.study.params import Params
from annoshift.study.phantoms import SIZE, draw_phantoms
from annoshift.study.source import listing, source_fingerprint, unwatched
from annoshift.study.storage import write_array, write_table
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
        named = source_fingerprint(source, table := listing(source))
        images = read_images(table, source.images)
        if hidden := unwatched(source, [source.labels, *table["path"]]):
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
        settings, standard = (
            Settings(cache=cache, progress=step, show_patients=True),
            Standard(SIZE, Cache.at(cache), most_stretch=np.inf),
        )
        source, labels = Source(origin, RawTable(origin, table[[]]), given), np.zeros(len(table))
        found = survey([source], [labels], settings, notes, standard)
        if volumes := [picture.path for picture in found.pictures[0] if picture.slices > 1]:
            raise InputError(f"{volumes[0]} is a volume, and the study takes single images. Give one slice.")
        if len(found.pictures[0]) < len(table):
            raise InputError(
                f"Some images can't be used, and the study needs all. {' '.join(map(str, notes))}"
            )
        for note in notes:
            log.warning("%s", note)
        return np.concatenate(list(map(standard.slices, found.pictures[0])))
