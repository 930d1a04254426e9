"""Tables of second opinions: which cases they name, and their labels on the diagnosis's scale."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.scale import Scale
from annoshift.questions.reread import answers as words
from annoshift.questions.reread.answers import Answer
from annoshift.questions.reread.draws import CODE_COLUMN
from annoshift.questions.reread.label_map import LabelMap
from annoshift.questions.reread.source_table import SourceTable
from annoshift.read.sources import Source
from annoshift.read.tables.cells import as_keys
from annoshift.read.tables.files import open_table
from annoshift.read.tables.grid import RawTable
from annoshift.read.tables.typed import as_frame
from annoshift.report.spreadsheets import unguarded
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, name_key, quote, tidy

_ID_COLUMNS = ("id", "path", "file", "filename", "image", "case")
_REASONS = {fold(reason): reason for reason in (*words.IMAGE_REASONS, *words.TABLE_REASONS, words.NO_REASON)}
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_SAVED = re.compile(rf"({_STAMP.pattern}):(.*)")
_NOTES = (
    words.READER_COLUMN,
    words.REASON_COLUMN,
    words.LATER_COLUMN,
    words.FORMERLY_COLUMN,
    words.TIME_COLUMN,
)


class Opinions:
    """One table of second opinions. `own_names` for their column come before the labels' own."""

    def __init__(
        self, item: Any, flag: str, domains: Sequence[SourceTable], own_names: Sequence[str]
    ) -> None:
        self.domains, self.settings = domains, domains[0].settings
        self.path: Path | None = None
        self.label_columns = [*own_names, *(own.label_column for own in domains), "label"]
        self.id_columns = [self.settings.id] if self.settings.id else _ID_COLUMNS
        if isinstance(item := as_frame(item), pd.DataFrame):
            table = RawTable(f"Table {quote(flag[2:])}", item)
        elif isinstance(item, str | os.PathLike):
            self.path = Path(item).expanduser()
            table = self._open(self.path, flag)
        else:
            raise InputError(f"{flag} is a {type(item).__name__}. Pass a file's path or a DataFrame.")
        self.source = Source(flag, replace(table, frame=table.frame.rename(columns=unguarded)))

    def _open(self, path: Path, flag: str) -> RawTable:
        """A sheet needn't have the encoding that was given for the data."""
        if path.suffix.lower() == ".html":
            raise InputError(f"{path} is the page to grade in. Give {flag} the CSV file that the page saves.")
        wanted = [CODE_COLUMN, *self.label_columns, *filter(None, [self.settings.id])]
        try:
            return open_table(path, wanted=wanted)
        except InputError:
            return open_table(path, wanted=wanted, encoding=self.settings.encoding)

    @property
    def origin(self) -> str:
        return self.source.table.origin

    def where(self, row: int) -> str:
        return f"{self.source.table.where(row).capitalize()} of {self.origin}"

    def column(self, names: Sequence[str | None]) -> pd.Series | None:
        """The first of these that the table has."""
        frame = self.source.table.frame
        for name in filter(None, names):
            if self.source.find(name) is not None or name in frame.index.names:
                return self.source.column(name, self.source.name).rename(name)
        return None

    def keys(self, names: Sequence[str | None]) -> NDArray[Any] | None:
        column = self.column(names)
        return None if column is None else as_keys(column.map(unguarded), self.origin)

    @cached_property
    def answers(self) -> pd.Series:
        """The column of opinions: by its name, or the only one that the domains' tables don't have."""
        copies = [words.SAVED_PREFIX + name for name in self._asked]
        ours = (CODE_COLUMN, *_NOTES, *copies, "row", "domain", *self.id_columns)
        keys = {self.source.find(name) for name in ours}
        new = [
            name
            for at, name in enumerate(self.source.names)
            if at not in keys and all(own.source.find(name) is None for own in self.domains)
        ]
        only = new if len(new) == 1 < len(self.source.names) and not self._is_finding(new[0]) else []
        if (column := self.column([*self.label_columns, *only])) is None:
            among_findings = self.settings.positive and any(map(self._is_finding, new))
            wanted = self.settings.positive[0] if among_findings else self.domains[0].label_column
            raise self.source.lacks(wanted, self.source.name)
        return column

    def _is_finding(self, name: str) -> bool:
        """Whether the labels are lists of findings that name this one. Its column is then no other's."""
        lists = (word for own in self.domains for word in own.labels.vocabulary)
        return bool(self.settings.positive) and any(name_key(name) in name_key(word) for word in lists)

    @property
    def _asked(self) -> list[str]:
        """The labels of which the page kept a copy, if it saved this sheet."""
        prefix = words.SAVED_PREFIX
        return [name.removeprefix(prefix) for name in self.source.names if name.startswith(prefix)]

    def standard(self, label_map: LabelMap) -> Floats:
        labels = label_map.read(self.answers.map(unguarded), self.source.table, standard=True)
        if np.isnan(labels).all():
            raise self._blank()
        return labels

    def rereads(self, label_map: LabelMap) -> dict[int, Answer]:
        """The rows that say something. A reader's own reason stays in the sheet, as it may name a case."""
        cells = self.answers.map(unguarded)
        phrases = [phrase for phrase in words.UNGRADABLE_SPELLINGS if phrase not in label_map.known]
        ungradable = cells.map(lambda cell: isinstance(cell, str) and fold(cell) in phrases).to_numpy(bool)
        times, edited = zip(*self._history(), strict=True) if len(cells) else ((), ())
        labels = label_map.read(cells.mask(ungradable), self.source.table, by_page=any(times))
        readers, reasons, later, formerly = map(self._texts, _NOTES[:4])
        found = {}
        for row, label in enumerate(labels.tolist()):
            reason = words.PUT_OFF if later[row] and np.isnan(label) else ""
            if ungradable[row]:
                reason = _REASONS.get(
                    fold(reasons[row]), words.OTHER_REASON if reasons[row] else words.NO_REASON
                )
            names = tuple(filter(None, formerly[row].split(" | ")))
            answer = Answer(label, reason, readers[row], times[row], edited[row], names)
            if answer.given or answer.time not in ("", words.NEVER):
                found[row] = answer
        # A reader who stopped early may have answered only other findings.
        others = len(self._asked) > 1 and any(any(self._texts(name)) for name in self._asked)
        if not (others or any(answer.given for answer in found.values())):
            raise self._blank()
        return found

    def _history(self) -> list[tuple[str, bool]]:
        """For each row, when the page recorded this label, and whether the cell was edited after that.

        The time is blank where a spreadsheet has made something else of the page's stamp.
        """
        renamed = [name for name in self._asked if self.source.find(name) is None]
        asked = renamed[0] if len(renamed) == len(self._asked) == 1 else self.answers.name
        own = f"{words.SAVED_PREFIX}{asked}"
        if self.source.find(own) is None:
            return [
                (text if _STAMP.fullmatch(text) else "", False) for text in self._texts(words.TIME_COLUMN)
            ]
        history = []
        for cell, copy in zip(self._texts(str(self.answers.name)), self._texts(own), strict=True):
            time, saved = match.groups() if (match := _SAVED.fullmatch(copy)) else (words.NEVER, "")
            history.append((time, fold(cell.replace(",", ".")) != fold(saved.replace(",", "."))))
        return history

    def _texts(self, name: str) -> list[str]:
        """A column that a sheet needn't have. A name such as Na is no missing value here."""
        column = self.column([name])
        cells = [None] * len(self.source.table.frame) if column is None else column.tolist()
        return ["" if pd.isna(cell) else tidy(unguarded(cell)) for cell in cells]

    def _blank(self) -> InputError:
        return InputError(
            f"Column {quote(self.answers.name)} of {self.origin} is blank. Fill it in, and save it."
        )

    def cases(
        self,
        domains: Sequence[SourceTable],
        rows: Ints,
        usual: SourceTable | None,
        readers: Mapping[int, str] | None = None,
    ) -> dict[str, dict[int, int]]:
        """For each domain, its case for each of these rows of the table.

        A domain column says whose a case is; failing that its id does, or else it is the `usual` domain's.
        A case may come once for each of the rows' `readers`.
        """
        if any(own.sample.ids is None for own in domains):
            raise InputError(
                f"{self.origin} can't be matched to cases without ids. Name the column of ids with --id."
            )
        ids = self.keys(self.id_columns)
        if ids is None:
            raise self.source.lacks(self.id_columns[0], self.source.name)
        owners = self.keys([self.settings.domain, "domain"])
        exact = any(
            name and fold(name) != name.casefold() and name in own.rows for name in ids for own in domains
        )
        found: dict[str, dict[int, int]] = {own.sample.name: {} for own in domains}
        seen: dict[tuple[str, int, str], int] = {}
        for row in rows.tolist():
            if ids[row] is None:
                raise InputError(f"{self.where(row)} has a label but no id. Add it, or delete the row.")
            among = domains if owners is None else self._owner(domains, owners[row], row)
            matches = [(own, case) for own in among for case in own.find(ids[row], exact=exact)]
            matches = [match for match in matches if match[0] is usual] or matches
            if len(matches) != 1:
                raise self._unmatched(row, ids[row], among, matches)
            name, case = matches[0][0].sample.name, matches[0][1]
            if (first := seen.setdefault((name, case, readers[row] if readers else ""), row)) != row:
                raise repeated(self, row, f"the id {quote(ids[row])} of {self.source.table.where(first)}")
            found[name][row] = case
        return found

    def _owner(self, domains: Sequence[SourceTable], name: str | None, row: int) -> list[SourceTable]:
        if named := [own for own in domains if fold(own.sample.name) == fold(name)]:
            return named
        known = listing(own.sample.name for own in domains)
        raise InputError(f"{self.where(row)} names the domain {quote(name or '')}. Write one of {known}.")

    def _unmatched(
        self, row: int, name: str, among: Sequence[SourceTable], matches: Sequence[tuple[SourceTable, int]]
    ) -> InputError:
        start = f"{self.where(row)} has the id {quote(name)}"
        owners = dict.fromkeys(own.sample.name for own, _ in matches)
        if len(owners) > 1:
            column = quote(self.settings.domain or "domain")
            return InputError(f"{start}, which {listing(owners, quoted=False)} share. Add a column {column}.")
        if matches:
            cases = listing(own.names[case] for own, case in matches)
            return InputError(
                f"{start}, which could mean {cases}. Write the ids in full, and save them as text."
            )
        return InputError(
            f"{start}, which is unknown: no labelled case of "
            f"{listing((own.sample.name for own in among), quoted=False)} has it. Mend it, or delete the "
            "row. If a spreadsheet changed it, format that column as text."
        )


