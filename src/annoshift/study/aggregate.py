"""Stage: from the test split's predictions to a verdict per condition, with the summary and figures."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.held_out import HeldOut
from annoshift.core.result import Result
from annoshift.core.rules import Rules
from annoshift.core.scale import BINARY
from annoshift.evidence.gather import Gathered, gather
from annoshift.harmonise.scanner.correction import judge
from annoshift.report.figures import flowchart
from annoshift.report.figures import scanner as scanner_figures
from annoshift.study import layout, summary
from annoshift.study.figures_signature import signature_figure
from annoshift.study.findings import finding
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, rows
from annoshift.study.records import read_match, read_runs
from annoshift.study.storage import read_json, read_table, write_figure, write_json, write_table
from annoshift.util.files import write_text
from annoshift.verdict.conclude import conclude

_NAMES = ("A", "B")
# `dvc metrics` and `dvc exp show` give each metric a column, so they get only these.
_HEADLINE = (
    "gap_low",
    "gap_high",
    "domain_accuracy",
    "a_to_a_auroc",
    "a_to_b_net_direction",
    "b_to_a_net_direction",
    "harmonised_domain_auroc",
    "scanner_blur",
    "scanner_contrast",
)


def run(params: Params) -> None:
    results = {name: _diagnosed(params, name) for name in params.conditions}
    study: dict[str, Any] = {
        "source": summary.source_name(params),
        "model": params.model,
        "threshold": params.threshold,
        "disjoint": params.split.disjoint,
        "conditions": {
            name: finding(result, induced(params, name), _true_gap(params, name), _settings(params, name))
            for name, result in results.items()
        },
        "synthetic": read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"],
    }
    title = f"Test split: {summary.title(params)}"
    write_figure(layout.FIGURES / "signature.png", signature_figure(results, title=title, measure="auroc"))
    for name, result in results.items():
        write_figure(layout.figure("flowchart", name), flowchart.draw(result.path))
        if result.harmonised:
            write_figure(layout.figure("flowchart-corrected", name), flowchart.draw(result.harmonised.path))
        if result.scanner:
            write_figure(layout.figure("scanners", name), scanner_figures.draw(result))
    _write_for_dvc(study["conditions"])
    write_text(layout.SUMMARY, summary.document(params, study, {name: str(r) for name, r in results.items()}))
    write_json(layout.VERDICTS, study)


def _diagnosed(params: Params, name: str) -> Result:
    """The deciding code gets predictions, pixels and the estimated match, but nothing that was induced."""
    table = read_table(layout.predictions(name))
    before = _gathered(table, "", params.threshold)
    untried = conclude(before, _NAMES, "not_tried")
    if untried.verdict != "acquisition" or not params.condition(name).harmonise:
        return untried
    match, tried = read_match(layout.correction(name))
    assert match is not None
    after = _gathered(table, "corrected_", params.threshold) if tried else None
    return judge(
        before, match, after, _NAMES, Problem(name, "domain").inputs("test", pixels=True).__getitem__
    )


def _gathered(table: pd.DataFrame, prefix: str, threshold: float) -> Gathered:
    held_out = HeldOut(
        BINARY,
        y=table["label"].to_numpy(float),
        in_b=table["in_b"].to_numpy(bool),
        groups=table["patient"].to_numpy(np.intp),
        by_a=table[f"{prefix}by_a"].to_numpy(float),
        by_b=table[f"{prefix}by_b"].to_numpy(float),
        domain=table[f"{prefix}p_in_b"].to_numpy(float),
        threshold=threshold,
        images=True,
    )
    return gather(held_out, Rules())


def induced(params: Params, name: str) -> tuple[str, ...]:
    """The verdict that a condition's settings call for, and then that of the corrected images, if any."""
    condition = params.condition(name)
    causes = {"prevalence": condition.drop_share > 0, "annotation": params.cut(name) != params.reference.cut}
    rest = "_and_".join(cause for cause, present in causes.items() if present) or "no_shift"
    if not condition.degrades:
        return (rest,)
    return ("recoverable_acquisition", rest) if condition.harmonise else ("acquisition",)


def _true_gap(params: Params, name: str) -> float:
    """The grades tell what A's cut would make of B's test images."""
    cases = rows((name,), "test")
    return float(cases["label"].mean() - (cases["grade"] >= params.reference.cut).mean())


def _settings(params: Params, name: str) -> dict[str, Any]:
    return params.condition(name).model_dump() | {
        "cut": params.cut(name),
        "reference_cut": params.reference.cut,
    }


def _write_for_dvc(findings: dict[str, Any]) -> None:
    headline = {
        name: {key: found[key] for key in ("verdict", "harmonised_verdict") if key in found}
        | {key: round(found["metrics"][key], 3) + 0.0 for key in _HEADLINE if key in found["metrics"]}
        for name, found in findings.items()
    }
    write_json(layout.METRICS, headline)
    table = pd.DataFrame([{"condition": name, **row} for name, row in headline.items()])
    write_table(layout.RESULTS / "plots" / "conditions.csv", table.reindex(columns=["condition", *_HEADLINE]))
    curves = pd.DataFrame(dict(read_runs(layout.training(REFERENCE))["task"].curves))
    write_table(layout.RESULTS / "plots" / "training_a.csv", curves.assign(step=curves.index + 1))
