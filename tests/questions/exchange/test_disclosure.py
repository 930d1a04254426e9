"""Attempts to recover a patient from synthetic sites' files."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from annoshift import Domain, InputError, combine, summarise
from annoshift.questions.exchange.disclosure import top_coded
from annoshift.stats.influence import Groups

MARKER = "zqxmarker"


def numbers(value):
    if isinstance(value, dict | list):
        return [n for item in (value.values() if isinstance(value, dict) else value) for n in numbers(item)]
    return [value] if isinstance(value, int | float) else []


def test_no_marker_leaves_either_site(site, command, tmp_path, rng):
    for k, name in enumerate("ab", 1):
        table = site(k, "classes", inputs=3, per_patient=6)
        table["y"] = np.where(table.index < 24, f"{MARKER}class", table["y"])  # 24 rows, of four patients
        table["case"], table["patient"] = MARKER + table["case"], MARKER + table["patient"].astype(str)
        table["ward"] = np.where(table.index < 24, f"{MARKER}ward", rng.choice(["east", "west"], 600))
        table["note"] = [f"{MARKER} was seen {row} times" for row in range(600)]
        table["form"] = rng.choice(
            [f"{MARKER} asked that this long sentence be put in every note", "ok"], 600
        )
        table["scan"] = rng.choice([f"/data/{MARKER}/1.dcm", f"{MARKER}.png"], 600)
        table["seen"] = rng.choice(["2021-03-04", "2021-05-06"], 600)
        table["clinic"], table["code"] = MARKER, table["patient"] + "x"
        table.to_csv(f"{MARKER}{k}.csv", index=False)
        against = " --against a.json" * (name == "b")
        ran = command(f"summarise {MARKER}{k}.csv --label y --label-kind classes --out {name}.json{against}")
        text = (tmp_path / f"{name}.json").read_text()
        assert ran.code == 0 and json.loads(text)["totals"]["rows"] == 576
        assert not re.search(f"{MARKER}|2021-|{tmp_path.name}", text + ran.out)
    assert '"east"' in (tmp_path / "a.json").read_text()


@pytest.mark.parametrize("column", ["x0", "y"])
def test_the_files_are_the_same_whatever_the_extreme_value(site, options, column):
    def files(value):
        a, b = site(1, "continuous", 200), site(2, "continuous", 200)
        a.loc[0, column] = b.loc[0, column] = value
        first = summarise(a, **options("continuous"))
        return first.to_dict(), summarise(b, against=first, **options("continuous")).to_dict()

    assert files(31.25) == files(987654.321)


@pytest.mark.parametrize("kind", ["binary", "grades", "continuous", "classes"])
def test_no_count_is_of_one_to_four_patients(site, options, kind):
    a, b = site(1, kind, inputs=3), site(2, kind, 200, inputs=3)
    top = b["y"] == "scar" if kind == "classes" else b["y"] >= b["y"].quantile(0.7, interpolation="higher")
    b = b.drop(b.index[top][3:])
    first = summarise(a, **options(kind))
    answer = summarise(b, against=first, **options(kind))
    for totals in (first.to_dict()["totals"], answer.to_dict()["totals"]):
        assert not set(numbers([totals[key] for key in ("labels", "support", "bands", "histograms")])) & {
            1,
            2,
            3,
            4,
        }
        assert totals["rows"] == sum(totals["labels"])
    assert 0 in totals["labels"]
    assert combine(first, answer).bounds is not None


def test_a_rare_grade_at_the_first_site_isnt_named(site, options):
    table = site(1, "grades")
    table.loc[:3, "y"] = 7
    stored = summarise(table, **options("grades")).to_dict()
    assert stored["model"]["label"]["levels"] == ["0", "1", "2", "3"]
    assert stored["totals"]["labels"][-1] == (table["y"] >= 3).sum()


@pytest.fixture(scope="module")
def aimed(site, options, resealed):
    """A first file whose score is 1 for a dose over a limit, and whose calibration rises as steeply."""
    stored = summarise(site(1).assign(dose=np.linspace(0, 100, 600)), **options()).to_dict()

    def file(limit):
        for column in stored["model"]["columns"]:
            column.pop("weights", None)
            if column["name"] == "dose":
                column |= {"centre": limit, "scale": 1e-9, "weights": [[1000.0, 0.0]]}
        stored["model"] |= {
            "calibrations": [{"coefficients": [0.0, 50.0]}],
            "bands": [0.0],
            "intercepts": [0.0],
        }
        stored["totals"]["bands"] = [[150, 150], [150, 150]]
        return resealed(stored)

    return file


def guessed(first, site, options, runs, chosen=5):
    """How often a regression on all of an answer's numbers tells the label of the patient with the top dose.

    The attacker knows the labels of the other `chosen` patients, and learns from the other runs.
    """
    table, found = site(2, rows=60).assign(dose=np.arange(60) + 0.25), []
    table.loc[60 - chosen :, "y"] = 1
    truth = np.arange(runs) % 2
    for run, label in enumerate(truth):
        rng = np.random.default_rng(run)
        y = np.r_[rng.random(60 - chosen) < 0.5, np.ones(chosen - 1), label].astype(int)
        answer = summarise(table.assign(y=y), against=first, same_instruments=True, **options())
        found.append(numbers(answer.to_dict()["totals"]))
    x = np.array(found, float)
    x = (x - x.mean(axis=0))[:, x.std(axis=0) > 1e-9]
    x /= x.std(axis=0)
    inverse = np.linalg.inv(x.T @ x + 10 * np.eye(x.shape[1]))
    hat, sign = x @ inverse @ x.T, 2 * truth - 1
    left_out = (hat @ sign - np.diag(hat) * sign) / (1 - np.diag(hat))
    return np.mean((left_out > 0) == truth)


def test_a_score_that_singles_out_a_patient_shows_nothing_of_them(aimed, site, options):
    """The answer is that for a score that picks nobody."""
    table = site(2, rows=60).assign(dose=np.arange(60) + 0.25)
    for limit in (58.5, 55.5):
        totals = summarise(table, against=aimed(limit), same_instruments=True, **options()).to_dict()[
            "totals"
        ]
        assert totals["scores"] == [[-8, 0]] and totals["covariances"] == [[0, 0]]
        assert totals["gaps"][0]["fitted"] == [0, 0]
        assert [[-5, 0], [0, 0], [0, 0]] in totals["inputs"]


def test_knowing_four_of_five_chosen_patients_doesnt_give_the_fifths_label(aimed, site, options):
    assert guessed(aimed(54.5), site, options, 80) < 0.75


def test_that_attack_succeeds_without_the_noise(aimed, site, options, monkeypatch):
    monkeypatch.setattr("annoshift.questions.exchange.disclosure.NOISE", 0.01)
    assert guessed(aimed(54.5), site, options, 40) > 0.85


@pytest.mark.parametrize("weight", [1e-3, 1e-15, 1e-28])
def test_a_tiny_score_is_blurred_like_any_other(aimed, site, options, resealed, weight):
    first, table = aimed(29.5), site(2, rows=60).assign(dose=np.arange(60) + 0.25)
    next(own for own in first["model"]["columns"] if own["name"] == "dose")["weights"] = [[weight, 0.0]]
    totals = summarise(table, against=resealed(first), same_instruments=True, **options()).to_dict()["totals"]
    ((covariance, noise),) = totals["covariances"]
    assert noise > 1.5 * 5 * weight / 60 or covariance == 0


def test_asking_for_a_rare_category_by_name_finds_nobody(site, options, resealed, rng):
    stored = summarise(site(1).assign(ward=rng.choice(["east", "west"], 600)), **options()).to_dict()
    at, ward = next(own for own in enumerate(stored["model"]["columns"]) if own[1]["name"] == "ward")
    ward["categories"] = ["east", "isolation"]
    table = site(2).assign(ward=["isolation"] * 4 + ["east"] * 596)
    shares = summarise(table, against=resealed(stored), **options()).to_dict()["totals"]["inputs"][at]
    assert shares == [[1, 0], [0, 0], [0, 0], [0, 0]]


def test_cut_points_around_one_patient_leave_no_cell(site, options, resealed):
    stored, table = summarise(site(1, "continuous"), **options("continuous")).to_dict(), site(2, "continuous")
    middle, top = np.sort(table["y"])[[300, -1]]
    stored["model"]["label"]["cuts"] = [middle - 1e-6, middle + 1e-6, top - 1e-6]
    totals = summarise(table, against=resealed(stored), **options("continuous")).to_dict()["totals"]
    assert totals["labels"][1::2] == [0, 0] and sum(totals["labels"]) == 600


def test_two_columns_that_differ_in_one_patient_dont_give_that_patient_a_weight(site, options):
    table = site(1)
    table["smokes"] = table["smoked"] = (table["x0"] > 0) * 1.0
    table.loc[0, "smoked"] = 1 - table.loc[0, "smoked"]
    columns = summarise(table.drop(columns="x0"), **options()).to_dict()["model"]["columns"]
    assert sum("weights" in own for own in columns if own["name"].startswith("smoke")) == 1


def test_a_patient_with_many_rows_counts_like_the_rest(site, options):
    table = site(1, per_patient=2)
    many = site(3, rows=300).assign(patient=-1, y=1, x0=3.0)
    totals = summarise(pd.concat([table, many]), **options()).to_dict()["totals"]
    assert (totals["rows"], totals["labels"][1]) == (602, table["y"].sum() + 2)


@pytest.mark.parametrize("kind", ["binary", "classes"])
def test_an_embedding_gets_a_parameter_for_three_patients_at_most(site, kind):
    a, b = site(1, kind, 150, inputs=300), site(2, kind, 45, inputs=300)
    first = summarise(Domain(a.filter(like="x"), a["y"]), label_kind=kind)
    model = first.to_dict()["model"]
    fitted = numbers(
        [[own.get("weights") for own in model["columns"]], model["intercepts"], model.get("unmixing")]
    )
    assert (
        np.count_nonzero(fitted) + len(numbers([own["coefficients"] for own in model["calibrations"]])) <= 50
    )
    assert len(model["columns"]) == 50
    assert (
        len(summarise(Domain(b.filter(like="x"), b["y"]), against=first).to_dict()["totals"]["inputs"]) == 15
    )


@pytest.mark.parametrize("how", [{"rows": 12}, {"rows": 290, "per_patient": 10}])
def test_a_small_site_is_refused_and_nothing_is_written(site, options, tmp_path, how):
    for against in (None, summarise(site(1), **options())):
        with pytest.raises(InputError, match="too small"):
            summarise(site(2, **how), tmp_path / "b.json", against=against, **options())
    assert not list(tmp_path.iterdir())


def test_top_coding_goes_by_patients_and_not_by_rows():
    values = np.r_[np.full(40, 1e6), np.arange(60.0)]
    four_patients = Groups(np.r_[np.arange(40) // 10, 4 + np.arange(60)])
    assert top_coded(values, four_patients, 0).max() == 59
    assert top_coded(values, Groups(np.arange(100)), 0).max() == 1e6
