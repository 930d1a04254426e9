"""The report of `raters`."""

from __future__ import annotations

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from annoshift.questions.one_table import OneTableReport
from annoshift.questions.raters import panel_prose, prose
from annoshift.questions.raters.command import WhichRater
from annoshift.questions.raters.records import Rater, RaterResults, Standing
from annoshift.report.json import part_of
from annoshift.report.model import Alarm, Brief, Table
from annoshift.report.terms import joined
from annoshift.tracking.runs import Run, known

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CHILDREN = 50
_AS_THEY_ARE = "status", "kind", "undecided", "link", "team", "cases", "shared_cases", "mean_label", "noisier"


class RatersReport(OneTableReport[RaterResults]):
    command, asked, words = "raters", WhichRater, prose.WORDS

    @cached_property
    def roster(self) -> prose.Roster:
        return prose.Roster(self.result)

    def title(self) -> str:
        return f"{len(self.result.raters):,} raters against {self.roster.standard}"

    def verdict(self) -> str:
        if self.result.outsiders():
            return panel_prose.verdict(self.roster)
        if self.roster.flagged:
            return "Raters differ"
        if self.roster.most_agree_poorly:
            return "Poor agreement"
        return "Can't tell" if self.result.undecided else "Raters grade alike"

    def brief(self) -> Brief:
        return (panel_prose if self.result.outsiders() else prose).brief(self.roster)

    def tables(self, most: int) -> list[Table]:
        panel = panel_prose.table(self.roster, most) if self.result.panel else None
        return list(filter(None, [prose.overview(self.roster, most), panel, prose.boundaries(self.roster)]))

    def private_tables(self, *, passed_on: bool) -> list[Table]:
        allowed = self.result.show_cases or not passed_on
        return list(filter(None, [prose.second_look(self.result)])) if allowed else []

    def assumptions(self) -> list[str]:
        return list(prose.assumptions(self.roster))

    def methods(self) -> str:
        return joined(
            prose.methods(self.roster), panel_prose.methods(self.roster) if self.result.panel else ""
        )

    def figure(self) -> Figure:
        from annoshift.questions.raters.figure import draw

        return draw(self.result)

    def caption(self) -> str:
        drawn = any(one.standing or one.in_team for one in self.roster.everyone)
        return prose.caption(self.result) if drawn else ""

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return super().page(
            context | {"words": prose.WORDS | panel_prose.WORDS} if self.result.panel else context
        )

    def own_data(self) -> dict[str, Any]:
        result = self.result
        return {
            "reference": result.reference,
            "tolerance": result.tolerance if result.scale.ordered else None,
            "cases": result.cases,
            "flagged": result.flagged,
            "raters": {name: _rater(one) for name, one in result.raters.items()},
            "second_look": [asdict(case) for case in result.second_look if result.show_cases],
        }

    def run(self) -> Run:
        """Raters get a child run each, those who stand out first."""
        result = self.result
        everyone = sorted(result.raters.values(), key=lambda one: (not one.kind, -one.cases))
        return Run(
            f"raters against {', '.join(result.panel) or result.reference or 'the average rater'}",
            metrics=known(
                raters=len(everyone),
                cases=result.cases,
                raters_flagged=len(result.flagged),
                raters_undecided=sum(one.undecided for one in everyone),
                raters_outside_panel=len(result.found) if result.outsiders() else None,
                raters_unlinked=sum(one.link is None for one in everyone),
                largest_gap=max((abs(one.gap) for one in everyone if one.gap is not None), default=None),
            ),
            tags=self.tags(found=bool(result.found)),
            children=list(map(_run, everyone[:_MOST_CHILDREN])),
        )

    def alarm(self) -> Alarm:
        found, undecided = bool(self.result.found), self.result.undecided
        return Alarm(found, undecided, found or undecided or bool(self.result.flagged))


def _rater(one: Rater) -> dict[str, Any]:
    return {
        **_standing(one.standing),
        **{key: getattr(one, key) for key in _AS_THEY_ARE},
        "noise": one.noise and asdict(one.noise),
        "in_team": one.in_team and _standing(one.in_team),
        **({"against_panel": asdict(one.against_panel)} if one.against_panel else {}),
    }


def _standing(standing: Standing | None) -> dict[str, Any]:
    gap, parts = (standing.gap, standing.parts) if standing else (None, ())
    return {
        "gap": gap and gap.forward,
        "low": gap and gap.low,
        "high": gap and gap.high,
        "parts": [part_of(own) | {"gap": own.gap and own.gap.forward} for own in parts],
    }


def _run(one: Rater) -> Run:
    estimates, tags = {"noise": one.noise}, {"kind": "rater", "annotation": one.status}
    if own := one.against_panel:
        estimates |= {
            "agreement": own.agreement,
            "sensitivity": own.sensitivity,
            "specificity": own.specificity,
        }
        tags["panel"] = own.spread or "member"
    values = {name: estimate.value for name, estimate in estimates.items() if estimate}
    metrics = known(gap=one.gap, bounds_low=one.low, bounds_high=one.high, cases=one.cases, **values)
    return Run(one.name, {"rater": one.name}, metrics, tags)
