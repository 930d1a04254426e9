"""Gathered evidence to a diagnosis. The study and `diagnose` both end here."""

from typing import Literal

from annoshift.domain import LabelKind
from annoshift.evidence.gather import Gathered
from annoshift.result import Annotation, Diagnosis, DomainSize
from annoshift.verdict import Search, decide

_UNITS: dict[LabelKind, Literal["rate", "grades", "label"]] = {
    "binary": "rate",
    "classes": "rate",
    "grades": "grades",
    "continuous": "label",
}


def conclude(gathered: Gathered, names: tuple[str, str], search: Search) -> Diagnosis:
    evidence, rows = gathered.evidence, gathered.rows
    decision = decide(evidence, search)
    gap = None if decision.status == "not_identifiable" else evidence.gap
    annotation = Annotation(
        status=decision.status,
        kind=decision.kind,
        low=gap.low if gap else None,
        high=gap.high if gap else None,
        unit=_UNITS[rows.scale.kind],
        basis="paired" if evidence.paired else "model",
        parts=evidence.parts if gap else (),
        exchanged=evidence.exchanged if decision.status == "detected" else (),
    )
    a, b = (
        DomainSize(name, int(side.sum()), rows.groups.count(side))
        for name, side in zip(names, (rows.in_a, rows.in_b), strict=True)
    )
    return Diagnosis(
        verdict=decision.verdict,
        annotation=annotation,
        a=a,
        b=b,
        scale=rows.scale,
        evidence=evidence,
        path=decision.path,
        reason=decision.reason,
        confidence_level=rows.rules.confidence_level,
    )
