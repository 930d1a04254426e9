"""Raters against a reference panel: their agreement, their operating points, and whether they lie within it.

Nobody is scored against themself. So a member's standard is the other members, and an outsider's is the same
panel with one member left out in turn: the full panel errs less, and would flatter them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.evidence import Estimate, Gap
from annoshift.core.rules import Rules, bonferroni
from annoshift.core.verdicts import Kind
from annoshift.questions.raters.design import Design
from annoshift.questions.raters.records import (
    KAPPA_MARGIN,
    AgainstPanel,
    Rater,
    Ratings,
    Spread,
    Standing,
    rows_by_code,
)
from annoshift.stats.influence import Groups, Stat, combine


def against_panel(
    ratings: Ratings, raters: Sequence[Rater], panel: Sequence[int], rules: Rules
) -> list[Rater]:
    """The same raters, each with their `against_panel`."""
    # An adjudicator's cases are picked for the other members' labels, so they tell nothing of the spread.
    scored = [k for k, one in enumerate(raters) if not one.called_in]
    votes = _Votes(ratings, [k for k in scored if k in panel], rules)
    kappas = {k: votes.agreement(k) for k in scored}
    standings = [standing for k in votes.members if (standing := raters[k].standing)]
    found = []
    for k, one in enumerate(raters):
        scores = votes.operating_point(k) if ratings.scale.yes_no and k in kappas else (None, None)
        own = AgainstPanel(k in panel, kappas.get(k), *scores)
        if not own.member:
            each = [(kappas[m], votes.difference(k, m) if k in kappas else None) for m in votes.members]
            less, as_well = _agrees(each, bonferroni(rules, len(raters) - len(panel)))
            beyond = _beyond(one.standing, standings) if one.standing else None
            within = as_well and one.standing and _among(one.standing, standings)
            spread: Spread = "outside" if beyond or less else "within" if within else "undecided"
            own = replace(own, spread=spread, beyond=beyond, agrees_less=less)
        found.append(replace(one, against_panel=own))
    return found


def _agrees(members: list[tuple[Estimate | None, Stat | None]], rules: Rules) -> tuple[bool, bool]:
    """Whether an outsider agrees clearly less than every member, and whether about as well as some member.

    For each member there is their kappa, and the outsider's minus theirs. One member is enough for the
    second claim, so only that one allows for their number.
    """
    level, strict = rules.confidence_level, bonferroni(rules, len(members)).confidence_level
    less = len(members) > 1 and all(gap and gap.estimate(level).high < 0 for _, gap in members)
    # A member who hardly beats guessing sets no standard.
    sound = [gap for kappa, gap in members if gap and kappa and kappa.low > KAPPA_MARGIN]
    return less, any(gap.estimate(strict).low > -KAPPA_MARGIN for gap in sound)


def _minus_members(standing: Standing, members: list[Standing]) -> list[tuple[Gap, Floats, Floats]]:
    """For the total and each boundary or class: the gap, and bounds for it minus each member's."""
    found = []
    each = ([own.total, *(part.gap for part in own.parts)] for own in (standing, *members))
    for gap, *theirs in zip(*each, strict=True):
        if gap and (known := [own for own in theirs if own]):
            value, low, high = np.array([[own.forward, own.low, own.high] for own in known]).T
            # Zou and Donner's interval for a difference, from those of its two terms.
            under, over = (
                np.hypot(gap.forward - gap.low, high - value),
                np.hypot(gap.high - gap.forward, value - low),
            )
            found.append((gap, gap.forward - value - under, gap.forward - value + over))
    return found


def _beyond(standing: Standing, members: list[Standing]) -> Kind | None:
    """How they grade beyond every member: higher or lower in all, or else differently at some label."""
    for gap, low, high in _minus_members(standing, members):
        if gap.found and (low.min() > 0 or high.max() < 0):
            return gap.found if gap is standing.total else "different"
    return None


def _among(standing: Standing, members: list[Standing]) -> bool:
    """Whether their gap is shown to be within the tolerance of the members' range."""
    each = _minus_members(standing, members)[: 1 if standing.total else None]
    return all(high.min() <= gap.tolerance and low.max() >= -gap.tolerance for gap, low, high in each)


