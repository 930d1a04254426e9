"""What the names of image files and their folders say: grade, split, subject, side and visit."""

import re
from pathlib import PurePath
from typing import NamedTuple

from annoshift.core.settings import Settings
from annoshift.util.words import fold

WITHHELD = "###"
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
OAI_SIDES = {"1": "R", "2": "L"}
# The OAI's visits that have radiographs, by month.
_VISITS = {0: "V00", 12: "V01", 24: "V03", 36: "V05", 48: "V06", 72: "V08", 96: "V10"}

_GRADE = re.compile(r"(?:(?:kl|k-l|klg|grade|g|class|stage)[ _-]*){0,2}(\d{1,2})(?:[\W_]*[^\W\d_]\D*)?", re.I)
_SIDE = re.compile(r"(?<![^\W\d_])(left|right|l|r)(?![^\W\d_]|\d)", re.I)
_OAI_ID = re.compile(r"(?<!\d)(9\d{6})(?!\d)(?:[ _-]([12])(?![^\W_]))?")
_VISIT = re.compile(r"(?<![^\W_])(?:v(\d\d)|(\d\d)m)(?![^\W_])", re.I)


class Entry(NamedTuple):
    """One graded image."""

    path: str
    subject: str
    side: str
    grade: int
    split: str


def discreet(name: str, settings: Settings) -> str:
    """A file's name for a warning, which reports and MLflow keep. Any part of it may name a patient."""
    return name if settings.show_patients else WITHHELD


def split_named(text: str) -> str | None:
    """train, val or test, from their usual spellings."""
    return _SPLITS.get(fold(text))


def side_named(text: str) -> str | None:
    """L or R, from a letter or a word."""
    return _SIDES.get(fold(text))


def grade_named(folder: str) -> int | None:
    """The grade of a folder such as `2`, `2Mild`, `KL2` or `Grade 2 - mild`."""
    match = _GRADE.fullmatch(folder.strip())
    return int(match[1]) if match else None


def subject_and_side(stem: str) -> tuple[str, str]:
    """From a name such as `9001695L`, `p17_left_knee` or the OAI's `9001695_2`; "" where it is silent."""
    oai, words = _OAI_ID.search(stem), list(_SIDE.finditer(stem))
    side = _SIDES[words[-1][1].lower()] if words else ""
    if oai:
        return oai[1], side or OAI_SIDES.get(oai[2], "")
    if not words:
        return "", ""
    before, after = (part.strip(" _-.()") for part in (stem[: words[-1].start()], stem[words[-1].end() :]))
    return next((part for part in (before, after) if any(map(str.isdigit, part))), before), side


def oai_joint(relative: PurePath) -> tuple[str, str, str]:
    """The OAI id, side and visit that a path names, or "". The file's name goes before its folders'."""
    subject = side = visit = ""
    for part in (relative.stem, *reversed(relative.parent.parts)):
        oai, when = _OAI_ID.search(part), _VISIT.search(part)
        subject = subject or (oai[1] if oai else "")
        side = side or subject_and_side(part)[1]
        if when and not visit:
            visit = f"V{when[1]}" if when[1] else _VISITS.get(int(when[2]), when[0])
    return subject, side, visit
