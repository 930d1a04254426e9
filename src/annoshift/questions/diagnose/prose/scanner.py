"""The scanners' difference and its correction, and the gap that stays conditional, as text and as data."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from annoshift.core.evidence import Modelled
from annoshift.core.result import Result
from annoshift.core.scanner import Scanner
from annoshift.questions.diagnose.prose.scanner_words import describe, findings
from annoshift.questions.diagnose.prose.tables import AUROC
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.model import Table
from annoshift.report.terms import fixed, with_interval

_FAILURES = {
    "no_difference": "not in what can be matched: blur, noise, resolution, grey levels or colour",
    "still_differ": "matching blur, noise, resolution, grey levels and colour isn't shown to remove that",
    "overfitted": "the closest match fits these very images, and not their scanners",
    "signal_lost": "matching them loses too much of what shows severity",
    "case_mix": "what differs also shows severity, so matching it could erase a difference in case mix",
}


def difference(result: Result) -> str:
    """The headline's second half where images were corrected, and else nothing."""
    found = result.scanner
    return describe(found.match.difference, Terms(result).b) if found and found.outcome == "corrected" else ""


def after(result: Result) -> str:
    """The words that lead on to the repeated diagnosis's verdict."""
    inputs = result.scanner and result.scanner.inputs
    if not inputs:
        return "After that,"
    alike = "look alike" if inputs.accuracy.low <= 0.55 else "differ no more than case mix explains"
    return f"After matching that, the images {alike}, and the rest is"


def failure(result: Result) -> str:
    """Why images that differ weren't corrected, if that was tried."""
    found, inputs = result.scanner, result.evidence.inputs
    if found is None or found.outcome == "corrected" or not (inputs and inputs.unexplained):
        return ""
    link = "but" if found.outcome == "no_difference" else "and"
    return f"The images differ, {link} {_FAILURES[found.outcome]}."


def conditional_gap(result: Result) -> Modelled | None:
    """The gap that would hold if the measuring didn't matter, where that is why it is not identifiable."""
    found = result.annotation
    hidden = found.status == "not_identifiable" and found.basis == "model" and result.harmonised is None
    gap = result.evidence.gap
    return gap.model if gap and hidden and result.reason in ("inputs_differ", "score_offset") else None


def conditional(result: Result) -> str:
    if (gap := conditional_gap(result)) is None or not _worth_showing(result):
        return ""
    terms = Terms(result)
    return (
        "Only if the scanners didn't matter, which isn't shown, would the labelling gap in "
        f"{terms.measure} be {terms.span(gap.low, gap.high)}."
    )


def _worth_showing(result: Result) -> bool:
    """Only where images have no invariant score: between real sites, this interval often misses."""
    if (allowance := result.evidence.allowance) and allowance.offset:
        return False
    return bool(result.scanner or (result.fitted and result.fitted.a.pictures is not None))


def _matched_gap(result: Result) -> Modelled | None:
    """The same after the closest match. Of unordered classes, it may be another class's."""
    gap = result.scanner and result.scanner.gap
    return gap.model if gap and result.scale.ordered else None


def conditional_table(result: Result) -> Table | None:
    if (gap := conditional_gap(result)) is None or not _worth_showing(result):
        return None
    terms = Terms(result)
    rows: list[tuple[str, ...]] = [(f"Gap in {terms.measure}", terms.span(gap.low, gap.high))]
    if matched := _matched_gap(result):
        rows.append(("The same, after the closest match", terms.span(matched.low, matched.high)))
    note = (
        f"This is no finding. It holds only if a case would look as severe measured at {terms.b} as at "
        f"{terms.a}, and the bounds don't assume that. To settle it, have the graders of {terms.a} label a "
        f"random sample of the cases of {terms.b}, or measure some cases at both."
    )
    return Table("Conditional: if the scanners didn't matter", (), rows, note)


def table(result: Result) -> Table | None:
    """The estimates, and the checks on the correction."""
    if (found := result.scanner) is None:
        return None
    terms, size = Terms(result), found.match.size
    rows: list[tuple[str, ...]] = [
        (name.capitalize(), words) for name, words in findings(found.match.difference).items()
    ]
    distances = (fixed(x, 1) for x in (found.match.distance_before, found.match.distance_after))
    rows.append(("Spectra and histograms", "{} SD apart before, and {} after".format(*distances)))
    if found.inputs and result.evidence.inputs and found.auroc_lost is not None:
        before, now = fixed(result.evidence.inputs.auroc.value, 2), with_interval(found.inputs.auroc)
        rows.append(("Domain classifier: AUROC", f"{before} before, and {now} after"))
        rows.append(("Change in the worse transfer AUROC", fixed(-found.auroc_lost, 2, signed=True)))
    note = f"Estimated from the pixels alone, at {size} × {size} and with levels from 0 to 255. "
    if found.inputs:
        note += "The domain classifier guesses each image's domain, and transfer is one domain's model on "
        note += f"the other's labels. {AUROC} "
    if found.outcome == "corrected":
        note += f"Before the diagnosis was repeated, {_changed(found, terms)}."
        return Table(f"Scanners: {terms.b} against {terms.a}", (), rows, note)
    note += "This was no valid correction, so these sizes may stand in for a difference of another kind."
    return Table(f"Scanners: the closest match of {terms.b} and {terms.a}", (), rows, note)


def _changed(found: Scanner, terms: Terms) -> str:
    if not all(found.match.changed):
        changed, other = (terms.a, terms.b) if found.match.changed[0] else (terms.b, terms.a)
        return f"the images of {changed} were given the look of {other}"
    return "each side's images were changed to meet the other's"


def to_dict(result: Result) -> dict[str, Any]:
    """The keys `scanner` and `conditional` of a diagnosis."""
    found, gap, matched = result.scanner, conditional_gap(result), _matched_gap(result)
    return {
        "scanner": found
        and {
            "outcome": found.outcome,
            "difference": asdict(found.match.difference),
            "image_size": found.match.size,
            "changed": [side for side, changed in zip("ab", found.match.changed, strict=True) if changed],
            "auroc_after": found.inputs and found.inputs.auroc.value,
            "transfer_auroc_lost": found.auroc_lost,
        },
        "conditional": gap
        and {
            "assumes": "acquisition_does_not_matter",
            "low": gap.low,
            "high": gap.high,
            "after_closest_match": matched and {"low": matched.low, "high": matched.high},
        },
    }
