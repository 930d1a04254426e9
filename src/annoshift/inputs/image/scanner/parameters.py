"""The few numbers that describe how two scanners differ, and the looks that they stand for."""

from dataclasses import dataclass, field, replace
from functools import cache
from math import copysign, exp, sqrt

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Difference, Grain, Look, Optics
from annoshift.inputs.image.scanner.transforms import curved

# Each parameter is 0 for no difference. Up to LATE_NOISE, a positive one gives more to the first side.
# Blur and the noises are variances, which add. Contrast and gamma are logarithms.
(
    BLUR,
    NOISE,  # before the tone curve
    BLURRED_NOISE,
    RESAMPLED_NOISE,
    SOFT_NOISE,  # blurred and resampled
    LATE_NOISE,  # after the tone curve
    GAMMA_BEFORE,
    CONTRAST,
    BRIGHTNESS,
    EXPOSURE,
    GAMMA_AFTER,
) = range(11)
LIMITS = np.array([100, 2500, 2500, 2500, 2500, 2500, 1.6, 2.3, 200, 3, 1.6])
_LEAST = np.array([0.004, 0.005, 0.5, 0.1, 0.5, 0.005, 0, 0, 0, 0, 0])  # less is lost in rounding
_FAINT = 0.2  # the SD of noise that alone doesn't get past the rounding to whole levels
_STEPS = np.array([0.06, 1.0, 20.0, 15.0, 20.0, 1.0, 0.04, 0.03, 2.0, 0.05, 0.04])


@dataclass(frozen=True, eq=False)
class Parameters:
    values: Floats
    toned: int  # the side whose levels are changed: 0 or 1
    inverted: bool
    histograms: Floats  # the shares of each side's levels
    size: int
    resampling: Optics = field(default_factory=Optics)  # found by search, since its pixels are whole numbers
    resampled: int = 0  # the side that is given it

    def at(self, values: Floats) -> "Parameters":
        return replace(self, values=np.where(np.abs(values) < _LEAST, 0, values).clip(-LIMITS, LIMITS))

    def toning_the_other(self) -> "Parameters":
        """Nearly the same match with the tone curve on the other side, which clips and rounds otherwise."""
        v = self.values.copy()
        v[[GAMMA_BEFORE, GAMMA_AFTER, CONTRAST]] = -v[[GAMMA_AFTER, GAMMA_BEFORE, CONTRAST]]
        v[BRIGHTNESS] *= 1 if self.inverted else -1
        if v[EXPOSURE]:
            v[EXPOSURE] = 1 / max(exp(-v[CONTRAST]) + v[EXPOSURE], 0.25) - exp(v[CONTRAST])
        v[LATE_NOISE] *= exp(2 * v[CONTRAST])
        return replace(self.at(v), toned=1 - self.toned)

    def noise_first(self) -> "Parameters | None":
        """The same with the white noise before the tone curve, if that would make a difference."""
        v = self.values.copy()
        if (1 - 2 * self.toned) * v[LATE_NOISE] < 1:
            return None
        v[[NOISE, LATE_NOISE]] = v[LATE_NOISE] * exp(-2 * v[CONTRAST]), 0
        return self.at(v)

    @property
    def steps(self) -> Floats:
        """A small step in each parameter, away from 0, that rounding doesn't drown; 0 if it does nothing."""
        v = self.values
        steps = _STEPS.copy()
        steps[: LATE_NOISE + 1] += 0.05 * np.abs(v[: LATE_NOISE + 1])
        steps[LATE_NOISE if v[NOISE] else NOISE] = 0  # or each side could get one of the two
        steps[[BLURRED_NOISE, SOFT_NOISE]] *= abs(v[BLUR]) > 0.1
        steps[[RESAMPLED_NOISE, SOFT_NOISE]] *= self.resampling != Optics()
        return np.asarray(steps * np.where(v == 0, 1 - 2 * self.toned, np.sign(v)))

    @property
    def looks(self) -> tuple[Look, Look]:
        a, b = (
            Look() if look == Look(noise=min(look.noise, _FAINT)) else look
            for look in map(self._look, (0, 1))
        )
        return a, b

    def _look(self, side: int) -> Look:
        v = [float(value) for value in self.values]
        own = [max(-value if side else value, 0.0) for value in v]
        blurred = Optics(gaussian_sd(abs(v[BLUR])))
        colours = (Optics(), blurred, self.resampling, replace(self.resampling, blur=blurred.blur))
        look = Look(
            replace(
                self.resampling if side == self.resampled else Optics(), blur=blurred.blur * bool(own[BLUR])
            ),
            tuple(Grain(sqrt(x), optics) for x, optics in zip(own[NOISE:], colours, strict=False) if x),
            noise=sqrt(own[LATE_NOISE]),
        )
        if side != self.toned:
            return look
        # Contrast turns about the side's mean level, so that brightness alone moves that.
        gamma, sign = exp(v[GAMMA_BEFORE]), -1 if self.inverted else 1
        mean = float(self.histograms[side] @ curved(np.arange(256, dtype=np.float32), gamma))
        gain, exposure = sign * exp(v[CONTRAST]), sign * v[EXPOSURE]
        offset = (255 - mean if self.inverted else mean) + v[BRIGHTNESS] - (gain + exposure) * mean
        return replace(
            look,
            gamma_before=gamma,
            gain=gain,
            exposure=exposure,
            offset=offset,
            gamma_after=exp(v[GAMMA_AFTER]),
        )

    def difference(self, a: int) -> Difference:
        """The other side against side `a`: what `a` must be given is what the other has."""
        v = [float(value) for value in self.values]
        spatial, tone = -1 if a else 1, 1 if a == self.toned else -1
        noise = spatial * sum(v[NOISE : LATE_NOISE + 1])
        lower = (self.resampling.pixels or self.size) / self.size
        return Difference(
            blur=copysign(gaussian_sd(abs(v[BLUR])), spatial * v[BLUR]) + 0.0,
            contrast=exp(tone * v[CONTRAST]),
            brightness=tone * v[BRIGHTNESS] + 0.0,
            gamma=exp(tone * (v[GAMMA_BEFORE] + v[GAMMA_AFTER])),
            noise=copysign(sqrt(abs(noise)), noise) if abs(noise) > _FAINT**2 else 0.0,
            resolution=lower if a == self.resampled else 1 / lower,
            inverted=self.inverted,
            exposure=max(exp(v[CONTRAST]) + v[EXPOSURE], 0.01) ** tone,
        )


def gaussian_sd(variance: float) -> float:
    """The SD of the Gaussian that has this variance once it is sampled at whole pixels."""
    sds, variances = _sampled_gaussians()
    return float(np.interp(variance, variances, sds)) if 0 < variance <= 1 else sqrt(variance)


@cache
def _sampled_gaussians() -> tuple[Floats, Floats]:
    sds, squares = np.linspace(0.15, 1, 200), np.arange(-5, 6) ** 2
    weights = np.exp(-0.5 * squares / sds[:, None] ** 2)
    return sds, weights @ squares / weights.sum(axis=1)
