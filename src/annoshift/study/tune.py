"""Stage: choose each model's settings with Optuna, on the validation split alone."""

from __future__ import annotations

from dataclasses import replace

import optuna

from annoshift.study import layout
from annoshift.study.learners import Curves, Learner, learner
from annoshift.study.params import Params
from annoshift.study.problems import Problem, problems
from annoshift.study.records import Live, sealed, write_runs
from annoshift.tracking import Run

_RANDOM_TRIALS = 4  # before the sampler starts to learn from the results


def run(params: Params, name: str) -> None:
    tuned = problems(name) if params.tune.trials else []
    searches = {p.role: search(p, learner(p, params), params) for p in tuned}
    write_runs(layout.tuning(name), searches)
    if searches:  # each checkpoint takes 180 MB, and training needs only the winners'
        winners = {search.tags.get("checkpoint") for search in searches.values()}
        for file in (layout.CHECKPOINTS / name).glob("*"):
            if file.name not in winners:
                file.unlink()


def search(problem: Problem, model: Learner, params: Params) -> Run:
    """The search as a run, whose `settings` are the best trial's. The first trial has params.yaml's values.

    Nothing here is stored between attempts: the sampler is seeded and fits resume from their checkpoints,
    so a killed search replays itself up to where it was.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize" if model.maximise else "minimize",
        sampler=optuna.samplers.TPESampler(seed=params.seed, n_startup_trials=_RANDOM_TRIALS),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3),
    )
    study.enqueue_trial(model.start)
    labels = {"condition": problem.variant, "role": problem.role}
    described = {
        "model": model.kind,
        "trials": params.tune.trials,
        "objective": model.objective,
        "seed": params.seed,
    }
    search = Run(f"tune {problem.title}", described, tags={"kind": "tuning", **labels, **problem.hashes()})
    live, trials = Live(replace(search, params={**described, "start": model.start}), slow=model.slow), []
    for number in range(params.tune.trials):
        trial = _trial(study, model)
        tags = {"kind": "trial", **labels, **trial.tags}
        trials.append(sealed(replace(trial, name=f"trial {number}, {problem.title}", tags=tags)))
        live.add_child(trials[-1])
    best = trials[study.best_trial.number]
    print(f"{problem.title}: trial {study.best_trial.number} is the best of {len(trials)}")
    chosen = {**described, "start": model.start, "settings": best.params}
    tags = {**best.tags, **search.tags}
    return live.finish(replace(search, params=chosen, metrics=best.metrics, tags=tags, children=trials))


def _trial(study: optuna.Study, model: Learner) -> Run:
    trial = study.ask()
    settings, seen = model.suggest(trial), Curves()

    def prune_if_weak(curves: Curves) -> None:
        seen.update(curves)
        trial.report(curves["val_auroc"][-1], step=len(curves["val_auroc"]))
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        fit = model.fit(settings, prune_if_weak)
    except optuna.TrialPruned:
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        return Run("", settings, {"best_val_auroc": max(seen["val_auroc"])}, {"state": "pruned"}, seen)
    study.tell(trial, fit.metrics[model.objective])
    tags = {"state": "complete"} | ({"checkpoint": fit.checkpoint} if fit.checkpoint else {})
    return Run("", settings, fit.metrics, tags, seen)
