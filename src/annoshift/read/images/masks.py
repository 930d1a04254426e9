"""Segmentation masks where labels or images were expected. `annotations/` reads them as outlines."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from annoshift.read.images.paths import named_as_image, stem
from annoshift.util.errors import InputError
from annoshift.util.words import quote, typed

_WORD = r"(masks?|segs?|segmentations?|labels?|gt|ground[ _-]?truth)"
_FOLDER = re.compile(rf"{_WORD}(tr|ts)?", re.I)
_ENDING = re.compile(rf"(^|[ _.-]){_WORD}([ _-]?\d+)?$", re.I)
_IMAGES = re.compile(r"(images?|imgs?|volumes?|scans?)(tr|ts)?", re.I)


def check_labels(where: str, column: str, labels: Collection[str]) -> None:
    """Refuse a label that names files."""
    if labels and all(map(named_as_image, labels)):
        raise InputError(
            f"{where} names files, such as {quote(next(iter(labels)))}. If those are masks, give --masks "
            f"{typed(column)} to diagnose or raters, in place of --label."
        )


def check_folders(where: Path, labels: Collection[str]) -> None:
    """Refuse a folder of masks beside a folder of images, which would pass for two labels."""
    if (masks := list(filter(_FOLDER.fullmatch, labels))) and any(map(_IMAGES.fullmatch, labels)):
        raise InputError(
            f"{where} has a folder of masks, {quote(masks[0])}. To compare those, give a manifest: a table "
            "with each image in a path column, and its mask in the column that --masks names."
        )


def beside_their_images(files: Iterable[Path]) -> set[Path]:
    """Files such as `case7_mask.png` beside `case7.png` or `case7_t1.png`, or `mask.png` beside any image."""
    endings = {file: _ENDING.search(stem(file.name)) for file in files}
    starts = {
        (file.parent, name[: cut.start()])
        for file, name in ((file, stem(file.name)) for file, end in endings.items() if not end)
        for cut in re.finditer(r"^|[ _.-]|$", name)
    }
    return {
        file for file, end in endings.items() if end and (file.parent, end.string[: end.start()]) in starts
    }
