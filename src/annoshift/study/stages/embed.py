"""Stage: the frozen network's features of the archive, of conditions' own images, and of corrected ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annoshift.core.scanner import Look
from annoshift.inputs.image.embedding import Files
from annoshift.inputs.image.encoders import Encoder
from annoshift.inputs.image.resnet import DIMENSIONS, Images
from annoshift.inputs.image.scanner.transforms import Change
from annoshift.inputs.image.weights import resnet18_weights
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.pictures import Picture
from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import scanner_changes, stored
from annoshift.study.reuse import Made, code_of, content, keep_only
from annoshift.study.storage import read_array, read_table, write_array
from annoshift.util.progress import Progress, progress_bar, silent


def run(params: Params) -> None:
    made = Made("embed")
    with progress_bar("Embedding the images") as step:
        for name, path, images, look in _wanted(params):
            if made.lacks([path], content(images), repr(look)):
                write_array(path, embedded(images, params, look, name, step))
                made.keep([path])
    made.finish(layout.FEATURES)
    keep_only((), layout.EMBEDDINGS)  # what a kill would have resumed from


def _wanted(params: Params) -> Iterator[tuple[str, Path, Images, Look]]:
    """Each set of images, with what a correction does to it first."""
    yield "A", layout.features(REFERENCE), read_array(layout.IMAGES), Look()
    for name in params.conditions:
        yield name, layout.features(name), read_array(layout.degraded(name)), Look()
        for side, look in scanner_changes(name).items():
            images = stored(side, read_table(layout.cases(side)), pixels=True)
            yield f"{name}, corrected", layout.corrected(name, side != REFERENCE), images, look


@dataclass(frozen=True, eq=False)
class _Archive:
    """The `PixelSource` of images in an array. A picture's path is its row."""

    images: Images
    cache: Cache

    def slices(self, picture: Picture) -> Images:
        return np.array(self.images[int(picture.path)])[None]


def embedded(
    images: Images, params: Params, look: Look | None = None, name: str = "", progress: Progress = silent
) -> NDArray[np.float32]:
    """Each image is embedded once, however many conditions hold it and however often the run is killed."""
    if not len(images):
        return np.empty((0, DIMENSIONS), np.float32)
    rows = tuple(Picture(str(row), digest(image.tobytes()), 0, 0, 1, b"") for row, image in enumerate(images))
    archive = _Archive(images, Cache(layout.EMBEDDINGS / code_of("embed")))
    files = Files(name, rows, archive, Encoder(file=resnet18_weights(params.weights)))
    return np.asarray(files.embedded(Change(look) if look and look != Look() else None, progress))
