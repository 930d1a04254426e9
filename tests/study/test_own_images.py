"""The study on a user's folder: fine-tuning, a kill, what reaches MLflow, and bad input."""

import os
import re
import shutil
import signal
import sys

import numpy as np
import pytest
from mlflow import MlflowClient
from PIL import Image, ImageOps

from annoshift.study import layout
from annoshift.study.params import load
from annoshift.study.publish import register
from annoshift.study.records import opened_store, replay
from annoshift.study.storage import write_array
from annoshift.util.errors import InputError
from tests.study.conftest import ROOT, Project, run_stages

pytestmark = pytest.mark.xdist_group("study")


def test_a_killed_fine_tuning_run_resumes_and_sends_mlflow_no_patient_data(
    study, launch, write_folder, runs_of, tmp_path, _empty_store
):
    """Some of its images lie behind a linked folder, where DVC sees no change."""
    project = study.clone(tmp_path / "clone")
    shutil.copyfile(_empty_store, project.root / "mlflow.db")
    scans = write_folder(tmp_path / "my hips", 20)
    (scans / "0").symlink_to((scans / "0").rename(tmp_path / "elsewhere"))
    changes = {"images": str(scans), "only": "annotation"}
    changes |= {"split.test": "0.2", "split.validation": "0.3", "model": "finetune", "domain_model": "frozen"}
    changes |= {"tune.trials": "0", "finetune.max_epochs": "2"}
    assert "DVC sees no change" in launch(project, "ingest", changes)
    before, file = np.load(layout.IMAGES), min((tmp_path / "elsewhere").iterdir())
    ImageOps.invert(Image.open(file)).save(file)
    assert "Stage 'ingest' didn't change" in launch(project, "ingest", changes)
    np.testing.assert_array_equal(np.load(layout.IMAGES)[0], 255 - before[0])  # the launcher noticed
    (folder,) = project.root.glob("runs/my-hips-*")
    write_array(layout.IMAGES, np.load(layout.IMAGES)[:, ::2, ::2])  # for quicker epochs
    run_stages("split", "variants", "correct", "embed", "tune")

    command = (sys.executable, "src/annoshift/study", "train")
    with Project(folder).start(*command, MLFLOW_TRACKING_URI=project.uri) as first:
        reached = any("model A: epoch 1" in line for line in first.stdout)
        os.killpg(first.pid, signal.SIGKILL)
    running = runs_of(project.uri, "training")[0]
    assert (reached, running.info.status, "val_auroc" in running.data.metrics) == (True, "RUNNING", True)
    assert list(folder.glob(".checkpoints/.fits/*/*.safetensors"))

    run_stages("train")
    register(load(), store := opened_store(), replay(store, "train", load()), {})
    assert not list(folder.glob(".checkpoints/**/*.safetensors"))
    assert project.status() == ""
    fits = runs_of(project.uri, "training")
    assert sorted((run.info.run_name, run.data.params["model"], run.info.status) for run in fits) == [
        ("train domain classifier, annotation", "frozen", "FINISHED"),
        ("train model A", "finetune", "FINISHED"),
        ("train model A", "finetune", "KILLED"),
        ("train model B, annotation", "finetune", "FINISHED"),
    ]
    assert [run.info.status for run in runs_of(project.uri, "step")] == ["FINISHED"] * 2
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


def test_an_unreadable_image_is_named_and_earlier_results_survive(study_copy, write_folder, tmp_path):
    (write_folder(tmp_path / "scans", 5) / "0" / "9000999L.png").write_bytes(b"not an image")
    study_copy.set({"source.images": str(tmp_path / "scans")})
    before = study_copy.json("results/verdicts.json")
    assert "9000999L.png" in study_copy.run("dvc", "repro", fails=True).split("Error: ", 1)[1]
    assert study_copy.json("results/verdicts.json") == before
    assert len(list(study_copy.root.glob("models/*.safetensors"))) == 7


def test_an_empty_folder_is_named_and_one_class_fails_validation(folder, write_folder, runs_of):
    shutil.copy(ROOT / "params.yaml", folder.root)
    folder.set({"source.images": "scans"})
    (folder.root / "scans").mkdir()
    with pytest.raises(InputError, match="scans holds no"):
        run_stages("ingest")
    for graded in write_folder(folder.root / "scans", 20).glob("[234]"):
        shutil.rmtree(graded)
    with pytest.raises(InputError, match=re.escape("grades from 2 up (images 0)")):
        run_stages("ingest", "split", "variants", "validate")
    (failed,) = runs_of(folder.uri, "validation")
    assert (failed.info.status, failed.data.metrics["failed_checks"]) == ("FAILED", 1)
    assert "| **failed** | both classes are there" in layout.VALIDATION_REPORT.read_text()
    assert not (layout.CHECKS / "passed.txt").exists()  # on which all later stages depend


def test_a_mistyped_parameter_gets_a_clear_error_and_changes_nothing(study_copy):
    output = study_copy.run(
        sys.executable, "src/annoshift/study", "launch", "train", "--blur", "2", fails=True
    )
    assert "blur is not a parameter. Did you mean conditions.acquisition.blur?" in output
    assert not (study_copy.root / "runs").exists()

    study_copy.set({"conditions.annotation.cutt": "1"})
    assert "Did you mean conditions.annotation.cut?" in study_copy.run("dvc", "repro", fails=True)
    assert (study_copy.root / "data/variants/annotation.csv").exists()
