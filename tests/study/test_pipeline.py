"""The study end to end, through `mlflow run` and `dvc repro`."""

import getpass
import json
import re
import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from mlflow import MlflowClient
from optuna.storages.journal import JournalFileBackend, JournalStorage
from PIL import Image
from sklearn.metrics import roc_auc_score

from annoshift.study.params import load
from annoshift.study.publish import register
from annoshift.study.records import opened_store, replay
from annoshift.study.stages import aggregate
from tests.study.conftest import run_stages

pytestmark = pytest.mark.xdist_group("study")


def test_mlflow_holds_a_verdict_per_condition_under_one_study(study, runs_of):
    (parent,) = runs_of(study.uri, "study")
    conditions = {run.data.tags["condition"]: run for run in runs_of(study.uri, "condition")}
    assert {name: run.data.tags["verdict"] for name, run in conditions.items()} == {
        "annotation": "annotation",
        "acquisition": "acquisition",
        "acquisition_and_annotation": "recoverable_acquisition",
    }
    assert parent.data.tags["mlflow.project.entryPoint"] == "main"
    assert {run.data.tags["mlflow.parentRunId"] for run in conditions.values()} == {parent.info.run_id}
    assert conditions["annotation"].data.tags["net_direction_reverses"] == "yes"
    assert conditions["annotation"].data.params["threshold"] == "0.5"
    assert parent.data.metrics["right_verdicts"] == 3
    assert len(runs_of(study.uri, "scenario")) == 7
    files = {file.path for file in MlflowClient(study.uri).list_artifacts(parent.info.run_id)}
    assert files >= {"verdicts.json", "summary.md", "figures", "runs.md", "validation.md"}
    assert re.search(r"\| annotation +\| annotation +\| yes", study.output)
    shown = shown_by_link(study.uri, study.output, "verdicts")
    assert {run.data.tags["condition"] for run in shown} == conditions.keys()


def shown_by_link(uri, output, name):
    """The runs of a saved view, whose link was printed."""
    experiment, client = re.search(rf"/experiments/(\d+)/runs.*ShareKey={name}", output)[1], MlflowClient(uri)
    view = json.loads(client.get_experiment(experiment).tags[f"mlflow.sharedViewState.{name}"])
    return client.search_runs([experiment], json.loads(view["state"])["searchFilter"])


def test_each_verdict_names_its_remedy_and_the_entry_point_logs_the_recipes(
    study, study_copy, folder, launch, runs_of
):
    tags = {run.data.tags["condition"]: run.data.tags for run in runs_of(study.uri, "condition")}
    remedies = {"annotation": "aligned", "acquisition": "a_only", "acquisition_and_annotation": "aligned"}
    assert {name: own["remedy"] for name, own in tags.items()} == remedies
    assert re.search(r"\| annotation +\| aligned +\| [-+]\d.* to ", study.output)
    stored = study.json("results/verdicts.json")["conditions"]
    output = launch(study_copy, "pool", MLFLOW_TRACKING_URI=folder.uri)
    recipes = shown_by_link(folder.uri, output, "recipes")
    assert len(recipes) == 15 and "Running stage" not in output
    for run in recipes:
        name = run.data.tags["condition"]
        assert run.data.metrics == stored[name]["recipes"][run.data.params["recipe"]]
        assert run.data.params["corrected"] == json.dumps(name == "acquisition_and_annotation")


def test_logged_metrics_against_the_predictions_and_the_true_gap(study, runs_of):
    (metrics,) = (
        run.data.metrics
        for run in runs_of(study.uri, "condition")
        if run.data.tags["condition"] == "annotation"
    )
    table = pd.read_csv(study.root / "results/predictions/annotation.csv")
    a, b = table[table.in_b == 0], table[table.in_b == 1]
    assert metrics["a_to_a_auroc"] == pytest.approx(roc_auc_score(a.label, a.by_a), abs=1e-4)
    assert metrics["a_to_b_net_direction"] == pytest.approx((b.by_a >= 0.5).mean() - b.label.mean(), abs=1e-4)
    grades = pd.read_csv(study.root / "data/ingested/manifest.csv").grade[b.image]
    assert metrics["true_gap"] == pytest.approx((grades == 1).mean(), abs=1e-4)
    assert metrics["gap_low"] < metrics["true_gap"] < metrics["gap_high"]


