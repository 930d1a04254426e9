"""Re-reads of outlines: one reader outlines cases of both sites, blind, so that their own habits cancel.

The draw's record, the ledger and the equating are those of any other label.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from annoshift.core.domain import Notes
from annoshift.core.result import Origin, Result
from annoshift.core.settings import Settings
from annoshift.engine.verdict.conclude import with_rereads
from annoshift.questions.outlines.draw import CORNERS, MASK, check_of
from annoshift.questions.outlines.gaps import Label
from annoshift.questions.outlines.numbers import Outlined, tabulate
from annoshift.questions.reread.answers import Answer
from annoshift.questions.reread.draws import CODE, CODE_COLUMN, Draw, find_draw
from annoshift.questions.reread.ledger import Batch, Ledger
from annoshift.questions.reread.settle import settle
from annoshift.read.annotations.outline import Outline
from annoshift.read.annotations.readings import Readings, read_outlines
from annoshift.read.images.paths import located
from annoshift.read.sources import Source, open_one
from annoshift.util.errors import InputError

READER = ""  # among the readings' names, which no domain can have

_MOST_CHANGE = 0.05  # in a site's number of cases since the draw


@dataclass(frozen=True, eq=False)
class Reoutlined:
    """A reader's outlines beside the sites' own.

    answers: a row for each, with the site's `name` and `case`, the `reader`, the draw's `tag`, and the
        reader's found, count and size. Those are the site's own numbers plus the difference on that case.
    """

    answers: pd.DataFrame
    draws: dict[str, Draw]
    outlined: Outlined  # the sites' readings of those cases, and then the reader's

    def settled(self, result: Result, label: Label, notes: Notes) -> Result:
        """The result that stands after them."""
        if result.final.fitted is None:  # a site has outlined nothing
            return result
        samples = {own.name: own for own in (result.final.fitted.a, result.final.fitted.b)}
        batches = [
            batch
            for record in sorted(self.draws.values(), key=lambda own: (own.batch, own.tag))
            for site, frame in enumerate(record.sites)
            if (batch := self._batch(record, site, label.gap, samples[frame.name].ids)).answers
        ]
        if not batches or label.rows["value"].nunique() < 2:  # one number for all is no scale to equate
            return result
        after, said = settle(result, Ledger(tuple(batches)), same_reader=label.settings.same_reader)
        notes.extend(said)
        if after.reread is None or not after.reread.parts or after.harmonised:
            return after
        return with_rereads(result, replace(after.reread, parts=()))  # as in `total_only`

    def _batch(self, record: Draw, site: int, gap: str, ids: Any) -> Batch:
        frame, row_of = record.sites[site], {case: row for row, case in enumerate(ids)}
        own = self.answers[(self.answers["tag"] == record.tag) & (self.answers["name"] == frame.name)]
        answers: dict[int, dict[str, Answer]] = defaultdict(dict)
        for case, reader, value in own[["case", "reader", gap]].dropna().itertuples(index=False):
            if case in row_of:
                answers[row_of[case]][reader] = Answer(float(value), reader=reader)
        # A case in which the reader found nothing has no size, and yet isn't waiting to be read.
        cases, seen = [case for case in record.cases if case.site == site], set(own["case"])
        strata = {
            row_of[case.case]: case.stratum
            for case in cases
            if case.case in row_of and (row_of[case.case] in answers or case.case not in seen)
        }
        drawn = np.bincount([case.stratum for case in cases], minlength=2).tolist()
        sizes = (0, frame.sizes[1]) if gap == "size" else frame.sizes
        after = [row_of[case] for case in frame.after if case in row_of]
        look = record.batch, record.tag
        return Batch(record.tag, frame.name, dict(answers), look, strata, sizes, drawn, after)


class _Redrawn(NamedTuple):
    row: int  # of the sites' readings
    reader: str
    tag: str
    outline: Callable[[], Outline]


def read_back(origin: Origin, outlined: Outlined, readings: Readings, notes: Notes) -> Reoutlined:
    """What --reread names: sheets, folders of masks, or a tool's exports. `readings` are all the sites'."""
    redrawn, draws = _by_their_codes(origin, outlined, notes)
    rows, total = np.array([one.row for one in redrawn]), len(redrawn)
    if unread := sum(len(own.cases) for own in draws.values()) - len(set(rows)):
        notes.append(
            f"Of the cases drawn, {unread:,} have no outline by the reader, and count as not yet read. Where "
            "there was nothing to outline, save an empty mask."
        )
    first, own = readings.take(rows), outlined.readings.loc[rows].reset_index(drop=True)
    second = replace(
        first,
        raters=np.full(total, "The reader", object),
        outlines=[partial(_placed, one.outline, readings.outlines[one.row]) for one in redrawn],
    )
    names, pairs = [*own["name"], *[READER] * total], [(k, k + total) for k in range(total)]
    compared = tabulate([first, second], names, pairs, replace(origin.settings, positive=(), negative=()), [])
    site, reader = compared.readings[:total], compared.readings[total:].reset_index(drop=True)
    answers = own[["name", "case"]].assign(
        reader=[one.reader for one in redrawn],
        tag=[one.tag for one in redrawn],
        found=reader["found"],
        count=(own["count"] + reader["count"] - site["count"]).clip(lower=1) * reader["found"],
        size=np.log(own["size"].where(own["found"])) + reader["shared_size"] - site["shared_size"],
    )
    return Reoutlined(answers, draws, compared)


def _by_their_codes(
    origin: Origin, outlined: Outlined, notes: Notes
) -> tuple[list[_Redrawn], dict[str, Draw]]:
    """Each of the reader's outlines with its case, and the draws that they are from, by their tags."""
    table, draws, found = outlined.readings, dict[str, Draw](), dict[tuple[int, str], _Redrawn]()
    row_of = {key: row for row, key in enumerate(zip(table["name"], table["case"], strict=True))}
    for item in origin.settings.reread:
        path = Path(item).expanduser() if isinstance(item, str | os.PathLike) else None
        own = _readings(item, path, outlined, origin.settings, notes)
        folders = [*([path.parent, path] if path else []), Path(), *(Path(f).parent for f in origin.files)]
        where = own.source.table.origin
        for at, name in enumerate(own.ids):
            if not (code := CODE.search(name)):
                raise InputError(
                    f"{where} has a case with no code such as R-1a2b3c4d-001 in its name. Keep the names "
                    "that `annoshift reread` gave the images."
                )
            if (tag := code[1].lower()) not in draws:
                draws[tag] = _checked(find_draw(tag, path, folders, where), table, where)
            if not 0 < int(code[2]) <= len(draws[tag].cases):
                raise InputError(f"{where} has the code {code[0]}, which wasn't drawn. Restore it.")
            case, reader = draws[tag].cases[int(code[2]) - 1], "" if own.raters is None else own.raters[at]
            row = row_of[draws[tag].sites[case.site].name, case.case]
            if (row, reader) in found:
                raise InputError(
                    f"--reread has two outlines of {code[0]} by one reader. Give each once, or list them in "
                    "one sheet, with the readers' names in a column 'reader'."
                )
            found[row, reader] = _Redrawn(row, reader, tag, own.outlines[at])
    return list(found.values()), draws


