"""A diagnosis and second opinions, to the diagnosis that stands after them."""

import math
from dataclasses import replace

from annoshift.core.domain import Floats
from annoshift.core.evidence import Gap, Part, clearest
from annoshift.core.result import Annotation, Diagnosis, Outcome, Reread
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread import estimates
from annoshift.stats.stratified import Weighted
from annoshift.verdict.tree import Kind, Reason, Verdict

_HARDLY_ANY = 0.05  # graders who are shown to disagree on a smaller share aren't noisy
_INPUTS_ALIKE = 0.55  # a domain classifier that may be this poor shows no difference
_BY_CASE_MIX = ("prevalence", "prevalence_and_annotation")


def settle(result: Diagnosis, cases: Cases, reads: Weighted, labels: Floats, *, weighted: bool) -> Diagnosis:
    if result.harmonised:
        repeated = settle(result.harmonised, cases, reads, labels, weighted=weighted)
        return replace(result, harmonised=repeated, annotation=repeated.annotation, reread=repeated.reread)
    reread = Reread(
        outcome="open",
        cases=len(reads.rows),
        patients=reads.patients,
        weighted=weighted,
        verdict_before=result.verdict,
        before=result.annotation,
        rows=reads.rows,
        labels=labels,
    )
    if not cases.rows.enough(reads.patients):
        return replace(result, reread=reread)
    total, parts = estimates.measure(cases, reads, labels)
    exchanged = [] if total else list(estimates.exchanges(cases, reads, labels))
    mix, mix_differs = estimates.case_mix(cases, total, parts)
    reread = replace(
        reread,
        direct=total or clearest(parts),
        parts=parts,
        disagreement=estimates.disagreement(cases, reads, labels),
        case_mix=mix,
        mix_differs=mix_differs,
        opposed=any(swapped for *_, swapped in exchanged)
        or (total is not None and estimates.opposed(cases, reads, cases.y[reads.rows], labels)),
        conflict=_conflict(result, total, parts),
    )
    annotation = _annotation(result.annotation, reread, tuple((a, b) for a, b, _ in exchanged))
    if annotation.status != "detected" and _stands(result, reread):
        return replace(result, reread=reread)
    verdict, reason = (_with_gap if annotation.status == "detected" else _without_gap)(result, reread)
    settled = replace(result, verdict=verdict, reason=reason, annotation=annotation)
    return replace(settled, reread=replace(reread, outcome=_outcome(result, settled, reread)))


def _annotation(before: Annotation, reread: Reread, exchanged: tuple[tuple[str, str], ...]) -> Annotation:
    gap = reread.direct
    assert gap is not None
    ways = {own.found for own in (gap, *(part.gap for part in reread.parts)) if own and own.found}
    kind: Kind | None = None
    if reread.opposed or exchanged or len(ways) > 1 or (ways and reread.case_mix is None):
        kind = "different"
    elif ways:
        kind = "noisier" if before.kind == "noisier" else ways.pop()
    return Annotation(
        "detected" if kind else "not_detected",
        kind,
        gap.low,
        gap.high,
        before.unit,
        "reread",
        reread.parts,
        exchanged,
    )


def _conflict(result: Diagnosis, total: Gap | None, parts: tuple[Part, ...]) -> bool:
    """Whether the gap that the verdict went by and the re-reads' differ by more than both their errors."""
    model, direct, leading = result.evidence.gap, total, clearest(result.evidence.parts)
    if (
        leading
        and model
        and (total is None or ((leading.found or leading.withheld) and not (model.found or model.withheld)))
    ):
        model, direct = leading, parts[[part.gap for part in result.evidence.parts].index(leading)].gap
    if model is None or direct is None or result.evidence.lacking:
        return False
    (least, most), value = sorted((model.forward, model.reverse)), direct.forward
    plain = model.model or model  # the allowance is a guess at just such a difference, so it is left out
    above = least - value > math.hypot(direct.high - value, least - plain.low)
    return above or value - most > math.hypot(value - direct.low, plain.high - most)


def _agree(reread: Reread) -> bool:
    return reread.disagreement is not None and reread.disagreement.high < _HARDLY_ANY


def _stands(result: Diagnosis, reread: Reread) -> bool:
    """Re-reads that find no gap overturn only a finding that they rule out."""
    if result.annotation.status != "detected":
        return result.verdict == "no_shift" and not reread.narrow
    return not (_agree(reread) if ("agreement", "yes") in result.path else reread.conflict)


def _by_inputs(result: Diagnosis) -> tuple[Verdict, Reason] | None:
    """Inputs that differ beyond severity still do so, whatever the graders say."""
    if result.reason == "inputs_differ":
        return result.verdict, "inputs_differ"
    return ("acquisition", "inputs_differ") if result.evidence.unexplained else None


def _with_gap(result: Diagnosis, reread: Reread) -> tuple[Verdict, Reason | None]:
    if measuring := _by_inputs(result):
        return measuring
    if result.reason == "score_offset" and reread.conflict:
        return result.verdict, result.reason
    severity = result.evidence.severity
    moved = result.verdict in _BY_CASE_MIX or (severity is not None and severity.mean_moved)
    both = reread.mix_differs or (moved and not reread.conflict)
    return "prevalence_and_annotation" if both else "annotation", None


def _without_gap(result: Diagnosis, reread: Reread) -> tuple[Verdict, Reason | None]:
    evidence, severity = result.evidence, result.evidence.severity
    if measuring := _by_inputs(result):
        return measuring
    if result.reason == "score_offset" or result.verdict == "no_shift":
        return result.verdict, result.reason
    if reread.mix_differs or result.verdict == "prevalence":
        return "prevalence", None
    moved = severity is not None and (severity.mean_moved or severity.spread_moved)
    if result.reason == "labels_or_inputs_noisier":
        blamed = _agree(reread) and not evidence.same_instruments
        return ("acquisition", "inputs_differ") if blamed else (result.verdict, result.reason)
    offset = severity is not None and severity.mean_moved and reread.conflict and not evidence.labels.differ
    if offset and not evidence.same_instruments:
        return "acquisition", "score_offset"
    alike = not moved and (evidence.inputs is None or evidence.inputs.accuracy.low <= _INPUTS_ALIKE)
    if alike and reread.narrow and not evidence.labels.differ:
        return "no_shift", None
    return "inconclusive", result.reason or ("shares_unexplained" if evidence.labels.differ else "too_wide")


def _outcome(before: Diagnosis, after: Diagnosis, reread: Reread) -> Outcome:
    old, new = before.annotation, after.annotation
    telling = new.status == "detected" or reread.narrow or reread.conflict
    if old.status == "not_identifiable":
        return "resolved" if telling or after.verdict != before.verdict else "open"
    if before.verdict == "inconclusive":
        return "open" if after.verdict == "inconclusive" else "resolved"
    if after.verdict != before.verdict or {old.kind, new.kind} == {"higher", "lower"}:
        return "overturned"
    return "confirmed" if telling else "open"
