"""Heads and the search for their settings."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from annoshift.stats.influence import auroc
from annoshift.study import layout
from annoshift.study.heads import Trainer
from annoshift.study.learners import FineTuned, Fit, read_head
from annoshift.study.problems import write_match
from annoshift.study.records import opened_store, read_runs
from annoshift.study.stages import train, tune
from annoshift.study.storage import read_table, write_array, write_table


def sample(rows, seed, intercept=-2.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    y = (rng.random(rows) < expit(intercept + 1.5 * x[:, 0] - x[:, 1])).astype(int)
    return (x * [1, 10, 0.1, 1, 1, 0] + 3).astype(np.float32), y


@pytest.mark.parametrize("equal", [False, True])
def test_head_against_scikit_learn(equal):
    train, val = sample(500, 0), sample(200, 1)
    head, curves = Trainer(train, val, equal_classes=equal).fit(weight_decay=0.05, balanced=False)
    oracle = LogisticRegression(C=1 / (0.05 * 500), class_weight="balanced" if equal else None, tol=1e-8)
    expected = make_pipeline(StandardScaler(), oracle).fit(*train).predict_proba(val[0])[:, 1]
    assert head.predict(val[0]) == pytest.approx(expected, abs=2e-3)
    assert curves["val_auroc"][-1] == pytest.approx(roc_auc_score(val[1], expected), abs=2e-3)


def test_class_weighting_leaves_probabilities_calibrated():
    train, val = sample(20_000, 0), sample(20_000, 1)
    head, _ = Trainer(train, val, equal_classes=False).fit(weight_decay=1e-4, balanced=True)
    assert head.predict(val[0]).mean() == pytest.approx(val[1].mean(), abs=0.01)


def test_identical_sides_give_even_odds():
    x = sample(100, 0)[0]
    both = np.concatenate([x, x]), np.repeat([0, 1], 100)
    head, curves = Trainer(both, both, equal_classes=True).fit(weight_decay=1, balanced=True)
    assert head.predict(x) == pytest.approx(0.5, abs=1e-4)
    assert curves["val_loss"][-1] == pytest.approx(np.log(2))


def test_auroc_with_ties_against_scikit_learn():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 300), rng.integers(0, 5, 300).astype(float)
    assert auroc(y, scores) == pytest.approx(roc_auc_score(y, scores))


def write_domains(x, table):
    write_array(layout.IMAGES, np.zeros((len(x), 1, 1), np.uint8))
    write_array(layout.features("reference"), x)
    for path in (layout.features("no_shift"), layout.degraded("no_shift")):
        write_array(path, x[:0])
    for name in ("reference", "no_shift"):
        write_table(layout.cases(name), table)
    write_match(layout.correction("no_shift"), None, tried=False)


def test_cross_fitting_predicts_every_row_by_a_head_that_never_saw_its_subject(folder, make_params):
    """The labels are random, but a head that saw a subject would know its label."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(150, 400)).astype(np.float32).repeat(2, 0), rng.integers(2, size=150).repeat(2)
    splits = np.repeat(["train", "val", "test"], 100)
    write_domains(
        x, pd.DataFrame({"image": range(300), "subject": np.arange(300) // 2, "label": y, "split": splits})
    )
    params = make_params({"only": "no_shift", "split.disjoint": "true", "tune.trials": "0"})
    tune.run(params)
    train.run(params)
    table = read_table(layout.predictions("no_shift"))[:300]
    assert table.image.tolist() == list(range(300))
    assert roc_auc_score(y, table.by_a) == pytest.approx(0.5, abs=0.15)
    assert roc_auc_score(y[:100], read_head(layout.model("reference", "task")).predict(x[:100])) == 1


def test_tuning_never_sees_the_test_split(folder, make_params):
    x, y = sample(600, 0)
    table = pd.DataFrame({"image": range(600), "label": y, "split": np.repeat(["train", "val", "test"], 200)})
    searches = []
    for spoilt in (False, True):
        if spoilt:
            x[400:], table.loc[400:, "label"] = np.nan, 1
        write_domains(x, table)
        layout.index("tune").unlink(missing_ok=True)
        tune.run(make_params({"only": "no_shift"}))
        searches.append(
            [(t.params, t.metrics) for t in read_runs(layout.tuning("reference"))["task"].children]
        )
    assert searches[0] == searches[1]
    assert len({settings["weight_decay"] for settings, _ in searches[0]}) == 8


class KnownCurves(FineTuned):
    """Fine-tuning's search space, over curves that peak at a learning rate of 3e-4."""

    def __init__(self, params):
        self.start, self._domain = params.finetune.model_dump(), False

    def fit(self, settings, on_epoch):
        top, curve = 0.9 - 0.1 * abs(np.log10(settings["learning_rate"] / 3e-4)), []
        for epoch in range(1, 11):
            curve.append(top - 0.1 / epoch)
            on_epoch({"val_auroc": curve})
        return Fit({"best_val_auroc": float(curve[-1])}, {"val_auroc": curve}, print)


def test_the_search_starts_from_the_thesis_and_prunes_weak_trials(folder, make_params):
    params = make_params({"tune.trials": "12"})
    problem = SimpleNamespace(variant="reference", role="task", title="model A", hashes=dict, datasets=list)
    search = tune.search(problem, params, opened_store(), KnownCurves(params))
    first = search.children[0].params
    assert (first["learning_rate"], first["weight_decay"], first["patience"]) == (1e-4, 1e-4, 7)
    pruned = [trial for trial in search.children if trial.tags["state"] == "pruned"]
    assert min(len(trial.curves["val_auroc"]) for trial in pruned) == 3
    assert search.metrics["best_val_auroc"] == max(
        trial.metrics["best_val_auroc"] for trial in search.children
    )
    assert 1e-4 < search.params["settings"]["learning_rate"] < 9e-4


def test_a_tuned_fine_tune_keeps_only_the_best_checkpoint_and_trains_from_it(
    folder, monkeypatch, make_params
):
    from annoshift.study.phantoms import draw_phantoms

    splits = np.repeat(["train", "val", "test"], 8)
    table = pd.DataFrame({"image": range(24), "subject": range(24), "label": [0, 1] * 12, "split": splits})
    write_domains(sample(24, 0)[0], table)
    write_array(layout.IMAGES, draw_phantoms(12, seed=0)[0][:, ::4, ::4])
    changes = {"model": "finetune", "domain_model": "frozen", "tune.trials": "2", "finetune.max_epochs": "1"}
    tune.run(params := make_params({"only": "no_shift", **changes}))
    trials = read_runs(layout.tuning("reference"))["task"].children
    best = max(trials, key=lambda trial: trial.metrics["best_val_auroc"])
    assert [file.name for file in layout.FITS.glob("*/*")] == [best.tags["checkpoint"]]
    assert len({trial.tags["checkpoint"] for trial in trials}) == 2

    monkeypatch.setattr("torch.Tensor.backward", lambda *_: pytest.fail("it trained again"))
    train.run(params)
    assert read_runs(layout.training("reference"))["task"].metrics == best.metrics
