"""First guesses at the knobs, from the sides' mean pictures, coarse levels and spectra."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
from scipy.fft import dct, dctn
from scipy.optimize import least_squares

from annoshift.domain import Floats
from annoshift.harmonise import knobs as k
from annoshift.harmonise.knobs import Knobs
from annoshift.harmonise.looks import apply, matrix
from annoshift.harmonise.traits import FLOOR, bands, paired, power, whitener
from annoshift.physics import Grey, Kernel, Optics

Sides = tuple[Grey, Grey]

_RESOLUTIONS = (0.2, 0.25, 0.29, 1 / 3, 0.4, 0.45, 0.5, 0.55, 0.6, 2 / 3, 0.7, 0.75, 0.8, 0.9)
_BLOCKS = 16  # across a picture; their means feel little of blur or noise
_SLACK = 0.15  # in log power: the closed forms here are rough
_ROUNDING = 1 / 12  # the variance that whole levels add


def guesses(sides: Sides) -> Iterator[Knobs]:
    """One for each choice that small steps can't make: the polarity, and whether resolution was lost."""
    for inverted in _polarities(sides):
        yield from _Spectra(sides, _toned(sides, inverted)).guesses()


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


def _toned(sides: Sides, inverted: bool) -> Knobs:
    """The contrast and brightness that give the first side the second's coarse levels."""
    own, other = map(_blocks, sides)
    values = np.zeros(len(k.LIMITS))
    values[k.CONTRAST] = np.log((other.std(axis=(1, 2)).mean() + 0.1) / (own.std(axis=(1, 2)).mean() + 0.1))
    values[k.BRIGHTNESS] = other.mean() - (255 - own.mean() if inverted else own.mean())
    histograms = np.array([np.bincount(side.ravel(), minlength=256) / side.size for side in sides])
    return Knobs(values, 0, inverted, "cubic", histograms, sides[0].shape[1]).at(values)


class _Spectra:
    """What blur, resampling and noise do to each picture's bands, in closed form."""

    def __init__(self, sides: Sides, toned: Knobs) -> None:
        self.toned, self.sums = toned, bands(toned.size).astype(float)
        self.cosines = dct(np.eye(toned.size), norm="ortho", axis=0)
        self.means, self.shares = [], []  # a side's mean spectrum; each picture's bands, over their means
        logs = []
        for look, side in zip(toned.looks, sides, strict=True):
            total, banded = np.zeros((toned.size, toned.size)), []
            for picture in apply(look, side):
                total += (spectrum := power(picture.astype(np.float32)))
                banded.append(paired(self.sums @ spectrum @ self.sums.T) + 1e-6)
            self.means.append(total / len(side))
            self.shares.append((banded / np.mean(banded, axis=0)).astype(np.float32))
            logs.append(np.log(np.add(banded, FLOOR)))
        self.whitener = whitener(logs[0], logs[1], _SLACK)

    def guesses(self) -> Iterator[Knobs]:
        starts = [np.array([blur, 0.1, 0.1, 0.01]) for blur in (-2, -0.1, 0.1, 2)]
        cost, x = min((self._fit(Optics(), 0, start) for start in starts), key=lambda fit: fit[0])
        lower = [
            (*self._fit(optics, side, np.array([0.3 * x[0], 0, 0, 0])), optics, side)
            for side, kernel, share in product((0, 1), get_args(Kernel), _RESOLUTIONS)
            for optics in [Optics(0.0, round(share * self.toned.size), kernel)]
        ]
        least, *resampled = min(lower, key=lambda fit: fit[0])
        if cost < 5 * least:
            yield self._knobs(x, Optics(), 0)
        if least < 0.9 * cost:
            yield self._knobs(*resampled)

    def _fit(self, optics: Optics, side: int, start: Floats) -> tuple[float, Floats]:
        """The blur, white noise, softened noise and gain that fit best, if one side is so resampled."""
        # Aliasing moves power between frequencies.
        moved = self.sums @ (self.cosines @ matrix(optics, self.toned.size) @ self.cosines.T) ** 2
        angles = np.pi * np.arange(self.toned.size) / self.toned.size

        def misfit(x: Floats) -> Floats:
            blur, noise, soft_noise, gain = x
            sampled = 1 / (1 + (blur / 0.45) ** 4)  # a narrow kernel has three taps
            kept = np.exp(-abs(blur) * (sampled * (2 - 2 * np.cos(angles)) + (1 - sampled) * angles**2))
            soft = paired(np.outer(moved @ kept, moved @ kept))
            logs = []
            for s, sign in enumerate((1, -1)):
                weights = (moved if s == side else self.sums) * (kept if sign * blur > 0 else 1)
                mean = paired(weights @ self.means[s] @ weights.T) * np.exp(sign * np.clip(gain, -3, 3))
                added = max(sign * noise, 0) + max(sign * soft_noise, 0) * soft + FLOOR
                added += _ROUNDING * (1 - soft) * (sign * blur > 0 or (s == side and optics != Optics()))
                logs.append(
                    np.log(self.shares[s] * mean.astype(np.float32) + added.astype(np.float32)).mean(
                        axis=0, dtype=float
                    )
                )
            opposed = min(abs(noise), abs(soft_noise)) * (noise * soft_noise < 0)  # hides any difference
            return np.r_[
                self.whitener @ (logs[0] - logs[1]), 0.03 * np.arcsinh(soft_noise), 0.3 * opposed, gain
            ]

        scales = np.array([0.3, 10, 30, 0.1])
        best = least_squares(
            misfit,
            start,
            lambda x: _slopes(misfit, x, 0.01 * scales),
            x_scale=scales,
            method="lm",
            max_nfev=12,
            ftol=0.02,
        )
        return float(best.cost), best.x

    def _knobs(self, x: Floats, optics: Optics, side: int) -> Knobs:
        values = self.toned.values.copy()
        values[[k.BLUR, k.LATE_NOISE]] = x[:2]
        if optics.pixels:
            values[k.RESOLUTION] = (1 - 2 * side) * np.log(self.toned.size / optics.pixels)
        if abs(x[2]) > 1 and (optics.pixels or abs(x[0]) > 0.1):
            soft = (
                k.BLURRED_NOISE
                if not optics.pixels
                else k.SOFT_NOISE
                if abs(x[0]) > 0.1
                else k.RESAMPLED_NOISE
            )
            values[soft] = x[2] * (np.exp(-2 * values[k.CONTRAST]) if x[2] > 0 else 1)
        knobs = replace(self.toned.at(values), kernel=optics.kernel)
        # The side that is given most loses nothing more by being toned too.
        given = values[k.RESOLUTION] + values[k.BLUR] + 0.01 * values[k.LATE_NOISE]
        return knobs if given >= 0 else knobs.toning_the_other()


def _slopes(function: Callable[[Floats], Floats], x: Floats, steps: Floats) -> Floats:
    at = function(x)
    return np.column_stack([(function(x + turn) - at) / turn.sum() for turn in np.diag(steps)])
