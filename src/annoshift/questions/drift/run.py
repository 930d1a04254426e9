"""`annoshift.drift`, and its result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

from annoshift.core.arrays import Ints
from annoshift.core.domain import Notes
from annoshift.core.result import Origin
from annoshift.core.settings import Settings
from annoshift.inputs.text.embedding import Embeddings
from annoshift.questions.diagnose.findings import check_findings, each_finding
from annoshift.questions.drift.changes import find_changes
from annoshift.questions.drift.command import SinceWhen
from annoshift.questions.drift.records import DriftResult
from annoshift.questions.drift.report import DriftReport, SeveralDrifts
from annoshift.questions.drift.timeline import Timeline, read_timeline
from annoshift.questions.keywords import check_tolerance, taking
from annoshift.questions.one_table import about
from annoshift.questions.several import ByFinding, for_findings, with_subgroups
from annoshift.read.sources import open_one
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
    subgroups : mapping
        With `by`, a `Drift` under each subgroup's name.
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

    def _report(self, since: date | None = None) -> DriftReport | SeveralDrifts:
        return (SeveralDrifts if self.subgroups else DriftReport)(self, since)


@dataclass(frozen=True)
class DriftByFinding(Views, ByFinding[Drift]):
    """A `Drift` under each name in `findings`."""

    @property
    def comparison(self) -> tuple[dict[str, Any], str]:
        """As for one label, around the latest change in any finding."""
        return max(self.findings.values(), key=lambda own: (bool(own.changes), own.to_reread.at)).comparison

    def _report(self, since: date | None = None) -> SeveralDrifts:
        return SeveralDrifts(self, since)


@taking(SinceWhen.options())
def drift(table: Any, **keywords: Any) -> Drift | DriftByFinding:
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
        With `findings`, a result that has one under each name in its `findings`.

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
    if asked.settings.findings:
        check_findings(asked.settings)
    source, texts = open_one(table, asked.settings, notes), Embeddings()

    def of_label(own: SinceWhen, notes: Notes) -> Drift:
        line = read_timeline(source, own, texts, notes)
        check_tolerance(line.task.scale, own.settings)
        found: Drift = with_subgroups(line.cases.subgroups, partial(_changes, line), own.settings, notes)
        return replace(found, origin=Origin(table, None, own.settings, many=False), **about(own, notes))

    if not asked.settings.findings:
        return of_label(asked, notes)
    settings = each_finding([source], asked.settings)
    each = for_findings(settings, lambda own: of_label(replace(asked, settings=own), []), notes)
    return DriftByFinding(each, **about(asked, notes))


def _changes(line: Timeline, rows: Ints | None, settings: Settings, notes: Notes) -> Drift:
    line = replace(line, task=replace(line.task, settings=settings))
    return Drift(**vars(find_changes(line if rows is None else line.take(rows), notes)))
