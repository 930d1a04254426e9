"""The models of one comparison: cross-fitted on its rows and folds, and turned into evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.core.domain import Dataset, Sample
from annoshift.core.held_out import Features, HeldOut
from annoshift.core.result import DomainSize, Fitted, Result
from annoshift.core.scale import Scale
from annoshift.core.scanner import Match
from annoshift.core.settings import Settings
from annoshift.core.verdicts import Search
from annoshift.engine.evidence.gather import Gathered, gather
from annoshift.engine.models.crossfit import MOST_ROWS, domain_predictions, task_predictions
from annoshift.engine.models.design import Design
from annoshift.engine.models.encoding import Encoded
from annoshift.engine.models.folds import assign_folds, distinct, spread_over
from annoshift.engine.models.stack import Stack
from annoshift.engine.verdict.conclude import conclude

MOST_MEASUREMENTS = 50  # more numeric inputs than this are taken for an embedding


@dataclass(frozen=True)
class Task:
    """What every comparison of one run shares."""

    scale: Scale
    case_mix: tuple[str, ...]  # the input columns that describe the patients, by their names in the data
    settings: Settings
    # How each two domains' scanners differ, for runs that compare the same images on several labels.
    matches: dict[tuple[str, str], Match] | None = None

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings) -> Task:
        return cls(dataset.scale, dataset.case_mix, settings)


class Fitter:
    """The rows and folds of one comparison, which every refit shares."""

    def __init__(self, rows: Stack, samples: tuple[Sample, Sample], task: Task) -> None:
        self.rows, self.samples, self.task, self.settings = rows, samples, task, task.settings
        self.names = samples[0].name, samples[1].name
        self.rng = np.random.default_rng(self.settings.seed)
        self.folds: Ints = assign_folds(rows.fold_units, rows.strata, rows.in_b, self.rng)
        images = samples[0].pictures is not None
        self.bare = HeldOut(
            task.scale,
            rows.y,
            rows.in_b,
            rows.groups,
            scores=rows.scores,
            pairs=rows.pairs,
            images=images,
            weights=rows.weights,
        )

    def task_models(self, design: Design) -> HeldOut:
        """Each domain's model of the label, on every row."""
        predictions = []
        for name, side in zip(self.names, (~self.rows.in_b, self.rows.in_b), strict=True):
            self.settings.progress(f"Fitting the model of {name}")
            predictions.append(
                task_predictions(design, self.task.scale, self.rows.y, side, self.folds, self.rows.weights)
            )
        return replace(self.bare, by_a=predictions[0], by_b=predictions[1])

    def fit(self, encoded: Encoded, dropped: Encoded | None = None) -> Gathered:
        """The evidence from the task models and the domain classifier on these inputs."""
        design = Design.of(encoded, self.settings.seed)
        held_out = self.task_models(design)
        self.settings.progress("Fitting the domain classifier")
        predictions = domain_predictions(design, self.rows.in_b, self.folds, self.rows.weights)
        domain, linear = predictions or (None, None)
        held_out = replace(
            held_out,
            domain=domain,
            linear_domain=linear,
            case_mix=encoded.features_of(self.task.case_mix),
            features=self._features(design, encoded, dropped),
        )
        return self.weigh(held_out)

    def weigh(self, held_out: HeldOut) -> Gathered:
        self.settings.progress("Weighing the evidence")
        return gather(held_out, self.settings.rules, self.settings.declared)

    def decide(self, gathered: Gathered, search: Search) -> Result:
        return self.completed(conclude(gathered, self.names, search), gathered, self.samples)

    def completed(self, result: Result, gathered: Gathered, samples: tuple[Sample, Sample]) -> Result:
        """With its cases. It counts the user's patients, not the units that duplicates join them into."""
        a, b = (
            DomainSize(name, int(side.sum()), distinct(self.rows.patients[side]))
            for name, side in zip(self.names, (~self.rows.in_b, self.rows.in_b), strict=True)
        )
        fitted = Fitted(*samples, self.rows.order, gathered.held_out, gathered.score)
        return replace(result, a=a, b=b, fitted=fitted)

    def _features(self, design: Design, encoded: Encoded, dropped: Encoded | None) -> Features:
        sides = (np.flatnonzero(self.rows.in_b == side) for side in (False, True))
        rows = np.sort(np.concatenate([spread_over(side, MOST_ROWS) for side in sides]))
        values = (design if len(rows) == len(self.folds) else design.take(rows)).linear
        names = [encoded.names[k] for k in encoded.source]
        if dropped is not None:
            values = np.hstack([values, dropped.values[rows]])
            names += [dropped.names[k] for k in dropped.source]
        embedded = self.bare.images or self.samples[0].texts is not None
        embedding = embedded or design.wide or encoded.measured.sum() > MOST_MEASUREMENTS
        return Features(rows, values, () if embedding else tuple(names), corrected=dropped is not None)
