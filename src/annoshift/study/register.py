"""The study's models in MLflow's registry."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from annoshift.inputs.image.weights import resnet18_weights
from annoshift.study import layout, summary
from annoshift.study.findings import verdict_tags
from annoshift.study.learners import is_frozen, read_head
from annoshift.study.overrides import SUFFIX
from annoshift.study.params import REFERENCE, Params
from annoshift.study.phantoms import draw_phantoms
from annoshift.study.problems import Problem
from annoshift.study.serving import save_frozen
from annoshift.study.storage import dvc_hash
from annoshift.tracking import Store, registry


def model_name(params: Params, problem: Problem) -> str:
    parts = "annoshift", summary.source_name(params), problem.variant, problem.role
    return "-".join(parts) + os.environ.get(SUFFIX, "")


def register(params: Params, store: Store, runs: Mapping[Problem, str], findings: Mapping[str, Any]) -> None:
    """All but the models of corrected images, which would misread an image as its scanner gives it."""
    for problem, run_id in runs.items():
        if problem.corrected:
            continue
        path, name = layout.model(problem.variant, problem.role), problem.variant
        if name == REFERENCE:
            tags = {f"verdict.{condition}": found["verdict"] for condition, found in findings.items()}
        else:
            tags = verdict_tags(findings.get(name, {}))
        meaning = f"grade {params.cut(name)} or more" if problem.role == "task" else "domain B"
        kind = "frozen" if is_frozen(problem, params) else "finetune"
        model = registry.Model(
            name=model_name(params, problem),
            description=f"{problem.title}: P({meaning}) from an image. For research, not for clinical use.",
            fingerprint=dvc_hash(path),
            run_id=run_id,
            tags={**tags, "threshold": str(params.threshold), "model": kind},
            loader="annoshift.study.pyfunc",
            save=partial(_save_servable, path, params.weights),
            example=_synthetic_example,
        )
        with store.alone():
            registry.register(store, model)


def _save_servable(model: Path, weights: str | None, path: Path) -> None:
    """A head is stored alone, so it gets its network here."""
    if head := read_head(model):
        save_frozen(path, resnet18_weights(weights), head.coef, head.intercept)
    else:
        shutil.copyfile(model, path)


@cache
def _synthetic_example() -> Any:
    return draw_phantoms(1, seed=0)[0][:1]
