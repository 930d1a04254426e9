"""The dates at which labels move against the inputs, each diagnosed as two domains are."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from annoshift.core.arrays import Bools
from annoshift.core.domain import Notes
from annoshift.core.evidence import Evidence, Scatter
from annoshift.core.result import Result
from annoshift.core.rules import bonferroni, critical
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.gap.bounds import reaching
from annoshift.engine.models.stack import take
from annoshift.engine.verdict.conclude import reconsider
from annoshift.questions.diagnose.many import allowing_for_scatter
from annoshift.questions.diagnose.pair import compare
from annoshift.questions.drift.records import DAYS, Change, DriftResult, Period
from annoshift.questions.drift.seasons import Season, Window, windows
from annoshift.questions.drift.series import all_series
from annoshift.questions.drift.steps import Dated, Stretches, candidates, lasting_steps, redated, stretches
from annoshift.questions.drift.timeline import Timeline
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread

MOST_CHANGES = 20


def find_changes(line: Timeline, notes: Notes) -> DriftResult:
    settings, end = line.task.settings, len(line.starts)
    sides = _Sides(line)
    halves = sides.compared(line.period < line.middle, line.period >= line.middle)
    notes.extend(halves.warnings)
    with one_thread():
        fits = _fits(line, halves)
    if not fits:
        raise InputError(
            f"Among {len(line.period):,} cases, too few have one of the labels to fit a model to: that takes "
            f"{settings.rules.min_class_rows} patients on each side of a boundary. Give more cases, or merge "
            "rare labels with --cut."
        )
    proposed = candidates(fits)
    months = DAYS[line.step] / DAYS["month"]
    lasting = [step for fit in fits if fit.steps for step in lasting_steps(fit.series, months)]
    if len(proposed) > MOST_CHANGES:
        notes.append(f"Of {len(proposed)} possible changes, only the {MOST_CHANGES} clearest were diagnosed.")
    steps = dict(list(proposed.items())[:MOST_CHANGES])
    while True:
        edges = [0, *sorted(steps), end]
        fitted = [Stretches(fit.series, tuple(edges[1:-1])) for fit in fits]
        found = {}
        for first, at, last in zip(edges, edges[1:], edges[2:], strict=False):
            dated = steps[at].dated(first, last)
            dated = Dated(at, min(dated.earliest, at), max(dated.latest, at))
            found[at] = sides.change(fitted, first, dated, last)
            if not any(dated.earliest - 1 <= step <= dated.latest + 1 for step in lasting):
                found[at] = replace(found[at], diagnosis=reconsider(found[at].diagnosis, _reaching_zero))
        idle = [at for at in reversed(steps) if _is_idle(at, found)]
        if not idle:
            break
        del steps[idle[0]]
        moved = dict(
            zip(sorted(steps), redated([steps[at] for at in sorted(steps)], sorted(steps)), strict=True)
        )
        steps = {moved[at]: fit for at, fit in steps.items()}

    changes = tuple(own for own in found.values() if own.kind)
    charted = fitted[
        fits.index(_charted(fits, [fit for at, fit in steps.items() if found[at].kind], changes))
    ]
    return DriftResult(
        changes=changes,
        other_changes=tuple(own for own in found.values() if not own.kind),
        periods=_periods(line, charted),
        step=line.step,
        overall=sides.change(fitted, 0, Dated(line.middle, line.middle, line.middle), end),
        scale=line.task.scale,
        confidence_level=settings.rules.confidence_level,
        part=charted.series.part,
        scatter=charted.scatter,
        pictured=line.cases.pictures is not None,
    )


class _Sides:
    """Diagnoses the cases after a date against those before it, at a level that allows for every date."""

    def __init__(self, line: Timeline) -> None:
        settings = line.task.settings
        rules = bonferroni(settings.rules, len(line.starts) - 1)
        self.line, self.task = (
            line,
            replace(line.task, settings=replace(settings, rules=rules, progress=None)),
        )
        self._done: dict[bytes, Result] = {}

    def compared(self, before: Bools, after: Bools) -> Result:
        key = np.packbits([before, after]).tobytes()
        if key not in self._done:
            line = self.line
            at = line.starts[line.period[after].min()]
            line.task.settings.progress(f"Comparing the cases before and from {at}")
            a, b = (take(line.cases, np.flatnonzero(rows)) for rows in (before, after))
            result = compare(replace(a, name=f"before {at}"), replace(b, name=f"from {at}"), self.task)
            # Only the first needs its cases, for the score.
            self._done[key] = _bare(result)
            return result
        return self._done[key]

    def change(self, fits: list[Stretches], first: int, dated: Dated, end: int) -> Change:
        line = self.line
        before = (line.period >= first) & (line.period < dated.at)
        after = (line.period >= dated.at) & (line.period < end)
        season = Season(fits[0], line.starts.astype("datetime64[M]").astype(np.intp))
        options = windows(line.period, line.months, before, after, seasonal=season.shown)
        window = next(options)
        if dated.at in fits[0].steps and self._inputs_differ(window):
            # The choice goes by the inputs alone, so it adds nothing to the chance of a false change.
            window = next((own for own in options if not self._inputs_differ(own)), window)
        sides, matched = window[:2], window.same_months
        # The scatter of a side's mean, as a share of one period's.
        weights = np.ones(len(line.period)) if line.cases.weights is None else line.cases.weights
        sizes = [np.bincount(line.period[rows], weights[rows]) for rows in sides]
        share = np.sqrt(sum(np.sum((own / own.sum()) ** 2) for own in sizes))
        scatters = {}
        for fit in fits:
            sd = fit.scatter * share * fit.threshold / critical(fit.series.rules.confidence_level)
            scatters[fit.series.part] = Scatter(float(sd), {}, fit.series.part)
        total, parts = scatters[fits[0].series.part], {name: own for name, own in scatters.items() if name}
        result = reconsider(_bare(self.compared(*sides)), partial(allowing_for_scatter, total, parts))
        if (
            season.shown
            and not matched
            and season.moved(dated.at)
            and not self.task.settings.same_instruments
        ):
            # A new instrument and the season can cancel in the inputs, and leave only the labels moved.
            result = reconsider(result, _reaching_zero)
        at, earliest, latest = (line.starts[k].item() for k in dated)
        return Change(at, earliest, latest, matched, result)

    def _inputs_differ(self, window: Window) -> bool:
        """By more than severity. Too few cases to tell count as a difference."""
        allowance = self.compared(window.before, window.after).evidence.allowance
        return allowance is None or allowance.needed


def _reaching_zero(evidence: Evidence) -> Evidence:
    gaps = [gap and reaching(gap, 0, 0) for gap in (evidence.gap, *(part.gap for part in evidence.parts))]
    parts = tuple(replace(part, gap=gap) for part, gap in zip(evidence.parts, gaps[1:], strict=True))
    return replace(evidence, gap=gaps[0], parts=parts)


def _bare(result: Result) -> Result:
    return replace(result, fitted=None, harmonised=result.harmonised and _bare(result.harmonised))


def _fits(line: Timeline, halves: Result) -> list[Stretches]:
    """Each series with its own steps, by the held-out score of the two halves' models."""
    fitted = halves.fitted
    if fitted is None or fitted.score is None:
        return []
    later, held_out = line.period >= line.middle, fitted.held_out
    period = np.r_[line.period[~later], line.period[later]][fitted.order]
    rows = Rows(
        held_out.scale, held_out.y, held_out.in_b, held_out.groups, halves.rules, weights=held_out.weights
    )
    return [stretches(series) for series in all_series(rows, fitted.score, period)]


