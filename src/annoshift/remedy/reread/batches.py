"""Filled worksheets, to the answers for each draw of each domain."""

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
from annoshift.remedy.reread import checks
from annoshift.remedy.reread.answers import UNGRADABLE, Answer, Save, last_words
from annoshift.remedy.reread.draws import CODE, CODE_COLUMN, Draw, find_draw
from annoshift.remedy.reread.label_map import LabelMap
from annoshift.remedy.reread.pooling import Batch
from annoshift.remedy.reread.sheets import Opinions, repeated
from annoshift.remedy.source_table import SourceTable
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

_MOST_CHANGE = 0.05  # in a domain's number of cases, since the draw


@dataclass(eq=False)
class _Sheets:
    """What has been read so far for one `Batch`."""

    draw: Draw | None
    after: Sequence[int] = ()
    strata: dict[int, int] = field(default_factory=dict)
    saves: dict[tuple[Opinions, str], Save] = field(default_factory=dict)

    def add(self, opinions: Opinions, row: int, case: int, answer: Answer, what: str) -> None:
        save = self.saves.setdefault((opinions, answer.reader), Save(opinions.origin, answer.reader, {}))
        if case in save.answers:
            raise repeated(opinions, row, what)
        save.answers[case] = answer

    def batch(self, notes: Notes) -> Batch:
        answers: dict[int, dict[str, Answer]] = {}
        for reader, own in last_words([*self.saves.values()], notes).items():
            for case, answer in own.items():
                answers.setdefault(case, {})[reader] = answer
        origins = dict.fromkeys(save.origin for save in self.saves.values())
        return Batch(listing(origins, 3, quoted=False), self.draw, answers, self.strata, self.after)


def _folders_of(origin: Origin) -> list[Path]:
    """Where a draw's record may lie, other than beside its sheet."""
    return [
        Path(),
        *(Path(item).expanduser().parent for item in origin.items if isinstance(item, str | PathLike)),
    ]


def read_batches(
    origin: Origin, items: Sequence[Any], domains: Sequence[SourceTable], scale: Scale, notes: Notes
) -> dict[str, list[Batch]]:
    """Each domain's batches. The first of `domains` is the one whose graders re-read."""
    reader = _Reader(domains, LabelMap(domains, scale), origin.settings.seed)
    for item in items:
        opinions = Opinions(item, "--reread", domains, ("reread", "second_opinion"))
        notes.extend(opinions.source.table.notes)
        reader.add(opinions, [*([opinions.path.parent] if opinions.path else []), *_folders_of(origin)])
    found: dict[str, list[Batch]] = {}
    for (source_table, _), sheets in sorted(reader.sheets.items(), key=lambda entry: entry[0][1]):
        if not (batch := sheets.batch(notes)).answers:
            continue
        found.setdefault(source_table.sample.name, []).append(batch)
        notes.extend(_notes(batch, source_table, domains[0].sample.name))
        if batch.draw is None:
            checks.check_random(batch.origin, source_table, np.array([*batch.answers]))
    for batches in found.values():
        read = {row for batch in batches for row in batch.answers}
        for batch in batches:
            if lacking := set(batch.after) - read:
                raise InputError(
                    f"{batch.origin} was drawn from the cases that an earlier sheet left, and "
                    f"{len(lacking):,} answers of that sheet are missing. Give --reread once for each sheet."
                )
    return found


