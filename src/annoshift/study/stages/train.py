"""Stage: train A's model, and each condition's model B and domain classifier. Then predict held-out rows."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from annoshift.study import layout
from annoshift.study.learners import Frozen, identity, labelled, learner, once_each, predict
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, every_problem, problems, read_match, rows, write_match
from annoshift.study.records import read_runs, write_runs
from annoshift.study.reuse import Made, content, keep_only
from annoshift.study.storage import dvc_hash, dvc_tags, fingerprint, write_table
from annoshift.tracking import Run, Store

_COLUMNS = ("by_a", "by_b", "p_in_b")


def run(params: Params) -> None:
    made, inputs = Made("train"), {}
    for problem in every_problem(params):
        folds = content(problem.folds(params.seed)) if params.cross_fits else None
        data = identity(problem, params, ("train", "val", "all") if params.cross_fits else ("train", "val"))
        inputs[problem] = [data, folds, _tuned(problem)]
    fits = once_each(made, inputs, params, partial(_files, params=params), _train)
    written = []
    for name in params.variants:
        write_runs(layout.training(name), {p.role: _named(fits[p], p) for p in problems(name)})
        written.append(layout.training(name))
        if name != REFERENCE:
            write_table(layout.predictions(name), _predictions(name, params))
            # The models of corrected images are of use only with their correction.
            correction = layout.corrected_models(name) / "correction.json"
            write_match(correction, *read_match(layout.correction(name)))
            written += [layout.predictions(name), correction]
    made.finish(layout.MODELS, layout.TRAINING, layout.PREDICTIONS, besides=written)
    keep_only((), layout.FITS)


def _tuned(problem: Problem) -> dict[str, object] | None:
    search = read_runs(layout.tuning(problem.variant)).get(problem.role)
    return search.params["settings"] if search else None


def _files(problem: Problem, params: Params) -> list[Path]:
    path = layout.model(problem.variant, problem.role)
    return [path, layout.fold_models(path)] if params.cross_fits else [path]


def _named(run: Run, problem: Problem) -> Run:
    run, path = labelled(run, problem, "train"), layout.model(problem.variant, problem.role)
    return replace(run, tags={**run.tags, **dvc_tags(path)})


def _train(problem: Problem, params: Params, store: Store) -> Run:
    model, tuned = learner(problem, params), _tuned(problem)
    path = layout.model(problem.variant, problem.role)
    settings = tuned or model.start
    described = {"model": model.kind, "tuned": tuned is not None, "seed": params.seed, **settings}
    with store.live(labelled(Run("", described, tags={"kind": "training"}), problem, "train")) as live:
        fit = model.fit(settings, lambda curves: live.update(curves=curves))
        fit.save(path)
        if params.cross_fits and isinstance(model, Frozen):
            model.cross_fit(settings, layout.fold_models(path))
        print(f"{problem.title}: validation AUROC {fit.metrics['best_val_auroc']:.3f}", flush=True)
        sign = fingerprint(described, fit.metrics, dvc_hash(path))
        return live.update(dvc_tags(path), metrics=fit.metrics, curves=fit.curves, fingerprint=sign)


def _predictions(condition: str, params: Params) -> pd.DataFrame:
    """A's and B's held-out rows under all three models. A patient's number is the same in both domains."""
    cases, trained = rows((REFERENCE, condition), params.evaluated), problems(condition)
    table = cases.assign(patient=pd.factorize(cases["subject"])[0])[["image", "patient", "in_b", "label"]]
    first = Problem(REFERENCE, "task"), Problem(condition, "task"), Problem(condition, "domain")
    again = [Problem(condition, f"corrected_{role}") for role in ("a", "b", "domain")]
    for column, model in zip(_COLUMNS, first, strict=True):
        table[column] = predict(model, first[-1], params)
    if again[-1] in trained:
        for column, old, new in zip(_COLUMNS, first, again, strict=True):
            table[f"corrected_{column}"] = predict(new if new in trained else old, again[-1], params)
    return table
