"""The tables of a comparison of outlines."""

from __future__ import annotations

import math

from annoshift.labels.outlines import SURFACE_DISTANCE
from annoshift.questions.outlines.prose import Wording, amount, reading
from annoshift.questions.outlines.records import Missed
from annoshift.report.model import Table
from annoshift.report.terms import joined, percent


def listed(words: Wording, most: int) -> list[str]:
    """At most so many domains or raters, among them those with a gap, in their own order."""
    flagged, everyone = words.result.flagged, list(words.result.drawn)
    kept = sorted(everyone, key=lambda name: name not in flagged)[:most]
    return [name for name in everyone if name in kept]


def gaps(words: Wording, most: int) -> Table:
    result, many = words.result, len(words.compared) > 1
    shown, topics = (
        listed(words, most),
        {"found": "Cases outlined", "count": "Lesions", "size": words.extent.title()},
    )
    findings = [own for own in result.findings if own.name in shown]
    if many:
        by_name = {name: [own for own in findings if own.name == name] for name in shown}
        head = (words.noun.title(), *(topics[own.gap] for own in max(by_name.values(), key=len)))
        rows = [
            (words.name(name), *(f"{amount(one)}: {reading(one)}".removeprefix("-: ") for one in own))
            for name, own in by_name.items()
            if own
        ]
    else:
        head, rows = (
            ("", "Gap", "Finding"),
            [(topics[own.gap], amount(own), reading(own)) for own in findings],
        )
    note = joined(
        f"Alike means within {result.tolerance:.0%}"
        + (
            " of what is usually drawn."
            if words.standard != "the panel"
            else ", or within the panel's spread."
        ),
        "No case has more than one lesion, so their count says no more." * result.single_lesions,
        f"The JSON has {len(result.drawn) - len(shown):,} more." * (len(result.drawn) > len(shown)),
    )
    return Table(f"{'Gaps' if many else words.who} against {words.standard}", head, rows, note)


def drawn(words: Wording, most: int) -> Table:
    result = words.result
    agree = any(own.dice is not None for own in result.drawn.values())
    head = (words.noun.title(), "Cases", "Outlined", "Lesions a case", f"Median {words.extent}")
    rows: list[tuple[str, ...]] = []
    for name in listed(words, most):
        own = result.drawn[name]
        row = (
            words.name(name),
            f"{own.cases:,}",
            percent(own.found),
            f"{own.count:.2f}",
            _number(own.size, result.unit),
        )
        dice = "-" if own.dice is None else f"{own.dice:.2f}"
        rows.append((*row, dice, _number(own.distance, result.length_unit)) if agree else row)
    note = joined(
        "These follow each one's own cases too, so they are no gap."
        * (not result.shared or result.of_raters),
        f"Dice is the mean, and the distance the median {SURFACE_DISTANCE}, against {_others(words)}."
        * agree,
    )
    return Table("What was drawn", head + ("Dice", "Distance") * agree, rows, note)


def misses(words: Wording, most: int) -> Table | None:
    """Left out where nobody missed anything."""
    result = words.result
    each = {name: result.drawn[name].misses for name in listed(words, most)}
    if not any(band.missed for own in each.values() for band in own):
        return None
    head = (words.noun.title(), *(_band(own, result.length_unit) for own in next(iter(each.values()))))
    rows = [(words.name(name), *map(_missed, own)) for name, own in each.items()]
    note = (
        f"Of the lesions outlined by {_others(words)}, those that each left out. A lesion's width is that of "
        f"a {'ball' if result.volumes else 'disc'} of its size."
    )
    return Table("Misses by size", head, rows, note)


def model(words: Wording, most: int) -> Table | None:
    rows: list[tuple[str, ...]] = [
        (
            words.name(name),
            "{:,} and {:,}".format(*own.windows),
            f"{own.told_apart:.2f}",
            f"{own.carried:.0%}",
        )
        for name, own in list(words.result.checks.items())[:most]
    ]
    note = (
        "Told apart is the AUROC with which the images around the lesions show their site: 0.5 is alike. "
        "Carries over is how well a model of one site's outlines does on the other's, against theirs."
    )
    head = (words.noun.title(), "Outlines used", "Told apart", "Carries over")
    return Table("Checks of the model of size", head, rows, note) if rows else None


def _others(words: Wording) -> str:
    if not words.result.shared:
        return "the second reader"
    if len(words.result.drawn) == 2:
        return "the other"
    return (
        "the co-raters" if words.standard == "the average rater" else f"{words.standard} (for them, the rest)"
    )


def _number(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    return (
        f"{value:,.0f} {unit}"
        if value >= 100
        else f"{value:.2g} {unit}"
        if value < 10
        else f"{value:.0f} {unit}"
    )


def _band(band: Missed, unit: str) -> str:
    if math.isinf(band.up_to):
        return f"Over {band.over:g} {unit}" if band.over else "Any size"
    return f"{band.over:g} to {band.up_to:g}" if band.over else f"Up to {band.up_to:g} {unit}"


def _missed(band: Missed) -> str:
    return f"{percent(band.missed / band.lesions)} of {band.lesions:,}" if band.lesions else "-"
