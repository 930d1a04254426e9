"""`annoshift raters` and `annoshift drift` as commands: their outputs, pages and exit codes."""

import json
import re
import shlex
from html import unescape
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import annoshift
from annoshift.cli.demo import history, ratings
from annoshift.cli.flags import parse
from tests.questions.diagnose.report.test_json import SCHEMA, closed

RATERS = ("raters", "ratings.csv", "--id", "case", "--rater", "rater", "--label", "grade")
DRIFT = ("drift", "history.csv", "--time", "date", "--label", "grade")
HOSTILE = "<script>alert(1)</script> $x$"


@pytest.fixture(autouse=True)
def _tables(run):
    table = ratings()
    table.assign(case="=case" + table["case"].astype(str)).replace("Dee", HOSTILE).to_csv(
        "ratings.csv", index=False
    )
    history().to_csv("history.csv", index=False, date_format="%d/%m/%Y")


def strictly(text):
    found = json.loads(text)
    jsonschema.Draft202012Validator(closed(SCHEMA)).validate(found)
    return found


@pytest.mark.parametrize("command", [RATERS, DRIFT], ids=lambda own: own[0])
def test_json_is_pythons_result_and_the_page_repeats_the_run(run, command, browser, inaccessible):
    ran = run(*command, "--json", "-", "--html", "page.html", "--fail-on", "annotation")
    found, function = strictly(ran.out), getattr(annoshift, command[0])
    assert ran.code == 1 and found == function(command[1], **found["settings"] | {"rules": None}).to_dict()
    text = Path("page.html").read_text()
    again = shlex.split(unescape(re.search('id="repeat">(.*?)<', text)[1]))
    assert parse(again[1:]) == parse(command)
    assert "<script" not in text and "=case" not in text and len(text) < 1e6
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("page.html").absolute().as_uri())
    assert found["answer"][0] in page.inner_text("main")
    assert page.evaluate("document.images[0].naturalWidth > 0 && document.documentElement.scrollWidth <= 390")
    assert inaccessible(page) == []


def test_cases_are_named_only_on_the_terminal_unless_asked(run):
    assert "=case" in run(*RATERS, "--json", "r.json").out and "=case" not in Path("r.json").read_text()
    assert len(strictly(run(*RATERS, "--json", "-", "--show-patients").out)["second_look"]) == 20
    table = history()[::6].assign(case=lambda own: "=case" + own.index.astype(str))
    for found in (
        annoshift.raters("ratings.csv", id="case", rater="rater", label="grade"),
        annoshift.drift(table, id="case", time="date", label="grade"),
    ):
        assert "=case" not in f"{found!r} {found.to_dict()} {found.to_html()} {found._repr_html_()}"


def test_a_reader_study_from_files_to_its_page_and_its_labels(run, browser, inaccessible):
    table = pd.read_csv("ratings.csv").eval("mild = grade >= 1").eval("severe = grade >= 3")
    for name, own in table.replace(HOSTILE, "<b>$x$").groupby("rater"):
        own[["case", "mild", "severe"]].to_csv(f"{name}.csv", index=False)
    files = ("Ann.csv", "Cem.csv", "Eli.csv", "<b>$x$.csv")
    command = ("raters", *files, "--id", "case", "--findings", "mild,severe", "--reference", "Ann,Cem,Eli")
    ran = run(
        *command, "--json", "r.json", "--html", "page.html", "--out", "l.csv", "--fail-on", "annotation"
    )
    found, text = strictly(Path("r.json").read_text()), Path("page.html").read_text()
    lenient = found["findings"]["severe"]["raters"]["<b>$x$"]["against_panel"]
    assert ran.code == 1 and (lenient["spread"], lenient["beyond"]) == ("outside", "higher")
    assert {"mild_aligned", "severe_second_look"} < set(pd.read_csv("l.csv"))
    assert parse(shlex.split(unescape(re.search('id="repeat">(.*?)<', text)[1]))[1:]) == parse(command)
    assert "<b>$x$" not in text and "=case" not in text + json.dumps(found)
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("page.html").absolute().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth <= 390") and inaccessible(page) == []


def test_the_fixed_keys(run):
    lenient = strictly(run(*RATERS, "--json", "-").out)["raters"][HOSTILE]
    assert 0 < lenient["low"] < lenient["gap"] < lenient["high"]
    assert [part["name"] for part in lenient["parts"]] == ["0|1", "1|2", "2|3"]
    found = strictly(run(*DRIFT, "--json", "-").out)
    assert [(own["at"], own["low"] > 0) for own in found["changes"]] == [("2025-04-01", True)]
    assert sum(own["rows"] for own in found["periods"]) == 4800


def test_labels_are_written_as_text_and_never_over_a_file(run):
    assert run(*RATERS, "--out", "labels.csv").code == 0
    labels = pd.read_csv("labels.csv")
    assert len(labels) == 900 and labels["case"][0] == "'=case1"
    assert "never overwritten" in run(*RATERS, "--out", "labels.csv").err
    assert "would overwrite ratings.csv" in run(*RATERS, "--json", "ratings.csv").err
    assert "Give each its own file" in run(*RATERS, "--out", "x.csv", "--json", "x.csv").err


def test_exit_codes_of_raters(run):
    table = ratings()
    table[table["rater"].isin(["Ann", "Cem", "Eli"])].to_csv("ratings.csv", index=False)
    assert run(*RATERS, "--fail-on", "any").code == 0
    ran = run(*RATERS, "--fail-on", "annotation", "--tolerance", "0.01")
    assert ran.code == 0 and "can't tell" in ran.err
    assert run(*RATERS, "--fail-on", "undecided", "--tolerance", "0.01").code == 1


