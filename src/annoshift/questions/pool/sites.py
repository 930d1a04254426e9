"""Every site's cases as one set of rows, with their folds and their inputs as numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Dataset, Sample
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.engine.models.encoding import Columns
from annoshift.engine.models.folds import assign_folds, distinct
from annoshift.engine.models.stack import Stack, pooled, stack
from annoshift.questions.pool.heads import Encoding, as_targets
from annoshift.util.errors import InputError
from annoshift.util.words import count

LEAST_PATIENTS = 25  # of A
LEAST_OF_OTHER_LABELS = 5  # patients of A with another label than its commonest
MOST_CELLS = 250_000_000  # of the encoded inputs and the site terms


@dataclass(frozen=True, eq=False)
class Sites:
    """A's rows and then those of each other site, in the user's order. It names no case or patient."""

    names: tuple[str, ...]
    scale: Scale
    site: Ints  # each row's place in `names`: 0 is A
    y: Floats
    targets: Floats  # `y` as the heads learn it
    groups: Ints  # the independent units: patients, joined by copied rows and images
    folds: Ints
    shared: Bools  # the row is A's, or has the patient or the inputs of one of A's
    alone: Floats  # A's inputs, encoded as if there were no other site
    both: Floats  # everyone's, encoded together
    case_mix: Floats | None
    encoding: Encoding
    informative: int  # patients of A with another label than its commonest
    notes: tuple[str, ...]

    @property
    def in_a(self) -> Bools:
        return np.asarray(self.site == 0)

    def with_terms(self, rows: Ints, weight: float) -> Floats:
        """Those rows of `both`, and a column for each other site that holds `weight` in that site's rows."""
        return np.hstack([self.both[rows], weight * (self.site[rows, None] == np.arange(1, len(self.names)))])

    def training_rows(self, fold: int) -> Bools:
        """All but this fold's cases of A, and the other sites' rows that would give those away."""
        return np.asarray(~(self.shared & (self.folds == fold)))


def gather_sites(dataset: Dataset, inputs: pd.DataFrame, settings: Settings) -> Sites:
    samples = [_linked(sample, settings) for sample in dataset.samples]
    a, rest = samples[0], pooled(samples[1:], "")
    site = np.repeat(np.arange(len(samples)), [len(sample.y) for sample in samples])
    rows = stack(a, rest, paired=False, ordered=dataset.scale.ordered)
    # Units with a case of A are dealt apart from the rest, so that every fold gets its share of A.
    shared = np.isin(rows.fold_units, rows.fold_units[~rows.in_b])
    folds = assign_folds(rows.fold_units, rows.strata, ~shared, np.random.default_rng(settings.seed))
    place, y = np.argsort(rows.order), np.r_[a.y, rest.y]
    informative = _informative(a, rows.fold_units[place][site == 0])

    encoding = Encoding.of(inputs, text=bool(settings.text))
    if len(y) * (encoding.width + len(samples)) > MOST_CELLS:
        raise InputError(
            f"{count(len(y), 'row')} of {encoding.width:,} inputs are past the limit of {MOST_CELLS:,} cells "
            "for `annoshift pool`. Use a random sample, or fewer columns."
        )
    settings.progress("Encoding the inputs")
    declared = Columns.stack([inputs[list(dataset.case_mix)]]).encode() if dataset.case_mix else None
    return Sites(
        names=tuple(sample.name for sample in samples),
        scale=dataset.scale,
        site=site,
        y=y,
        targets=as_targets(dataset.scale, y),
        groups=rows.groups[place],
        folds=folds[place],
        shared=shared[place],
        alone=encoding.applied(inputs.iloc[: len(a.y)]),
        both=encoding.applied(inputs),
        case_mix=declared.features_of(dataset.case_mix) if declared else None,
        encoding=encoding,
        informative=informative,
        notes=tuple(_notes(a, rows, shared)),
    )


def _linked(sample: Sample, settings: Settings) -> Sample:
    """A paired case is one unit, and the cases that only one side labelled are kept."""
    return replace(sample, copies=sample.ids) if settings.paired and sample.copies is None else sample


def _notes(a: Sample, rows: Stack, shared: Bools) -> Iterator[str]:
    if a.copies is None and (repeats := distinct(rows.patients) - distinct(rows.groups)):
        yield (
            f"Found {count(repeats, 'row' if a.groups is None else 'patient')} with the same inputs as "
            "another. Such repeats share a fold, and count as one case in the intervals."
        )
    if linked := int(np.sum(shared & rows.in_b)):
        yield (
            f"In the other sites, {count(linked, 'row')} had the patient or the inputs of a case of "
            f"{a.name}. Each was left out of training while that case was held out: do so in your tests too."
        )


def _informative(a: Sample, units: Ints) -> int:
    """Refuses an A that is too small to test on."""
    if (patients := distinct(units)) < LEAST_PATIENTS:
        raise InputError(
            f"{a.name} has {count(patients, 'patient')} with inputs of their own, too few to test on. "
            f"`annoshift pool` needs {LEAST_PATIENTS}."
        )
    values, counts = np.unique(a.y, return_counts=True)
    if (others := distinct(units[a.y != values[counts.argmax()]])) < LEAST_OF_OTHER_LABELS:
        raise InputError(
            f"{a.name} has {count(others, 'patient')} with another label than its commonest, too few to "
            f"test on. `annoshift pool` needs {LEAST_OF_OTHER_LABELS}."
        )
    return others
