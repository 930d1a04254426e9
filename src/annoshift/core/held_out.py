"""What the evidence is computed from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.scale import Scale


@dataclass(frozen=True, eq=False)
class Features:
    """The inputs as numbers, by which to judge how much the sites differ."""

    rows: Ints  # those of `HeldOut` that `values` holds: all, or a sample of very many
    values: Floats
    names: tuple[str, ...] = ()  # each feature's column; none for an embedding, whose dimensions mean nothing
    corrected: bool = False  # the inputs differed, and `values` still has the columns that the models lost


@dataclass(frozen=True, eq=False)
class InvariantScore:
    """A held-out severity score of images that is trained to ignore what scanners do."""

    score: Floats  # a column per class, if they are unordered
    rows: Ints  # those of `HeldOut` that `placebos` holds
    placebos: Floats  # a column for each of many scores that are as invariant, but say nothing of the label


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows of A and B, stacked, with predictions by models that never saw the row's group.

    A task model's prediction is P(positive) for a binary label, the expected label for grades and continuous
    labels, and a column of probabilities per class for unordered classes.
    """

    scale: Scale
    y: Floats
    in_b: Bools
    groups: Ints  # codes from 0, shared by the domains: a patient in both has one code
    by_a: Floats | None = None  # A's task model, on every row
    by_b: Floats | None = None  # B's task model, on every row
    domain: Floats | None = None  # P(B), from a classifier that weighed the two sides equally
    scores: Floats | None = None  # the user's severity score, which replaces ours
    case_mix: Floats | None = None  # encoded columns that describe the patients
    threshold: float = 0.5  # a binary prediction is positive from this probability up
    pairs: tuple[Ints, Ints] | None = None  # where both sides labelled the same cases: their rows in A and B
    linear_domain: Floats | None = None  # P(B) by the thesis's linear classifier, if `domain` may be another
    features: Features | None = None
    images: bool = False  # the inputs are pictures
    weights: Floats | None = None  # a survey's, with a mean of 1 in each domain

    def take(self, rows: Ints) -> "HeldOut":
        """Those rows, given in rising order."""
        own: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        if self.weights is not None:
            own["weights"] = per_domain(own["weights"], own["in_b"])
        if self.pairs is not None:
            kept = np.isin(self.pairs[0], rows) & np.isin(self.pairs[1], rows)
            own["pairs"] = tuple(np.searchsorted(rows, side[kept]) for side in self.pairs)
        if features := self.features:
            kept = np.isin(features.rows, rows)
            places = np.searchsorted(rows, features.rows[kept])
            own["features"] = replace(features, rows=places, values=features.values[kept])
        return replace(self, **own)


def per_domain(weights: Floats, in_b: Bools) -> Floats:
    """Survey weights, with a mean of 1 in each domain."""
    return weights / np.where(in_b, weights[in_b].mean(), weights[~in_b].mean())
