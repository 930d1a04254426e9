"""The whole loop, from the first diagnosis to aligned labels, on real data."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

import annoshift
from annoshift.cli import main
from benchmarks.rereads.worlds import convabuse


def test_a_third_raters_labels_in_batches_by_the_printed_commands(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    world = convabuse(shared, 0.15, np.random.default_rng(0), 0)
    world.a.to_csv("first.csv", index=False), world.b.to_csv("second.csv", index=False)

    def run(words, code=0):
        assert main(words) == code
        return "".join(capsys.readouterr())

    def printed(verb, text):
        return shlex.split(re.search(rf"^ +annoshift ({verb} .*)", text, re.M)[1])

    flags = ["first.csv", "second.csv", "--label", "label", "--id", "case", "--text", "text"]
    assert "annoshift reread" in run(["align", *flags], 2)
    draw, answers = ["reread", *flags, "--cases", "30"], []  # too few to settle anything
    while not answers or "Not settled" in answers[-1]:
        told = run(draw)
        sheet = pd.read_csv(name := re.search(r"Give them (\S+),", told)[1])
        sheet.assign(label=sheet["case"].map(world.readings[0])).to_csv(name, index=False)
        answers.append(run([*printed("diagnose", told), "--json", "found.json"]))
        draw = printed("reread" if "Not settled" in answers[-1] else "align", answers[-1])
    found = json.loads(Path("found.json").read_text())
    assert found["reread"]["controls"] > 15 and "read about" in answers[0]
    assert found["measured"] and found["bounds"]["low"] < world.gap[0] < found["bounds"]["high"] < 0
    run(draw)
    copy = pd.read_csv("aligned.csv")
    assert abs((copy["label"] - copy["label_aligned"]).mean() - world.gap[0]) < abs(world.gap[0]) / 2


def test_knees_through_the_page(shared, grader):
    """B calls KL 1 positive, and A doesn't. A strict reader is simulated from the published grade."""
    rng, files = np.random.default_rng(0), sorted((shared / "knees/val").glob("*/*.png"))
    knees = pd.DataFrame({"path": list(map(str, files)), "kl": [int(file.parent.name) for file in files]})
    knees["patient"], knees["case"] = [file.stem[:-1] for file in files], [file.stem for file in files]
    in_b = knees["patient"].astype(int) % 2 == 1
    knees["label"] = (knees["kl"] >= 2 - in_b) * 1
    reader = pd.Series((rng.normal(knees["kl"], 0.4) > 1.8) * 1, knees["case"])
    for name, side in (("a.csv", ~in_b), ("b.csv", in_b)):
        knees[side].drop(columns="kl").to_csv(name, index=False)
    options = {"label": "label", "id": "case", "group": "patient", "image_size": 64, "harmonise": False}
    result, sheets = annoshift.diagnose("a.csv", "b.csv", **options), []
    for cases in (60, 200):
        *_, page, record = annoshift.reread(result, cases=cases).files
        grader.open(page)
        grader.press(*(str(reader[one["case"]]) for one in json.loads(record.read_text())["cases"]))
        sheets.append(grader.save())
        result = annoshift.diagnose("a.csv", "b.csv", **options, reread=sheets)
    gap = (knees["kl"][in_b] == 1).mean()
    assert (result.measured, result.reread.looks, result.reread.controls) == (True, 2, 130)
    assert 0 < result.bounds.low < gap < result.bounds.high
    aligned = annoshift.align(result).table["label_aligned"].astype(int)
    assert abs(aligned.mean() - (knees["kl"][in_b] >= 2).mean()) < gap / 2
