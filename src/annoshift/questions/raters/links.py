"""Teams that share no case, set against each other by their inputs, as sites are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Dataset, Notes, Sample
from annoshift.core.evidence import Gap
from annoshift.core.settings import Settings
from annoshift.engine.fitter import Task
from annoshift.inputs.load import load
from annoshift.questions.diagnose.pair import compare
from annoshift.questions.diagnose.rest import Rest, compare_each
from annoshift.questions.raters.measures import Measures
from annoshift.questions.raters.records import Ratings
from annoshift.read import limits
from annoshift.read.one_table import part, places, without
from annoshift.read.sources import Source
from annoshift.util.errors import InputError


@dataclass(frozen=True, eq=False)
class Linked:
    """A team against the reference's team, or against the other teams pooled."""

    rows: Ints  # the ratings that stood for it
    gaps: Mapping[str | None, Gap | None]  # by boundary or class, and in all under None
    noisier: bool = False
    expected: Floats | None = None  # for each of `rows`, what the other side's model predicts


def link(
    source: Source,
    ratings: Ratings,
    teams: Mapping[str, Ints],
    settings: Settings,
    measures: Measures,
    notes: Notes,
) -> list[Linked]:
    """`teams` has each one's ratings, one for a case. With a reference, its team comes first."""
    dataset = _loaded(source, ratings, teams, settings)
    notes.extend(dataset.notes)
    rows = [own[places(sample)] for own, sample in zip(teams.values(), dataset.samples, strict=True)]
    samples = [replace(sample, y=ratings.y[own]) for own, sample in zip(rows, dataset.samples, strict=True)]
    rest = None if settings.reference else Rest(samples, settings.seed)
    task = Task(ratings.scale, dataset.case_mix, replace(settings, rules=measures.rules))
    found = compare_each(_compared, samples, rest, task, "Linking raters by their inputs")
    if rest is None:
        found.insert(0, Linked(rows[0], {own.name: own.gap(0, 0, 0, 0) for own in measures.each}))
    return [replace(one, rows=own) for one, own in zip(found, rows, strict=True)]


def _loaded(source: Source, ratings: Ratings, teams: Mapping[str, Ints], settings: Settings) -> Dataset:
    if len(teams) > limits.MAX_DOMAINS:
        raise InputError(
            f"{len(teams):,} raters or teams share no case with the others, and the limit for linking them "
            f"by their inputs is {limits.MAX_DOMAINS}. Check --id, or keep those with the most ratings."
        )
    if settings.score and not ratings.scale.ordered:
        raise InputError("One score can't rank unordered classes. Pick one class with --positive.")
    # The labels have been read. Moved by pi, they pass through without being taken for a code for missing.
    parts = {name: part(source, ratings.rows[own], ratings.y[own] + math.pi) for name, own in teams.items()}
    plain = replace(
        without(source, settings, [settings.label] if settings.label else []),
        label=None,
        reference=None,
        cut=None,
        positive=None,
        order=None,
        label_kind="continuous",
    )
    return load(parts, None, plain)


def _compared(task: Task, pair: tuple[Sample, Sample]) -> Linked:
    result = compare(*pair, task)
    final = result.final
    gaps: dict[str | None, Gap | None] = {own.name: own.gap for own in final.evidence.parts}
    gaps[None] = final.evidence.gap
    severity, fitted, expected = final.evidence.severity, final.fitted, None
    noisier = result.annotation.kind == "noisier" and severity is not None and severity.noisier == "b"
    if fitted and fitted.held_out.by_a is not None and not final.evidence.lacking:
        expected = fitted.held_out.by_a[np.argsort(fitted.order)][len(pair[0].y) :]
    return Linked(np.arange(0), gaps, noisier, expected)