def repeated(opinions: Opinions, row: int, what: str) -> InputError:
    return InputError(f"{opinions.where(row)} repeats {what}. Keep one label for each case.")


def read_standard(items: Sequence[Any], domains: Sequence[SourceTable], scale: Scale) -> Mapping[str, Floats]:
    """Each domain's reference standard, NaN where it has none: from a column, or from tables of their own."""
    if not scale.discrete:
        raise InputError("Sensitivity and specificity need classes or grades. Use --standard with --cut.")
    label_map = LabelMap(domains, scale)
    if column := domains[0].settings.standard_column:
        return {
            own.sample.name: label_map.read(
                own.source.column(column, "--standard"), own.source.table, standard=True
            )[own.kept]
            for own in domains
        }
    truth = {own.sample.name: np.full(len(own.kept), np.nan) for own in domains}
    in_order = len(items) == len(domains) and not (
        domains[0].settings.reference or domains[0].settings.domain
    )
    for at, item in enumerate(items):
        opinions = Opinions(item, "--standard", domains, ("standard", "truth"))
        labels = opinions.standard(label_map)
        found = opinions.cases(domains, np.flatnonzero(~np.isnan(labels)), domains[at] if in_order else None)
        for name, cases in found.items():
            for row, case in cases.items():
                if not np.isnan(truth[name][case]):
                    raise repeated(opinions, row, "a case of an earlier table")
                truth[name][case] = labels[row]
    return truth
