"""`annoshift.reread`, and its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path

import pandas as pd

from annoshift.core.options import names_in
from annoshift.core.rereaders import FIRST_BATCH
from annoshift.core.result import FindingResults, Result, named
from annoshift.core.rules import Rules
from annoshift.core.settings import OPTIONS
from annoshift.questions.diagnose.run import diagnose
from annoshift.questions.diagnose.second_opinions import tables_behind
from annoshift.questions.drift.records import DriftResult
from annoshift.questions.drift.run import DriftByFinding
from annoshift.questions.outlines.records import OutlineResults
from annoshift.questions.reread import prose, worksheet
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.forecast import half_width
from annoshift.questions.reread.label_map import LabelMap
from annoshift.questions.reread.ledger import Ledger
from annoshift.questions.reread.page.render import Asked, graded_name
from annoshift.report import spreadsheets
from annoshift.util.errors import InputError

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


def reread(
    result: Result | FindingResults | DriftResult | DriftByFinding | OutlineResults,
    out: str | PathLike[str] | None = None,
    *,
    cases: int = FIRST_BATCH,
    show: str | Sequence[str] | None = None,
    same_reader: bool = False,
) -> Worksheet:
    """Draw cases of both sites for one reader, and write a blind worksheet with the draw's record beside it.

    A's cases are controls: they show how the reader differs from A's graders, so that this cancels. Images
    also get a page to grade in, with a folder beside it if they are large. Give the filled sheet to
    `diagnose(..., reread=)`; drawing from that result gives a second batch. For outlines, the sheet comes
    with a folder of the images, which the reader outlines in their own tool.

    Parameters
    ----------
    result : Diagnosis, Findings, Outlines or Drift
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
        interval that the re-reads will give (NaN for outlines).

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
    if isinstance(result, OutlineResults):
        return _of_outlines(result, out, cases, show, same_reader)
    if isinstance(result, DriftResult | DriftByFinding):
        result = _around_the_change(result)
    each = dict(result.findings) if isinstance(result, FindingResults) else {"": result}
    opened = [tables_behind(one, "reread") for one in each.values()]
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
    forecast = half_width(
        [site.cases[0] for site in sites], counts, of_gap=results[0].annotation.status == "detected"
    )
    files = worksheet.store(path, table, record, asked, page, picked.key(chosen), settings.progress)
    filled = path.with_name(graded_name(path)) if paged else path
    again = [f"The page has the cases of {files[-1]}, which were drawn before."] * bool(earlier)
    columns = [own.column for own in asked]
    return Worksheet(
        table,
        tuple(files),
        forecast,
        (*again, *picked.cautions(0 if earlier else cases, path, page, chosen)),
        prose.of_worksheet(result, drawn, forecast, files, filled, columns, maps[0].allowed, same_reader),
    )


def _of_outlines(
    result: OutlineResults, out: str | PathLike[str] | None, cases: int, show: object, same_reader: bool
) -> Worksheet:
    from annoshift.questions.outlines.draw import draw_and_store

    path = sheet_path(out, cases)
    if show or path.suffix.lower() == ".html":
        raise InputError(
            "Outlines are drawn in the reader's own tool, from the images alone. Leave out --show, and end "
            "--out in .csv, .tsv or .xlsx."
        )
    table, files, warnings, text = draw_and_store(result, path, int(cases), same_reader=same_reader)
    return Worksheet(table, tuple(files), math.nan, tuple(warnings), text)


def sheet_path(out: str | PathLike[str] | None, cases: int) -> Path:
    """Checked apart, so that the command stops before the long work."""
    if isinstance(cases, bool) or not isinstance(cases, Integral) or not 1 <= cases <= _MOST_CASES:
        raise InputError(f"--cases is {cases!r}. Give a whole number from 1 to {_MOST_CASES:,}.")
    return spreadsheets.destination(out or spreadsheets.free_name("reread"), (*spreadsheets.SHEETS, ".html"))


def _around_the_change(drift: DriftResult | DriftByFinding) -> Result | FindingResults:
    origin = (next(iter(drift.findings.values())) if isinstance(drift, DriftByFinding) else drift).origin
    assert origin is not None
    recorded = {name: value for name, value in drift.settings.items() if name in OPTIONS}
    given = {name: getattr(origin.settings, name) for name in ("progress", "scheduler")}
    cut, since = drift.comparison
    given["rules"] = Rules(**recorded["rules"])
    result = diagnose(origin.a, **recorded | given | cut)
    return result if isinstance(result, FindingResults) else named(result)[since]
