"""The two functions that act on a diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.options import names_in
from annoshift.core.result import FindingResults, ManyResults, Origin, Result
from annoshift.core.settings import UNWEIGHTED
from annoshift.remedy import spreadsheets
from annoshift.remedy.align.copy import copy_of, new_columns
from annoshift.remedy.align.labels import aligned, unchanged
from annoshift.remedy.align.weights import case_mix_weights, mix_differs
from annoshift.remedy.apply import check_rereadable
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread import worksheet
from annoshift.remedy.reread.design import forecast
from annoshift.remedy.reread.label_map import LabelMap
from annoshift.remedy.reread.page.render import graded_name
from annoshift.remedy.source_table import SourceTable, reopen
from annoshift.report.prose import remedies
from annoshift.util.errors import InputError
from annoshift.util.words import listing

_MOST_CASES, _MOST_ON_PAGE = 100_000, 1000


@dataclass(frozen=True, eq=False)
class Worksheet:
    """Cases of B for A's graders. `half_width` is that of the interval which they should buy."""

    table: pd.DataFrame = field(repr=False)
    files: tuple[Path, ...]
    half_width: float
    warnings: tuple[str, ...]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True, eq=False)
class Aligned:
    """B's `table` with labels on A's scale, and its rows that `changes`, the likeliest first."""

    table: pd.DataFrame = field(repr=False)
    changes: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def reread(
    result: Result,
    out: str | PathLike[str] | None = None,
    *,
    cases: int = 100,
    show: str | Sequence[str] | None = None,
) -> Worksheet:
    """Draw cases of B for A's graders, and write a blind worksheet with the record of the draw beside it.

    Images also get a page to grade in, with a folder beside it if they are large. Give the filled sheet to
    `diagnose(..., reread=)`; drawing from that result gives a second batch.

    Parameters
    ----------
    result : Diagnosis
        What `diagnose` returned. Its tables are read again, so leave them as they were.
    out : path, optional
        Ends in .csv, .tsv or .xlsx; or in .html for the page alone, which tables can have too. By default
        reread.csv, or the first such name that is free.
    cases : int
        How many to draw.
    show : str or list, optional
        More columns for the grader to see. A page shows just these, and any `text`.

    Returns
    -------
    Worksheet
        With the blank sheet as `table`, the `files` written, `warnings`, and `half_width`, a forecast of the
        interval that the re-reads will give.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> result = annoshift.diagnose(tables(), label="grade", group="patient")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sheet = annoshift.reread(result, pathlib.Path(folder, "sheet.csv"), cases=50)
    >>> len(sheet.table), [file.name for file in sheet.files]
    (50, ['sheet.csv', 'sheet.draw.json'])
    """
    origin, a, b = _opened(result, "reread")
    path = sheet_path(out, cases)
    paged = b.sample.pictures is not None or path.suffix.lower() == ".html"
    chosen = [*names_in(show), *filter(None, [origin.settings.text])]
    if paged and cases > _MOST_ON_PAGE:
        raise InputError(f"--cases is {cases:,}, and a page holds {_MOST_ON_PAGE:,}. Draw in batches.")
    numbers = Cases(result)
    record, rows = worksheet.draw(result, numbers, b, int(cases), origin.settings.seed)
    earlier = worksheet.stored_draw(path, b, record)
    record, rows = earlier or (record, rows)
    table = worksheet.sheet(result, a, b, record, rows, chosen)
    done = len(record.after)
    budgets = dict.fromkeys(min(times * len(rows), len(numbers.y) - done) for times in (1, 2, 4))
    forecasts = {budget: forecast(result, numbers, done + budget) for budget in budgets}
    label_map = LabelMap([a, b], result.scale)
    page = worksheet.page_of(b, table, rows, chosen, label_map.choices) if paged else None
    files = worksheet.store(path, table, record, label_map.choices, page, origin.settings.progress)
    filled = path.with_name(graded_name(path)) if paged else path
    again = [f"The page has the cases of {files[-1]}, which were drawn before."] * bool(earlier)
    return Worksheet(
        table,
        tuple(files),
        forecasts[len(rows)][1],
        (*again, *worksheet.cautions(b, record, rows, cases, path, page, chosen)),
        remedies.of_worksheet(result, forecasts, files, filled, a.label_column, label_map.allowed),
    )


