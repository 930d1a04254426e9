"""Evidence to verdict, with or without re-reads: the flowchart, as code. It never sees the data."""

from dataclasses import dataclass, replace

from annoshift.core.evidence import Evidence, Gap, Severity, clearest
from annoshift.core.result import Reread
from annoshift.core.verdicts import Kind, Outcome, Path, Reason, Search, Status, Verdict

_HARDLY_ANY = 0.05  # graders who are shown to disagree on a smaller share aren't noisy
_INPUTS_ALIKE = 0.55  # a domain classifier that may be this poor shows no difference


@dataclass(frozen=True)
class Decision:
    """A verdict, the questions and answers that led to it, and why it says no more."""

    verdict: Verdict
    status: Status
    path: Path
    kind: Kind | None = None
    reason: Reason | None = None
    outcome: Outcome | None = None  # set where re-reads have the last word on grading


def decide(evidence: Evidence, search: Search = "not_tried", reread: Reread | None = None) -> Decision:
    """The verdict. After a correction is found, the repeated diagnosis has the last word on annotation."""
    before = _from_evidence(evidence, search)
    if evidence.in_subgroups and before.kind in (None, "noisier"):
        before = _within_subgroups(before)
    if reread is None or reread.direct is None:
        return before
    kind = _kind_of_rereads(before, reread)
    if kind is None and _stands(before, reread):
        return before
    verdict, reason = _with_rereads(before, evidence, reread, kind is not None)
    after = Decision(verdict, "detected" if kind else "not_detected", before.path, kind, reason)
    return replace(after, outcome=_outcome(before, after, reread))


def _within_subgroups(whole: Decision) -> Decision:
    """Gaps that cancel in the whole, or are thinned by it, are a difference in grading even so."""
    if "acquisition" in whole.verdict:
        return replace(whole, status="detected", kind="different")
    verdict: Verdict = "prevalence_and_annotation" if whole.verdict == "prevalence" else "annotation"
    return Decision(verdict, "detected", whole.path, "different")


def _from_evidence(evidence: Evidence, search: Search) -> Decision:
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


def _kind_of_rereads(before: Decision, reread: Reread) -> Kind | None:
    """How the graders differ, if the re-reads show that they do."""
    ways = {own.found for own in (reread.direct, *(part.gap for part in reread.parts)) if own and own.found}
    if reread.opposed or reread.exchanged or len(ways) > 1 or (ways and reread.case_mix is None):
        return "different"
    if not ways:
        return "different" if reread.in_subgroups else None
    return "noisier" if before.kind == "noisier" else ways.pop()


def _hardly_disagree(reread: Reread) -> bool:
    return reread.disagreement is not None and reread.disagreement.high < _HARDLY_ANY


def _stands(before: Decision, reread: Reread) -> bool:
    """Where re-reads find no gap, what the model suggests stands only while they lean its way."""
    if before.status != "detected":
        return before.verdict == "no_shift" and not (reread.narrow or reread.conflict)
    if ("agreement", "yes") in before.path:
        ours, theirs = reread.control_disagreement, reread.disagreement
        return not (_hardly_disagree(reread) or (ours and theirs and ours.low < theirs.value < ours.high))
    return not (reread.conflict or reread.leans_away)


def _with_rereads(
    before: Decision, evidence: Evidence, reread: Reread, gap: bool
) -> tuple[Verdict, Reason | None]:
    """The re-reads settle the grading. What is left of the difference is case mix, or the inputs."""
    severity, labels_differ = evidence.severity, evidence.labels.differ
    unchanged, mean_moved = (before.verdict, before.reason), severity is not None and severity.mean_moved
    if before.reason == "inputs_differ" or (before.reason == "score_offset" and (reread.conflict or not gap)):
        return unchanged
    if evidence.unexplained:
        return "acquisition", "inputs_differ"
    if gap:
        moved = mean_moved or before.verdict in ("prevalence", "prevalence_and_annotation")
        both = reread.mix_differs or (moved and not reread.conflict)
        return "prevalence_and_annotation" if both else "annotation", None
    if before.verdict == "no_shift" and reread.narrow:
        return unchanged
    if reread.mix_differs or before.verdict == "prevalence":
        return "prevalence", None
    if before.reason == "labels_or_inputs_noisier":
        blamed = _hardly_disagree(reread) and not evidence.same_instruments
        return ("acquisition", "inputs_differ") if blamed else unchanged
    if mean_moved and reread.conflict and not labels_differ and not evidence.same_instruments:
        return "acquisition", "score_offset"
    moved = mean_moved or (severity is not None and severity.spread_moved)
    alike = not moved and (evidence.inputs is None or evidence.inputs.accuracy.low <= _INPUTS_ALIKE)
    if alike and reread.narrow and not labels_differ:
        return "no_shift", None
    return "inconclusive", before.reason or ("shares_unexplained" if labels_differ else "too_wide")


def _outcome(before: Decision, after: Decision, reread: Reread) -> Outcome:
    telling = after.status == "detected" or reread.narrow or reread.conflict
    if before.status == "not_identifiable":
        return "resolved" if telling or after.verdict != before.verdict else "open"
    if before.verdict == "inconclusive":
        return "open" if after.verdict == "inconclusive" else "resolved"
    if not telling:
        return "open"
    if after.verdict != before.verdict or {before.kind, after.kind} == {"higher", "lower"}:
        return "overturned"
    return "confirmed"
