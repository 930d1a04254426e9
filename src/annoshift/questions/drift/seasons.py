"""A case mix that follows the time of year, and comparisons that cancel it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.questions.drift.steps import Stretches

_LEVEL = 0.05
_LEAST_SHARE = 0.2  # of the shorter stretch, that like months must make up


class Season:
    """The predictions, which grading can't move, fitted as a level for each stretch and a yearly wave."""

    def __init__(self, fit: Stretches, months: Ints) -> None:
        self._steps = fit.steps
        root = 1 / np.sqrt(fit.series.predicted_variance)
        after = np.arange(len(months))[:, None] >= fit.edges[:-1]
        angles = 2 * np.pi / 12 * np.outer(months, [1, 2])
        self._y = fit.series.predicted * root
        self._x = np.hstack([after, np.sin(angles), np.cos(angles)]) * root[:, None]

    @property
    def shown(self) -> bool:
        return self._p_value(np.arange(-4, 0)) < _LEVEL

    def moved(self, step: int) -> bool:
        """Whether the predictions stepped there too, apart from the season."""
        return step in self._steps and self._p_value(np.array([self._steps.index(step) + 1])) < _LEVEL

    def _p_value(self, columns: Ints) -> float:
        """Of the F test that these columns add nothing."""
        (plain, spare), (full, freedom) = (
            self._left(x) for x in (np.delete(self._x, columns, axis=1), self._x)
        )
        if not 0 < freedom < spare:
            return 1.0
        ratio = max(plain - full, 0) / (spare - freedom) / max(full / freedom, 1e-12)
        return float(fdtrc(spare - freedom, freedom, ratio))

    def _left(self, x: Floats) -> tuple[float, int]:
        coefficients, _, rank, _ = np.linalg.lstsq(x, self._y, rcond=1e-8)
        return float(np.sum((self._y - x @ coefficients) ** 2)), len(x) - int(rank)


def like_months(months: Ints, before: Bools, after: Bools) -> tuple[Bools, Bools] | None:
    """The rows of two stretches in the months of the year that both have, each month equally often.

    `months` counts from some January. None if the stretches have too little of the year in common.
    """
    sides = np.unique(months[before])[::-1], np.unique(months[after])  # those nearest the change first
    common = np.intersect1d(sides[0] % 12, sides[1] % 12)
    if not len(common):
        return None
    chosen = []
    for side, rows in zip(sides, (before, after), strict=True):
        years = [side[side % 12 == month] for month in common]
        chosen.append(rows & np.isin(months, [own[: min(map(len, years))] for own in years]))
    enough = min(own.sum() for own in chosen) >= _LEAST_SHARE * min(before.sum(), after.sum())
    return (chosen[0], chosen[1]) if enough else None


class Window(NamedTuple):
    """The rows to compare."""

    before: Bools
    after: Bools
    same_months: bool


def windows(period: Ints, months: Ints, before: Bools, after: Bools, *, seasonal: bool) -> Iterator[Window]:
    """The best rows to compare across a date, and then others, in case the inputs differ between those.

    The inputs may follow a season though severity doesn't, or have changed at another date within a stretch.
    """

    def half(rows: Bools, later: bool) -> Bools:
        own = np.unique(period[rows])
        return rows & (period >= own[len(own) // 2] if later else period <= own[(len(own) - 1) // 2])

    matched = like_months(months, before, after)
    if matched and seasonal:
        yield Window(*matched, True)
        for later in (True, False):
            yield Window(half(matched[0], later), half(matched[1], later), True)
    else:
        yield Window(before, after, False)
        if matched:
            yield Window(*matched, True)
    yield Window(half(before, True), half(after, False), False)
