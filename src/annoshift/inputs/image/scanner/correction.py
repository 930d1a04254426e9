"""Whether a match of two sides' images is a valid correction, and the diagnosis that follows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.evidence import clearest
from annoshift.core.result import Correction, Result
from annoshift.core.scanner import LEAST_PATIENTS, Match, Outcome, Scanner, Stack, View
from annoshift.engine.evidence.gather import Gathered
from annoshift.engine.models.folds import spread_over
from annoshift.engine.verdict.conclude import after_search, conclude, worse_transfer
from annoshift.inputs.image.scanner.colour import colour_descriptors
from annoshift.inputs.image.scanner.descriptors import descriptors, power
from annoshift.inputs.image.scanner.estimate import sample_size
from annoshift.inputs.image.scanner.transforms import apply, grey_squares

Source = Callable[[Ints], Stack]  # one side's uncorrected pictures, by their rows in `HeldOut`
Views = tuple[View, View]

_HOPELESS = 5.0  # SDs between the matched sides' descriptors
_BELOW_CHANCE = 0.45
_VIEWED = 150  # pictures a side
_GAUGED = 500
_EXAMPLES, _RINGS = 3, 40


def worth_trying(match: Match) -> bool:
    """Does the match change anything, and leave the pixels alike enough to be worth embedding?"""
    return any(match.changed) and match.distance_after < _HOPELESS


def judge(
    before: Gathered,
    match: Match,
    after: Gathered | None,
    names: tuple[str, str],
    source: Source,
    *,
    show_images: bool = False,
) -> Result:
    """The diagnosis of images that differ. `after` is the evidence on the matched pictures, if tried."""
    first, repeated = conclude(before, names, "none"), conclude(after, names, "none") if after else None
    found = judge_results(
        first, match, repeated, lambda: after is not None and erases_case_mix(after, match, source)
    )
    assert found.scanner is not None
    as_given, matched = _views(before, match, source, show_images)
    return replace(found, scanner=replace(found.scanner, before=as_given, after=matched))


def judge_results(before: Result, match: Match, after: Result | None, erases: Callable[[], bool]) -> Result:
    """The part of `judge` that needs no pixels. `erases` says whether the match may have erased case mix."""
    uncorrected = after_search(before, "none")
    if after is None:
        outcome: Outcome = "still_differ" if any(match.changed) else "no_difference"
        return replace(uncorrected, scanner=Scanner(match, outcome))
    repeated = replace(after_search(after, "none"), correction=Correction((), images=match.difference))
    lost = worse_transfer(before.evidence) - worse_transfer(after.evidence)
    inputs = after.evidence.inputs
    if inputs is None or inputs.unexplained or repeated.verdict == "nonrecoverable_acquisition":
        outcome = "still_differ"
    elif inputs.auroc.high < _BELOW_CHANCE:
        outcome = "overfitted"
    elif after.evidence.lacking or lost >= before.rules.max_auroc_loss:
        outcome = "signal_lost"
    elif not inputs.equivalent:
        outcome = "still_differ"
    else:
        outcome = "case_mix" if erases() else "corrected"
    scanner = Scanner(match, outcome, inputs, after.evidence.gap, lost)
    if outcome != "corrected":
        return replace(uncorrected, scanner=scanner)
    return replace(
        after_search(before, "found"), annotation=repeated.annotation, harmonised=repeated, scanner=scanner
    )


def _views(before: Gathered, match: Match, source: Source, show_images: bool) -> tuple[Views, Views]:
    """Before the match and after it, from one picture a patient."""
    found = []
    for side, look, tint in zip(
        (before.rows.in_a, before.rows.in_b), (match.a, match.b), match.tints, strict=True
    ):
        rows = np.flatnonzero(side)
        one_each = rows[np.sort(np.unique(before.held_out.groups[rows], return_index=True)[1])]
        pictures = source(spread_over(one_each, _VIEWED))
        found.append([_view(own, show_images=show_images) for own in (pictures, apply(look, pictures, tint))])
    return (found[0][0], found[1][0]), (found[0][1], found[1][1])


def _view(pictures: Stack, *, show_images: bool) -> View:
    """What a side's pictures look like, for the report. They are of different patients."""
    squares = grey_squares(pictures)
    size = squares.shape[1]
    total = np.zeros((size, size))
    for picture in squares:
        total += power(picture.astype(np.float32))
    rings = min(_RINGS, size // 2)
    ring = (np.hypot(*np.indices((size, size))) * rings / size).astype(int).ravel()
    spectrum = (np.bincount(ring, total.ravel()) / np.maximum(np.bincount(ring), 1))[:rings] / len(pictures)
    shown = show_images or len(pictures) >= LEAST_PATIENTS
    mean = np.rint(pictures.mean(axis=0)).astype(np.uint8) if shown else None
    return View(mean, spectrum, pictures[:_EXAMPLES].copy() if show_images else None)


def erases_case_mix(after: Gathered, match: Match, source: Source) -> bool:
    """If sicker patients are brighter, matching brightness makes a sicker B look like A, graded higher.

    The part of the label difference that the match could have turned into a gap must be too small to have
    made the gap, or to have moved it past its interval.
    """
    evidence, rows = after.evidence, after.rows
    in_colour = bool(match.colour_gauges)
    if (
        not evidence.labels.differ
        or evidence.gap is None
        or after.score is None
        or not (match.gauges or in_colour)
    ):
        return False
    sides = [
        spread_over(np.flatnonzero(side), min(sample_size(match.size), _GAUGED))
        for side in (rows.in_a, rows.in_b)
    ]
    gauged = []
    for own, look, tint in zip(sides, (match.a, match.b), match.tints, strict=True):
        pictures = source(own)
        readings = (
            [descriptors(grey_squares(pictures), look) @ np.transpose(match.gauges)] if match.gauges else []
        )
        if in_colour:
            readings.append(
                colour_descriptors(apply(look, pictures, tint)) @ np.transpose(match.colour_gauges)
            )
        gauged.append(np.hstack(readings))
    part = clearest(evidence.parts)
    checks = [(evidence.gap, rows.y, after.score)] if rows.ordered else []
    if part is not None and (part.found or part.withheld or not rows.ordered):
        k = [one.gap for one in evidence.parts].index(part)
        checks.append((part, rows.cuts[k].positive * 1.0, after.score if rows.ordered else after.score[:, k]))
    for gap, y, score in checks:
        columns = [np.column_stack([y[own], score[own], u]) for own, u in zip(sides, gauged, strict=True)]
        doubt = _shown_by_gauges(columns) * abs(y[rows.in_b].mean() - y[rows.in_a].mean())
        plain = gap.model or gap
        if doubt > (plain.high - plain.low) / 2 or (gap.found and doubt >= min(abs(gap.low), abs(gap.high))):
            return True
    return False


def _shown_by_gauges(sides: list[Floats]) -> float:
    """The share of the score's bond with the label that runs through the gauges, within the domains.

    Each side's columns are the label, the score, and the gauges' readings.
    """
    centred = np.vstack([side - side.mean(axis=0) for side in sides])
    y, score, gauges = centred[:, 0], centred[:, 1], centred[:, 2:]
    through = gauges @ np.linalg.lstsq(gauges, score, rcond=None)[0]
    return float(min(abs(through @ y) / max(abs(score @ y), 1e-12), 1))
