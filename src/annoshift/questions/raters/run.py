"""`annoshift.raters`, and its result."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from annoshift.core.domain import Notes
from annoshift.questions.keywords import check_tolerance, taking
from annoshift.questions.one_table import about
from annoshift.questions.raters import common_scale
from annoshift.questions.raters.command import WhichRater
from annoshift.questions.raters.everyone import compare_raters
from annoshift.questions.raters.ratings import read_ratings, reference_among
from annoshift.questions.raters.records import RaterResults
from annoshift.questions.raters.report import RatersReport
from annoshift.read.one_table import without
from annoshift.report import spreadsheets
from annoshift.report.views import Views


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
def raters(table: Any, *, out: str | PathLike[str] | None = None, **keywords: Any) -> Raters:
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
    asked, notes = WhichRater.of(keywords), Notes()
    path = None if out is None else spreadsheets.destination(out, (*spreadsheets.SHEETS, ".parquet"))
    ratings, source = read_ratings(table, asked, notes)
    check_tolerance(ratings.scale, asked.settings)
    reference = reference_among(ratings.names, asked.settings.reference)
    settings = without(source, asked.settings, asked.raters or [str(asked.rater)])
    found = compare_raters(ratings, source, reference, settings, notes)
    agreed = common_scale.consensus(ratings, found.raters, found.skill, found.expected)
    result = Raters(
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
    if path:
        spreadsheets.write(path, result.labels)
    return result
