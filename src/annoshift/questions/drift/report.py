"""The report of `drift`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from annoshift.questions.drift import prose
from annoshift.questions.drift.command import SinceWhen
from annoshift.questions.drift.records import Change, DriftResult, Period
from annoshift.questions.one_table import OneTableReport
from annoshift.questions.several import SeveralReports
from annoshift.report.json import part_of
from annoshift.report.model import Alarm, Brief, Noted, Step, Table
from annoshift.report.terms import names, raised
from annoshift.tracking.runs import Run, known
from annoshift.util.words import short

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DriftReport(OneTableReport[DriftResult]):
    command, asked, words = "drift", SinceWhen, prose.WORDS

    def __init__(self, result: DriftResult, since: date | None = None) -> None:
        """Changes before `since` are known, and raise no alarm."""
        super().__init__(result)
        self.since = since

    def title(self) -> str:
        first, last = (prose.when(self.result.periods[at].start, self.result.step) for at in (0, -1))
        return f"Grading from {first} to {last}"

    def verdict(self) -> str:
        if self.result.changes:
            return "Change of grading suggested"
        return "Can't tell" if self.result.undecided else "Steady grading"

    def brief(self) -> Brief:
        return prose.brief(self.result)

    def tables(self, most: int) -> list[Table]:
        return prose.tables(self.result, most)

    def details(self, most: int) -> list[Table]:
        """Without the periods."""
        return self.tables(most)[:-1]

    def assumptions(self) -> Sequence[str]:
        return prose.ASSUMPTIONS

    def steps(self) -> list[Step]:
        return prose.steps(self.result)

    def methods(self) -> str:
        return prose.methods(self.result)

    def figure(self) -> Figure:
        from annoshift.questions.drift.figure import draw

        return draw(self.result)

    def caption(self) -> str:
        return prose.caption(self.result)

    def own_data(self) -> dict[str, Any]:
        result = self.result
        return {
            "period": result.step,
            "tolerance": result.overall.diagnosis.tolerance,
            "changes": list(map(_change, result.changes)),
            "other_changes": list(map(_change, result.other_changes)),
            "overall": _change(result.overall),
            "part": result.part,
            "scatter": result.scatter,
            "periods": list(map(_period, result.periods)),
        }

    def run(self) -> Run:
        """Periods are the steps of curves."""
        result, periods, tags = self.result, self.result.periods, self.tags(found=bool(self.result.changes))
        metrics = known(
            periods=len(periods),
            rows=sum(own.rows for own in periods),
            changes=len(result.changes),
            other_changes=len(result.other_changes),
            bounds_low=result.overall.low,
            bounds_high=result.overall.high,
        )
        for latest in result.changes[-1:]:
            metrics |= known(last_change_low=latest.low, last_change_high=latest.high)
            tags["last_change"] = str(latest.at)
        first, last = str(periods[0].start), str(periods[-1].start)
        params = {"period": result.step, "first_period": first, "last_period": last}
        charted = "excess", "mean_label", "expected"
        curves = {f"period_{name}": [getattr(own, name) for own in periods] for name in charted}
        return Run(f"drift from {first} to {last}", params, metrics, tags, curves)

    def alarm(self) -> Alarm:
        result = self.result
        changes, others = (
            [own for own in found if own.at >= (self.since or date.min)]
            for found in (result.changes, result.other_changes)
        )
        # A known change that is passed says nothing of whether the data could show another.
        undecided = any(own.diagnosis.undecided for own in others) or (
            not (result.changes or (self.since and result.other_changes)) and result.undecided
        )
        return Alarm(bool(changes), undecided, bool(changes or undecided or others))


class SeveralDrifts(SeveralReports[DriftResult]):
    command, words = "drift", prose.WORDS

    def __init__(self, result: Noted, since: date | None = None) -> None:
        super().__init__(result)
        self.since = since

    def report_of(self, result: DriftResult) -> DriftReport:
        return DriftReport(result)

    def alarm(self) -> Alarm:
        """The words tell of every change, but those before `since` raise no alarm."""
        each = {name: DriftReport(own.result, self.since).alarm() for name, own in self.parts.items()}
        found, anything = (
            any(getattr(own, level) for own in each.values()) for level in ("annotation", "anything")
        )
        open_ = [name for name, own in each.items() if own.undecided]
        return Alarm(found, bool(open_), anything, f" for {names(open_)}")

    def claim(self) -> str:
        return "The model suggests a change of grading" if self.found else "Grading was steady"

    def tables(self, most: int) -> list[Table]:
        rows: list[tuple[str, ...]] = [
            (short(name, 40), own.verdict(), prose.in_short(own.result)) for name, own in self.parts.items()
        ]
        note = f"The JSON has {len(rows) - most:,} more." * (len(rows) > most)
        return [
            Table(f"Each {self.noun}", (raised(self.noun), "Verdict", "Suggested size"), rows[:most], note)
        ]

    def steps(self) -> list[Step]:
        """The re-read is of one label, so it has the user's own confidence level."""
        first = self.first.result
        return prose.steps(
            replace(first, settings={**first.settings, "rules": self.result.settings["rules"]})
        )

    def figure(self) -> Figure:
        return self.first.figure()

    def caption(self) -> str:
        return f"For {short(self.leading[0])}. {self.first.caption()}"


def _change(change: Change) -> dict[str, Any]:
    found, keys = change.diagnosis, ("at", "low", "high", "earliest", "latest", "kind", "same_months")
    return {key: getattr(change, key) for key in keys} | {
        "verdict": found.verdict,
        "reason": found.reason,
        "parts": list(map(part_of, found.annotation.parts)),
        "rows": {"before": found.a.rows, "after": found.b.rows},
    }


def _period(period: Period) -> dict[str, Any]:
    keys = "start", "rows", "mean_label", "expected", "excess", "centre"
    limits = {"low": period.centre - period.margin, "high": period.centre + period.margin}
    return {key: getattr(period, key) for key in keys} | {"limits": limits}
