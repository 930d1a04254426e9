"""Whose each image is, where no column was named for that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.images import dicom
from annoshift.read.images.names import subject_and_side
from annoshift.read.images.pixels import Unreadable, opened
from annoshift.read.infer.screening import names_patient
from annoshift.read.sources import Source
from annoshift.read.tables.cells import as_keys
from annoshift.util.errors import InputError
from annoshift.util.private import private
from annoshift.util.words import name_key, quote, typed

_MOST_IMAGES = 20  # of one patient on average, past which a guess from file names is more likely a batch
_FEWEST_FOLDERS = 20  # from which they are more likely patients' than batches' or classes'
_NUMBERED = re.compile(r"(?<![^\W_])(patient|subject|subj|sub|person|participant)[ _-]?\d+", re.I)
_NARROW = "If a patient can have several images, the intervals are too narrow"
_HOW = "name patients with --patient-pattern, or with a manifest and --group"


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"--patient-pattern {typed(pattern)} is no regular expression ({error}). For names such as "
            r"p17_left.png, give '(p\d+)_'."
        ) from None


def dicom_patient(path: Path) -> str:
    """The PatientID of a DICOM file, unless it is a placeholder. "" for any other file."""
    with suppress(Unreadable), opened(path) as file:
        patient = str(dicom.header(file).get("PatientID") or "") if dicom.is_dicom(file) else ""
        return "" if dicom.is_placeholder(patient) else patient
    return ""


def by_pattern(source: Source, pattern: re.Pattern[str]) -> list[str | None]:
    """The group named `patient`, or the first, or the whole match. With a slash, it may match folders too."""
    found = []
    for name in source.given["name"]:
        file = PurePosixPath(name)
        texts = (name,) if "/" in pattern.pattern.replace("[^/]", "") else (file.name, file.stem)
        match = next(filter(None, map(pattern.search, texts)), None)
        found.append((match and match[pattern.groupindex.get("patient", min(pattern.groups, 1))]) or None)
    if len(set(found) - {None}) < min(2, len(found)):
        raise InputError(
            f"--patient-pattern {typed(pattern.pattern)} finds {'only one' if any(found) else 'no'} patient "
            f"in the names of {source.name}'s images, such as {quote(source.given['name'].iloc[0])}. Give a "
            "regular expression whose first group matches the patient."
        )
    return found


def evident(
    source: Source, settings: Settings, in_dicom: Sequence[str], notes: Notes
) -> list[str | None] | None:
    """From a manifest's column of patients, from DICOM, or from the names of files and folders."""
    unused = (
        settings.label,
        settings.label_b,
        settings.domain,
        settings.score,
        settings.standard_column,
        *settings.ignore,
    )
    for at, name in enumerate(source.names):
        if names_patient(name) and at not in source.positions(unused):
            patients = list(as_keys(source.table.frame.iloc[:, at], source.table.origin))
            if len(set(patients) - {None}) > 2:
                notes.append(f"Patients are taken from column {quote(name)}. To use another, give --group.")
                notes.append(Guess("It names the patients.", name, "--group"))
                return patients
    patients = [None if dicom.is_placeholder(patient) else patient for patient in in_dicom]
    if len(set(patients) - {None}) > 1:
        return patients
    names = list(source.given["name"])
    if patients := next(_in_names(source, names), []):
        row = next(row for row, patient in enumerate(patients) if patient)
        taken = f"Patients of {source.name} are taken from the names of files or folders"
        example = f"{taken}, such as {quote(PurePath(str(patients[row])).name)} from {quote(names[row])}"
        notes.append(
            private(taken, example, shown=settings.show_patients)
            + ". If that is wrong, give --patient-pattern."
        )
        return patients
    if any(in_dicom) and len(in_dicom) > 1:
        notes.append(f"The DICOM PatientID doesn't tell {source.name}'s patients apart. {_NARROW}: {_HOW}.")
    else:
        notes.append(f"Images with no patient named count as one patient each. {_NARROW}: {_HOW}.")
    return None


def _in_names(source: Source, names: Sequence[str]) -> Iterator[list[str | None]]:
    """Each way in which the names give patients, the plainest first."""
    subjects = (subject_and_side(PurePosixPath(name).stem)[0] for name in names)
    patients = [subject if any(map(str.isdigit, subject)) else None for subject in subjects]
    if len(names) < 2 * sum(map(bool, patients)) <= 2 * _MOST_IMAGES * (len(set(patients) - {None}) - 1):
        yield patients  # a number with a side, as in 9001695L.png
    numbered = [(found := _NUMBERED.search(name)) and name_key(found[0]) for name in names]
    if all(numbered) and 2 < len(set(numbered)) < len(names):
        yield numbered  # as in patient17_slice3.png
    # The outermost folders that are many. Each goes by its whole path, since folders are often numbered anew.
    labels = set(source.given["label"]) if source.is_folder else set()
    paths = [PurePath(path).parts for path in source.given["path"]]
    for depth in range(1, min(map(len, paths))):
        if len({parts[depth - 1] for parts in paths} - labels) >= _FEWEST_FOLDERS:
            folders: list[str | None] = [str(PurePath(*parts[:depth])) for parts in paths]
            distinct = len(set(folders))
            if distinct < len(paths) and (source.is_folder or len(paths) <= _MOST_IMAGES * distinct):
                yield folders
            return
