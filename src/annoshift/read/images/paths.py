"""Finding image files: under a folder, or from the paths in a table."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pandas as pd

from annoshift.read.images import nifti
from annoshift.read.images.names import grade_named, split_named
from annoshift.read.tables.cells import as_text
from annoshift.util.errors import InputError
from annoshift.util.words import natural

PATH_COLUMNS = (
    "path",
    "file",
    "filename",
    "file_name",
    "filepath",
    "file_path",
    "image",
    "image_path",
    "image_index",
)
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".dcm", ".dicom", ".ima"}
# Listed too, so that reading them gives their names: skipping them would lose cases silently.
_REFUSED = {".gif", ".webp", ".jp2", ".heic", ".pgm", ".mha", ".mhd", ".nrrd"}


def absolute(path: str | Path) -> Path:
    """Links are kept, since names carry meaning, and DVC's cache links to files named by their hash."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, but not in circles, and passes over hidden files and what operating systems leave."""
    if (real := folder.resolve()) in above:
        return
    try:
        children = [
            (child, child.is_dir())
            for child in folder.iterdir()
            if not child.name.startswith((".", "__MACOSX", "@eaDir"))
        ]
    except OSError as error:
        raise InputError(f"{folder} can't be listed: {error.strerror}. Check its rights.") from None
    for child, is_folder in children:
        yield from walk(child, above | {real}) if is_folder else [child]


def named_as_image(name: str) -> bool:
    return name.lower().endswith((*SUFFIXES, *nifti.SUFFIXES, *_REFUSED))


def stem(name: str) -> str:
    """A file's name without its folders and its suffix. The end of a DICOM UID is no suffix."""
    file = PurePosixPath(name[:-3] if name.lower().endswith(".nii.gz") else name)
    return file.stem if file.suffix[1:].isalpha() else file.name


def case_names(paths: Sequence[str]) -> list[str]:
    """Images' names without folders or suffixes, which differ between tools, unless two would be alike."""
    stems = {path: stem(path) for path in set(paths)}
    return [stems[path] for path in paths] if len(set(stems.values())) == len(stems) else list(paths)


def images_in(folder: Path) -> list[Path]:
    """Those that lie directly in it, with 2 before 10."""
    with suppress(OSError):
        files = (file for file in folder.iterdir() if not file.name.startswith(".") and is_image(file))
        return sorted(files, key=lambda file: natural(file.name))
    return []


def is_image(path: Path) -> bool:
    """By its suffix. DICOM files, the OAI's among them, often have none."""
    if named_as_image(path.name):
        return True
    if path.suffix[1:].isalpha() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR"


def unwrapped(root: Path, files: Sequence[Path]) -> Path:
    """An unpacked archive wraps the images' folders in one of its own."""
    while len(tops := {file.parts[len(root.parts)] for file in files}) == 1:
        top = tops.pop()
        if grade_named(top) is not None or split_named(top) or not (root / top).is_dir():
            break
        root /= top
    return root


def path_texts(column: pd.Series, origin: str) -> list[str]:
    """A column of paths, with forward slashes, and "" where one is missing."""
    return [(name or "").replace("\\", "/") for name in as_text(column, origin).to_pylist()]


def located(root: Path, name: str, *, or_folder: bool = False) -> Path | None:
    """macOS stores an accent apart from its letter, while a table usually has them joined."""
    exists = os.path.exists if or_folder and name.strip("./") else os.path.isfile
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    paths = (
        os.path.normpath(root / os.fsdecode(spelling.encode(errors="surrogateescape")))
        for spelling in spellings
    )
    return next((Path(path) for path in paths if exists(path)), None)
