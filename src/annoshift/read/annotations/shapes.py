"""Boxes, polygons and run-length masks, as tables and annotation tools hold them, to outlines."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from annoshift.core.arrays import Floats
from annoshift.read.annotations.outline import Grid, Outline, Patch, check_extent, is_wanted, size_text
from annoshift.read.images.pixels import Unreadable
from annoshift.read.infer.lists import label_key
from annoshift.util.words import brief

NOTHING = "No finding"  # the label of a reading in which nothing was drawn or ticked

_NO_LESION = (NOTHING, "no findings", "none", "normal", "negative", "background")
_OVERSHOOT = 0.02  # of an image's side, or a pixel, by which a hand may slip past its edge
_ELLIPSE = 128  # corners of the polygon that stands for one


class Box(NamedTuple):
    """In pixels, before it is turned."""

    left: float
    top: float
    right: float
    bottom: float
    degrees: float = 0.0  # clockwise
    pivot: tuple[float, float] | None = None  # x and y; None for its centre

    @property
    def corners(self) -> Floats:
        left, top, right, bottom, *_ = self
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
        return _rotated(points, self.degrees, self.pivot or points.mean(axis=0))


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """One thing that was drawn. A point or a line is neither a box nor a region."""

    classes: tuple[str, ...]
    box: Box | None = None
    region: Callable[[], Patch] | None = None  # only decoded when it is asked for
    tool: str = ""  # in Label Studio, the name of the tag that drew it

    def is_wanted(self, positive: Collection[str]) -> bool:
        return is_wanted(self.classes, positive) if positive else not says_nothing(self.classes)


@dataclass(frozen=True, eq=False, slots=True)
class Drawing:
    """All that one rater drew on one image."""

    origin: str
    shapes: Sequence[Shape]
    size: tuple[int, int] | None = None  # rows and columns
    fault: str = ""  # why it can't be measured, to follow its origin


def says_nothing(classes: Collection[str]) -> bool:
    """Whether these are the likes of `No finding`, which some datasets give a box for form's sake."""
    return bool(classes) and set(map(label_key, classes)) <= set(map(label_key, _NO_LESION))


