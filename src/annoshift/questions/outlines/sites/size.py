"""The gap in size between sites, from where each outline lies on the image's own edges.

Each outline is shrunk and grown by known ratios of area. A linear head learns to tell those ratios from the
features along the copies, and so scores how far out any outline lies. Raw areas play no part in that, so a
site with larger lesions scores as the other does. The gap is the ratio at which the two sites' outlines,
moved towards each other, get the same mean score.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.optimize import brentq

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate
from annoshift.core.rules import critical
from annoshift.engine.models.folds import FOLDS, assign_folds
from annoshift.questions.outlines.records import Obstacle
from annoshift.questions.outlines.sites.windows import ARCS, STEPS, Seen
from annoshift.stats.influence import TINY, Groups, Stat

_PENALTY = 0.05  # of the head's ridge, for features with an SD of 1
_WIDEST = 2 * float(STEPS[-1])  # the largest gap that the copies span
_MOST_FROM_SIZE = 0.5  # of the score's slope. A head that follows the size more than this sees no edge
_CLEAR_SLOPE = 4.0  # standard errors by which the score must rise as an outline grows
_LEAST_CARRIED = 0.8  # of a site's own head's correlation, which the other site's head must reach there
_APART = 0.55  # an AUROC that the windows of like sites clearly stay under
_STILL_APART = 0.9  # and that matched ones must stay under, since even an exact match leaves traces
_SURELY = 0.98  # the confidence at which those two checks stop a comparison


@dataclass(frozen=True)
class Ends:
    """The gap by the scores as they are, and among lesions of one size. The bounds hold both intervals."""

    plain: float
    adjusted: float
    low: float
    high: float


class Comparison:
    """The windows of two sites, A's first. Every score is from a model that hasn't seen that patient."""

    def __init__(self, seen: Seen, in_b: Bools, patients: Ints, seed: int, *, matched: bool = False) -> None:
        self.seen, self.in_b, self.groups, self.matched = seen, in_b, Groups(patients), matched
        self.folds = assign_folds(patients, np.zeros(len(in_b)), in_b, np.random.default_rng(seed))
        self.everyone = np.ones(len(in_b), bool)

    @cached_property
    def obstacle(self) -> Obstacle | None:
        if self.told_apart.value > _STILL_APART if self.matched else self.told_apart.low > _APART:
            return "images_differ"
        from_size = self._follows_size(self._score(0.0)[0]).value
        if self._slope.z < _CLEAR_SLOPE or from_size > _MOST_FROM_SIZE * self._slope.value:
            return "weak_head"
        return "head_fails_there" if self.carried.value < _LEAST_CARRIED and self.carried.high < 1 else None

    @cached_property
    def told_apart(self) -> Estimate:
        """The AUROC with which the windows show their site, apart from the size of their lesions.

        A match was fitted to their texture, so after one only what the network sees is a fair test.
        """
        size = self._held_out(self.seen.content, self._within_sites(self.seen.log_size), centred=True)
        centred, areas = self._within_sites(size), []
        tested: list[Any] = [self.seen.content] if self.matched else [self.seen.content, self.seen.texture]
        for features in tested:
            rest = features - np.outer(size, centred @ features / max(centred @ centred, TINY))
            areas.append(
                self.groups.auroc(self._held_out(rest, self.in_b.astype(float)), self.in_b, ~self.in_b)
            )
        return self.groups.proportion(max(areas, key=lambda area: area.value), self.everyone, _SURELY)

    @cached_property
    def carried(self) -> Estimate:
        """How well one site's head orders the other's outlines, against that site's own: the worse way."""
        target = np.repeat(STEPS, ARCS)
        fits = []
        for scores in (self._scores([False]), self._scores([True])):
            scores = scores.reshape(len(scores), -1)
            scores = scores - scores.mean(axis=1, keepdims=True)
            fits.append(scores @ target / (np.linalg.norm(scores, axis=1) * np.linalg.norm(target) + TINY))
        ratios = [
            self.groups.mean(fits[not side], self.in_b == side)
            / self.groups.mean(fits[side], self.in_b == side)
            for side in (False, True)
        ]
        return min(ratios, key=lambda ratio: ratio.value).estimate(_SURELY)

    def ends(self, confidence_level: float) -> Ends | None:
        """All the gaps that can't be rejected, as in Fieller's interval, so the calibration's error is in it.

        None if they reach past the copies.
        """
        z, found = critical(confidence_level), []
        for left in (self._left, self._left_at_one_size):
            roots = [_root(left, way * z) for way in (0, -1, 1)]
            if not np.isfinite(roots).all():
                return None
            found.append(roots)
        (plain, *_), (adjusted, *_) = found
        return Ends(plain, adjusted, float(np.min(found)), float(np.max(found)))

    def _score(self, gap: float) -> tuple[Floats, Floats]:
        """Each outline's score and log size, once A's have grown and B's have shrunk by half the gap."""
        move = np.where(self.in_b, -gap / 2, gap / 2)
        shares = np.column_stack([np.interp(move, STEPS, step) for step in np.eye(len(STEPS))])
        return (self._curves * shares).sum(axis=1), self.seen.log_size + move

    def _left(self, gap: float) -> Stat:
        """What is left of the difference in scores, if this is the gap."""
        return self.groups.difference(self._score(gap)[0], self.in_b)

    def _left_at_one_size(self, gap: float) -> Stat:
        """The same after a regression on size, since a head may find small lesions' edges elsewhere."""
        score, size = self._score(gap)
        return self._left(gap) - self._follows_size(score) * self.groups.difference(size, self.in_b)

    def _follows_size(self, score: Floats) -> Stat:
        size, everyone = self._within_sites(self.seen.log_size), self.everyone
        covariance = self.groups.covariance(size, self._within_sites(score), everyone)
        return covariance / self.groups.covariance(size, size, everyone)

    @cached_property
    def _slope(self) -> Stat:
        return self.groups.mean(self._curves @ STEPS / (STEPS @ STEPS), self.everyone)

    @cached_property
    def _curves(self) -> Floats:
        """Each outline's mean score at each step, by a head of both sites."""
        return np.asarray(self._scores([False, True]).mean(axis=2))

    @cached_property
    def _rows(self) -> NDArray[np.float32]:
        """The arcs' features, scaled, with a last column of ones."""
        along = self.seen.along
        sd = along.std(axis=(0, 1, 2))
        scaled = (along - along.mean(axis=(0, 1, 2))) / (sd + 0.1 * sd.mean() + np.float32(TINY))
        return np.concatenate([scaled, np.ones_like(scaled[..., :1])], axis=3)

    @cached_property
    def _sums(self) -> dict[tuple[bool, int], tuple[Floats, Floats]]:
        """For each site and fold, all that least squares needs."""
        sums = {}
        for site in (False, True):
            for fold in range(FOLDS):
                own = self._rows[(self.in_b == site) & (self.folds == fold)]
                rows = own.reshape(-1, own.shape[-1])
                sums[site, fold] = (rows.T @ rows).astype(float), STEPS @ own.sum(axis=(0, 2), dtype=float)
        return sums

    def _scores(self, sites: list[bool]) -> Floats:
        """Each arc's score by heads of these sites. Each has its own intercept, so no gap is learnt away."""
        scores = np.zeros(self._rows.shape[:3])
        for fold in np.unique(self.folds):
            gram: Any = 0.0
            moment: Any = 0.0
            for site in sites:
                others = [self._sums[site, k] for k in range(FOLDS) if k != fold]
                own, target = (np.sum(part, axis=0) for part in zip(*others, strict=True))
                rows, totals = max(own[-1, -1], 1.0), own[-1, :-1]
                gram = gram + own[:-1, :-1] - np.outer(totals, totals) / rows
                gram = gram + _PENALTY * rows * np.eye(len(totals))
                moment = moment + target[:-1]
            head = solve(gram, moment, assume_a="pos").astype(np.float32)
            held = self._rows[self.folds == fold][..., :-1] @ head
            scores[self.folds == fold] = held - held.mean()
        return scores

    def _within_sites(self, values: Any) -> Any:
        means = [values[self.in_b == site].mean(axis=0) for site in (False, True)]
        return values - np.array(means)[self.in_b.astype(int)]

    def _held_out(self, features: Any, target: Floats, *, centred: bool = False) -> Floats:
        """A ridge regression's predictions. If `centred`, it learns only from differences within a site."""
        scaled = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
        learnt = self._within_sites(scaled) if centred else scaled
        predictions = np.zeros(len(target))
        for fold in np.unique(self.folds):
            x, y = (own[self.folds != fold] for own in (learnt, target))
            x = x - x.mean(axis=0)
            weights = solve(x @ x.T + x.shape[1] / 10 * np.eye(len(x)), y - y.mean(), assume_a="pos")
            predictions[self.folds == fold] = scaled[self.folds == fold] @ (x.T @ weights)
        return predictions


def _root(left: Callable[[float], Stat], z: float) -> float:
    """The gap at which what is left lies `z` standard errors from 0. It falls as the gap grows."""

    def excess(gap: float) -> float:
        own = left(gap)
        return own.value + math.copysign(own.margin_of_error(abs(z)), z)

    if not excess(-_WIDEST) > 0 > excess(_WIDEST):
        return math.nan
    return float(brentq(excess, -_WIDEST, _WIDEST, xtol=1e-4))
