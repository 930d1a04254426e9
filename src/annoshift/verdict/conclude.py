"""Gathered evidence to a diagnosis. The study and `diagnose` both end here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from annoshift.core.evidence import Evidence
from annoshift.core.result import Annotation, Basis, DomainSize, Reread, Result
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Search
from annoshift.evidence.gather import Gathered
from annoshift.verdict.tree import decide


def conclude(gathered: Gathered, names: tuple[str, str], search: Search) -> Result:
    evidence, rows = gathered.evidence, gathered.rows
    a, b = (
        DomainSize(name, int(side.sum()), rows.groups.count(side))
        for name, side in zip(names, (rows.in_a, rows.in_b), strict=True)
    )
    return Result(
        **_decided(evidence, rows.scale, search),
        a=a,
        b=b,
        scale=rows.scale,
        confidence_level=rows.rules.confidence_level,
        rules=rows.rules,
        declared=rows.declared,
    )


def reconsider(result: Result, change: Callable[[Evidence], Evidence]) -> Result:
    """Decide again, after a change to the evidence that has the last word on grading."""
    if result.harmonised:
        repeated = reconsider(result.harmonised, change)
        return replace(result, harmonised=repeated, annotation=repeated.annotation)
    return replace(result, **_decided(change(result.evidence), result.scale, _search_of(result)))


def with_rereads(result: Result, reread: Reread) -> Result:
    """Decide again, with what second opinions on cases of B measured."""
    return replace(result, **_decided(result.evidence, result.scale, _search_of(result), reread))


def _search_of(result: Result) -> Search:
    return "not_tried" if result.verdict == "acquisition" else "none"


def _decided(
    evidence: Evidence, scale: Scale, search: Search, reread: Reread | None = None
) -> dict[str, Any]:
    """The fields of a `Result` that follow from the evidence."""
    decision = decide(evidence, search, reread)
    gap, parts, exchanged = evidence.gap, evidence.parts, evidence.exchanged
    basis: Basis = "paired" if evidence.paired else "model"
    if reread and decision.outcome:
        reread = replace(reread, outcome=decision.outcome)
        gap, parts, exchanged, basis = reread.direct, reread.parts, reread.exchanged, "reread"
    if decision.status == "not_identifiable":
        gap = None
    annotation = Annotation(
        status=decision.status,
        kind=decision.kind,
        low=gap.low if gap else None,
        high=gap.high if gap else None,
        unit=scale.unit,
        basis=basis,
        parts=parts if gap else (),
        exchanged=exchanged if decision.status == "detected" else (),
    )
    return {
        "verdict": decision.verdict,
        "reason": decision.reason,
        "path": decision.path,
        "annotation": annotation,
        "evidence": evidence,
        "reread": reread,
    }
