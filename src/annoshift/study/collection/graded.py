"""A collection of graded images: which files, whose, and with which grades."""

from __future__ import annotations

import logging
from pathlib import Path

import pandas as pd

from annoshift.read.images.names import Entry, grade_named, split_named, subject_and_side
from annoshift.read.images.paths import PATH_COLUMNS, SUFFIXES, absolute, is_image, unwrapped, walk
from annoshift.read.images.patients import dicom_patient
from annoshift.read.tables.files import open_table
from annoshift.study.collection import oai
from annoshift.study.collection.columns import find_column, warn_skipped
from annoshift.study.collection.manifest import read_manifest
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing

_LAYOUT = (
    "Put the images in folders named for their grades (0, 1, 2, ..., inside train, val and test if you "
    "like), or set labels to a manifest or an OAI label file."
)
log = logging.getLogger(__name__)


def read_collection(
    folder: str | Path,
    *,
    labels: str | Path | None = None,
    grade_column: str | None = None,
    visit: str | None = None,
    project: str | int | None = None,
) -> pd.DataFrame:
    """A row for each graded image, sorted by path: `path`, `subject`, `side`, `grade` and `split`.

    Grades come from `labels`, a manifest or an OAI label file, or else from the names of the sub-folders.
    `folder` may itself be a manifest. `side` (L, R) and `split` (train, val, test) are "" where unknown.
    `visit` and `project` choose among an OAI file's readings. What is skipped is logged as a warning.
    """
    root = absolute(folder)
    if not root.exists():
        raise InputError(f"{root} doesn't exist. Give a folder of images.")
    if not root.is_dir():
        if labels or root.suffix.lower() in {".zip", ".gz", ".tar", ".7z", *SUFFIXES}:
            raise InputError(f"{root} is a file. Give a folder of images, unpacked.")
        root, labels = root.parent, root
    if labels:
        entries = _labelled(root, absolute(labels), grade_column, visit, str(project) if project else None)
    else:
        _refuse_unused("there is no label file", grade_column=grade_column, visit=visit, project=project)
        entries = _from_folders(root)
    return pd.DataFrame(sorted(entries, key=lambda entry: Path(entry.path).as_posix()))


def _refuse_unused(why: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"{given[0]} is set, but {why}. Leave {given[0]} out, or correct labels.")


def _labelled(
    root: Path, labels: Path, grade_column: str | None, visit: str | None, project: str | None
) -> list[Entry]:
    table = open_table(labels, wanted=(*PATH_COLUMNS, *oai.ID_COLUMNS, *oai.SIDE_COLUMNS))
    for note in (note for note in table.notes if isinstance(note, str)):
        log.warning("%s", note)
    if find_column(table, PATH_COLUMNS):
        _refuse_unused(f"{labels} is a manifest, not an OAI label file", visit=visit, project=project)
        return read_manifest(table, (labels.parent, root), grade_column)
    if not oai.is_label_file(table):
        raise InputError(
            f"{labels} has the columns {listing(table.frame.columns)}. A manifest needs a column path; "
            f"an OAI label file needs ID or src_subject_id, and side or hip."
        )
    return oai.match_images(
        table, root, _images(root), grade_column=grade_column, visit=visit, project=project
    )


def _from_folders(root: Path) -> list[Entry]:
    files = _images(root)
    root = unwrapped(root, files)
    entries, stray, nameless = [], [], []
    owners: dict[tuple[str, int], Path] = {}
    for file in files:
        *folders, _ = file.relative_to(root).parts
        split = (split_named(folders[0]) if folders else None) or ""
        depth = 2 if split else 1
        grade = grade_named(folders[depth - 1]) if len(folders) >= depth else None
        if grade is None:
            stray.append(file.relative_to(root).as_posix())
            continue
        home = root.joinpath(*folders[:depth])
        if owners.setdefault((split, grade), home) != home:
            raise InputError(
                f"{owners[split, grade]} and {home} both name grade {grade}. Keep one, or merge them."
            )
        subject, side = _subject(file, home)
        if not subject:
            subject = file.relative_to(root).as_posix()
            nameless.append(subject)
        entries.append(Entry(str(file), subject, side, grade, split))
    if not entries:
        raise InputError(f"{root} has images, such as {stray[0]}, but no grades for them. {_LAYOUT}")
    warn_skipped(stray, f"images of {root} that are in no grade's folder")
    if nameless:
        log.warning(
            "No subject is named by %s of %s, such as %s, so each counts as a person of its own. If people "
            "have several images, give a manifest with a subject column, or they may be in two splits.",
            count(len(nameless), "image"),
            root,
            nameless[0],
        )
    return entries


def _subject(file: Path, grade_folder: Path) -> tuple[str, str]:
    """Subject and side. The subject is DICOM's, or the file name's, or else a folder within the grade's."""
    *folders, _ = file.relative_to(grade_folder).parts
    subject, side = subject_and_side(file.stem)
    if folders and not any(map(str.isdigit, subject)):
        subject = folders[0]
    return dicom_patient(file) or subject, side


def _images(root: Path) -> list[Path]:
    files = sorted(filter(is_image, walk(root)))
    if not files:
        raise InputError(f"{root} holds no PNG, JPEG, TIFF or DICOM images. {_LAYOUT}")
    return files
