"""The words and tables of a report on many raters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from annoshift.core.evidence import Estimate, Gap, Part
from annoshift.questions.raters.records import POOR_NOISE, Rater, RaterResults, Standing
from annoshift.report.model import POINTS, Brief, Table
from annoshift.report.terms import Units, confidence, fixed, percent, raised, with_interval
from annoshift.util.version import VERSION
from annoshift.util.words import among, count, listing, short

MOST_DRAWN = 40
_MOST_NAMED, _MOST_PARTS, _MOST_DISPUTED = 4, 60, 10
AGREE_FIRST = (
    "Don't rely on single labels. Have the raters agree on what each label means, starting with the "
    "disputed cases that --out ranks, and then read new cases."
)
WORDS = {
    "Gap": (
        "A rater's mean label minus the standard's, had both read every case. It doesn't say who is right."
    ),
    "Average rater": (
        "The mean of all raters, each counting once. One lenient rater puts the others a little under it."
    ),
    "Noise": "How much of a rater's judgement a co-rater doesn't share, wherever each draws the line: "
    "0 if they rank the cases alike, and 1 if their labels are unrelated.",
    "Shared case": "A case that two or more raters read.",
    "Team": "Raters who are linked by shared cases, directly or through others.",
    "Inputs": "The cases' measurements or images, which can link raters who share no case.",
    **POINTS,
}


@dataclass(frozen=True)
class Roster:
    """A result's raters, and the words for them."""

    result: RaterResults

    @cached_property
    def terms(self) -> Units:
        return Units(self.result.scale)

    @cached_property
    def everyone(self) -> list[Rater]:
        return list(self.result.raters.values())

    @cached_property
    def members(self) -> list[Rater]:
        """Those who set a panel's spread, as an adjudicator doesn't."""
        return [one for one in self.everyone if one.name in self.result.panel and not one.called_in]

    @cached_property
    def unlinked(self) -> list[Rater]:
        return [one for one in self.everyone if one.standing is None]

    @cached_property
    def flagged(self) -> list[Rater]:
        """Those who stand out, the largest gap first."""
        return sorted((one for one in self.everyone if one.kind), key=lambda one: -_size(one))

    @cached_property
    def disagreeing(self) -> list[Rater]:
        """Those whose agreement with their co-raters is low, without their being shown to be noisier."""
        return [
            one
            for one in self.everyone
            if (one.agrees_poorly or one.may_be_noisier) and not one.noisier and one.noise
        ]

    @cached_property
    def most_agree_poorly(self) -> bool:
        """Most raters clearly agree poorly."""
        known = [one.noise.low > POOR_NOISE for one in self.everyone if one.noise]
        return 2 * sum(known) > len(known)

    def shown(self, most: int) -> list[Rater]:
        """In the order of their gaps. Of too many, those who stand out and then those with the most cases."""
        rest = sorted((one for one in self.everyone if not one.kind), key=lambda one: -one.cases)
        found = self.result.outsiders("outside")
        chosen = list({one.name: one for one in (*found, *self.flagged, *rest)}.values())[:most]
        return sorted(chosen, key=lambda one: (one.gap is None, one.gap is None and one.team, -_signed(one)))

    def name(self, name: str, most: int = 40) -> str:
        return short(among(name, self.result.raters), most)

    def called(self, name: str) -> str:
        """A rater who is only numbered would be lost among a sentence's other numbers."""
        return f"rater {self.name(name)}" if name.isdecimal() else self.name(name)

    def names(self, raters: Sequence[Rater]) -> str:
        return listing([self.called(one.name) for one in raters], _MOST_NAMED, quoted=False)

    @property
    def tolerance(self) -> str:
        return f"{self.terms.amount(self.result.tolerance, signed=False)} {self.terms.unit}"

    @property
    def standard(self) -> str:
        if self.result.panel:
            return f"the panel of {len(self.result.panel)}"
        if isinstance(self.result.reference, str):
            return self.called(self.result.reference)
        linked = len(self.everyone) - len(self.unlinked)
        return (
            f"the average of the {linked} linked raters" if linked and self.unlinked else "the average rater"
        )

    @cached_property
    def decimals(self) -> int:
        """For a table's gaps. A continuous label may be on any scale."""
        fitting = min(max(1 - math.floor(math.log10(self.result.tolerance or 1)), 0), 12)
        return {"rate": 1, "grades": 2, "label": fitting}[self.result.scale.unit]

    def gap(self, standing: Standing) -> str:
        """For unordered classes, that of the clearest."""
        named = [part for part in standing.parts if part.gap is standing.gap and standing.total is None]
        text = _gap(standing.gap, self.terms.factor, self.decimals)
        return f"{self.terms.part(named[0])}: {text}" if named else text


