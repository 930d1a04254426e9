"""Estimate how two sets of pictures differ physically, from their pixels alone.

Each side gets the other's blur, noise and tone, with parameters fitted until their mean descriptors agree:
the method of simulated moments. A parameter stays at 0 unless the pictures clearly call for it.
"""

import zlib
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.scanner import Grey, Look, Match, Optics
from annoshift.inputs.image.scanner import parameters as k
from annoshift.inputs.image.scanner.descriptors import combs, descriptors, whitener
from annoshift.inputs.image.scanner.parameters import Parameters
from annoshift.inputs.image.scanner.starts import Sides, guesses, noisier_and_sharper
from annoshift.inputs.image.scanner.transforms import apply

_MOST_PICTURES = 1000  # a side
_MOST_PIXELS = 40_000_000  # a side
_ROUGH = 150  # pictures a side, until the parameters are nearly right
_SLOPE_PIXELS = 400_000  # that show what a turn of a parameter does; three times as many judge a step
_STEPS = 5  # from one anchor
_ANCHORS = 2
_CLOSE = 0.1  # SDs beyond chance, at which no other order is tried
_POOR = 0.5  # and past which one more guess is
PRICE = 10.0  # the penalty on a parameter: it is used only if it lowers the chi-square by more
_SUBSETS = np.array(list(product((False, True), repeat=len(k.LIMITS))))