def _is_idle(at: int, found: dict[int, Change]) -> bool:
    """Whether a proposed step shows nothing, so that its neighbours are better judged without it."""

    def quiet(change: Change) -> bool:
        return not (change.kind or (change.inputs_moved and change.diagnosis.undecided))

    steps = list(found)
    place = steps.index(at)
    beside = [found[step] for step in steps[max(place - 1, 0) : place + 2] if step != at]
    return quiet(found[at]) and (not found[at].diagnosis.undecided or any(map(quiet, beside)))


def _charted(fits: list[Stretches], behind: list[Stretches], changes: tuple[Change, ...]) -> Stretches:
    """The mean label, unless the changes show only at a boundary or in a class."""
    in_total = any(own.in_total for own in changes)
    return fits[0] if not behind or (in_total and fits[0].series.part is None) else behind[0]


def _periods(line: Timeline, fit: Stretches) -> tuple[Period, ...]:
    levels, labels = fit.levels, fit.series.labels
    z = critical(bonferroni(line.task.settings.rules, len(labels)).confidence_level)
    columns = np.array(
        [labels, labels - fit.excess + levels[0], levels - levels[0], z / np.sqrt(fit.weights)]
    )
    each = zip(line.starts.tolist(), np.bincount(line.period).tolist(), columns.T.tolist(), strict=True)
    return tuple(Period(start, rows, *numbers) for start, rows, numbers in each)
