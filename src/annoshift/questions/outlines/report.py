"""The report of `diagnose` and `raters` on outlines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from annoshift.labels.outlines import SURFACE_DISTANCE
from annoshift.questions.outlines import tables
from annoshift.questions.outlines.prose import WORDS, Wording
from annoshift.questions.outlines.records import GAPS, Finding, OutlineResults
from annoshift.questions.raters.command import WhichRater
from annoshift.report import repeat
from annoshift.report.json import SCHEMA
from annoshift.report.model import Alarm, Brief, Report, Step, Table
from annoshift.tracking.runs import Run, known

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CHILDREN = 50


class OutlinesReport(Report[OutlineResults]):
    command, words = "diagnose", WORDS

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.result)

    def title(self) -> str:
        kind = "boxes" if self.result.boxes else "outlines"
        return f"The {kind} of {self.wording.who} against {self.wording.standard}"

    def verdict(self) -> str:
        return self.wording.verdict()

    def brief(self) -> Brief:
        return self.wording.brief()

    def tables(self, most: int) -> list[Table]:
        each = tables.gaps, tables.drawn, tables.misses, tables.model
        return [table for make in each if (table := make(self.wording, most))]

    def rivals(self) -> list[str]:
        return list(self.wording.rivals())

    def assumptions(self) -> list[str]:
        return list(self.wording.assumptions())

    def steps(self) -> list[Step]:
        return self.wording.steps()

    def methods(self) -> str:
        return self.wording.methods()

    def figure(self) -> Figure:
        from annoshift.questions.outlines.figure import draw

        return draw(self.wording)

    def caption(self) -> str:
        return self.wording.caption()

    def data(self) -> dict[str, Any]:
        result = self.result
        return {
            "schema": SCHEMA,
            "answer": self.answer(),
            "outlines": {gap: self._shape(gap) for gap in GAPS},
            "flagged": result.flagged,
            "undecided": result.undecided,
            "shared_images": result.shared,
            "tolerance": result.tolerance,
            "unit": result.unit,
            "length_unit": result.length_unit,
            "surface_distance": SURFACE_DISTANCE,
            "drawn": {name: asdict(own) for name, own in result.drawn.items()},
            "obstacles": [
                {"name": own.name, "gap": own.gap, "obstacle": own.obstacle}
                for own in result.findings
                if own.obstacle
            ],
            "checks": {name: asdict(own) for name, own in result.checks.items()},
            "warnings": result.warnings,
            "guesses": [asdict(guess) for guess in result.guesses],
            "settings": result.settings,
        }

    def _shape(self, gap: str) -> dict[str, Any]:
        """The command's usual JSON, with an answer that speaks of outlines and of this gap alone."""
        result, data = self.result, self.result.outlines[gap].to_dict()
        own = "found" if gap == "count" and result.single_lesions else gap
        for name, one in {None: data, **data.get("comparisons", {})}.items():
            words = Wording(result, own, name)
            one["answer"] = words.lines()
            if "rereads_needed" in one:
                one["rereads_needed"] = (one["undecided"] and words.to_reread) or None
        return dict(data)

    def run(self) -> Run:
        """Of more than two, each domain or rater gets a child run, those with a gap first."""
        result, words = self.result, self.wording
        order = sorted(words.compared, key=lambda name: name not in result.flagged)[:_MOST_CHILDREN]
        each = [self._run_of(name, [own for own in result.findings if own.name == name]) for name in order]
        tags = {"kind": "outlines", "annotation": _status(result.findings, poor=bool(result.agree_poorly))}
        if len(each) == 1:
            return replace(each[0], name=self.title(), tags={**each[0].tags, **tags})
        return Run(self.title(), metrics=known(flagged=len(result.flagged)), tags=tags, children=each)

    def _run_of(self, name: str, findings: Sequence[Finding]) -> Run:
        drawn, tags = self.result.drawn[name], {"kind": "outliner", "annotation": _status(findings)}
        metrics = known(cases=drawn.cases, dice=drawn.dice, surface_distance=drawn.distance)
        for own in findings:
            tags |= {own.gap: _status([own]), f"{own.gap}_gap": "measured" if own.measured else "suggested"}
            if own.estimate:
                ends = {"gap": own.estimate.value, "low": own.estimate.low, "high": own.estimate.high}
                metrics |= {f"{own.gap}_{end}": float(value) for end, value in ends.items()}
        return Run(name, {"name": name}, metrics, tags)

    def alarm(self) -> Alarm:
        result = self.result
        undecided = any(own.undecided for own in result.findings) or bool(result.agree_poorly)
        return Alarm(bool(result.flagged), undecided, bool(result.flagged) or undecided)

    def again(self, files: Sequence[str]) -> str:
        settings = self.result.settings
        if not self.result.of_raters:
            return super().again(files)
        return (
            repeat.command(WhichRater.as_flags(settings), files, "raters")
            if files
            else repeat.call(settings, "raters", "table")
        )

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return super().page(context | {"patients": bool(self.result.examples)})


def _status(findings: Sequence[Finding], *, poor: bool = False) -> str:
    if any(own.kind for own in findings):
        return "detected"
    told = any(not own.obstacle for own in findings) and not any(own.undecided for own in findings)
    return "not_detected" if told and not poor else "not_identifiable"
