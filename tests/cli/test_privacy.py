"""What the default outputs carry, who may read them, and what they may replace."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from annoshift.cli.demo import history, ratings
from annoshift.cli.outputs import Outputs

MARKER = "zqxmarker"
OUTPUTS = ("--json", "out/result.json", "--html", "out/report.html", "--mlflow")


def marked(table, rng):
    """With the marker in ids, in free text, and in columns that no flag names."""
    numbers = range(len(table))
    more = {
        "patient_id": [f"{MARKER}p{k // 2}" for k in numbers],
        "note": [f"Seen by {MARKER} on visit {k}, who had nothing to add to it." for k in numbers],
        "postcode": [f"{MARKER} {k % 200}" for k in numbers],
        "ward": rng.choice(["east", "west", f"{MARKER} room"], len(table), p=[0.5, 0.49, 0.01]),
        "weight": [f"ask {MARKER}" if k == 3 else 60 + k % 31 for k in numbers],
    }
    cases = table["case"] if "case" in table else pd.Series(numbers, table.index)
    return table.assign(**more, case=MARKER + cases.astype(str))


def leaks():
    files = [path for path in (*Path("out").rglob("*"), *Path("mlruns").rglob("*")) if path.is_file()]
    assert {"report.html", "report.txt"} <= {path.name for path in files}
    return [path for path in (*files, Path("out/runs.db")) if MARKER.encode() in path.read_bytes().lower()]


@pytest.fixture
def logged(run, tmp_path, monkeypatch):
    Path("out").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/out/runs.db")

    def command(*words):
        ran = run(*words, *OUTPUTS)
        assert ran.code == 0, ran.err
        assert leaks() == []
        return ran

    return command


def test_no_report_of_a_table_holds_a_marker(logged, run, pair, rng):
    for name in pair[1:3]:
        table = marked(pd.read_csv(name), rng)
        table.assign(case=table["case"] + name, cyst=rng.integers(2, size=600)).to_csv(name, index=False)
    flags = (*pair[1:], "--id", "case")
    logged("diagnose", *flags)
    logged("diagnose", *pair[1:3], "--findings", "label,cyst")
    logged("diagnose", *flags, "--text", "note")
    assert run("reread", *flags).code == 0
    sheet = pd.read_csv("reread.csv")
    assert list(sheet) == ["reread_code", "case", "label"]
    reasons = [f"{MARKER} moved", *[""] * 199]
    sheet.assign(label=["ungradable", *[0, 1] * 99, 1], reread_reason=reasons).to_csv("reread.csv")
    logged("diagnose", *flags, "--reread", "reread.csv")
    marked(ratings(), rng).drop(columns="patient_id").to_csv("ratings.csv", index=False)
    logged("raters", "ratings.csv", "--id", "case", "--rater", "rater", "--label", "grade")
    marked(history()[::4], rng).to_csv("archive.csv", index=False)
    logged("drift", "archive.csv", "--time", "date", "--label", "grade")


def test_only_the_terminal_names_an_image(logged, rng):
    for site in "abc":
        for number in range(24):
            (folder := Path(site, str(number % 2))).mkdir(parents=True, exist_ok=True)
            pixels = rng.integers(255, size=(32, 32), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / f"{MARKER} {site}{number}.png")
        Image.fromarray(pixels).save(folder / f"{MARKER} again.png")
        (folder / f"{MARKER} broken.png").write_text("no image")
    for sites in ("ab", "abc"):
        assert f"{MARKER} broken.png" in logged("diagnose", *sites, "--image-size", 32, "--no-harmonise").err


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_files_with_cases_are_their_owners_alone(run, pair):
    ratings().to_csv("ratings.csv", index=False)
    for words in (
        ("reread", *pair[1:], "--show", "relevant", "--out", "new/sheet.xlsx"),
        ("reread", *pair[1:], "--show", "relevant", "--out", "new/page.html"),
        ("align", *pair[1:], "--trust-model", "--out", "new/copy.parquet"),
        ("raters", "ratings.csv", "--id=case", "--rater=rater", "--label=grade", "--out=new/labels.csv"),
    ):
        assert run(*words).code == 0
    assert [path.stat().st_mode & 0o777 for path in Path("new").iterdir()] == [0o600] * 6
    Path("result.json").touch(0o600)
    assert run(*pair, "--json", "result.json").code == 0
    assert Path("result.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("flag", ["--json", "--html"])
def test_a_report_replaces_only_a_report(run, pair, flag):
    assert run("reread", *pair[1:], "--show", "relevant", "--out", "page.html").code == 0
    others = {"data.json": '{"schema": 1, "rows": []}', "site.html": "<!doctype html><title>Mine</title>"}
    others["quiz.json"] = '{"schema": 1, "items": [{"question": "Why?", "answer": ["Because."]}]}'
    for name, text in others.items():
        Path(name).write_text(text)
    for name in (*others, "page.html", "page.draw.json"):
        before = Path(name).read_bytes()
        ran = run(*pair, flag, name)
        assert (ran.code, Path(name).read_bytes()) == (2, before) and f"overwrite {name}" in ran.err
    for stored in (Path(__file__).parents[1] / "stored/json").iterdir():
        Path("earlier").write_bytes(stored.read_bytes())
        Outputs(html=None, json="earlier", mlflow=False, fail_on=None).check()
    assert [run(*pair, flag, "earlier").code for _ in "12"] == [0, 0]
