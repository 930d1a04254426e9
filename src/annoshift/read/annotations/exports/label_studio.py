"""Label Studio's JSON. Positions are percents of the image's sides, and a box turns about a corner."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from annoshift.core.domain import Notes
from annoshift.read.annotations.exports.table import Entry, left_out, scalars
from annoshift.read.annotations.outline import Patch, check_extent
from annoshift.read.annotations.shapes import Box, Shape, ellipse, filled
from annoshift.read.images.paths import named_as_image

_UPLOADED = re.compile(r"^/data/upload/(\d+/)?([0-9a-f]{8}-)?")  # what the tool puts before a file's name
_SHAPED = {"x", "points", "rle", "imageDataURL", "vertices", "sequence"}  # keys of a region's value
_OF_ANNOTATION = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


def is_label_studio(document: Any) -> bool:
    """Its JSON, or its JSON-MIN if that has shapes. Without them, that is a table as it stands."""
    if not (isinstance(document, list) and document and all(isinstance(own, dict) for own in document)):
        return False
    if "annotator" in document[0] and "annotation_id" in document[0]:
        return any(_are_regions(value) for record in document for value in record.values())
    return all(isinstance(own.get("data"), dict) for own in document) and any(
        isinstance(own.get("annotations", own.get("completions")), list) for own in document
    )


def entries(path: Path, document: Any, notes: Notes) -> list[Entry]:
    """Predictions and drafts are no one's reading."""
    found, lost = [], Counter[tuple[str, str]]()
    for number, task in enumerate(document if "data" in document[0] else _as_tasks(document), 1):
        given = task.get("annotations") or task.get("completions") or []
        finished = [own for own in given if not (own.get("was_cancelled") or own.get("skipped"))]
        finished.sort(key=lambda own: str(own.get("updated_at") or own.get("created_at") or ""))
        latest = {_rater(own) or at: own for at, own in enumerate(finished)}
        lost["task", "that nobody annotated"] += not given
        lost["annotation", "that the annotator skipped"] += len(given) - len(finished)
        lost["annotation", "that the same annotator made again later"] += len(finished) - len(latest)
        found += [_entry(task.get("id", number), task["data"], own) for own in latest.values()]
    notes += left_out(path, lost)
    return found


def _are_regions(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(own, dict) and "original_width" in own for own in value)


def _as_tasks(records: list[Any]) -> list[Any]:
    """JSON-MIN has a flat record for each annotation, with each tool's regions under its name."""
    tasks = []
    for record in records:
        regions = {name: own for name, own in record.items() if _are_regions(own)}
        result = [
            {**own, "from_name": name, "value": own} for name, every in regions.items() for own in every
        ]
        annotation = {**record, "completed_by": record.get("annotator"), "result": result}
        annotations = [annotation] if record.get("annotation_id") is not None else []
        tasks.append(
            {"id": record.get("id"), "data": scalars(record, *_OF_ANNOTATION), "annotations": annotations}
        )
    return tasks


def _rater(annotation: Any) -> str | None:
    user = annotation.get("completed_by")
    user = (user.get("email") or user.get("id")) if isinstance(user, dict) else user
    return None if user in (None, "") else str(user)


def _image(address: str) -> str:
    """The file that an address names. Nothing is ever fetched."""
    if not re.match(r"/data/|\w+://", address):
        return address
    parts = urlsplit(address)
    local = parse_qs(parts.query).get("d") if parts.path.startswith("/data/local-files") else None
    return local[0] if local else _UPLOADED.sub("", unquote(parts.path)).lstrip("/")


def _entry(case: Any, data: Any, annotation: Any) -> Entry:
    fields = scalars(data)
    images = [name for name, value in fields.items() if named_as_image(_image(str(value).strip()[:4096]))]
    images.sort(key=lambda name: name != "image")
    image = _image(fields.pop(images[0]).strip()) if images else ""
    date = annotation.get("created_at") or annotation.get("updated_at")
    entry = Entry(case, image, _rater(annotation), date, fields=fields, records={"task": case})
    regions, pictures = defaultdict(list), set()
    for at, result in enumerate(annotation.get("result") or ()):
        if "value" not in result:  # a relation between regions
            continue
        _answer(entry, result["from_name"], result["value"])
        if not _SHAPED.isdisjoint(result["value"]):
            regions[result.get("id") or at].append(result)  # each tag gives the region a result of its own
            pictures.add((result.get("to_name"), result.get("item_index")))
            if result.get("original_height") and result.get("original_width"):
                entry.size = int(result["original_height"]), int(result["original_width"])
    if len(pictures) > 1:
        entry.fault = "has shapes on several images. Export a project with one image in each task."
    for results in regions.values():
        for same in _by_place(results):
            entry.shapes.append(_shape(entry, same))
    return entry


