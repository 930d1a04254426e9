"""Stage: from the test split's predictions to a verdict per condition, with the summary and figures."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from annoshift.assess import assess
from annoshift.domain import BINARY
from annoshift.evidence.held_out import HeldOut
from annoshift.files import write_text
from annoshift.report import flowchart
from annoshift.study import layout, summary
from annoshift.study.figures_signature import signature_figure
from annoshift.study.findings import finding
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import rows
from annoshift.study.records import read_runs
from annoshift.study.storage import read_json, read_table, write_figure, write_json, write_table

# `dvc metrics` and `dvc exp show` give each metric a column, so they get only these.
_HEADLINE = (
    "gap_low",
    "gap_high",
    "domain_accuracy",
    "a_to_a_auroc",
    "a_to_b_net_direction",
    "b_to_a_net_direction",
)


def run(params: Params) -> None:
    tables = {name: read_table(layout.predictions(name)) for name in params.conditions}
    results = {name: assess(held_out(table, params.threshold)) for name, table in tables.items()}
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
        write_figure(layout.FIGURES / f"flowchart_{name}.png", flowchart.draw(result.path))
    _write_for_dvc(study["conditions"])
    write_text(layout.SUMMARY, summary.document(params, study, {name: str(r) for name, r in results.items()}))
    write_json(layout.VERDICTS, study)


def held_out(table: pd.DataFrame, threshold: float) -> HeldOut:
    """All that the deciding code is given. Nothing in it tells which condition it came from."""
    return HeldOut(
        BINARY,
        y=table["label"].to_numpy(float),
        in_b=table["in_b"].to_numpy(bool),
        groups=table["patient"].to_numpy(np.intp),
        by_a=table["by_a"].to_numpy(float),
        by_b=table["by_b"].to_numpy(float),
        domain=table["p_in_b"].to_numpy(float),
        threshold=threshold,
    )


def induced(params: Params, name: str) -> str:
    """The verdict that a condition's settings call for. Uncorrected inputs hide any other cause."""
    condition = params.condition(name)
    if condition.degrades:
        return "acquisition"
    causes = {"prevalence": condition.drop_share > 0, "annotation": params.cut(name) != params.reference.cut}
    return "_and_".join(cause for cause, present in causes.items() if present) or "no_shift"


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
        name: {"verdict": found["verdict"]}
        | {key: round(found["metrics"][key], 3) + 0.0 for key in _HEADLINE if key in found["metrics"]}
        for name, found in findings.items()
    }
    write_json(layout.METRICS, headline)
    table = pd.DataFrame([{"condition": name, **row} for name, row in headline.items()])
    write_table(layout.RESULTS / "plots" / "conditions.csv", table.reindex(columns=["condition", *_HEADLINE]))
    curves = pd.DataFrame(dict(read_runs(layout.training(REFERENCE))["task"].curves))
    write_table(layout.RESULTS / "plots" / "training_a.csv", curves.assign(step=curves.index + 1))
