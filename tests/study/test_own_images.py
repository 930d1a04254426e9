"""The study on a user's folder: fine-tuning, a kill, what reaches MLflow, and bad input."""

import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from mlflow import MlflowClient
from PIL import Image, ImageOps

pytestmark = pytest.mark.xdist_group("study")


def test_a_killed_fine_tuning_run_resumes_and_sends_mlflow_no_patient_data(
    study, write_folder, runs_of, tmp_path, _empty_store
):
    project = study.clone(tmp_path / "clone")
    shutil.copyfile(_empty_store, project.root / "mlflow.db")
    changes = [f"images={write_folder(tmp_path / 'my hips')}", "only=annotation", "split.test=0.3"]
    changes += ["split.validation=0.3", "model=finetune", "domain_model=frozen", "tune.trials=0"]
    changes += ["finetune.max_epochs=2"]
    arguments = ["-e", "train", *(part for change in changes for part in ("-P", change))]
    with subprocess.Popen(
        ["mlflow", "run", ".", "--env-manager", "local", *arguments],
        cwd=project.root,
        env=project.environment(),
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as first:
        reached = any("model A: epoch 1" in line for line in first.stdout)
        running = runs_of(project.uri, "training")[0]
        os.killpg(first.pid, signal.SIGKILL)
    assert (reached, running.info.status, "val_auroc" in running.data.metrics) == (True, "RUNNING", True)
    (folder,) = project.root.glob("runs/my-hips-*")
    assert list(folder.glob(".checkpoints/.fits/*/*.safetensors"))

    output = project.mlflow_run(*arguments)
    assert "Stage 'ingest' didn't change" in output
    assert not list(folder.glob(".checkpoints/**/*.safetensors"))
    assert project.status() == ""
    fits = runs_of(project.uri, "training")
    assert sorted((run.info.run_name, run.data.params["model"], run.info.status) for run in fits) == [
        ("train domain classifier, annotation", "frozen", "FINISHED"),
        ("train model A", "finetune", "FINISHED"),
        ("train model A", "finetune", "KILLED"),
        ("train model B, annotation", "finetune", "FINISHED"),
    ]
    assert [run.info.status for run in runs_of(project.uri, "step")] == ["FINISHED", "KILLED"]
    fit = next(run for run in fits if run.info.run_name == "train model A")
    assert fit.data.params["learning_rate"] == fit.data.params["weight_decay"] == "0.0001"
    curve = MlflowClient(project.uri).get_metric_history(fit.info.run_id, "val_auroc")
    assert sorted(point.step for point in curve) == [1, 2]

    sent = [
        project.root / "mlflow.db",
        *(path for path in project.root.glob("mlruns/**/*") if path.is_file()),
    ]
    assert sum(path.name == "model.safetensors" for path in sent) == 3
    subject = re.compile(rb"90000[0-3]\d(?<![\w.]\d{7})(?!\d)")  # the seven digits, standing alone
    assert subject.search((folder / "data/splits.csv").read_bytes())
    assert not [path for path in sent if subject.search(path.read_bytes())]


def test_mlflow_gets_no_subject_and_only_the_known_kinds_of_file(study):
    subjects = {line.split(",")[2] for line in (study.root / "data/splits.csv").read_text().splitlines()[1:]}
    pattern = re.compile("|".join(rf"\b{re.escape(subject)}" for subject in subjects).encode())
    sent = [path for path in study.root.glob("mlruns/**/*") if path.is_file() and "code" not in path.parts]
    assert {path.suffix for path in sent} <= {
        "",
        ".json",
        ".log",
        ".md",
        ".png",
        ".csv",
        ".txt",
        ".yaml",
        ".safetensors",
    }
    assert [path.name for path in sent if path.suffix == ".csv"] == ["sweeps.csv"]
    for path in [study.root / "mlflow.db", *sent]:
        assert path.suffix in (".safetensors", ".png") or not pattern.search(path.read_bytes()), path


def spoil(folder, how):
    if how == "empty":
        shutil.rmtree(folder)
        folder.mkdir()
    elif how == "unreadable":
        (folder / "0" / "9000999L.png").write_bytes(b"not an image")
    else:
        for grade in "234":
            shutil.rmtree(folder / grade, ignore_errors=True)


@pytest.mark.parametrize(
    ("how", "message"),
    [("empty", "scans"), ("unreadable", "9000999L.png"), ("one class", "grades from 2 up (images 0)")],
)
def test_a_bad_folder_gets_a_clear_error_and_earlier_results_survive(
    study_copy, write_folder, tmp_path, how, message, runs_of
):
    spoil(write_folder(tmp_path / "scans"), how)
    study_copy.set({"source.images": str(tmp_path / "scans")})
    before = study_copy.json("results/verdicts.json")
    assert message in study_copy.run("dvc", "repro", fails=True).split("Error: ", 1)[1]
    assert study_copy.json("results/verdicts.json") == before
    assert len(list(study_copy.root.glob("models/*.safetensors"))) == 7
    if how == "one class":
        failed = runs_of(study_copy.uri, "validation")[0]
        assert (failed.info.status, failed.data.metrics["failed_checks"]) == ("FAILED", 1)
        assert (
            "| **failed** | both classes are there"
            in (study_copy.root / "data/checks/validation.md").read_text()
        )


def test_a_change_behind_a_linked_folder_is_noticed(study_copy, launch, write_folder, tmp_path):
    scans = write_folder(tmp_path / "scans", 10)
    (scans / "0").rename(tmp_path / "elsewhere")
    (scans / "0").symlink_to(tmp_path / "elsewhere")
    study_copy.set({"source.images": str(scans)})
    archive = "data/ingested/images.npy"
    assert "DVC sees no change" in launch("ingest")
    before, file = np.load(study_copy.root / archive), min((tmp_path / "elsewhere").iterdir())
    ImageOps.invert(Image.open(file)).save(file)
    launch("ingest")
    np.testing.assert_array_equal(np.load(study_copy.root / archive)[0], 255 - before[0])


def test_a_mistyped_parameter_gets_a_clear_error_and_changes_nothing(study_copy):
    output = study_copy.mlflow_run("-P", "blur=2", fails=True)
    assert "blur is not a parameter. Did you mean conditions.acquisition.blur?" in output
    assert not (study_copy.root / "runs").exists()

    study_copy.set({"conditions.annotation.cutt": "1"})
    assert "Did you mean conditions.annotation.cut?" in study_copy.run("dvc", "repro", fails=True)
    assert (study_copy.root / "data/variants/annotation.csv").exists()
