"""What readers answered. Of one reader's several saves, the last word on each case counts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from annoshift.core.domain import Notes
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, quote

READER_COLUMN, REASON_COLUMN, LATER_COLUMN, TIME_COLUMN = (
    f"reread_{name}" for name in ("reader", "reason", "later", "time")
)
UNGRADABLE = "can't be graded"  # stands in place of the label, so that no program takes the case for a blank
UNGRADABLE_SPELLINGS = (UNGRADABLE, "can’t be graded", "cannot be graded", "ungradable", "ungradeable")
IMAGE_REASONS = ("Poor image quality", "Region not shown", "Implant or artefact", "Wrong kind of image")
TABLE_REASONS = ("Too little information", "Contradictory information", "Wrong kind of case")
OTHER_REASON, NO_REASON, PUT_OFF = "Another reason", "No reason given", "Left for later"


@dataclass(frozen=True)
class Answer:
    """One row of a sheet."""

    label: float  # NaN if there is none
    reason: str = ""  # why there is none, if the reader looked at the case
    reader: str = ""
    time: str = ""  # when the page recorded it, in a form that sorts

    @property
    def given(self) -> bool:
        """A row with a time and nothing else is an answer that was cleared."""
        return bool(self.reason) or not math.isnan(self.label)

    def same_as(self, other: Answer) -> bool:
        return self.label == other.label or (math.isnan(self.label) and math.isnan(other.label))


@dataclass(frozen=True)
class Save:
    """One reader's rows in one sheet, by the case's row in its domain."""

    origin: str
    reader: str
    answers: dict[int, Answer]

    @property
    def given(self) -> dict[int, Answer]:
        return {case: answer for case, answer in self.answers.items() if answer.given}

    @property
    def timed(self) -> bool:
        return all(answer.time for answer in self.answers.values())


def last_words(saves: Sequence[Save], notes: Notes) -> dict[str, dict[int, Answer]]:
    """Each reader's answers, whatever the order of the sheets."""
    by_reader: dict[str, list[Save]] = defaultdict(list)
    for save in saves:
        by_reader[fold(save.reader)].append(save)
    if len(by_reader) > 1:
        for unnamed in by_reader.pop("", []):
            _check_superseded(unnamed, [save for save in saves if save.reader])
    found = {own[0].reader: _merged(own, notes) for _, own in sorted(by_reader.items())}
    notes.extend(_copied(found))
    return {reader: answers for reader, answers in found.items() if answers}


def _check_superseded(unnamed: Save, named: Sequence[Save]) -> None:
    """Among sheets with names, one without can only be set aside as an earlier save."""
    if not any(unnamed.given.keys() < save.given.keys() and not _changed(unnamed, save) for save in named):
        raise InputError(
            f"{unnamed.origin} has answers with no reader's name, and {named[0].origin} names "
            f"{quote(named[0].reader)}. Give each row a name in a column '{READER_COLUMN}', or leave out a "
            "sheet that is an earlier save."
        )


def _changed(one: Save, other: Save) -> int:
    theirs = other.given
    return sum(case in theirs and not answer.same_as(theirs[case]) for case, answer in one.given.items())


def _merged(saves: Sequence[Save], notes: Notes) -> dict[int, Answer]:
    """The page stamps each answer. Without stamps, the save that goes further is the later one."""
    timed = all(save.timed for save in saves)
    saves = sorted(saves, key=lambda save: len(save.given))
    for earlier, later in () if timed else combinations(saves, 2):
        if not (changed := _changed(earlier, later)):
            continue
        if not earlier.given.keys() < later.given.keys():
            raise _unordered(earlier, later, changed)
        notes.append(
            f"{later.origin} goes further than {earlier.origin}, so it is taken as the same reader's later "
            f"save, and counts for the {count(changed, 'case')} on which they differ. If they are two "
            f"readers' sheets, name each in a column '{READER_COLUMN}'."
        )
    found: dict[int, tuple[Answer, Save]] = {}
    for save in saves:
        for case, answer in (save.answers if timed else save.given).items():
            held, source = found.get(case, (answer, save))
            if timed and held.time == answer.time and not held.same_as(answer):  # edited after it was saved
                raise _unordered(source, save, max(_changed(source, save), 1))
            if not timed or answer.time >= held.time:
                found[case] = answer, save
    return {case: answer for case, (answer, _) in found.items() if answer.given}


def _unordered(one: Save, other: Save, changed: int) -> InputError:
    return InputError(
        f"{one.origin} and {other.origin} differ on {count(changed, 'case')}, and nothing shows which came "
        f"later. Give only the final one or, if they are two readers', name each in a column "
        f"'{READER_COLUMN}'."
    )


def _copied(found: Mapping[str, Mapping[int, Answer]]) -> Iterator[str]:
    """Two people don't answer the same case in the same millisecond."""
    first: dict[tuple[int, str], str] = {}
    shared: Counter[tuple[str, str]] = Counter()
    for reader, answers in found.items():
        for case, answer in answers.items():
            if answer.time and (other := first.setdefault((case, answer.time), reader)) != reader:
                shared[other, reader] += 1
    for (one, other), cases in shared.items():
        yield (
            f"{quote(one)} and {quote(other)} share {count(cases, 'answer')} to the millisecond, so one went "
            "on from the other's sheet, and they agree more than two readers would. If they are one person, "
            "give only the final sheet."
        )
