"""Stage: choose each model's settings with Optuna, on the validation split alone."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from annoshift.study import layout
from annoshift.study.figures.search import write_search_figures
from annoshift.study.fitting import identity, labelled, once_each
from annoshift.study.learners import Curves, Learner, checkpoints, learner
from annoshift.study.params import Params
from annoshift.study.problems import Problem, every_problem
from annoshift.study.records import opened_store, sealed, write_runs
from annoshift.study.reuse import Made, keep_only
from annoshift.study.storage import fingerprint
from annoshift.tracking import Run, Store

_RANDOM_TRIALS = 4  # before the sampler starts to learn from the results


def run(params: Params) -> None:
    made, (store, experiment) = Made("tune"), opened_store()
    tuned = every_problem(params) if params.tune.trials else []
    keys = {problem: made.key(identity(problem, params), params.tune.trials) for problem in tuned}

    def work(problem: Problem) -> Run:
        return search(problem, learner(problem, params), params, store, experiment)

    searches = once_each(made, keys, params, _files, work)
    for name in params.variants:
        own = {
            p.role: labelled(run, p, "tune", artifacts=_files(p))
            for p, run in searches.items()
            if p.variant == name
        }
        write_runs(layout.tuning(name), own)
    made.finish(layout.OPTUNA, layout.TUNING, besides=map(layout.tuning, params.variants))
    if searches:  # each checkpoint takes 180 MB, and training needs only the winners'
        keep_only((checkpoints() / run.tags.get("checkpoint", "") for run in searches.values()), layout.FITS)


def _files(problem: Problem) -> list[Path]:
    """The journal that Optuna's own tools open, and its plots."""
    folder = layout.OPTUNA / f"{problem.variant}-{problem.role}"
    return [folder / name for name in ("journal.log", "history.png", "importances.png")]


def search(problem: Problem, model: Learner, params: Params, store: Store, experiment: str) -> Run:
    """The search as a run, whose `settings` are the best trial's. The first trial has params.yaml's values.

    The sampler is seeded and fits resume from their checkpoints, so a killed search replays itself up to
    where it was.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    journal, *figures = _files(problem)
    keep_only((), journal.parent)
    study = optuna.create_study(
        study_name=problem.title,
        storage=JournalStorage(
            JournalFileBackend(str(journal), optuna.storages.journal.JournalFileOpenLock(str(journal)))
        ),
        direction="maximize" if model.maximise else "minimize",
        sampler=optuna.samplers.TPESampler(seed=params.seed, n_startup_trials=_RANDOM_TRIALS),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3),
    )
    study.enqueue_trial(model.start)
    described = {"model": model.kind, "trials": params.tune.trials, "objective": model.objective}
    described |= {"seed": params.seed, "start": model.start}
    search = labelled(Run("", described, tags={"kind": "tuning"}), problem, "tune")
    with store.live(search, experiment) as live:
        trials = [
            _trial(study, model, problem, store, experiment, live.id) for _ in range(params.tune.trials)
        ]
        best = trials[study.best_trial.number]
        print(f"{problem.title}: trial {study.best_trial.number} is the best of {len(trials)}", flush=True)
        write_search_figures(study, model.objective, *figures)
        search = replace(
            search,
            params={**described, "settings": best.params},
            metrics=best.metrics,
            tags={**best.tags, **search.tags},
            artifacts=_files(problem),
            children=trials,
            fingerprint=fingerprint(described, [trial.fingerprint for trial in trials]),
        )
        live.update(search)
    return search


def _trial(
    study: optuna.Study, model: Learner, problem: Problem, store: Store, experiment: str, parent: str
) -> Run:
    trial = study.ask()
    labels = {"kind": "trial", "condition": problem.variant, "role": problem.role}
    run, seen = Run(f"trial {trial.number}, {problem.title}", model.suggest(trial), tags=labels), Curves()
    with store.live(run, experiment, parent) as live:

        def prune_if_weak(curves: Curves) -> None:
            seen.update(curves)
            live.update(replace(run, curves=curves))
            trial.report(curves["val_auroc"][-1], step=len(curves["val_auroc"]))
            if trial.should_prune():
                raise optuna.TrialPruned

        try:
            fit = model.fit(dict(run.params), prune_if_weak)
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            metrics, tags = {"best_val_auroc": max(seen["val_auroc"])}, {"state": "pruned"}
        else:
            study.tell(trial, fit.metrics[model.objective])
            metrics, tags = (
                fit.metrics,
                {"state": "complete"} | ({"checkpoint": fit.checkpoint} if fit.checkpoint else {}),
            )
        run = replace(run, metrics=metrics, tags=labels | tags, curves=seen)
        live.update(run := replace(run, fingerprint=sealed(Run("", run.params, metrics)).fingerprint))
    return run
