"""CVAT's XML for images. Positions are pixels, and shapes turn about their centres."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from annoshift.read.annotations.exports.table import Entry
from annoshift.read.annotations.outline import Patch
from annoshift.read.annotations.shapes import Box, Shape, ellipse, filled, from_runs
from annoshift.util.errors import InputError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def entries(path: Path, data: bytes) -> list[Entry]:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(data.strip(b" \r\n") if data[:1].isspace() else data)
    except DefusedXmlException:
        raise InputError(
            f"{path} declares XML entities, which are never expanded. Export it again."
        ) from None
    if root.find("track") is not None:
        raise InputError(f"{path} is CVAT's format for video. Export it as 'CVAT for images'.")
    # A job or a task is one export. A project has several tasks, and each image names its own.
    tasks = {own.findtext("id"): own for own in (*root.findall("meta/job"), *root.findall("meta//task"))}
    only = next(iter(tasks.values())) if len(tasks) == 1 else None
    return [_entry(image, tasks.get(image.get("task_id"), only)) for image in root.findall("image")]


def _entry(image: Element, task: Element | None) -> Entry:
    height, width = int(image.get("height") or 0), int(image.get("width") or 0)
    entry = Entry(image.get("id"), image.get("name", ""), size=(height, width) if height and width else None)
    if task is not None:
        entry.rater, entry.date = task.findtext("assignee/username") or None, task.findtext("updated") or None
        entry.records = {"task": task.findtext("name")} if image.get("task_id") else {}
    for own in image:
        label = own.attrib["label"]
        if own.tag == "tag":
            entry.chosen.setdefault("tag", []).append(label)
            entry.answers |= {about.attrib["name"]: about.text for about in own.findall("attribute")}
        elif own.get("outside") != "1":
            entry.add(_shape(own, (label,)), "shapes")
    return entry


def _shape(element: Element, classes: tuple[str, ...]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    degrees = float(element.get("rotation") or 0)
    match element.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            return Shape(classes, Box(left, top, right, bottom, degrees))
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Shape(classes, region=partial(ellipse, x, y, across, down, degrees))
        case "polygon":
            return Shape(classes, region=partial(_polygon, element.attrib["points"]))
        case "mask":
            top, left, height, width = map(int, numbers("top", "left", "height", "width"))
            return Shape(classes, region=partial(_mask, element.attrib["rle"], (height, width), (top, left)))
    return Shape(classes)


def _polygon(points: str) -> Patch:
    return filled([np.array(points.replace(";", ",").split(","), float)])


def _mask(runs: str, shape: tuple[int, int], corner: tuple[int, int]) -> Patch:
    """Runs go along the rows of the mask's own box."""
    return from_runs(np.array(runs.split(","), np.int64), shape, corner)
