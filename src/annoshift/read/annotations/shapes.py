"""Boxes, polygons and run-length masks, as tables and annotation tools hold them, to outlines."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annoshift.core.arrays import Floats
from annoshift.read.annotations.outline import Class, Grid, Outline, Patch, check_extent, is_wanted, size_text
from annoshift.read.images.pixels import Unreadable
from annoshift.util.words import brief

NOTHING = "No finding"  # the label of a reading in which nothing was drawn or ticked

_OVERSHOOT = 0.02  # of an image's side, or a pixel, by which a hand may slip past its edge
_ELLIPSE = 128  # corners of the polygon that stands for one


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """One thing that was drawn. A region is only decoded when it is asked for."""

    classes: tuple[str, ...]
    box: Floats | None = None  # its four corners as x and y, from the top left one clockwise
    region: Callable[[], Patch] | None = None
    tool: str = ""  # in Label Studio, the name of the tag that drew it

    def is_wanted(self, positive: Collection[str]) -> bool:
        return is_wanted(self.classes, positive)


@dataclass(frozen=True, eq=False, slots=True)
class Drawing:
    """All that one rater drew on one image."""

    origin: str
    shapes: Sequence[Shape]
    size: tuple[int, int] | None = None  # rows and columns
    unread: tuple[Class, ...] = ()  # the classes of each point, line or other shape that has no area


def box(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)


def ellipse(x: float, y: float, across: float, down: float) -> Floats:
    """From its centre and its two radii."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE, endpoint=False)
    return np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])


def rotated(points: Floats, degrees: float, pivot: ArrayLike) -> Floats:
    """Clockwise on the screen."""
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
        if not np.abs(points).max() < 2**24:
            raise Unreadable("has a polygon whose points aren't all pixels. Mend it.")
        start = np.floor(points.min(axis=0))
        width, height = (np.ceil(points.max(axis=0)) - start + 1).astype(int).tolist()
        check_extent((height, width))
        closed = np.resize(points - start, (max(len(points), 3), 2))  # two points would be taken for a box
        inside = mask.decode(mask.frPyObjects([closed.ravel().tolist()], height, width))[..., 0].view(bool)
        dot = Patch(np.ones((1, 1), bool), np.floor(points.mean(axis=0))[::-1].astype(np.intp))
        patches.append(Patch.around(inside, start[::-1].astype(np.intp)) if inside.any() else dot)
    return Patch.joined(patches)


def from_runs(runs: ArrayLike, shape: tuple[int, int], corner: ArrayLike = 0, order: Any = "C") -> Patch:
    """From the lengths of runs outside and inside by turns: row by row, or with order F column by column."""
    lengths = np.asarray(runs, np.int64)
    check_extent(shape)
    if lengths.min(initial=0) < 0 or lengths.sum() != shape[0] * shape[1]:
        raise Unreadable(
            f"has a mask whose runs don't add up to its size, {size_text(shape)}. Export it again."
        )
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return Patch.around(inside.reshape(shape, order=order), corner)


def as_mask(drawing: Drawing, positive: Collection[str], image: Grid | None) -> Outline:
    """Its regions of the wanted classes, filled."""
    wanted = [shape for shape in drawing.shapes if shape.is_wanted(positive)]
    regions = [shape for shape in wanted if shape.region]
    if wanted and not regions:
        raise Unreadable(
            "has a box, but no polygon or mask. Compare boxes with --boxes bbox, or pick the classes that "
            "were outlined with --positive."
        )
    grid = _grid(drawing, image)
    patch = Patch.joined(_region(shape, grid) for shape in regions)
    remarks = ["boxes beside the polygons or masks were left out"] * (len(regions) < len(wanted))
    return _outline(drawing, positive, grid, remarks, drawn=patch)


def as_boxes(drawing: Drawing, positive: Collection[str], image: Grid | None) -> Outline:
    """Its boxes of the wanted classes or, if it has none, the box around each such region."""
    wanted, grid = [shape for shape in drawing.shapes if shape.is_wanted(positive)], _grid(drawing, image)
    boxes = [_checked(shape.box, grid) for shape in wanted if shape.box is not None]
    remarks = ["polygons or masks beside the boxes were left out"] * (0 < len(boxes) < len(wanted))
    if wanted and not boxes:
        patches = (_region(shape, grid) for shape in wanted)
        boxes = [box(*patch.corner[::-1], *patch.end[::-1]) for patch in patches if patch.values.size]
        remarks = ["there were only polygons or masks, so the box around each was taken"]
    return _outline(drawing, positive, grid, remarks, boxes=np.reshape(boxes, (-1, 4, 2)))


def _outline(
    drawing: Drawing, positive: Collection[str], grid: Grid, remarks: list[str], **drawn: Any
) -> Outline:
    if any(is_wanted(classes, positive) for classes in drawing.unread):
        remarks = [*remarks, "points, lines or other shapes with no area were left out"]
    classes = frozenset((name,) for shape in drawing.shapes for name in shape.classes)
    return Outline(drawing.origin, grid, **drawn, classes=classes, remarks=frozenset(remarks))


def _grid(drawing: Drawing, image: Grid | None) -> Grid:
    if image is None:
        return Grid(drawing.size)
    if len(image.shape or ()) == 3:
        raise Unreadable("is drawn on one slice, but its image is a volume. Give that slice as the image.")
    Grid(drawing.size).shift_onto(image, "its image")
    return image


def _region(shape: Shape, grid: Grid) -> Patch:
    """Cut off at the image's edge, which tools let a polygon cross."""
    assert shape.region is not None
    try:
        patch = shape.region()
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise Unreadable(f"has a damaged polygon or mask ({brief(error)}). Mend it.") from None
    if grid.shape is None or (patch.corner.min() >= 0 and (patch.end <= grid.shape).all()):
        return patch
    inside = patch.shared(Patch(np.broadcast_to(True, grid.shape), np.zeros(2, np.intp)))[0]
    if 2 * inside.sum() < patch.values.sum():
        raise Unreadable(f"has a region mostly outside its image, which is {size_text(grid.shape)}. Mend it.")
    return Patch.around(inside, patch.corner.clip(0))


def _checked(corners: Floats, grid: Grid) -> Floats:
    """A box within its image. A rotated one need only have its centre there."""
    (x0, y0), (x1, y1) = corners[0], corners[2]
    text = f"a box from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g})"
    if not np.isfinite(corners).all():
        raise Unreadable(f"has {text}, which lacks a corner. Give all four numbers, or none.")
    level = corners[0, 1] == corners[1, 1] and corners[1, 0] == corners[2, 0]
    if level and (x1 <= x0 or y1 <= y0):
        raise Unreadable(
            f"has {text}, whose corners are swapped or equal. Give left, top, right and bottom, in that "
            "order; columns of widths and heights must be named so."
        )
    sides = np.array(grid.shape[::-1] if grid.shape else (np.inf, np.inf))
    slack = np.maximum(1, _OVERSHOOT * (sides if grid.shape else corners.max()))
    tested = corners if level else corners.mean(axis=0)
    cut = corners.clip(0, sides) if level else corners
    if (tested < -slack).any() or (tested > sides + slack).any() or not np.ptp(cut, axis=0).all():
        size = f", which is {size_text(grid.shape)}" if grid.shape else ""
        raise Unreadable(f"has {text}, outside its image{size}. Give the corners in that image's pixels.")
    return cut
