"""Evidence to verdict: the flowchart, as code. It never learns where the data came from."""

from dataclasses import dataclass
from typing import Literal

from annoshift.core.evidence import Evidence, Gap, Severity, clearest

Verdict = Literal[
    "no_shift",
    "annotation",
    "prevalence",
    "prevalence_and_annotation",
    "recoverable_acquisition",
    "nonrecoverable_acquisition",
    "acquisition",
    "inconclusive",
]
Status = Literal["detected", "not_detected", "not_identifiable"]
Kind = Literal["higher", "lower", "noisier", "different"]
Search = Literal["found", "none", "not_tried"]  # how the search for a correction ended
Question = Literal[
    "enough",  # enough cases, and a score that ranks them? yes, no
    "unexplained",  # do the inputs differ beyond severity? yes, no, unchecked, patients (as the user vouches)
    "correction",  # is there a valid correction? found, none, not_tried
    "agreement",  # do one domain's labels follow the score less well, or other classes? yes, no
    "alike",  # is the score distributed alike in both? yes, no
    "severity",  # did the case mix move? no, mean, spread
    "gap",  # is there a labelling gap? yes, no
    "shares",  # the label shares: agree, same, other
    "precise",  # is the evidence tight enough to say "no shift"? yes, no
]
Reason = Literal[
    "few_rows",  # too few cases in a class
    "weak_model",  # the score can't rank A's labels
    "inputs_differ",  # beyond what severity explains
    "score_offset",  # severity seems to have moved, yet the label shares haven't
    "labels_or_inputs_noisier",
    "too_wide",  # no gap found, but a sizeable one isn't ruled out
    "shares_unexplained",  # the shares differ, and neither grading nor case mix is shown to be why
    "gap_without_shares",  # severity moved, and the label shares don't bear the gap out: it may be an offset
    "gap_with_spread",  # a gap, but severity's spread moved, or its mean very far, so it can't be trusted
]
Path = tuple[tuple[Question, str], ...]


@dataclass(frozen=True)
class Decision:
    """A verdict, the questions and answers that led to it, and why it says no more."""

    verdict: Verdict
    status: Status
    path: Path
    kind: Kind | None = None
    reason: Reason | None = None


def decide(evidence: Evidence, search: Search = "not_tried") -> Decision:
    """The verdict. After a correction is found, the repeated diagnosis has the last word on annotation."""
    gap, severity = evidence.gap, evidence.severity
    if evidence.lacking or gap is None:
        return _unknown((("enough", "no"),), evidence.lacking or "few_rows")
    path: Path = (("enough", "yes"),)
    if evidence.paired or severity is None:
        return _from_pairs(evidence, gap, path)

    gap = _leading(evidence, gap)
    if evidence.unexplained:
        return _from_bounds(evidence, gap, severity, search, (*path, ("unexplained", "yes")))
    inputs = evidence.inputs
    path += (("unexplained", "unchecked" if inputs is None else "patients" if inputs.unexplained else "no"),)

    if severity.inverted or (severity.noisier and not gap.found):
        path += (("agreement", "yes"),)
        # Noise scatters a class over the others; a swap sends it to one.
        swapped = severity.inverted or 0 < len(evidence.exchanged) == len(dict(evidence.exchanged))
        # Between sites that differ in other ways, an unrecorded cause may flatten a slope, but not turn it.
        differ = evidence.allowance is not None and evidence.allowance.needed
        if not gap.found and (not severity.alike or (differ and not swapped)):
            return _unknown((*path, ("alike", "no")), "labels_or_inputs_noisier")
        kind: Kind = "different" if swapped else "noisier"
        return Decision("annotation", "detected", (*path, ("alike", "yes")), kind)
    return _from_table(evidence, gap, severity, search, (*path, ("agreement", "no")))


_ACQUISITION: dict[Search, Verdict] = {
    "found": "recoverable_acquisition",
    "none": "nonrecoverable_acquisition",
    "not_tried": "acquisition",
}


