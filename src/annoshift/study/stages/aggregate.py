"""Stage: turn each condition's diagnostics, as MLflow holds them, into its verdict. Then log the verdicts."""

import shutil
from typing import Any

import pandas as pd

from annoshift.questions.diagnose.figures import flowchart
from annoshift.questions.diagnose.report import TwoDomains
from annoshift.report import text
from annoshift.study import layout
from annoshift.study.diagnostics import Diagnostics
from annoshift.study.findings import document, finding, remedy
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import rows
from annoshift.study.publish import publish
from annoshift.study.records import Logged, opened_store, read_runs, replay
from annoshift.study.signature import signature_figure
from annoshift.study.storage import read_json, write_figure, write_json, write_table
from annoshift.tracking import Store
from annoshift.util.files import write_text

# `dvc metrics` and `dvc exp show` give each metric a column, so they get only these.
_HEADLINE: tuple[str, ...] = ("gap_low", "gap_high", "domain_accuracy", "a_to_a_auroc")
_HEADLINE += ("a_to_b_net_direction", "b_to_a_net_direction")
_HEADLINE += ("harmonised_domain_auroc", "scanner_blur", "scanner_contrast")


def run(params: Params) -> None:
    store = opened_store()
    publish(params, store, decide(params, store))
    write_text(layout.LOGGED, "The verdicts are in MLflow.\n")


def decide(params: Params, store: Store) -> Logged:
    """Write the verdicts, the summary and the figures. Returns the run that each verdict was made from."""
    runs = replay(store, "diagnose", params)
    results = {name: Diagnostics.of(store.read(own["diagnostics"])).decide() for name, own in runs.items()}
    study: dict[str, Any] = {
        "source": params.source.name,
        "model": params.model,
        "threshold": params.threshold,
        "disjoint": params.split.disjoint,
        "conditions": {
            name: finding(result, induced(params, name), _true_gap(params, name), _settings(params, name))
            for name, result in results.items()
        },
        "synthetic": read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"],
    }
    title = f"{'Cross-fitted' if params.cross_fits else 'Test split'}: {params.title}"
    write_figure(layout.FIGURES / "signature.png", signature_figure(results, title=title, measure="auroc"))
    for name, result in results.items():
        if layout.pooling(name).exists():  # the first studies had none
            study["conditions"][name] |= remedy(result.final.verdict, read_runs(layout.pooling(name))["pool"])
        write_figure(layout.figure("flowchart", name), flowchart.draw(result.path))
        if result.harmonised:
            write_figure(layout.figure("flowchart-corrected", name), flowchart.draw(result.harmonised.path))
        if result.scanner:
            shutil.copyfile(layout.scanner_figure(name), layout.figure("scanners", name))
    _write_for_dvc(study["conditions"])
    reports = {name: text.render(TwoDomains(result)) for name, result in results.items()}
    write_text(layout.SUMMARY, document(params.title, study, reports))
    write_json(layout.VERDICTS, study)
    return runs


def induced(params: Params, name: str) -> tuple[str, ...]:
    """The verdict that a condition's settings call for, and then that of the corrected images, if any."""
    condition = params.condition(name)
    causes = {"prevalence": condition.drop_share > 0, "annotation": params.cut(name) != params.reference.cut}
    rest = "_and_".join(cause for cause, present in causes.items() if present) or "no_shift"
    if not condition.degrades:
        return (rest,)
    return ("recoverable_acquisition", rest) if condition.harmonise else ("acquisition",)


def _true_gap(params: Params, name: str) -> float:
    """The grades tell what A's cut would make of B's held-out images."""
    cases = rows((name,), params.evaluated)
    return float(cases["label"].mean() - (cases["grade"] >= params.reference.cut).mean())


def _settings(params: Params, name: str) -> dict[str, Any]:
    cuts = {"cut": params.cut(name), "reference_cut": params.reference.cut}
    return params.condition(name).model_dump() | cuts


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
