"""A result of `diagnose` as MLflow runs."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.report.metrics import diagnosis_metrics, diagnosis_tags
from annoshift.tracking.runs import Run
from annoshift.tracking.store import log_run

if TYPE_CHECKING:
    from annoshift.core.result import FindingResults, ManyResults, Result


def log_diagnosis(
    result: Result | ManyResults | FindingResults,
    *,
    params: Mapping[str, Any] | None = None,
    artifacts: Mapping[str, str] | None = None,
) -> str:
    """Log a result, with `artifacts` given as {file name: text}.

    Several domains, findings or subgroups get a child run each.
    """
    from annoshift.core.result import FindingResults, ManyResults

    def one(name: str, diagnosis: Result) -> Run:
        tags = {"kind": "diagnosis", **diagnosis_tags(diagnosis)}
        sides = {"domain_a": diagnosis.a.name, "domain_b": diagnosis.b.name}
        within = [one(value, own) for value, own in diagnosis.subgroups.items()]
        return Run(name, sides, diagnosis_metrics(diagnosis), tags, children=within)

    if isinstance(result, ManyResults):
        children = [one(name, diagnosis) for name, diagnosis in result.comparisons.items()]
        name = f"domains against {result.reference or 'the rest'}"
        run = Run(name, tags={"kind": "comparisons"}, children=children)
    elif isinstance(result, FindingResults):
        children = [one(name, diagnosis) for name, diagnosis in result.findings.items()]
        run = Run(f"{len(children)} findings", tags={"kind": "findings"}, children=children)
    else:
        run = one(f"{result.b.name} against {result.a.name}", result)
    return log_with_texts(run, {**result.settings, **(params or {})}, artifacts or {})


def log_with_texts(run: Run, settings: Mapping[str, Any], texts: Mapping[str, str]) -> str:
    """Log a run with its settings as parameters, and each text as an artifact of that name."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_bytes(text.encode())
        files = sorted(Path(folder).iterdir())
        return log_run(replace(run, params={**settings, **run.params}, artifacts=files))
