import shutil
from dataclasses import replace

import numpy as np
import optuna
import pytest
import torch
from sklearn.metrics import log_loss

from annoshift.inputs.image.weights import at_usual_scale, read_state
from annoshift.study import finetune
from annoshift.study.finetune import Recipe, fine_tune, predict
from annoshift.util.errors import InputError

QUICK = Recipe(max_epochs=3, batch_size=8, learning_rate=3e-4)


def stripes(count, seed):
    """Noisy 64-pixel images. The positive ones have a bright band across them."""
    y = np.arange(count) % 2
    images = np.random.default_rng(seed).integers(0, 100, (count, 64, 64), dtype=np.uint8)
    images[y == 1, 24:40] += 150
    return images, y


TRAIN, VAL = stripes(24, 0), stripes(16, 1)


@pytest.fixture
def fit(weights, tmp_path):
    def run(recipe=QUICK, train=TRAIN, **options):
        return fine_tune(train, VAL, weights=weights, checkpoints=tmp_path / "held", recipe=recipe, **options)

    yield run
    shutil.rmtree(tmp_path / "held", ignore_errors=True)  # a checkpoint is 180 MB


@pytest.fixture(scope="module")
def unbroken(weights, tmp_path_factory):
    tuned = fine_tune(TRAIN, VAL, weights=weights, checkpoints=tmp_path_factory.mktemp("fit"), recipe=QUICK)
    last = finetune._read_checkpoint(tuned.checkpoint)[1]["last"]
    tuned.checkpoint.unlink()
    return tuned, last


@pytest.fixture
def trained_epochs(monkeypatch):
    """Grows by one for each epoch that is really trained."""
    calls, train = [], finetune._Fit._train
    monkeypatch.setattr(finetune._Fit, "_train", lambda *given: calls.append(1) or train(*given))
    return calls


def test_the_default_recipe_is_the_thesis():
    assert Recipe() == Recipe(learning_rate=1e-4, weight_decay=1e-4, max_epochs=30, patience=7, min_gain=1e-4)


def test_it_learns_in_every_layer(unbroken, weights):
    tuned, start = unbroken[0], at_usual_scale(read_state(weights))
    assert tuned.best.val_auroc > 0.9
    assert tuned.history[-1].train_loss < tuned.history[0].train_loss * 0.7
    assert tuned.state["fc.weight"].shape == (2, 512)
    assert not [name for name in start if "weight" in name and torch.equal(start[name], tuned.state[name])]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums are not repeatable")
def test_a_pruned_or_killed_fit_resumes_to_the_same_bits(unbroken, fit, trained_epochs):
    def prune(epoch):
        raise optuna.TrialPruned

    with pytest.raises(optuna.TrialPruned):
        fit(on_epoch=prune)
    assert len(trained_epochs) == 1
    seen = []
    resumed = fit(on_epoch=seen.append)
    assert len(trained_epochs) == 3
    assert tuple(seen) == resumed.history == unbroken[0].history
    torch.testing.assert_close(resumed.state, unbroken[0].state, rtol=0, atol=0)
    last = finetune._read_checkpoint(resumed.checkpoint)[1]["last"]
    torch.testing.assert_close(last, unbroken[1], rtol=0, atol=0)


def test_early_stopping_keeps_the_best_epoch(fit, monkeypatch):
    scores = iter([0.6, 0.8, 0.80005, 0.7, 0.99])  # the third gains less than min_gain
    monkeypatch.setattr(finetune, "auroc", lambda *_: next(scores))
    tuned = fit(replace(QUICK, max_epochs=30, patience=2), (TRAIN[0][:8], TRAIN[1][:8]))
    assert (len(tuned.history), tuned.best.number) == (4, 2)
    loss = log_loss(VAL[1], predict(tuned.state, VAL[0]))
    assert min(tuned.history, key=lambda epoch: abs(epoch.val_loss - loss)).number == 2


def test_only_a_whole_checkpoint_of_the_same_fit_is_resumed(fit, trained_epochs, caplog):
    """Nor does a batch hold a single image, on which batch norm raises at this size."""
    once, few = replace(QUICK, max_epochs=1, batch_size=2), (TRAIN[0][:3, :32, :32], TRAIN[1][:3])
    checkpoint = fit(once, few).checkpoint
    fit(once, few)
    assert len(trained_epochs) == 1
    fit(once, (few[0], 1 - few[1]))
    fit(replace(once, weight_decay=0.1), few)
    assert len(trained_epochs) == 3
    whole = checkpoint.read_bytes()
    spoilt = [whole[:1_000_000], whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]]
    spoilt += [whole.replace(b"val_loss", b"val_lost", 1)]
    for number, content in enumerate(spoilt, 1):
        checkpoint.write_bytes(content)
        assert finetune._read_checkpoint(checkpoint) == ({}, {})
        assert caplog.text.count("is damaged") == number
    assert np.isfinite(fit(once, few).best.train_loss) and len(trained_epochs) == 4


def test_balancing_weighs_the_classes_equally(fit):
    """On copies of one image, the balanced loss is the mean of the plain losses for y and for 1 − y."""
    copies, y = TRAIN[0][[0] * 8], np.arange(8) < 1
    once = replace(QUICK, max_epochs=1, mirror=False)
    plain = [fit(once, train=(copies, labels)).best.train_loss for labels in (y, ~y)]
    balanced = fit(replace(once, balanced=True), train=(copies, y)).best.train_loss
    assert balanced == pytest.approx(np.mean(plain), rel=1e-3)
    assert balanced != pytest.approx(plain[0], rel=1e-2)


def test_divergence_names_the_learning_rate(fit):
    with pytest.raises(InputError, match=r"diverged in epoch 1\. Lower its learning_rate"):
        fit(replace(QUICK, learning_rate=1e30))


@pytest.mark.parametrize(
    ("labels", "message"), [(np.zeros(24), "needs both 0 and 1"), (np.arange(23) % 2, "one label each")]
)
def test_unusable_labels(fit, labels, message):
    with pytest.raises(InputError, match=message):
        fit(train=(TRAIN[0], labels))
