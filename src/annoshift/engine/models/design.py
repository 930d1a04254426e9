"""The encoded inputs in the forms that the learners take. None of them uses labels or domains."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.engine.models.encoding import Encoded

_WIDE = 300  # more features than this are reduced to their leading principal components
_COMPONENTS = 256
_MOST_CURVED = 40
_BASIS_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Design:
    """Some rows of features. Parts of one design share a `basis`, so a model of one part fits the others."""

    values: NDArray[np.float32]
    measured: Bools
    seed: int
    basis: Design | None = None  # the rows that fix the components, knots and centres, if not these

    @classmethod
    def of(cls, encoded: Encoded, seed: int) -> Design:
        return cls(encoded.values, encoded.measured, seed)

    def take(self, rows: Ints | slice) -> Design:
        return Design(self.values[rows], self.measured, self.seed, self._evenly_spaced)

    @property
    def wide(self) -> bool:
        return self.values.shape[1] > _WIDE

    @property
    def can_curve(self) -> bool:
        return self.wide or 0 < self.measured.sum() <= 2 * _MOST_CURVED

    @cached_property
    def linear(self) -> Floats:
        values = self.values
        if self.wide:
            values = (
                self._components[1] if self.basis is None else self.basis._components[0].transform(values)
            )
        return np.ascontiguousarray(values, dtype=float)

    @cached_property
    def curved(self) -> Floats:
        """The linear features, with a bend at each quartile of the numbers among them."""
        knots, centres = (self.basis or self)._bends
        numbers, width = self._numbers(), self.linear.shape[1]
        curved = np.empty((len(numbers), width + knots.size))
        curved[:, :width] = self.linear
        curved[:, width:] = (np.abs(numbers[:, None] - knots) - centres).reshape(len(numbers), -1)
        return curved

    @cached_property
    def magnitudes(self) -> NDArray[np.float32]:
        """How far each feature is from its mean, standardised: what a change of spread moves."""
        centre, spread = (self.basis or self)._typical_magnitude
        size = np.abs(self.values)
        size -= centre
        size /= spread
        return size

    @cached_property
    def _evenly_spaced(self) -> Design:
        step = max(len(self.values) // _BASIS_ROWS, 1)
        return Design(np.asfortranarray(self.values[::step]), self.measured, self.seed)

    @cached_property
    def _components(self) -> tuple[Any, NDArray[np.float32]]:
        from sklearn.decomposition import PCA

        size = min(_COMPONENTS, len(self.values) - 1)
        pca = PCA(size, svd_solver="randomized", iterated_power=2, random_state=self.seed)
        return pca, pca.fit_transform(self.values)

    def _numbers(self) -> Floats:
        return self.linear[:, :_MOST_CURVED] if self.wide else self.linear[:, self.measured]

    @cached_property
    def _bends(self) -> tuple[Floats, Floats]:
        numbers = self._numbers()
        knots = np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)
        return knots, np.array([np.abs(numbers - knot).mean(axis=0) for knot in knots])

    @cached_property
    def _typical_magnitude(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        size = np.abs(self.values)
        centre = size.mean(axis=0)
        size -= centre
        return centre, np.maximum(size.std(axis=0), np.float32(1e-3))
