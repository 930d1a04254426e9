"""Stage: put the study into MLflow, whether its stages ran here, were cached or were pulled.

Only settings, summary numbers, figures and models go there: no patient's image, subject or predictions.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from annoshift.study import layout, summary
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem
from annoshift.study.records import TRAINING, read_runs, sealed
from annoshift.study.storage import dvc_hash, read_json
from annoshift.tracking import Run, Store, registry, shown_uri
from annoshift.tracking.views import save_view

_VERDICT_TAGS: tuple[str, ...] = ("verdict", "induced", "annotation", "net_direction_reverses")
_VERDICT_TAGS += ("harmonised_verdict", "harmonised_induced", "scanner")
_COLUMNS = [
    "tags.verdict",
    "tags.harmonised_verdict",
    "metrics.gap_low",
    "metrics.gap_high",
    "metrics.true_gap",
]
_COLUMNS += ["tags.net_direction_reverses", "metrics.a_to_b_net_direction", "metrics.domain_accuracy"]


def run(params: Params) -> None:
    everything(params, Store())


def everything(params: Params, store: Store, *, into: str | None = None, label: str = "") -> None:
    """Log the whole study, `into` the run that `mlflow run` made if there is one, and print its verdicts."""
    print("Logging runs and registering models in MLflow", flush=True)
    study = read_json(layout.VERDICTS)
    with store.alone(), tempfile.TemporaryDirectory() as scratch:
        register(params, store, training(params, store), study["conditions"])
        sweeps(params, store)
        synthetic(params, store)
        run = _study_run(params, study, Path(scratch), label or os.environ.get("DVC_EXP_NAME", ""))
        store.log(run, store.experiment(), into=into)
    view = save_view(store, store.experiment(), "verdicts", kind="condition", columns=_COLUMNS)
    print(f"\nVerdicts: {summary.title(params)}\n\n{summary.verdicts(study)}\n")
    print(f"Summary and figures: {layout.SUMMARY.resolve()}\n{how_to_browse(view)}")


def how_to_browse(page: str = "") -> str:
    uri = shown_uri()
    if uri.startswith("http"):
        return f"MLflow UI: {uri.rstrip('/')}{page}"
    return (
        f"MLflow UI: run `python3 run.py ui`, then open http://127.0.0.1:5000{page}\n"
        f"  (without run.py: mlflow ui --workers 1 --backend-store-uri {shlex.quote(uri)})"
    )


def tuning(params: Params, store: Store) -> None:
    experiment = store.experiment(TRAINING)
    for name in (REFERENCE, *params.conditions):
        for search in read_runs(layout.tuning(name)).values():
            store.log(search, experiment)


def training(params: Params, store: Store) -> dict[Problem, str]:
    """Log the searches and the fits. Returns each fit's run."""
    tuning(params, store)
    experiment = store.experiment(TRAINING)
    return {
        Problem(name, role): store.log(fit, experiment)
        for name in (REFERENCE, *params.conditions)
        for role, fit in read_runs(layout.training(name)).items()
    }


def register(params: Params, store: Store, runs: Mapping[Problem, str], findings: Mapping[str, Any]) -> None:
    """All but the models of corrected images, which would misread an image as its scanner gives it."""
    for problem, run_id in runs.items():
        if problem.corrected:
            continue
        path, name = layout.model(problem.variant, problem.role), problem.variant
        if name == REFERENCE:
            tags = {f"verdict.{condition}": found["verdict"] for condition, found in findings.items()}
        else:
            tags = _verdict_tags(findings.get(name, {}))
        meaning = f"grade {params.cut(name)} or more" if problem.role == "task" else "domain B"
        model = registry.Model(
            name=f"annoshift-{summary.source_name(params)}-{name}-{problem.role}",
            description=f"{problem.title}: P({meaning}) from an image. For research, not for clinical use.",
            fingerprint=dvc_hash(path),
            run_id=run_id,
            tags={**tags, "threshold": str(params.threshold), "model": _kind(problem)},
            loader="annoshift.study.pyfunc",
            save=partial(_save_servable, path, params.weights),
            example=_synthetic_example,
        )
        registry.register(store, model)


