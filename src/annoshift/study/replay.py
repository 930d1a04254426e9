"""Add to the MLflow store the runs that it lacks, as after `dvc pull`, from the files that stages wrote."""

from __future__ import annotations

from pathlib import Path

from annoshift.study import layout
from annoshift.study.params import Params
from annoshift.study.problems import Problem
from annoshift.study.records import TRAINING, read_runs
from annoshift.tracking import Store


def replay(store: Store, path: Path, experiment: str = TRAINING) -> dict[str, str]:
    """The id of each run in a stage's file, whether it was in the store or has just been added."""
    with store.alone():
        return {role: store.log(run, store.experiment(experiment)) for role, run in read_runs(path).items()}


def validation(params: Params, store: Store) -> None:
    replay(store, layout.VALIDATION)


def tuning(params: Params, store: Store) -> None:
    for name in params.variants:
        replay(store, layout.tuning(name))


def training(params: Params, store: Store) -> dict[Problem, str]:
    """The searches and the fits. Returns each fit's run."""
    tuning(params, store)
    fits = {name: replay(store, layout.training(name)) for name in params.variants}
    return {Problem(name, role): run_id for name, own in fits.items() for role, run_id in own.items()}


def synthetic(params: Params, store: Store) -> None:
    replay(store, layout.SYNTHETIC / "runs.json", "")


def sweeps(params: Params, store: Store) -> None:
    replay(store, layout.SWEEPS / "runs.json", "")
