"""Outlines in a table's own cells: the corners of boxes, polygons as text, and the pixels' size."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.annotations.outline import Patch, is_wanted
from annoshift.read.annotations.shapes import filled, says_nothing
from annoshift.read.images.paths import path_texts
from annoshift.read.infer.lists import items_of
from annoshift.read.infer.screening import spoken
from annoshift.read.sources import Source
from annoshift.read.tables.cells import as_keys, as_text, decimal_mark, holds_numbers, parse
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, quote

POLYGON = re.compile(r"[\[(\s]*-?[\d.]+\s*,[-+\d\s.,;|()\[\]eE]+|\[[\[\]\s]*")

_LENGTH = re.compile(r"(.* )?(w|h|width|height|dx|dy)( .*)?")
_CENTRE = re.compile(r"(.* )?(cent(er|re)|cx|cy|xc|yc)( .*)?")
_AXIS = re.compile(r"(?:.* )?(?:min|max|c)?([xy])(?:min|max|tl|br|c|\d)?(?: .*)?")
_SIDES = re.compile(r"((image|img) ?)?(height|width)")


def numbers_in(source: Source, names: Collection[str], flag: str, settings: Settings) -> Floats:
    """These columns side by side, with NaN for a blank."""
    origin, columns = source.table.origin, [source.column(name, flag) for name in names]
    texts = {str(own.name): as_text(own, origin) for own in columns if not holds_numbers(own.dtype)}
    mark, found = settings.mark or decimal_mark(texts.items(), origin), []
    for name, column in zip(names, columns, strict=True):
        text = texts.get(str(column.name))
        cells = parse(as_text(column, origin)) if text is None else parse(text, mark)
        cells = cells.without(settings.missing_in(name))
        if cells.words is not None:
            place = source.table.where(int(cells.worded.argmax()))
            raise InputError(f"Column {quote(name)} of {origin} has no number in {place} ({flag}). Mend it.")
        found.append(cells.numbers)
    return np.column_stack(found)


def _corners_in(source: Source, settings: Settings, notes: Notes) -> Floats:
    """Each row's left, top, right and bottom, all NaN if it has no box. Names may show widths or centres."""
    names = settings.boxes
    words = [spoken(name) for name in names]
    axes = "".join(axis[1] if (axis := _AXIS.fullmatch(word)) else "?" for word in words)
    if len(names) != 4 or len(source.positions(names)) < 4 or not re.fullmatch(r"([x?][y?]){2}", axes):
        for name in names:
            source.column(name, "--boxes")
        raise InputError(
            f"--boxes names {listing(names)} of {source.table.origin}. Give four columns, in the order left, "
            "top, right, bottom, such as x_min,y_min,x_max,y_max. The last two may be width and height."
        )
    corners = numbers_in(source, names, "--boxes", settings)
    corners[(corners == corners[:, :1]).all(axis=1) & (corners[:, 0] <= 0)] = np.nan  # 0,0,0,0 or all −1
    if all(map(_LENGTH.fullmatch, words[2:])):
        centred = all(map(_CENTRE.fullmatch, words[:2]))
        corners[:, :2] -= centred * corners[:, 2:] / 2
        corners[:, 2:] += corners[:, :2]
        start = "centre" if centred else "top left corner"
        notes.append(Guess(f"{listing(names)} are a box's {start}, width and height.", flag="--boxes"))
    return corners


def boxes_in(source: Source, settings: Settings, notes: Notes) -> tuple[Floats, list[tuple[str, ...]]]:
    """Each row's corners and classes. A row such as `No finding` has none: it says that the case was read."""
    corners, origin = _corners_in(source, settings, notes), source.table.origin
    if not settings.label:
        if settings.positive:
            raise InputError("--positive picks a class of boxes. Name the column of classes with --label.")
        return corners, [()] * len(corners)
    labels = as_keys(source.column(settings.label, "--label"), origin, settings.declared_labels)
    named = {own for own in set(labels) if own and fold(own) not in settings.missing_in(settings.label)}
    items = {label: tuple(own) for label, own in items_of(named, settings.declared_labels).items()}
    wanted = {
        label for label, own in items.items() if settings.positive and is_wanted(own, settings.positive)
    }
    nothing = {label for label, own in items.items() if says_nothing(own)} - wanted
    corners[[label in nothing for label in labels]] = np.nan
    for row in np.flatnonzero(np.isnan(corners).all(axis=1)).tolist():
        if labels[row] in wanted:
            raise InputError(
                f"{origin}, {source.table.where(row)}, has {quote(labels[row])} but no box, so its size is "
                "unknown. Add the corners or, to compare only the labels, leave out --boxes."
            )
    return corners, [items.get(label, ()) for label in labels]


