"""Lists of findings, and a row for each box: both give a case the label that its graders meant."""

import json

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from tests.helpers import load

ROWS = 300
FORMS = {
    "bars": lambda items: "|".join(items) or "No Finding",
    "semicolons": lambda items: "; ".join(items) or "Normal",
    "commas": lambda items: ",".join(items) or "Normal",
    "pluses": lambda items: " + ".join(items) or "Normal",
    "lines": lambda items: "\n".join(items) or "Normal",
    "JSON": json.dumps,
    "Python": str,
    "a set": lambda items: str(set(items)),
    "a tuple": lambda items: str(tuple(items)),
    "NumPy": lambda items: str(np.array(items)),
    "R": lambda items: f"c({json.dumps(items)[1:-1]})",
    "SQL": lambda items: "{" + ",".join(f'"{item}"' if " " in item else item for item in items) + "}",
    "Label Studio": lambda items: items[0] if len(items) == 1 else json.dumps({"choices": items}),
    "a mapping": lambda items: json.dumps(
        {name: name in items for name in ("Pleural Effusion", "Mass", "Œdème")}
    ),
    "list cells": list,
}


def site(written, seed=0, cut=0.0, rows=ROWS):
    """A table, and whether each of its cases has an effusion."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=rows)
    found = np.c_[rng.random(rows) < 0.4, severity > cut, rng.random(rows) < 0.3]
    cells = [written(np.array(["Mass", "Pleural Effusion", "Œdème"])[own].tolist()) for own in found]
    return pd.DataFrame({"case": range(rows), "x": rng.normal(severity, 0.3), "y": cells}), found * 1.0


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_each_finding(form, tmp_path):
    (a, in_a), (b, in_b) = site(FORMS["bars"]), site(FORMS[form], 1)
    b.to_parquet(path := tmp_path / "b.parquet")
    for at, name in ((1, "pleural_effusion"), (2, "Œdème")):
        samples = load(a, path, label="y", positive=name).samples
        assert [own.y.tolist() for own in samples] == [in_a[:, at].tolist(), in_b[:, at].tolist()]


@pytest.mark.parametrize("written", ["|".join, ";".join, ",".join, lambda items: list(map(int, items))])
def test_lists_of_class_numbers(written):
    lists = [["0"], ["1"], ["3"], ["1", "3"], ["3", "10"], ["1", "3", "10"]] * 20
    table = pd.DataFrame({"x": np.sin(range(120)), "y": list(map(written, lists))})
    assert load(table, table, label="y", positive=1).samples[0].y.tolist() == ["1" in own for own in lists]


def test_two_class_numbers_could_be_a_decimal():
    table = pd.DataFrame({"x": np.sin(range(90)), "y": ["1", "3", "1,3"] * 30})
    with pytest.raises(InputError, match="--decimal point"):
        load(table, table, label="y", positive=3)
    assert load(table, table, label="y", positive=3, decimal="point").samples[0].y[:3].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("other", "share"), [("Effusion", 1), ("Pleural Efusion", 0.5), ("Pleural Effusions", 0.5)]
)
def test_another_word_for_a_finding_stops_until_it_is_named(other, share):
    (a, _), (b, in_b) = site(FORMS["bars"]), site(FORMS["bars"], 1)
    respelled = b["case"] < share * ROWS
    b["y"] = b["y"].mask(respelled, b["y"].str.replace("Pleural Effusion", other))
    with pytest.raises(InputError, match=f"'{other}'.*--negative"):
        load(a, b, label="y", positive="Pleural Effusion")
    assert (
        load(b, a, label="y", positive=["Pleural Effusion", other]).samples[0].y.tolist()
        == in_b[:, 1].tolist()
    )
    denied = load(a, b, label="y", positive="Pleural Effusion", negative=other).samples[1]
    assert denied.y.tolist() == (in_b[:, 1] * ~respelled).tolist()


def test_other_findings_of_one_site_are_negative():
    (a, _), (b, in_b) = site(FORMS["bars"]), site(lambda items: "|".join(items) or "No mass|Scar", 1)
    assert load(a, b, label="y", positive="Mass").samples[1].y.tolist() == in_b[:, 0].tolist()


def test_an_empty_list_as_a_blank():
    (a, _), (b, in_b) = site(FORMS["bars"]), site("|".join, 1)
    assert (
        load(a, b, label="y", positive="Mass", blank="negative").samples[1].y.tolist() == in_b[:, 0].tolist()
    )


def boxes(seed=0, cut=0.0, scars=0.3, none="No finding", rows=ROWS):
    """A row for each box, and whether each case has a mass."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=rows)
    x, each = rng.normal(severity, 0.3), []
    for case, mass in enumerate(severity > cut):
        for name in ["Mass"] * int(mass) * rng.integers(1, 3) + ["Scar"] * rng.poisson(scars) or [none]:
            each.append((f"{seed}-{case}", x[case], name, rng.random()))
    return pd.DataFrame(each, columns=["image_id", "x", "y", "sureness"]), (severity > cut).tolist()


@pytest.mark.parametrize("flags", [{}, {"id": "image_id"}], ids=["unnamed", "named"])
def test_a_case_is_positive_if_any_box_is(flags):
    (a, in_a), (b, in_b) = boxes(), boxes(1, scars=2)
    both = pd.concat([a.assign(site="a"), b.assign(site="b")])
    samples = load(both, domain="site", label="y", positive="Mass", **flags).samples
    assert [own.y.tolist() for own in samples] == [in_a, in_b] and list(samples[0].X) == ["x"]
    assert len(load(a, b, label="y", positive="Mass", group="image_id").samples[1].y) == len(b)


