"""The cases behind a diagnosis, in the order of the user's rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.result import Result
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.questions.reread.latent import Latent
from annoshift.stats.stratified import codes

_CONTINUOUS_LEVELS = 4


class Cases:
    """One site's cases: B's, or else A's. Only `rows`, `score` and `case_mix` hold A's followed by B's."""

    def __init__(self, result: Result, *, of_b: bool = True) -> None:
        fitted = result.final.fitted
        assert fitted is not None
        place = np.argsort(fitted.order)

        def ordered(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else np.asarray(values)[place]

        held, self.scale, self.rules = fitted.held_out, result.scale, result.rules
        stacked = held.y[place], held.in_b[place], held.groups[place]
        self.rows = Rows(self.scale, *stacked, self.rules, result.declared, ordered(held.weights))
        self.score, self.case_mix = ordered(fitted.score), ordered(held.case_mix)
        self.sample, self.own = fitted.b if of_b else fitted.a, self.rows.in_b == of_b
        self.y: Floats = self.sample.y
        self.patients: Ints = codes(self.rows.groups.codes[self.own])
        weights = self.rows.groups.weights
        self.survey: Floats = np.ones(len(self.y)) if weights is None else weights[self.own]

    @property
    def own_score(self) -> Floats | None:
        return None if self.score is None else self.score[self.own]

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
        return Latent(self.level, len(self.scale.values) or _CONTINUOUS_LEVELS, self.own_score)

    def latent_of_class(self, k: int) -> Latent:
        score = self.own_score
        return Latent((self.level == k).astype(np.intp), 2, None if score is None else score[:, k])

    def sides(self, labels: Floats) -> Iterator[tuple[Cut, Bools, Bools]]:
        """Each boundary or class, with the side that the site's labels are on, and that these are on."""
        for cut in self.rows.cuts:
            yield cut, cut.positive[self.own], cut.holds(labels)