def _by_place(results: list[Any]) -> list[list[Any]]:
    """Results with one id are of one region, unless a script gave several regions that id."""
    places = defaultdict(list)
    for own in results:
        place = [own["value"].get(key) for key in sorted(_SHAPED | {"y"})] if len(results) > 1 else ""
        places[str(place)].append(own)
    return list(places.values())


def _classes(value: Any) -> list[str]:
    lists = [own for key, own in value.items() if key.endswith("labels") or key == "choices"]
    return [str(name) for own in (*lists, *value.get("taxonomy", ())) for name in own]


def _answer(entry: Entry, name: str, value: Any) -> None:
    of_region = "start" in value or not _SHAPED.isdisjoint(value)
    if of_region or "choices" in value or "taxonomy" in value:
        if classes := _classes(value):
            (entry.marked if of_region else entry.chosen).setdefault(name, []).extend(classes)
    elif key := next(
        (key for key in ("rating", "number", "selected", "datetime", "text") if key in value), None
    ):
        entry.answers[name] = " ".join(map(str, value[key])) if isinstance(value[key], list) else value[key]


def _shape(entry: Entry, results: list[Any]) -> Shape:
    classes = tuple(dict.fromkeys(name for own in results for name in _classes(own["value"])))
    value, shape = results[0]["value"], partial(Shape, classes, tool=results[0]["from_name"])
    if not {"imageDataURL", "vertices", "sequence"}.isdisjoint(value):
        entry.fault = "has a bitmask, vector or video region, which isn't read. Use a brush, polygon or box."
    elif entry.size is None:
        entry.fault = "has a shape without its image's original_width and original_height. Export it again."
    if entry.fault or entry.size is None:
        return shape()
    scale, degrees = np.array(entry.size[::-1]) / 100, float(value.get("rotation") or 0)
    if "rle" in value:
        return shape(region=partial(_brushed, bytes(value["rle"]), entry.size))
    if "points" in value:
        return shape(region=partial(filled, [np.array(value["points"], float) * scale]))
    x, y = np.array([value["x"], value["y"]], float) * scale
    if "radiusX" in value:
        across, down = np.array([value["radiusX"], value["radiusY"]], float) * scale
        return shape(region=partial(ellipse, x, y, across, down, degrees))
    if "height" not in value:  # a key point
        return shape()
    width, height = np.array([value["width"], value["height"]], float) * scale
    (left, right), (top, bottom) = sorted([x, x + width]), sorted([y, y + height])
    return shape(box=Box(left, top, right, bottom, degrees, (x, y)))


def _brushed(packed: bytes, size: tuple[int, int]) -> Patch:
    """A brush's stroke is an RGBA image, packed bit by bit. label-studio-sdk, which unpacks it, is huge.

    A header gives the number of values (32 bits), their width (5) and four widths for lengths (4 each). Then
    each run has a bit for whether one value repeats, two that choose its length's width, that length, and
    its value or values. Widths and lengths are stored less one.
    """
    check_extent((*size, 4))
    bits = f"{int.from_bytes(packed):0{8 * len(packed)}b}"
    total, word = int(bits[:32], 2), int(bits[32:37], 2) + 1
    if total != 4 * size[0] * size[1]:
        raise ValueError("it hasn't its image's size")
    widths = {f"{k:02b}": int(bits[37 + 4 * k : 41 + 4 * k], 2) + 1 for k in range(4)}
    values: list[int] = []
    ends, at = [0], 53
    while ends[-1] < total:
        repeats, start = bits[at] == "1", at + 3 + widths[bits[at + 1 : at + 3]]
        length = int(bits[at + 3 : start], 2) + 1
        for at in range(start, start + word * (1 if repeats else length), word):
            values.append(int(bits[at : at + word], 2))
            ends.append(ends[-1] + (length if repeats else 1))
        at += word
    pixels = np.diff(np.minimum(ends, total) // 4)  # that each run gives its alpha, which is their last value
    alpha = np.where(pixels > 0, values, 0)
    return Patch.around(np.repeat(alpha > alpha.max() // 2, pixels).reshape(size))
