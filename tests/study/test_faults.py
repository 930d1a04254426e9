"""Kills, Ctrl-C, a full disk, damaged files and two runs at once, with the real DVC and MLflow."""

import hashlib
import os
import re
import signal
import sys
import time

import numpy as np
import pytest
from mlflow import MlflowClient

from annoshift.study import layout
from annoshift.study.storage import write_array
from annoshift.tracking import check_store
from annoshift.util.errors import InputError

pytestmark = pytest.mark.xdist_group("study")
STUDY = (sys.executable, "src/annoshift/study")
LAUNCH = (*STUDY, "launch", "aggregate")  # what `mlflow run .` runs


def started(output):
    return re.findall(r"Running stage '(.+?)'", output)


def read_until(process, line):
    output = ""
    while line not in output:
        more = process.stdout.readline()
        assert more, output
        output += more
    return output


def signalled(process, how):
    """The rest of its output. The signal goes to the whole process group, as a terminal's does."""
    os.killpg(process.pid, how)
    return process.communicate()[0]


def cached(project, file):
    name = hashlib.md5((project.root / file).read_bytes()).hexdigest()
    return project.root / ".dvc/cache/files/md5" / name[:2] / name[2:]


def test_a_run_that_is_stopped_in_every_way_ends_as_an_unbroken_one(study, study_copy, runs_of):
    project = study_copy
    lost = [layout.degraded("acquisition"), layout.SYNTHETIC / "verdicts.json"]
    for file in lost:  # from the folder and the cache, so that two stages have work to do
        cached(project, file).unlink()
        (project.root / file).unlink()

    full = project.run("bash", "-c", 'ulimit -f 8000; exec "$@"', "-", *STUDY, "variants", fails=True)
    assert "File too large. Free some space, then run the same command to resume." in full
    assert not (project.root / lost[0]).exists()
    for file in [*project.root.glob("mlflow.db*"), project.root / layout.LOGGED]:
        file.unlink()

    second = project.start(*LAUNCH, PYTHONUNBUFFERED="1")
    output = read_until(second, "annotation: annotation") + signalled(second, signal.SIGINT)
    assert "Stopped. Run the same command to resume." in output
    assert "Traceback" not in output
    assert started(output) == ["variants", "synthetic"]
    assert [run.info.status for run in runs_of(project.uri, "synthetic")] == ["KILLED"]

    third = project.start(*LAUNCH)
    assert started(read_until(third, "Logging the verdicts")) == ["synthetic", "aggregate"]
    while third.poll() is None and not list(project.root.glob("mlruns/*/models/*")):
        time.sleep(0.05)
    assert "Verdicts" not in signalled(third, signal.SIGKILL)

    both = [project.start(*LAUNCH) for _ in range(2)]
    outputs = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    assert started("".join(outputs)) == ["aggregate"]
    assert sum("Another run is at work" in output for output in outputs) == 1
    for file in [*lost, layout.VERDICTS]:
        assert (project.root / file).read_bytes() == (study.root / file).read_bytes()
    for kind in ("training", "trial", "condition"):
        assert len(runs_of(project.uri, kind)) == len(runs_of(study.uri, kind))
    assert {int(version.version) for version in MlflowClient(project.uri).search_model_versions()} == {1}


def test_damaged_outputs_cache_and_lock_are_made_whole(study, study_copy, tmp_path):
    root, cut, flipped = study_copy.root, layout.predictions("annotation"), layout.SPLITS
    (root / cut).write_bytes((root / cut).read_bytes()[:2000])
    held = cached(study_copy, flipped)
    held.chmod(0o644)
    held.write_bytes(held.read_bytes().replace(b"train", b"trian"))
    held.chmod(0o444)  # DVC trusts a file that is read-only
    (root / ".dvc/cache").rename(tmp_path / "elsewhere")
    study_copy.run("dvc", "cache", "dir", tmp_path / "elsewhere")
    (root / flipped).unlink()
    lock = (root / "dvc.lock").read_text()
    (root / "dvc.lock").write_text(lock[: lock.rindex("md5: ") + 2])
    (root / layout.SCRATCH / "rwlock").write_text("")
    (partial := root / layout.MODELS / ".partial-0123456789ab.safetensors").write_bytes(b"half")

    output = study_copy.run(*STUDY, "launch", "train")
    assert "split" in started(output) and "ingest" not in started(output)
    assert (output.count("was damaged"), output.count("and 0 are new")) == (2, 2)
    assert not partial.exists()
    for file in (cut, flipped):
        assert (root / file).read_bytes() == (study.root / file).read_bytes()


def test_changed_code_is_never_handed_an_old_result(study_copy):
    """Not from the stage's index, and not from the embeddings that a kill would resume from."""
    write_array(study_copy.root / layout.IMAGES, np.load(study_copy.root / layout.IMAGES)[:8])
    study_copy.set({"only": "annotation"})
    stage = study_copy.root / "src/annoshift/study/stages/embed.py"
    stage.write_text(stage.read_text().replace("    keep_only((), layout.EMBEDDINGS)", "    pass"))
    study_copy.run(*STUDY, "embed")
    assert any(path.is_file() for path in (study_copy.root / layout.EMBEDDINGS).rglob("*"))
    before = np.load(study_copy.root / layout.features("reference"))
    encoders = study_copy.root / "src/annoshift/inputs/image/encoders.py"
    encoders.write_text(
        encoders.read_text().replace("        return output\n", "        return 2 * output\n")
    )
    study_copy.run(*STUDY, "embed")
    np.testing.assert_array_equal(np.load(study_copy.root / layout.features("reference")), 2 * before)


def test_runs_that_start_together_make_one_sound_store(study, tmp_path):
    uri = f"sqlite:///{tmp_path / 'new.db'}"
    three = [study.start(*STUDY, "store", MLFLOW_TRACKING_URI=uri) for _ in range(3)]
    assert [(process.communicate()[0], process.returncode) for process in three] == [(f"{uri}\n", 0)] * 3
    assert sorted(found.name for found in MlflowClient(uri).search_experiments()) == [
        "Default",
        "annoshift",
        "annoshift-training",
    ]


@pytest.mark.parametrize(
    "damage", [lambda db: db[: len(db) // 2], lambda db: np.random.default_rng(0).bytes(9999)]
)
def test_a_damaged_store_is_named_before_any_work(study, tmp_path, monkeypatch, damage):
    (tmp_path / "mlflow.db").write_bytes(damage((study.root / "mlflow.db").read_bytes()))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    with pytest.raises(InputError, match=r"mlflow\.db: .*Move that file aside"):
        check_store()
