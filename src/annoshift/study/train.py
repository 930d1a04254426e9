"""Stage: train A's model, or a condition's model B and domain classifier, and predict the test split."""

from __future__ import annotations

import shutil
from dataclasses import replace

import pandas as pd

from annoshift.study import layout
from annoshift.study.learners import learner, predict
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, problems, rows
from annoshift.study.records import Live, read_match, read_runs, write_match, write_runs
from annoshift.study.storage import dvc_hash, write_table
from annoshift.tracking import Run

_COLUMNS = ("by_a", "by_b", "p_in_b")


def run(params: Params, name: str) -> None:
    tuning = read_runs(layout.tuning(name))
    write_runs(layout.training(name), {p.role: _train(p, tuning.get(p.role), params) for p in problems(name)})
    if name != REFERENCE:
        write_table(layout.predictions(name), _predictions(name))
        # The models of corrected images are of use only with their correction.
        write_match(layout.corrected_models(name) / "correction.json", *read_match(layout.correction(name)))
    shutil.rmtree(layout.CHECKPOINTS / name, ignore_errors=True)


def _train(problem: Problem, tuning: Run | None, params: Params) -> Run:
    model, path = learner(problem, params), layout.model(problem.variant, problem.role)
    settings = dict(tuning.params["settings"]) if tuning else model.start
    run = Run(
        f"train {problem.title}",
        {"model": model.kind, "tuned": tuning is not None, "seed": params.seed, **settings},
        tags={"kind": "training", "condition": problem.variant, "role": problem.role, **problem.hashes()},
    )
    live = Live(run, slow=model.slow)
    fit = model.fit(settings, lambda curves: live.update(replace(run, curves=curves)))
    fit.save(path)
    print(f"{problem.title}: validation AUROC {fit.metrics['best_val_auroc']:.3f}")
    tags = {**run.tags, f"dvc.{path.as_posix()}": dvc_hash(path)}
    return live.finish(replace(run, metrics=fit.metrics, curves=fit.curves, tags=tags))


def _predictions(condition: str) -> pd.DataFrame:
    """A's and B's test rows under all three models. A patient's number is the same in both domains."""
    cases, trained = rows((REFERENCE, condition), "test"), problems(condition)
    table = cases.assign(patient=pd.factorize(cases["subject"])[0])[["image", "patient", "in_b", "label"]]
    first = Problem(REFERENCE, "task"), Problem(condition, "task"), Problem(condition, "domain")
    again = [Problem(condition, f"corrected_{role}") for role in ("a", "b", "domain")]
    for column, model in zip(_COLUMNS, first, strict=True):
        table[column] = predict(model, first[-1])
    if again[-1] in trained:
        for column, old, new in zip(_COLUMNS, first, again, strict=True):
            table[f"corrected_{column}"] = predict(new if new in trained else old, again[-1])
    return table
