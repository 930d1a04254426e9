"""Filled worksheets, to the ledger."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.core.domain import Notes
from annoshift.core.result import Origin
from annoshift.core.scale import Scale
from annoshift.questions.reread import checks
from annoshift.questions.reread.answers import UNGRADABLE, Answer, Save, last_words
from annoshift.questions.reread.draws import CODE, CODE_COLUMN, Draw, Frame, find_draw
from annoshift.questions.reread.label_map import LabelMap
from annoshift.questions.reread.ledger import Answers, Batch, Ledger
from annoshift.questions.reread.sheets import Opinions, repeated
from annoshift.questions.reread.source_table import SourceTable
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

_MOST_CHANGE = 0.05  # in a domain's number of cases, since the draw


@dataclass(eq=False)
class _Sheets:
    """What has been read so far for one `Batch`."""

    table: SourceTable
    batch: Batch
    saves: dict[tuple[Opinions, str], Save] = field(default_factory=dict)

    def add(self, opinions: Opinions, row: int, case: int, answer: Answer, what: str) -> None:
        save = self.saves.setdefault((opinions, answer.reader), Save(opinions.origin, answer.reader, {}))
        if case in save.answers:
            raise repeated(opinions, row, what)
        save.answers[case] = answer

    def answered(self, notes: Notes) -> Batch:
        answers: Answers = {}
        for reader, own in last_words([*self.saves.values()], notes).items():
            for case, answer in own.items():
                answers.setdefault(case, {})[reader] = answer
        origins = dict.fromkeys(save.origin for save in self.saves.values())
        return replace(self.batch, origin=listing(origins, 3, quoted=False), answers=answers)


def read_ledger(
    origin: Origin, items: Sequence[Any], domains: Sequence[SourceTable], scale: Scale, notes: Notes
) -> Ledger:
    """The answers for these domains, the reference first. Other sites' cases are passed over."""
    reader, settings = _Reader(domains, LabelMap(domains, scale), notes), origin.settings
    # A draw's record lies beside its sheet, or else in the current folder or beside the data.
    files = (Path(item).expanduser().parent for item in origin.items if isinstance(item, str | PathLike))
    folders, columns = [Path(), *files], (*settings.positive[:1], "reread", "second_opinion")
    for item in items:
        opinions = Opinions(item, "--reread", domains, columns)
        notes.extend(opinions.source.table.notes)
        reader.add(opinions, [*([opinions.path.parent] if opinions.path else []), *folders])
    found = {own: own.answered(notes) for own in reader.sheets.values()}
    ledger = Ledger(tuple(sorted((own for own in found.values() if own.answers), key=lambda own: own.look)))
    for sheets, batch in found.items():
        if batch.answers and batch.strata is None:
            checks.check_random(batch.origin, sheets.table, np.array([*batch.answers]))
        if batch.answers and (lacking := set(batch.after) - ledger.answers(batch.site).keys()):
            raise InputError(
                f"{batch.origin} was drawn from the cases that an earlier sheet left, and "
                f"{len(lacking):,} answers of that sheet are missing. Give --reread once for each sheet."
            )
    notes.extend(_notes(ledger))
    return ledger


