"""A diagnosis as the study stores it: beside what was induced, and what the thesis's rule would say."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from annoshift.core.result import Result
from annoshift.questions.diagnose.json import of_two
from annoshift.questions.diagnose.metrics import diagnosis_metrics, diagnosis_tags
from annoshift.report.json import plain
from annoshift.tracking import Run

_VERDICT_TAGS: tuple[str, ...] = ("verdict", "induced", "annotation", "net_direction_reverses")
_VERDICT_TAGS += ("harmonised_verdict", "harmonised_induced", "scanner")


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
        "diagnosis": plain(of_two(result)),
    }


def finding_run(name: str, found: Mapping[str, Any], tags: Mapping[str, str]) -> Run:
    said = verdict_tags(found) | {"mlflow.note.content": " ".join(found["diagnosis"]["answer"])}
    # The UI prints every digit, and cuts -1.85e-11 down to what looks like -1.85.
    metrics = {key: round(value, 4) + 0.0 for key, value in found["metrics"].items()}
    return Run(name, found["settings"], metrics, {**tags, **said})


def verdict_tags(found: Mapping[str, Any]) -> dict[str, str]:
    return {key: found[key] for key in _VERDICT_TAGS if key in found}
