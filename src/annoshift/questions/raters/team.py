"""Raters whom shared cases link: who they are, and how they lie against each other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate, Gap
from annoshift.questions.raters import noise
from annoshift.questions.raters.design import Design
from annoshift.questions.raters.measures import Measure, Measures
from annoshift.questions.raters.records import Ratings
from annoshift.questions.raters.second_opinions import SecondOpinions, second_opinions
from annoshift.questions.raters.shared import Gaps, SharedCases
from annoshift.questions.raters.standardisation import standardise

_LEAST_CASES = 20
_MOST_BLUR = 0.25  # of a usual rater's own variance
# However many ratings there are, severity needn't have the model's shape. These are SDs of the error that
# this leaves in a gap, for each SD by which standardising moves the rater's mean: as a share of the label's
# SD, and of the gap.
_SHAPE_ERROR, _SIZE_ERROR = 0.065, 0.1


def teams(ratings: Ratings, apart: Bools) -> Ints:
    """Each rater's team, numbered from the one with the most ratings. Those set `apart` stand alone."""
    raters, kept = len(ratings.names), ~apart[ratings.rater]
    size = raters + len(ratings.ids)
    graph = coo_array((np.ones(kept.sum()), (ratings.rater[kept], raters + ratings.case[kept])), (size, size))
    team = np.unique(connected_components(graph, directed=False)[1][:raters], return_inverse=True)[1]
    return np.argsort(np.argsort(-np.bincount(team[ratings.rater]), kind="stable"))[team]


@dataclass(frozen=True, eq=False)
class InTeam:
    """One rater against their team."""

    gaps: list[Gap | None]  # for each measure
    noise: Estimate | None = None
    noisier: bool = False
    may_be_noisier: bool = False
    called_in: bool = False  # some of their cases seem to have been picked for the other raters' labels
    too_few: bool = False  # their few cases would blur the team's average, so they don't count in it
    skill: float = 1.0  # how closely their labels follow severity, where 1 is as closely as their co-raters'


def within_team(ratings: Ratings, rows: Ints, measures: Measures, reference: list[int]) -> dict[int, InTeam]:
    """The raters of these ratings against the reference raters, or if it has none, against their average."""
    design = Design(ratings.case[rows], ratings.rater[rows], ratings.patient)
    if design.raters == 1:
        return {int(design.members[0]): InTeam([measure.gap(0, 0, 0, 0) for measure in measures.each])}
    labels = [design.readings(own.values[rows]) for own in measures.each]
    second = second_opinions(design, labels)
    late = second.late if second else np.zeros(len(design.case), bool)
    only = second.only if second else np.zeros(design.raters, bool)
    named = np.isin(design.members, reference)
    too_few = _too_few(design, only) & ~named.any()
    standard = named if named.any() else ~too_few
    standard = standard & ~only if (standard & ~only).any() else standard
    shared = SharedCases(design, standard / standard.sum(), named=bool(named.any()))
    scale = ratings.scale
    answers = [cut.positive for cut in measures.rows.cuts] if scale.discrete else [ratings.y]
    found = noise.agreement(
        design.against(~late),
        [design.readings(own[rows]) for own in answers],
        measures.rules,
        discrete=scale.discrete,
    )
    gaps = []
    for at, (measure, y) in enumerate(zip(measures.each, labels, strict=True)):
        ratio = noise.spread_ratio(design, y) if scale.numeric and not measure.cut and np.ptp(y) else 1.0
        estimates = _estimates(shared, y, measure.step, found.skill * ratio, found.skill_variance * ratio**2)
        if second:
            estimates = _allowing_for(second, at, shared, y, measure.step, estimates)
        gaps.append(_spanning(shared, measure, estimates))
    called_in = design.rater_sum(late) > 0
    return {
        int(rater): InTeam(
            [own[k] for own in gaps],
            None if called_in[k] and not found.noisier[k] else found.noise[k],
            bool(found.noisier[k]),
            bool(found.may_be_noisier[k]),
            bool(called_in[k]),
            bool(too_few[k]),
            float(found.skill[k]),
        )
        for k, rater in enumerate(design.members)
    }


def _too_few(design: Design, left_out: Bools) -> Bools:
    """Raters with a handful of cases, if they would blur the average rater."""
    few, variance = design.shared_cases < _LEAST_CASES, 1 / design.shared_cases
    blur = variance[few].sum() / design.raters**2
    return np.asarray(few & ((~few & ~left_out).sum() > 1 and blur > _MOST_BLUR * np.median(variance[~few])))


def _estimates(
    shared: SharedCases, y: Floats, step: float, skill: Floats, skill_variance: Floats
) -> list[Gaps]:
    """Four estimates, which agree where the raters were dealt like cases.

    The first is the gap on the rater's own cases. The others are for all cases: if the rater only draws the
    line elsewhere; if their cases are borderline ones, on which that shows most; and if their labels also
    follow severity more or less closely than others' do.
    """
    own, unseen = shared.gaps(y, step)
    if np.ptp(y) == 0:
        return [own] * 4
    on_all = standardise(shared.design, y, shared.standard)
    of_model = on_all.move**2 * (_SHAPE_ERROR**2 + (_SIZE_ERROR * on_all.value) ** 2 / y.var())
    variance = on_all.variance + unseen * on_all.stretch**2 + shared.relative(of_model)
    more = (skill - 1) * on_all.move
    doubt = shared.relative(skill_variance * on_all.move**2)
    shrink = np.minimum(shared.dispute_ratio(y - own.value[shared.design.rater]), 1) if step else 1.0
    return [
        own,
        Gaps(on_all.value, variance),
        Gaps(own.value * shrink, own.variance * shrink**2),
        Gaps(on_all.value + more - shared.standard @ more, variance + doubt),
    ]


def _allowing_for(
    second: SecondOpinions, at: int, shared: SharedCases, y: Floats, step: float, estimates: list[Gaps]
) -> list[Gaps]:
    """With two more estimates, on own and all cases, for second opinions that the first labels called for.

    The other estimates hold if severity picked those cases instead, so they stay unless that is ruled out.
    """
    standard = shared.standard
    own, _ = shared.gaps(y + second.fall[at, shared.design.case] * second.late, step)
    own = Gaps(own.value, own.variance + shared.relative(second.doubt[at]))
    stretch = second.stretch[at] * (standard @ np.where(second.only, second.stretch[at], 1.0))
    on_all = Gaps(own.value * stretch, own.variance * stretch**2)
    certain, only = (whom | (standard @ whom > 0.5) for whom in (second.certain, second.only))
    # For a senior, the logistic model's two are left out: it would take the first labels for severity.
    estimates = [
        Gaps(*np.where(whom, on_all, one)) for whom, one in zip((certain, only) * 2, estimates, strict=True)
    ]
    nearer_zero = Gaps(
        *np.where(only & (abs(estimates[2].value) < abs(on_all.value)), estimates[2], estimates[1])
    )
    return [own, nearer_zero, on_all, *estimates]


def _spanning(shared: SharedCases, measure: Measure, estimates: list[Gaps]) -> list[Gap]:
    """Bounds that span all estimates. The first is for the rater's own cases, the second for all."""
    t = stdtrit(shared.freedom, (1 + measure.rules.confidence_level) / 2)
    low = np.min([one.value - t * np.sqrt(one.variance) for one in estimates], axis=0)
    high = np.max([one.value + t * np.sqrt(one.variance) for one in estimates], axis=0)
    each = np.where(shared.standard == 1, 0.0, [estimates[1].value, estimates[0].value, low, high])
    return [measure.gap(*one) for one in each.T.tolist()]
