"""Which domains are images: folders, and tables with a column of image files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.images.paths import PATH_COLUMNS, SUFFIXES, absolute, is_image, located, path_texts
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
    *("format", "bits", "reader", "grader"),
}


def path_column(source: Source, settings: Settings) -> str | None:
    """The name of the column that lists image files, of which at least some exist."""
    ignored = {name_key(name) for name in settings.ignore}
    for name, probes in _candidates(source).items():
        files = (located(source.home, probe) for probe in probes)
        if name_key(name) not in ignored and any(file and is_image(file) for file in files):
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
                absent_images(source)
                or f"{source.table.origin} has no path column, so it can't be compared as images. Give image "
                "folders or manifests for every domain, or tables and no flag that is meant for images."
            )
        names = path_texts(source.column(column, "the images"), source.table.origin)
        home = absolute(source.home)
        paths = [str(located(home, name) or home / printable(name)) for name in names]
        source = source.having(name=[printable(name) for name in names], path=paths)
    return replace(source, inputs=())


def absent_images(*sources: Source) -> str | None:
    """What to say of the first table that names image files of which none is found."""
    for source in sources:
        for probes in _candidates(source).values():
            named = [name for name in probes if Path(name).suffix.lower() in SUFFIXES]
            if named and not any(located(source.home, name) for name in named):
                return (
                    f"{source.table.origin} lists images, such as {quote(named[0])}, that aren't in "
                    f"{absolute(source.home)}. Give each path from that folder, or in full."
                )
    return None


def measurements(source: Source, columns: Sequence[str], case_mix: Sequence[str]) -> list[str]:
    """The input columns that do more than describe an image or its patient."""
    aside = {*case_mix, *_candidates(source), *filter(names_identifier, columns)}
    return [n for n in columns if n not in aside and not set(spoken(n).split()) <= _DESCRIPTIONS]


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
