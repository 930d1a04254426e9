"""The kinds of label. Each answers for itself, so that the rest of the code needn't ask which it has."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from annoshift.core.arrays import Bools, Floats

Unit = Literal["rate", "grades", "label"]


@dataclass(frozen=True)
class Split:
    """A yes-or-no question about a label: is it above a boundary, or of one class?"""

    name: str
    levels: tuple[str, ...]  # the labels on either side of the boundary, or the one class
    step: float  # what crossing the boundary adds to the label
    least: float
    most: float = math.inf

    def holds(self, labels: Floats) -> Bools:
        return (labels >= self.least) & (labels <= self.most)


@dataclass(frozen=True)
class Scale(ABC):
    """What the labels mean, for all domains together.

    `levels` names the labels in order (negative first) and is empty for a continuous label. `values` gives
    each level's number: 0 and 1 if binary, the grade itself for numeric grades, else 0, 1, 2, ...
    """

    levels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()

    kind: ClassVar[str]  # its name in --label-kind and in the JSON
    unit: ClassVar[Unit] = "rate"  # of its gap
    ordered: ClassVar[bool] = True  # a mean label makes sense
    discrete: ClassVar[bool] = True  # it has levels
    yes_no: ClassVar[bool] = False  # it has one boundary, whose gap is the total
    numeric: ClassVar[bool] = False  # models predict the label itself, and not its probabilities
    noun: ClassVar[str] = "label"
    agreement: ClassVar[tuple[str, str]] = ("kappa", "Kappa")  # that measure's short and full name
    to_agree_on: ClassVar[str] = "the borderline cases"  # by graders who differ

    def splits(self, y: Floats) -> list[Split]:
        """The yes-or-no questions that these labels are reduced to."""
        pairs = zip(pairwise(self.levels), pairwise(self.values), strict=True)
        return [Split("|".join(names), names, high - low, high) for names, (low, high) in pairs]

    @abstractmethod
    def predicted_label(self, prediction: Floats, threshold: float) -> Floats:
        """The label that a task model's prediction stands for."""

    def score(self, prediction: Floats) -> Floats:
        """A prediction on a scale where a sicker population moves its mean and not its spread."""
        return prediction


class Binary(Scale):
    kind, yes_no = "binary", True

    def predicted_label(self, prediction: Floats, threshold: float) -> Floats:
        return (prediction >= threshold).astype(float)

    def score(self, prediction: Floats) -> Floats:
        return log_odds(prediction)


class Grades(Scale):
    kind, unit, numeric, noun = "grades", "grades", True, "grade"
    agreement = ("weighted kappa", "Quadratic-weighted kappa")

    def predicted_label(self, prediction: Floats, threshold: float) -> Floats:
        values = np.asarray(self.values)
        return np.asarray(values[np.searchsorted((values[1:] + values[:-1]) / 2, prediction)])


class Continuous(Scale):
    kind, unit, numeric, discrete = "continuous", "label", True, False
    agreement, to_agree_on = ("concordance", "Lin's concordance"), "one scale"

    def splits(self, y: Floats) -> list[Split]:
        return [
            Split(f"≤{q:.4g}|>{q:.4g}", (f"{q:.4g} or less", f"over {q:.4g}"), 0.0, np.nextafter(q, np.inf))
            for q in np.unique(np.quantile(y, [0.25, 0.5, 0.75], method="lower"))
        ]

    def predicted_label(self, prediction: Floats, threshold: float) -> Floats:
        return prediction


class Classes(Scale):
    kind, ordered, to_agree_on = "classes", False, "what each class means"

    def splits(self, y: Floats) -> list[Split]:
        named = zip(self.levels, self.values, strict=True)
        return [Split(name, (name,), 1.0, value, value) for name, value in named]

    def predicted_label(self, prediction: Floats, threshold: float) -> Floats:
        return np.asarray(np.asarray(self.values)[prediction.argmax(axis=1)])

    def score(self, prediction: Floats) -> Floats:
        return log_odds(prediction, edge=1e-4)


BINARY = Binary(("0", "1"), (0.0, 1.0))
KINDS = tuple(scale.kind for scale in (Binary, Grades, Continuous, Classes))


def log_odds(probability: Floats, edge: float = 1e-9) -> Floats:
    """Of a probability that is first kept `edge` away from 0 and 1."""
    from scipy.special import logit

    return np.asarray(logit(np.clip(probability, edge, 1 - edge)))
