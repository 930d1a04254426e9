"""The two functions that ask of one table: which rater, and since when?"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import pandas as pd

from annoshift._api.keywords import check_tolerance, taking
from annoshift._api.results import Views
from annoshift._compare.drift.changes import find_changes
from annoshift._compare.drift.timeline import read_timeline
from annoshift._compare.raters.everyone import compare_raters
from annoshift.core.domain import Guess, Notes
from annoshift.core.drift import DriftResult
from annoshift.core.questions import Question, SinceWhen, WhichRater
from annoshift.core.raters import RaterResults
from annoshift.core.result import Origin
from annoshift.read.one_table import without
from annoshift.read.ratings import read_ratings, reference_among
from annoshift.remedy import common_scale, spreadsheets


class _Views(Views):
    _report = "annoshift.report.follow_up"


@dataclass(frozen=True)
class Raters(_Views, RaterResults):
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


@dataclass(frozen=True)
class Drift(_Views, DriftResult):
    """When grading changed. `drift` returns it, and printing it gives the answer.

    Attributes
    ----------
    changes : tuple
        The suggested changes of grading. Each has its date `at`, and the `low` and `high` of its size.
    other_changes : tuple
        The same, for dates at which labels moved against the inputs with no change of grading shown.
    periods : tuple
        The control chart's points, each with its `start`, `rows`, `mean_label`, `expected` and `excess`.
    undecided : bool
        No change is shown, and one that matters isn't ruled out.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import history
    >>> result = annoshift.drift(history(), time="date", label="grade", period="quarter")
    >>> len(result.periods), result.to_dict()["changes"][0]["at"]
    (8, '2025-04-01')
    """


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
        **_about(asked, notes),
    )
    if path:
        spreadsheets.write(path, result.labels)
    return result


@taking(SinceWhen.options())
def drift(table: Any, **keywords: Any) -> Drift:
    """Say when grading changed, apart from case mix and measuring, and by how much.

    A change comes from a model, so it is only suggested. The chance of any false one, over 24 monthly runs
    on a growing table, is meant to be at most 1 minus the confidence level. Each keyword is also a flag of
    `annoshift drift`.

    Parameters
    ----------
    table : DataFrame or path
        A row for each case, with its date, its label, and its inputs or the path of its image.
    {options}

    Returns
    -------
    Drift

    Raises
    ------
    InputError
        Where the input can't be read, or could mean two things, as the date 01/02/2025 can.

    Examples
    --------
    Two synthetic years with sicker winters. From April 2025, a 2 is given sooner:

    >>> import annoshift
    >>> from annoshift.cli.demo import history
    >>> (change,) = annoshift.drift(history(), time="date", label="grade").changes
    >>> str(change.at), change.kind, change.low > 0
    ('2025-04-01', 'higher', True)
    """
    asked, notes = SinceWhen.of(keywords), Notes()
    line = read_timeline(table, asked, notes)
    check_tolerance(line.task.scale, asked.settings)
    origin = Origin(table, None, asked.settings, many=False)
    return Drift(**vars(replace(find_changes(line, notes), origin=origin, **_about(asked, notes))))


def _about(asked: Question, notes: Notes) -> dict[str, Any]:
    distinct = dict.fromkeys(notes)
    return {
        "warnings": tuple(note for note in distinct if isinstance(note, str)),
        "guesses": tuple(
            replace(note, column=note.column or None) for note in distinct if isinstance(note, Guess)
        ),
        "settings": asked.recorded,
    }
