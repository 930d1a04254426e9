"""Flags, streams, files and exit codes."""

import html
import inspect
import io
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.cli.flags import parse
from annoshift.synthetic import REFERENCE, Scenario, draw
from annoshift.util import progress

REFERENCE_PAGE = Path(__file__).parents[2] / "docs" / "reference.md"


def test_the_result_goes_to_stdout_and_warnings_to_stderr(run, pair):
    pd.read_csv("leiden.csv").assign(extra=1).to_csv("leiden.csv", index=False)
    ran = run(*pair)
    assert ran.code == 0
    assert ran.out.startswith(
        "The model suggests annotation shift: leiden calls more cases positive than delft would."
    )
    assert "Warning: Set aside 'extra'" in ran.err
    assert "extra" not in ran.out


def test_json_is_pythons_result_and_fits_the_printed_schema(run, pair):
    found = json.loads(run(*pair, "--json", "-").out)
    jsonschema.validate(found, json.loads(run("schema").out))
    assert found == annoshift.diagnose("delft.csv", "leiden.csv", label="label").to_dict()
    assert run(*pair, "--json", "new/result.json").out.startswith("The model suggests")
    assert json.loads(Path("new/result.json").read_text()) == found


def test_the_pages_command_repeats_the_run_and_no_row_is_shown(run, pair):
    for name in ("delft", "leiden"):
        table = pd.read_csv(f"{name}.csv")
        table.assign(who=[f"person-{name}-{n}" for n in range(len(table))]).to_csv(
            f"it's {name}.csv", index=False
        )
    flags = [
        "--label",
        "label",
        "--group",
        "who",
        "--names",
        "$(a),Zürich b",
        "--missing=-9,-99",
        "--seed",
        "4",
    ]
    flags += ["--no-harmonise", "--rules", "confidence_level=0.9,min_class_rows=30"]
    first = run("diagnose", "it's delft.csv", "it's leiden.csv", *flags, "--html", "r.html", "--json", "-")
    page = Path("r.html").read_text(encoding="utf-8")
    command = html.unescape(re.search(r'<pre id="repeat">(.*?)</pre>', page)[1])
    assert run(*shlex.split(command)[1:], "--json", "-").out == first.out
    assert json.loads(first.out)["confidence_level"] == 0.9
    assert "person-" not in page + first.out


@pytest.mark.parametrize(
    ("scenario", "annotation", "anything"),
    [(REFERENCE, 0, 0), (Scenario(mean=0.7), 0, 1), (Scenario(threshold=-1.5, nuisance_mean=0.4), 1, 1)],
)
def test_fail_on(scenario, annotation, anything, run):
    for seed, (name, own) in enumerate((("a", REFERENCE), ("b", scenario), ("c", REFERENCE))):
        table = draw(
            own, 2000, np.random.default_rng(0)
        )  # the same cases, so that no share differs by chance
        table[["relevant", "nuisance"]] += np.random.default_rng(seed + 1).normal(0, 0.3, (2000, 2))
        table.to_csv(name, index=False)
    for files in (["a", "b"], ["a", "c", "b", "--reference", "a"]):
        codes = [
            run("diagnose", *files, "--label", "label", "--fail-on", on).code for on in ("annotation", "any")
        ]
        assert codes == [annotation, anything]


def test_a_result_that_cannot_tell_never_passes_in_silence(pair, run):
    unsure = (*pair, "--features", "nuisance", "--fail-on")
    passed = run(*unsure, "annotation")
    assert passed.code == 0 and "can't tell" in passed.err and "--fail-on undecided" in passed.err
    assert run(*unsure, "undecided").code == run(*pair, "--fail-on", "undecided").code == 1
    draw(REFERENCE, 600, np.random.default_rng(5)).to_csv("leiden.csv", index=False)
    assert "--fail-on" not in run(*pair, "--fail-on", "annotation").err
    assert [run(*pair, "--fail-on=undecided", f"--tolerance={size}").code for size in (0.1, 0.01)] == [0, 1]


