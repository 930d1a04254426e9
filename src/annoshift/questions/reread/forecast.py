"""How narrow an interval a draw will give, by trying it on a simulated reader."""

import math
from collections.abc import Sequence

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.design import design
from annoshift.questions.reread.equating.measure import gaps, information, measures
from annoshift.questions.reread.equating.tally import tally
from annoshift.stats.sequential import Looks
from annoshift.stats.stratified import Weighted, stratum_weights

_READER_NOISE = 0.5  # SDs of severity: a kappa of about 0.7 with the site's graders
_CLASS_NOISE = 0.15  # the share of cases that the reader gives a class at random
_RUNS = 15


def half_width(sites: Sequence[Cases], counts: Sequence[int], *, of_gap: bool) -> float:
    """For so many re-reads of each site, in all. With one site, the reader is taken to stand for A.

    The sites' labels are taken to differ by their case mix; or where the model suggests one, `of_gap`.
    """
    rng, rows, widths = np.random.default_rng(0), sites[-1].rows, []
    plans = [
        design(
            [(cases, np.arange(len(cases.y)))], min(max(count, 2), len(cases.y)), np.ones(len(cases.y), bool)
        )
        for cases, count in zip(sites, counts, strict=True)
    ]
    picks = [plan.pick(rng.random(len(plan.strata))) for plan in plans]
    samples = [
        Weighted.post_stratified(
            own,
            *stratum_weights(plan.strata[own], plan.sizes, plan.drawn),
            cases.level,
            cases.survey,
            cases.patients,
        )
        for cases, plan, own in zip(sites, plans, picks, strict=True)
    ]
    looks = Looks((information([len(own) for own in picks]),))
    for readings in zip(
        *(
            _simulated(cases, own, sites[0] if of_gap else cases, rng)
            for cases, own in zip(sites, picks, strict=True)
        ),
        strict=True,
    ):
        tallies = [
            tally(sample, own, cases.y, cases.survey, rows.scale, rows.cuts, controlled=len(sites) > 1)
            for cases, sample, own in zip(sites, samples, readings, strict=True)
        ]
        total, parts = gaps(rows, measures(rows, tallies), tallies, looks)
        widths.append(
            max(gap.high - gap.low for gap in ([total] if total else [p.gap for p in parts]) if gap)
        )
    return float(np.median(widths)) / 2


def _simulated(cases: Cases, rows: Ints, like: Cases, rng: np.random.Generator) -> Floats:
    """Labels for these rows, several times over, by a reader who grades `like` one site, but for chance."""
    shape, values = (_RUNS, len(rows)), np.array(cases.scale.values)
    if not cases.scale.discrete:
        return np.asarray(cases.y[rows] + rng.normal(0, _READER_NOISE * cases.y.std(), shape))
    if not cases.scale.ordered:
        return np.where(rng.random(shape) < _CLASS_NOISE, rng.choice(cases.y, shape), cases.y[rows])
    severity = cases.latent.sample(rows, _RUNS, rng) + rng.normal(0, _READER_NOISE, shape)
    return np.asarray(values[np.searchsorted(like.latent.cuts * math.hypot(1, _READER_NOISE), severity)])
