"""Segmentation masks, which are neither labels that can be compared nor images to be graded."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from annoshift.read.images.paths import named_as_image, stem
from annoshift.util.errors import InputError
from annoshift.util.words import quote

_WORD = r"(masks?|segs?|segmentations?|labels?|gt|ground[ _-]?truth)"
_FOLDER = re.compile(rf"{_WORD}(tr|ts)?", re.I)
_ENDING = re.compile(rf"(^|[ _.-]){_WORD}([ _-]?\d+)?$", re.I)
_IMAGES = re.compile(r"(images?|imgs?|volumes?|scans?)(tr|ts)?", re.I)
_OUT_OF_SCOPE = (
    "annoshift compares one label for each case, and masks as labels are out of scope. Give a manifest with "
    "one number or class from each mask, such as its volume, or whether it is empty."
)


def check_labels(where: str, labels: Collection[str]) -> None:
    """Refuse a label that names files."""
    if labels and all(map(named_as_image, labels)):
        raise InputError(f"{where} names masks, such as {quote(next(iter(labels)))}. {_OUT_OF_SCOPE}")


def check_folders(where: Path, labels: Collection[str]) -> None:
    """Refuse a folder of masks beside a folder of images, which would pass for two labels."""
    if (masks := list(filter(_FOLDER.fullmatch, labels))) and any(map(_IMAGES.fullmatch, labels)):
        raise InputError(f"{where} has a folder of masks, {quote(masks[0])}. {_OUT_OF_SCOPE}")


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
