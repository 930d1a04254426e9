"""What git sees after a run on another processor: nothing, unless something really changed."""

import os
from pathlib import Path

import pytest

from annoshift.study import layout
from annoshift.study.committed import kept_if_repeated
from annoshift.study.params import yaml
from annoshift.study.storage import write_json
from tests.study.conftest import Project

CLEAN, CHANGED = "", " M dvc.lock\n M results/metrics.json\n"


def record(made="ours", code="old", command="train", seed=0, **metrics):
    """Writes what a run does."""
    model, features = ({"path": path, "md5": made} for path in ("models", "data/features"))
    source = {"path": "src/heads.py", "md5": code}
    train = {"cmd": command, "deps": [features, source], "params": {"params.yaml": {"seed": seed}}}
    embed = {"cmd": "embed", "deps": [dict(source)], "outs": [dict(features)]}
    yaml().dump(
        {"schema": "2.0", "stages": {"embed": embed, "train": train | {"outs": [model]}}}, layout.LOCK
    )
    write_json(layout.METRICS, {"annotation": {"verdict": "annotation", "gap_low": 0.147} | metrics})


def held():
    return layout.LOCK.read_bytes(), layout.METRICS.read_bytes()


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    for level in ("GLOBAL", "SYSTEM"):  # where the developer may have a remote
        monkeypatch.setenv(f"DVC_{level}_CONFIG_DIR", str(tmp_path / "none"))
    Path(".dvc").mkdir()
    Path(".gitignore").write_text("/.dvc/\n")
    record(made="theirs", gap_low=0.146)
    project = Project(tmp_path)
    project.run("git", "init")
    project.commit()
    return project


@pytest.mark.parametrize(
    ("run", "status"),
    [
        ({}, CLEAN),
        ({"gap_low": 0.141}, CLEAN),
        ({"gap_low": 0.152}, CHANGED),
        ({"gap_high": 0.2}, CHANGED),
        ({"verdict": "no_shift"}, CHANGED),
        ({"seed": 1}, CHANGED),
        ({"code": "new"}, CHANGED),
        ({"command": "fit"}, CHANGED),
    ],
)
def test_only_last_digits_go_unseen(clone, run, status):
    with kept_if_repeated():
        record(**run)
    assert clone.status() == status


def test_with_a_remote_the_lock_names_the_files_to_push(clone):
    with kept_if_repeated():
        record()
        own = held()
    Path(".dvc/config").write_text("['remote \"team\"']\n    url = ../remote\n")
    with kept_if_repeated():
        pass
    assert (held(), clone.status()) == (own, CHANGED)


def test_a_stopped_run_resumes_from_its_own_lock_but_never_over_a_newer_one(clone):
    with pytest.raises(KeyboardInterrupt), kept_if_repeated():
        record()
        own = held()
        raise KeyboardInterrupt
    assert clone.status() == CLEAN
    with kept_if_repeated():
        assert held() == own
    record(made="theirs", code="new")
    clone.commit()
    with kept_if_repeated():
        assert clone.status() == CLEAN


@pytest.mark.parametrize("lacking", ["repository", "git", "whole lock", "metrics"])
def test_with_nothing_to_compare_the_runs_own_files_stay(clone, monkeypatch, lacking):
    if lacking == "repository":
        monkeypatch.setenv("GIT_DIR", "none")
    elif lacking == "git":
        monkeypatch.setenv("PATH", "")
    elif lacking == "whole lock":
        layout.LOCK.write_text("<<<<<<< HEAD\n" + layout.LOCK.read_text())
        clone.commit()
    else:
        layout.METRICS.unlink()
        clone.commit()
    with kept_if_repeated():
        record()
        own = held()
    assert held() == own
