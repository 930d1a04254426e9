"""From the rows of one reading to its outline, for each kind of table: masks, boxes, or a tool's export."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.core.domain import Notes
from annoshift.core.settings import Settings
from annoshift.read.annotations import columns
from annoshift.read.annotations.masks import read_mask
from annoshift.read.annotations.outline import Grid, Outline, Patch, naming
from annoshift.read.annotations.shapes import Box, Drawing, Shape, as_outline
from annoshift.read.images.paths import absolute, located
from annoshift.read.images.pixels import Unreadable
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, printable, quote

Load = Callable[[Ints, Grid | None], Outline]  # from a reading's rows, and its image's grid

_SHARES = "the corners lie within 0 and 1, and were read as shares of the image's sides"


def loader(source: Source, raters: Ints, settings: Settings, notes: Notes) -> Load:
    """Whatever the table alone can show to be wrong stops here, before any mask is read."""
    if source.table.drawings is not None:
        return _from_export(source.table.origin, list(source.table.drawings), settings)
    return _from_boxes(source, raters, settings, notes) if settings.boxes else _from_masks(source, settings)


def _place(source: Source, rows: Sequence[int] | Ints) -> str:
    more = f" (with {count(len(rows) - 1, 'more row')} of its case)" if len(rows) > 1 else ""
    return f"{source.table.origin}, {source.table.where(int(rows[0]))}{more},"


def _from_boxes(source: Source, raters: Ints, settings: Settings, notes: Notes) -> Load:
    corners, classes = columns.boxes_in(source, settings, notes)
    sizes, shares = columns.sizes_in(source, corners, settings), columns.are_shares(corners, raters)
    has_box = np.isfinite(corners).sum(axis=1) > 0

    def load(rows: Ints, image: Grid | None) -> Outline:
        size = sizes[rows[0]]
        known = size or (image and image.shape)
        scale = (known[-1], known[-2]) * 2 if known and shares[rows[0]] else 1
        shapes = [Shape(classes[row], Box(*(corners[row] * scale).tolist())) for row in rows[has_box[rows]]]
        with naming(place := _place(source, rows)):
            outline = as_outline(Drawing(place, shapes, size), settings.positive, image, boxes=True)
        if not shares[rows[0]]:
            return outline
        return (outline if known else replace(outline, grid=Grid(relative=True))).remarked(_SHARES)

    return load


def _from_masks(source: Source, settings: Settings) -> Load:
    cells, home = columns.masks_in(source, settings), absolute(source.home)
    files = {cell: located(home, cell) for cell in cells if cell and not columns.POLYGON.fullmatch(cell)}
    for cell in (cell for cell, file in files.items() if file is None):
        raise InputError(
            f"{_place(source, [cells.index(cell)])} has {quote(printable(cell))} for --masks, which is "
            f"neither a file in {home} nor a polygon such as '3,4 9,4 9,8'. Give each path from that folder, "
            "or in full. For a case with nothing outlined, give an empty mask."
        )

    def load_row(row: int, image: Grid | None) -> Outline:
        if file := files.get(cells[row]):
            return read_mask(file, settings.positive, image)
        place, grid = _place(source, [row]), image or Grid()
        if not cells[row]:
            return Outline(place, grid, Patch.empty(len(grid.shape) if grid.shape else 2))
        with naming(place):
            shape = Shape((), region=partial(columns.polygons_in, cells[row]))
            return as_outline(Drawing(place, [shape]), (), image, boxes=False)

    return lambda rows, image: _together([load_row(row, image) for row in rows], _place(source, rows))


def _together(parts: Sequence[Outline], place: str) -> Outline:
    """One reading from a mask for each lesion. Masks that mostly overlap are rather two readings."""
    if len(parts) == 1:
        return parts[0]
    drawn = [part for part in parts if not part.is_empty] or parts[:1]
    first, patches = drawn[0], list[Patch]()
    for part in drawn:
        with naming(part.origin):
            patch = part.patch._replace(corner=part.corner + part.shift_onto(first))
        for other in patches:
            if 2 * np.logical_and(*patch.shared(other)).sum() > min(patch.values.sum(), other.values.sum()):
                raise InputError(
                    f"{place} has outlines that mostly overlap, as two readings would. Keep one for each "
                    "rater and case, or tell the raters apart in a column named rater."
                )
        patches.append(patch)
    with naming(place):
        patch = Patch.joined(patches, first.axes)
    classes = frozenset(names for part in parts for names in part.classes)
    remarks = [remark for part in parts for remark in part.remarks]
    joined = replace(first, drawn=patch, classes=classes)
    return joined.remarked(*remarks, "several rows of one case were joined")


def _from_export(origin: str, drawings: list[Drawing], settings: Settings) -> Load:
    shapes = [shape for drawing in drawings for shape in drawing.shapes]
    flag, every = ("--boxes", "bbox") if settings.boxes else ("--masks", "segmentation")
    asked, tools = ",".join(settings.boxes) or settings.masks or every, {own.tool for own in shapes} - {""}
    if asked != every and asked not in tools:
        one = f", or the name of one of its tools: {listing(sorted(tools))}" if tools else ""
        raise InputError(f"{origin} is a tool's export, with its own shapes. Give {flag} {every}{one}.")
    has_regions = any(shape.region and shape.is_wanted(settings.positive) for shape in shapes)
    boxes = bool(settings.boxes) or not (settings.masks or has_regions)

    def load(rows: Ints, image: Grid | None) -> Outline:
        drawing = drawings[rows[0]]
        if asked in tools:
            drawing = replace(drawing, shapes=[shape for shape in drawing.shapes if shape.tool == asked])
        with naming(drawing.origin):
            if len(rows) > 1:
                raise Unreadable(
                    f"is there {len(rows)} times, and no rater tells them apart. Keep one, or give --id a "
                    "column that names one image."
                )
            return as_outline(drawing, settings.positive, image, boxes=boxes)

    return load
