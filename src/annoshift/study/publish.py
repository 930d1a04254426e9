"""Log a study's verdicts to MLflow, with links to the runs that they rest on, and register its models.

Only settings, summary numbers, figures and models go there: no patient's image, subject or predictions.
"""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from annoshift.inputs.image.weights import resnet18_weights
from annoshift.study import findings, layout
from annoshift.study.learners import is_frozen, read_head
from annoshift.study.overrides import RUN, SUFFIX, study_name
from annoshift.study.params import REFERENCE, Params
from annoshift.study.phantoms import draw_phantoms
from annoshift.study.problems import Problem, dataset
from annoshift.study.records import Logged, replay, sealed
from annoshift.study.serving import save_frozen
from annoshift.study.storage import dvc_hash, dvc_tags, read_json
from annoshift.tracking import Run, Store, registry, shown_uri
from annoshift.util.files import write_text

_COLUMNS = ["tags.verdict", "tags.harmonised_verdict", "metrics.gap_low", "metrics.gap_high"]
_COLUMNS += ["metrics.true_gap", "tags.remedy", "tags.remedy_beats_a_alone", "tags.remedy_beats_pooling"]
_COLUMNS += ["tags.net_direction_reverses", "metrics.a_to_b_net_direction", "metrics.domain_accuracy"]
_RECIPE_COLUMNS = ["tags.chosen", "metrics.loss", "metrics.difference", "metrics.difference_low"]
_RECIPE_COLUMNS += ["metrics.difference_high", "metrics.auroc", "metrics.calibration_offset"]


def publish(params: Params, store: Store, diagnostics: Logged) -> None:
    """`diagnostics` has the run that each condition's verdict was made from."""
    print("Logging the verdicts and registering the models in MLflow", flush=True)
    study, fits = read_json(layout.VERDICTS), replay(store, "train", params)
    for stage in ("validate", "synthetic", "sweeps"):
        replay(store, stage, params)
    register(params, store, fits, study["conditions"])
    reference, pooled = {"reference": fits[REFERENCE]["task"]}, replay(store, "pool", params)
    sources = {name: diagnostics[name] | reference | fits[name] | pooled[name] for name in params.conditions}
    with store.alone, tempfile.TemporaryDirectory() as scratch:
        run = _study_run(params, study, sources, store, Path(scratch))
        store.log(run, into=os.environ.get(RUN))
    verdicts = store.save_view("condition", "verdicts", _COLUMNS)
    print(f"\nVerdicts: {params.title}\n\n{findings.verdicts(study)}\n")
    print(f"Summary and figures: {layout.SUMMARY.resolve()}")
    print(f"A's model: models:/{_model_name(params, Problem(REFERENCE, 'task'))}@{registry.ALIAS}")
    print(how_to_browse({"the verdicts": verdicts, "the recipes": recipes_view(store)}))


def recipes_view(store: Store) -> str:
    return store.save_view("recipe", "recipes", _RECIPE_COLUMNS)


def how_to_browse(pages: Mapping[str, str] | None = None) -> str:
    """`pages` has the paths of saved views, by what they show."""
    uri = shown_uri()
    if uri.startswith("databricks"):
        return "MLflow UI: open Experiments in your Databricks workspace"
    home, start = uri.rstrip("/"), "open"
    if not uri.startswith("http"):
        by_hand = f"mlflow ui --workers 1 --backend-store-uri {shlex.quote(uri)}"
        home, start = "http://127.0.0.1:5000", f"run `python3 run.py ui` (or {by_hand}), then open"
    links = [f"  {what}: {home}{page}" for what, page in (pages or {"the runs": ""}).items()]
    return "\n".join([f"MLflow UI: {start}", *links])


def _study_run(params: Params, study: Mapping[str, Any], sources: Logged, store: Store, scratch: Path) -> Run:
    """The study, with a child run per condition. The children's metrics share names, to be compared."""
    common = {key: study[key] for key in ("source", "model", "threshold", "disjoint")}
    common |= {"positive_share": params.split.positive_share, "seed": params.seed}
    children, lines = [], ["# The runs behind each verdict", ""]
    for name, found in study["conditions"].items():
        used = sources[name].items()
        links = ", ".join(f"[{role}]({store.page_of(run_id)})" for role, run_id in used)
        lines.append(f"- {name}: **{found['verdict']}**, from {links}")
        write_text(file := scratch / name / "diagnosis.json", json.dumps(found["diagnosis"], indent=1))
        tags = {"kind": "condition", "condition": name} | {f"run.{role}": run_id for role, run_id in used}
        child = findings.finding_run(f"{name} ({params.title})", found, tags, f"\n\nRuns used: {links}")
        data = [dataset(side, params.evaluated) for side in (REFERENCE, name)]
        child = replace(child, params=found["settings"] | common, datasets=data)
        children.append(sealed(replace(child, artifacts=[file, *layout.figures(name).values()])))
    write_text(scratch / "runs.md", "\n".join(lines) + "\n")
    write_text(scratch / "runs.json", json.dumps(sources, indent=1))
    tags = _verdict_of_each(study["conditions"]) | dvc_tags(layout.IMAGES, layout.SPLITS, layout.VERDICTS)
    tags |= {"kind": "study", "mlflow.note.content": findings.verdicts(study)}
    files = [layout.VERDICTS, layout.SUMMARY, layout.METRICS, layout.FIGURES, layout.VALIDATION_REPORT]
    files += scratch.glob("runs.*")
    right = [findings.as_induced(found) for found in study["conditions"].values()]
    metrics = {"conditions": len(right), "right_verdicts": sum(right)}
    run = Run("study", params.model_dump(), metrics, tags, artifacts=files, children=children)
    return replace(sealed(run), name=study_name(params))  # under another label, it is not logged again


def _verdict_of_each(conditions: Mapping[str, Any]) -> dict[str, str]:
    return {f"verdict.{name}": found["verdict"] for name, found in conditions.items()}


def _model_name(params: Params, problem: Problem) -> str:
    return f"annoshift-{params.source.name}-{problem.variant}-{problem.role}{os.environ.get(SUFFIX, '')}"


def register(params: Params, store: Store, fits: Logged, conditions: Mapping[str, Any]) -> None:
    """All but the models of corrected images, which would misread an image as its scanner gives it."""
    trained = [Problem(name, role) for name in fits for role in fits[name]]
    for problem in (problem for problem in trained if not problem.corrected):
        path, name = layout.model(problem.variant, problem.role), problem.variant
        of_a = name == REFERENCE
        tags = _verdict_of_each(conditions) if of_a else findings.tags_of(conditions.get(name, {}))
        meaning = f"grade {params.cut(name)} or more" if problem.role == "task" else "domain B"
        kind = "frozen" if is_frozen(problem, params) else "finetune"
        model = registry.Model(
            name=_model_name(params, problem),
            description=f"{problem.title}: P({meaning}) from an image. For research, not for clinical use.",
            fingerprint=dvc_hash(path),
            run_id=fits[name][problem.role],
            tags={**tags, "threshold": str(params.threshold), "model": kind},
            loader="annoshift.study.pyfunc",
            save=partial(_save_servable, path, params.weights),
            example=lambda: draw_phantoms(1, seed=0)[0][:1],
        )
        registry.register(store, model)


def _save_servable(model: Path, weights: str | None, path: Path) -> None:
    """A head is stored alone, so it gets its network here."""
    if head := read_head(model):
        save_frozen(path, resnet18_weights(weights), head.coef, head.intercept)
    else:
        shutil.copyfile(model, path)
