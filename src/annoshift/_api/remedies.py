"""The two functions that act on a diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift._api.diagnosis import diagnose
from annoshift.core.drift import DriftResult
from annoshift.core.options import names_in
from annoshift.core.rereaders import FIRST_BATCH
from annoshift.core.result import FindingResults, ManyResults, Origin, Result, named
from annoshift.core.settings import UNWEIGHTED
from annoshift.remedy import spreadsheets
from annoshift.remedy.align.copy import copy_of, new_columns
from annoshift.remedy.align.labels import aligned, known_labels, unchanged
from annoshift.remedy.align.weights import case_mix_weights, mix_differs
from annoshift.remedy.apply import check_rereadable
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread import worksheet
from annoshift.remedy.reread.forecast import half_width
from annoshift.remedy.reread.label_map import LabelMap
from annoshift.remedy.reread.ledger import Ledger
from annoshift.remedy.reread.page.render import Asked, graded_name
from annoshift.remedy.source_table import SourceTable, reopen
from annoshift.report.prose import remedies
from annoshift.util.errors import InputError
from annoshift.util.words import listing

_MOST_CASES, _MOST_ON_PAGE = 100_000, 1000


@dataclass(frozen=True, eq=False)
class Worksheet:
    """Cases for a reader to grade blind. `half_width` is that of the interval which they should buy."""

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
    result: Result | FindingResults | DriftResult,
    out: str | PathLike[str] | None = None,
    *,
    cases: int = FIRST_BATCH,
    show: str | Sequence[str] | None = None,
    same_reader: bool = False,
) -> Worksheet:
    """Draw cases of both sites for one reader, and write a blind worksheet with the draw's record beside it.

    A's cases are controls: they show how the reader differs from A's graders, so that this cancels. Images
    also get a page to grade in, with a folder beside it if they are large. Give the filled sheet to
    `diagnose(..., reread=)`; drawing from that result gives a second batch.

    Parameters
    ----------
    result : Diagnosis, Findings or Drift
        What `diagnose` returned; or what `drift` did, for the cases before and since its latest change. The
        tables are read again, so leave them as they were.
    out : path, optional
        Ends in .csv, .tsv or .xlsx; or in .html for the page alone, which tables can have too. By default
        reread.csv, or the first such name that is free.
    cases : int
        How many to draw, in all.
    show : str or list, optional
        Columns for the reader to see. A page shows just these, and any `text`. By default those of the last
        batch.
    same_reader : bool
        You vouch that the reader grades as A's graders did, so only B's cases are drawn. Give it to
        `diagnose` too.

    Returns
    -------
    Worksheet
        With the blank sheet as `table`, whose index has each case's domain and its index there (with
        `same_reader`, B's index alone); the `files` written; `warnings`; and `half_width`, a forecast of the
        interval that the re-reads will give.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> result = annoshift.diagnose(tables(), label="grade", group="patient", id="knee")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sheet = annoshift.reread(result, pathlib.Path(folder, "sheet.csv"), cases=50)
    >>> list(sheet.table), [file.name for file in sheet.files]
    (['reread_code', 'knee', 'grade'], ['sheet.csv', 'sheet.draw.json'])
    >>> len(sheet.table.loc["North"]), len(sheet.table.loc["South"])
    (25, 25)
    """
    if isinstance(result, DriftResult):
        result = _around_the_change(result)
    each = dict(result.findings) if isinstance(result, FindingResults) else {"": result}
    opened = [_opened(one, "reread") for one in each.values()]
    results, path, settings = list(each.values()), sheet_path(out, cases), opened[0][0].settings
    same_reader = same_reader or settings.same_reader
    ledgers = [one.reread.ledger if one.reread else Ledger() for one in results]
    sites = [
        worksheet.Site(
            [b if of_b else a for _, a, b in opened], [Cases(one, of_b=of_b) for one in results], ledgers
        )
        for of_b in (False, True)[same_reader:]
    ]
    paged = sites[0].table.sample.pictures is not None or path.suffix.lower() == ".html"
    if paged and cases > _MOST_ON_PAGE:
        raise InputError(f"--cases is {cases:,}, and a page holds {_MOST_ON_PAGE:,}. Draw in batches.")
    before = ledgers[0].batches[-1].shown if ledgers[0].batches else ()
    chosen = list(dict.fromkeys([*(names_in(show) or before), *filter(None, [settings.text])]))
    record = worksheet.draw(sites, int(cases), settings.seed, chosen)
    earlier = worksheet.stored_draw(path, sites, record)
    picked = worksheet.Picked(record := earlier or record, sites)
    maps = [LabelMap(own[1:], one.scale) for own, one in zip(opened, results, strict=True)]
    asked = [
        Asked(name or own[1].label_column, m.choices, m.usual)
        for name, own, m in zip(each, opened, maps, strict=True)
    ]
    table = picked.sheet(chosen, asked)
    page = picked.page(table, chosen, asked) if paged else None
    drawn = {site.name: len(rows) for site, rows in zip(picked.sites, picked.rows, strict=True)}
    counts = [ledgers[0].read_by_latest(site.name) + drawn.get(site.name, 0) for site in sites]
    forecast = half_width([site.cases[0] for site in sites], counts)
    files = worksheet.store(path, table, record, asked, page, picked.key(chosen), settings.progress)
    filled = path.with_name(graded_name(path)) if paged else path
    again = [f"The page has the cases of {files[-1]}, which were drawn before."] * bool(earlier)
    columns = [own.column for own in asked]
    return Worksheet(
        table,
        tuple(files),
        forecast,
        (*again, *picked.cautions(0 if earlier else cases, path, page, chosen)),
        remedies.of_worksheet(result, drawn, forecast, files, filled, columns, maps[0].allowed, same_reader),
    )


def align(result: Result, out: str | PathLike[str] | None = None, *, trust_model: bool = False) -> Aligned:
    """Put B's labels on A's scale, and weight its cases to A's case mix, in new columns of a copy.

    Labels are rewritten only on a gap that re-reads have measured, and stay as they are where none was found.

    Parameters
    ----------
    result : Diagnosis
        What `diagnose` returned. Its tables are read again, so leave them as they were.
    out : path, optional
        Where to write the copy; it ends in .csv, .tsv, .xlsx or .parquet. By default nothing is written.
    trust_model : bool
        Also align on a gap that only the model suggests.

    Returns
    -------
    Aligned
        With the copy as `table`, its changed rows as `changes` (the likeliest first), and `warnings`.

    Raises
    ------
    InputError
        Where the gap is only suggested, or the data can't tell how large it is.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> result = annoshift.diagnose(tables(), label="grade", group="patient")
    >>> copy = annoshift.align(result, trust_model=True)
    >>> int(copy.changes["grade"].mode()[0]), int(copy.changes["grade_aligned"].mode()[0])
    (2, 1)
    """
    origin, a, b = _opened(result, "align")
    if origin.settings.weights:
        raise InputError(f"`annoshift align` can't use --weights: {UNWEIGHTED}")
    path = None if out is None else copy_path(out)
    if refusal := remedies.refusal(result, trust_model=trust_model):
        raise InputError(refusal)
    final, numbers = result.harmonised or result, Cases(result)
    known = known_labels(final, numbers)
    alignment = (
        aligned(final, numbers, known) if final.annotation.status == "detected" else unchanged(numbers)
    )
    weights = (
        case_mix_weights(final, numbers, alignment.labels) if mix_differs(final) else np.ones(len(b.kept))
    )
    added = new_columns(a, b, result.scale, alignment, weights)
    table = copy_of(b, added, path and path.absolute().parent)
    moved = np.flatnonzero(alignment.labels != numbers.y)
    moved = moved[np.argsort(-added.iloc[moved, -2].abs().to_numpy(), kind="stable")]
    if path:
        keyed = any(name is not None and name not in table for name in table.index.names)
        spreadsheets.write(path, table.reset_index(drop=not keyed))
    first = moved[np.isnan(known[moved])][: remedies.MOST_LISTED]
    names = [f"row {line}" for line in b.lines_of(b.kept[first])] if b.sample.ids is None else b.names[first]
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


def _around_the_change(drift: DriftResult) -> Result:
    assert drift.origin is not None
    given = {name: getattr(drift.origin.settings, name) for name in ("rules", "progress", "scheduler")}
    cut, since = drift.comparison
    return named(diagnose(drift.origin.a, **drift.shared_settings | given | cut))[since]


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
    check_rereadable(result.origin, f"`annoshift {command}`")
    assert result.fitted is not None
    a, b = reopen(result.origin, [result.fitted.a, result.fitted.b])
    return result.origin, a, b
