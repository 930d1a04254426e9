"""A draw of B's cases, as a blind worksheet with its record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.result import Result
from annoshift.read.images.manifests import path_column
from annoshift.read.images.paths import PATH_COLUMNS
from annoshift.remedy import spreadsheets
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread.design import design, luck_of
from annoshift.remedy.reread.draws import CODE_COLUMN, Draw, Drawn, beside, draws_in
from annoshift.remedy.reread.page.render import Asked, Page, images_folder, write_page
from annoshift.remedy.source_table import SourceTable
from annoshift.util.errors import InputError
from annoshift.util.progress import Progress
from annoshift.util.words import count, listing, name_key, natural, quote

_MOST_INPUTS = 20
_TELLING = 0.6  # a correlation between the order of the cases' names and their labels


def draw(result: Result, cases: Cases, b: SourceTable, budget: int, seed: int) -> tuple[Draw, Ints]:
    """The record, and B's rows in the sheet's order. Cases that have been re-read aren't drawn again."""
    free = np.ones(len(cases.y), bool)
    if result.reread:
        free[result.reread.rows] = False
    if not free.any():
        raise InputError(f"Every case of {result.b.name} has been re-read, so none is left to draw.")
    plan = design(cases, min(budget, int(free.sum())), free)
    seed += int((~free).sum())  # the cases that an earlier batch left are the unlucky ones, so start afresh
    rows = plan.pick(luck_of(b.names, seed))
    rows = rows[np.argsort(luck_of(b.names[rows], seed, "deal"))]
    chances = (plan.drawn / plan.sizes)[plan.strata]
    drawn = tuple(Drawn(b.names[r], int(plan.strata[r]), float(chances[r]), b.check(r)) for r in rows)
    sizes, after = tuple(plan.sizes.tolist()), tuple(sorted(b.names[~free]))
    by_id = b.sample.ids is not None
    return Draw(result.a.name, result.b.name, by_id, len(free), b.whole_check, sizes, after, drawn), rows


def stored_draw(path: Path, b: SourceTable, fresh: Draw) -> tuple[Draw, Ints] | None:
    """A page may be made for a sheet that was drawn before, even if a new draw would take other cases."""

    def asked(own: Draw) -> Draw:
        return replace(own, sizes=(len(own.cases),), cases=())

    for other, record in draws_in([path.parent] * (path.suffix.lower() == ".html")):
        if other == beside(path) and record != fresh and asked(record) == asked(fresh):
            return record, np.array([b.rows[one.case] for one in record.cases])
    return None


def sheet(
    result: Result, a: SourceTable, b: SourceTable, record: Draw, rows: Ints, show: Sequence[str]
) -> pd.DataFrame:
    """What a grader needs to find each case, and a blank column. An image's name may hold its label."""
    source, settings, kept = b.source, b.settings, b.kept[rows]
    shown = [source.column(name, "--show").rename(name) for name in show]
    hidden = {source.find(name) for name in (a.label_column, b.label_column)} - {None}
    if told := [name for name in show if source.find(name) in hidden]:
        raise InputError(
            f"--show names the label, {quote(told[0])}, and a re-read must be blind. Leave it out."
        )
    columns: dict[Any, Any] = {CODE_COLUMN: record.codes}
    if b.sample.pictures is None:
        if not record.by_id:
            columns["row"] = b.lines[rows]
            shown = shown or [source.column(name, "--features").rename(name) for name in _inputs(result, b)]
        roles = b.role("id", settings.id), b.role("group", settings.group)
        shown = [*(own for own in roles if own is not None), *shown]
    for column in shown:
        columns.setdefault(column.name, column.iloc[kept].array)
    return pd.DataFrame({**columns, a.label_column: None}, index=source.table.frame.index[kept])


def _inputs(result: Result, b: SourceTable) -> list[str]:
    """A few inputs help to recognise a case. One that a correction dropped may be a leak of its label."""
    correction = result.harmonised and result.harmonised.correction
    names = [] if b.sample.X is None else list(b.sample.X.columns)
    usable = [
        n for n in names if n not in getattr(correction, "dropped", ()) and b.source.find(n) is not None
    ]
    return usable if len(usable) <= _MOST_INPUTS else []


def page_of(
    b: SourceTable, table: pd.DataFrame, rows: Ints, show: Sequence[str], choices: Sequence[str]
) -> Page:
    """The page shows the chosen columns, or else the sheet's. It names no file or site."""
    pictures = b.sample.pictures
    names = [name for name in dict.fromkeys(show or table.columns[1:-1]) if name not in _telling(b, show)]
    if not names and pictures is None:
        raise InputError("The page would show nothing of a case. Name columns for the grader with --show.")
    images = [] if pictures is None else [pictures.paths[row] for row in rows]
    numbers = b.labels.numbers  # as they were written, before any cut
    usual = None if np.isnan(numbers).any() else (float(numbers.min()), float(numbers.max()))
    return Page(list(table[CODE_COLUMN]), [Asked(table.columns[-1], choices, usual)], table[names], images)


def _telling(b: SourceTable, show: Sequence[str]) -> list[str]:
    """Those of the chosen columns that name a case's site or file."""
    hidden = [b.settings.domain]
    if show and b.sample.pictures is not None:  # an image's id is often its file's name
        hidden += [*PATH_COLUMNS, b.settings.id, path_column(b.source, b.settings)]
    return [name for name in show if name_key(name) in map(name_key, filter(None, hidden))]


def cautions(
    b: SourceTable, record: Draw, rows: Ints, budget: int, path: Path, page: Page | None, show: Sequence[str]
) -> Iterator[str]:
    if page and (hidden := _telling(b, show)):
        yield f"The page leaves out {listing(hidden)}, since a grader mustn't see a case's site or file."
    if len(rows) < budget:
        yield f"{record.domain} has only {count(len(rows), 'case')} to draw, so the sheet has them all."
    order = np.argsort(sorted(range(len(rows)), key=lambda at: natural(record.cases[at].case)))
    labels = pd.Series(b.sample.y[rows]).rank().to_numpy()
    named = b.sample.pictures is None and not (page and show and b.settings.id not in show)
    if named and np.ptp(labels) and abs(np.corrcoef(order, labels)[0, 1]) > _TELLING:
        what = "ids" if record.by_id else "rows"
        yield (
            f"The {what} of {record.domain} run in the order of its labels, so they give those away. Have "
            f"someone else look up the cases, and show the grader only the {quote(CODE_COLUMN)}."
        )
    for other, earlier in draws_in([path.parent]):
        if other != beside(path) and earlier.tag == record.tag:
            yield f"These are the same cases as in {other}. For new ones, give its filled sheet as --reread."


def store(
    path: Path,
    table: pd.DataFrame,
    record: Draw,
    choices: Sequence[str],
    page: Page | None,
    progress: Progress,
) -> list[Path]:
    """Write the sheet, any page and the record; or nothing, if a file is in the way of one."""
    sheets, html = ([], path) if path.suffix.lower() == ".html" else ([path], path.with_suffix(".html"))
    pages = [html, *[images_folder(html)] * bool(page.images)] if page else []
    records = [] if (beside(path), record) in draws_in([path.parent]) else [beside(path)]
    for taken in (*sheets, *pages, *records):
        spreadsheets.check_free(taken)
    pages = write_page(html, page, progress) if page else []
    for name in records:
        spreadsheets.write(name, record.text())
    for name in sheets:
        spreadsheets.write(name, table, choices)
    return [*sheets, *pages, beside(path)]
