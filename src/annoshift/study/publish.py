"""Log a study's verdicts to MLflow, with links to the runs that they rest on, and print them.

Only settings, summary numbers, figures and models go there: no patient's image, subject or predictions.
"""

from __future__ import annotations

import json
import os
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from annoshift.study import layout, replay, summary
from annoshift.study.findings import finding_run
from annoshift.study.overrides import RUN, study_name
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, dataset
from annoshift.study.records import TRAINING, sealed
from annoshift.study.register import model_name, register
from annoshift.study.storage import dvc_hash, read_json
from annoshift.tracking import Run, Store, shown_uri
from annoshift.tracking.registry import ALIAS
from annoshift.tracking.views import save_view

_COLUMNS = ["tags.verdict", "tags.harmonised_verdict", "metrics.gap_low", "metrics.gap_high"]
_COLUMNS += ["metrics.true_gap", "tags.net_direction_reverses", "metrics.a_to_b_net_direction"]
_COLUMNS += ["metrics.domain_accuracy"]

Sources = Mapping[str, Mapping[str, str]]  # for each condition, the ids of the runs behind it, by their role


def publish(params: Params, store: Store, diagnostics: Mapping[str, str]) -> None:
    """`diagnostics` has the run that each condition's verdict was made from."""
    print("Logging the verdicts and registering the models in MLflow", flush=True)
    study, fits = read_json(layout.VERDICTS), replay.training(params, store)
    for step in (replay.validation, replay.synthetic, replay.sweeps):
        step(params, store)
    register(params, store, fits, study["conditions"])
    sources = {
        name: {"diagnostics": run_id, "reference": fits[Problem(REFERENCE, "task")]}
        | {problem.role: fit for problem, fit in fits.items() if problem.variant == name}
        for name, run_id in diagnostics.items()
    }
    with store.alone(), tempfile.TemporaryDirectory() as scratch:
        run = _study_run(params, study, sources, store.experiment(TRAINING), Path(scratch))
        store.log(run, store.experiment(), into=os.environ.get(RUN))
    view = save_view(store, store.experiment(), "verdicts", kind="condition", columns=_COLUMNS)
    print(f"\nVerdicts: {summary.title(params)}\n\n{summary.verdicts(study)}\n")
    print(f"Summary and figures: {layout.SUMMARY.resolve()}")
    print(
        f"A's model: models:/{model_name(params, Problem(REFERENCE, 'task'))}@{ALIAS}\n{how_to_browse(view)}"
    )


def how_to_browse(page: str = "") -> str:
    uri = shown_uri()
    if uri.startswith("databricks"):
        return "MLflow UI: open Experiments in your Databricks workspace"
    if uri.startswith("http"):
        return f"MLflow UI: {uri.rstrip('/')}{page}"
    return (
        f"MLflow UI: run `python3 run.py ui`, then open http://127.0.0.1:5000{page}\n"
        f"  (without run.py: mlflow ui --workers 1 --backend-store-uri {shlex.quote(uri)})"
    )


def _study_run(params: Params, study: Mapping[str, Any], sources: Sources, steps: str, scratch: Path) -> Run:
    """The study, with a child run per condition. The children's metrics share names, to be compared."""
    common = {"source": study["source"], "model": params.model, "threshold": params.threshold}
    common |= {
        "disjoint": params.split.disjoint,
        "positive_share": params.split.positive_share,
        "seed": params.seed,
    }
    children, lines = [], ["# The runs behind each verdict", ""]
    for name, found in study["conditions"].items():
        links = ", ".join(
            f"[{role}](#/experiments/{steps}/runs/{run_id})" for role, run_id in sources[name].items()
        )
        lines.append(f"- {name}: **{found['verdict']}**, from {links}")
        (file := scratch / name / "diagnosis.json").parent.mkdir()
        file.write_text(json.dumps(found["diagnosis"], indent=1), encoding="utf-8")
        tags = {"kind": "condition", "condition": name} | {
            f"run.{role}": own for role, own in sources[name].items()
        }
        child = finding_run(f"{name} ({summary.title(params)})", found, tags)
        note = {"mlflow.note.content": f"{child.tags['mlflow.note.content']}\n\nRuns used: {links}"}
        child = replace(child, params={**child.params, **common}, tags={**child.tags, **note})
        data = [dataset(side, params.evaluated) for side in (REFERENCE, name)]
        children.append(
            sealed(replace(child, artifacts=[file, *layout.figures(name).values()], datasets=data))
        )
    (scratch / "runs.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (scratch / "runs.json").write_text(json.dumps(sources, indent=1), encoding="utf-8")
    tags = {f"verdict.{name}": found["verdict"] for name, found in study["conditions"].items()}
    tags |= {
        f"dvc.{path.as_posix()}": dvc_hash(path) for path in (layout.IMAGES, layout.SPLITS, layout.VERDICTS)
    }
    tags |= {"kind": "study", "mlflow.note.content": summary.verdicts(study)}
    files = [layout.VERDICTS, layout.SUMMARY, layout.METRICS, layout.FIGURES, layout.VALIDATION_REPORT]
    right = [summary.as_induced(found) for found in study["conditions"].values()]
    metrics = {"conditions": len(right), "right_verdicts": sum(right)}
    run = Run(
        "study",
        params.model_dump(),
        metrics,
        tags,
        artifacts=[*files, *scratch.glob("runs.*")],
        children=children,
    )
    return replace(sealed(run), name=study_name(params))  # under another label, it is not logged again
