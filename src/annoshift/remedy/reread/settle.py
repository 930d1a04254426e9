"""A diagnosis and second opinions, to the diagnosis that stands after them."""

import math
from dataclasses import replace

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Gap, Part, clearest
from annoshift.core.result import Reread, Result
from annoshift.evidence.gap.direct import direct_gaps
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread import estimates
from annoshift.stats.stratified import Weighted
from annoshift.verdict.conclude import with_rereads


def settle(result: Result, cases: Cases, reads: Weighted, labels: Floats, *, weighted: bool) -> Result:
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
    total, parts = direct_gaps(cases.rows, reads, cases.y, labels)
    exchanged = [] if total else list(estimates.exchanges(cases, reads, labels))
    mix, mix_differs = estimates.case_mix(cases, total, parts)
    reread = replace(
        reread,
        direct=total or clearest(parts),
        parts=parts,
        disagreement=estimates.disagreement(cases, reads, labels),
        case_mix=mix,
        mix_differs=mix_differs,
        exchanged=tuple((a, b) for a, b, _ in exchanged),
        opposed=any(swapped for *_, swapped in exchanged)
        or (total is not None and estimates.opposed(cases, reads, cases.y[reads.rows], labels)),
        conflict=_conflict(result, total, parts),
    )
    return with_rereads(result, reread)


def _conflict(result: Result, total: Gap | None, parts: tuple[Part, ...]) -> bool:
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