def _checked(record: Draw, table: pd.DataFrame, where: str) -> Draw:
    """The sites must be as they were at the draw, or its probabilities would no longer hold."""
    for at, frame in enumerate(record.sites):
        site = table[(table["name"] == frame.name) & table["image"].notna()]
        checks = {case.case: check_of(case) for case in site.itertuples()}
        same = all(checks.get(case.case) == case.check for case in record.cases if case.site == at)
        if not same or abs(len(site) - frame.rows[0]) > _MOST_CHANGE * frame.rows[0]:
            raise InputError(
                f"{where} was drawn from other outlines of {frame.name} than these. Give the files and flags "
                "that `annoshift reread` had."
            )
    return record


def _placed(reader: Callable[[], Outline], site: Callable[[], Outline]) -> Outline:
    """The reader's outline with the spacing that the site's has, which a PNG copy couldn't pass on."""
    outline = reader()
    return replace(outline, grid=replace(outline.grid, spacing=site().grid.spacing or outline.grid.spacing))


def _readings(item: Any, path: Path | None, outlined: Outlined, settings: Settings, notes: Notes) -> Readings:
    """The reader draws one class, whatever its name. Of several, --positive picks it."""
    plain = Settings(encoding=settings.encoding, show_patients=settings.show_patients)
    if path and path.is_dir():
        files = [str(file.absolute()) for file in sorted(path.iterdir()) if CODE.search(file.name)]
        if not files:
            raise InputError(
                f"{path} has no file with a code such as R-1a2b3c4d-001 in its name. Add the masks."
            )
        codes = [found[0] for file in files if (found := CODE.search(Path(file).name))]
        source = open_one(pd.DataFrame({CODE_COLUMN: codes, MASK: files}), plain, notes)
        source = replace(source, table=replace(source.table, origin=str(path)))
    else:
        source = open_one(item, plain, notes)
    if source.table.drawings is not None:
        named: dict[str, Any] = {"boxes": "bbox"} if outlined.boxes else {}
    else:
        named = {"id": CODE_COLUMN} | ({"boxes": CORNERS} if outlined.boxes else {"masks": MASK})
        source = source if outlined.boxes else _saved(source)
    source = replace(source, name="The reader", patients="")
    own = read_outlines(source, replace(plain, **named), [])
    if settings.positive and len({name for outline in own.outlines for name in outline().classes}) > 1:
        return read_outlines(source, replace(plain, positive=settings.positive, **named), [])
    return own


def _saved(source: Source) -> Source:
    """The rows whose mask the reader has saved."""
    names = source.column(MASK, "--reread").fillna("").astype(str)
    rows = np.flatnonzero([bool(name and located(source.home, name)) for name in names])
    if not len(rows):
        raise InputError(
            f"None of the masks that {source.table.origin} lists has been saved yet. Save each under the "
            "name there, or give --reread their folder."
        )
    return source.take(rows)
