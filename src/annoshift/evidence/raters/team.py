"""Raters whom shared cases link: who they are, and how they lie against each other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate, Gap
from annoshift.core.raters import Ratings
from annoshift.evidence.raters import noise
from annoshift.evidence.raters.carried import carried
from annoshift.evidence.raters.measures import Measure, Measures
from annoshift.evidence.raters.panel import Panel
from annoshift.evidence.raters.shared import End, SharedCases

_LEAST_CASES = 20
_MOST_BLUR = 0.25  # of a usual rater's own variance
_TOO_STEADY = 0.25  # of the variance that co-raters who guessed would have


def teams(ratings: Ratings, apart: Bools) -> Ints:
    """Each rater's team, numbered from the one with the most ratings. Those set `apart` stand alone."""
    raters, kept = len(ratings.names), ~apart[ratings.rater]
    size = raters + len(ratings.ids)
    graph = coo_array((np.ones(kept.sum()), (ratings.rater[kept], raters + ratings.case[kept])), (size, size))
    team = np.unique(connected_components(graph, directed=False)[1][:raters], return_inverse=True)[1]
    return np.argsort(np.argsort(-np.bincount(team[ratings.rater]), kind="stable"))[team]


def picked_by_labels(panel: Panel, ratings: Floats) -> Bools:
    """Raters who seem to have been dealt cases for their co-raters' labels, as an adjudicator is.

    Their co-raters' mean label then hardly varies. Such a rater would seem to differ though grading alike.
    """
    y = panel.readings(ratings) - ratings.mean()
    theirs = panel.others(y)
    mean = panel.rater_mean(theirs)
    single = panel.rater_mean(panel.others(y**2)) - mean**2
    by_guessing = single * panel.rater_mean(1 / np.maximum(panel.co_readers, 1))
    always_split = panel.rater_mean(theirs**2) - mean**2 < _TOO_STEADY * by_guessing
    usual = (panel.rater_sum(y) / np.bincount(panel.rater))[panel.rater]
    unusual = (
        panel.shared_cases * np.abs(mean - panel.rater_mean(panel.others(usual))) >= _LEAST_CASES * y.std()
    )
    constant = single < 1e-9 * y.var()
    return np.asarray((panel.shared_cases >= _LEAST_CASES) & np.where(constant, unusual, always_split))


@dataclass(frozen=True, eq=False)
class InTeam:
    """One rater against their team."""

    gaps: list[Gap | None]  # for each measure
    noise: Estimate | None = None
    noisier: bool = False
    averaged: bool = True  # they count in the team's average
    skill: float = 1.0  # how closely their labels follow severity, where 1 is as closely as their co-raters'


def within_team(ratings: Ratings, rows: Ints, measures: Measures, reference: int | None) -> dict[int, InTeam]:
    """The raters of these ratings against the reference if it is among them, else against their average."""
    panel = Panel(ratings.case[rows], ratings.rater[rows], ratings.patient)
    if panel.raters == 1:
        return {int(panel.members[0]): InTeam([measure.gap(0, 0, 0, 0) for measure in measures.each])}
    standard = (panel.members == reference) * 1.0 if reference in panel.members else _averaged(panel)
    shared = SharedCases(panel, standard / standard.sum())
    if ratings.scale.discrete:
        together = noise.of_answers(panel, (panel.readings(cut.positive[rows]) for cut in measures.rows.cuts))
    else:
        together = noise.of_numbers(panel, panel.readings(ratings.y[rows]))
    skill = together.skill()
    gaps = [
        _gaps(
            shared,
            own,
            panel.readings(own.values[rows]),
            skill,
            numeric=ratings.scale.numeric and not own.cut,
        )
        for own in measures.each
    ]
    noises, noisier = together.noise(measures.rules.confidence_level), together.noisier(measures.rules)
    return {
        int(rater): InTeam(
            [own[k] for own in gaps],
            noises[k],
            bool(noisier[k]),
            bool(standard[k] or reference in panel.members),
            float(skill[0][k]),
        )
        for k, rater in enumerate(panel.members)
    }


def _averaged(panel: Panel) -> Floats:
    """1 for each rater who counts in the average. Raters with a handful of cases don't, if they'd blur it."""
    few, variance = panel.shared_cases < _LEAST_CASES, 1 / panel.shared_cases
    blur = variance[few].sum() / panel.raters**2
    return np.where(few & ((~few).sum() > 1 and blur > _MOST_BLUR * np.median(variance[~few])), 0.0, 1.0)


def _gaps(
    shared: SharedCases, measure: Measure, y: Floats, skill: tuple[Floats, Floats], *, numeric: bool
) -> list[Gap]:
    """The bounds span three estimates, which agree where the raters were dealt like cases.

    They are the gap on the rater's own cases; on all cases, if the rater only draws the line elsewhere; and
    on all cases, if their labels also follow severity more or less closely than others' do.
    """
    panel, standard = shared.panel, shared.standard
    own, unseen = shared.gaps(y, measure.step)
    ends = [own]
    if np.ptp(y) > 0:
        far = carried(panel, y, standard)
        variance = far.variance + unseen * far.stretch**2
        ratio = noise.spread_ratio(panel, y) if numeric else 1.0
        more, doubt = (skill[0] * ratio - 1) * far.move, skill[1] * (ratio * far.move) ** 2
        doubt = doubt * (1 - 2 * standard) + standard**2 @ doubt
        ends += [
            End(far.value, variance),
            End(far.value + more - standard @ more, variance + np.maximum(doubt, 0)),
        ]
    t = stdtrit(shared.freedom, (1 + measure.rules.confidence_level) / 2)
    low = np.min([end.value - t * np.sqrt(end.variance) for end in ends], axis=0)
    high = np.max([end.value + t * np.sqrt(end.variance) for end in ends], axis=0)
    estimate = ends[min(1, len(ends) - 1)].value
    each = np.where(standard == 1, 0.0, [estimate, own.value, low, high])
    return [measure.gap(*one) for one in each.T.tolist()]
