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

from annoshift.study import layout, recovery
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


def test_a_run_that_is_stopped_in_every_way_ends_as_an_unbroken_one(study, study_copy, runs_of):
    project = study_copy
    lost = [layout.degraded("acquisition"), layout.SYNTHETIC / "verdicts.json"]
    for file in lost:  # from the folder and the cache, so that two stages have work to do
        name = hashlib.md5((project.root / file).read_bytes()).hexdigest()
        (project.root / layout.CACHE / "files/md5" / name[:2] / name[2:]).unlink()
        (project.root / file).unlink()
    for file in project.root.glob("mlflow.db*"):
        file.unlink()

    full = project.run("bash", "-c", 'ulimit -f 2000; exec "$@"', "-", *LAUNCH, fails=True)
    assert "File too large. Free some space, then run the same command to resume." in full
    assert not (project.root / lost[0]).exists()

    second = project.start(*LAUNCH, PYTHONUNBUFFERED="1")
    output = read_until(second, "no_shift: ") + signalled(second, signal.SIGINT)
    assert "Stopped. Run the same command to resume." in output
    assert "Traceback" not in output
    assert started(output) == ["check", "variant@acquisition", "synthetic"]

    third = project.start(*LAUNCH)
    assert started(read_until(third, "Logging runs")) == ["check", "synthetic"]
    while third.poll() is None and not list(project.root.glob("mlruns/*/models/*")):
        time.sleep(0.05)
    assert "Verdicts" not in signalled(third, signal.SIGKILL)

    both = [project.start(*LAUNCH) for _ in range(2)]
    outputs = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    assert sorted(started("".join(outputs))) == ["check", "check"]
    assert sum("Another run is at work" in output for output in outputs) == 1
    for file in [*lost, layout.VERDICTS]:
        assert (project.root / file).read_bytes() == (study.root / file).read_bytes()
    for kind in ("training", "trial", "condition"):
        assert len(runs_of(project.uri, kind)) == len(runs_of(study.uri, kind))
    assert {int(version.version) for version in MlflowClient(project.uri).search_model_versions()} == {1}


def test_damaged_outputs_cache_and_lock_are_made_whole(study, study_copy):
    root, cut, flipped = study_copy.root, layout.predictions("annotation"), layout.degraded("acquisition")
    (root / cut).write_bytes((root / cut).read_bytes()[:2000])
    content = bytearray((root / flipped).read_bytes())
    name = hashlib.md5(content).hexdigest()
    cached = root / layout.CACHE / "files/md5" / name[:2] / name[2:]
    content[-1] ^= 1
    cached.chmod(0o644)
    cached.write_bytes(content)
    cached.chmod(0o444)  # DVC trusts a file that is read-only
    (root / flipped).unlink()
    lock = (root / "dvc.lock").read_text()
    (root / "dvc.lock").write_text(lock[: lock.rindex("md5: ") + 2])
    (root / layout.SCRATCH / "rwlock").write_text("")
    (partial := root / layout.MODELS / ".partial-0123456789ab.safetensors").write_bytes(b"half")

    output = study_copy.run(*LAUNCH)
    assert started(output) == ["check", "variant@acquisition", "aggregate"]  # whose metrics aren't cached
    assert output.count("was damaged") == 2
    assert not partial.exists()
    for file in (cut, flipped, layout.VERDICTS):
        assert (root / file).read_bytes() == (study.root / file).read_bytes()


def test_only_damaged_files_leave_the_cache(tmp_path):
    def held(content, suffix=""):
        name = hashlib.md5(content).hexdigest()
        (file := tmp_path / "files/md5" / name[:2] / (name[2:] + suffix)).parent.mkdir(parents=True)
        file.write_bytes(content)
        return file

    whole, folder, arriving, spoilt = held(b"a"), held(b"[]", ".dir"), held(b"b", ".x.tmp"), held(b"c")
    recovery.verify_cache(tmp_path)
    spoilt.write_bytes(b"d")
    os.utime(spoilt, (0, 0))
    recovery.verify_cache(tmp_path)
    assert [file.exists() for file in (whole, folder, arriving, spoilt)] == [True, True, True, False]


def test_runs_that_start_together_make_one_sound_store(study, tmp_path):
    uri = f"sqlite:///{tmp_path / 'new.db'}"
    three = [study.start(*STUDY, "store", MLFLOW_TRACKING_URI=uri) for _ in range(3)]
    assert [(process.communicate()[0], process.returncode) for process in three] == [("", 0)] * 3
    assert sorted(found.name for found in MlflowClient(uri).search_experiments()) == ["Default", "annoshift"]


@pytest.mark.parametrize(
    "damage", [lambda db: db[: len(db) // 2], lambda db: np.random.default_rng(0).bytes(9999)]
)
def test_a_damaged_store_is_named_before_any_work(study, tmp_path, monkeypatch, damage):
    (tmp_path / "mlflow.db").write_bytes(damage((study.root / "mlflow.db").read_bytes()))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    with pytest.raises(InputError, match=r"mlflow\.db: .*Move that file aside"):
        check_store()