def test_a_corrected_condition_shows_its_estimates_and_both_diagnoses(study, runs_of):
    name = "acquisition_and_annotation"
    (run,) = (run for run in runs_of(study.uri, "condition") if run.data.tags["condition"] == name)
    metrics, table = run.data.metrics, pd.read_csv(study.root / f"results/predictions/{name}.csv")
    assert (run.data.tags["scanner"], run.data.tags["harmonised_verdict"]) == ("corrected", "annotation")
    assert (metrics["scanner_blur"], metrics["scanner_contrast"]) == pytest.approx((1.4, 0.7), rel=0.05)
    after = roc_auc_score(table.in_b, table.corrected_p_in_b)
    assert (
        metrics["domain_auroc"]
        > 0.99
        > 0.6
        > metrics["harmonised_domain_auroc"]
        == pytest.approx(after, abs=1e-4)
    )
    assert 0 < metrics["gap_low"] < metrics["true_gap"] < metrics["gap_high"]
    assert study.json("results/metrics.json")[name]["harmonised_verdict"] == "annotation"
    assert re.search(rf"\| {name} +\| 1.\d\d \(1.4\) +\| 0.\d\d \(0.7\) .*\| annotation", study.output)
    shown = re.findall(r"\]\((figures/.+)\)", (study.root / "results/summary.md").read_text())
    assert {study.root / "results" / file for file in shown} == set(study.root.glob("results/figures/*"))
    assert f"scanners_{name}.png" in {
        file.path for file in MlflowClient(study.uri).list_artifacts(run.info.run_id)
    }


def test_each_trial_is_a_child_run_and_training_takes_the_best(study, runs_of):
    searches, trials = runs_of(study.uri, "tuning"), runs_of(study.uri, "trial")
    fits = {
        (run.data.tags["condition"], run.data.tags["role"]): run for run in runs_of(study.uri, "training")
    }
    models = {path.read_bytes() for path in study.root.glob("models/**/*.safetensors")}
    assert (
        len(searches) == len(fits) == len(models) == len(list(study.root.glob("models/**/*.safetensors"))) - 1
    )
    for search in searches:
        own = [trial for trial in trials if trial.data.tags["mlflow.parentRunId"] == search.info.run_id]
        best = min(own, key=lambda trial: trial.data.metrics["best_val_loss"])
        fit = fits[search.data.tags["condition"], search.data.tags["role"]]
        assert len(own) == 2
        assert fit.data.metrics["best_val_loss"] == pytest.approx(
            best.data.metrics["best_val_loss"], abs=1e-4
        )


def test_runs_follow_mlflows_conventions(study, runs_of):
    commit = study.run("git", "rev-parse", "HEAD~").strip()
    for kind in ("study", "condition", "validation", "tuning", "trial", "training", "diagnostics", "sweeps"):
        for run in runs_of(study.uri, kind) or [None]:
            assert (run.data.tags["mlflow.source.git.commit"], run.info.status) == (commit, "FINISHED")
            assert run.data.tags["mlflow.user"] == getpass.getuser()
            assert bool(run.inputs.dataset_inputs) == (
                kind in ("condition", "tuning", "training", "diagnostics")
            )
    (parent,), (validation,) = runs_of(study.uri, "study"), runs_of(study.uri, "validation")
    first_search = min(run.info.start_time for run in runs_of(study.uri, "tuning"))
    last_search = max(run.info.end_time for run in runs_of(study.uri, "tuning"))
    first_fit = min(run.info.start_time for run in runs_of(study.uri, "training"))
    assert parent.info.start_time < validation.info.end_time < first_search < last_search < first_fit


