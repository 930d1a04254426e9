"""COCO's JSON. Boxes are a corner, a width and a height, in pixels. Every listed image counts as read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.core.domain import Notes
from annoshift.read.annotations.exports.table import Entry, scalars
from annoshift.read.annotations.outline import Patch, check_extent
from annoshift.read.annotations.shapes import Box, Shape, filled, from_runs
from annoshift.read.infer.screening import names_rater
from annoshift.util.errors import InputError

_STANDARD = (
    "id",
    "file_name",
    "width",
    "height",
    "license",
    "coco_url",
    "flickr_url",
    "date_captured",
    "path",
)
_PACKED = re.compile("[0-o]*[0-O]")  # pycocotools would read past the end of any other text


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and all(
        isinstance(document.get(k), list) for k in ("images", "annotations")
    )


def entries(path: Path, document: Any, notes: Notes) -> list[Entry]:
    names = {str(own["id"]): str(own["name"]) for own in document.get("categories") or ()}
    images = {str(own["id"]): own for own in document["images"]}
    if len(images) < len(document["images"]):
        raise InputError(
            f"{path} gives several images one id. Export each set of images to a file of its own."
        )
    drawn: dict[str, dict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for annotation in document["annotations"]:
        if (image := str(annotation["image_id"])) not in images:
            raise InputError(
                f"{path} has an annotation of image {image}, which it doesn't list. Export it again."
            )
        drawn[image][_rater(annotation) or _rater(images[image])].append(annotation)
    raters = {rater for own in drawn.values() for rater in own}
    if len(raters) > 1 and not any(map(_rater, images.values())):
        notes.append(
            f"{path} names a rater only on a shape, so it can't show who read an image and drew nothing, and "
            "misses go uncounted. To count them, give a file for each rater."
        )
    only = next(iter(raters)) if len(raters) == 1 else None
    return [
        _entry(image, rater, annotations, names)
        for key, image in images.items()
        for rater, annotations in (drawn.get(key) or {_rater(image) or only: []}).items()
    ]


def _rater(record: Any) -> str | None:
    """COCO has no such field, but people and tools add one."""
    fields = scalars({**(own if isinstance(own := record.get("attributes"), dict) else {}), **record})
    return next((str(value) for name, value in fields.items() if names_rater(name)), None)


def _entry(image: Any, rater: str | None, annotations: list[Any], names: dict[str, str]) -> Entry:
    size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
    fields = {name: value for name, value in scalars(image, *_STANDARD).items() if not names_rater(name)}
    date = image.get("date_captured") or None
    entry = Entry(image["id"], image.get("file_name") or "", rater, date, size, fields=fields)
    for own in annotations:
        category = str(own.get("category_id", ""))
        classes = (names.get(category, category),) if category else ()
        shape = Shape(classes, _box(own), _region(own.get("segmentation"), size))
        if shape.box or shape.region:
            entry.add(shape, "label")
        else:
            entry.marked.setdefault("label", []).extend(classes)
    entry.marked.setdefault("label", [])
    return entry


def _box(annotation: Any) -> Box | None:
    if not any(annotation.get("bbox") or ()):
        return None
    x, y, width, height = map(float, annotation["bbox"])
    attributes = annotation.get("attributes")
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0  # as CVAT adds it
    return Box(x, y, x + width, y + height, degrees)


def _region(segmentation: Any, size: tuple[int, int] | None) -> Callable[[], Patch] | None:
    if isinstance(segmentation, dict):
        return partial(_decoded, segmentation, size)
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    polygons = [np.array(own, float) for own in segmentation or () if own]
    return partial(filled, polygons) if polygons else None


def _decoded(runs: dict[str, Any], size: tuple[int, int] | None) -> Patch:
    """Runs go down the columns. They are a list, or packed as text."""
    from pycocotools import mask

    height, width = map(int, runs["size"])
    if size not in (None, (height, width)):
        raise ValueError(f"it is {width} × {height}, which isn't its image's size")
    if isinstance(counts := runs["counts"], list):
        return from_runs(counts, (height, width), order="F")
    check_extent((height, width))
    pixels = mask.decode({"size": [height, width], "counts": counts}) if _PACKED.fullmatch(counts) else None
    # Where the runs end early, pycocotools leaves the rest of the pixels unset, and says nothing.
    if pixels is None or mask.encode(pixels)["counts"].decode() != counts:
        raise ValueError("its runs don't add up to its size")
    return Patch.around(pixels.view(bool))