class _Votes:
    """The members' labels of each case. A label is a row of numbers: itself, or one for each class."""

    def __init__(self, ratings: Ratings, members: list[int], rules: Rules) -> None:
        self.members, self.rules, self.patient = members, rules, ratings.patient
        design, scale = Design(ratings.case, ratings.rater, ratings.patient), ratings.scale
        columns = [ratings.y] if scale.ordered else [ratings.y == value for value in scale.values]
        self.labels = np.column_stack([design.readings(own) for own in columns])
        self.case, self.readings = design.case, rows_by_code(design.rater)
        self.votes = np.isin(design.rater, members)
        self.vote_of = {member: np.full(design.cases, -1) for member in members}  # their reading of each case
        for member, vote in self.vote_of.items():
            vote[self.case[self.readings[member]]] = self.readings[member]
        self.count = design.case_sum(self.votes)
        self.sums = np.column_stack([design.case_sum(own * self.votes) for own in self.labels.T])
        self.squares = design.case_sum((self.labels**2).sum(axis=1) * self.votes)

    def agreement(self, rater: int) -> Estimate | None:
        """Their kappa with a member other than themself."""
        own = self._with_others(self.readings[rater])
        kappa = self._kappa(own, own)
        if kappa is None:
            return None
        found = kappa.estimate(self.rules.confidence_level)
        return replace(found, low=max(found.low, -1.0), high=min(found.high, 1.0))

    def difference(self, outsider: int, member: int) -> Stat | None:
        """The outsider's kappa minus the member's, on the same cases and with the same other members."""
        own = self.readings[outsider]
        theirs = self.vote_of[member][self.case[own]]
        both = (theirs >= 0) & (self.count[self.case[own]] > 1)
        first, second = self._kappa(own[both], theirs[both]), self._kappa(theirs[both], theirs[both])
        return first and second and first - second

    def operating_point(self, rater: int) -> tuple[Estimate | None, Estimate | None]:
        """Their sensitivity and specificity against the majority of all members but one. Ties don't count."""
        own = self._with_others(self.readings[rater])
        case, said = self.case[own], self.labels[own, 0]
        lead = 2 * self.sums[case, 0] - self.count[case]  # of the positive votes over the negative
        left_out = said if rater in self.members else self.sums[case, 0] / self.count[case]  # is positive
        positive = left_out * (lead > 1) + (1 - left_out) * (lead > -1)
        negative = left_out * (lead < 1) + (1 - left_out) * (lead < -1)
        return self._share(said, positive, case), self._share(1 - said, negative, case)

    def _with_others(self, readings: Ints) -> Ints:
        """Those whose case another member read."""
        return readings[self.count[self.case[readings]] > self.votes[readings]]

    def _patients(self, case: Ints, weights: Floats | None = None) -> Groups:
        return Groups(np.unique(self.patient[case], return_inverse=True)[1], weights=weights)

    def _share(self, values: Floats, weights: Floats, case: Ints) -> Estimate | None:
        if not (counted := weights > 0).any():
            return None
        patients, every = self._patients(case[counted], weights[counted]), counted[counted]
        return patients.proportion(patients.mean(values[counted], every), every, self.rules.confidence_level)

    def _kappa(self, readings: Ints, left_out: Ints) -> Stat | None:
        """Of these readings with one of their case's votes, but for those `left_out`. None if few cases tell.

        Disagreement is a squared distance, which gives Cohen's kappa for classes, quadratic weights for
        grades and Lin's concordance for numbers.
        """
        if len(readings) < max(self.rules.min_class_rows, 2):
            return None
        case, labels = self.case[readings], self.labels[readings]
        removed, others = (
            self.labels[left_out] * self.votes[left_out, None],
            self.count[case] - self.votes[left_out],
        )
        mean = (self.sums[case] - removed) / others[:, None]
        patients, every = self._patients(case), np.ones(len(case), bool)
        unusual = np.abs(mean - np.median(mean, axis=0)).sum(axis=1) > 1e-9 * np.abs(mean).max()
        if patients.count(unusual) < self.rules.min_class_rows:
            return None
        squares = (labels**2).sum(axis=1) + (self.squares[case] - (removed**2).sum(axis=1)) / others
        observed = patients.mean(squares - 2 * (labels * mean).sum(axis=1), every)
        products = [
            patients.mean(a, every) * patients.mean(b, every) for a, b in zip(labels.T, mean.T, strict=True)
        ]
        by_chance = patients.mean(squares, every) - combine(products, np.full(len(products), 2.0))
        return (by_chance - observed) / by_chance