def align(result: Result, out: str | PathLike[str] | None = None) -> Aligned:
    """Put B's labels on A's scale, and weight its cases to A's case mix, in new columns of a copy.

    Labels stay as they are where no gap was found.

    Parameters
    ----------
    result : Diagnosis
        What `diagnose` returned. Its tables are read again, so leave them as they were.
    out : path, optional
        Where to write the copy; it ends in .csv, .tsv, .xlsx or .parquet. By default nothing is written.

    Returns
    -------
    Aligned
        With the copy as `table`, its changed rows as `changes` (the likeliest first), and `warnings`.

    Raises
    ------
    InputError
        Where the data can't tell how large the gap is.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> copy = annoshift.align(annoshift.diagnose(tables(), label="grade", group="patient"))
    >>> int(copy.changes["grade"].mode()[0]), int(copy.changes["grade_aligned"].mode()[0])
    (2, 1)
    """
    _, a, b = _opened(result, "align")
    path = None if out is None else copy_path(out)
    if refusal := remedies.refusal(result):
        raise InputError(refusal)
    final, numbers = result.harmonised or result, Cases(result)
    alignment = aligned(final, numbers) if final.annotation.status == "detected" else unchanged(numbers)
    weights = (
        case_mix_weights(final, numbers, alignment.labels) if mix_differs(final) else np.ones(len(b.kept))
    )
    added = new_columns(a, b, result.scale, alignment, weights)
    table = copy_of(b, added, path and path.absolute().parent)
    moved = np.flatnonzero(alignment.labels != numbers.y)
    moved = moved[np.argsort(-added.iloc[moved, -2].abs().to_numpy(), kind="stable")]
    if path:
        named = any(name is not None and name not in table for name in table.index.names)
        spreadsheets.write(path, table.reset_index(drop=not named))
    read = result.reread
    first = moved[~np.isin(moved, read.rows[~np.isnan(read.labels)] if read else [])][: remedies.MOST_LISTED]
    names = [f"row {line}" for line in b.lines[first]] if b.sample.ids is None else b.names[first]
    listed = added.iloc[first, [0, -2]].assign(_name=names, _was=b.spellings[first])
    return Aligned(
        table,
        table.iloc[b.kept[moved]],
        tuple(remedies.cautions(result, numbers.y, alignment.labels, added)),
        remedies.of_copy(result, numbers.y, alignment.labels, added, listed, path),
    )


def sheet_path(out: str | PathLike[str] | None, cases: int) -> Path:
    """Checked apart, so that the command stops before the long work."""
    if isinstance(cases, bool) or not isinstance(cases, Integral) or not 1 <= cases <= _MOST_CASES:
        raise InputError(f"--cases is {cases!r}. Give a whole number from 1 to {_MOST_CASES:,}.")
    return spreadsheets.destination(out or spreadsheets.free_name("reread"), (*spreadsheets.SHEETS, ".html"))


def copy_path(out: str | PathLike[str] | None) -> Path:
    return spreadsheets.destination(
        out or spreadsheets.free_name("aligned"), (*spreadsheets.SHEETS, ".parquet")
    )


def _opened(result: Result, command: str) -> tuple[Origin, SourceTable, SourceTable]:
    if isinstance(result, ManyResults):
        raise InputError(
            f"There are several domains to choose from: {listing(result.comparisons, 20)}. Name one with "
            "--for (in Python, pass result.comparisons[NAME])."
        )
    if isinstance(result, FindingResults):
        raise InputError(f"annoshift.{command} takes one label at a time. Pass result.findings[NAME].")
    if not isinstance(result, Result) or result.origin is None:
        raise InputError(f"annoshift.{command} takes the whole result of annoshift.diagnose. Pass that.")
    if result.origin.settings.weights:
        raise InputError(f"`annoshift {command}` can't use --weights: {UNWEIGHTED}")
    check_rereadable(result.origin, f"`annoshift {command}`")
    assert result.fitted is not None
    a, b = reopen(result.origin, [result.fitted.a, result.fitted.b])
    return result.origin, a, b
