"""Which domains are images: folders, and tables with a column of image files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.images.paths import (
    PATH_COLUMNS,
    absolute,
    images_in,
    is_image,
    located,
    named_as_image,
    path_texts,
)
from annoshift.read.infer.screening import names_identifier, spoken
from annoshift.read.sources import Source
from annoshift.read.tables.cells import holds_numbers
from annoshift.util.errors import InputError
from annoshift.util.words import listing, name_key, printable, quote

_PROBES = 50  # rows that are looked up to tell whether a column names image files
# What manifests say about an image, and from which no one would judge severity.
_DESCRIPTIONS = {
    *("side", "laterality", "view", "projection", "position", "split", "set", "subset", "fold", "visit"),
    *("age", "sex", "gender", "modality", "scanner", "manufacturer", "device", "site", "hospital"),
    *("format", "bits", "reader", "grader", "frontal", "lateral", "ap", "pa", "follow", "up", "patient"),
    *("approx", "number", "rows", "columns", "pixel", "spacing", "series", "study", "image", "original"),
}
_SIZES = {"width", "height", "x", "y"}  # of the image, where a name says so; else they may be measurements
_FEW = 10  # values, up to which a column may be a grade


def path_column(source: Source, settings: Settings) -> str | None:
    """The name of the column that lists image files or folders of slices, of which at least some exist."""
    ignored = {name_key(name) for name in settings.ignore}
    for name, probes in _candidates(source).items():
        found = filter(None, (located(source.home, probe, or_folder=True) for probe in probes))
        if name_key(name) not in ignored and any(is_image(path) or images_in(path) for path in found):
            return name
    return None


def with_paths(source: Source, settings: Settings) -> Source:
    """The source with each image's `path` and `name` as roles, and no inputs of its own."""
    if len(source.table.frame) > limits.MAX_IMAGES:
        raise InputError(
            f"{source.table.origin} has more images than the limit of {limits.MAX_IMAGES:,}. Use a sample."
        )
    if not source.is_folder:
        column = path_column(source, settings)
        if column is None:
            raise InputError(
                absent_images([source])
                or f"{source.table.origin} has no path column, so it can't be compared as images. Give image "
                "folders or manifests for every domain, or tables and no flag that is meant for images."
            )
        names = path_texts(source.column(column, "the images"), source.table.origin)
        home = absolute(source.home)
        paths = [
            str(located(home, name, or_folder=True) or home / (printable(name) or "?")) for name in names
        ]
        source = source.having(name=[printable(name) for name in names], path=paths)
    return replace(source, inputs=())


def absent_images(sources: Sequence[Source], shown: Callable[[str], str] = str) -> str | None:
    """What to say of the first table that names image files of which none is found."""
    for source in sources:
        for probes in _candidates(source).values():
            named = list(filter(named_as_image, probes))
            if named and not any(located(source.home, name) for name in named):
                return (
                    f"{source.table.origin} lists images, such as {quote(shown(named[0]))}, that aren't in "
                    f"{absolute(source.home)}. Give each path from that folder, or in full."
                )
    return None


def split_inputs(
    source: Source, inputs: pd.DataFrame, case_mix: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Of the columns that do more than describe an image or its patient: the measurements, and the findings.

    Words, and numbers with few values, may be other findings by the same graders. As inputs they would carry
    those graders' habits into the score, and so hide a gap or make one. Beside measurements, only columns of
    0, 1 and −1 are taken for findings.
    """
    aside = {*case_mix, *_candidates(source), *filter(names_identifier, inputs.columns)}
    rest = [name for name in inputs.columns if name not in aside and not _describes(name)]
    few = min(_FEW, len(inputs) // 2)
    measured = [name for name in rest if holds_numbers(inputs[name].dtype) and inputs[name].nunique() > few]
    findings = [name for name in rest if not measured or set(inputs[name].dropna().unique()) <= {-1, 0, 1}]
    return measured, findings


def _describes(name: str) -> bool:
    words = set(spoken(name).split())
    of_image = "image" in words or name.endswith("]")  # ChestX-ray14 has `OriginalImage[Width,Height]`
    return words - _DESCRIPTIONS <= (_SIZES if of_image else set())


def lists_images(source: Source) -> bool:
    """Whether it names image files, be they there or not."""
    return any(named_as_image(probe) for probes in _candidates(source).values() for probe in probes)


def check_flags(sources: Sequence[Source], settings: Settings) -> None:
    folders = [source.table.origin for source in sources if source.is_folder]
    if settings.group and settings.patient_pattern and not folders:
        raise InputError("--group and --patient-pattern both name the patients. Give only one.")
    flags = {"--score": settings.score, "--case-mix": settings.case_mix, "--features": settings.features}
    if len(folders) == len(sources):
        flags |= {"--group": settings.group, "--id": settings.id}
    if folders and (given := [flag for flag, value in flags.items() if value]):
        raise InputError(
            f"{folders[0]} is a folder, so it has no column for {listing(given, quoted=False)}. Give a "
            "manifest: a table with a path column. Patients can also be named with --patient-pattern."
        )


def _candidates(source: Source) -> dict[str, list[str]]:
    """Some cells of each column that might hold paths: by its name, or as a `Domain`'s only one."""
    names = PATH_COLUMNS if source.inputs is None else source.inputs if len(source.inputs) == 1 else ()
    found = {}
    for at in (at for at in map(source.find, names) if at is not None):
        column = source.table.frame.iloc[:, at].dropna()
        if not holds_numbers(column.dtype):
            cells = column.iloc[:: max(1, len(column) // _PROBES)]
            found[source.names[at]] = [str(cell)[:4096].strip().replace("\\", "/") for cell in cells]
    return found