def _gap(gap: Gap | None, factor: float, decimals: int) -> str:
    estimate = None if gap is None else Estimate(*(factor * x for x in (gap.forward, gap.low, gap.high)))
    return with_interval(estimate, decimals, signed=True)


def leading(one: Rater) -> Standing | None:
    """The standing that makes them stand out, or else the one that is known."""
    known = [own for own in (one.standing, one.in_team) if own]
    return next((own for own in known if own.kind), next(iter(known), None))


def _signed(one: Rater) -> float:
    own = one.standing or one.in_team
    return own.gap.forward if own and own.gap else 0.0


def _size(one: Rater) -> float:
    return abs(_signed(one))


def brief(roster: Roster) -> Brief:
    return Brief(_what(roster), _how_much(roster), how_sure(roster), _action(roster))


def _what(roster: Roster) -> str:
    flagged, total = roster.flagged, len(roster.everyone)
    if flagged:
        verb = "stands" if len(flagged) == 1 else "stand"
        more = " Most agree poorly on single cases." * roster.most_agree_poorly
        return f"{len(flagged):,} of {total:,} raters {verb} out: {roster.names(flagged)}.{more}"
    if roster.most_agree_poorly:
        return f"The {total:,} raters agree poorly on single cases, though none stands out from the rest."
    if len(roster.unlinked) == total:
        return "These data can't tell whether the raters differ: they aren't linked."
    if roster.result.undecided:
        return (
            f"None of the {total:,} raters is shown to differ from {roster.standard}, but that doesn't "
            "rule it out."
        )
    return f"The {total:,} raters grade alike on average: none stands out from {roster.standard}."


def _how_much(roster: Roster) -> str:
    terms, flagged = roster.terms, roster.flagged
    if flagged:
        each = "; ".join(finding(roster, one) for one in flagged[:_MOST_NAMED])
        against = f"Against {roster.standard}, " if flagged[0].standing and flagged[0].standing.kind else ""
        return f"{against}{each}{'; and so on' * (len(flagged) > _MOST_NAMED)}."
    ends = [end for one in roster.everyone for end in (one.low, one.high) if end is not None]
    if not ends:
        return "Their labels may differ through their grading, or through the cases that each was dealt."
    limit = (
        f" The tolerance is {roster.tolerance}." if terms.scale.ordered and roster.result.tolerance else ""
    )
    return (
        f"Every {'linked ' * bool(roster.unlinked)}rater's gap lies within "
        f"{terms.span(min(ends), max(ends))}.{limit}"
    )


def finding(roster: Roster, one: Rater) -> str:
    terms, name, own = roster.terms, roster.called(one.name), leading(one)
    if own is None or own.kind is None:
        return f"{name} is noisier than {'their co-raters' if one.noise else 'the others'}"
    more = " within their team" * (own is one.in_team) + ", and is noisier" * one.noisier
    if own.total and own.total.found:
        return f"{name} {terms.grades(own.total.found)} ({terms.span(own.total.low, own.total.high)}){more}"
    places = listing([terms.part(part) for part in _found(own)], 3, quoted=False)
    return f"{name} differs {'on' if terms.scale.ordered else 'in the use of'} {places}{more}"


def _found(standing: Standing) -> list[Part]:
    return [part for part in standing.parts if part.gap and part.gap.found]