def sample_size(size: int) -> int:
    """How many pictures of a side, `size` pixels across, the estimate looks at."""
    return int(np.clip(_MOST_PIXELS // size**2, _ROUGH, _MOST_PICTURES))


def _sample(pictures: Grey) -> Ints:
    """The rows to look at, chosen and ordered by their content."""
    keys = [zlib.crc32(picture.tobytes()) for picture in pictures]
    return np.argsort(keys, kind="stable")[: sample_size(pictures.shape[1])]


def estimate(a: Grey, b: Grey) -> Match:
    """Fit two stacks of square pictures. Row order changes nothing, and exchanging them mirrors the match."""
    a, b = np.asarray(a[_sample(a)]), np.asarray(b[_sample(b)])
    first = int(zlib.crc32(a.tobytes()) > zlib.crc32(b.tobytes()))  # A's place among the sides
    sides = (b, a) if first else (a, b)
    rough, fine = _Problem((sides[0][:_ROUGH], sides[1][:_ROUGH])), _Problem(sides)
    best = fine.solve(_arranged(rough).parameters)
    if fine.distance(best) > _POOR and (noisy := noisier_and_sharper(best.parameters, rough.sides)):
        best = min(best, fine.solve(rough.solve(noisy).parameters), key=fine.cost)
    untouched = fine.at(
        replace(best.parameters.at(np.zeros(len(k.LIMITS))), inverted=False, resampling=Optics())
    )
    looks = best.parameters.looks
    return Match(
        best.parameters.difference(first),
        looks[first],
        looks[1 - first],
        size=a.shape[1],
        distance_before=fine.distance(untouched),
        distance_after=fine.distance(best),
        gauges=tuple(map(tuple, fine.gauges(best).tolist())),
    )


def _arranged(problem: "_Problem") -> "_Trial":
    """The best of the guesses, and then of the other orders in which its steps could have come."""
    best = min((problem.solve(guess) for guess in guesses(problem.sides)), key=problem.rank)
    if problem.distance(best) < _CLOSE:
        return best
    trials = [best]
    if best.parameters.values[k.GAMMA_BEFORE :].any() or best.parameters.inverted:
        trials.append(problem.solve(best.parameters.toning_the_other()))
    trials += [
        problem.solve(parameters) for trial in trials if (parameters := trial.parameters.noise_first())
    ]
    best = min(trials, key=problem.cost)
    if any(look.optics.pixels and look.optics.blur > 0.4 for look in best.parameters.looks):
        other = replace(best.parameters.resampling, blur_last=not best.parameters.resampling.blur_last)
        best = min(best, problem.solve(replace(best.parameters, resampling=other)), key=problem.rank)
    return best


@dataclass(frozen=True, eq=False)
class _Trial:
    parameters: Parameters
    apart: Floats  # the first side's mean descriptors minus the second's
    whitener: Floats

    @property
    def misfit(self) -> float:
        return float(np.square(self.whitener @ self.apart).sum())


class _Problem:
    """Two stacks of pictures, and the search for the parameters that match them."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.weight = 1 / (1 / len(sides[0]) + 1 / len(sides[1]))  # turns a misfit into a chi-square
        self.few = int(np.clip(_SLOPE_PIXELS // sides[0][0].size, 6, _ROUGH // 3))
        self._known: dict[tuple[int, Look, int | None], Floats] = {}

    def _descriptors(self, side: int, look: Look, rows: int | None = None) -> Floats:
        if (side, look, rows) not in self._known:
            self._known[side, look, rows] = descriptors(self.sides[side][:rows], look)
        return self._known[side, look, rows]

    def at(self, parameters: Parameters) -> _Trial:
        a, b = (self._descriptors(side, look) for side, look in enumerate(parameters.looks))
        return _Trial(parameters, a.mean(axis=0) - b.mean(axis=0), whitener(a, b))

    def distance(self, trial: _Trial) -> float:
        """How far apart the sides' descriptors are, less what chance alone would give."""
        return float(np.sqrt(max(trial.misfit - len(trial.apart) / self.weight, 0)))

    def cost(self, trial: _Trial) -> float:
        # Usually one side is the degraded one, and stays as it is. Changing both is penalised.
        both = Look() not in trial.parameters.looks
        return float(self._priced(trial.misfit, trial.parameters.values, len(trial.apart))) + PRICE * both

    def rank(self, trial: _Trial) -> float:
        """The cost, and that of resampling: a price, and the ripples that one side has and the other not."""
        a, b = (
            combs(apply(look, side)) for look, side in zip(trial.parameters.looks, self.sides, strict=True)
        )
        variance = (a.var(axis=0) + b.var(axis=0)) / 2 + 1e-4
        apart = np.square(a.mean(axis=0) - b.mean(axis=0)) / variance - 1 / self.weight
        resampled = trial.parameters.resampling != Optics()
        return self.cost(trial) + PRICE * (1.5 * resampled + 2 * float(np.log1p(max(apart.sum(), 0) / 2)))

    def _priced(self, misfit: Floats | float, values: Floats, freedom: int) -> Floats:
        """A chi-square with a penalty for each parameter used, which grows where nothing fits."""
        chi2 = self.weight * np.asarray(misfit) / freedom
        fit = freedom * np.where(chi2 > 1, 1 + np.log(np.maximum(chi2, 1)), chi2)
        # Adding noise to both sides would blur any difference between them, so that is penalised more.
        noises = values[..., k.NOISE : k.LATE_NOISE + 1]
        opposed = np.minimum(noises.clip(min=0).sum(axis=-1), -noises.clip(max=0).sum(axis=-1))
        softened = np.abs(noises[..., 1:-1]).sum(axis=-1) / 200  # a great deal of it can mimic anatomy
        return np.asarray(
            fit + PRICE * (np.count_nonzero(values, axis=-1) + np.log1p(4 * opposed) + softened)
        )

    def solve(self, parameters: Parameters) -> _Trial:
        """Minimise the cost, in rounds. All the pictures are measured only at the start of each, the anchor.

        A step's effect is measured on a few of them, which is far quicker, and added to the anchor's values.
        """
        best = anchor = self.at(parameters)
        for _ in range(_ANCHORS):
            trial = self._descend(anchor)
            if trial is anchor:
                break
            anchor = self.at(trial.parameters)
            best = min(best, anchor, key=self.cost)
        return best

    def _descend(self, anchor: _Trial) -> _Trial:
        """Gauss–Newton. A step may go uphill, because the valleys are narrow and curved."""
        best = trial = anchor
        for _ in range(_STEPS):
            target, promised = self._newton(trial)
            if (
                promised > self._priced(best.misfit, best.parameters.values, len(best.apart)) - 2
                and trial is best
            ):
                break
            now, worst = trial.parameters.values, 3 * trial.misfit + 10
            for share in (1.0, 0.4, 0.1):
                parameters = trial.parameters.at(now + share * (target - now) if share < 1 else target)
                trial = _Trial(
                    parameters,
                    anchor.apart + self._moved(anchor.parameters, parameters, 3 * self.few),
                    anchor.whitener,
                )
                if trial.misfit < worst:
                    break
            best = min(best, trial, key=self.cost)
        return best

    def _moved(self, old: Parameters, new: Parameters, rows: int) -> Floats:
        """What turning the parameters does to the difference of the descriptors, judged by the first rows."""
        a, b = (
            (self._descriptors(side, after, rows) - self._descriptors(side, before, rows)).mean(axis=0)
            for side, (before, after) in enumerate(zip(old.looks, new.looks, strict=True))
        )
        return np.asarray(a - b)

    def _slopes(self, trial: _Trial) -> Floats:
        """What one step of each parameter does to the whitened difference of the descriptors."""
        parameters, steps = trial.parameters, trial.parameters.steps
        turned = (replace(parameters, values=parameters.values + turn) for turn in np.diag(steps))
        return trial.whitener @ np.column_stack([self._moved(parameters, new, self.few) for new in turned])

    def gauges(self, trial: _Trial) -> Floats:
        return np.asarray(self._slopes(trial).T[trial.parameters.values != 0] @ trial.whitener)

    def _newton(self, trial: _Trial) -> tuple[Floats, float]:
        """The best parameters if the descriptors were linear in them, and the cost there."""
        parameters, steps, slopes = trial.parameters, trial.parameters.steps, self._slopes(trial)
        now = np.divide(parameters.values, steps, out=np.zeros(len(steps)), where=steps != 0)
        wanted = slopes @ now - trial.whitener @ trial.apart

        # Least squares for every subset of the parameters at once.
        subsets = _SUBSETS[~_SUBSETS[:, steps == 0].any(axis=1)]
        gram = slopes.T @ slopes * (subsets[:, :, None] & subsets[:, None, :]) + 1e-6 * np.eye(len(steps))
        turns = np.linalg.solve(gram, (subsets * (wanted @ slopes))[..., None])[..., 0]
        misfits = np.square(turns @ slopes.T - wanted).sum(axis=1)
        targets = turns * steps * subsets
        costs = self._priced(misfits, targets, len(wanted))
        best = int(np.argmin(costs))
        return targets[best], float(costs[best])
