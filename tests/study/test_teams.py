"""Between teams: a real DVC remote, a real MLflow server, a tracked source and the lock."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest
from mlflow import MlflowClient

from annoshift.study.stages import ingest
from annoshift.tracking import Store
from annoshift.tracking.registry import Model, register
from annoshift.util.errors import InputError

pytestmark = pytest.mark.xdist_group("study")
CHECK_LOCK = Path(__file__).resolve().parents[2] / ".ci" / "check_lock.py"


@pytest.fixture
def server(study, tmp_path, _empty_store):
    shutil.copyfile(_empty_store, tmp_path / "server.db")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{tmp_path / 'server.db'}"]
    command += ["--artifacts-destination", str(tmp_path / "served")]
    env = study.environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=tmp_path, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        for _ in range(600):
            assert process.poll() is None, (tmp_path / "server.log").read_text()
            try:
                urlopen(f"http://127.0.0.1:{port}/health").close()
                break
            except OSError:
                time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_teammate_who_pulls_trains_nothing_yet_gets_the_runs_on_their_server(
    study_copy, server, runs_of, tmp_path, monkeypatch
):
    study_copy.dvc("remote", "add", "--default", "team", tmp_path / "remote")
    study_copy.dvc("push")
    study_copy.commit()
    mate = study_copy.clone(tmp_path / "mate")
    mate.dvc("pull")
    client = MlflowClient(server)  # a model takes 400 requests, so these get a shared folder
    client.create_experiment("annoshift-training", (tmp_path / "shared").as_uri())
    assert mate.stages_run("dvc", "exp", "run", "-n", "pulled", MLFLOW_TRACKING_URI=server) == {"aggregate"}
    assert mate.status() == ""

    def held(uri, kind):
        return {
            run.info.run_name: (run.data.tags.get("verdict"), run.data.metrics) for run in runs_of(uri, kind)
        }

    for kind in ("condition", "scenario", "training", "trial", "diagnostics", "recipe"):
        assert held(server, kind) == held(study_copy.uri, kind) != {}
    (parent,) = runs_of(server, "study")
    assert parent.info.run_name.endswith("(pulled)")
    fetched = client.download_artifacts(parent.info.run_id, "verdicts.json", str(tmp_path))
    assert Path(fetched).read_bytes() == (study_copy.root / "results/verdicts.json").read_bytes()
    distinct = list((tmp_path / "shared").rglob("model.safetensors"))
    assert (len(client.search_model_versions()), len(distinct)) == (7, 6)
    assert not (mate.root / "mlflow.db").exists()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    save = partial(Path.write_text, data="weights")
    for _ in range(2):  # and one goes through the server, once
        register(Store(), Model("m", "", "abc", parent.info.run_id, {}, "unused", save, lambda: None))
    assert [file.read_text() for file in (tmp_path / "served").rglob("model.safetensors")] == ["weights"]


def test_a_dead_server_stops_the_first_stage(folder, dead_server, make_params, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", dead_server)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    with pytest.raises(InputError, match=f"tracking store at {dead_server}: nothing answers there"):
        ingest.run(make_params())
    assert not (folder.root / "data").exists() and "Retry" not in caplog.text


def test_a_clone_without_a_remote_rebuilds_splits_and_variants_byte_for_byte(study, tmp_path):
    mate = study.clone(tmp_path / "mate")
    assert "ingest" in mate.stages_run("dvc", "repro", "variants", PYTHONHASHSEED="5")
    files = [path.relative_to(study.root) for path in (study.root / "data/variants").iterdir()]
    assert len(files) == 7
    for file in [*files, "data/splits.csv", "data/ingested/images.npy", "data/ingested/manifest.csv"]:
        assert (mate.root / file).read_bytes() == (study.root / file).read_bytes(), file


def test_a_team_can_track_its_own_images_as_the_source(study_copy, write_folder, tmp_path):
    write_folder(study_copy.root / "data/hips", 10)
    study_copy.dvc("add", "data/hips")
    study_copy.set({"source.images": "data/hips"})
    study_copy.run("dvc", "repro", "split")
    study_copy.dvc("remote", "add", "--default", "team", tmp_path / "remote")
    study_copy.dvc("push")
    study_copy.commit()
    assert ".png" not in study_copy.run("git", "ls-files")

    mate = study_copy.clone(tmp_path / "mate")
    mate.dvc("pull")
    assert "up to date" in mate.dvc("status", "split")
    assert set(pd.read_csv(mate.root / "data/splits.csv").subject) == set(range(9_000_000, 9_000_010))


def touch(project, module):
    file = project.root / "src/annoshift" / module
    file.write_text(file.read_text() + "# changed\n")


def test_the_lock_check_needs_no_data_and_names_what_is_stale(study, tmp_path):
    mate = study.clone(tmp_path / "mate")
    for unrelated in (
        "cli/__init__.py",
        "read/tables/files.py",
        "questions/raters/run.py",
        "tracking/store.py",
    ):
        touch(mate, unrelated)
    assert "up to date" in mate.run(sys.executable, CHECK_LOCK)

    mate.set({"conditions.acquisition.blur": "2"})
    touch(mate, "study/heads.py")
    touch(mate, "engine/gap/bounds.py")
    lock = mate.root / "dvc.lock"  # as if one stage had been run again, and not those after it
    before = "path: results/predictions\n      hash: md5\n      md5: "
    lock.write_text(lock.read_text().replace(before, before + "f", 1))
    output = mate.run(sys.executable, CHECK_LOCK, fails=True)
    assert "variants: the parameter conditions changed" in output
    assert "tune: src/annoshift/study/heads.py changed" in output
    assert "diagnose: results/predictions changed" in output
    assert "diagnose: src/annoshift/engine changed" in output
    assert "split:" not in output
