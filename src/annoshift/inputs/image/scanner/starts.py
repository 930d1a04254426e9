"""First guesses at the parameters, from the sides' mean pictures, coarse levels and spectra."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, dctn
from scipy.optimize import least_squares

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Grey, Optics
from annoshift.inputs.image.scanner import parameters as k
from annoshift.inputs.image.scanner.descriptors import FLOOR, bands, paired, power, whitener
from annoshift.inputs.image.scanner.parameters import Parameters
from annoshift.inputs.image.scanner.resampling import KINDS, resamplings
from annoshift.inputs.image.scanner.transforms import apply, matrix

Sides = tuple[Grey, Grey]

_SHARES = (0.2, 0.25, 0.29, 1 / 3, 0.37, 0.4, 0.45, 0.55, 0.6, 2 / 3, 0.75, 0.85)  # of the resolution
_RETRIED = 8
_SCALES = np.array([0.3, 10, 30, 0.1])
_BLOCKS = 16  # across a picture; their means feel little of blur or noise
_SLACK = 0.15  # in log power: the closed forms here are rough
_ROUNDING = 1 / 12  # the variance that whole levels add


def guesses(sides: Sides) -> Iterator[Parameters]:
    """One for each choice that small steps can't make: the polarity, and whether resolution was lost."""
    for inverted in _polarities(sides):
        yield from _Spectra(sides, _toned(sides, inverted)).guesses()


def noisier_and_sharper(parameters: Parameters, sides: Sides) -> Parameters | None:
    """The guess that the sharper side's finest detail is noise, for which a wider blur has stood in."""
    v = parameters.values.copy()
    if abs(v[k.BLUR]) < 0.5 or v[k.BLURRED_NOISE] or parameters.resampling != Optics():
        return None
    finest, sharper = bands(parameters.size)[-1], sides[int(v[k.BLUR] < 0)]
    noise = np.median([finest @ power(picture.astype(np.float32)) @ finest for picture in sharper])
    v[[k.BLUR, k.BLURRED_NOISE]] = 0.8 * v[k.BLUR], -0.8 * np.sign(v[k.BLUR]) * noise
    v[[k.NOISE, k.LATE_NOISE]] = 0, v[k.NOISE] + v[k.LATE_NOISE] or np.sign(v[k.BLUR]) * _ROUNDING
    return parameters.at(v)


def _polarities(sides: Sides) -> tuple[bool, ...]:
    """Where the pictures share a layout, as radiographs do, their means show a negative at once."""
    layouts = []
    for side in sides:
        parts = dctn(_blocks(side), axes=(1, 2), norm="ortho").reshape(len(side), -1)[:, 1:]
        layouts.append(parts.mean(axis=0) / (parts.std(axis=0) + 1))
    alike = layouts[0] @ layouts[1] / (np.linalg.norm(layouts[0]) * np.linalg.norm(layouts[1]) + 1e-9)
    return (bool(alike < 0),) if abs(alike) > 0.6 else (False, True)


def _blocks(pictures: Grey) -> Floats:
    width = pictures.shape[1] // _BLOCKS
    kept = pictures[:, : width * _BLOCKS, : width * _BLOCKS]
    return np.asarray(kept.reshape(-1, _BLOCKS, width, _BLOCKS, width).mean(axis=(2, 4)))


def _toned(sides: Sides, inverted: bool) -> Parameters:
    """The contrast and brightness that give the first side the second's coarse levels."""
    own, other = map(_blocks, sides)
    values = np.zeros(len(k.LIMITS))
    values[k.CONTRAST] = np.log((other.std(axis=(1, 2)).mean() + 0.1) / (own.std(axis=(1, 2)).mean() + 0.1))
    values[k.BRIGHTNESS] = other.mean() - (255 - own.mean() if inverted else own.mean())
    histograms = np.array([np.bincount(side.ravel(), minlength=256) / side.size for side in sides])
    return Parameters(values, 0, inverted, histograms, sides[0].shape[1]).at(values)


class _Fit(NamedTuple):
    cost: float
    x: Floats  # blur, white noise, noise that the optics softened, and gain
    optics: Optics
    side: int  # that is resampled
    colour: int | None  # the softened noise's parameter


