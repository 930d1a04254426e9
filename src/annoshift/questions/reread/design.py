"""Which of a site's cases to re-read: a stratified sample that leans towards those most likely to change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.questions.reread.cases import Cases
from annoshift.stats.stratified import codes, merged

_EVEN = 0.4  # of the budget is spread evenly, so that a misleading score costs little
_SHIFT = 0.5  # SDs of severity: the difference between graders that the rest is aimed at
_PER_STRATUM = 8


@dataclass(frozen=True, eq=False)
class Design:
    strata: Ints  # for each row of the site; -1 if it was re-read before
    sizes: Ints
    drawn: Ints

    def pick(self, keys: Floats) -> Ints:
        """The rows with the lowest keys in each stratum."""
        order = np.lexsort((keys, self.strata))
        starts = np.searchsorted(self.strata[order], np.arange(len(self.sizes)))
        return np.concatenate([order[at : at + n] for at, n in zip(starts, self.drawn, strict=True)])


def random_keys(names: ArrayLike, seed: int, use: str = "draw") -> Floats:
    """A number between 0 and 1 for each case, as if at random, whatever the order of the rows."""
    hashes = pd.util.hash_array(np.asarray(names, dtype=object), hash_key=f"{use:.4}{seed:012}")
    return np.asarray(hashes / 2.0**64)


def design(labels: Sequence[tuple[Cases, Ints]], budget: int, free: Bools) -> Design:
    """Strata by the site's label and the score, among the `free` rows, of which there are at least `budget`.

    For each of the `labels` to be read there are its cases, and their places among the site's rows.
    """
    block, rank, lean = _blocks(labels, len(free))
    rows = np.flatnonzero(free)
    rows = rows[np.lexsort((rank[rows], block[rows]))]
    block, lean = codes(block[rows]), lean[rows] / lean[rows].min()
    factor = brentq(lambda f: np.minimum(f * lean, 1).sum() - budget, 0, 1, xtol=1e-15)
    chance = np.minimum(factor * lean, 1)
    block = merged(np.bincount(block, chance), _PER_STRATUM / 2)[block]
    within = np.zeros(len(rows), np.intp)
    for one in np.unique(block):
        mass = chance[block == one].cumsum()
        parts = max(round(mass[-1] / _PER_STRATUM), 1)
        within[block == one] = np.minimum(mass / mass[-1] * parts, parts - 1)
    strata = np.full(len(free), -1)
    strata[rows] = codes(block * len(free) + within)
    drawn = np.diff(np.rint(np.bincount(strata[rows], chance).cumsum()), prepend=0).astype(np.intp)
    return Design(strata, np.bincount(strata[rows]), drawn)


def _blocks(labels: Sequence[tuple[Cases, Ints]], size: int) -> tuple[Ints, Floats, Floats]:
    """Each row's block, which no stratum crosses; its rank there; and how much to favour it.

    With several findings, a case goes by the rarest label that it has. Small subgroups and large survey
    weights are favoured too, and have blocks of their own.
    """
    block, rank, rarity, lean = np.zeros(size, np.intp), np.zeros(size), np.full(size, np.inf), np.zeros(size)
    subgroup, survey, start = np.zeros(size, np.intp), np.ones(size), 0
    for cases, at in labels:
        doubt, seen = _doubt(cases)
        lean[at] += (_EVEN + (1 - _EVEN) * (doubt + 1e-9) / (doubt + 1e-9).mean()) ** 2
        share = (np.bincount(cases.level) / len(at))[cases.level]
        rarer = share < rarity[at]
        block[at[rarer]], rank[at[rarer]], rarity[at[rarer]] = (
            start + cases.level[rarer],
            seen[rarer],
            share[rarer],
        )
        start, survey[at] = start + cases.level.max() + 1, cases.survey
        if cases.sample.subgroups is not None:
            subgroup[at] = pd.factorize(cases.sample.subgroups, sort=True)[0] + 1
    heavy = np.searchsorted(np.quantile(survey, [1 / 3, 2 / 3]), survey)
    lean = np.sqrt(lean / np.bincount(subgroup)[subgroup]) * survey
    return (subgroup * start + block) * 3 + heavy, rank, lean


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
