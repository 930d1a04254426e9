"""The Osteoarthritis Initiative's label files, matched to images by the id, side and visit in their names.

The formats are those that public code reads: `kxr_sq_bu00.txt`, `hxr_sq00.txt` and the NDA's
`oai_kxrsemiquant01.txt` and `oai_hxrsemiquant01.txt`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annoshift.read.images.names import Entry, oai_joint, split_named
from annoshift.read.tables.grid import RawTable
from annoshift.study.collection import columns
from annoshift.study.collection.columns import code, find_column, grade_column_of, texts, warn_skipped
from annoshift.util.errors import InputError
from annoshift.util.words import listing, name_key, quote

ID_COLUMNS = ("src_subject_id", "id")
SIDE_COLUMNS = ("side", "hip")
_VISIT_PREFIX = re.compile(r"v(\d\d)(.+)")

_Joint = tuple[str, str]  # subject, side
_Reading = tuple[str, str]  # reading project, grade


def is_label_file(table: RawTable) -> bool:
    return bool(find_column(table, ID_COLUMNS) and find_column(table, SIDE_COLUMNS))


def match_images(
    table: RawTable,
    folder: Path,
    files: Sequence[Path],
    grade_column: str | None,
    visit: str | None,
    project: str | None,
) -> list[Entry]:
    """The images under `folder` that the table grades.

    `project` lists reading projects, such as "15,37": a joint takes its grade from the first that read it.
    """
    named = {file: oai_joint(file.relative_to(folder)) for file in files}
    if nameless := [file for file, (subject, side, _) in named.items() if not (subject and side)]:
        if len(nameless) == len(files):
            raise InputError(
                f"No image in {folder} has an OAI id and a side in its name, as 9001695L.png or "
                f"9001695/right.png do. Rename them, or give a manifest with a path column."
            )
        warn_skipped([file.name for file in nameless], "images whose names lack an OAI id or a side")
    chosen, readings = _readings(table, grade_column, visit, {when for _, _, when in named.values()})
    preferred = _projects(table, project, readings)
    entries: dict[_Joint, Entry] = {}
    ungraded, other_visit = [], []
    for file, (subject, side, when) in named.items():
        if not (subject and side):
            continue
        if when and chosen and when != chosen:
            other_visit.append(file.name)
        elif (grade := _grade(table, (subject, side), readings.get((subject, side), []), preferred)) is None:
            ungraded.append(file.name)
        elif (subject, side) in entries:
            raise InputError(
                f"{entries[subject, side].path} and {file} both match subject {subject}, side {side} in "
                f"{table.origin}. Keep one, or put each image's visit, such as V00, in its name."
            )
        else:
            split = next(filter(None, map(split_named, file.relative_to(folder).parent.parts)), "")
            entries[subject, side] = Entry(str(file), subject, side, grade, split)
    if not entries:
        raise InputError(
            f"{table.origin} grades none of the images in {folder}{f' at visit {chosen}' if chosen else ''}. "
            f"Check that it is the file for these subjects and this visit."
        )
    warn_skipped(other_visit, f"images of other visits than {chosen}")
    warn_skipped(ungraded, f"images with no grade in {table.origin}")
    return list(entries.values())


def _readings(
    table: RawTable, grade_column: str | None, visit: str | None, pictured: set[str]
) -> tuple[str, dict[_Joint, list[_Reading]]]:
    """The visit that is meant ("" if the table names none), and every reading of each joint at it."""
    id_column = find_column(table, ID_COLUMNS)
    if re.search(r"[^\W\d] [^\W\d]", texts(table, id_column)[0]):  # words: the NDA's row of descriptions
        table = table.take(np.arange(1, len(table.frame)))
    by_visit = _visit_columns(table, grade_column or "xrkl")
    row_visits = [_visit(text) for text in texts(table, find_column(table, ["visit"]))]
    chosen = _choose_visit(table, set(by_visit or row_visits) - {""}, _visit(visit or ""), pictured - {""})
    column = by_visit[chosen] if by_visit else grade_column_of(table, grade_column, ["xrkl", "kl", "grade"])
    if any(row_visits):
        table = table.take(np.flatnonzero(np.array(row_visits) == chosen))
    subjects = columns.translated(table, id_column, _subject, "An OAI id is a number. Correct it.")
    joints = zip(subjects, columns.sides(table, find_column(table, SIDE_COLUMNS)), strict=True)
    project_column, readings = find_column(table, ["readprj"]), defaultdict(list)
    projects = columns.translated(table, project_column, code, "A project is a number. Correct it.")
    for joint, project, grade in zip(joints, projects, columns.grades(table, column), strict=True):
        if grade:
            readings[joint].append((project, grade))
    return chosen, readings


def _subject(text: str) -> str | None:
    return code(re.sub(r"[,.' ’](?=\d{3}\b)", "", text))  # a spreadsheet may have grouped the digits


def _visit(text: str) -> str:
    """V00 from `V00`, `v0` or `0`."""
    match = re.fullmatch(r"v?(\d\d?)", text.strip(), re.I)
    return f"V{int(match[1]):02d}" if match else text.strip()


def _visit_columns(table: RawTable, name: str) -> dict[str, str]:
    """The grade's column at each visit, where the visit is a prefix, as in V00XRKL."""
    found: dict[str, str] = {}
    for column in map(str, table.frame.columns):
        match = _VISIT_PREFIX.fullmatch(name_key(column))
        if match and name_key(name) in (match[0], match[2]):
            found[f"V{match[1]}"] = grade_column_of(table, column, ())
    return found


def _choose_visit(table: RawTable, held: set[str], asked: str, pictured: set[str]) -> str:
    if asked and held and asked not in held:
        raise InputError(f"{table.origin} has no visit {quote(asked)}. Set visit to {_either(held)}.")
    candidates = {asked} if asked else held if len(held) == 1 else pictured & held or held or pictured
    if len(candidates) > 1:
        raise InputError(
            f"{table.origin} and the images' names don't settle which visit is meant. "
            f"Set visit to {_either(candidates)}."
        )
    return next(iter(candidates), "")


def _projects(table: RawTable, project: str | None, readings: dict[_Joint, list[_Reading]]) -> list[str]:
    held = {name for joint in readings.values() for name, _ in joint} - {""}
    asked = [code(name) or name for name in re.findall(r"[^\s,;]+", project or "")]
    if unknown := [name for name in asked if name not in held]:
        fix = f"Set project to {_either(held)}" if held else "Leave project out"
        raise InputError(f"{table.origin} has no grades from reading project {listing(unknown)}. {fix}.")
    return asked


def _grade(table: RawTable, joint: _Joint, readings: list[_Reading], preferred: list[str]) -> int | None:
    """Readings that disagree are never settled silently: differences in grading are what is studied."""
    if preferred:
        first = next((name for name in preferred if any(name == project for project, _ in readings)), None)
        readings = [reading for reading in readings if reading[0] == first]
    if len({grade for _, grade in readings}) <= 1:
        return int(readings[0][1]) if readings else None
    start = f"{table.origin} gives subject {joint[0]}, side {joint[1]} different grades"
    if len(projects := sorted({project for project, _ in readings})) == 1:
        raise InputError(f"{start}: {listing(grade for _, grade in readings)}. Keep one of those rows.")
    raise InputError(
        f"{start} in reading projects {listing(projects, quoted=False)}. Set project to the one to use, "
        f"such as {projects[0]}, or to several in order of preference, such as {','.join(projects)}."
    )


def _either(names: set[str]) -> str:
    return " or ".join(sorted(names))
