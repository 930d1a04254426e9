"""What release 0.1.0 stored still opens. The samples in tests/stored are synthetic, and are never rewritten.

Their networks are ResNet-18s with three live channels a layer, so that the files compress.
"""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest

from annoshift.study import layout, params, records, storage
from annoshift.study.findings import finding_run
from annoshift.study.learners import read_head
from annoshift.study.stages import aggregate, diagnose
from annoshift.tracking import Store
from annoshift.util.errors import InputError

STORED = Path(__file__).resolve().parents[1] / "stored"


def unpacked(file, folder):
    folder.mkdir(exist_ok=True)
    (folder / file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    return folder / file.stem


@pytest.fixture
def old_study(folder):
    shutil.copytree(STORED / "study", folder.root, dirs_exist_ok=True)
    return params.load()


def test_the_first_params_file_means_what_it_meant(make_params):
    old, today = params.load(STORED / "params/params.yaml"), make_params()
    assert len(old.conditions) == 5
    assert old.conditions.items() <= today.conditions.items()
    assert [aggregate.induced(old, name) for name in old.conditions] == [(name,) for name in old.conditions]


def test_stored_arrays_and_a_head_give_the_stored_prediction(old_study):
    from annoshift.study.stages.ingest import manifest

    table = storage.read_table(layout.MANIFEST)
    assert manifest(storage.read_array(layout.IMAGES), table).equals(table)
    row = storage.read_table(layout.predictions("annotation")).iloc[0]
    features = storage.read_array(layout.features("reference"))[int(row.image)]
    assert read_head(layout.model("reference", "task")).predict(features) == pytest.approx(row.by_a)


def test_stored_predictions_give_the_stored_verdicts_under_the_same_names(old_study):
    before, headline = (storage.read_json(file) for file in (layout.VERDICTS, layout.METRICS))
    for name in old_study.conditions:  # which the release didn't need
        storage.write_array(layout.degraded(name), np.empty((0, 0, 0), np.uint8))
    diagnose.run(old_study)
    aggregate.decide(old_study, Store())
    after = storage.read_json(layout.VERDICTS)
    assert before.keys() <= after.keys()
    for name, old in before["conditions"].items():
        new = after["conditions"][name]
        assert new["verdict"] == old["verdict"] == name
        assert old.keys() <= new.keys()
        assert {key: new["metrics"][key] for key in old["metrics"]} == pytest.approx(old["metrics"], abs=0.02)
        assert headline[name].keys() <= storage.read_json(layout.METRICS)[name].keys()


def test_stored_runs_are_logged(old_study, folder, runs_of):
    uri = folder.uri
    records.replay(Store(), "train", old_study)
    fits = {run.info.run_name: run.data.metrics["best_val_auroc"] for run in runs_of(uri, "training")}
    assert (len(fits), len(runs_of(uri, "trial"))) == (5, 5)
    assert fits["train model A"] == pytest.approx(0.977, abs=0.001)
    (scenario,) = storage.read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"].values()
    assert finding_run("", scenario, {}).tags["verdict"] == "recoverable_acquisition"


def test_a_stored_checkpoint_is_resumed(tmp_path):
    from annoshift.study.finetune import Recipe, fine_tune

    (checkpoint,) = (STORED / "checkpoint").glob("[!w]*.xz")
    weights = unpacked(STORED / "checkpoint/weights.safetensors.xz", tmp_path)
    held = unpacked(checkpoint, tmp_path / "held")
    x, y, sizes = np.load(STORED / "checkpoint/images.npy"), np.arange(4) % 2, [held.stat().st_size]
    options = {"weights": weights, "checkpoints": held.parent, "recipe": Recipe(max_epochs=2)}
    tuned = fine_tune((x[:4], y), (x[4:], y), on_epoch=lambda _: sizes.append(held.stat().st_size), **options)
    assert tuned.checkpoint == held
    assert sizes[0] == sizes[1] < sizes[2]  # the first epoch is reported before anything is written
    assert tuned.history[0].train_loss == 0.6771915555000305
    held.unlink()


def test_a_registered_model_predicts_what_it_did(tmp_path):
    import mlflow.pyfunc

    expected = json.loads((STORED / "model/expected.json").read_text())
    shutil.copy(STORED / "model/MLmodel", tmp_path)
    (tmp_path / "code").mkdir()  # without its own copy of the code, so that today's opens it
    for kind, file in (("frozen", "model"), ("fine_tuned", "fine_tuned")):
        stored = unpacked(STORED / f"model/{file}.safetensors.xz", tmp_path / "data")
        stored.replace(tmp_path / "data/model.safetensors")
        (found,) = mlflow.pyfunc.load_model(str(tmp_path)).predict([STORED / "model/phantom.png"])
        assert found == pytest.approx(expected[kind], abs=1e-5)


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (storage.read_json, b'{"schema": 2}', "has format 2"),
        (storage.read_table, b"image,schema\n0,2\n", "has format 2"),
        (storage.read_json, b'{"schema": 1, "a', "is damaged"),
        (storage.read_table, b"image,label,schema\n0,1,1\n1,", "is damaged"),
        (storage.read_table, b"", "is damaged"),
        (storage.read_array, (STORED / "checkpoint/images.npy").read_bytes()[:-1], "is damaged"),
    ],
    ids=range(6),
)
def test_a_later_format_or_half_a_file_is_refused(tmp_path, read, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "file")
