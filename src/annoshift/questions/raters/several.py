"""The report of `raters` for several findings or subgroups: a map of them by the raters."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from annoshift.questions.raters import panel_prose, prose
from annoshift.questions.raters.prose import Roster
from annoshift.questions.raters.records import Rater, RaterResults
from annoshift.questions.raters.report import RatersReport
from annoshift.questions.several import SeveralReports
from annoshift.report.model import Table
from annoshift.report.terms import fixed, joined, names, raised
from annoshift.util.words import among, count, short

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS, _MOST_DRAWN, _MOST_WORDED = 12, 50, 3


class RatersMap(SeveralReports[RaterResults]):
    command, words = "raters", prose.WORDS | panel_prose.WORDS

    def report_of(self, result: RaterResults) -> RatersReport:
        return RatersReport(result)

    @cached_property
    def rosters(self) -> dict[str, Roster]:
        return {name: Roster(own.result) for name, own in self.parts.items()}

    @cached_property
    def raters(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.parts.values() for name in own.result.raters))

    @cached_property
    def columns(self) -> list[str]:
        """The raters who are shown. Of too many, those who stand out most often."""
        results = [own.result for own in self.parts.values()]
        flags = Counter(name for own in results for name in (*own.flagged, *own.found))
        chosen = sorted(self.raters, key=lambda name: -flags[name])[:_MOST_COLUMNS]
        return [name for name in self.raters if name in chosen]

    def rows(self, most: int) -> dict[str, Roster]:
        """The parts that are shown, by their labels. Of too many, the leading ones."""
        chosen = list(dict.fromkeys([*self.leading, *self.parts]))[:most]
        mixed = len({own.terms.unit for own in self.rosters.values()}) > 1
        return {
            short(among(name, self.parts), 36) + f" ({own.terms.unit})" * mixed: own
            for name, own in self.rosters.items()
            if name in chosen
        }

    def claim(self) -> str:
        roster, where = self.rosters[self.leading[0]], "outside" if self.found else "within"
        if not roster.result.outsiders():
            return super().claim()
        raters = {one.name: one for name in self.leading for one in self.parts[name].result.outsiders(where)}
        if len(raters) > 1 and self.found:  # not each of them everywhere
            return "Some raters lie outside the panel's own spread"
        return panel_prose.lies(roster, list(raters.values()), where)

    def headline(self) -> str:
        poor = [name for name, own in self.rosters.items() if own.most_agree_poorly]
        return joined(
            super().headline(), f"Most agree poorly on single cases for {names(poor)}." * bool(poor)
        )

    def sizes(self) -> list[str]:
        """For the raters who are found most often: where their gap is largest, and where else they are."""
        where: dict[str, list[str]] = {}
        for part in self.found:
            for rater in self.parts[part].result.found:
                where.setdefault(rater, []).append(part)
        lines = []
        for rater in sorted(where, key=lambda rater: -len(where[rater]))[:_MOST_WORDED]:
            part, *others = sorted(where[rater], key=lambda part: -_size(self.parts[part].result, rater))
            roster = self.rosters[part]
            finding = (panel_prose if roster.result.outsiders() else prose).finding(
                roster, roster.result.raters[rater]
            )
            lines.append(
                f"For {short(part)}, {finding}"
                + f"; they also differ for {names(others, 3)}" * bool(others)
                + "."
            )
        more = f"The tables have {count(len(where) - len(lines), 'more rater')}." * (len(where) > len(lines))
        return [*lines, more] if lines else super().sizes()

    def tables(self, most: int) -> list[Table]:
        rows = self.rows(most)
        return [own for own in (self._map(rows), self._spreads(rows), self._flagged(most)) if own.rows]

    def _head(self, raters: list[str]) -> tuple[str, ...]:
        return (raised(self.noun), *(short(among(name, self.raters), 12) for name in raters))

    def _map(self, rows: dict[str, Roster]) -> Table:
        def cell(roster: Roster, one: Rater | None) -> str:
            return gap_text(roster, one) + {"alike": "", "undecided": " ?"}.get(status(one), " *")

        cells = [
            (label, *(cell(own, own.result.raters.get(name)) for name in self.columns))
            for label, own in rows.items()
        ]
        note = (
            f"* stands out, by their gap or their agreement; ? is where the data can't tell. {self._gaps()}"
        )
        return Table("Each rater's gap", self._head(self.columns), cells, note + self._left_out(len(rows)))

    def _spreads(self, rows: dict[str, Roster]) -> Table:
        spreads = {
            label: {one.name: panel_prose.SPREAD[one.spread] for one in own.result.outsiders()}
            for label, own in rows.items()
        }
        raters = [name for name in self.columns if any(name in own for own in spreads.values())]
        cells = [
            (label, *(own.get(name, "-") for name in raters)) for label, own in spreads.items() if raters
        ]
        return Table("Against the panel's own spread", self._head(raters), cells)

    def _flagged(self, most: int) -> Table:
        rows: list[tuple[str, ...]] = [
            (short(among(part, self.parts), 36), own.name(one.name), prose.reading(one), _interval(own, one))
            for part, own in self.rosters.items()
            for one in own.flagged
        ]
        note = f"The JSON has {len(rows) - most:,} more." * (len(rows) > most)
        return Table(
            "Who stands out from the standard",
            (raised(self.noun), "Rater", "Stands out", "Gap"),
            rows[:most],
            note,
        )

    def _gaps(self) -> str:
        first, *_ = self.rosters.values()
        units = {own.terms.unit for own in self.rosters.values()}
        return joined(
            f"Gaps are against {first.standard}{f', in {first.terms.unit}' * (len(units) == 1)}.",
            "A rater who isn't a member is marked by whether they lie within the panel's spread."
            * bool(first.result.outsiders()),
        )

    def _left_out(self, rows: int) -> str:
        left = {"rater": len(self.raters) - len(self.columns), self.noun: len(self.parts) - rows}
        return "".join(
            f" The JSON has {count(more, f'more {noun}')}." for noun, more in left.items() if more > 0
        )

    def figure(self) -> Figure:
        from annoshift.questions.raters.figure import draw_map

        return draw_map(self.rows(_MOST_DRAWN), self.columns)

    def caption(self) -> str:
        text = (
            f"Each rater's gap, by {self.noun}. {self._gaps()} Grey isn't agreement: there the data "
            "can't tell."
        )
        return text + self._left_out(_MOST_DRAWN)


def _size(result: RaterResults, rater: str) -> float:
    """In tolerances, since the findings' units may differ."""
    return abs(result.raters[rater].gap or 0) / (result.tolerance or 1)


def status(one: Rater | None) -> str:
    """For a cell of the map. An outsider goes by the panel's spread, as the headline does."""
    if one is None or (one.spread == "undecided" if one.spread else one.undecided):
        return "undecided"
    if one.spread == "within" or not (one.spread or one.kind):
        return "alike"
    kind = one.against_panel.beyond if one.against_panel and one.spread else one.kind
    return kind if kind in ("higher", "lower") else "different"


def gap_text(roster: Roster, one: Rater | None) -> str:
    if one is None or one.gap is None:
        return "-"
    return fixed(roster.terms.factor * one.gap, roster.decimals, signed=True)


def _interval(roster: Roster, one: Rater) -> str:
    own = prose.leading(one)
    return f"{roster.gap(own)} {roster.terms.unit}" if own else "-"
