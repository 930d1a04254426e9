"""What readers answered. Of one reader's several saves, the last word on each case counts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from annoshift.core.domain import Notes
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, quote

READER_COLUMN, REASON_COLUMN, LATER_COLUMN, TIME_COLUMN, FORMERLY_COLUMN = (
    f"reread_{name}" for name in ("reader", "reason", "later", "time", "formerly")
)
# Before a label's name, the column in which the page repeats each answer as "TIME: LABEL". A label that
# differs from this copy was edited after the page saved it.
SAVED_PREFIX = "reread_saved_"
NEVER = "0"  # the time of a cell that the page saved unanswered. It sorts before any other
UNGRADABLE = "can't be graded"  # stands in place of the label, so that no program takes the case for a blank
UNGRADABLE_SPELLINGS = (UNGRADABLE, "can’t be graded", "cannot be graded", "ungradable", "ungradeable")
IMAGE_REASONS = (
    "Poor image quality",
    "Region not shown",
    "Implant or artefact",
    "Wrong kind of image",
    "The image is missing",
)
TABLE_REASONS = ("Too little information", "Contradictory information", "Wrong kind of case")
OTHER_REASON, NO_REASON, PUT_OFF = "Another reason", "No reason given", "Left for later"


@dataclass(frozen=True)
class Answer:
    """One row of a sheet."""

    label: float  # NaN if there is none
    reason: str = ""  # why there is none, if the reader looked at the case
    reader: str = ""
    time: str = ""  # when the page recorded it, in a form that sorts
    edited: bool = False  # it was changed in the sheet, at some unknown moment after `time`
    formerly: tuple[str, ...] = ()  # names that the reader has since corrected on the page

    @property
    def given(self) -> bool:
        """A row with a time and nothing else is an answer that was cleared."""
        return bool(self.reason) or not math.isnan(self.label)

    def same_as(self, other: Answer) -> bool:
        return self.label == other.label or (math.isnan(self.label) and math.isnan(other.label))

    @property
    def stamp(self) -> str:
        """When the page recorded this very answer; blank if it didn't."""
        return "" if self.edited or self.time == NEVER else self.time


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

    @property
    def stamps(self) -> set[tuple[int, str]]:
        """Two people don't answer the same case in the same millisecond, so these show whose work it is."""
        return {(case, answer.stamp) for case, answer in self.answers.items() if answer.stamp}


def last_words(saves: Sequence[Save], notes: Notes) -> dict[str, dict[int, Answer]]:
    """Each reader's answers, whatever the order of the sheets."""
    by_reader: dict[str, list[Save]] = defaultdict(list)
    for save in saves:
        save = _renamed(save, saves)
        by_reader[fold(save.reader)].append(save)
        note = f"{save.origin} was edited after the page saved it, and its labels count as edited."
        if note not in notes and any(answer.edited for answer in save.answers.values()):
            notes.append(note)
    if len(by_reader) > 1:
        for unnamed in by_reader.pop("", []):
            _check_superseded(unnamed, [save for save in saves if save.reader])
    found = {own[0].reader: _merged(own, notes) for _, own in sorted(by_reader.items())}
    notes.extend(_copied(found))
    return {reader: answers for reader, answers in found.items() if answers}


def _renamed(save: Save, saves: Sequence[Save]) -> Save:
    """A save from before its reader corrected their name, under the name that they ended with."""

    def formerly(own: Save) -> set[str]:
        return {fold(name) for answer in own.answers.values() for name in answer.formerly}

    heirs = [other for other in saves if fold(save.reader) in formerly(other) and save.stamps & other.stamps]
    last = max([save, *heirs], key=lambda own: (len(formerly(own)), own.reader))
    return replace(save, reader=last.reader)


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
    timed = [save for save in saves if save.timed]
    saves = [save for save in saves if not save.timed]
    if timed:
        cases = dict.fromkeys(case for save in timed for case in save.answers)
        fullest = max(timed, key=lambda save: len(save.given))
        saves.append(replace(fullest, answers={case: _last_word(case, timed) for case in cases}))
    saves.sort(key=lambda save: len(save.given))
    for earlier, later in combinations(saves, 2):
        if not (changed := _changed(earlier, later)):
            continue
        corrected = any(
            one.edited and not one.same_as(later.given.get(case, one)) for case, one in earlier.given.items()
        )
        if corrected or not earlier.given.keys() < later.given.keys():
            raise _unordered(earlier, later, changed)
        notes.append(
            f"{later.origin} goes further than {earlier.origin}, so it is taken as the same reader's later "
            f"save, and counts for the {count(changed, 'case')} on which they differ. If they are two "
            f"readers' sheets, name each in a column '{READER_COLUMN}'."
        )
    return {case: answer for save in saves for case, answer in save.given.items()}


def _last_word(case: int, saves: Sequence[Save]) -> Answer:
    """The answer to a case that no other is known to have replaced."""
    said = [(save.answers[case], save) for save in saves if case in save.answers]
    standing = [(one, save) for one, save in said if not any(_replaces(other, one) for other, _ in said)]
    last, source = max(standing, key=lambda entry: (entry[0].time, entry[0].reason))
    for answer, save in standing:
        if not answer.same_as(last):
            raise _unordered(save, source, max(_changed(save, source), 1))
    return last


def _replaces(one: Answer, other: Answer) -> bool:
    """An edit follows whatever the page had saved. It is past only once the page has recorded it too."""
    if other.edited:
        return one.stamp > other.time and one.same_as(other)
    return one.time > other.time or (one.edited and one.time == other.time)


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
            if answer.stamp and (other := first.setdefault((case, answer.stamp), reader)) != reader:
                shared[other, reader] += 1
    for (one, other), cases in shared.items():
        yield (
            f"{quote(one)} and {quote(other)} share {count(cases, 'answer')} to the millisecond, so one went "
            "on from the other's sheet, and they agree more than two readers would. If they are one person, "
            "give only the final sheet."
        )