def synthetic(params: Params, store: Store) -> None:
    findings = read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"]
    children = [
        sealed(_finding_run(f"synthetic {name}", found, {"kind": "scenario", "scenario": name}))
        for name, found in findings.items()
    ]
    settings = {"rows": params.synthetic.rows, "seed": params.seed}
    files = sorted(layout.SYNTHETIC.glob("[!.]*"))
    run = Run("synthetic scenarios", settings, tags={"kind": "synthetic"}, artifacts=files, children=children)
    store.log(sealed(run), store.experiment())


def sweeps(params: Params, store: Store) -> None:
    table = layout.SWEEPS / "sweeps.csv"
    tags = {"kind": "sweeps", f"dvc.{table.as_posix()}": dvc_hash(table)}
    settings, files = {**params.sweeps.model_dump(), "seed": params.seed}, sorted(layout.SWEEPS.glob("[!.]*"))
    store.log(sealed(Run("synthetic sweeps", settings, tags=tags, artifacts=files)), store.experiment())


def _study_run(params: Params, study: Mapping[str, Any], scratch: Path, label: str) -> Run:
    """The study, with a child run per condition. The children's metrics share names, to be compared."""
    title = summary.title(params) + (f" ({label})" if label else "")
    common = {"source": study["source"], "model": params.model, "threshold": params.threshold}
    common |= {
        "disjoint": params.split.disjoint,
        "positive_share": params.split.positive_share,
        "seed": params.seed,
    }
    children = []
    for name, found in study["conditions"].items():
        file = scratch / name / "diagnosis.json"
        file.parent.mkdir()
        file.write_text(json.dumps(found["diagnosis"], indent=1), encoding="utf-8")
        child = _finding_run(
            f"{name} ({summary.title(params)})", found, {"kind": "condition", "condition": name}
        )
        files = [file, *layout.figures(name).values()]
        children.append(sealed(replace(child, params={**child.params, **common}, artifacts=files)))
    tags = {f"verdict.{name}": found["verdict"] for name, found in study["conditions"].items()}
    tags |= {
        f"dvc.{path.as_posix()}": dvc_hash(path) for path in (layout.IMAGES, layout.SPLITS, layout.VERDICTS)
    }
    tags |= {"kind": "study", "mlflow.note.content": summary.verdicts(study)}
    files = [layout.VERDICTS, layout.SUMMARY, layout.METRICS, layout.FIGURES]
    right = [summary.as_induced(found) for found in study["conditions"].values()]
    metrics = {"conditions": len(right), "right_verdicts": sum(right)}
    run = sealed(Run("study", params.model_dump(), metrics, tags, artifacts=files, children=children))
    return replace(run, name=f"study: {title}")  # the same study under another label is not logged again


def _finding_run(name: str, found: Mapping[str, Any], tags: Mapping[str, str]) -> Run:
    said = _verdict_tags(found)
    said["mlflow.note.content"] = " ".join(found["diagnosis"]["answer"])
    # The UI prints every digit, and cuts -1.85e-11 down to what looks like -1.85.
    metrics = {key: round(value, 4) + 0.0 for key, value in found["metrics"].items()}
    return Run(name, found["settings"], metrics, {**tags, **said})


def _verdict_tags(found: Mapping[str, Any]) -> dict[str, str]:
    return {key: found[key] for key in _VERDICT_TAGS if key in found}


def _kind(problem: Problem) -> str:
    return read_runs(layout.training(problem.variant))[problem.role].params["model"]


def _save_servable(model: Path, weights: str | None, path: Path) -> None:
    """A head is stored alone, so it gets its network here."""
    from annoshift.features.weights import resnet18_weights
    from annoshift.study.learners import read_head
    from annoshift.study.serving import save_frozen

    if head := read_head(model):
        save_frozen(path, resnet18_weights(weights), head.coef, head.intercept)
    else:
        shutil.copyfile(model, path)


@cache
def _synthetic_example() -> Any:
    from annoshift.study.phantoms import draw_phantoms

    return draw_phantoms(1, seed=0)[0][:1]