def test_a_known_change_can_be_passed(run):
    assert run(*DRIFT, "--fail-on", "any", "--fail-since", "2025-04-01").code == 1
    assert run(*DRIFT, "--fail-on", "any", "--fail-since", "2025-05-01").code == 0
    assert "Write it as 2025-07-01" in run(*DRIFT, "--fail-on", "any", "--fail-since", "1/5/2025").err
    assert "--fail-on" in run(*DRIFT, "--fail-since", "2025-05-01").err


@pytest.mark.parametrize("command", [RATERS, DRIFT], ids=lambda own: own[0])
def test_every_flag_of_diagnose_is_heeded_or_refused_by_name(run, command):
    heeded = parse(command)[1]
    for name in parse(["diagnose", "a"])[1].keys() - heeded.keys() - {"files"}:
        flag = f"--{name.replace('_', '-')}"
        assert f"`annoshift {command[0]}` can't use {flag}" in run(*command, flag, "x").err


def test_mlflow_gets_the_numbers_and_no_cases_id(run, monkeypatch, tmp_path):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/runs.db")
    raters, drift = (
        json.loads((ran := run(*own, "--mlflow", "--json", "-")).out)
        | {"run": re.search(r"run (\w+) to", ran.err)[1]}
        for own in (RATERS, DRIFT)
    )
    client = mlflow.MlflowClient(uri)
    parent = client.get_run(raters["run"])
    children = client.search_runs([parent.info.experiment_id], "tags.kind = 'rater'")
    logged = {own.info.run_name: own.data.metrics["bounds_low"] for own in children}
    assert logged == pytest.approx({name: own["low"] for name, own in raters["raters"].items()})
    assert parent.data.metrics["raters_flagged"] == len(raters["flagged"])
    files = list(Path(client.download_artifacts(raters["run"], "")).iterdir())
    assert len(files) == 3 and not any("=case" in file.read_text() for file in files)
    flags = ("--by", "half", "--reference", "Ann,Cem,Eli", "--mlflow", "--json", "-")
    pd.read_csv("ratings.csv").assign(half=lambda own: own.index // 1350).to_csv("ratings.csv", index=False)
    halves = strictly(run(*RATERS, *flags).out)["subgroups"]
    (second,) = client.search_runs([parent.info.experiment_id], "run_name = 'half 1'")
    assert second.data.metrics["raters_flagged"] == len(halves["1"]["flagged"])
    curve = client.get_metric_history(drift["run"], "period_excess")
    assert [point.value for point in curve] == pytest.approx([own["excess"] for own in drift["periods"]])
    assert client.get_run(drift["run"]).data.tags["last_change"] == "2025-04-01"


def test_text_serves_both(run, rng):
    severity, later = rng.normal(size=800), np.arange(800) >= 400
    scale = np.array(["normal", "slight", "some", "marked", "gross"])
    words = scale[np.searchsorted([-1.2, -0.4, 0.4, 1.2], rng.normal(severity[:, None], 0.5, (800, 4)))]
    findings = ("narrowing", "spurs", "sclerosis", "effusion")
    reports = [", ".join(map(" ".join, zip(own, findings, strict=True))) for own in words]
    table = pd.DataFrame({"report": reports, "y": (severity > 0.4 - 0.8 * later) * 1, "who": later * 1})
    table.assign(day=[f"2025-0{1 + k // 200}" for k in range(800)]).to_csv("t.csv", index=False)
    flags, gap = ("t.csv", "--label", "y", "--text", "report", "--json", "-"), (np.abs(severity) < 0.4).mean()
    second = strictly(run("raters", *flags, "--rater", "who", "--reference", "0").out)["raters"]["1"]
    assert 0 < second["low"] < gap < second["high"]
    (change,) = strictly(run("drift", *flags, "--time", "day").out)["changes"]
    assert change["at"] == "2025-03-01" and 0 < change["low"] < gap < change["high"]


def test_a_manifest_of_images_serves_both(run, rng, weights):
    severity, later = rng.normal(size=240), np.arange(240) >= 120
    Path("set/images").mkdir(parents=True)
    for k, own in enumerate(severity):
        picture = rng.normal(128 + 35 * own, 6, (32, 32))
        Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(f"set/images/{k}.png")
    table = pd.DataFrame(
        {"path": [f"images/{k}.png" for k in range(240)], "y": (severity > 0.6 - 1.3 * later) * 1}
    )
    table.assign(who=np.where(later, "b", "a")).to_csv("set/raters.csv", index=False)
    table.assign(day=[f"2025-0{1 + k // 60}" for k in range(240)]).to_csv("set/drift.csv", index=False)
    flags, gap = ("--label", "y", "--json", "-"), ((severity > -0.7) & (severity <= 0.6)).mean()
    b = strictly(run("raters", "set/raters.csv", "--rater", "who", "--reference", "a", *flags).out)["raters"][
        "b"
    ]
    assert b["link"] == "inputs" and 0 < b["low"] < gap < b["high"]
    (change,) = strictly(run("drift", "set/drift.csv", "--time", "day", *flags).out)["changes"]
    assert change["at"] == "2025-03-01" and 0 < change["low"] < gap < change["high"]
    pd.concat([table.assign(who="a"), table.assign(who="b")]).to_csv("set/raters.csv", index=False)
    assert (
        strictly(run("raters", "set/raters.csv", "--rater", "who", *flags).out)["raters"]["b"]["shared_cases"]
        == 240
    )
