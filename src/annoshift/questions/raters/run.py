"""`annoshift.raters`, and its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Notes
from annoshift.core.rules import bonferroni
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.questions.keywords import check_tolerance, taking
from annoshift.questions.one_table import about
from annoshift.questions.raters import common_scale
from annoshift.questions.raters.command import WhichRater
from annoshift.questions.raters.compare import compare_raters
from annoshift.questions.raters.ratings import read_ratings, reference_among
from annoshift.questions.raters.records import RaterResults, Ratings
from annoshift.questions.raters.report import RatersReport
from annoshift.read.one_table import without
from annoshift.read.sources import Source
from annoshift.report import spreadsheets
from annoshift.report.views import Views
from annoshift.util.errors import InputError


@dataclass(frozen=True)
class Raters(Views, RaterResults):
    """How each rater grades. `raters` returns it, and printing it gives the answer.

    Attributes
    ----------
    raters : mapping
        Under each name: the `gap` with its `low` and `high` (None if the rater isn't linked), the `kind` of
        difference if they stand out, and their `noise`.
    flagged : list
        The names of those who stand out.
    undecided : bool
        Nobody stands out, but a gap above `tolerance`, or poor agreement, isn't ruled out.
    labels : DataFrame
        A row for each case, with its label on the common scale and its rank for a second look.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import ratings
    >>> result = annoshift.raters(ratings(), id="case", rater="rater", label="grade")
    >>> result.raters["Dee"].kind, round(result.raters["Dee"].low, 2), round(result.raters["Dee"].high, 2)
    ('higher', 0.23, 0.39)
    >>> list(result.labels.columns)
    ['case', 'grade_aligned', 'grade_mean', 'ratings', 'disagreement', 'second_look']
    """

    labels: pd.DataFrame = field(kw_only=True, repr=False, compare=False)

    def _report(self) -> RatersReport:
        return RatersReport(self)


@taking(WhichRater.options())
def raters(table: Any, *, out: str | PathLike[str] | None = None, **keywords: Any) -> Any:
    """Say which raters grade higher, lower or more noisily than the rest, and by how much.

    A rater's gap is their mean label minus the average rater's, had all of them read every case. Raters are
    compared on the cases that they share, and by their cases' inputs where they share none. Each keyword is
    also a flag of `annoshift raters`.

    Parameters
    ----------
    table : DataFrame or path
        With a row for each rating (name `rater`, `label` and `id`), or a column for each rater (`raters`).
    out : path, optional
        Where to write each case's label on the common scale; it ends in .csv, .tsv, .xlsx or .parquet.
    {options}

    Returns
    -------
    Raters

    Raises
    ------
    InputError
        Where the input can't be read, or could mean two things.

    Examples
    --------
    Six synthetic raters, of whom Dee is lenient and Fay is careless. Bob only sees the sickest cases:

    >>> import annoshift
    >>> from annoshift.cli.demo import ratings
    >>> result = annoshift.raters(ratings(), id="case", rater="rater", label="grade", reference="Ann")
    >>> {name: result.raters[name].kind for name in result.flagged}
    {'Dee': 'higher', 'Fay': 'noisier'}
    """
    if isinstance(table, Mapping):
        keywords = keywords | {"names": keywords.get("names") or list(table)}
        table = list(table.values())
    tables = list(table) if isinstance(table, list | tuple) else [table]
    asked, notes = WhichRater.of(keywords), Notes()
    if asked.settings.masks or asked.settings.boxes:
        from annoshift.questions.outlines.run import of_raters

        return of_raters(tables, asked, out)
    if asked.settings.show_images:
        raise InputError("--show-images is for outlines here. Give --masks or --boxes, or leave it out.")
    path = None if out is None else spreadsheets.destination(out, (*spreadsheets.SHEETS, ".parquet"))
    (table,) = tables
    ratings, source = read_ratings(table, asked, notes)
    settings = without(source, asked.settings, asked.raters or [str(asked.rater)])
    result = _compared(ratings, source, settings, asked, notes)
    if path:
        spreadsheets.write(path, result.labels)
    return result


def of_numbers(frame: pd.DataFrame, scale: Scale, asked: WhichRater, notes: Notes, tests: int = 1) -> Raters:
    """Compare raters on numbers that have been read already, such as the sizes of their outlines.

    `frame` has the columns case, rater and value, and may have patient. The intervals allow for so many
    `tests`, of which this is one.
    """
    rater, names = pd.factorize(frame["rater"].astype(str))
    case, ids = pd.factorize(frame["case"].astype(str))
    patient = pd.factorize(frame.get("patient", frame["case"]).groupby(case).first())[0]
    y, rows = frame["value"].to_numpy(float), np.arange(len(frame))
    ratings = Ratings(scale, y, rater, case, rows, tuple(names), np.asarray(ids, object), patient)
    settings = replace(asked.settings, rules=bonferroni(asked.settings.rules, tests))
    return _compared(ratings, None, settings, asked, list(notes))


def _compared(
    ratings: Ratings, source: Source | None, settings: Settings, asked: WhichRater, notes: Notes
) -> Raters:
    check_tolerance(ratings.scale, settings)
    reference = reference_among(ratings.names, settings.reference)
    found = compare_raters(ratings, source, reference, settings, notes)
    agreed = common_scale.consensus(ratings, found.raters, found.skill, found.expected)
    return Raters(
        raters={one.name: one for one in found.raters},
        reference=None if reference is None else ratings.names[reference],
        scale=ratings.scale,
        cases=len(ratings.ids),
        tolerance=found.measures.rows.tolerance(),
        confidence_level=settings.rules.confidence_level,
        second_look=common_scale.second_look(ratings, agreed),
        show_cases=settings.show_patients,
        labels=common_scale.as_table(ratings, agreed, settings.id or "case", settings.label or "label"),
        **about(asked, notes),
    )
