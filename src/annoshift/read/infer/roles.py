"""One domain's table to its labels, patients, ids, scores and input columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Mark, Settings
from annoshift.read import limits
from annoshift.read.images import masks
from annoshift.read.infer.cases import case_column, comparable, corners, top_boxes, varying
from annoshift.read.infer.inputs import Block
from annoshift.read.infer.lists import with_number_lists
from annoshift.read.infer.orders import declared_order
from annoshift.read.infer.patients import note_patients
from annoshift.read.sources import Source
from annoshift.read.tables.cells import Cells, as_keys, as_text, decimal_mark, holds_numbers, parse
from annoshift.read.uncertain import Policy, resolved
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

_CELLS = 2**21  # copied at a time
_GROUPED = re.compile(r"[1-9]\d{0,2}(([, '’]\d{3})+|(\.\d{3}){2,})")
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


def keys_in(column: pd.Series, where: str, missing: Collection[str] = ()) -> NDArray[Any]:
    """Names of cases or patients, None if missing. As spreadsheets save them, 007 is 7 and 1,234 is 1234."""
    codes, names = pd.factorize(as_keys(column, where))
    short = [re.sub(r"\D", "", n) if _GROUPED.fullmatch(n) else _LEADING_ZEROS.sub("", n) for n in names]
    chosen = short if len(set(short)) == len(short) else list(names)
    return np.array([None if missing and fold(n) in missing else n for n in chosen] + [None], object)[codes]


class Reader:
    """Reads one domain's columns by their roles. Rows without a label or a score are left out of all."""

    def __init__(self, source: Source, settings: Settings, *, first: bool, notes: Notes) -> None:
        self.source, self.settings, self.notes = source, settings, notes
        self.name, self.origin = source.name, source.table.origin
        flag, name = (
            ("--label-b", settings.label_b) if settings.label_b and not first else ("--label", settings.label)
        )
        column = self._role("label", name, flag)
        if column is None:
            raise InputError(
                f"Name the column of {self.origin} that holds the labels, with --label. Its columns are "
                f"{listing(source.names, 20)}."
            )
        self.order, self.label_column = declared_order(column), str(column.name)
        labels = self._cells(column, (*settings.declared_labels, *self.order), lists=bool(settings.positive))
        masks.check_labels(self._where(column.name), self.label_column, labels.vocabulary)
        unlabelled = ~labels.present
        labels = resolved(labels, self.name, self.label_column, source.policy or Policy(), settings, notes)
        self.kept: Bools = labels.present & ~np.isinf(labels.numbers)
        self.blank: Bools = ~self.kept
        self._note_lost(self.kept | (~unlabelled & ~labels.present), "label", column)  # -1 has its own note
        if labels.vocabulary and (column[~self.kept].astype("string").str.strip().str.upper() == "NA").any():
            notes.append(Guess("NA means that there is no label.", self.label_column, "--order"))
        scores = self._scores()
        weights, texts = self._weights(), self._free_texts()
        self.of_boxes: dict[str, str] = {}  # the columns that describe a box and not its case, with why
        self.has_boxes = self._merge_boxes(labels)
        self.labels = labels.take(self.kept)
        self.scores, self.weights, self.texts = (
            None if values is None else values[self.kept] for values in (scores, weights, texts)
        )

    def _merge_boxes(self, labels: Cells) -> bool:
        """Whether a row is a box. If so, keep one for each case: that with its highest label."""
        source, settings = self.source, self.settings
        name = case_column(source, settings)
        if name is None or source.find(name) is None:
            return False
        case = self._codes(source.column(name, "--id"), source.given.get("rater"))
        if (top := top_boxes(labels.take(self.kept), case, source, settings, self.order)) is None:
            return False
        frame = comparable(source)[self.kept]
        drawn = [*corners(source), *varying(frame, case, source.names)]
        self.of_boxes = dict.fromkeys(drawn, "what a grader said of one box")
        rule = "is positive if any of its rows is" if settings.positive else "takes its highest label"
        assumed = f"A row is one box or finding, so each case of {quote(name)} {rule}."
        self.notes += [assumed, Guess(assumed, self.label_column, None if settings.id else "--group")]
        self.kept[np.flatnonzero(self.kept)[~top]] = False
        return True

    def _codes(self, names: pd.Series, within: pd.Series | None) -> Ints:
        """A code for each kept row, equal where the name and `within` are. A nameless row stands alone."""
        codes = pd.factorize(self.keys(names))[0]
        codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
        return pd.factorize(
            codes if within is None else codes * (within.max() + 1) + within.to_numpy()[self.kept]
        )[0]

    def _role(self, role: str, name: str | None, flag: str) -> pd.Series | None:
        if role in self.source.given:
            return self.source.given[role]
        return None if name is None or self.source.is_folder else self.source.column(name, flag)

    def _where(self, name: object) -> str:
        return f"Column {quote(name)} of {self.origin}"

    def _place(self, row: int) -> str:
        """Where a kept row stands in its file."""
        return self.source.table.where(int(np.flatnonzero(self.kept)[row]))

    def _note_lost(self, present: Bools, role: str, column: pd.Series, flag: str = "") -> None:
        flag = flag or f"--{role}"
        if not self.kept.any():
            raise InputError(f"{self._where(column.name)} has no {role}s for {self.name}. Check {flag}.")
        if lost := int((~present).sum()):
            self.notes.append(f"Left out {count(lost, 'row')} of {self.name} with no {role}.")

    def _text(self, position: int) -> pa.Array:
        table = self.source.table
        if position not in table.texts:
            column = table.frame.iloc[:, position]
            table.texts[position] = as_text(column, self._where(self.source.names[position]))
        return table.texts[position]

    @cached_property
    def _stored_as_numbers(self) -> Bools:
        return np.array([holds_numbers(dtype) for dtype in self.source.table.frame.dtypes], bool)

    @cached_property
    def _mark(self) -> Mark:
        if self.settings.mark:
            return self.settings.mark
        unread = (
            *self.settings.ignore,
            self.settings.id,
            self.settings.group,
            self.settings.domain,
            self.settings.time,
            self.settings.text,
            self.source.patients,
            *((self.settings.label, self.settings.label_b) if self.settings.positive else ()),
        )
        skipped = self.source.positions(unread)
        positions = [int(at) for at in np.flatnonzero(~self._stored_as_numbers) if at not in skipped]
        mark = decimal_mark(((self.source.names[at], self._text(at)) for at in positions), self.origin)
        if mark == ",":
            self.notes.append(Guess(f"In {self.origin}, a comma is the decimal mark.", flag="--decimal"))
        return mark

    def _cells(self, column: pd.Series, declared: Sequence[str] = (), *, lists: bool = False) -> Cells:
        if holds_numbers(column.dtype):
            cells = Cells(column.to_numpy(dtype=float, na_value=np.nan))
        else:
            text = as_text(column, where := self._where(column.name), declared)
            cells = parse(
                with_number_lists(text, self.settings.mark, where) if lists else text, self._mark, declared
            )
        return cells.without(self.settings.missing_in(str(column.name)))

    def _scores(self) -> Floats | None:
        column = self._role("score", self.settings.score, "--score")
        if column is None:
            return None
        cells = self._cells(column)
        if cells.words is not None:
            row = int(np.argmax(cells.worded))
            word, place = self.quoted(cells.words[row], "text"), self.source.table.where(row)
            raise InputError(
                f"{self._where(column.name)} has {word} in {place}, and a score must be a number. Mend it, "
                "or declare it with --missing."
            )
        present = np.isfinite(cells.numbers) | ~self.kept
        self.kept = self.kept & present
        self._note_lost(present, "score", column)
        return cells.numbers

    def _weights(self) -> Floats | None:
        if (column := self._role("weights", self.settings.weights, "--weights")) is None:
            return None
        weights = self._cells(column).numbers
        if (wrong := self.kept & ~(np.isfinite(weights) & (weights >= 0))).any():
            raise InputError(
                f"{self._where(column.name)} has no weight of 0 or more in "
                f"{self.source.table.where(int(wrong.argmax()))}. Give each row one; 0 leaves it out."
            )
        present = (weights > 0) | ~self.kept
        self.kept = self.kept & present
        self._note_lost(present, "weight", column, "--weights")
        return weights

    def _free_texts(self) -> NDArray[Any] | None:
        if (column := self._role("text", self.settings.text, "--text")) is None:
            return None
        if holds_numbers(column.dtype) and column.notna().any():
            raise InputError(f"{self._where(column.name)} holds numbers. Give --text a column of words.")
        texts = column.astype("string").fillna("").str.strip()
        if texts.str.len().sum() > limits.MAX_TEXT:
            raise InputError(
                f"{self._where(column.name)} is past the limit of {limits.MAX_TEXT:,} characters in a "
                "domain. Use a random sample."
            )
        present = (texts != "").to_numpy(bool) | ~self.kept
        self.kept = self.kept & present
        self._note_lost(present, "text", column)
        return texts.to_numpy(object)

    def subgroups(self) -> Cells | None:
        column = self._role("by", self.settings.by, "--by")
        return None if column is None else self._cells(column).take(self.kept)

    def quoted(self, cell: object, otherwise: str) -> str:
        """A cell for a message, if --show-patients allows: it may name a patient."""
        return quote(cell) if self.settings.show_patients else otherwise

    def keys(self, column: pd.Series, rows: Bools | slice | None = None) -> NDArray[Any]:
        """Names, by default of the kept rows."""
        missing = self.settings.missing_in(str(column.name))
        return keys_in(column.iloc[self.kept if rows is None else rows], self._where(column.name), missing)

    def patient_column(self) -> pd.Series | None:
        """The one that was given or named, or else the one that evidently names the patients."""
        return self._role("group", self.settings.group or self.source.patients or None, "--group")

    def groups(self) -> NDArray[Any] | None:
        if (column := self.patient_column()) is None:
            return None
        groups = self.keys(column)
        inferred = "group" not in self.source.given and not self.settings.group
        if inferred and pd.Series(groups).dropna().duplicated().any():
            note_patients(str(column.name), self.notes)
        if len(alone := np.flatnonzero(pd.isna(groups))):
            self.notes.append(
                f"{self.name} has {count(len(alone), 'row')} with no group; each counts as its own."
            )
            groups[alone] = [f"\t{self.name}\t{number}" for number in range(len(alone))]
        return groups

    def all_ids(self) -> NDArray[Any] | None:
        """Of every row, kept or not, and unchecked."""
        column = self._role("id", self.settings.id, "--id")
        return None if column is None else self.keys(column, slice(None))

    def ids(self) -> NDArray[Any] | None:
        column = self._role("id", self.settings.id, "--id")
        if column is None:
            return None
        ids = self.keys(column)
        if (missing := pd.isna(ids)).any():
            raise InputError(
                f"{self._where(column.name)} has no id in {self._place(int(missing.argmax()))}. Add one."
            )
        if (repeated := pd.Series(ids, dtype=object).duplicated().to_numpy()).any():
            row = int(repeated.argmax())
            raise InputError(
                f"{self._where(column.name)} repeats {self.quoted(ids[row], 'an id')} within {self.name}, in "
                f"{self._place(row)}. --id names one case; for a patient with several rows, use --group."
            )
        return ids

    def block(self, positions: Sequence[int]) -> Block:
        """These columns, for the kept rows, in memory of our own."""
        frame, at = self.source.table.frame, np.asarray(positions, dtype=np.intp)
        plain = self._stored_as_numbers[at]
        rows = slice(None) if self.kept.all() else self.kept
        dtype = np.float32 if all(frame.dtypes.iloc[at] == np.float32) else np.float64  # as embeddings are
        numbers: NDArray[Any] = np.empty((int(self.kept.sum()), len(at)), dtype, order="F")
        stored, step = np.flatnonzero(plain), max(1, _CELLS // len(frame))
        for some in np.split(stored, range(step, len(stored), step)):
            numbers[:, some] = frame.take(at[some], axis=1).to_numpy(dtype=float, na_value=np.nan)[rows]
        words, units = {}, {}
        for index in range(len(at)) if self.settings.missing else np.flatnonzero(~plain).tolist():
            position = positions[index]
            cells = (
                Cells(numbers[:, index].astype(float))
                if plain[index]
                else parse(self._text(position), self._mark).take(self.kept)
            )
            cells = cells.without(self.settings.missing_in(self.source.names[position]))
            numbers[:, index], units[index] = cells.numbers, cells.unit
            if cells.words is not None:
                words[index] = cells.words
        return Block(self.name, numbers, words, self._place, units)