@pytest.mark.parametrize(
    ("more", "says"),
    [
        (["--lable", "x"], "Unrecognized arguments: --lable"),
        (["--seed", "-1"], "whole number"),
        (["--seed", "x"], "--seed"),
        (["--missing", "-9,-99"], "--flag=VALUE"),
        (["--fail-on", "all"], "annotation"),
        (["--rules", "margin=1"], "gap_margin"),
        (["--rules", "gap_margin=wide"], "gap_margin=NUMBER"),
        (["--rules", "confidence_level=95"], "between"),
        (["--label-kind", "ordinal"], "grades"),
        (["--encoding", "klingon"], "--encoding"),
        (["--reference", "gouda"], "'delft' and 'leiden'"),
        (["--paired"], "--id"),
        (["--domain", "site"], "one table"),
        (["."], "is a folder"),
        (["--html", "."], "names the folder"),
        (["--html", "leiden.csv"], "would overwrite"),
        (["--json", "delft.csv/result.json"], "can't write"),
        (["--html", "out", "--json", "./out"], "its own file"),
    ],
)
def test_bad_input_gives_one_line_and_code_two_and_changes_no_file(more, says, run, pair, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ran = run(*pair, *more)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.splitlines()[-1].startswith("Error: ")
    assert says in ran.err and "Traceback" not in ran.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_our_own_fault_gives_code_three(run, pair, monkeypatch):
    monkeypatch.setattr("annoshift.questions.diagnose.run.compare_with_subgroups", lambda *_: 1 / 0)
    ran = run(*pair)
    assert ran.code == 3
    assert "ZeroDivisionError" in ran.err and "a fault in annoshift" in ran.err


def test_lists_add_up_and_switches_take_mlflows_values():
    _, options = parse(
        ["diagnose", "a", "--ignore", "x", "b", "--ignore=y,z", "--paired=True", "--mlflow=false"]
    )
    assert [options[name] for name in ("files", "ignore", "paired", "mlflow")] == [
        ["a", "b"],
        "x,y,z",
        True,
        False,
    ]


def test_every_keyword_has_a_flag_and_the_reference_lists_it():
    options = parse(["diagnose", "a"])[1].keys() - {"files"}
    keywords = inspect.signature(annoshift.diagnose).parameters.keys()
    assert keywords - options == {"a", "b", "progress"}
    page = REFERENCE_PAGE.read_text(encoding="utf-8")
    assert [name for name in options if not re.search(rf"`--(no-)?{name.replace('_', '-')}[ `]", page)] == []


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "annoshift", "diagnose", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--case-mix" in done.stdout
    assert "annoshift.cli" in done.stderr
    assert not re.search(r"\| +(numpy|pandas|sklearn|matplotlib|torch|mlflow)$", done.stderr, re.MULTILINE)


def test_a_closed_pipe_and_an_ascii_terminal_lose_no_file(pair, tmp_path):
    read, write = os.pipe()
    os.close(read)
    command = [sys.executable, "-m", "annoshift", *pair, "--names", "Zürich,東京", "--json", "out.json"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    command += ["--html", "out.html"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, stdout=write, stderr=write, check=False)
    os.close(write)
    assert (done.returncode, (tmp_path / "out.html").exists()) == (0, True)
    assert json.loads((tmp_path / "out.json").read_text())["domains"]["b"]["name"] == "東京"


def test_slow_work_shows_its_step_and_the_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def wait_for(pattern):
        assert any(re.search(pattern, screen.getvalue()) or time.sleep(0.05) for _ in range(1200))

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with progress.progress_bar("Reading") as step:
        wait_for(r"Reading \[00:0\d\]")
        step(progress.Counted("Embedding", 0, 2000))
        wait_for("0 of 2,000")
        step(progress.Counted("Embedding", 500, 2000))
        wait_for(r"Embedding: +25%.* 500 of 2,000 \[\d\d:\d\d left\]")


def test_a_small_diagnosis_imports_nothing_slow_that_it_does_not_use(pair, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "annoshift", *pair]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "annoshift.engine.verdict" in done.stderr
    assert not re.findall(r"\| +(sklearn|scipy\.stats|matplotlib|torch|mlflow)$", done.stderr, re.MULTILINE)


def test_mlflow_gets_the_verdict_and_the_reports(run, pair, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path / 'runs.db'}")
    mlflow = pytest.importorskip("mlflow")
    ran = run(*pair, "--mlflow", "--json", "-")
    client, run_id = mlflow.MlflowClient(uri), re.search(r"Logged run (\w+)", ran.err)[1]
    logged = client.get_run(run_id).data
    assert logged.tags["verdict"] == "annotation"
    assert logged.metrics["gap_low"] == json.loads(ran.out)["annotation"]["low"]
    assert logged.params["label"] == "label"
    assert {file.path for file in client.list_artifacts(run_id)} == {
        "diagnosis.json",
        "report.html",
        "report.txt",
    }


def test_the_demo_finds_its_boundary_and_spares_other_files(run):
    ran = run("demo")
    assert ran.code == 0
    assert "South gives higher grades than North would" in ran.out
    assert "They differ on 1 against 2; elsewhere any gap is at most 4 points" in ran.out
    assert "Warning" not in ran.err
    assert Path("annoshift-demo/report.html").stat().st_size < 1_000_000
    Path("annoshift-demo/South.csv").write_text("mine")
    assert run("demo").code == 2
    assert Path("annoshift-demo/South.csv").read_text() == "mine"
