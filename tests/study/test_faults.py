"""Kills, Ctrl-C, a full disk, damaged files and two runs at once, with the real DVC and MLflow."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from multiprocessing import get_context

import numpy as np
import pytest
from mlflow import MlflowClient

from annoshift.study import layout, recovery
from annoshift.study.__main__ import main
from annoshift.study.params import load, read_values
from annoshift.study.stages import embed
from annoshift.study.storage import dvc_hash, read_json, write_array, write_json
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


def record_as_another_processor(project):
    """Commits other last digits in the metrics, and other hashes for them and for the synthetic scenarios."""
    file, lock = project.root / layout.METRICS, project.root / layout.LOCK
    metrics, before = read_json(file), dvc_hash(file)
    metrics["annotation"]["gap_low"] = round(metrics["annotation"]["gap_low"] + 0.001, 3)
    write_json(file, metrics)
    (own,) = read_values(lock)["stages"]["synthetic"]["outs"]
    lock.write_text(lock.read_text().replace(before, dvc_hash(file)).replace(own["md5"][:32], "f" * 32))
    project.commit()


def test_a_run_that_is_stopped_in_every_way_ends_as_an_unbroken_one(study, study_copy, launch, runs_of):
    """Git has another processor's study, which stays as it is. One more run then only takes its name."""
    project = study_copy
    lost = [layout.degraded("acquisition"), layout.SYNTHETIC / "verdicts.json"]
    for file in lost:  # from the folder and the cache, so that two stages have work to do
        cached(project, file).unlink()
        (project.root / file).unlink()

    record_as_another_processor(project)

    full = project.run("bash", "-c", 'ulimit -f 4000; exec "$@"', "-", *STUDY, "variants", fails=True)
    assert "File too large. Free some space, then run the same command to resume." in full
    assert not (project.root / lost[0]).exists()
    for file in [*project.root.glob("mlflow.db*"), project.root / layout.LOGGED]:
        file.unlink()

    first = project.start(*LAUNCH, PYTHONUNBUFFERED="1")
    output = read_until(first, "no_shift: ") + signalled(first, signal.SIGINT)
    assert "Stopped. Run the same command to resume." in output
    assert "Traceback" not in output
    assert started(output) == ["variants", "synthetic"]
    assert [run.info.status for run in runs_of(project.uri, "synthetic")] == ["KILLED"]

    client = MlflowClient(project.uri)
    experiment = client.get_experiment_by_name("annoshift").experiment_id
    second = project.start(
        *LAUNCH, MLFLOW_RUN_ID=client.create_run(experiment).info.run_id
    )  # as `mlflow run`
    output = read_until(second, "Running stage")
    third = project.start(*LAUNCH, PYTHONIOENCODING="cp1252")
    read_until(third, "Another run is at work")
    assert started(output + read_until(second, "Logging the verdicts")) == ["synthetic", "aggregate"]
    while second.poll() is None and not list(project.root.glob("mlruns/*/models/*")):
        time.sleep(0.05)
    assert "Verdicts" not in signalled(second, signal.SIGKILL)

    output = third.communicate()[0]
    assert (third.returncode, started(output), "Verdicts" in output) == (0, ["aggregate"], True), output
    assert [run.info.status for run in runs_of(project.uri, "study")] == ["FINISHED", "KILLED"]
    for file in [*lost, layout.VERDICTS]:
        assert (project.root / file).read_bytes() == (study.root / file).read_bytes()
    assert "Updating lock file" in output and project.status() == ""

    assert len(runs_of(project.uri, "condition")) == 3
    named = client.create_run(experiment, run_name="second-try-2")  # as `mlflow run --run-name` does
    output = launch(project, "aggregate", MLFLOW_RUN_ID=named.info.run_id)
    assert not re.search("Running stage|is cached", output) and "Verdicts" in output
    assert (runs_of(project.uri, "study")[0].info.run_name, project.status()) == ("second-try-2", "")
    for kind in ("training", "trial", "diagnostics"):
        assert len(runs_of(project.uri, kind)) == len(runs_of(study.uri, kind))
    assert [int(version.version) for version in client.search_model_versions()] == [1] * 7


def test_damaged_outputs_cache_and_lock_are_made_whole(study, study_copy, launch, tmp_path, caplog):
    root, cut, flipped = study_copy.root, layout.predictions("annotation"), layout.SPLITS
    (root / cut).write_bytes((root / cut).read_bytes()[:2000])
    held = cached(study_copy, flipped)
    held.chmod(0o644)
    held.write_bytes(held.read_bytes().replace(b"train", b"trian"))
    held.chmod(0o444)  # DVC trusts a file that is read-only
    (root / ".dvc/cache").rename(tmp_path / "elsewhere")
    study_copy.dvc("cache", "dir", tmp_path / "elsewhere")
    (root / flipped).unlink()
    lock = (root / "dvc.lock").read_text()
    (root / "dvc.lock").write_text(lock[: lock.rindex("md5: ") + 2])
    (root / layout.SCRATCH / "rwlock").write_text("")
    (partial := root / layout.MODELS / ".partial-0123456789ab.safetensors").write_bytes(b"half")

    output = launch(study_copy, "train")
    assert "split" in started(output) and "ingest" not in started(output)
    assert (caplog.text.count("was damaged"), output.count("and 0 are new")) == (2, 2)
    assert not partial.exists()
    for file in (cut, flipped):
        assert (root / file).read_bytes() == (study.root / file).read_bytes()


def test_changed_code_is_never_handed_an_old_result(study_copy, monkeypatch):
    """Not from the stage's index, and not from the embeddings that a kill would resume from."""
    study_copy.enter(monkeypatch).set({"only": "annotation"})
    write_array(layout.IMAGES, images := np.load(layout.IMAGES)[:8])
    embed.run(load())
    embed.embedded(images, load())
    assert any(path.is_file() for path in (study_copy.root / layout.EMBEDDINGS).rglob("*"))
    before = np.load(study_copy.root / layout.features("reference"))
    encoders = study_copy.root / "src/annoshift/inputs/image/encoders.py"
    encoders.write_text(
        encoders.read_text().replace("        return output\n", "        return 2 * output\n")
    )
    study_copy.run(*STUDY, "embed")
    np.testing.assert_array_equal(np.load(study_copy.root / layout.features("reference")), 2 * before)


def test_dvcs_claims_on_files_end_with_their_process(folder):
    """Also where nobody reaps it, as in a container."""
    (busy := layout.SCRATCH / "rwlock").parent.mkdir(parents=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as holder:
        busy.write_text(json.dumps({"write": {"models": {"pid": holder.pid, "cmd": "dvc repro"}}}))
        recovery.tidy()
        assert busy.exists()
        holder.kill()
        os.waitid(os.P_PID, holder.pid, os.WEXITED | os.WNOWAIT)
        recovery.tidy()
        assert not busy.exists()


def test_runs_that_start_together_make_one_sound_store(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path / 'new.db'}")
    three = [get_context("fork").Process(target=main, args=[["store"]]) for _ in range(3)]
    for process in three:
        process.start()
    for process in three:
        process.join()
    assert capfd.readouterr().out == f"{uri}\n" * 3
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
