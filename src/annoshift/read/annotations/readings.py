"""A manifest of masks, a table of boxes or a tool's export, as readings whose outlines load on demand."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.annotations import columns
from annoshift.read.annotations.grids import image_grid
from annoshift.read.annotations.loaders import loader
from annoshift.read.annotations.outline import Outline
from annoshift.read.images.paths import PATH_COLUMNS, absolute, case_names, located, path_texts
from annoshift.read.infer.cases import CASE_NAME
from annoshift.read.infer.patients import note_patients
from annoshift.read.infer.roles import keys_in
from annoshift.read.infer.screening import names_rater, spoken
from annoshift.read.sources import Source, divisions
from annoshift.read.tables.files import open_export
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import count, listing, name_key, quote

_MODULES = ("PIL", "highdicom", "nibabel", "pycocotools", "pydicom", "shapely")
_SLICE = re.compile(r"(slice|frame)( (id|idx|index|no|number))?|instance number|z")


@dataclass(frozen=True, eq=False)
class Readings:
    """A row for each reading, which is one rater's outline of one case."""

    source: Source  # the first row of each, for the table's other columns
    ids: NDArray[Any]
    named: bool  # False where the ids are only row numbers
    raters: NDArray[Any] | None
    patients: NDArray[Any]
    images: list[str | None]
    outlines: list[Callable[[], Outline]]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def readers(self) -> list[str]:
        """Who drew each, for messages: its rater, or else its domain."""
        return [
            rater or self.source.name for rater in ([""] * len(self) if self.raters is None else self.raters)
        ]

    def take(self, rows: Ints) -> Readings:
        raters = None if self.raters is None else self.raters[rows]
        images, outlines = [self.images[row] for row in rows], [self.outlines[row] for row in rows]
        source = self.source.take(rows)
        return Readings(source, self.ids[rows], self.named, raters, self.patients[rows], images, outlines)


def holds_outlines(item: object) -> bool:
    """Whether it is the path of a tool's export in which something was drawn."""
    table = open_export(Path(item).expanduser()) if isinstance(item, str | os.PathLike) else None
    return (
        table is not None
        and table.drawings is not None
        and any(own.fault or any(shape.box or shape.region for shape in own.shapes) for own in table.drawings)
    )


def read_outlines(source: Source, settings: Settings, notes: Notes, rater: str | None = None) -> Readings:
    """The outlines that --masks or --boxes names, or an export's. `rater` is the column of --rater."""
    _check_flags(source, settings)
    require_extra("outlines", *_MODULES)
    source = _without_unread(source, settings, notes)
    source, raters = _raters(source, rater, settings, notes)
    listed = _image_names(source, settings)
    ids, named = _ids(source, listed, settings, notes)
    by_rater = np.zeros(len(ids), np.intp) if raters is None else pd.factorize(raters)[0]
    reading = pd.factorize(pd.factorize(ids)[0] * (by_rater.max() + 1) + by_rater)[0]
    rows = np.split(np.argsort(reading, kind="stable"), np.cumsum(np.bincount(reading))[:-1])
    first = np.array([own[0] for own in rows])
    if len(first) > limits.MAX_IMAGES:
        raise InputError(
            f"{source.table.origin} is past the limit of {limits.MAX_IMAGES:,} outlines. Use a sample."
        )
    _check_one_image(source, listed, first[reading])
    load = loader(source, by_rater, settings, notes)
    images = _images(source, [listed[row] for row in first], notes)
    spacings, grid_of = columns.spacings_in(source, settings, notes), cache(image_grid)

    def outline(rows: Ints, image: str | None) -> Outline:
        grid = grid_of(image) if image else None
        own = _with_spacing(load(rows, grid), spacings[rows[0]])
        return own.remarked("the image couldn't be read, to check its size") if image and not grid else own

    firsts = source.take(first)
    patients = _patients(firsts, ids[first], named, settings, notes)
    outlines: list[Callable[[], Outline]] = [partial(outline, *own) for own in zip(rows, images, strict=True)]
    return Readings(
        firsts, ids[first], named, None if raters is None else raters[first], patients, images, outlines
    )


def _check_flags(source: Source, settings: Settings) -> None:
    origin = source.table.origin
    if source.is_folder:
        raise InputError(
            f"{origin} is a folder. Give a manifest: a table with a column of mask files, for --masks."
        )
    if settings.masks and settings.boxes:
        raise InputError("--masks and --boxes both name the outlines. Give only one.")
    if source.table.drawings is not None:
        if settings.label and name_key(settings.label) != "label":
            raise InputError(f"The shapes in {origin} have classes of their own. Leave out --label.")
    elif not (settings.masks or settings.boxes):
        raise InputError(
            f"Name the outlines in {origin} with --masks or --boxes. Its columns are "
            f"{listing(source.names, 20)}."
        )
    elif settings.masks and settings.label:
        raise InputError(
            "--masks stands in place of --label. Leave that out; --positive picks a mask's class."
        )


