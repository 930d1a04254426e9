"""Two checked domains to a diagnosis: cross-fit, gather the evidence, look for a correction, decide."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from annoshift.core.domain import Ints, Sample, Scale
from annoshift.core.held_out import Features, HeldOut
from annoshift.core.result import Column, Diagnosis, DomainSize, Fitted
from annoshift.core.rules import Declared, Rules
from annoshift.core.scanner import Grey, Look
from annoshift.evidence.gap.bounds import spanning_both
from annoshift.evidence.gather import Gathered, gather
from annoshift.features.columns import Encoded, Table
from annoshift.harmonise.scanner.correction import settle, spread_over, worth_trying
from annoshift.harmonise.scanner.descriptors import LEAST_SIZE
from annoshift.harmonise.scanner.estimate import estimate, sample_size
from annoshift.harmonise.scanner.transforms import Change
from annoshift.harmonise.tables import Attempt, Dropped, search
from annoshift.models.crossfit import MOST_ROWS, domain_predictions, sampling_note, task_predictions
from annoshift.models.design import Design
from annoshift.models.folds import assign_folds, distinct
from annoshift.models.stack import Stack, shared_cases, stack
from annoshift.util.words import count
from annoshift.verdict.conclude import conclude, reconsider
from annoshift.verdict.tree import Search

_MOST_COLUMNS = 20
_MOST_MEASUREMENTS = 50  # more numeric inputs than this are taken for an embedding


@dataclass(frozen=True)
class Options:
    scale: Scale
    case_mix: tuple[str, ...]
    paired: bool
    harmonise: bool
    rules: Rules
    seed: int
    progress: Callable[[str], None]
    show_images: bool = False
    declared: Declared = field(default_factory=Declared)


def compare(a: Sample, b: Sample, options: Options) -> Diagnosis:
    warnings = []
    if options.paired:
        given = len(a.y) + len(b.y)
        a, b = shared_cases(a, b)
        if unpaired := given - 2 * len(a.y):
            cases = count(unpaired, "case")
            warnings.append(f"Left out {cases} that only one of {a.name} and {b.name} labelled.")
    rows = stack(a, b, paired=options.paired, ordered=options.scale.kind != "classes")
    images = a.pictures is not None and b.pictures is not None  # their reader names any copies
    if not (options.paired or images) and (copies := distinct(rows.patients) - distinct(rows.groups)):
        repeats = count(copies, "row" if a.groups is None else "patient")
        warnings.append(
            f"Found {repeats} with the same inputs as another. Such repeats share a fold, and count as one "
            "case in the intervals."
        )
    if rows.table is not None or rows.scores is not None:
        warnings += sampling_note(len(rows.y))
    fitter = _Fitter(rows, (a, b), options)
    encoded = None if rows.table is None else rows.table.encode()
    if rows.table is not None and encoded is not None and encoded.values.shape[1]:
        diagnosis = fitter.from_images(encoded) if images else fitter.from_inputs(rows.table, encoded)
    else:
        diagnosis = fitter.without_inputs()
    return replace(diagnosis, warnings=(*warnings, *diagnosis.warnings))


class _Fitter:
    """The rows and folds of one comparison, which every refit shares."""

    def __init__(self, rows: Stack, samples: tuple[Sample, Sample], options: Options) -> None:
        self.rows, self.samples, self.options = rows, samples, options
        self.names = samples[0].name, samples[1].name
        self.rng = np.random.default_rng(options.seed)
        self.folds: Ints = assign_folds(rows.fold_units, rows.strata, rows.in_b, self.rng)
        self.bare = HeldOut(
            options.scale,
            rows.y,
            rows.in_b,
            rows.groups,
            scores=rows.scores,
            pairs=rows.pairs,
            images=samples[0].pictures is not None,
        )

    def from_inputs(self, table: Table, encoded: Encoded) -> Diagnosis:
        first = self._attempt(encoded)
        untried = self._conclude(first, "not_tried")
        if untried.verdict != "acquisition" or self.options.paired or not self.options.harmonise:
            return untried
        if self.rows.scores is not None:
            note = (
                "No correction was tried: dropping columns can't correct a score that was computed from them."
            )
            return replace(untried, warnings=(note,))
        self.options.progress("Looking for a correction")
        found = search(table, first, self._attempt, self.rng) if first.unexplained else None
        if found is not None:
            repeated = replace(self._conclude(found[1], "none"), correction=found[0])
            if repeated.verdict != "nonrecoverable_acquisition":
                allowance, before = repeated.evidence.allowance, first.gathered.evidence
                # The dropped columns may describe the patients, and then the first diagnosis was the better.
                if found[0].dropped and allowance and allowance.tau:
                    repeated = reconsider(repeated, partial(spanning_both, other=before))
                return replace(
                    self._conclude(first, "found"), annotation=repeated.annotation, harmonised=repeated
                )
        return self._conclude(first, "none")

    def from_images(self, encoded: Encoded) -> Diagnosis:
        """Correct the pictures themselves: an embedding's dimensions mean nothing alone."""
        first = self._gather(encoded)
        declared = encoded.without(set(encoded.names) - set(self.options.case_mix))
        columns = _differing(Attempt.of(declared, first, self.options.case_mix)) if declared.names else ()
        untried = replace(self._diagnosis(first, "not_tried"), columns=columns)
        if untried.verdict != "acquisition" or self.options.paired or not self.options.harmonise:
            return untried
        if self.rows.scores is not None:
            note = "No correction was tried: your score can't be computed again on corrected images."
            return replace(untried, warnings=(note,))
        sides = np.flatnonzero(~self.rows.in_b), np.flatnonzero(self.rows.in_b)
        if (size := self._grey(sides[0][:1]).shape[1]) < LEAST_SIZE:
            note = f"No correction was tried: that takes images of {LEAST_SIZE} pixels across or more."
            return replace(untried, warnings=(note,))

        self.options.progress("Estimating how the scanners differ")
        match = estimate(*(self._grey(spread_over(side, sample_size(size))) for side in sides))
        after, corrected = None, self.samples
        if worth_trying(match):
            corrected = self._corrected(self.samples[0], match.a), self._corrected(self.samples[1], match.b)
            table = Table.stack([sample.X for sample in corrected if sample.X is not None])
            after = self._gather(replace(table, order=self.rows.order).encode())
        found = settle(first, match, after, self.names, self._grey, show_images=self.options.show_images)
        repeated = found.harmonised
        if repeated is not None and after is not None:
            repeated = replace(self._completed(repeated, after, corrected), columns=columns)
        return replace(self._completed(found, first, self.samples), columns=columns, harmonised=repeated)

    def _grey(self, rows: Ints) -> Grey:
        """The pictures of some stacked rows, all of one side."""
        in_b = bool(self.rows.in_b[rows[0]])
        pictures = self.samples[in_b].pictures
        assert pictures is not None
        return pictures.grey(self.rows.order[rows] - in_b * len(self.samples[0].y))

    def _corrected(self, sample: Sample, look: Look) -> Sample:
        assert sample.pictures is not None and sample.X is not None
        if look == Look():
            return sample
        X = sample.pictures.embedded(Change(look), self.options.progress)
        others = sample.X.drop(columns=X.columns).set_axis(X.index)
        return replace(sample, X=pd.concat([X, others], axis=1) if others.shape[1] else X)

    def without_inputs(self) -> Diagnosis:
        """With a score, the task models are fitted on it alone; without one, only pairs can tell anything."""
        held_out = self.bare
        if self.rows.scores is not None and np.ptp(self.rows.scores) > 0:
            encoded = Table.stack([pd.DataFrame({"score": self.rows.scores})]).encode()
            held_out = self._with_task_models(Design.of(encoded, self.options.seed))
        diagnosis = self._diagnosis(gather(held_out, self.options.rules, self.options.declared), "not_tried")
        note = "Acquisition wasn't checked, because there are scores but no inputs."
        return diagnosis if self.options.paired else replace(diagnosis, warnings=(note,))

    def _attempt(self, encoded: Encoded, dropped: Dropped | None = None) -> Attempt:
        return Attempt.of(encoded, self._gather(encoded, dropped), self.options.case_mix)

    def _gather(self, encoded: Encoded, dropped: Dropped | None = None) -> Gathered:
        design = Design.of(encoded, self.options.seed)
        held_out = self._with_task_models(design)
        self.options.progress("Fitting the domain classifier")
        domain, linear = domain_predictions(design, self.rows.in_b, self.folds) or (None, None)
        held_out = replace(
            held_out,
            domain=domain,
            linear_domain=linear,
            case_mix=encoded.features_of(self.options.case_mix),
            features=self._features(design, encoded, dropped),
        )
        self.options.progress("Weighing the evidence")
        return gather(held_out, self.options.rules, self.options.declared)

    def _features(self, design: Design, encoded: Encoded, dropped: Dropped | None) -> Features:
        sides = (np.flatnonzero(self.rows.in_b == side) for side in (False, True))
        rows = np.sort(np.concatenate([spread_over(side, MOST_ROWS) for side in sides]))
        values = (design if len(rows) == len(self.folds) else design.take(rows)).linear
        names = [encoded.names[k] for k in encoded.source]
        nuisance = None
        if dropped is not None:
            own = [dropped.encoded.names[k] for k in dropped.encoded.source]
            nuisance = np.array([False] * values.shape[1] + [name in dropped.nuisance for name in own])
            values, names = np.hstack([values, dropped.encoded.values[rows]]), names + own
        embedding = self.bare.images or design.wide or encoded.measured.sum() > _MOST_MEASUREMENTS
        return Features(rows, values, () if embedding else tuple(names), nuisance)

    def _with_task_models(self, design: Design) -> HeldOut:
        predictions = []
        for name, side in zip(self.names, (~self.rows.in_b, self.rows.in_b), strict=True):
            self.options.progress(f"Fitting the model of {name}")
            predictions.append(task_predictions(design, self.options.scale, self.rows.y, side, self.folds))
        return replace(self.bare, by_a=predictions[0], by_b=predictions[1])

    def _conclude(self, attempt: Attempt, outcome: Search) -> Diagnosis:
        return replace(self._diagnosis(attempt.gathered, outcome), columns=_differing(attempt))

    def _diagnosis(self, gathered: Gathered, outcome: Search) -> Diagnosis:
        return self._completed(conclude(gathered, self.names, outcome), gathered, self.samples)

    def _completed(
        self, diagnosis: Diagnosis, gathered: Gathered, samples: tuple[Sample, Sample]
    ) -> Diagnosis:
        """Report the user's patients, not the units that duplicates joined them into."""
        a, b = (
            DomainSize(name, int(side.sum()), distinct(self.rows.patients[side]))
            for name, side in zip(self.names, (~self.rows.in_b, self.rows.in_b), strict=True)
        )
        fitted = Fitted(*samples, self.rows.order, gathered.held_out, gathered.score)
        return replace(diagnosis, a=a, b=b, fitted=fitted)


def _differing(attempt: Attempt) -> tuple[Column, ...]:
    columns = [s.column for s in attempt.tests if s.differs or s.column.unexplained]
    return tuple(sorted(columns, key=lambda column: -column.distance)[:_MOST_COLUMNS])
