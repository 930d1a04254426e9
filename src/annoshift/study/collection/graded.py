"""A collection of graded images: which files, whose, and with which grades."""

import logging
from pathlib import Path

import pandas as pd

from annoshift.read.images import paths
from annoshift.read.images.names import Entry, grade_named, split_named, subject_and_side
from annoshift.read.images.paths import PATH_COLUMNS, absolute, located
from annoshift.read.images.patients import dicom_patient
from annoshift.read.tables.files import open_table
from annoshift.read.tables.grid import RawTable
from annoshift.study.collection import columns, oai
from annoshift.study.collection.columns import find_column, warn_skipped
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, quote

_LAYOUT = (
    "Put the images in folders named for their grades (0, 1, 2, ..., inside train, val and test if you "
    "like), or set labels to a manifest or an OAI label file."
)
_GRADE_COLUMNS = ("grade", "kl", "kl_grade", "xrkl", "label")
_SUBJECT_COLUMNS = ("subject", "subject_id", "patient", "patient_id", "src_subject_id", "participant")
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
        if labels or root.suffix.lower() in {".zip", ".gz", ".tar", ".7z", *paths.SUFFIXES}:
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
        return _from_manifest(table, (labels.parent, root), grade_column)
    if not oai.is_label_file(table):
        raise InputError(
            f"{labels} has the columns {listing(table.frame.columns)}. A manifest needs a column path; "
            f"an OAI label file needs ID or src_subject_id, and side or hip."
        )
    return oai.match_images(table, root, _images(root), grade_column, visit, project)


def _from_manifest(table: RawTable, roots: tuple[Path, ...], grade_column: str | None) -> list[Entry]:
    """Its graded rows. Paths start from the first of `roots` under which its first image is found."""
    path_column = find_column(table, PATH_COLUMNS)
    subject_column = find_column(table, _SUBJECT_COLUMNS) or find_column(table, ["id"])
    if not subject_column:
        log.warning("%s has no subject column, so subjects are taken from the files' names.", table.origin)
    names = paths.path_texts(table.frame[path_column], table.origin)
    rows = zip(
        names,
        _one_spelling(columns.texts(table, subject_column)),
        columns.sides(table, find_column(table, ["side", "laterality"])),
        columns.grades(table, columns.grade_column_of(table, grade_column, _GRADE_COLUMNS)),
        columns.translated(table, find_column(table, ["split"]), split_named, "Write train, val or test."),
        strict=True,
    )
    root = next((root for name in filter(None, names) for root in roots if located(root, name)), roots[0])
    entries: dict[Path, Entry] = {}
    ungraded, absent = [], []
    for row, (name, subject, side, grade, split) in enumerate(rows):
        if not grade:
            ungraded.append(name or table.where(row))
        elif not name or (subject_column and not subject):
            lacking = subject_column if name else path_column
            raise InputError(f"In {table.origin}, {table.where(row)} has no {lacking}. Fill it in.")
        elif not (file := located(root, name)):
            absent.append(f"{quote(name)} ({table.where(row)})")
        else:
            named_subject, named_side = subject_and_side(file.stem)
            subject = subject or dicom_patient(file) or named_subject or name
            entry = Entry(str(file), subject, side or named_side, int(grade), split)
            if entries.setdefault(file, entry) != entry:
                raise InputError(
                    f"In {table.origin}, {table.where(row)} lists {quote(name)} again, with other values. "
                    f"Keep one of the rows."
                )
    if absent:
        raise InputError(
            f"{table.origin} lists images that aren't in {root}: {listing(absent, 5, quoted=False)}. "
            f"Give each path from the table's own folder."
        )
    if not entries:
        raise InputError(f"{table.origin} gives no image a grade. Fill the grades in, or set grade_column.")
    warn_skipped(ungraded, f"rows of {table.origin} with no grade")
    return list(entries.values())


def _one_spelling(subjects: list[str]) -> list[str]:
    """P01 and p01 are one person, who must not end up in two splits."""
    first: dict[str, str] = {}
    return [first.setdefault(subject.casefold(), subject) for subject in subjects]


def _from_folders(root: Path) -> list[Entry]:
    files = _images(root)
    root = paths.unwrapped(root, files)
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
            both = f"{owners[split, grade]} and {home}"
            raise InputError(f"{both} both name grade {grade}. Keep one, or merge them.")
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
    files = sorted(filter(paths.is_image, paths.walk(root)))
    if not files:
        raise InputError(f"{root} holds no PNG, JPEG, TIFF or DICOM images. {_LAYOUT}")
    return files
