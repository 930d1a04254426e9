"""Several sites' summaries: checked against each other, named, and each compared with the first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from annoshift.core.result import ManyResults, Result
from annoshift.core.rules import bonferroni
from annoshift.core.settings import Settings
from annoshift.questions.diagnose.many import with_scatter
from annoshift.questions.diagnose.results import Comparisons, Diagnosis
from annoshift.questions.exchange import files, prose
from annoshift.questions.exchange.compare import Comparison
from annoshift.questions.exchange.labels import scale_of
from annoshift.questions.exchange.measured import settled
from annoshift.questions.exchange.records import Model, SiteSummary
from annoshift.questions.keywords import check_tolerance
from annoshift.read import limits
from annoshift.util.errors import InputError
from annoshift.util.words import listing, name_key, printable, quote, tidy


@dataclass(frozen=True)
class Given:
    origin: str  # what messages call it
    summary: SiteSummary
    path: Path | None


def diagnosed(given: Sequence[Given], settings: Settings) -> Diagnosis | Comparisons:
    first, model = _first(given)
    check_tolerance(scale_of(model.label), settings)
    names = _names(given, first, settings)
    reference, rules = names[given.index(first)], bonferroni(settings.rules, len(given) - 1)
    case_mix = _case_mix(model, settings)
    others = {name: own for name, own in zip(names, given, strict=True) if own is not first}
    comparisons, results = {}, {}
    for name, other in others.items():
        with _sound(first, other):
            comparisons[name] = Comparison(first.summary, other.summary, rules, settings.declared)
            results[name] = _finite(comparisons[name].result((reference, name), case_mix))
    many = with_scatter(ManyResults(reference, results))
    for name, other in others.items():
        result, a, b = many.comparisons[name], first.summary.rereads, other.summary.rereads
        with _sound(first, other):
            result = _finite(settled(result, comparisons[name], a, b)) if a and b else result
        notes = prose.of_pair(first.summary, other.summary, model, reference, name)
        results[name] = replace(result, warnings=tuple(notes), summarised=True)
    if len(others) == 1:
        return Diagnosis._of(*results.values())
    return Comparisons._of(replace(many, comparisons=results))


def _first(given: Sequence[Given]) -> tuple[Given, Model]:
    """The summary with the model, once every other is known to answer it."""
    if not 2 <= len(given) <= limits.MAX_DOMAINS:
        raise InputError(
            f"Give the first site's summary and each answer to it: 2 to {limits.MAX_DOMAINS} files. Another "
            "site answers with `annoshift summarise --against`."
        )
    seen: dict[str, Given] = {}
    for own in given:
        if (same := seen.setdefault(own.summary.site, own)) is not own:
            raise InputError(f"{same.origin} and {own.origin} are of the same site. Give each site once.")
    firsts = [own for own in given if own.summary.model]
    if not firsts:
        raise InputError("These are all answers. Also give the first site's summary, which they answer.")
    if len(firsts) > 1:
        raise InputError(
            f"{firsts[0].origin} and {firsts[1].origin} each have a model of their own. Choose one site to "
            "go first, and have the others answer it, with `annoshift summarise --against`."
        )
    first, model = firsts[0], firsts[0].summary.model
    assert model is not None
    for own in (own for own in given if own is not first):
        if own.summary.answers != model.digest():
            raise InputError(
                f"{own.origin} answers another summary than {first.origin}. Give the one that it answers, or "
                "have that site answer this one."
            )
        try:
            own.summary.check_against(model)
        except ValueError as error:
            raise files.damaged(own.origin, str(error)) from None
    return first, model


def _names(given: Sequence[Given], first: Given, settings: Settings) -> list[str]:
    """The user's; or else each site's own, its file's, that file's folder's or a letter."""
    if settings.names:
        names = list(map(tidy, settings.names))
        if len(names) != len(given) or len(set(names)) < len(names):
            raise InputError(
                f"--names gives {listing(names)} for {len(given)} sites. Give each its own name."
            )
        return names
    order = [first, *(own for own in given if own is not first)]
    letters = [chr(ord("A") + k) if (k := order.index(own)) < 26 else f"site {k + 1}" for own in given]
    for part in (lambda path: path.stem, lambda path: path.absolute().parent.name):
        each = zip(given, letters, strict=True)
        names = [
            tidy(own.summary.name or (printable(part(own.path)) if own.path else "")) or k for own, k in each
        ]
        if len(set(names)) == len(names):
            return names
    return letters


def _case_mix(model: Model, settings: Settings) -> set[str]:
    known = {name_key(own.name): own.name for own in model.columns}
    if lacking := [name for name in settings.case_mix if name_key(name) not in known]:
        raise InputError(
            f"The summaries have no column {quote(lacking[0])} (--case-mix). Theirs are "
            f"{listing(known.values(), 20)}."
        )
    return {known[name_key(name)] for name in settings.case_mix} | {
        own.name for own in model.columns if own.case_mix
    }


@contextmanager
def _sound(first: Given, other: Given) -> Iterator[None]:
    """Numbers that each lie within their limits may still be impossible together."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (ArithmeticError, ValueError):
        raise files.damaged(f"{first.origin} or {other.origin}", "no data give such numbers") from None


def _finite(result: Result) -> Result:
    if result.bounds and not (math.isfinite(sum(result.bounds)) and result.bounds.low <= result.bounds.high):
        raise ArithmeticError
    return result
