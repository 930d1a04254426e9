"""A diagnosis as flat metrics and tags, under the names that MLflow and DVC show."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from annoshift.tracking.runs import known

if TYPE_CHECKING:
    from annoshift.core.evidence import Estimate
    from annoshift.core.result import Result

DIRECTIONS = ("a_to_a", "a_to_b", "b_to_b", "b_to_a")
MEASURES = ("accuracy", "balanced_accuracy", "auroc", "agreement", "net_direction", "relative_net_direction")
_REFITTED = ("domain_", *DIRECTIONS)


def diagnosis_metrics(result: Result) -> dict[str, float]:
    """The headline numbers. One that the data couldn't give is left out."""
    evidence = result.evidence
    estimates: dict[str, Estimate | None] = {
        "label_mean_a": evidence.labels.mean_a,
        "label_mean_b": evidence.labels.mean_b,
    }
    if evidence.inputs:
        estimates["domain_accuracy"] = evidence.inputs.accuracy
        estimates["domain_auroc"] = evidence.inputs.auroc
        estimates["domain_linear_accuracy"] = evidence.inputs.linear_accuracy
    for direction in DIRECTIONS:
        if performance := getattr(evidence.transfer, direction, None):
            estimates |= {f"{direction}_{measure}": getattr(performance, measure) for measure in MEASURES}
    if result.reread:
        estimates["reread_disagreement"] = result.reread.disagreement
    if result.scanner and result.scanner.inputs:  # also where the match was no valid correction
        estimates["harmonised_domain_auroc"] = result.scanner.inputs.auroc
    difference = asdict(result.scanner.match.difference) if result.scanner else {}
    repeated = diagnosis_metrics(result.harmonised) if result.harmonised else {}
    values = {
        "gap_low": result.annotation.low,
        "gap_high": result.annotation.high,
        "bounds_low": result.bounds and result.bounds.low,
        "bounds_high": result.bounds and result.bounds.high,
        "rows_a": result.a.rows,
        "rows_b": result.b.rows,
        **{name: estimate.value for name, estimate in estimates.items() if estimate},
        "reread_cases": result.reread and result.reread.cases,
        "reread_controls": result.reread and result.reread.controls,
        **{f"scanner_{name}": value for name, value in difference.items()},
        **{f"harmonised_{name}": repeated[name] for name in repeated if name.startswith(_REFITTED)},
    }
    return known(**values)


def diagnosis_tags(result: Result) -> dict[str, str]:
    """The verdict, and beside it the thesis's own reading."""
    tags: dict[str, str] = {"verdict": result.verdict, "annotation": result.annotation.status}
    tags["gap"] = "measured" if result.measured else "suggested"
    transfer = result.evidence.transfer
    if transfer and transfer.reverses is not None:
        tags["net_direction_reverses"] = "yes" if transfer.reverses else "no"
    found = {
        "harmonised_verdict": result.harmonised and result.harmonised.verdict,
        "scanner": result.scanner and result.scanner.outcome,
        "reread": result.reread and result.reread.outcome,
    }
    return tags | {name: value for name, value in found.items() if value}