def ellipse(x: float, y: float, across: float, down: float, degrees: float) -> Patch:
    """From its centre and its two radii."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE, endpoint=False)
    points = np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])
    return filled([_rotated(points, degrees, (x, y))])


def _rotated(points: Floats, degrees: float, pivot: ArrayLike) -> Floats:
    if not degrees % 360:
        return points
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - np.asarray(pivot)) @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(pivot)


def filled(polygons: Sequence[ArrayLike]) -> Patch:
    """The pixels within any of these polygons of x and y, as COCO fills them: pixel 0 runs from 0 to 1.

    One that holds no pixel's centre still marks the pixel at its own, since something was drawn there.
    """
    from pycocotools import mask

    patches = []
    for polygon in polygons:
        points = np.asarray(polygon, float).reshape(-1, 2)
        if not np.abs(points).max() < 2**20:
            raise Unreadable("has a polygon whose points aren't all pixels. Mend it.")
        if points.max() <= 1 and (points % 1).any():
            raise Unreadable("has a polygon whose points all lie within 0 and 1. Give them in pixels.")
        start = np.floor(points.min(axis=0))
        width, height = (np.ceil(points.max(axis=0)) - start + 1).astype(int).tolist()
        check_extent((height, width))
        closed = np.resize(points - start, (max(len(points), 3), 2))  # two points would be taken for a box
        inside = mask.decode(mask.frPyObjects([closed.ravel().tolist()], height, width))[..., 0].view(bool)
        dot = Patch(np.ones((1, 1), bool), np.floor(points.mean(axis=0))[::-1].astype(np.intp))
        patches.append(Patch.around(inside, start[::-1].astype(np.intp)) if inside.any() else dot)
    return Patch.joined(patches)


def from_runs(
    runs: ArrayLike, shape: tuple[int, int], corner: ArrayLike = 0, order: Literal["C", "F"] = "C"
) -> Patch:
    """From the lengths of runs outside and inside by turns: row by row, or with order F column by column."""
    lengths = np.asarray(runs, np.int64)
    check_extent(shape)
    if lengths.min(initial=0) < 0 or lengths.sum() != shape[0] * shape[1]:
        raise ValueError("its runs don't add up to its size")
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return Patch.around(inside.reshape(shape, order=order), corner)


def as_outline(drawing: Drawing, positive: Collection[str], image: Grid | None, *, boxes: bool) -> Outline:
    """Its shapes of the wanted classes, as `boxes` or else as a mask."""
    if drawing.fault:
        raise Unreadable(drawing.fault)
    grid = Grid(drawing.size)
    if image is not None:
        if len(image.shape or ()) == 3:
            raise Unreadable(
                "is drawn on one slice, but its image is a volume. Give that slice as the image."
            )
        grid.shift_onto(image, "its image")
        grid = image
    wanted = [shape for shape in drawing.shapes if shape.is_wanted(positive)]
    areas = [shape for shape in wanted if shape.box or shape.region]
    classes = frozenset(
        (name,) for own in drawing.shapes for name in own.classes if positive or own in wanted
    )
    remarks = ["points or lines, which have no area, were left out"] * (len(areas) < len(wanted))
    if boxes:
        corners = _boxes(areas, grid, remarks)
        return Outline(drawing.origin, grid, None, corners, classes, frozenset(remarks))
    return Outline(drawing.origin, grid, _mask(areas, grid, remarks), None, classes, frozenset(remarks))


def _mask(shapes: Sequence[Shape], grid: Grid, remarks: list[str]) -> Patch:
    regions = [shape for shape in shapes if shape.region]
    if shapes and not regions:
        raise Unreadable(
            "has a box, but no polygon or mask. Compare boxes with --boxes bbox, or pick the classes that "
            "were outlined with --positive."
        )
    if len(regions) < len(shapes):
        remarks.append("boxes beside the polygons or masks were left out")
    return Patch.joined(_region(shape, grid) for shape in regions)


def _boxes(shapes: Sequence[Shape], grid: Grid, remarks: list[str]) -> Floats:
    boxes = [_checked(shape.box, grid) for shape in shapes if shape.box]
    if shapes and not boxes:
        remarks.append("there were only polygons or masks, so the box around each was taken")
        patches = [patch for shape in shapes if (patch := _region(shape, grid)).values.size]
        boxes = [Box(own.corner[1], own.corner[0], own.end[1], own.end[0]).corners for own in patches]
    elif len(boxes) < len(shapes):
        remarks.append("polygons or masks beside the boxes were left out")
    distinct = {corners.tobytes(): corners for corners in boxes}
    if len(distinct) < len(boxes):
        remarks.append("a box that was given twice counts once")
    return np.reshape(list(distinct.values()), (-1, 4, 2))


def _region(shape: Shape, grid: Grid) -> Patch:
    """Cut off at the image's edge, which tools let a polygon cross."""
    assert shape.region is not None
    try:
        patch = shape.region()
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise Unreadable(f"has a damaged polygon or mask ({brief(error)}). Mend it.") from None
    if grid.shape is None or (patch.corner.min() >= 0 and (patch.end <= grid.shape).all()):
        return patch
    inside = patch.shared(Patch(np.broadcast_to(True, grid.shape), np.zeros(2, np.intp)))[0]
    if 2 * inside.sum() < patch.values.sum():
        raise Unreadable(f"has a region mostly outside its image, which is {size_text(grid.shape)}. Mend it.")
    return Patch.around(inside, patch.corner.clip(0))


def _checked(box: Box, grid: Grid) -> Floats:
    """The corners of a box within its image. A turned one need only have its centre there."""
    text = f"a box from ({box.left:g}, {box.top:g}) to ({box.right:g}, {box.bottom:g})"
    if not np.isfinite(box[:5]).all():
        raise Unreadable(f"has {text}, which lacks a corner. Give all four numbers, or none.")
    if box.right <= box.left or box.bottom <= box.top:
        raise Unreadable(
            f"has {text}, whose corners are swapped or equal. Give left, top, right and bottom, in that "
            "order; columns of widths and heights must be named so."
        )
    corners, sides = box.corners, np.array(grid.shape[::-1] if grid.shape else (np.inf, np.inf))
    slack = np.maximum(1, _OVERSHOOT * (sides if grid.shape else corners.max()))
    tested, cut = (corners.mean(axis=0), corners) if box.degrees % 360 else (corners, corners.clip(0, sides))
    if (tested < -slack).any() or (tested > sides + slack).any() or not np.ptp(cut, axis=0).all():
        size = f", which is {size_text(grid.shape)}" if grid.shape else ""
        raise Unreadable(f"has {text}, outside its image{size}. Give the corners in that image's pixels.")
    return cut
