"""A draw of B's cases, as a blind worksheet with its record."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.result import Result
from annoshift.remedy import spreadsheets
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread.design import design, luck_of
from annoshift.remedy.reread.draws import CODE_COLUMN, Draw, Drawn, beside, draws_in
from annoshift.remedy.source_table import SourceTable
from annoshift.util.errors import InputError
from annoshift.util.words import count, natural, quote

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


def cautions(b: SourceTable, record: Draw, rows: Ints, budget: int, path: Path) -> Iterator[str]:
    if len(rows) < budget:
        yield f"{record.domain} has only {count(len(rows), 'case')} to draw, so the sheet has them all."
    order = np.argsort(sorted(range(len(rows)), key=lambda at: natural(record.cases[at].case)))
    labels = pd.Series(b.sample.y[rows]).rank().to_numpy()
    if b.sample.pictures is None and np.ptp(labels) and abs(np.corrcoef(order, labels)[0, 1]) > _TELLING:
        what = "ids" if record.by_id else "rows"
        yield (
            f"The {what} of {record.domain} run in the order of its labels, so they give those away. Have "
            f"someone else look up the cases, and show the grader only the {quote(CODE_COLUMN)}."
        )
    for other, earlier in draws_in([path.parent]):
        if other != beside(path) and earlier.tag == record.tag:
            yield f"These are the same cases as in {other}. For new ones, give its filled sheet as --reread."


def store(
    path: Path, table: pd.DataFrame, record: Draw, choices: Sequence[str], images: Sequence[str]
) -> list[Path]:
    """Write the sheet, any page and the record; or nothing, if a file is in the way of one."""
    page = path.with_suffix(".html")
    if path == page and not images:
        raise InputError(
            f"{path} would be a page of images, and these are tables. End --out in .csv or .xlsx."
        )
    contents: dict[Path, pd.DataFrame | str] = {} if path == page else {path: table}
    for taken in [*contents, *[page] * bool(images)]:
        spreadsheets.check_free(taken)
    records = {} if (beside(path), record) in draws_in([path.parent]) else {beside(path): record.text()}
    for taken in records:
        spreadsheets.check_free(taken)
    if images:
        from annoshift.remedy.reread.page import render

        contents[page] = render(record.codes, images, choices, table.columns[-1], graded_name(path))
    for name, content in {**records, **contents}.items():
        spreadsheets.write(name, content, choices)
    return [*contents, beside(path)]


def graded_name(path: Path) -> str:
    """Of the file that the page saves."""
    return f"{path.stem}-graded.csv"