def _without_unread(source: Source, settings: Settings, notes: Notes) -> Source:
    """A blank in the column of masks may be a miss, or a case that the rater never saw."""
    if not settings.masks or source.table.drawings is not None:
        return source
    blank, where = (
        np.equal(columns.masks_in(source, settings), ""),
        f"Column {quote(settings.masks)} of {source.table.origin}",
    )
    if blank.all():
        raise InputError(f"{where} has no masks for {source.name}. Check --masks.")
    if blank.any() and not settings.blank:
        raise InputError(
            f"{where} is blank in {source.table.where(int(blank.argmax()))}. If the rater found nothing "
            "there, give --blank negative. If the case wasn't read, give --blank drop."
        )
    if not blank.any() or settings.blank == "negative":
        return source
    notes.append(f"Left out {count(int(blank.sum()), 'row')} of {source.name} with no mask.")
    return source.take(np.flatnonzero(~blank))


def _raters(
    source: Source, column: str | None, settings: Settings, notes: Notes
) -> tuple[Source, NDArray[Any] | None]:
    """The rows that have a rater, and each one's. Even without --rater, two raters' boxes stay apart."""
    if column:
        codes, names = divisions(source, column, "--rater", settings, notes)
        if not names:
            raise InputError(
                f"Column {quote(column)} of {source.table.origin} names no raters. Check --rater."
            )
        return source.take(np.flatnonzero(codes >= 0)), np.array(names, object)[codes[codes >= 0]]
    taken = source.positions((settings.domain, settings.id, settings.label, settings.masks))
    for name in (name for at, name in enumerate(source.names) if at not in taken):
        if names_rater(name):
            codes, names = divisions(source, name, "--rater", settings, [])
            if len(names) > 1:
                notes.append(Guess("It names the raters, whose outlines of a case are kept apart.", name))
                return source, np.array([*names, ""], object)[codes]
    return source, None


def _image_names(source: Source, settings: Settings) -> list[str]:
    """Each row's image as the table lists it, or ""."""
    taken = source.positions((settings.masks, *settings.ignore))
    for at in map(source.find, PATH_COLUMNS):
        if at is not None and at not in taken:
            return path_texts(source.table.frame.iloc[:, at], source.table.origin)
    return [""] * len(source.table.frame)


def _ids(source: Source, images: list[str], settings: Settings, notes: Notes) -> tuple[NDArray[Any], bool]:
    """Each row's case: by --id, or else by the image or a column such as `image_id`, whichever has most."""
    origin, taken = source.table.origin, source.positions((settings.masks, settings.domain, settings.label))
    names = [
        name for at, name in enumerate(source.names) if at not in taken and CASE_NAME.fullmatch(spoken(name))
    ]
    names = [name for name in names if not source.positions([name]) & source.positions(PATH_COLUMNS)]
    options = {
        name: keys_in(source.column(name, "--id"), origin, settings.missing_in(name))
        for name in ([settings.id] if settings.id else names)
    }
    if not settings.id and all(images):
        options[""] = keys_in(pd.Series(case_names(images)), origin)
    if not options and settings.boxes:
        raise InputError(f"Name the column of {origin} that says which image a box is on, with --id.")
    if not options:
        return np.array([source.table.where(row) for row in range(len(images))], object), False
    name = max(options, key=lambda name: len(set(options[name])))
    if (blank := pd.isna(options[name])).any():
        place = source.table.where(int(blank.argmax()))
        raise InputError(f"Column {quote(name)} of {origin} has no id in {place}. Add one.")
    if not settings.id and source.table.drawings is None:
        notes.append(Guess(f"{'It' if name else 'The image'} names the case.", name or None, "--id"))
    return options[name], True


def _check_one_image(source: Source, images: list[str], first: Ints) -> None:
    """A reading's rows must be of one picture. `first` has, for each row, its reading's first."""
    slices = [
        source.column(name, "--id").astype(str) for name in source.names if _SLICE.fullmatch(spoken(name))
    ]
    for values in map(np.asarray, (images, *slices)):
        if len(other := np.flatnonzero(pd.factorize(values)[0] != pd.factorize(values)[0][first])):
            rows = " and ".join(source.table.where(int(row)) for row in (first[other[0]], other[0]))
            raise InputError(
                f"In {source.table.origin}, {rows} are one rater's and one case's, but of different "
                "images or slices. Give --id a column that names one image, and --group the patient's."
            )


def _images(source: Source, names: list[str], notes: Notes) -> list[str | None]:
    home = absolute(source.home)
    found = {name: located(home, name, or_folder=True) for name in set(names) if name}
    if 0 < (lost := sum(path is None for path in found.values())) < len(found):
        notes.append(
            f"Of the images of {source.name}, {lost:,} weren't found, so no outline was checked against them."
        )
    return [str(path) if (path := found.get(name)) else None for name in names]


def _patients(
    source: Source, ids: NDArray[Any], named: bool, settings: Settings, notes: Notes
) -> NDArray[Any]:
    """A case that names none is a patient of its own."""
    own = ids if named else np.array([f"{source.name}\t{row}" for row in ids], object)
    if not (name := settings.group or source.patients):
        return own
    patients = keys_in(source.column(name, "--group"), source.table.origin, settings.missing_in(name))
    patients = np.where(pd.isna(patients), own, patients)
    if not settings.group and len(set(patients)) < len(set(own)):
        note_patients(name, notes)
    return patients


def _with_spacing(outline: Outline, spacing: Floats) -> Outline:
    spacing = spacing[-outline.axes :]
    if outline.grid.spacing or outline.grid.relative or np.isnan(spacing).any():
        return outline
    return replace(outline, grid=replace(outline.grid, spacing=tuple(spacing.tolist())))