def sizes_in(source: Source, corners: Floats, settings: Settings) -> list[tuple[int, int] | None]:
    """Each row's image's height and width, if the table has them. Those of the boxes don't hold the boxes."""
    taken = source.positions(settings.boxes)
    free = [name for at, name in enumerate(source.names) if at not in taken]
    named = {match[3]: name for name in free if (match := _SIDES.fullmatch(spoken(name)))}
    if len(named) == 2:
        columns = (source.column(named[side], "--boxes") for side in ("height", "width"))
        sizes = np.column_stack(
            [pd.to_numeric(own, errors="coerce").to_numpy(float, na_value=np.nan) for own in columns]
        )
        known, drawn = ((sizes >= 1) & (sizes % 1 == 0)).all(axis=1), np.isfinite(corners).all(axis=1)
        if 2 * (known & (corners[:, [3, 2]] <= sizes).all(axis=1)).sum() > drawn.sum():
            return [(int(h), int(w)) if own else None for (h, w), own in zip(sizes, known, strict=True)]
    return [None] * len(corners)


def are_shares(corners: Floats, raters: Ints) -> Bools:
    """For each row, whether its rater's corners all lie within 0 and 1, as YOLO writes them."""
    return np.asarray(pd.Series(np.fmax.reduce(corners, axis=1)).groupby(raters).transform("max") <= 1.05)


def masks_in(source: Source, settings: Settings) -> list[str]:
    """The cells of --masks, each a file or a polygon, with "" for a blank."""
    name = str(settings.masks)
    column, missing = source.column(name, "--masks"), settings.missing_in(name)
    if column.dtype == object:  # Parquet's and JSON's lists of points
        column = column.map(lambda cell: str(_as_lists(cell)), na_action="ignore")
    return [
        "" if missing and fold(own) in missing else own for own in path_texts(column, source.table.origin)
    ]


def _as_lists(cell: Any) -> Any:
    if isinstance(cell, list | tuple | np.ndarray):
        return list(map(_as_lists, cell))
    return cell.item() if isinstance(cell, np.generic) else cell


def polygons_in(text: str) -> Patch:
    """From `x,y x,y x,y`, with bars between polygons, or from lists as JSON or Python write them."""
    if not text.startswith(("[", "(")):
        return filled([np.array(re.split(r"[\s,;]+", own.strip(" ;")), float) for own in text.split("|")])
    nested = json.loads("[" + text.replace("(", "[").replace(")", "]") + "]")
    while nested and all(isinstance(own, list) for own in nested) and any(map(_holds_polygons, nested)):
        nested = [part for own in nested for part in (own if _holds_polygons(own) else [own])]
    return filled([nested] if nested and all(np.shape(own) == (2,) for own in nested) else nested)


def _holds_polygons(items: list[object]) -> bool:
    """Whether a list's items are polygons, and not its points or its numbers."""
    return all(isinstance(own, list) and (len(own) != 2 or isinstance(own[0], list)) for own in items)


def spacings_in(source: Source, settings: Settings, notes: Notes) -> Floats:
    """Each row's mm between slices, rows and columns, by its columns `pixel_mm` and `slice_mm`; else NaN."""
    spacings = np.full((len(source.table.frame), 3), np.nan)
    for name, axes in (("slice_mm", [0]), ("pixel_mm", [1, 2])):
        if source.find(name) is not None:
            spacings[:, axes] = numbers_in(source, [name], "the spacing", settings)
            notes.append(Guess("It gives the spacing, where a mask's and its image's files don't.", name))
    if len(wrong := np.flatnonzero(((spacings <= 0) | np.isinf(spacings)).any(axis=1))):
        raise InputError(
            f"{source.table.origin}, {source.table.where(wrong[0])}, has no spacing above 0. Mend it."
        )
    return spacings