def _from_bounds(evidence: Evidence, gap: Gap, severity: Severity, search: Search, path: Path) -> Decision:
    """The inputs differ beyond severity. The bounds allow for that, and may settle the grading even so."""
    verdict, path = _ACQUISITION[search], (*path, ("correction", search))
    if search != "found":
        path += (("gap", "yes" if gap.found else "no"),)
    if gap.found:
        return Decision(verdict, "detected", path, _kind(evidence, gap), "inputs_differ")
    settled = gap.narrow and not (severity.inverted or (evidence.allowance and evidence.allowance.blind))
    return Decision(verdict, "not_detected" if settled else "not_identifiable", path, reason="inputs_differ")


def _from_table(evidence: Evidence, gap: Gap, severity: Severity, search: Search, path: Path) -> Decision:
    other_range = severity.spread_moved or (severity.apart and gap.shares == "agree")
    other_patients = severity.mean_moved or (evidence.inputs is not None and evidence.inputs.unexplained)
    moved = "spread" if other_range else "mean" if other_patients else "no"
    # Where nothing moved, a gap that the label shares don't bear out is most likely chance.
    seen = gap.found or (gap.withheld and (other_range or severity.mean_moved))
    path += (("severity", moved), ("gap", "yes" if seen else "no"))
    if not seen:
        if moved != "no":
            return Decision("prevalence", "not_detected", path)
        return _nothing_found(gap, path, shares_differ=evidence.labels.differ)
    if moved == "no":
        return Decision("annotation", "detected", path, _kind(evidence, gap))
    if moved == "spread":
        return _unknown(path, "gap_with_spread")
    if gap.found:
        kind = _kind(evidence, gap)
        return Decision("prevalence_and_annotation", "detected", (*path, ("shares", "agree")), kind)
    if gap.shares == "same":
        return Decision(
            _ACQUISITION[search], "not_identifiable", (*path, ("shares", "same")), None, "score_offset"
        )
    return _unknown((*path, ("shares", "other")), "gap_without_shares")


def _from_pairs(evidence: Evidence, total: Gap, path: Path) -> Decision:
    """The same cases have the same severity, so any difference in their labels is grading."""
    gap, severity = _leading(evidence, total), evidence.severity
    if evidence.paired and evidence.paired.opposed:
        return Decision("annotation", "detected", (*path, ("agreement", "yes")), "different")
    if gap.found:
        return Decision("annotation", "detected", (*path, ("gap", "yes")), _kind(evidence, gap))
    moved = severity is not None and (severity.mean_moved or severity.spread_moved)
    if moved or evidence.unexplained:
        path += (("unexplained", "yes"), ("correction", "not_tried"))
        return Decision("acquisition", "not_detected", path, reason="inputs_differ")
    if severity and severity.noisier and severity.alike:
        return Decision("annotation", "detected", (*path, ("agreement", "yes"), ("alike", "yes")), "noisier")
    return _nothing_found(gap, (*path, ("gap", "no")), shares_differ=False)


def _nothing_found(gap: Gap, path: Path, *, shares_differ: bool) -> Decision:
    if gap.narrow and not shares_differ:
        return Decision("no_shift", "not_detected", (*path, ("precise", "yes")))
    reason: Reason = "shares_unexplained" if shares_differ else "too_wide"
    return Decision("inconclusive", "not_detected", (*path, ("precise", "no")), reason=reason)


def _leading(evidence: Evidence, total: Gap) -> Gap:
    """The gap to go by: the total, unless a single boundary shows what it doesn't."""
    part = clearest(evidence.parts)
    if total.found or part is None or not (part.found or part.withheld):
        return total
    # Where the score has moved, an offset must be ruled out, and only the total's shares can do that.
    moved = evidence.severity is not None and evidence.severity.mean_moved
    if part.found:
        return total if total.withheld and moved else part
    return part if moved and not total.withheld else total


def _kind(evidence: Evidence, gap: Gap) -> Kind:
    directions = {part.gap.found for part in evidence.parts if part.gap and part.gap.found}
    unordered = evidence.labels.difference is None
    inverted = evidence.paired is None and evidence.severity is not None and evidence.severity.inverted
    return "different" if unordered or inverted or len(directions) > 1 or gap.found is None else gap.found


def _unknown(path: Path, reason: Reason) -> Decision:
    return Decision("inconclusive", "not_identifiable", path, reason=reason)