def test_a_case_takes_the_highest_grade_of_its_boxes():
    table = pd.DataFrame({"case": np.arange(200) // 2, "y": np.arange(200) % 5, "xmin": np.arange(200) / 7})
    table["x"] = np.sin(table["case"])
    sample = load(table, table, label="y", id="case").samples[0]
    assert sample.y.tolist() == table.groupby("case")["y"].max().tolist() and list(sample.X) == ["x"]
    with pytest.raises(InputError, match="repeats an id"):
        load(table.drop(columns="xmin"), table, label="y", id="case")


@pytest.mark.parametrize("none", ["No finding", "Scar"])
def test_raters_boxes(none):
    each = {"Ann": boxes(0, 0.5, 0.2, none), "Bob": boxes(0, 0, 2, none)}
    table = pd.concat(own.assign(rater=name) for name, (own, _) in each.items())
    bob = annoshift.raters(
        table, id="image_id", rater="rater", label="y", positive="Mass", reference="Ann"
    ).raters["Bob"]
    assert bob.mean_label == np.mean(each["Bob"][1]) and bob.kind == "higher"


@pytest.mark.parametrize("command", ["raters", "diagnose"])
def test_a_reader_of_healthy_cases_need_not_name_every_finding(command):
    read = [["No finding"], ["Mass", "Scar"], ["Scar"], ["No finding"], ["Mass"]]
    rows = [
        (case, rater, finding, 1.0)
        for case in range(300)
        for rater in ["Ann", "Bob"] + ["Cem"] * (read[case % 5] == ["No finding"])
        for finding in read[case % 5]
    ]
    table = pd.DataFrame(rows, columns=["case", "rater", "y", "x_min"])
    flags = {"rater": "rater"} if command == "raters" else {"domain": "rater", "paired": True}

    def ask(table):
        return getattr(annoshift, command)(
            table, id="case", label="y", positive="Mass", reference="Ann", **flags
        )

    found = ask(table)
    bob = found.raters["Bob"] if command == "raters" else found.comparisons["Bob"].annotation
    assert bob.low < 0 < bob.high < 0.05
    own_word = (table["rater"] == "Bob") & (table["case"] % 5 == 4)
    with pytest.raises(InputError, match="of Bob has the label 'Tumour'"):
        ask(table := table.assign(y=table["y"].mask(own_word, "Tumour")))
    with pytest.raises(InputError, match="'Tumour', which Ann never gives"):  # also if two use that word
        ask(pd.concat([table, table[table["rater"] == "Bob"].assign(rater="Dee")]))


def test_raters_with_list_cells():
    each = {name: site(lambda items: np.array(items), cut=cut) for name, cut in (("Ann", 0), ("Bob", -0.6))}
    wide = pd.DataFrame({name: table["y"] for name, (table, _) in each.items()})
    long = pd.concat(table.assign(rater=name) for name, (table, _) in each.items())
    for table, flags in (
        (wide, {"raters": "Ann,Bob"}),
        (long, {"id": "case", "rater": "rater", "label": "y"}),
    ):
        bob = annoshift.raters(table, positive="Pleural Effusion", **flags).raters["Bob"]
        assert bob.mean_label == each["Bob"][1][:, 1].mean() and bob.kind == "higher"


def test_boxes_are_compared_one_class_at_a_time():
    with pytest.raises(InputError, match=r"each box.*--positive"):
        load(boxes()[0], boxes(1)[0], label="y", id="image_id", label_kind="classes")


def test_repeated_readings_still_count_as_their_mean():
    rng = np.random.default_rng(0)
    case = np.tile(np.arange(200), 3)
    grade = np.digitize(rng.normal(rng.normal(size=200)[case], 0.3), [-0.5, 0.5])
    table = pd.DataFrame(
        {
            "case": case,
            "rater": np.repeat(["Ann", "Bob", "Bob"], 200),
            "y": np.array(["clear", "benign", "malignant"])[grade],
        }
    )
    found = annoshift.raters(table, id="case", rater="rater", label="y", positive="malignant")
    assert found.raters["Bob"].mean_label == np.mean(grade[200:] == 2)


@pytest.mark.parametrize(
    "made",
    [lambda *flags: site(json.dumps, *flags, rows=500), lambda *flags: boxes(*flags, rows=500)],
    ids=["lists", "boxes"],
)
def test_the_remedies_open_such_tables_again(made, tmp_path):
    (a, _), (b, _), (by_a, _) = made(0), made(1, -0.8), made(1)
    name, positive = ("case", "Pleural Effusion") if "case" in a else ("image_id", "Mass")
    flags = {"label": "y", "positive": positive, "id": name}
    truth = by_a["y"].str.contains(positive).groupby(by_a[name]).any()
    second = truth[:200].map({True: "yes", False: "no"}).reset_index()
    result = annoshift.diagnose(a, b, **flags, reread=second, same_reader=True)
    assert result.reread.cases == 200 and result.annotation.kind == "higher"
    aligned = annoshift.align(result).table
    assert len(aligned) == len(b) and aligned["y_aligned"].mean() == pytest.approx(truth.mean(), abs=0.07)
