"""What a model gains on A's held-out knees by also training on B, with raw or aligned labels."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import annoshift
from annoshift import Domain
from benchmarks.rereads.cells import Cell
from benchmarks.rereads.trial import diagnosed, generator, reread
from benchmarks.verdicts.real import Folders, Knees
from benchmarks.verdicts.simulated import Draw
from benchmarks.verdicts.store import Record

TRAINING = ("A alone", "A + raw B", "A + aligned B", "A + aligned B, 100 re-reads", "A + B graded by A")
_TEST_SUBJECTS = 500


@dataclass(frozen=True)
class Setting:
    name: str
    knees: Knees
    subjects: int | None = None  # of A, to train on; by default all but the test set's


def settings(folders: Folders) -> list[Setting]:
    return [
        Setting("B: KL ≥ 1", Knees(folders=folders, cut_b=1)),
        Setting("B: KL ≥ 3", Knees(folders=folders, cut_b=3)),
        Setting("B: KL ≥ 1, 80% of KL 0 dropped", Knees(folders=folders, cut_b=1, thinned=0)),
        Setting("B: KL ≥ 1; A has 150 subjects", Knees(folders=folders, cut_b=1), subjects=150),
    ]


def pooling(setting: Setting, seed: int, run: int) -> Record:
    """A's test subjects are unseen by the diagnosis too. Where `align` refuses, B is left out."""
    rng = generator(setting.name, seed, run)
    draw, second = Cell(setting.name, setting.knees, "").draw(rng)
    X, y, groups = np.asarray(draw.a.X), np.asarray(draw.a.y), np.asarray(draw.a.groups)
    subjects = rng.permutation(np.unique(groups))
    test = np.isin(groups, subjects[:_TEST_SUBJECTS])
    train = np.isin(groups, subjects[_TEST_SUBJECTS:][: setting.subjects])
    before = diagnosed(Draw(Domain(X[train], y[train], groups=groups[train]), draw.b, draw.gap), run)

    def aligned(result: annoshift.Diagnosis) -> np.ndarray:
        try:
            return annoshift.align(result).table["label_aligned"].to_numpy(int)
        except annoshift.InputError:
            return second[:0]

    record = {}
    labels = (second[:0], np.asarray(draw.b.y), aligned(before), aligned(reread(before, second)[0]), second)
    for name, of_b in zip(TRAINING, labels, strict=True):
        model = LogisticRegression(C=0.01, max_iter=1000)
        model.fit(np.r_[X[train], draw.b.X[: len(of_b)]], np.r_[y[train], of_b])
        auroc = roc_auc_score(y[test], model.decision_function(X[test]))
        record[name] = {"accuracy": float(model.score(X[test], y[test])), "auroc": float(auroc)}
    return record