class _Reader:
    def __init__(self, domains: Sequence[SourceTable], label_map: LabelMap, seed: int) -> None:
        self.reference, self.domains, self.label_map, self.seed = domains[0], domains[1:], label_map, seed
        self.sheets: dict[tuple[SourceTable, str], _Sheets] = {}
        self.names: dict[str, str] = {}  # each reader's, as it was first spelled

    def add(self, opinions: Opinions, folders: Sequence[Path]) -> None:
        answers = {
            row: replace(answer, reader=self.names.setdefault(fold(answer.reader), answer.reader))
            for row, answer in opinions.rereads(self.label_map).items()
        }
        if (codes := _codes(opinions)) is None:
            return self._add_own(opinions, answers, folders)
        pictured = self.reference.sample.pictures is not None
        ids = opinions.keys([opinions.settings.id or (None if pictured else "id")])
        draws: dict[str, tuple[Draw, SourceTable]] = {}
        for row, answer in answers.items():
            code = CODE.fullmatch(codes[row] or "")
            if code and (tag := code[1].lower()) not in draws:
                draw = find_draw(tag, opinions.path, folders, opinions.origin)
                draws[tag] = draw, self._domain_of(draw, opinions.origin)
            if not code or not 0 < int(code[2]) <= len(draws[tag][0].cases):
                what = f"the id {quote(ids[row])}" if ids is not None and ids[row] else "a label"
                raise InputError(
                    f"{opinions.where(row)} has {what} with the unknown code {quote(codes[row] or '')}. Only "
                    "the cases that were drawn can count: restore the code, or delete the row."
                )
            draw, source_table = draws[tag]
            if (source_table, tag) not in self.sheets:
                after = [_case_of(name, source_table, opinions.origin) for name in draw.after]
                self.sheets[source_table, tag] = _Sheets(draw, after)
            sheets, drawn = self.sheets[source_table, tag], draw.cases[int(code[2]) - 1]
            case = _case_of(drawn.case, source_table, opinions.origin)
            checks.check_drawn(
                opinions.where(row),
                ids[row] if ids is not None and draw.by_id else None,
                drawn,
                case,
                source_table,
            )
            sheets.add(opinions, row, case, answer, f"the case {quote(codes[row])}, id {quote(drawn.case)}")
            sheets.strata[case] = drawn.stratum

    def _domain_of(self, draw: Draw, origin: str) -> SourceTable:
        named = [own for own in self.domains if own.sample.name == draw.domain]
        same = named or [own for own in self.domains if own.whole_check == draw.digest]
        lost = not same and (len(self.domains) > 1 or draw.domain == self.reference.sample.name)
        if lost or any(own.sample.name == draw.reference for own in self.domains):
            raise InputError(
                f"{origin} holds cases of {draw.domain}, for the graders of {draw.reference}. Compare those "
                f"domains, with {draw.reference} first or as --reference."
            )
        source_table = (same or self.domains)[0]
        if draw.by_id != (source_table.sample.ids is not None):
            raise InputError(
                f"{origin} was drawn {'with' if draw.by_id else 'without'} --id. Do the same here."
            )
        rows = len(source_table.kept)
        if abs(rows - draw.rows) > _MOST_CHANGE * draw.rows or not (
            draw.by_id or source_table.whole_check == draw.digest
        ):
            how = f"it had {count(draw.rows, 'case')}, and has {rows:,}"
            how = how if rows != draw.rows else "without --id, its rows must keep their order and labels"
            raise InputError(
                f"{source_table.sample.name} has changed since {origin} was drawn: "
                f"{how}. Use the data as it was then, or draw again."
            )
        return source_table

    def _add_own(self, opinions: Opinions, answers: Mapping[int, Answer], folders: Sequence[Path]) -> None:
        readers = {row: answer.reader for row, answer in answers.items()}
        for name, cases in opinions.cases(self.domains, np.array([*answers]), None, readers).items():
            source_table = next(own for own in self.domains if own.sample.name == name)
            if not cases:
                continue
            rows: Ints = np.array([*cases.values()])
            earlier = [sheets for (own, _), sheets in self.sheets.items() if own is source_table]
            done = {row for sheets in earlier for save in sheets.saves.values() for row in save.given}
            seeds = {seed + more for seed in (0, self.seed) for more in (0, len(done))}
            checks.check_not_ours(opinions, source_table, np.unique(rows), folders, seeds)
            labels = np.array([answers[row].label for row in cases])
            checks.check_second(opinions, source_table, source_table.sample.y[rows] == labels)
            sheets = self.sheets.setdefault((source_table, ""), _Sheets(None))
            for row, case in cases.items():
                sheets.add(opinions, row, case, answers[row], f"the id {quote(source_table.names[case])}")


def _codes(opinions: Opinions) -> Any:
    """The column of our codes, even if it was renamed."""
    if (codes := opinions.keys([CODE_COLUMN])) is not None:
        return codes
    for at, name in enumerate(opinions.source.names):
        if any(CODE.fullmatch(str(cell).strip()) for cell in opinions.source.table.frame.iloc[:5, at]):
            return opinions.keys([name])
    return None


def _case_of(name: str, source_table: SourceTable, origin: str) -> int:
    if len(found := source_table.find(name, exact=True)) != 1:
        raise InputError(
            f"{origin} was drawn with the case {quote(name)}, which {source_table.sample.name} no longer "
            "has. Use the data as it was then, or clear that row."
        )
    return found[0]


def _notes(batch: Batch, source_table: SourceTable, reference: str) -> Iterator[str]:
    name = source_table.sample.name
    if batch.draw is None:
        yield (
            f"{batch.origin} wasn't drawn by `annoshift reread`, so it is taken as a simple random sample of "
            f"{name}. If its cases were chosen in any other way, the gap from it is wrong."
        )
        return
    if batch.draw.reference != reference:
        yield (
            f"{batch.origin} was drawn for the graders of {batch.draw.reference}, and is taken as those of "
            f"{reference}."
        )
    if blank := len(batch.draw.cases) - len(batch.answers):
        yield (
            f"{blank:,} of the {len(batch.draw.cases):,} cases of {batch.origin} have no label. They are "
            "taken as blank by chance; if the hard cases were skipped, the gap may be too small. Write "
            f'"{UNGRADABLE}" for those, and the interval allows for them.'
        )
    if source_table.whole_check != batch.draw.digest:
        yield (
            f"{name} has changed a little since {batch.origin} was drawn, though not in the cases re-read. "
            "The re-reads speak for it as it was."
        )
