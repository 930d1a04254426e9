"""A diagnosis as the study stores it: beside what was induced, and what the thesis's rule would say."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from annoshift.report.metrics import diagnosis_metrics, diagnosis_tags

if TYPE_CHECKING:
    from annoshift.report.json import to_dict
from annoshift.core.result import Result


def finding(
    result: Result, induced: tuple[str, ...], true_gap: float, settings: dict[str, Any]
) -> dict[str, Any]:
    """The truth joins the result only here, after the verdict is made."""
    return {
        **dict(zip(("induced", "harmonised_induced"), induced, strict=False)),
        "net_direction_reverses": "unknown",
        **diagnosis_tags(result),
        "settings": settings,
        "metrics": {**diagnosis_metrics(result), "true_gap": true_gap},
        "diagnosis": to_dict(result),
    }
