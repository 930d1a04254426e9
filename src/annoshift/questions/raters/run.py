"""`annoshift.raters`, and its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.domain import Notes
from annoshift.core.rules import bonferroni
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.questions.diagnose.findings import check_findings, each_finding
from annoshift.questions.keywords import check_tolerance, taking
from annoshift.questions.one_table import about
from annoshift.questions.outlines import asks_for_outlines
from annoshift.questions.raters import common_scale
from annoshift.questions.raters.command import WhichRater
from annoshift.questions.raters.compare import compare_raters
from annoshift.questions.raters.files import Opened, check_count, open_ratings
from annoshift.questions.raters.ratings import read_ratings, reference_among
from annoshift.questions.raters.records import RaterResults, Ratings
from annoshift.questions.raters.report import RatersReport
from annoshift.questions.raters.several import RatersMap
from annoshift.questions.several import ByFinding, for_findings, with_subgroups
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
        difference if they stand out, and their `noise`. With a panel, `spread` is "within", "outside" or
        "undecided", and `against_panel` has their `agreement`, `sensitivity` and `specificity`.
    flagged : list
        The names of those who stand out.
    undecided : bool
        Nobody stands out, but a gap above `tolerance`, or poor agreement, isn't ruled out.
    subgroups : mapping
        With `by`, a `Raters` under each subgroup's name.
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

    def _report(self) -> RatersReport | RatersMap:
        return RatersMap(self) if self.subgroups else RatersReport(self)


@dataclass(frozen=True)
class RatersByFinding(Views, ByFinding[Raters]):
    """A `Raters` under each name in `findings`. `labels` has all of theirs, with a row for each case."""

    labels: pd.DataFrame = field(kw_only=True, repr=False, compare=False)

    def _report(self) -> RatersMap:
        return RatersMap(self)


@taking(WhichRater.options())
def raters(table: Any, *, out: str | PathLike[str] | None = None, **keywords: Any) -> Any:
    """Say which raters grade higher, lower or more noisily than the rest, and by how much.

    A rater's gap is their mean label minus the average rater's, had all of them read every case. Raters are
    compared on the cases that they share, and by their cases' inputs where they share none. Each keyword is
    also a flag of `annoshift raters`.

    Parameters
    ----------
    table : DataFrame or path, or a list or mapping of them
        With a row for each rating (name `rater`, `label` and `id`), or a column for each rater (`raters`). Or
        a table for each rater, who is named by its file or its key.
    out : path, optional
        Where to write each case's label on the common scale; it ends in .csv, .tsv, .xlsx or .parquet.
    {options}

    Returns
    -------
    Raters
        With `findings`, a result that has one under each name in its `findings`. With `masks` or `boxes`,
        `Outlines`.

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
    if asks_for_outlines([] if asked.raters else tables, asked.settings):
        from annoshift.questions.outlines.run import of_raters

        return of_raters(tables, asked, out)
    if asked.settings.show_images:
        raise InputError("--show-images is for outlines here. Give --masks or --boxes, or leave it out.")
    path = None if out is None else spreadsheets.destination(out, (*spreadsheets.SHEETS, ".parquet"))
    if asked.settings.findings:
        check_findings(asked.settings)
    opened = open_ratings(tables, asked, notes)

    def of_finding(settings: Settings) -> Raters:
        own, again = Notes(), replace(settings, names=asked.settings.names)
        return replace(_of_label(opened, settings, own), **about(replace(asked, settings=again), own))

    if asked.settings.findings:
        each = for_findings(_each_finding(opened), of_finding, notes)
        labels = common_scale.side_by_side({name: one.labels for name, one in each.items()})
        result: Raters | RatersByFinding = RatersByFinding(each, labels=labels, **about(asked, notes))
    else:
        result = replace(_of_label(opened, opened.settings, notes), **about(asked, notes))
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
    found = list(notes)
    return replace(_compared(ratings, None, settings, found), **about(asked, found))


def _each_finding(opened: Opened) -> dict[str, Settings]:
    """In a wide table, a rater's one column lists the findings, or else they have a column for each."""
    settings = opened.settings
    if not opened.wide:
        return each_finding([opened.source], settings)
    lists = opened.source.find(opened.names[0]) is not None
    each = each_finding([], replace(settings, label=opened.names[0] if lists else None))
    return {
        name: replace(own, label=None if lists else name, ignore=settings.ignore)
        for name, own in each.items()
    }


def _of_label(opened: Opened, settings: Settings, notes: Notes) -> Raters:
    ratings, source = read_ratings(opened, settings, notes)
    if np.ptp(ratings.y) == 0 and not opened.settings.findings:  # one of many findings may well be absent
        raise InputError(
            f"Every rating in {source.table.origin} is the same, so there is nothing to compare. Check the "
            "labels. If a blank means negative, give --blank negative."
        )

    def answer(rows: Ints | None, settings: Settings, notes: Notes) -> Raters:
        return _compared(ratings if rows is None else ratings.take(rows), source, settings, notes)

    found: Raters = with_subgroups(
        ratings.subgroups, answer, without(source, settings, opened.columns), notes
    )
    return found


def _compared(ratings: Ratings, source: Source | None, settings: Settings, notes: Notes) -> Raters:
    check_count(len(ratings.names), "It")
    check_tolerance(ratings.scale, settings)
    reference = reference_among(ratings.names, settings.reference)
    found = compare_raters(ratings, source, reference, settings, notes)
    agreed = common_scale.consensus(ratings, found.raters, found.skill, found.expected)
    named = tuple(ratings.names[k] for k in reference)
    return Raters(
        raters={one.name: one for one in found.raters},
        reference=named if len(named) > 1 else next(iter(named), None),
        scale=ratings.scale,
        cases=len(ratings.ids),
        tolerance=found.measures.rows.tolerance(),
        confidence_level=settings.rules.confidence_level,
        second_look=common_scale.second_look(ratings, agreed),
        show_cases=settings.show_patients,
        labels=common_scale.as_table(ratings, agreed, settings.id or "case", settings.label or "label"),
    )
