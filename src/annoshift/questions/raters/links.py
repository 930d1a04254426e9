"""Teams that share no case, set against each other by their inputs, as sites are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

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
        by=None,
        blank=None,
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


def as_array(gap: Gap) -> Floats:
    """The estimates for all cases and for the rater's own, and the bounds: what `Measure.gap` takes."""
    return np.array([gap.forward, gap.reverse, gap.low, gap.high])


def on_all_cases(gaps: list[Gap], labels: list[Floats]) -> Floats:
    """Models' gaps on each team's own cases and `labels`, as arrays whose bounds span them on all cases too.

    A gap is standardised as a constant difference of logits, with the labels scaled to run from 0 to 1.
    """
    everyone, cases = np.concatenate(labels), np.array(list(map(len, labels)))
    least, span, edge = everyone.min(), max(np.ptp(everyone), 1e-12), 0.5 / cases[:, None]
    forward, reverse, low, high = np.array(list(map(as_array, gaps))).T
    local = np.column_stack([np.clip((forward + reverse) / 2, low, high), low, high])
    theirs = (np.array([[own.mean()] for own in labels]) - least) / span
    standard = np.clip(theirs - local / span, edge, 1 - edge)
    overall = np.average(standard[:, 0], weights=cases)
    on_all = span * (
        expit(logit(overall) + logit(np.clip(theirs, edge, 1 - edge)) - logit(standard)) - overall
    )
    return np.column_stack(
        [local[:, 0], local[:, 0], np.minimum(on_all[:, 1], low), np.maximum(on_all[:, 2], high)]
    )


def against_average(gaps: Floats, cases: Floats, raters: Floats) -> Floats:
    """Each team's gap against the average rater, from those against the other teams pooled.

    `gaps` has a row for each team, as in `as_array`. A pool weighs teams by their `cases`, and the average
    rater by their `raters`, so a little of the other teams' gaps makes up the difference.
    """
    pooled, average = cases / cases.sum(), raters / raters.sum()
    others = (np.outer((1 - average) / (1 - pooled), pooled) - average) * (1 - pooled)
    np.fill_diagonal(others, 0)
    margin = np.sqrt(others**2 @ ((gaps[:, 3] - gaps[:, 2]) / 2) ** 2)
    centres = np.column_stack([gaps[:, :2], *[gaps[:, 2:].mean(axis=1)] * 2])
    return np.asarray((1 - average)[:, None] * gaps + others @ centres + np.outer(margin, [0, 0, -1, 1]))