def test_a_search_opens_in_optuna_and_its_plots_are_logged(study, runs_of, tmp_path):
    (search,) = (run for run in runs_of(study.uri, "tuning") if run.data.tags["condition"] == "reference")
    folder = Path(MlflowClient(study.uri).download_artifacts(search.info.run_id, "", str(tmp_path)))
    storage = JournalStorage(JournalFileBackend(str(folder / "journal.log")))
    assert (
        optuna.load_study(study_name=None, storage=storage).best_value == search.data.metrics["best_val_loss"]
    )
    assert [Image.open(folder / name).format for name in ("history.png", "importances.png")] == ["PNG"] * 2


def test_the_verdict_follows_the_metrics_in_mlflow_and_names_its_runs(study_copy, runs_of, monkeypatch):
    client = MlflowClient(study_copy.uri)
    (condition,) = (
        r for r in runs_of(study_copy.uri, "condition") if r.data.tags["condition"] == "annotation"
    )
    used = {
        tag: client.get_run(run).data.tags
        for tag, run in condition.data.tags.items()
        if tag.startswith("run.")
    }
    assert {tag: own["kind"] for tag, own in used.items()} == {
        "run.diagnostics": "diagnostics",
        "run.pool": "pool",
    } | dict.fromkeys(("run.reference", "run.task", "run.domain"), "training")
    client.log_metric(condition.data.tags["run.diagnostics"], "evidence.inputs.unexplained", 1, step=1)
    study_copy.enter(monkeypatch)
    aggregate.decide(load(), opened_store())
    assert study_copy.json("results/verdicts.json")["conditions"]["annotation"]["verdict"] == "acquisition"


def test_training_logs_its_curve_and_the_hashes_of_its_data(study, runs_of):
    (fit,) = (run for run in runs_of(study.uri, "training") if run.data.tags["condition"] == "reference")
    logged = {key: value for key, value in fit.data.tags.items() if key.startswith("dvc.")}
    assert "dvc.data/ingested/images.npy" in logged
    for key, name in logged.items():
        assert (study.root / ".dvc/cache/files/md5" / name[:2] / name[2:]).read_bytes() == (
            study.root / key[4:]
        ).read_bytes()
    curve = sorted(
        MlflowClient(study.uri).get_metric_history(fit.info.run_id, "train_loss"), key=lambda m: m.step
    )
    assert curve[-1].value < curve[0].value


