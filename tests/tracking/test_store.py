"""The tracking store's address, and runs that log as they go."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from annoshift import InputError
from annoshift.study.publish import how_to_browse
from annoshift.synthetic import REFERENCE, Scenario, draw
from annoshift.tracking import Run, Store, shown_uri
from annoshift.tracking.address import sqlite_file, tracking_uri, without_passwords
from tests.study.conftest import ROOT, Project, _empty_store, folder, runs_of

__all__ = ["_empty_store", "folder", "runs_of"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [("sqlite:///my%20caf%C3%A9/a.db", "my café/a.db"), ("sqlite:///~/a.db", "home/a.db"), ("", "mlflow.db")],
)
def test_a_local_address_names_the_file_that_it_means(given, meant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", given)
    assert sqlite_file(tracking_uri()) == tmp_path / meant


@pytest.mark.parametrize(
    "address",
    [
        "https://me:hunter2@example.org",
        "https://me:hunter2/x@y@example.org",
        "postgresql://example.org/db?password=hunter2",
    ],
)
def test_no_password_is_shown(address, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    for text in (shown_uri(), how_to_browse(), without_passwords(f"Can't reach {address}: refused")):
        assert "hunter2" not in text and "example.org" in text


def test_databricks_has_its_own_ui(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    assert (tracking_uri(), "mlflow ui" in how_to_browse()) == ("databricks", False)


def test_a_deleted_experiment_stays_deleted(folder):
    store = Store()
    store.client.delete_experiment(number := store.experiment())
    with pytest.raises(InputError, match=f"mlflow experiments restore -x {number}"):
        store.experiment()


@pytest.mark.parametrize(("error", "status"), [(ZeroDivisionError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_a_run_shows_its_progress_and_how_it_ended(error, status, folder):
    store, run = Store(), Run("fit")
    with pytest.raises(error), store.live(run) as live:
        for curve in ([0.9], [0.9, 0.5]):
            live.update(curves={"loss": curve})
        store.end_abandoned()
        assert store.client.get_run(live.id).info.status == "RUNNING"
        raise error
    assert [point.value for point in store.client.get_metric_history(live.id, "loss")] == [0.9, 0.5]
    assert store.client.get_run(live.id).info.status == status


def test_diagnose_logs_into_the_mlflow_run_of_another_folder_with_a_relative_address(folder, runs_of):
    project = folder.root / "my café"
    shutil.copytree(ROOT / "src/annoshift", project / "src/annoshift")
    for name in ("MLproject", "conda.yaml"):
        shutil.copy(ROOT / name, project)
    rng = np.random.default_rng(0)
    a, b = draw(REFERENCE, 800, rng), draw(Scenario(threshold=-0.7), 800, rng)
    pd.concat([a.assign(site="delft"), b.assign(site="leiden")]).to_csv("sites.csv", index=False)
    flags = ["-P", "a=sites.csv", "-P", "label=label", "-P", "domain=site", "-P", "seed=3"]
    flags += ["--env-manager", "local"]
    Project(folder.root).run(
        "mlflow", "run", project, "-e", "diagnose", *flags, MLFLOW_TRACKING_URI="sqlite:///mlflow.db"
    )
    (run,) = runs_of(folder.uri, "diagnosis")
    assert (run.info.status, run.data.tags["mlflow.project.entryPoint"]) == ("FINISHED", "diagnose")
    assert run.data.tags["verdict"] == "annotation"
    assert run.data.metrics["gap_low"] < 0.258 < run.data.metrics["gap_high"]


def test_the_version_needs_no_install():
    """As in the environment that conda.yaml builds. Without `site`, Python sees no installed package."""
    command = [sys.executable, "-S", "-m", "annoshift", "--version"]
    done = subprocess.run(command, cwd=ROOT / "src", capture_output=True, text=True, check=True)
    sources = [file.read_text(encoding="utf-8") for file in Path(ROOT, "src").rglob("*.py")]
    assert done.stdout.startswith("annoshift 0.") and not any(
        'version("annoshift")' in text for text in sources
    )