def how_sure(roster: Roster) -> str:
    result, unlinked = roster.result, roster.unlinked
    by_inputs = [one for one in roster.everyone if one.link == "inputs"]
    lines = [
        f"The intervals hold for all raters at once, with {confidence(result.confidence_level)} confidence."
    ]
    if len(unlinked) == len(roster.everyone):
        teams = len({one.team for one in unlinked})
        lines = [f"The raters form {teams:,} teams that no shared case links, and no inputs could link them."]
        lines += ["Each is compared only within their team."] * any(one.in_team for one in unlinked)
    elif unlinked:
        verb = "isn't" if len(unlinked) == 1 else "aren't"
        lines.append(
            f"{raised(roster.names(unlinked))} {verb} linked to the others, so no gap is known there."
        )
    if by_inputs:
        lines = lines[1:] if len(by_inputs) == len(roster.everyone) else lines
        who = (
            "Raters who share no case are"
            if len(by_inputs) == len(roster.everyone)
            else f"{len(by_inputs):,} of the raters {'is' if len(by_inputs) == 1 else 'are'}"
        )
        lines.append(
            f"{who} linked only by their cases' inputs, so their gaps are only suggested by a model: "
            "something unrecorded could pass for grading."
        )
    elif len(unlinked) < len(roster.everyone):
        unless = ", unless an equal id is another case for each rater" * roster.most_agree_poorly
        lines.append(f"They rest on shared cases, so case mix is no explanation{unless}.")
    if roster.disagreeing and not roster.most_agree_poorly:
        lines.append(
            f"Agreement with co-raters is low for {roster.names(roster.disagreeing)}: that may be noise, or "
            "harder cases."
        )
    return " ".join(lines)


def _action(roster: Roster) -> str:
    result, unsure = roster.result, [one for one in roster.everyone if one.undecided]
    if roster.most_agree_poorly:
        return AGREE_FIRST
    if odd := [one for one in unsure if not roster.flagged and (one.called_in or one in roster.disagreeing)]:
        return f"Have {roster.names(odd)} read the same random cases as two others, and run this on those."
    if roster.unlinked or any(one.link == "inputs" for one in roster.everyone):
        lead = "To confirm, have" if roster.flagged else "Have"
        return f"{lead} the raters who share no case read the same 100 cases, and run this again."
    if roster.flagged:
        return (
            f"Have them agree on {result.scale.to_agree_on}. --out ranks the cases for a second look, "
            "and writes each case's label on a common scale."
        )
    if result.undecided:
        return f"Collect more shared cases for {roster.names(unsure)}."
    return (
        "Pool their labels. Single cases may still be disputed: --out lists them, with a label for each case."
    )


def overview(roster: Roster, most: int) -> Table:
    scale, reference, shown = roster.result.scale, roster.result.reference, roster.shown(most)

    def mean(value: float | None) -> str:
        return "-" if value is None else percent(value) if scale.yes_no else fixed(value, roster.decimals)

    def gap(one: Rater) -> str:
        return (
            "the reference"
            if one.name == reference
            else roster.gap(one.standing)
            if one.standing
            else "not linked"
        )

    own = "Positive" if scale.yes_no else f"Mean {scale.noun}"
    columns = {
        "Rater": [roster.name(one.name) for one in shown],
        "Cases": [f"{one.cases:,}" for one in shown],
        "Shared": [f"{one.shared_cases:,}" if one.shared_cases else "-" for one in shown],
        own: [mean(one.mean_label) for one in shown],
        f"Gap, in {roster.terms.unit}": list(map(gap, shown)),
        "Team": [str(one.team) if one.in_team else "-" for one in shown],
        "Gap within the team": [roster.gap(one.in_team) if one.in_team else "-" for one in shown],
        "Noise": [with_interval(one.noise) for one in shown],
        "Stands out": list(map(reading, shown)),
    }
    columns = {head: cells for head, cells in columns.items() if head == "Rater" or set(cells) != {"-"}}
    note = f"The gap is against {roster.standard}, had everyone read every case."
    note += (
        f" '{own}' is on the rater's own cases."
        if scale.ordered
        else " It is for the class where it is clearest."
    )
    note += " Noise is 0 for a rater who ranks their cases as a co-rater does, and 1 for one who guesses." * (
        "Noise" in columns
    )
    if left := len(roster.everyone) - len(shown):
        note += f" The JSON has {count(left, 'more rater')}."
    return Table("Raters", tuple(columns), list(zip(*columns.values(), strict=True)), note)


def reading(one: Rater) -> str:
    own = leading(one)
    kind = (own and own.kind) or ""
    in_places = (
        own is not None and own.total is not None and not own.total.found and kind in ("higher", "lower")
    )
    return ", ".join(filter(None, [f"{kind}{' in places' * in_places}", "noisier" * one.noisier])) or "-"