def test_a_new_blur_redoes_only_what_depends_on_it_and_dvc_shows_the_change(
    study, study_copy, runs_of, monkeypatch
):
    study_copy.enter(monkeypatch)
    blur = ("-S", "conditions.acquisition.blur=3")
    assert study_copy.stages_run("dvc", "exp", "run", *blur, "variants", "synthetic", "sweeps") == {
        "variants"
    }
    run_stages("correct", "embed", "tune", "train", "diagnose", "pool")
    for kind, new in (("tuning", 2), ("training", 2), ("diagnostics", 1), ("pool", 1)):
        added = runs_of(study_copy.uri, kind)[: -len(runs_of(study.uri, kind))]
        assert [run.data.tags["condition"] for run in added] == ["acquisition"] * new
    aggregate.decide(load(), opened_store())
    changed = json.loads(study_copy.run("dvc", "metrics", "diff", "--json"))["results/metrics.json"]
    assert {name.split(".")[0] for name in changed} == {"acquisition"}
    plots = json.loads(study_copy.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    assert {"results/figures/signature.png", "Learning curve of A's model"} <= plots["data"].keys()
    assert '"embed" -> "tune"' in study_copy.run("dvc", "dag", "--dot")


LOAD = """
import base64, json, sys
import mlflow, numpy as np, pandas as pd
model = mlflow.pyfunc.load_model("models:/annoshift-phantoms-annotation-task@current")
assert model.metadata.signature.outputs
file = open(sys.argv[1], "rb").read()
from PIL import Image
pixels = np.asarray(Image.open(sys.argv[1]))
text = pd.DataFrame({"image": [base64.b64encode(file).decode()]})
forms = [[sys.argv[1]], [file], pixels, pixels[None].astype(int), text, pixels.repeat(2, 0).repeat(2, 1)]
np.save(sys.argv[2], model.input_example)
print(json.dumps([float(model.predict(form)[0]) for form in forms]))
"""


def test_a_registered_model_predicts_from_an_image_in_a_fresh_process(study, tmp_path):
    from annoshift.study.phantoms import draw_phantoms

    table = pd.read_csv(study.root / "results/predictions/annotation.csv")
    row = table.loc[(table.by_b - 0.5).abs().idxmin()]
    Image.fromarray(np.load(study.root / "data/ingested/images.npy")[int(row.image)]).save(
        tmp_path / "joint.png"
    )
    offline = {"MLFLOW_TRACKING_URI": study.uri, "HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    output = study.run(
        sys.executable, "-c", LOAD, tmp_path / "joint.png", tmp_path / "example.npy", **offline
    )
    *same_image, enlarged = json.loads(output.splitlines()[-1])
    assert same_image == pytest.approx([row.by_b] * 5, abs=1e-3)
    assert enlarged == pytest.approx(row.by_b, abs=0.25)
    assert np.array_equal(np.load(tmp_path / "example.npy"), draw_phantoms(1, seed=0)[0][:1])

    client = MlflowClient(study.uri)
    assert client.get_model_version("annoshift-phantoms-annotation-task", "1").tags["verdict"] == "annotation"
    reference = client.get_model_version("annoshift-phantoms-reference-task", "1")
    assert reference.tags["verdict.acquisition"] == "acquisition"


def test_other_values_work_elsewhere_reuse_what_they_can_and_register_under_other_names(
    study, study_copy, launch, runs_of
):
    changes = {"conditions.annotation.cut": "3", "conditions.strict.cut": "3", "only": "annotation,strict"}
    output = launch(study_copy, "variants", changes | {"output": "runs/strict"})
    run_stages("correct", "embed", "tune", "train")
    register(load(), store := opened_store(), replay(store, "train", load()), {})
    cases = pd.read_csv(study_copy.root / "runs/strict/data/variants/strict.csv")
    assert cases.label.tolist() == (cases.grade >= 3).astype(int).tolist()
    assert "Stage 'ingest' is cached" in output
    assert study_copy.status() == ""
    new = runs_of(study_copy.uri, "training")[: -len(runs_of(study.uri, "training"))]
    assert [run.info.run_name for run in new] == ["train model B, annotation"]
    versions = MlflowClient(study_copy.uri).search_model_versions("name LIKE '%-annotation-task%'")
    assert len({version.name for version in versions}) == len(versions) == 2


def test_the_diagnose_entry_point_takes_images_and_logs_their_correction(folder, launch, runs_of, tmp_path):
    from annoshift.study.degrade import degrade
    from annoshift.study.phantoms import draw_phantoms

    images, table = draw_phantoms(240, seed=4)
    images = np.ascontiguousarray(images[:, 48:112, 16:80])
    images[240:] = degrade(images[240:], blur=1.4, contrast=0.7)
    a, b = tmp_path / "delft", tmp_path / "leiden site"
    for row, image in enumerate(images):
        (graded := (a, b)[row // 240] / str(table.grade[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(graded / f"{table.subject[row]}{table.side[row]}.png")
    given = {"a": str(a), "b": str(b), "cut": "2", "cache": "off", "patient_pattern": r"m(\d+)"}
    launch(folder, "diagnose", given | {"image_size": "64"})
    (run,) = runs_of(folder.uri, "diagnosis")
    assert (run.data.tags["verdict"], run.data.tags["scanner"]) == ("recoverable_acquisition", "corrected")
    assert run.data.metrics["scanner_blur"] == pytest.approx(1.4, rel=0.15)
