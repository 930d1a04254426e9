"""Gathered evidence to a diagnosis. The study and `diagnose` both end here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from annoshift.core.evidence import Evidence
from annoshift.core.result import Annotation, Basis, DomainSize, Reread, Result
from annoshift.core.rules import Rules
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Search
from annoshift.engine.evidence.gather import Gathered
from annoshift.engine.verdict.tree import decide


def conclude(gathered: Gathered, names: tuple[str, str], search: Search) -> Result:
    rows = gathered.rows
    a, b = (
        DomainSize(name, int(side.sum()), rows.groups.count(side))
        for name, side in zip(names, (rows.in_a, rows.in_b), strict=True)
    )
    return replace(result_of(gathered.evidence, a, b, rows.scale, rows.rules, search), declared=rows.declared)


def result_of(
    evidence: Evidence, a: DomainSize, b: DomainSize, scale: Scale, rules: Rules, search: Search
) -> Result:
    """From summary numbers alone, such as those that the study logs."""
    decided = _decided(evidence, scale, search)
    return Result(**decided, a=a, b=b, scale=scale, confidence_level=rules.confidence_level, rules=rules)


def after_search(result: Result, search: Search) -> Result:
    """Decide again, now that the search for a correction has ended."""
    return replace(result, **_decided(result.evidence, result.scale, search))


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


def worse_transfer(evidence: Evidence) -> float:
    """The worse of the two cross-domain AUROCs: the task signal that a correction must keep."""
    away = (evidence.transfer.a_to_b, evidence.transfer.b_to_a) if evidence.transfer else ()
    return min((way.auroc.value for way in away if way and way.auroc), default=0.5)
