"""Stage: pack the source's images into one archive, with a manifest."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from annoshift.study import layout
from annoshift.study.params import Params, Source
from annoshift.study.progress import counter
from annoshift.study.storage import write_array, write_table

if TYPE_CHECKING:
    import pandas as pd

    from annoshift.features.images import Images


def run(params: Params) -> None:
    source = params.source
    images, table = (
        _phantoms(source.phantom_subjects, params.seed) if source.phantoms else _radiographs(source)
    )
    write_array(layout.IMAGES, images)
    write_table(layout.MANIFEST, manifest(images, table))
    kind = "synthetic phantoms" if source.phantoms else "images"
    print(f"{len(table):,} {kind} of {table['subject'].nunique():,} subjects")


def manifest(images: Images, table: pd.DataFrame) -> pd.DataFrame:
    """A row per image. `image` is its row in the archive, and `digest` names its pixels."""
    digests = [hashlib.sha256(image.tobytes()).hexdigest()[:16] for image in images]
    table = table.assign(image=range(len(table)), digest=digests)
    return table[["image", "file", "subject", "side", "grade", "split", "digest"]]


def _phantoms(subjects: int, seed: int) -> tuple[Images, pd.DataFrame]:
    from annoshift.study.phantoms import draw_phantoms

    images, table = draw_phantoms(subjects, seed)
    return images, table.assign(file=table["subject"].astype(str) + table["side"], split="")


def listing(source: Source) -> pd.DataFrame:
    """The source's files, with their subjects and grades."""
    from annoshift.read.collection.graded import read_collection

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


def _radiographs(source: Source) -> tuple[Images, pd.DataFrame]:
    from annoshift.read.images.pixels import read_images

    table = listing(source)
    return read_images(list(table["path"]), progress=counter("Reading images")), table
