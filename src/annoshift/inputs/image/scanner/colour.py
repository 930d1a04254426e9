"""Estimate how two sets of pictures differ in white balance and saturation, once all else is matched."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Difference, Look, Match, Stack, Tint
from annoshift.inputs.image.scanner.descriptors import whitener
from annoshift.inputs.image.scanner.estimate import PRICE, estimate
from annoshift.inputs.image.scanner.transforms import Pixels, apply, grey_squares, tinted
from annoshift.read.images.pixels import LUMA

_GRID = 16  # pixels across and down that stand for a picture's colours
_SLACK = 0.3  # levels by which a descriptor may be off for no reason
_LIMIT = math.log(4)
_FREE = ((), (0, 1, 2), (3,), (0, 1, 2, 3))  # nothing, the gains, the saturation, or both


def match_pictures(a: Stack, b: Stack) -> Match:
    """`estimate`, for pictures of any shape, grey or in colour."""
    if a.ndim == 3:
        return estimate(grey_squares(a), grey_squares(b))
    # A tint moves the luminance too, which a tone curve would undo in the wrong way. So it is tried first.
    first = _coloured(Match(Difference(), Look(), Look(), min(a.shape[1:3]), 0, 0), a, b)
    sides = (grey_squares(apply(Look(), own, tint)) for own, tint in zip((a, b), first.tints, strict=True))
    match = estimate(*sides)
    if any(first.changed) and (_tones(match.a) or _tones(match.b)):
        match = estimate(grey_squares(a), grey_squares(b))
    return _coloured(match, a, b)


def colour_descriptors(pictures: Stack) -> Floats:
    """What a tint is set by: a row for each picture."""
    return _descriptors(_sampled(pictures))


def _tones(look: Look) -> bool:
    return look != Look(look.optics, look.grains, noise=look.noise)


def _sampled(pictures: Stack) -> Pixels:
    down, across = (np.linspace(0, side - 1, 2 * _GRID + 1)[1::2].astype(int) for side in pictures.shape[1:3])
    return pictures[:, down][:, :, across].reshape(len(pictures), -1, 3).astype(np.float32)


def _descriptors(pixels: Pixels) -> Floats:
    """For each picture, the mean and SD of its luminance, and of red and blue against that."""
    luma = pixels @ LUMA
    planes = np.stack([luma, pixels[..., 0] - luma, pixels[..., 2] - luma], axis=1)
    return np.hstack([planes.mean(axis=2), planes.std(axis=2)], dtype=float)


@dataclass(frozen=True, eq=False)
class _Fit:
    cost: float  # chi-square, and the price of the parameters
    distance: float  # SDs between pictures, beyond chance
    side: int
    tint: Tint
    gauges: Floats  # for each parameter, the weights on the descriptors by which it was set


def _coloured(match: Match, a: Stack, b: Stack) -> Match:
    """The match with the tint, on either side, that best makes the colours agree."""
    sides = [_sampled(apply(look, own)) for look, own in ((match.a, a), (match.b, b))]
    described = [_descriptors(own) for own in sides]
    whiten, chance = whitener(described[0], described[1], _SLACK), 1 / len(a) + 1 / len(b)

    @cache
    def moved(side: int, tint: Tint) -> Floats:
        return np.asarray(_descriptors(tinted(sides[side], tint)).mean(axis=0))

    def fit(side: int, free: tuple[int, ...], gains_first: bool) -> _Fit:
        def tint(logs: Floats) -> Tint:
            red, green, blue, saturation = np.exp(np.bincount(np.array(free, int), logs, 4)).tolist()
            return Tint((red, green, blue), saturation, gains_first and len(free) == 4)

        def apart(logs: Floats) -> Floats:
            return np.asarray(whiten @ (moved(side, tint(logs)) - described[1 - side].mean(axis=0)))

        def slopes(logs: Floats) -> Floats:
            here = apart(logs)
            return np.column_stack([(apart(logs + 0.01 * one) - here) / 0.01 for one in np.eye(len(logs))])

        logs = np.zeros(len(free))
        if free:
            logs = least_squares(apart, logs, slopes, (-_LIMIT, _LIMIT), max_nfev=8).x.round(3)
        squared = float(np.sum(apart(logs) ** 2))
        distance = math.sqrt(max(squared - len(whiten) * chance, 0))
        gauges = slopes(logs).T @ whiten if free else np.empty(0)
        return _Fit(squared / chance + PRICE * len(free), distance, side, tint(logs), gauges)

    tried = [*product((0, 1), _FREE, [False]), *product((0, 1), _FREE[-1:], [True])]
    fits = [fit(*one) for one in tried]
    best = min(fits, key=lambda one: one.cost)
    (red, green, blue), power = best.tint.gains, 1 - 2 * best.side  # a tint on A is what B has
    red, blue, saturation = (size**power for size in (red / green, blue / green, best.tint.saturation))
    return replace(
        match,
        difference=replace(match.difference, red=red, blue=blue, saturation=saturation),
        tints=(best.tint, Tint()) if best.side == 0 else (Tint(), best.tint),
        colour_gauges=tuple(map(tuple, best.gauges.tolist())),
        distance_before=math.hypot(match.distance_before, fits[0].distance),
        distance_after=math.hypot(match.distance_after, best.distance),
    )
