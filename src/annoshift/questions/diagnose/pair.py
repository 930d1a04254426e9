"""Two checked domains to a result: cross-fit, gather the evidence, look for a correction, decide."""

from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from annoshift.core.domain import Sample
from annoshift.core.result import Result
from annoshift.engine.fitter import Fitter, Task
from annoshift.engine.gap.blanks import allowing_for_blanks
from annoshift.engine.models.crossfit import sampling_note
from annoshift.engine.models.design import Design
from annoshift.engine.models.encoding import Columns, Encoded
from annoshift.engine.models.folds import distinct
from annoshift.engine.models.stack import shared_cases, stack
from annoshift.engine.verdict.conclude import reconsider
from annoshift.inputs.table.kind import TableInputs
from annoshift.inputs.text.kind import TextInputs
from annoshift.util.parallel import one_thread
from annoshift.util.words import count


class InputKind(Protocol):
    """A kind of input, fitted as it came. Each has a file of its own, and a line in `_input_kind`."""

    uncorrected: Result

    def obstacle(self) -> str | None:
        """Why no correction can be tried, if there is a reason."""

    def without_correction(self) -> Result:
        """The last word where no correction is tried."""

    def corrected(self) -> Result:
        """The result after a search for a correction, whether or not it found one."""


def _input_kind(fitter: Fitter, encoded: Encoded) -> InputKind:
    if fitter.bare.images:
        from annoshift.inputs.image.kind import ImageInputs

        return ImageInputs(fitter, encoded)
    return (TableInputs if fitter.samples[0].texts is None else TextInputs)(fitter, encoded)


def compare(a: Sample, b: Sample, task: Task) -> Result:
    warnings, paired = [], task.settings.paired
    if paired:
        given = len(a.y) + len(b.y)
        a, b = shared_cases(a, b)
        if unpaired := given - 2 * len(a.y):
            cases = count(unpaired, "case")
            warnings.append(f"Left out {cases} that only one of {a.name} and {b.name} labelled.")
    rows = stack(a, b, paired=paired, ordered=task.scale.ordered)
    named_by_reader = a.copies is not None
    if not (paired or named_by_reader) and (copies := distinct(rows.patients) - distinct(rows.groups)):
        repeats = count(copies, "row" if a.groups is None else "patient")
        warnings.append(
            f"Found {repeats} with the same inputs as another. Such repeats share a fold, and count as one "
            "case in the intervals."
        )
    if rows.table is not None or rows.scores is not None:
        warnings += sampling_note(len(rows.y))
    fitter = Fitter(rows, (a, b), task)
    with one_thread():
        encoded = None if rows.table is None else rows.table.encode()
        usable = encoded if encoded and encoded.values.shape[1] else None
        result = _from_inputs(fitter, usable) if usable else _without_inputs(fitter)
    if any(own.blanks is not None and own.blanks.any() for own in (a, b)):
        result = reconsider(result, partial(allowing_for_blanks, a, b, task.scale))
    return replace(result, warnings=(*warnings, *result.warnings))


def _from_inputs(fitter: Fitter, encoded: Encoded) -> Result:
    inputs, settings = _input_kind(fitter, encoded), fitter.settings
    if inputs.uncorrected.verdict != "acquisition" or settings.paired or not settings.harmonise:
        return inputs.without_correction()
    if obstacle := inputs.obstacle():
        result = inputs.without_correction()
        return replace(result, warnings=(*result.warnings, f"No correction was tried: {obstacle}."))
    return inputs.corrected()


def _without_inputs(fitter: Fitter) -> Result:
    """With a score, the task models are fitted on it alone; without one, only pairs can tell anything."""
    held_out, scores = fitter.bare, fitter.rows.scores
    if scores is not None and np.ptp(scores) > 0:
        encoded = Columns.stack([pd.DataFrame({"score": scores})]).encode()
        held_out = fitter.task_models(Design.of(encoded, fitter.settings.seed))
    result = fitter.decide(fitter.weigh(held_out), "not_tried")
    note = "Acquisition wasn't checked, because there are scores but no inputs."
    return result if fitter.settings.paired else replace(result, warnings=(note,))
