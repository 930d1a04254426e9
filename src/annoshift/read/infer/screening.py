"""Columns that would fool the method. A measurement is never set aside for differing between domains."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.domain import Guess, Notes
from annoshift.read.infer.inputs import Inputs
from annoshift.util.words import listing, number_text, quote, typed

_GLANCE = 64  # rows that are enough to see that a column is a smooth measurement
_MOST_LEVELS = 30
_CODES_FOR_MISSING = (0, -1, -9, -99, -999, -9999, 99, 999, 9999)

_PERSON = (
    "(patient|patiënt|paciente|paziente|pat|pt|subject|subj|usubj|participant|person|individual|donor|mrn)"
)
_NUMBER = "(id|uid|uuid|no|nr|nbr|num|number|nummer|code|key|name|hash|identifier|pseudonym)"
_PATIENT_NAME = re.compile(
    rf"(.* )?{_PERSON} ?{_NUMBER}( anon\w*| hash\w*)?|{_NUMBER} (of )?{_PERSON}|medical record {_NUMBER}"
    r"|((anon|pseudo|hash)\w* )?(patient|patiënt|paciente|subject|participant|person|mrn|pid|eid)"
)
_ROW_NAME = re.compile(rf"(row|serial) ?{_NUMBER}|index|idx|row|level 0|unnamed \d+")
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid)|id .*|(case|record|study|exam|image|scan|sample|accession) ?{_NUMBER}"
    r"|case|record|accession"
)
GRADER_NAME = re.compile(
    r"(.* )?(rater|grader|reader|annotator|labell?er|reviewer|radiologist|pathologist)( id| name)?"
)
_DRAWER_NAME = re.compile(r"(rad|observer|expert|worker|user|reader slot)( ?(id|name))?")
_KIND_NAME = re.compile(r"\b(class|category|label|type|diagnosis|scanner|device|model|rad|worker)\b|\d$")
_SITE_NAME = re.compile(r"\b(site|hospital|cent(er|re)|clinic|institution|cohort|domain|dataset|source)\b")
_DATE_NAME = re.compile(r"\b(date|datum|datetime|timestamp|dob)\b|date$")
_ERA_NAME = re.compile(r"\b(year|yr|time|day|month|period)\b")

_EMPTY = "no values"
_CONSTANT = "the same value in every row"
_IDENTIFIER = "row numbers, ids or free text"


def spoken(name: str) -> str:
    """`PatientID` and `patient_id` as `patient id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def names_patient(name: str) -> bool:
    return _PATIENT_NAME.fullmatch(spoken(name)) is not None


def names_rater(name: str) -> bool:
    """More widely than `GRADER_NAME`, for tables of outlines, which have few other columns."""
    return any(own.fullmatch(spoken(name)) for own in (GRADER_NAME, _DRAWER_NAME))


def names_identifier(name: str) -> bool:
    return names_patient(name) or any(own.fullmatch(spoken(name)) for own in (_ID_NAME, _ROW_NAME))


def names_unit(name: object) -> bool:
    """Whether it is the id of a patient, or of a patient's scan or the like, and not a site's or class's."""
    words = spoken(str(name))
    other = _ROW_NAME.fullmatch(words) or GRADER_NAME.fullmatch(words) or _SITE_NAME.search(words)
    return names_patient(words) or (names_identifier(words) and not other and not _KIND_NAME.search(words))


@dataclass(frozen=True, eq=False)
class _Column:
    name: str
    values: list[Floats]  # in each domain
    is_text: bool
    is_date: bool

    @cached_property
    def present(self) -> list[Floats]:
        return [values[~np.isnan(values)] for values in self.values]

    @cached_property
    def sets(self) -> list[Floats]:
        return [np.unique(values) for values in self.present if len(values)]

    @cached_property
    def pooled(self) -> Floats:
        return np.concatenate(self.present)

    @cached_property
    def distinct(self) -> Floats:
        return np.unique(np.concatenate(self.sets))

    @cached_property
    def whole(self) -> bool:
        return bool((self.distinct % 1 == 0).all())


def screen(inputs: Inputs, labels: Sequence[Floats], chosen: Collection[str], notes: Notes) -> list[int]:
    """The positions of the columns to keep. One that the user has `chosen` by name stays, with a warning."""
    aside: dict[str, list[str]] = {}
    dropped = set()
    for index in _candidates(inputs, labels):
        name = inputs.names[index]
        column = _Column(name, inputs.column(index), index in inputs.categories, index in inputs.dates)
        if len(inputs.domains) == 1 and not any(len(own) > 1 for own in column.sets):
            continue  # empty or constant at a site that is read alone, which another site's needn't be
        fault = _fault(column, labels, inputs.domains)
        if fault is None:
            notes.extend(_empty_in(column, inputs.domains))
            for code, where in _codes_for_missing(column, inputs.domains):
                _treat_code(inputs, index, code, where, notes, certain=code != 0 and name not in chosen)
        elif name in chosen and fault != _CONSTANT and len(column.sets) >= min(len(labels), 2):
            notes.append(f"Column {quote(name)} is used because you named it, but it seems to hold {fault}.")
        else:
            aside.setdefault(fault, []).append(name)
            dropped.add(index)
    for fault, names in aside.items():
        note_aside(names, fault, notes)
    return [index for index in range(len(inputs.names)) if index not in dropped]


def note_aside(names: Sequence[str], holding: str, notes: Notes) -> None:
    """Say that these columns are no inputs, because of what they hold."""
    if names:
        notes.append(f"Set aside {listing(names)}: {holding}.")
        notes.extend(Guess(f"It is no input: it holds {holding}.", name, "--features") for name in names)


def _candidates(inputs: Inputs, labels: Sequence[Floats]) -> list[int]:
    """Columns that need a closer look. Wide tables of measurements are cleared without a loop."""
    candidate = np.zeros(len(inputs.names), bool)
    for values, y in zip(inputs.values, labels, strict=True):
        glance = np.sort(values[:_GLANCE], axis=0)
        distinct = (np.diff(glance, axis=0) > 0).sum(axis=0) + 1
        whole = ((glance % 1 == 0) | np.isnan(glance)).all(axis=0)
        candidate |= whole | (distinct <= _MOST_LEVELS + 5) | _may_follow(values[:_GLANCE], y[:_GLANCE])
        if len(inputs.names) <= 500:
            ends = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
            candidate |= np.isin(ends, _CODES_FOR_MISSING).any(axis=0) | (ends[0] > 20_000)
    return np.flatnonzero(candidate).tolist()


def _may_follow(values: Floats, y: Floats) -> Bools:
    """Whether each column, where present, rises or falls with every step of the label."""
    steps = np.diff(values[np.argsort(y)], axis=0)
    return np.asarray(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0))


def _fault(column: _Column, labels: Sequence[Floats], domains: Sequence[str]) -> str | None:
    if not column.sets:
        return _EMPTY
    if len(column.sets) == 1 < len(domains):
        return f"values only in {next(n for n, v in zip(domains, column.present, strict=True) if len(v))}"
    if len(column.distinct) == 1:
        return _CONSTANT
    if _is_date(column):
        return "dates"
    if _is_identifier(column):
        return _IDENTIFIER
    if GRADER_NAME.fullmatch(spoken(column.name)):  # it would explain away a difference in staff
        return "the graders' names"
    if any(_copies(values, y) for values, y in zip(column.values, labels, strict=True)):
        return "a copy of the label"
    if len(domains) > 1 and _names_domain(column):
        return "values that give the domain away, such as a site's name or its own coding"
    return None


def _is_date(column: _Column) -> bool:
    if column.is_text:
        return column.is_date
    low, high = np.percentile(column.pooled, [5, 95])
    name = spoken(column.name)
    if _DATE_NAME.search(name):  # spreadsheet serial numbers, 20240131 or seconds since 1970
        return bool(low > 10_000)
    if column.whole and low >= 19_000_101 and high <= 21_001_231:
        month, day = column.distinct // 100 % 100, column.distinct % 100
        if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).mean() > 0.9:
            return True
    dated = (low >= 1900 and high <= 2100) or (low >= 19_000_101 and column.whole) or low > 5e8
    return bool(dated and _ERA_NAME.search(name)) and _overlap(column) < 0.5


def _overlap(column: _Column) -> float:
    """The share of rows that lie within the range of the other domains' values."""
    present = [values for values in column.present if len(values)]
    inside = 0
    for index, values in enumerate(present if len(present) > 1 else ()):
        others = np.concatenate([own[[0, -1]] for at, own in enumerate(column.sets) if at != index])
        inside += int(((values >= others.min()) & (values <= others.max())).sum())
    return inside / len(column.pooled)


def _is_identifier(column: _Column) -> bool:
    rows, distinct = len(column.pooled), sum(map(len, column.sets))
    if not column.whole:
        return False
    if names_identifier(column.name) and (len(column.distinct) > _MOST_LEVELS or distinct > 0.9 * rows):
        return True
    if column.is_text:
        return len(column.distinct) > _MOST_LEVELS and distinct > 0.3 * rows
    if all(_counts_rows(values) for values in column.present if len(values)):
        return True
    return distinct == rows >= 2 * _MOST_LEVELS and column.distinct[0] >= 100_000 and _overlap(column) == 0


def _counts_rows(values: Floats) -> bool:
    """Whole numbers that repeat far less often than any measurement with their range would."""
    rows, span = len(values), np.ptp(values) + 1
    repeats = rows - len(np.unique(values))
    fewest_expected = rows + span * np.expm1(-rows / span)
    return bool((repeats == 0 and span == rows >= 10) or fewest_expected >= 10 * max(repeats, 1))


def _mispredicted(source: Floats, target: Floats) -> tuple[int, int]:
    """Errors in guessing `target` from the best table of `source`'s values, and from no table at all."""
    rows, columns = np.unique(source, return_inverse=True)[1], np.unique(target, return_inverse=True)[1]
    table = np.zeros((rows.max() + 1, columns.max() + 1), int)
    np.add.at(table, (rows, columns), 1)
    return len(rows) - int(table.max(axis=1).sum()), len(rows) - int(table.sum(axis=0).max())


def _copies(values: Floats, y: Floats) -> bool:
    """Whether the label, recoded or rescaled, is all that the column holds."""
    known = ~np.isnan(values)
    values, y = values[known], y[known]
    levels, distinct = len(np.unique(y)), len(np.unique(values))
    if len(y) < 20 or levels < 2 or distinct < 2:
        return False
    if distinct <= levels + 1 <= 101 and len(y) >= 5 * levels:
        errors, without = _mispredicted(y, values)
        return without >= 5 and errors <= 0.02 * without
    scaled = [v / np.abs(v).max() for v in (values, y)]  # so that squares can't overflow
    return levels > 2 and bool(abs(np.corrcoef(scaled)[0, 1]) > 1 - 1e-7)


def _names_domain(column: _Column) -> bool:
    if len(column.pooled) < 20:  # so few values may part by chance
        return False
    if all(len(own) == 1 for own in column.sets):
        return True
    if not column.is_text and not (column.whole and _SITE_NAME.search(spoken(column.name))):
        return False
    values, domains = np.unique(np.concatenate(column.sets), return_counts=True)
    return bool(np.isin(column.pooled, values[domains == 1]).mean() >= 0.95)


def _empty_in(column: _Column, domains: Sequence[str]) -> list[str]:
    empty = [name for name, values in zip(domains, column.present, strict=True) if not len(values)]
    return [f"Column {quote(column.name)} has no values in {listing(empty, quoted=False)}."] * bool(empty)


def _codes_for_missing(column: _Column, domains: Sequence[str]) -> Iterator[tuple[float, str]]:
    """Each value, such as 0 or −999, that many rows hold far from all the others; and where they are."""
    ends = () if column.is_text or len(column.distinct) <= 2 else column.distinct[[0, -1]]
    for code in ends:
        if code not in _CODES_FOR_MISSING or (code in (0, -1) and len(column.distinct) <= 12):
            continue
        rest = column.pooled[column.pooled != code]
        if np.abs(rest - code).min() < (1 if code == 0 else 3) * rest.std() or len(rest) < 20:
            continue
        places = []
        for name, values in zip(domains, column.present, strict=True):
            rows = int((values == code).sum())
            if rows >= max(3, 0.01 * len(values)):
                places.append(
                    f"{'every row' if rows == len(values) else f'{rows / len(values):.0%}'} of {name}"
                )
        if places:
            yield float(code), listing(places, quoted=False)


def _treat_code(inputs: Inputs, index: int, code: float, where: str, notes: Notes, *, certain: bool) -> None:
    """A far-off −999 is no measurement, so it counts as missing. A zero may be one, and is pointed out."""
    name, spelled = inputs.names[index], number_text(code)
    found = (
        f"Column {quote(name)} is {'zero' if code == 0 else spelled} in {where}, far from its other values."
    )
    if not certain:
        notes.append(
            f"{found} If that means missing, declare it with --missing {typed(f'{name}={spelled}')}."
        )
        return
    for values in inputs.values:
        values[values[:, index] == code, index] = np.nan
    notes += [f"{found} That counts as missing.", Guess(f"{spelled} means missing.", name, "--features")]