class _Spectra:
    """What blur, resampling and noise do to each picture's bands, in closed form."""

    def __init__(self, sides: Sides, toned: Parameters) -> None:
        self.toned, self.size, self.sums = toned, toned.size, bands(toned.size).astype(float)
        self.cosines = dct(np.eye(self.size), norm="ortho", axis=0).astype(np.float32)
        self.sides = [apply(look, side) for look, side in zip(toned.looks, sides, strict=True)]
        self.means, self.shares = [], []  # a side's mean spectrum; each picture's bands, over their means
        logs = []
        for side in self.sides:
            total, banded = np.zeros((self.size, self.size)), []
            for picture in side:
                total += (spectrum := power(picture.astype(np.float32)))
                banded.append(paired(self.sums @ spectrum @ self.sums.T) + 1e-6)
            self.means.append(total / len(side))
            self.shares.append((banded / np.mean(banded, axis=0)).astype(np.float32))
            logs.append(np.log(np.add(banded, FLOOR)))
        self.whitener = whitener(logs[0], logs[1], _SLACK)

    def guesses(self) -> Iterator[Parameters]:
        starts = [np.array([blur, 0.1, 0, 0.01]) for blur in (-2, -0.1, 0.1, 2)]
        plain = self._best([(Optics(), 0, start) for start in starts])
        start = np.array([0.3 * plain.x[0], 0, 0, 0])
        # At half the size, resampling of any kind leaves no ripple.
        smooth = [Optics(0.0, self.size // 2, *kind) for kind in KINDS if not kind[2]]
        smooth += [Optics(0.0, round(share * self.size), *kind) for share in _SHARES for kind in KINDS[:3]]
        unmarked = self._best(
            [(replace(one, blur_last=True), side, start) for one in smooth for side in (0, 1)]
        )
        if unmarked.cost < 0.85 * plain.cost and (pixels := unmarked.optics.pixels or 0) != self.size // 2:
            reach = self.size // 20
            near = [replace(unmarked.optics, pixels=n) for n in range(pixels - reach, pixels + reach + 1)]
            unmarked = self._best([(one, unmarked.side, unmarked.x * [1, 1, 0, 1]) for one in near])
        lower = [unmarked]
        if marked := resamplings(self.sides):
            lower.append(self._best([(*one, own) for one in marked for own in (start, 0 * start)]))
        fits = [plain, *(fit for fit in lower if fit.cost < 0.85 * plain.cost)]
        least = min(fit.cost for fit in fits)
        return (self._knobs(fit) for fit in fits if fit.cost < 5 * least + 0.5)

    def _best(self, trials: list[tuple[Optics, int, Floats]]) -> _Fit:
        """Softened noise can mimic much, so it must do clearly better than none."""
        fits = sorted((self._fit(*trial, None) for trial in trials), key=lambda fit: fit.cost)
        again = (
            self._fit(fit.optics, fit.side, np.add(fit.x, [0, 0, 30 * way * _given(fit), 0]), colour)
            for rank, fit in enumerate(fits[:_RETRIED])
            for way in ((1,) if rank else (1, -1))  # it may be the sharper side that is the noisier
            for colour in (k.BLURRED_NOISE, k.RESAMPLED_NOISE, k.SOFT_NOISE)[: 3 if fit.optics.pixels else 1]
        )
        usable = (fit for fit in again if fit.colour == k.RESAMPLED_NOISE or abs(fit.x[0]) > 0.1)
        soft = min(usable, key=lambda fit: fit.cost, default=fits[0])
        return soft if 1.3 * soft.cost + 0.1 < fits[0].cost else fits[0]

    def _fit(self, optics: Optics, side: int, start: Floats, colour: int | None) -> _Fit:
        """The blur, noise and gain that fit best, if one side is so resampled."""
        # Aliasing moves power between frequencies.
        moves = np.square(self.cosines @ matrix(optics, self.size) @ self.cosines.T, dtype=float)
        moved, angles = self.sums @ moves, np.pi * np.arange(self.size) / self.size
        mask = [1, 1, colour is not None, 1]

        def misfit(x: Floats) -> Floats:
            blur, noise, soft_noise, gain = x * mask
            sampled = 1 / (1 + (blur / 0.45) ** 4)  # a narrow kernel has three taps
            kept = np.exp(-abs(blur) * (sampled * (2 - 2 * np.cos(angles)) + (1 - sampled) * angles**2))
            blurred = self.sums * kept
            both = blurred @ moves if optics.blur_last else moved * kept
            grain = _white_through(
                {k.BLURRED_NOISE: blurred, k.RESAMPLED_NOISE: moved}.get(colour or 0, both)
            )
            logs = []
            for s, sign in enumerate((1, -1)):
                weights = ((self.sums, moved), (blurred, both))[int(sign * blur > 0)][s == side]
                mean = paired(weights @ self.means[s] @ weights.T) * np.exp(sign * np.clip(gain, -3, 3))
                added = max(sign * noise, 0) + max(sign * soft_noise, 0) * grain + FLOOR
                added += _ROUNDING * (1 - _white_through(weights))
                powers = self.shares[s] * mean.astype(np.float32) + added.astype(np.float32)
                logs.append(np.log(powers).mean(axis=0, dtype=float))
            opposed = min(abs(noise), abs(soft_noise)) * (noise * soft_noise < 0)  # hides any difference
            return np.append(self.whitener @ (logs[0] - logs[1]), [x[2] / 250, 0.3 * opposed, gain])

        best = least_squares(
            misfit, start, lambda x: _slopes(misfit, x), x_scale=_SCALES, method="lm", max_nfev=10, ftol=0.05
        )
        return _Fit(float(best.cost), best.x * mask, optics, side, colour)

    def _knobs(self, fit: _Fit) -> Parameters:
        values, (blur, noise, soft_noise, _) = self.toned.values.copy(), fit.x
        values[[k.BLUR, k.LATE_NOISE]] = blur, noise
        if fit.colour is not None:
            values[fit.colour] = soft_noise * (np.exp(-2 * values[k.CONTRAST]) if soft_noise > 0 else 1)
        parameters = replace(self.toned.at(values), resampling=fit.optics, resampled=fit.side)
        # The side that is given most loses nothing more by being toned too.
        return parameters if _given(fit) > 0 else parameters.toning_the_other()


def _white_through(weights: Floats) -> Floats:
    passed = weights.sum(axis=1)
    return paired(passed[:, None] * passed)


def _given(fit: _Fit) -> int:
    """1 if the first side is the one to lose detail, else −1."""
    return 1 if (1 - 2 * fit.side) * (fit.optics != Optics()) + fit.x[0] + 0.01 * fit.x[1] >= 0 else -1


def _slopes(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    at = function(x)
    return np.column_stack([(function(x + turn) - at) / turn.sum() for turn in np.diag(0.01 * _SCALES)])
