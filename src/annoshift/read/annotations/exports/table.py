"""Any tool's readings as one kind of table: `case`, `rater`, `date`, `path`, `label`, and the file's own."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Notes
from annoshift.read import limits
from annoshift.read.annotations.shapes import NOTHING, Drawing, Shape
from annoshift.read.images.paths import case_names
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import count, name_key, printable, quote

_FOLDERS = ("", "images", "../images", "..")  # where tools put the images, from their export


@dataclass
class Entry:
    """One rater's reading of one case."""

    case: Any  # the tool's own name for it, which only counts where there is no image
    image: str = ""
    rater: Any = None
    date: Any = None
    size: tuple[int, int] | None = None  # the image's rows and columns
    shapes: list[Shape] = field(default_factory=list)
    fault: str = ""  # why its shapes can't be measured, to follow its name. Its labels still count
    marked: dict[str, list[str]] = field(default_factory=dict)  # the classes of its shapes or spans, by tool
    chosen: dict[str, list[str]] = field(default_factory=dict)  # the classes that were ticked, by question
    answers: dict[str, Any] = field(default_factory=dict)  # other answers, such as a rating
    fields: Mapping[str, Any] = field(default_factory=dict)  # what the file says of the case
    records: Mapping[str, Any] = field(default_factory=dict)  # what the tool keeps for itself

    def add(self, shape: Shape, column: str) -> None:
        self.shapes.append(shape)
        self.marked.setdefault(column, []).extend(shape.classes)


def scalars(record: Mapping[str, Any], *without: str) -> dict[str, Any]:
    """The fields that fit in a cell, and so no lists and no embedded images."""
    return {
        name: value
        for name, value in record.items()
        if name not in without
        and isinstance(value, str | int | float)
        and not (isinstance(value, str) and value.startswith("data:"))
    }


def left_out(path: Path, totals: Mapping[tuple[str, str], int]) -> Notes:
    """From the totals by noun and reason."""
    return [
        f"Left out {count(total, noun)} of {path} {why}." for (noun, why), total in totals.items() if total
    ]


def as_table(path: Path, entries: Sequence[Entry], notes: Notes) -> RawTable:
    if not entries:
        raise InputError(f"{path} has no finished annotations. Submit them in the tool, and export it again.")
    limits.check_shape(str(path), len(entries), 1)
    images = [own.image.replace("\\", "/") for own in entries]
    cases = case_names(images) if all(images) else [own.case for own in entries]
    found = {image: _found(path.parent, image) for image in set(images) if image}
    standard = {
        "case": cases,
        "rater": [own.rater for own in entries],
        "date": [own.date for own in entries],
        "path": [found.get(image) for image in images],
    }
    labels = _labels(entries)
    for name in sorted({name for own in entries for name in own.chosen}):
        if unticked := labels[name].count(None):
            notes.append(
                f"In {count(unticked, 'reading')} of {path}, nothing is ticked for {quote(name)}, so that "
                "label is blank. With --blank negative, a blank means no finding."
            )
    columns = {name: own for name, own in standard.items() if any(cell is not None for cell in own)}
    aside: dict[str, str] = {}
    for group, prefix, holding in (
        (labels, "label", "what the raters said"),
        (_columns([own.fields for own in entries]), "data", ""),
        (_columns([own.records for own in entries]), "tool", "the tool's own records"),
    ):
        taken = set(map(name_key, columns))
        for name, cells in group.items():
            name = f"{prefix}.{name}" if name_key(name) in taken else name
            columns[name] = cells
            aside |= {name: holding} if holding else {}
    limits.check_shape(str(path), len(entries), len(columns))
    drawings = np.empty(len(entries), object)
    for row, (own, case) in enumerate(zip(entries, cases, strict=True)):
        by = "" if own.rater is None else f" by {quote(own.rater)}"
        origin = f"{path}, case {quote(printable(str(case)))}{by},"
        drawings[row] = Drawing(origin, own.shapes, own.size, own.fault)
    return RawTable(str(path), pd.DataFrame(columns), notes=notes, drawings=drawings, aside=aside)


def _columns(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    limits.check_shape("The export", len(records), len(names))
    return {name: [record.get(name) for record in records] for name in names}


def _labels(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """A column for each question or tool, and `label`, which lists the classes of them all.

    Drawing nothing is an answer. So is ticking nothing, unless the question takes one of several choices.
    """
    lists = {
        name: [own or [] for own in cells] for name, cells in _columns([e.marked for e in entries]).items()
    }
    for name, cells in _columns([own.chosen for own in entries]).items():
        ticked = [own for own in cells if own]
        one_of_several = all(len(own) == 1 for own in ticked) and len({own[0] for own in ticked}) > 1
        lists[name] = [own or (None if one_of_several else []) for own in cells]
    answers = _columns([own.answers for own in entries])
    if "label" not in {*lists, *answers} and lists:
        rows = [[own for own in row if own is not None] for row in zip(*lists.values(), strict=True)]
        lists["label"] = [[name for own in row for name in own] if row else None for row in rows]
    elif "label" not in {*lists, *answers} and len(answers) == 1:
        answers["label"] = next(iter(answers.values()))
    listed = {name: list(map(_listed, cells)) for name, cells in lists.items()}
    return listed | answers


def _listed(classes: list[str] | None) -> str | None:
    return None if classes is None else "|".join(sorted(set(classes) - {NOTHING})) or NOTHING


def _found(home: Path, image: str) -> str:
    """The image's path from the export's folder, if it lies in one of the usual places."""
    places = (
        PurePosixPath(folder, name) for name in (image, PurePosixPath(image).name) for folder in _FOLDERS
    )
    return next((str(place) for place in places if os.path.isfile(home / place)), image)  # noqa: PTH113 (never raises)