def boundaries(roster: Roster) -> Table | None:
    rows: list[tuple[str, ...]] = [
        (roster.name(one.name), roster.terms.part(part), _gap(part.gap, 100, 1))
        for one in roster.flagged
        if (own := leading(one))
        for part in _found(own)
    ]
    if not rows:
        return None
    ordered = roster.result.scale.ordered
    note = "How many more cases in 100 they put " + ("above the boundary." if ordered else "in the class.")
    note += " Only differences that are shown are listed; the JSON has all."
    head = ("Rater", "Boundary" if ordered else "Class", "Gap, in points")
    return Table("Where they differ", head, rows[:_MOST_PARTS], note)


def second_look(result: RaterResults) -> Table | None:
    roster, rows = Roster(result), list[tuple[str, ...]]()
    for case in result.second_look[:_MOST_DISPUTED]:
        by_label: dict[str, list[str]] = {}
        for name, label in case.ratings.items():
            by_label.setdefault(label, []).append(roster.name(name, 16))
        given = [f"{short(label, 16)} by {listing(who, 2, quoted=False)}" for label, who in by_label.items()]
        rows.append(
            (short(case.id, 30), short(case.label, 16), "; ".join(given[:3]) + "; ..." * (len(given) > 3))
        )
    note = "Their ratings disagree most, after allowing for the gaps and the noise."
    if any(len(case.ratings) == 1 for case in result.second_look):
        note += " A lone rating is set against a model."
    return (
        Table("Cases most worth a second look", ("Case", "Aligned", "Ratings"), rows, note) if rows else None
    )


def assumptions(roster: Roster) -> Iterator[str]:
    if any(one.shared_cases for one in roster.everyone):
        yield "Raters didn't see each other's labels, and the table has all cases, not just referred ones."
        yield "On kinds of case that a rater was seldom dealt, they grade as their other cases suggest."
    if any(one.link == "inputs" for one in roster.everyone):
        yield (
            "Where inputs are the link, the raters' cases differ in what wasn't recorded by about as much as "
            "in what was. The intervals allow for that much."
        )


def methods(roster: Roster) -> str:
    result, ratings = roster.result, sum(one.cases for one in roster.everyone)
    text = (
        f"We compared {len(result.raters):,} raters ({ratings:,} ratings of {result.cases:,} cases) with "
        f"annoshift {VERSION}. A rater's gap was their mean label minus that of {roster.standard}, had all "
        "read every case. "
    )
    if any(one.shared_cases for one in roster.everyone):
        measure = "tetrachoric" if result.scale.discrete else "Pearson"
        text += (
            "It was estimated within shared cases, and carried to all cases by a logistic model. Noise was 1 "
            f"minus the rater's {measure} correlation with a co-rater. "
        )
    if any(one.called_in and one.standing for one in roster.everyone):
        text += "Readings that earlier labels had called for were corrected for regression to the mean. "
    if any(one.link == "inputs" for one in roster.everyone):
        text += (
            "Raters who shared no case were linked through a cross-fitted severity score, with an allowance "
            "for unrecorded differences. "
        )
    return (
        text
        + f"Intervals were simultaneous at {confidence(result.confidence_level)}, by Bonferroni's correction."
    )


def caption(result: RaterResults) -> str:
    roster = Roster(result)
    text = f"Each rater's gap against {roster.standard}, with its interval. An orange square "
    text += "is beyond every member's." if result.outsiders() else "stands out."
    if any(one.in_team for one in roster.unlinked):
        text += " A rater who isn't linked is drawn against the average of their own team."
    text += " Dashed lines mark the members' range." * bool(result.outsiders())
    if result.scale.ordered:
        text += f" The band {'adds' if result.outsiders() else 'is'} the tolerance, {roster.tolerance}."
    if result.panel:
        second = "sensitivity and specificity" if result.scale.yes_no else result.scale.agreement[0]
        text += f" The second chart has each rater's {second}, where there are enough cases."
    elif any(one.noise for one in roster.everyone):
        text += " The second chart has each rater's noise."
    left = len(roster.everyone) - MOST_DRAWN
    return text + f" {left:,} raters aren't drawn; those who stand out most are." * (left > 0)
