"""Gathered evidence to a diagnosis. The study and `diagnose` both end here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from annoshift.core.domain import LabelKind, Scale
from annoshift.core.evidence import Evidence
from annoshift.core.result import Annotation, Diagnosis, DomainSize
from annoshift.evidence.gather import Gathered
from annoshift.verdict.tree import Search, decide

_UNITS: dict[LabelKind, Literal["rate", "grades", "label"]] = {
    "binary": "rate",
    "classes": "rate",
    "grades": "grades",
    "continuous": "label",
}


def conclude(gathered: Gathered, names: tuple[str, str], search: Search) -> Diagnosis:
    evidence, rows = gathered.evidence, gathered.rows
    a, b = (
        DomainSize(name, int(side.sum()), rows.groups.count(side))
        for name, side in zip(names, (rows.in_a, rows.in_b), strict=True)
    )
    return Diagnosis(
        **_decided(evidence, rows.scale, search),
        a=a,
        b=b,
        scale=rows.scale,
        confidence_level=rows.rules.confidence_level,
        rules=rows.rules,
        declared=rows.declared,
    )


def reconsider(result: Diagnosis, change: Callable[[Evidence], Evidence]) -> Diagnosis:
    """Decide again, after a change to the evidence that has the last word on grading."""
    if result.harmonised:
        repeated = reconsider(result.harmonised, change)
        return replace(result, harmonised=repeated, annotation=repeated.annotation)
    search: Search = "not_tried" if result.verdict == "acquisition" else "none"
    return replace(result, **_decided(change(result.evidence), result.scale, search))


def _decided(evidence: Evidence, scale: Scale, search: Search) -> dict[str, Any]:
    """The fields of a `Diagnosis` that follow from the evidence."""
    decision = decide(evidence, search)
    gap = None if decision.status == "not_identifiable" else evidence.gap
    annotation = Annotation(
        status=decision.status,
        kind=decision.kind,
        low=gap.low if gap else None,
        high=gap.high if gap else None,
        unit=_UNITS[scale.kind],
        basis="paired" if evidence.paired else "model",
        parts=evidence.parts if gap else (),
        exchanged=evidence.exchanged if decision.status == "detected" else (),
    )
    return {
        "verdict": decision.verdict,
        "reason": decision.reason,
        "path": decision.path,
        "annotation": annotation,
        "evidence": evidence,
    }
