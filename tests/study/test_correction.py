"""The corrected conditions: where the estimate comes from, and what is trained on it."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

from annoshift.study import layout
from annoshift.study.degrade import degrade
from annoshift.study.findings import as_induced
from annoshift.study.learners import read_head
from annoshift.study.phantoms import draw_phantoms
from annoshift.study.problems import Problem, problems, read_match, write_match
from annoshift.study.records import read_runs
from annoshift.study.stages import correct, diagnose, embed, train, tune
from annoshift.study.storage import read_array, read_table, write_array, write_table

NAME = "acquisition_corrected"  # whose parameters say blur 1.4 and contrast 0.7


@pytest.fixture
def domains(folder):
    """Writes A and B, which share small phantoms, given what each side's scanner does to them."""

    def write(a, b, train=40, test=100):
        images, table = draw_phantoms((train + 20 + test) // 2, seed=2)
        images = np.ascontiguousarray(images[:, 48:112, 16:80])
        table = table.assign(image=range(len(table)), label=(table.grade >= 2) * 1)
        table["split"] = np.repeat(["train", "val", "test"], [train, 20, test])
        write_array(layout.IMAGES, a(images))
        write_array(layout.degraded(NAME), b(images))
        for side in ("reference", NAME):
            write_table(layout.cases(side), table)
        return images

    return write


@pytest.fixture
def make_params(make_params):
    return lambda changes=None: make_params({"only": NAME, **(changes or {})})


def run_stages(params):
    for stage in (correct, embed, tune, train):
        stage.run(params)


def soft(images):
    return degrade(images, blur=0.9, contrast=0.55)


def apart(one, other):
    """In grey levels, but for each image's mean, which neither blur nor contrast speaks of."""
    return (one - other.astype(int)).std(axis=(1, 2)).mean()


def test_a_sharper_b_is_the_side_that_is_changed_and_trained_again(domains, make_params):
    images, params = domains(soft, np.copy, test=10), make_params({"tune.trials": "0"})
    run_stages(params)
    assert Problem(NAME, "corrected_b") in problems(NAME)
    seen = Problem(NAME, "corrected_b").inputs("test", pixels=True)
    assert apart(seen, soft(images[60:])) < 1
    table, head = read_table(layout.predictions(NAME)), read_head(layout.model(NAME, "corrected_b"))
    assert table.corrected_by_b[10:].tolist() == pytest.approx(head.predict(embed.embedded(seen, params)))
    assert len(read_array(layout.corrected(NAME, True))) == 70


def test_a_difference_that_the_match_leaves_is_not_called_corrected(domains, make_params):
    def streaked(images):
        return gaussian_filter(images, (0, 0, 2)) // 2 + np.uint8(60) * (np.arange(64) % 8 == 0)

    params = make_params({"tune.trials": "0"})
    domains(np.copy, soft)
    correct.run(params)
    domains(np.copy, streaked, train=120)  # which that match doesn't fit
    for stage in (embed, tune, train):
        stage.run(params)
    for tried in (True, False):
        write_match(layout.correction(NAME), read_match(layout.correction(NAME))[0], tried)
        found = diagnose.measured(params, NAME).decide()
        assert (found.verdict, found.annotation.status) == ("nonrecoverable_acquisition", "not_identifiable")


def test_the_estimate_follows_the_training_images_alone_and_fine_tuning_learns_from_it(
    domains, make_params, monkeypatch
):
    from annoshift.study import finetune
    from annoshift.study.serving import load_predictor

    images = domains(np.copy, lambda own: np.concatenate([soft(own[:40]), 255 - own[40:]]), test=4)
    changes = {"model": "finetune", "domain_model": "frozen", "tune.trials": "0", "finetune.max_epochs": "1"}
    params, given, fine_tune = make_params(changes), [], finetune.fine_tune
    monkeypatch.setattr(finetune, "fine_tune", lambda *a, **k: given.append(a[0][0]) or fine_tune(*a, **k))
    run_stages(params)
    found = read_match(layout.correction(NAME))[0].difference
    assert (found.blur, found.contrast, found.inverted) == pytest.approx((0.9, 0.55, False), rel=0.05)
    off = [apart(own, soft(images[:40])) for own in given]  # A, B, and corrected A
    assert off[0] > 8 > 1 > off[2] > off[1] == 0
    assert read_runs(layout.training(NAME))["corrected_a"].params["model"] == "finetune"
    predicted = load_predictor(layout.model(NAME, "corrected_a")).predict(255 - images[60:])
    assert pd.read_csv(layout.predictions(NAME)).corrected_by_a[4:].tolist() == pytest.approx(
        predicted, abs=1e-3
    )


def test_a_wrong_verdict_after_the_correction_is_not_counted_as_right():
    found = dict.fromkeys(("verdict", "induced"), "recoverable_acquisition") | {
        "harmonised_induced": "prevalence"
    }
    said = [as_induced(found | {"harmonised_verdict": then}) for then in ("prevalence", "annotation")]
    assert said == [True, False]


def test_an_image_is_embedded_once_and_a_damaged_vector_again(tmp_path, monkeypatch, make_params):
    monkeypatch.chdir(tmp_path)
    images, params = draw_phantoms(2, seed=0)[0][:, :32, :32], make_params()
    first = embed.embedded(images, params)
    files = [file for file in layout.EMBEDDINGS.rglob("*") if file.is_file()]
    files[0].write_bytes(files[0].read_bytes()[:-1] + b"x")
    assert np.array_equal(embed.embedded(images, params), first)
    monkeypatch.setattr("annoshift.inputs.image.encoders._built", None)
    assert np.array_equal(embed.embedded(images[::-2], params), first[::-2])
