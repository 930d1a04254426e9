"""The two ways to make a model, behind one interface: a head on frozen features, or a fine-tuned network.

The stages that tune and train fit each distinct model once, and on all cores.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import safe_open
from safetensors.numpy import load_file, save
from scipy.special import expit

from annoshift.core.arrays import Floats
from annoshift.study import layout
from annoshift.study.heads import Head, Trainer
from annoshift.study.params import Params
from annoshift.study.problems import FOLDS, Problem
from annoshift.study.records import as_fields, from_fields, opened_store
from annoshift.study.reuse import Made, code_of, content
from annoshift.tracking import Run, Store
from annoshift.util.errors import require_format
from annoshift.util.files import atomic
from annoshift.util.parallel import one_thread, threaded

if TYPE_CHECKING:
    from optuna import Trial

Settings = dict[str, Any]
Curves = dict[str, list[float]]
OnEpoch = Callable[[Curves], object]
_HEAD, _FORMAT = "annoshift_head", 1  # a head file's metadata: its format's version


@dataclass(frozen=True, eq=False)
class Fit:
    metrics: dict[str, float]  # best_val_auroc and best_val_loss: those of the model that is kept
    curves: Curves
    save: Callable[[Path], object]
    checkpoint: str = ""  # the name of the file from which this fit can be had again


class Frozen:
    """Tuned for validation loss: net direction needs probabilities that are calibrated, not only ranked."""

    kind, objective, maximise = "frozen", "best_val_loss", False

    def __init__(self, problem: Problem, params: Params) -> None:
        self._problem, self._domain, self._seed = problem, problem.domain, params.seed
        self.start: Settings = params.frozen.model_dump() | ({"balanced": True} if self._domain else {})
        train, self._val = (problem.data(split, pixels=False) for split in ("train", "val"))
        self._trainer = Trainer(train, self._val, equal_classes=self._domain)

    def suggest(self, trial: Trial) -> Settings:
        decay = _log_range(trial, "weight_decay", self.start, 1e-2, 1e2)
        return {"weight_decay": decay, "balanced": self._domain or _either(trial)}

    def fit(self, settings: Settings, on_epoch: OnEpoch) -> Fit:
        head, curves = self._trainer.fit(**settings)
        metrics = {f"best_{name}": curves[name][-1] for name in ("val_auroc", "val_loss")}
        return Fit(metrics, curves, lambda path: _save_heads(path, head.coef, [head.intercept]))

    def cross_fit(self, settings: Settings, path: Path) -> None:
        """Store a head for each fold of all the splits together, fitted without that fold."""
        (x, y), folds, heads = self._problem.data("all", pixels=False), self._problem.folds(self._seed), []
        for fold in range(FOLDS):
            train = x[folds != fold], y[folds != fold]
            heads.append(Trainer(train, self._val, equal_classes=self._domain).fit(**settings)[0])
        _save_heads(path, [head.coef for head in heads], [head.intercept for head in heads])


class FineTuned:
    """Tuned and stopped on validation AUROC, as in the thesis."""

    kind, objective, maximise = "finetune", "best_val_auroc", True

    def __init__(self, problem: Problem, params: Params) -> None:
        from annoshift.inputs.image.weights import resnet18_weights

        self._problem, self._domain, self._seed = problem, problem.domain, params.seed
        self.start: Settings = params.finetune.model_dump() | ({"balanced": True} if self._domain else {})
        self._weights = resnet18_weights(params.weights)
        self._train, self._val = (problem.data(split, pixels=True) for split in ("train", "val"))

    def suggest(self, trial: Trial) -> Settings:
        return self.start | {
            "learning_rate": _log_range(trial, "learning_rate", self.start, 1e-5, 3e-3),
            "weight_decay": _log_range(trial, "weight_decay", self.start, 1e-6, 1e-1),
            "balanced": self._domain or _either(trial),
        }

    def fit(self, settings: Settings, on_epoch: OnEpoch) -> Fit:
        from annoshift.study.finetune import Epoch, Recipe, fine_tune
        from annoshift.study.serving import save_fine_tuned

        curves: Curves = {"train_loss": [], "val_loss": [], "val_auroc": []}

        def note(epoch: Epoch) -> None:
            for name, curve in curves.items():
                curve.append(getattr(epoch, name))
            on_epoch(curves)
            said = f"epoch {epoch.number}, validation AUROC {epoch.val_auroc:.3f}"
            print(f"{self._problem.title}: {said}", flush=True)

        tuned = fine_tune(
            self._train,
            self._val,
            weights=self._weights,
            checkpoints=checkpoints(),
            recipe=Recipe(**settings, seed=self._seed),
            on_epoch=note,
        )
        state, best = dict(tuned.state), tuned.best
        if settings["balanced"] and not self._domain:  # as for a head: back to the domain's own class shares
            share = self._train[1].mean()
            state["fc.bias"] = state["fc.bias"].clone()
            state["fc.bias"][1] += math.log(share / (1 - share))
        metrics = dict(best_val_auroc=best.val_auroc, best_val_loss=best.val_loss, best_epoch=best.number)
        return Fit(metrics, curves, lambda path: save_fine_tuned(path, state), tuned.checkpoint.name)


Learner = Frozen | FineTuned


def is_frozen(problem: Problem, params: Params) -> bool:
    return params.model == "frozen" or (problem.domain and params.domain_model == "frozen")


def learner(problem: Problem, params: Params) -> Learner:
    return (Frozen if is_frozen(problem, params) else FineTuned)(problem, params)


def identity(problem: Problem, params: Params, splits: Sequence[str] = ("train", "val")) -> list[Any]:
    """All that decides a model. Conditions that differ in none of it share the model."""
    frozen = is_frozen(problem, params)
    data = [content(*problem.data(split, pixels=not frozen)) for split in splits]
    return [data, problem.domain, (params.frozen if frozen else params.finetune).model_dump(), params.seed]


def once_each(
    made: Made,
    inputs: Mapping[Problem, Any],
    params: Params,
    files: Callable[[Problem], Sequence[Path]],
    work: Callable[[Problem, Params, Store], Run],
) -> dict[Problem, Run]:
    """Each problem's run and `files`. `work` makes them, for the first problem of any inputs that are new."""
    waiting = [problem for problem in inputs if made.lacks(files(problem), inputs[problem])]
    if waiting:
        store, heads = opened_store(), [problem for problem in waiting if is_frozen(problem, params)]

        def make(problem: Problem) -> None:
            made.keep(files(problem), run=as_fields(work(problem, params, store)))

        with one_thread():  # each, so that the number of cores changes no digit
            threaded(make, sorted(heads, key=lambda problem: not problem.domain))  # the longest first
        for problem in waiting:
            if problem not in heads:
                make(problem)
    distinct = len(set(made.keys.values()))
    print(f"{distinct} distinct models serve as {len(inputs)}, and {len(waiting)} are new")
    return {problem: from_fields(made.restored(files(problem))["notes"]["run"]) for problem in inputs}


