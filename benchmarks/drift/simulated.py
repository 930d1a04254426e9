"""Synthetic months of graded cases, with a seasonal case mix and a step of known size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

START = np.datetime64("2024-01")
_CUT, _GRADERS_NOISE = 0.4, 0.3


@dataclass(frozen=True)
class World:
    months: int = 24
    cases: int = 500  # a month
    season: float = 0.4  # the amplitude of mean severity, in SDs
    wander: float = 0.0  # the SD of each month's own mean severity
    trend: float = 0.0  # how far mean severity rises over the series
    step: float = 0.0  # in the share of positives, up or down
    dates: tuple[int, int] = (4, 21)  # the first and last month in which the step or the offset may come
    offset: float = 0.0  # of the inputs, in SDs of severity, up or down
    scatter: float = 0.0  # the SD of each month's unrecorded cause, in SDs of severity
    nuisance: float = 0.0  # how far an input that says nothing of severity jumps, in some other month
    noise: float = 1.0  # of each of the three inputs


@dataclass(frozen=True)
class Draw:
    table: pd.DataFrame  # date, three inputs, label
    at: int  # the month of the step, from 0
    gap: float  # the step, on the cases from then on


def draw(world: World, rng: np.random.Generator) -> Draw:
    month = np.repeat(np.arange(world.months), world.cases)
    each, at = np.arange(world.months), int(rng.integers(world.dates[0], world.dates[1] + 1))
    mix = world.season * np.sin(2 * np.pi * (each / 12 + rng.random())) + rng.normal(
        0, world.wander, len(each)
    )
    mix += world.trend * (each / each[-1] - 0.5)
    severity, way = rng.normal(mix[month]), rng.choice([-1, 1])
    spread = np.sqrt(1 + _GRADERS_NOISE**2 + mix.var())
    cut = -spread * ndtri(ndtr(-_CUT / spread) + way * world.step)
    seen = rng.normal(severity + rng.normal(0, world.scatter, len(each))[month], _GRADERS_NOISE)
    read = severity + way * world.offset * (month >= at)
    table = pd.DataFrame({name: rng.normal(read, world.noise).round(3) for name in ("x1", "x2", "x3")})
    if world.nuisance:
        jump = rng.choice([other for other in each[2:-1] if abs(other - at) > 3])
        table["x4"] = rng.normal(world.nuisance * (month >= jump)).round(3)
    table["date"] = (START + month).astype("datetime64[D]") + rng.integers(28, size=len(month))
    table["label"] = (seen > np.where(month >= at, cut, _CUT)) * 1
    shares = ndtr((mix[at:, None] - [cut, _CUT]) / np.hypot(1, _GRADERS_NOISE)).mean(axis=0)
    return Draw(table, at, float(shares[0] - shares[1]))
