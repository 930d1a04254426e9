"""The cases behind a diagnosis, in the order of the user's rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.result import Result
from annoshift.evidence.rows import Cut, Rows
from annoshift.remedy.latent import Latent

_CONTINUOUS_LEVELS = 4


class Cases:
    """`rows`, `score` and `case_mix` hold A's rows followed by B's. All else is about B alone."""

    def __init__(self, result: Result) -> None:
        fitted = (result.harmonised or result).fitted
        assert fitted is not None
        place = np.argsort(fitted.order)

        def ordered(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else np.asarray(values)[place]

        held, self.scale = fitted.held_out, result.scale
        self.rules = result.rules
        self.rows = Rows(
            self.scale, held.y[place], held.in_b[place], held.groups[place], self.rules, result.declared
        )
        self.score, self.case_mix = ordered(fitted.score), ordered(held.case_mix)
        self.y: Floats = fitted.b.y
        self.patients: Ints = np.unique(self.rows.groups.codes[self.rows.in_b], return_inverse=True)[1]

    @property
    def score_of_b(self) -> Floats | None:
        return None if self.score is None else self.score[self.rows.in_b]

    @cached_property
    def level(self) -> Ints:
        """Each label's place on the scale, from 0; for a continuous label, its quarter."""
        if not self.scale.discrete:
            return np.searchsorted(
                np.quantile(self.y, np.linspace(0, 1, _CONTINUOUS_LEVELS + 1)[1:-1]), self.y
            )
        return np.searchsorted(self.scale.values, self.y)

    @cached_property
    def latent(self) -> Latent:
        """For an ordered label."""
        return Latent(self.level, len(self.scale.values) or _CONTINUOUS_LEVELS, self.score_of_b)

    def latent_of_class(self, k: int) -> Latent:
        score = self.score_of_b
        return Latent((self.level == k).astype(np.intp), 2, None if score is None else score[:, k])

    def sides(self, labels: Floats) -> Iterator[tuple[Cut, Bools, Bools]]:
        """Each boundary or class, with the side of it that B's labels are on, and that these are on."""
        for cut in self.rows.cuts:
            yield cut, cut.positive[self.rows.in_b], cut.holds(labels)
