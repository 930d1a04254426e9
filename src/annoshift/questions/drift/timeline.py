"""A table of dated cases, read as one sample with each row's period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes, Sample
from annoshift.engine.fitter import Task
from annoshift.engine.models.stack import pooled, take
from annoshift.inputs.load import load
from annoshift.inputs.text.embedding import Embeddings
from annoshift.questions.drift.command import SinceWhen
from annoshift.questions.drift.periods import periods
from annoshift.read.dates import Days
from annoshift.read.infer.columns import NoInputs
from annoshift.read.one_table import check_roles, part, places
from annoshift.read.sources import Source, dates_of
from annoshift.util.errors import InputError
from annoshift.util.words import listing, quote

_WITH_TIME = 0.98  # the rank correlation with the date from which a column is only a clock


@dataclass(frozen=True, eq=False)
class Timeline:
    cases: Sample
    task: Task
    step: str
    starts: Days  # of each period
    period: Ints  # of each case
    days: Days  # of each case

    @cached_property
    def months(self) -> Ints:
        """Of each case, counted from January 1970."""
        return self.days.astype("datetime64[M]").astype(np.intp)

    @cached_property
    def middle(self) -> int:
        """The period with which the later half of the cases starts."""
        return _middle(self.period)

    def take(self, rows: Ints) -> Self:
        _, starts, period = periods(self.days[rows], self.step, "", "It", [])
        return replace(self, cases=take(self.cases, rows), starts=starts, period=period, days=self.days[rows])


def read_timeline(source: Source, asked: SinceWhen, texts: Embeddings, notes: Notes) -> Timeline:
    settings, time = asked.settings, str(asked.settings.time)
    check_roles(source, {"--time": [time], "--label": [settings.label], "--id": [settings.id]}, settings)
    where = f"Column {quote(time)} of {source.table.origin}"
    days = dates_of(source, settings, notes)
    dated = np.flatnonzero(~np.isnat(days))
    step, _, period = periods(days[dated], asked.period, time, where, notes)
    later = period >= _middle(period)
    halves = {"the earlier half": dated[~later], "the later half": dated[later]}
    try:
        dataset = load({name: part(source, rows) for name, rows in halves.items()}, None, settings, texts)
    except NoInputs as error:
        raise _no_inputs(source) from error
    notes.extend(dataset.notes)
    rows = np.concatenate(
        [half[places(own)] for half, own in zip(halves.values(), dataset.samples, strict=True)]
    )
    days = days[rows]
    _, starts, period = periods(days, step, time, where, [])  # of the cases that have a label
    cases = _without_clocks(pooled(list(dataset.samples), "all"), days, asked, dataset.case_mix, notes)
    if cases.X is None and cases.scores is None:
        raise _no_inputs(source)
    return Timeline(cases, Task.of(dataset, settings), step, starts, period, days)


def _middle(period: Ints) -> int:
    before = np.bincount(period).cumsum()[:-1]
    return 1 + int(np.abs(2 * before - len(period)).argmin())


def _no_inputs(source: Source) -> InputError:
    return InputError(
        f"{source.table.origin} has no input column to judge severity from, so a change of grading can't be "
        "told from one of case mix. Add measurements or a path column for images, name free text with "
        "--text, or a model's output with --score. Ids, dates and copies of the label don't count."
    )


def _without_clocks(
    cases: Sample, days: Days, asked: SinceWhen, case_mix: tuple[str, ...], notes: Notes
) -> Sample:
    """Without the columns that only count time, by which any two stretches could be told apart."""
    if cases.X is None or cases.pictures is not None or cases.texts is not None or asked.settings.features:
        return cases
    some = np.argsort(days, kind="stable")[:: max(len(days) // 2000, 1)]
    ranks = cases.X.select_dtypes("number").iloc[some].rank().reset_index(drop=True)
    ranks = ranks.loc[:, ranks.std() > 0]
    with_time = ranks.corrwith(pd.Series(days[some].astype(float)).rank()).abs() > _WITH_TIME
    clocks = [str(name) for name in ranks.columns[with_time] if name not in case_mix]
    if not clocks:
        return cases
    notes.append(f"Set aside {listing(clocks)}: values that rise or fall with the date.")
    notes.extend(Guess("It is no input: it only follows the date.", name, "--features") for name in clocks)
    rest = cases.X.drop(columns=clocks)
    return replace(cases, X=rest if rest.shape[1] else None)