def labelled(run: Run, problem: Problem, name: str, **more: Any) -> Run:
    """A shared model's run, under this problem's own names. Its fingerprint stays, so it is logged once."""
    tags = {key: value for key, value in run.tags.items() if not key.startswith("dvc.")}
    tags |= {"condition": problem.variant, "role": problem.role} | problem.hashes()
    return replace(run, name=f"{name} {problem.title}", tags=tags, datasets=problem.datasets(), **more)


def checkpoints() -> Path:
    """A fit that other code began is never resumed: dvc.lock would vouch for it."""
    return layout.FITS / code_of("tune")


def predict(model: Problem, cases: Problem, params: Params) -> Floats:
    """A stored model's probabilities for another problem's held-out rows."""
    path = layout.model(model.variant, model.role)
    if params.cross_fits:
        heads, folds = load_file(layout.fold_models(path)), cases.folds(params.seed)
        log_odds = cases.inputs("all", pixels=False) @ heads["coef"].T + heads["intercept"]
        return np.asarray(expit(log_odds[np.arange(len(folds)), folds]))
    if head := read_head(path):
        return head.predict(cases.inputs("test", pixels=False))
    from annoshift.study.serving import load_predictor

    return load_predictor(path).predict(cases.inputs("test", pixels=True))


def read_head(path: Path) -> Head | None:
    """None if the file holds a whole network."""
    with safe_open(path, "np") as file:
        if _HEAD not in (notes := file.metadata() or {}):
            return None
        require_format(path, int(notes[_HEAD]), _FORMAT)
        return Head(file.get_tensor("coef"), float(file.get_tensor("intercept")[0]))


def _save_heads(path: Path, coef: ArrayLike, intercept: ArrayLike) -> None:
    tensors = {"coef": np.asarray(coef), "intercept": np.asarray(intercept)}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, {_HEAD: str(_FORMAT)}))


def _log_range(trial: Trial, name: str, start: Settings, low: float, high: float) -> float:
    """A value from the range, widened to hold the starting value. A start of 0 switches the setting off."""
    value = start[name]
    return value and trial.suggest_float(name, min(low, value), max(high, value), log=True)


def _either(trial: Trial) -> bool:
    return bool(trial.suggest_categorical("balanced", [False, True]))
