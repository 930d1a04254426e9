"""`annoshift.drift`, and its result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from annoshift.core.domain import Notes
from annoshift.core.result import Origin
from annoshift.questions.drift.changes import find_changes
from annoshift.questions.drift.command import SinceWhen
from annoshift.questions.drift.records import DriftResult
from annoshift.questions.drift.report import DriftReport
from annoshift.questions.drift.timeline import read_timeline
from annoshift.questions.keywords import check_tolerance, taking
from annoshift.questions.one_table import about
from annoshift.report.views import Views


@dataclass(frozen=True)
class Drift(Views, DriftResult):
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

    def _report(self) -> DriftReport:
        return DriftReport(self)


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
    return Drift(**vars(replace(find_changes(line, notes), origin=origin, **about(asked, notes))))