class _Reader:
    def __init__(self, domains: Sequence[SourceTable], label_map: LabelMap, notes: Notes) -> None:
        self.domains, self.label_map, self.notes, self.settings = (
            domains,
            label_map,
            notes,
            domains[0].settings,
        )
        self.sheets: dict[tuple[str, int, SourceTable], _Sheets] = {}  # by the draw's tag and site
        self.names: dict[str, str] = {}  # each reader's, as it was first spelled
        self.draws: dict[str, tuple[Draw, dict[int, tuple[_Sheets, int]]]] = {}

    def add(self, opinions: Opinions, folders: Sequence[Path]) -> None:
        answers = {
            row: replace(answer, reader=self.names.setdefault(fold(answer.reader), answer.reader))
            for row, answer in opinions.rereads(self.label_map).items()
        }
        if (codes := _codes(opinions)) is None:
            return self._add_own(opinions, answers, folders)
        pictured = self.domains[0].sample.pictures is not None
        ids = opinions.keys([self.settings.id or (None if pictured else "id")])
        for row, answer in answers.items():
            code = CODE.fullmatch(codes[row] or "")
            if code and (tag := code[1].lower()) not in self.draws:
                draw = find_draw(tag, opinions.path, folders, opinions.origin)
                self.draws[tag] = draw, self._located(draw, opinions.origin)
            if not code or not 0 < int(code[2]) <= len(self.draws[tag][0].cases):
                what = f"the id {quote(ids[row])}" if ids is not None and ids[row] else "a label"
                raise InputError(
                    f"{opinions.where(row)} has {what} with the unknown code {quote(codes[row] or '')}. Only "
                    "the cases that were drawn can count: restore the code, or delete the row."
                )
            (draw, located), number = self.draws[tag], int(code[2]) - 1
            drawn, frame = draw.cases[number], draw.sites[draw.cases[number].site]
            if number not in located:
                self._check_not_gone(draw, number, opinions.origin)
                continue
            sheets, case = located[number]
            written = ids[row] if ids is not None and frame.by_id else None
            checks.check_drawn(opinions.where(row), written, drawn, case, sheets.table)
            sheets.add(opinions, row, case, answer, f"the case {quote(codes[row])}, id {quote(drawn.case)}")

    def _located(self, draw: Draw, origin: str) -> dict[int, tuple[_Sheets, int]]:
        """For each of a draw's cases that this comparison has: its batch, and its row."""
        located: dict[int, tuple[_Sheets, int]] = {}
        for site, frame in enumerate(draw.sites):
            own = {number: case for number, case in enumerate(draw.cases) if case.site == site}
            drawn = np.bincount([case.stratum for case in own.values()], minlength=len(frame.sizes)).tolist()
            for table in self._tables_of(frame, [case.case for case in own.values()], origin):
                rows = {
                    number: table.rows[case.case] for number, case in own.items() if case.case in table.rows
                }
                strata = {row: own[number].stratum for number, row in rows.items()}
                after = [table.rows[name] for name in frame.after if name in table.rows]
                batch = Batch(
                    "",
                    table.sample.name,
                    {},
                    (draw.batch, draw.tag),
                    strata,
                    frame.sizes,
                    drawn,
                    after,
                    draw.shown,
                )
                sheets = self.sheets[draw.tag, site, table] = _Sheets(table, batch)
                located |= {number: (sheets, row) for number, row in rows.items()}
        if not located:
            raise InputError(
                f"{origin} holds cases of {listing((own.name for own in draw.sites), quoted=False)}, and "
                f"none of {listing((own.sample.name for own in self.domains), quoted=False)}. Compare the "
                "data that it was drawn from, under the same names."
            )
        return located

    def _check_not_gone(self, draw: Draw, number: int, origin: str) -> None:
        """A case may be of another site, or lack a label for one of several findings."""
        drawn = draw.cases[number]
        tables = [table for tag, site, table in self.sheets if (tag, site) == (draw.tag, drawn.site)]
        if tables and len(draw.sites[drawn.site].digests) == 1:
            raise InputError(
                f"{origin} was drawn with the case {quote(drawn.case)}, which {tables[0].sample.name} no "
                "longer has. Use the data as it was then, or clear that row."
            )

    def _tables_of(self, frame: Frame, cases: Sequence[str], origin: str) -> list[SourceTable]:
        """The domain that a draw's site is: by its content, or else by its name."""
        same = [own for own in self.domains if own.whole_check in frame.digests]
        named = [own for own in self.domains if own.sample.name == frame.name]
        if same:
            return ([own for own in same if own in named] or same)[:1]
        by_id = self.domains[0].sample.ids is not None
        if named and frame.by_id != by_id:
            raise InputError(
                f"{origin} was drawn {'with' if frame.by_id else 'without'} --id. Do the same here."
            )
        if not named or (by_id and not any(name in named[0].rows for name in cases)):
            return []
        rows = len(named[0].kept)
        if not by_id or all(abs(rows - then) > _MOST_CHANGE * then for then in frame.rows):
            how = f"it had {count(frame.rows[0], 'case')}, and has {rows:,}"
            how = how if rows != frame.rows[0] else "without --id, its rows must keep their order and labels"
            raise InputError(
                f"{frame.name} has changed since {origin} was drawn: {how}. Use the data as it was then, or "
                "draw again."
            )
        self.notes.append(
            f"{frame.name} has changed a little since {origin} was drawn, though not in the cases re-read. "
            "The re-reads speak for it as it was."
        )
        return named

    def _add_own(self, opinions: Opinions, answers: Mapping[int, Answer], folders: Sequence[Path]) -> None:
        readers = {row: answer.reader for row, answer in answers.items()}
        # An id that both sites have is B's, unless a column says otherwise.
        usual = self.domains[1] if len(self.domains) == 2 else None
        for name, cases in opinions.cases(self.domains, np.array([*answers]), usual, readers).items():
            table = next(own for own in self.domains if own.sample.name == name)
            if not cases:
                continue
            rows: Ints = np.array([*cases.values()])
            earlier = [sheets for sheets in self.sheets.values() if sheets.table is table]
            done = {row for sheets in earlier for save in sheets.saves.values() for row in save.given}
            seeds = {seed + more for seed in (0, self.settings.seed) for more in (0, len(done))}
            checks.check_not_ours(opinions, table, np.unique(rows), folders, seeds)
            labels = np.array([answers[row].label for row in cases])
            checks.check_second(opinions, table, table.sample.y[rows] == labels)
            sheets = self.sheets.setdefault(("", 0, table), _Sheets(table, Batch("", name, {})))
            for row, case in cases.items():
                sheets.add(opinions, row, case, answers[row], f"the id {quote(table.names[case])}")


def _codes(opinions: Opinions) -> Any:
    """The column of our codes, even if it was renamed."""
    if (codes := opinions.keys([CODE_COLUMN])) is not None:
        return codes
    for at, name in enumerate(opinions.source.names):
        if any(CODE.fullmatch(str(cell).strip()) for cell in opinions.source.table.frame.iloc[:5, at]):
            return opinions.keys([name])
    return None


def _notes(ledger: Ledger) -> Iterator[str]:
    for look in dict.fromkeys(batch.look for batch in ledger.batches):
        batches = [batch for batch in ledger.batches if batch.look == look]
        drawn, origin = sum(len(batch.strata or ()) for batch in batches), batches[-1].origin
        if not drawn:
            yield (
                f"{origin} wasn't drawn by `annoshift reread`, so it is taken as a simple random sample of "
                f"{listing((batch.site for batch in batches), quoted=False)}. If its cases were chosen in "
                "any other way, the gap from it is wrong."
            )
        elif blank := drawn - sum(len(batch.answers) for batch in batches):
            yield (
                f"{blank:,} of the {drawn:,} cases of {origin} have no label. They are taken as blank by "
                f'chance; if the hard cases were skipped, the gap may be too small. Write "{UNGRADABLE}" for '
                "those, and the interval allows for them."
            )
