"""A diagnosis and second opinions, to the diagnosis that stands after them."""

from collections.abc import Sequence
from dataclasses import replace

from annoshift.core.evidence import Gap, clearest
from annoshift.core.result import Reread, Result
from annoshift.evidence.gap.direct import direct_gaps
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread import estimates, ungradable
from annoshift.remedy.reread.pooling import Batch, pooled
from annoshift.remedy.reread.readers import compare_readers
from annoshift.verdict.conclude import with_rereads


def settle(result: Result, cases: Cases, batches: Sequence[Batch]) -> Result:
    if result.harmonised:
        repeated = settle(result.harmonised, cases, batches)
        return replace(result, harmonised=repeated, annotation=repeated.annotation, reread=repeated.reread)
    everyone = pooled(batches, cases.patients)
    labelled = [own for batch in batches if (own := batch.graded()).answers]
    graded = pooled(labelled, cases.patients) if labelled else None
    names = sorted({reader for answers in everyone.answers for reader in answers})
    each = {name: pooled([batch.of(name) for batch in batches], cases.patients) for name in names}
    reread = Reread(
        outcome="open",
        cases=len(graded.answers) if graded else 0,
        patients=graded.cases.patients if graded else 0,
        weighted=any(batch.draw for batch in batches),
        verdict_before=result.verdict,
        before=result.annotation,
        rows=everyone.cases.rows,
        labels=everyone.consensus(discrete=cases.scale.discrete),
        readers=compare_readers(cases, everyone, each) if len(names) > 1 else None,
    )
    if graded is None or not cases.rows.enough(reread.patients):
        return replace(result, reread=replace(reread, ungradable=ungradable.describe(everyone, None)))
    plain = direct_gaps(cases.rows, graded, cases.y, graded.labels)
    total, parts = gaps = ungradable.allowing(cases, everyone, *plain)
    direct = total or clearest(parts)
    exchanged = [] if total else list(estimates.exchanges(cases, everyone))
    mix, mix_differs = estimates.case_mix(cases, gaps, plain)
    reread = replace(
        reread,
        direct=direct,
        parts=parts,
        disagreement=estimates.disagreement(cases, graded, everyone),
        case_mix=mix,
        mix_differs=mix_differs,
        exchanged=tuple((a, b) for a, b, _ in exchanged),
        opposed=any(swapped for *_, swapped in exchanged)
        or (total is not None and estimates.opposed(cases, graded)),
        conflict=_conflict(result, gaps, plain),
        ungradable=ungradable.describe(everyone, _listed(plain)[_listed(gaps).index(direct)]),
    )
    return with_rereads(result, reread)


def _listed(gaps: estimates.Gaps) -> list[Gap | None]:
    return [gaps[0], *(part.gap for part in gaps[1])]


def _conflict(result: Result, gaps: estimates.Gaps, graded: estimates.Gaps) -> bool:
    """Whether the gap that the verdict went by and the re-reads' differ by more than both their errors."""
    model, leading, at = result.evidence.gap, clearest(result.evidence.parts), 0
    if (
        leading
        and model
        and (gaps[0] is None or ((leading.found or leading.withheld) and not (model.found or model.withheld)))
    ):
        model, at = leading, 1 + [part.gap for part in result.evidence.parts].index(leading)
    direct, own = _listed(gaps)[at], _listed(graded)[at]
    if model is None or direct is None or own is None or result.evidence.lacking:
        return False
    (least, most), value = sorted((model.forward, model.reverse)), direct.forward
    plain = model.model or model  # the allowance is a guess at just such a difference, so it is left out
    above = least - value > estimates.reach(direct, own, least - plain.low, up=True)
    return above or value - most > estimates.reach(direct, own, plain.high - most, up=False)
