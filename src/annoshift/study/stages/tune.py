"""Stage: choose each model's settings with Optuna, on the validation split alone."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from annoshift.report.figures.style import BLUE, ORANGE
from annoshift.study import layout
from annoshift.study.learners import Curves, Learner, checkpoints, identity, labelled, learner, once_each
from annoshift.study.params import Params
from annoshift.study.problems import Problem, every_problem
from annoshift.study.records import sealed, write_runs
from annoshift.study.reuse import Made, keep_only
from annoshift.study.storage import fingerprint, write_figure
from annoshift.tracking import Run, Store

_RANDOM_TRIALS = 4  # before the sampler starts to learn from the results


def run(params: Params) -> None:
    made, tuned = Made("tune"), every_problem(params) if params.tune.trials else []
    inputs = {problem: [identity(problem, params), params.tune.trials] for problem in tuned}
    searches = once_each(made, inputs, params, _files, search)
    for name in params.variants:
        own = [problem for problem in tuned if problem.variant == name]
        runs = {p.role: labelled(searches[p], p, "tune", artifacts=_files(p)) for p in own}
        write_runs(layout.tuning(name), runs)
    made.finish(layout.OPTUNA, layout.TUNING, besides=map(layout.tuning, params.variants))
    if searches:  # each checkpoint takes 180 MB, and training needs only the winners'
        keep_only((checkpoints() / run.tags.get("checkpoint", "") for run in searches.values()), layout.FITS)


def _files(problem: Problem) -> list[Path]:
    """The journal that Optuna's own tools open, and its plots."""
    folder = layout.OPTUNA / f"{problem.variant}-{problem.role}"
    return [folder / name for name in ("journal.log", "history.png", "importances.png")]


def search(problem: Problem, params: Params, store: Store, model: Learner | None = None) -> Run:
    """The search as a run, whose `settings` are the best trial's. The first trial has params.yaml's values.

    The sampler is seeded and fits resume from their checkpoints, so a killed search replays itself up to
    where it was.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    model = model or learner(problem, params)
    journal, *figures = _files(problem)
    keep_only((), journal.parent)
    study = optuna.create_study(
        study_name=problem.title,
        storage=JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))),
        direction="maximize" if model.maximise else "minimize",
        sampler=optuna.samplers.TPESampler(seed=params.seed, n_startup_trials=_RANDOM_TRIALS),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3),
    )
    study.enqueue_trial(model.start)
    described = {"model": model.kind, "trials": params.tune.trials, "objective": model.objective}
    described |= {"seed": params.seed, "start": model.start}
    with store.live(labelled(Run("", described, tags={"kind": "tuning"}), problem, "tune")) as live:
        trials = [_trial(study, model, problem, store, live.id) for _ in range(params.tune.trials)]
        best = trials[study.best_trial.number]
        print(f"{problem.title}: trial {study.best_trial.number} is the best of {len(trials)}", flush=True)
        _draw(study, model.objective, *figures)
        return live.update(
            {**best.tags, **live.run.tags},
            params={**described, "settings": best.params},
            metrics=best.metrics,
            artifacts=_files(problem),
            children=trials,
            fingerprint=fingerprint(described, [trial.fingerprint for trial in trials]),
        )


def _trial(study: optuna.Study, model: Learner, problem: Problem, store: Store, parent: str) -> Run:
    trial, labels = study.ask(), {"kind": "trial", "condition": problem.variant, "role": problem.role}
    settings = model.suggest(trial)
    with store.live(Run(f"trial {trial.number}, {problem.title}", settings, tags=labels), parent) as live:

        def prune_if_weak(curves: Curves) -> None:
            live.update(curves=curves)
            trial.report(curves["val_auroc"][-1], step=len(curves["val_auroc"]))
            if trial.should_prune():
                raise optuna.TrialPruned

        try:
            fit = model.fit(settings, prune_if_weak)
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            metrics, tags = {"best_val_auroc": max(live.run.curves["val_auroc"])}, {"state": "pruned"}
        else:
            study.tell(trial, fit.metrics[model.objective])
            metrics, tags = fit.metrics, {"state": "complete"}
            tags |= {"checkpoint": fit.checkpoint} if fit.checkpoint else {}
        return live.update(tags, metrics=metrics, fingerprint=sealed(Run("", settings, metrics)).fingerprint)


def _draw(study: optuna.Study, objective: str, history: Path, importances: Path) -> None:
    """Optuna's own plots go through pyplot, which searches on several threads can't share."""
    done = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    numbers, values = [trial.number for trial in done], [trial.values[0] for trial in done]
    best = np.maximum if study.direction == optuna.study.StudyDirection.MAXIMIZE else np.minimum
    axes = _axes(study, "trial", objective)
    axes.plot(numbers, values, "o", color=BLUE, label="this trial")
    axes.step(numbers, best.accumulate(values), where="post", color=ORANGE, label="the best so far")
    axes.set_xticks(numbers[:: len(numbers) // 12 + 1])
    axes.legend(frameon=False)
    write_figure(history, axes.figure)

    with warnings.catch_warnings(action="ignore"):  # about how few trials there are
        shares = optuna.importance.get_param_importances(study) if len(set(values)) > 1 else {}
    axes = _axes(study, "importance" if shares else "no setting can be judged: no two trials differ", "")
    axes.barh(list(shares), list(shares.values()), 0.5, color=BLUE)
    axes.set_xlim(0, 1)
    write_figure(importances, axes.figure)


def _axes(study: optuna.Study, x: str, y: str) -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.2)).add_axes((0.2, 0.16, 0.76, 0.72), xlabel=x, ylabel=y)
    axes.set_title(study.study_name, fontsize=9)
    return axes
