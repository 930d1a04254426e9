"""The words and table for raters against a reference panel."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from annoshift.questions.raters import prose
from annoshift.questions.raters.prose import Roster
from annoshift.questions.raters.records import KAPPA_MARGIN, AgainstPanel, Rater
from annoshift.report.model import Brief, Table
from annoshift.report.terms import fixed, joined, raised, share_with_interval, with_interval

SPREAD = {"within": "within", "outside": "outside", "undecided": "can't tell", None: "a member"}
WORDS = {
    "Panel": "The raters named with --reference. Their average is the standard, and needn't be the truth.",
    "The panel's spread": "From its lowest member's gap to its highest's, and down to its least agreement.",
    "Kappa": "Agreement on single cases beyond chance: 1 if always, and 0 for guessing.",
}
_MOST_WORDED, _POOR_KAPPA = 4, 0.4


def verdict(roster: Roster) -> str:
    if roster.result.outsiders("outside"):
        return "Outside the panel's spread"
    return "Can't tell" if roster.result.undecided else "Within the panel's spread"


def lies(roster: Roster, raters: Sequence[Rater], where: str) -> str:
    """A name starts the sentence, and keeps its spelling."""
    names = roster.names(raters)
    names = raised(names) if raters[0].name.isdecimal() else names
    return f"{names} {'lies' if len(raters) == 1 else 'lie'} {where} the panel's own spread"


def brief(roster: Roster) -> Brief:
    """For a panel that isn't all of the raters."""
    outside, within, open_ = map(roster.result.outsiders, ("outside", "within", "undecided"))
    members = roster.members
    kappas = [own.agreement.value for one in members if (own := one.against_panel) and own.agreement]
    poor = bool(kappas) and median(kappas) < _POOR_KAPPA
    what = joined(
        f"{lies(roster, outside, 'outside')}." if outside else "",
        f"The data can't tell whether {roster.names(open_)} could be one of the panel." if open_ else "",
        f"{lies(roster, within, 'within')}." if within else "",
        "The members themselves agree poorly on single cases." * poor,
    )
    gaps = [one.gap for one in members if one.gap is not None]
    size = joined(
        *(f"{raised(finding(roster, one))}." for one in [*outside, *open_, *within][:_MOST_WORDED]),
        f"The members' gaps run from {roster.terms.span(min(gaps), max(gaps))}." if gaps else "",
        f"Their {_kappa(roster)} is {_between(kappas)}." if kappas else "",
    )
    tolerance = f"{roster.tolerance} " * roster.result.scale.ordered or "the tolerance "
    rule = (
        f"'Within' rules out a gap more than {tolerance}past every member's, and a {_kappa(roster)} "
        f"more than {KAPPA_MARGIN} under every member's."
    )
    if outside:
        action = f"Don't let {roster.names(outside)} stand in for a member. --out ranks the disputed cases."
    elif poor:
        action = prose.AGREE_FIRST
    elif open_:
        action = f"Have {roster.names(open_)} read more cases that two or more members read too."
    else:
        action = f"Use {roster.names(within)} as one more member, on cases like these."
    return Brief(what, size, joined(prose.how_sure(roster), rule * bool(within or open_)), action)


def _kappa(roster: Roster) -> str:
    return roster.result.scale.agreement[0]


def _between(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(fixed(end(values), 2) for end in (min, max)))


def finding(roster: Roster, one: Rater) -> str:
    own, name, terms = one.against_panel, roster.called(one.name), roster.terms
    assert own is not None
    if one.low is None or one.high is None:
        return f"nothing links {name} to the panel"
    ways = {"higher": "above every member's", "lower": "below every member's"}
    if own.beyond in ways:
        where = f", {ways[own.beyond]}"
    else:
        where = ", and beyond every member's at some label" * bool(own.beyond)
    text = f"the gap of {name} is {terms.span(one.low, one.high)}{where}"
    if own.agreement is None:
        return f"{text}, with too few cases to show their agreement"
    less = ", under every member's" * own.agrees_less
    return f"{text}, and their {_kappa(roster)} is {fixed(own.agreement.value, 2)}{less}"


def table(roster: Roster, most: int) -> Table:
    scale = roster.result.scale
    scored: list[tuple[Rater, AgainstPanel]] = [
        (one, own) for one in roster.shown(most) if (own := one.against_panel)
    ]
    scored.sort(key=lambda pair: pair[1].member)
    columns = {
        "Rater": [roster.name(one.name) for one, _ in scored],
        "The panel's spread": [SPREAD[own.spread] for _, own in scored],
        raised(_kappa(roster)): [with_interval(own.agreement) for _, own in scored],
    }
    note = f"{scale.agreement[1]} is with one member at a time, and never with themself."
    if scale.yes_no:
        columns["Sensitivity"] = [share_with_interval(own.sensitivity) for _, own in scored]
        columns["Specificity"] = [share_with_interval(own.specificity) for _, own in scored]
        note += (
            " Sensitivity and specificity are against the majority of the other members, without ties. For "
            "an outsider, each member is left out in turn, so that all face a panel of one size."
        )
    elif scale.discrete:
        note += f" For sensitivity and specificity, give {'--cut' if scale.ordered else '--positive'}."
    note += " These intervals hold one at a time."
    return Table("Against the panel", tuple(columns), list(zip(*columns.values(), strict=True)), note)


def methods(roster: Roster) -> str:
    text = (
        f"Agreement with the panel was {roster.result.scale.agreement[1]} with each other member, with "
        "errors clustered by patient."
    )
    return text + (
        " A rater lay outside the panel's spread if their gap was clearly beyond every member's, or if they "
        "agreed clearly less with the rest of the panel than each member did, on the same cases."
    ) * bool(roster.result.outsiders())
