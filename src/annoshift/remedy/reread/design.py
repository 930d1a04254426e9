"""Which cases of B to re-read: a stratified sample that leans towards those most likely to change."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.result import Result
from annoshift.evidence.gap.direct import direct_gaps
from annoshift.remedy.cases import Cases
from annoshift.remedy.latent import cuts_for
from annoshift.stats.stratified import Weighted, merged, stratum_weights

_EVEN = 0.6  # of the budget is spread evenly, so that a misleading score costs little
_SHIFT = 0.5  # SDs of severity: the difference between graders that the rest is aimed at
_PER_STRATUM = 8
_GRADER_NOISE = 0.3  # SDs of severity, in a forecast
_CLASS_NOISE = 0.1  # the share of other classes, in a forecast
_FORECASTS = 25


@dataclass(frozen=True, eq=False)
class Design:
    strata: Ints  # for each row of B; -1 if it was re-read before
    sizes: Ints
    drawn: Ints

    def pick(self, luck: Floats) -> Ints:
        """The luckiest rows of each stratum."""
        order = np.lexsort((luck, self.strata))
        starts = np.searchsorted(self.strata[order], np.arange(len(self.sizes)))
        return np.concatenate([order[at : at + n] for at, n in zip(starts, self.drawn, strict=True)])


def luck_of(names: ArrayLike, seed: int, use: str = "draw") -> Floats:
    """A number between 0 and 1 for each case, whatever the order of the rows."""
    hashes = pd.util.hash_array(np.asarray(names, dtype=object), hash_key=f"{use:.4}{seed:012}")
    return np.asarray(hashes / 2.0**64)


def design(cases: Cases, budget: int, free: Bools) -> Design:
    """Strata of B's label by the score, among the `free` rows, of which there are at least `budget`."""
    doubt, rank = _doubt(cases)
    rows = np.flatnonzero(free)
    rows = rows[np.lexsort((rank[rows], cases.level[rows]))]
    lean = _EVEN + (1 - _EVEN) * (doubt[rows] + 1e-9) / (doubt[rows] + 1e-9).mean()
    factor = brentq(lambda f: np.minimum(f * lean, 1).sum() - budget, 0, 2 / _EVEN, xtol=1e-15)
    chance = np.minimum(factor * lean, 1)
    blocks = merged(np.bincount(cases.level[rows], chance), _PER_STRATUM / 2)[cases.level[rows]]
    within = np.zeros(len(rows), np.intp)
    for block in np.unique(blocks):
        mass = chance[blocks == block].cumsum()
        parts = max(round(mass[-1] / _PER_STRATUM), 1)
        within[blocks == block] = np.minimum(mass / mass[-1] * parts, parts - 1)
    strata = np.full(len(free), -1)
    strata[rows] = np.unique(blocks * len(free) + within, return_inverse=True)[1]
    drawn = np.diff(np.rint(np.bincount(strata[rows], chance).cumsum()), prepend=0).astype(np.intp)
    return Design(strata, np.bincount(strata[rows]), drawn)


def _doubt(cases: Cases) -> tuple[Floats, Floats]:
    """How uncertain each case's second label is, as an SD, and the case's rank among those with its label."""
    variance, rank = np.zeros(len(cases.y)), np.zeros(len(cases.y))
    if not cases.scale.discrete:
        return variance, cases.latent.seen
    if not cases.scale.ordered:
        for k in np.unique(cases.level):
            latent, own = cases.latent_of_class(k), cases.level == k
            stays = latent.above(latent.cuts[0] + _SHIFT)[own]
            variance[own], rank[own] = stays * (1 - stays), latent.seen[own]
        return np.sqrt(variance), rank
    for cut in np.r_[cases.latent.cuts - _SHIFT, cases.latent.cuts + _SHIFT]:
        above = cases.latent.above(cut)
        variance += above * (1 - above)
    return np.sqrt(variance), cases.latent.seen


def forecast(result: Result, cases: Cases, budget: int) -> tuple[float, float]:
    """Half the width of the interval that this many re-reads buy, in all.

    First if the graders agree on every case; then if they differ by the gap that the data suggests,
    and by chance on borderline cases.
    """
    rng = np.random.default_rng(0)
    plan = design(cases, budget, np.ones(len(cases.y), bool))
    rows = plan.pick(rng.random(len(cases.y)))
    weights, strata = stratum_weights(plan.strata[rows], plan.sizes, plan.drawn)
    reads = Weighted(rows, weights / len(cases.y), strata, cases.patients)

    def half(labels: Floats) -> float:
        total, parts = direct_gaps(cases.rows, reads, cases.y, labels, parts=not cases.rows.ordered)
        return max(gap.high - gap.low for gap in ([total] if total else [p.gap for p in parts]) if gap) / 2

    likely = _second_labels(result.harmonised or result, cases, rows, rng)
    return half(cases.y[rows]), float(np.mean([half(labels) for labels in likely]))


def _second_labels(result: Result, cases: Cases, rows: Ints, rng: np.random.Generator) -> Floats:
    """Imagined labels for these rows, several times over."""
    shape, evidence, values = (_FORECASTS, len(rows)), result.evidence, np.array(cases.scale.values)
    if not cases.scale.discrete:
        return np.asarray(cases.y[rows] + rng.normal(0, _GRADER_NOISE * cases.y.std(), shape))
    # Without a model to go by, the whole difference in the labels may be grading.
    gaps = np.array(
        [cases.rows.groups.difference(c.positive, cases.rows.in_b).value for c in cases.rows.cuts]
    )
    if result.reason != "inputs_differ":
        for k, gap in enumerate([part.gap for part in evidence.parts] or [evidence.gap]):
            gaps[k] = gap.forward if gap else gaps[k]
    if not cases.scale.ordered:
        shares = np.bincount(cases.level, minlength=len(values)) / len(cases.y)
        leaves = _CLASS_NOISE + np.maximum(gaps, 0) / np.maximum(shares, 1e-9)
        wanted = _CLASS_NOISE * shares + np.maximum(-gaps, 0)
        other = rng.choice(values, shape, p=wanted / wanted.sum())
        return np.where(rng.random(shape) < leaves[cases.level[rows]], other, cases.y[rows])
    cuts = np.sort(cuts_for(cases.latent.shares_above - gaps)) * math.hypot(1, _GRADER_NOISE)
    severity = cases.latent.sample(rows, _FORECASTS, rng) + rng.normal(0, _GRADER_NOISE, shape)
    return np.asarray(values[np.searchsorted(cuts, severity)])
