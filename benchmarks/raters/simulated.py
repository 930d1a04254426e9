"""Synthetic raters whose gaps are known, and who are dealt unlike cases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

NOISE = 0.5  # of a usual rater, in SDs of severity
# Which cases a senior reads, from the first labels, each case's severity and a lottery.
PICKS = {
    "the positives": lambda first, severity, lot: first.any(axis=1),
    "the positives and a tenth of the rest": lambda first, severity, lot: first.any(axis=1) | (lot < 0.1),
    "the disagreements": lambda first, severity, lot: np.ptp(first, axis=1) > 0,
    "the sickest cases": lambda first, severity, lot: severity > 0.5,
}


@dataclass(frozen=True)
class World:
    raters: int
    each: int = 300  # ratings by a rater, on average
    readers: int = 3  # of a case
    uneven: float = 1.0  # how strongly a rater's cases depend on severity
    spread: float = 0.0  # the SD of the raters' thresholds
    lenient: float = 0.0  # how much lower the first rater's threshold is
    unlike_noise: bool = False  # each rater's noise is up to half or twice the usual
    cuts: tuple[float, ...] = (0.5,)
    skewed: bool = False  # severity is exponential and noise logistic, which no estimate assumes
    guessing: float = 0.0  # the share of the first rater's labels that are guesses, at their usual rate
    noise: float = NOISE
    senior: str = ""  # the first rater reads only such cases, as a further reader: a key of `PICKS`


@dataclass(frozen=True)
class Draw:
    table: pd.DataFrame  # case, rater, label
    gaps: pd.Series  # each rater's, had all read every case
    labels: np.ndarray  # each case's, by the usual thresholds and with no noise


def draw(world: World, rng: np.random.Generator) -> Draw:
    cases, cuts = world.raters * world.each // world.readers, np.array(world.cuts)

    def severities(size: int) -> np.ndarray:
        return rng.exponential(size=size) - 1 if world.skewed else rng.normal(size=size)

    severity = severities(cases)
    shift = rng.normal(0, world.spread, world.raters) - world.lenient * (np.arange(world.raters) == 0)
    noise = world.noise * 2 ** (rng.uniform(-1, 1, world.raters) * world.unlike_noise)
    taste = rng.permutation(np.linspace(-1, 1, world.raters)) * world.uneven
    workload = rng.normal(0, 0.3, world.raters) - taste**2 / 2
    workload[0] = -np.inf if world.senior else workload[0]
    chosen = []
    for some in np.array_split(severity, cases * world.raters // 2**21 + 1):
        luck = some[:, None] * taste + workload + rng.gumbel(size=(len(some), world.raters))
        chosen.append(np.argpartition(-luck, world.readers - 1, axis=1)[:, : world.readers].copy())
    rater, case = np.concatenate(chosen).ravel(), np.repeat(np.arange(cases), world.readers)
    error = rng.logistic(0, 0.55, len(case)) if world.skewed else rng.normal(size=len(case))
    label = np.searchsorted(cuts, severity[case] + noise[rater] * error - shift[rater])
    if world.senior:
        more = np.flatnonzero(PICKS[world.senior](label.reshape(cases, -1), severity, rng.random(cases)))
        rater, case = np.r_[rater, np.zeros_like(more)], np.r_[case, more]
        label = np.r_[label, np.searchsorted(cuts, rng.normal(severity[more] - shift[0], noise[0]))]
    if world.guessing:
        guessed = (rater == 0) & (rng.random(len(rater)) < world.guessing)
        label[guessed] = rng.permutation(label[guessed])
    names = np.array([f"r{k}" for k in range(world.raters)])
    if world.skewed:
        typical = -np.log1p(-(np.arange(4000) + 0.5) / 4000) - 1
        beyond = (typical[:, None, None] - cuts[:, None] - shift) / (0.55 * noise)
        means = ((1 + np.tanh(beyond / 2)) / 2).mean(axis=0).sum(axis=0)
    else:
        means = ndtr(-(cuts[:, None] + shift) / np.hypot(1, noise)).sum(axis=0)
    table = pd.DataFrame({"case": case, "rater": names[rater], "label": label})
    if world.readers == 1:  # only inputs can link such raters
        table = table.assign(x1=rng.normal(severity, 0.8), x2=rng.normal(severity, 0.8))
    average = means[bool(world.senior) :].mean()  # a senior isn't in it
    return Draw(table, pd.Series(means - average, names), np.searchsorted(cuts, severity))
