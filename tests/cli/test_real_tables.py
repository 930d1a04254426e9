"""Public data, as published. These skip where it is absent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
HOSPITALS = {"cleveland": "Cleveland", "hungarian": "Hungary", "switzerland": "Zürich", "va": "Long Beach"}


@pytest.fixture
def halves(shared):
    wine = pd.read_csv(shared / "wine/winequality-white.csv", sep=";").sample(frac=1, random_state=0)
    return wine[:2449], wine[2449:]


def test_white_wine_split_at_random(halves, diagnosed):
    assert diagnosed(*halves, "--label", "quality")["verdict"] == "no_shift"


def test_white_wine_with_one_halfs_fives_lifted(halves, diagnosed):
    a, b = halves
    found = diagnosed(a, b.replace({"quality": {5: 6}}), "--label", "quality")
    annotation = found["annotation"]
    assert (found["verdict"], annotation["kind"]) == ("annotation", "higher")
    assert annotation["low"] < (b["quality"] == 5).mean() < annotation["high"]
    assert [part["name"] for part in annotation["parts"] if part["status"] == "detected"] == ["5|6"]


def test_white_wine_with_its_low_grades_thinned(halves, diagnosed):
    a, b = halves
    kept = (b["quality"] > 5) | (np.random.default_rng(0).random(len(b)) < 0.3)
    assert diagnosed(a, b[kept], "--label", "quality")["annotation"]["status"] != "detected"


def test_red_against_white(shared, diagnosed):
    files = (shared / f"wine/winequality-{colour}.csv" for colour in ("white", "red"))
    assert diagnosed(*files, "--label", "quality")["annotation"]["status"] == "not_identifiable"


def test_the_four_heart_hospitals(shared, run, diagnosed):
    files = [shared / f"heart/processed.{name}.data" for name in HOSPITALS]
    flags = [
        "--columns",
        HEART,
        "--label",
        "num",
        "--names",
        ",".join(HOSPITALS.values()),
        "--reference",
        "Cleveland",
    ]
    stopped = run("diagnose", *files, *flags)
    assert stopped.code == 2
    assert "Hungary has only 0 and 1" in stopped.err and "--cut" in stopped.err

    found = diagnosed(*files, *flags, "--cut", "1", "--html", "heart.html")["comparisons"]
    positives = {name: round(100 * one["labels"]["b"]["1"]) for name, one in found.items()}
    assert positives == {"Hungary": 36, "Zürich": 93, "Long Beach": 74}
    assert all(one["annotation"]["status"] != "detected" for one in found.values())
    page = Path("heart.html").read_text(encoding="utf-8")
    assert "is zero in every row of Zürich" in page
    assert "Hungary has a different label set" in page
    assert "Positive means 1 or more." in page


def test_pathologists_who_graded_the_same_slides(shared, diagnosed):
    file = shared / "pathologists/grades.csv"
    flags = ["--domain", "pathologist", "--label", "grade", "--cut", "3", "--id", "slide", "--paired"]
    found = diagnosed(file, *flags, "--reference", "A")["comparisons"]
    assert {name for name, one in found.items() if one["annotation"]["kind"] == "lower"} == {"C", "D", "F"}
    assert found["F"]["annotation"]["low"] < 0.21 - 0.56 < found["F"]["annotation"]["high"]
    assert found["G"]["annotation"]["status"] == "not_detected"
