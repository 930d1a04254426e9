"""What a file doesn't say is recorded as a guess, or stops the run where it could pass for a gap."""

import json
import re
import zipfile

import jsonschema
import numpy as np
import openpyxl
import pandas as pd
import pytest

from annoshift import InputError, diagnose
from annoshift.report.json import schema
from tests.helpers import load

ROWS = 400


def site(labels=(0, 1), seed=0, **columns):
    rng = np.random.default_rng(seed)
    y = pd.Series(list(labels), dtype=object).sample(ROWS, replace=True, random_state=rng).to_numpy()
    return pd.DataFrame({"x": rng.normal(size=ROWS).round(3), "y": y, **columns})


def labels_of(*tables, **options):
    return [sample.y.tolist() for sample in load(*tables, label="y", **options).samples]


def guessed(found):
    return {(guess.column, guess.flag) for guess in found.guesses}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [([], ["fracture, displaced"]), ([], ["broken"]), (["fracture; old"], ["fracture; old"])],
    ids=["longer in B", "another word in B", "a list in both"],
)
def test_positive_hides_no_other_spelling(ours, theirs):
    a, b = (site(["clear", "fracture", *more]) for more in (ours, theirs))
    with pytest.raises(InputError, match=f"'{theirs[0]}'.*--positive"):
        load(a, b, label="y", positive="fracture")
    assert labels_of(a, b, positive="fracture", negative=theirs)[1] == (b["y"] == "fracture").tolist()
    assert labels_of(a, b, positive=["fracture", *theirs])[1] == (b["y"] != "clear").tolist()
    assert (
        labels_of(a, b, order=["clear", *theirs, "fracture"], cut="fracture")[1]
        == (b["y"] == "fracture").tolist()
    )


def test_other_labels_that_both_give_are_negative():
    a = site(["clear", "fracture", "sprain"])
    assert labels_of(a, a, positive="fracture")[0] == (a["y"] == "fracture").tolist()


def test_a_rare_diagnosis_at_one_site_is_only_pointed_out():
    a, b = site(["clear", "fracture"]), site(["clear", "fracture"], 1)
    b.loc[:10, "y"] = "sprain"
    assert any("'sprain'" in text for text in load(a, b, label="y", positive="fracture").warnings)
    with pytest.raises(InputError, match="'old fracture'"):
        load(a, b.replace("sprain", "old fracture"), label="y", positive="fracture")


def test_a_list_of_findings_is_positive_if_one_is():
    a, b = (
        site(["No Finding", "Mass", "Nodule"]),
        site(["No Finding", "Mass|Nodule", "Edema|Mass", "Edema|Nodule"]),
    )
    assert labels_of(a, b, positive="Mass") == [t["y"].str.contains("Mass").tolist() for t in (a, b)]


@pytest.mark.parametrize(
    ("scale", "codes", "options", "kind"),
    [
        (np.arange(300, 700) / 10, [-999], {}, "continuous"),
        (np.arange(300, 700) / 10, [998, 999], {"cut": 50}, "binary"),
        (range(4), [8, 9], {}, "grades"),
        (range(4), [-1], {}, "grades"),
        (range(1, 6), [-9, -8, 99], {}, "grades"),
    ],
)
def test_codes_for_missing_that_could_pass_for_a_gap(scale, codes, options, kind):
    a, b = site(scale), site(scale, 1)
    b.loc[:23, "y"] = np.resize(codes, 24)
    flag = f"--missing={','.join(map(str, codes))}"
    with pytest.raises(InputError, match=f"6.0% of the labels of B.*{flag}.*--label-kind {kind}"):
        load(a, b, label="y", **options)
    assert len(labels_of(a, b, missing=codes, **options)[1]) == ROWS - 24
    assert ("y", flag) in guessed(load(a, b, label="y", label_kind=kind, **options))


@pytest.mark.parametrize("scale", [range(3, 10), [0, 3, 6, 9], range(100), range(-2, 3)])
def test_a_scale_may_end_in_such_a_number(scale):
    a, b = site(scale), site([*scale, *[scale[-1], scale[0]] * 2])
    assert labels_of(a, b)[1] == b["y"].tolist()


@pytest.mark.parametrize(
    ("names", "options", "domains"),
    [
        (["EU", "NA"], {}, ["EU", "NA"]),
        (["ICU", "null"], {}, ["ICU", "null"]),
        (["NULL", "nan"], {}, ["nan", "NULL"]),
        (["Ann", "Bob", "Nat"], {}, ["Ann", "Bob", "Nat"]),
        (["ER", "ICU", "null"], {}, ["ER", "ICU"]),
        (["ER", "ICU", "null"], {"reference": "null"}, ["null", "ER", "ICU"]),
        (["APAC", "EU", "NA"], {}, ["APAC", "EU", "NA"]),
        (["APAC", "EU", "NA"], {"missing": "site=NA"}, ["APAC", "EU"]),
        (["Delft", "Leiden", "NA"], {}, ["Delft", "Leiden"]),
        (["Delft", "Leiden", "NA"], {"reference": "NA"}, ["NA", "Delft", "Leiden"]),
    ],
)
def test_a_site_whose_name_could_mean_missing(names, options, domains):
    found = load(site(site=np.resize(names, ROWS)), domain="site", label="y", **options)
    assert [sample.name for sample in found.samples] == domains


@pytest.mark.parametrize("order", [["NA", "LG", "HG"], ["none", "1", "2"], ["?", "low", "high"]])
def test_a_label_that_a_flag_names_is_no_gap(order):
    a = site(order)
    assert labels_of(a, a, order=order)[0] == a["y"].map(order.index).tolist()
    assert labels_of(a, a, positive=order[0])[0] == (a["y"] == order[0]).tolist()


@pytest.mark.parametrize("order", [["3", "4-", "4", "5"], ["3", "4", "4+", "5"], ["1", "2", "2a", "3"]])
def test_half_steps_need_their_order(order):
    a, b = site(order), site([grade for grade in order if grade.isdigit()])
    for pair in ((a, a), (a[~a["y"].isin(["2", "4"])], b)):
        with pytest.raises(InputError, match="--order"):
            load(*pair, label="y")
    assert labels_of(a, a, order=order)[0] == a["y"].map(order.index).tolist()


def test_a_trailing_minus_negates_only_on_a_long_scale():
    a = site(strength=np.resize(["3", "4-", "4"], ROWS), balance=[f"{k}.5-" for k in range(ROWS)])
    X = load(a, a, label="y").samples[0].X
    assert set(X["strength"]) == {"3", "4-", "4"} and X["balance"][2] == -2.5


@pytest.mark.parametrize(("ours", "theirs"), [("{} mm", "{} cm"), ("${}", "€{}")])
@pytest.mark.parametrize("column", ["x", "y"])
def test_two_units(ours, theirs, column):
    values = np.random.default_rng(0).uniform(1, 9, ROWS).round(2)
    a, b = (site().assign(**{column: list(map(form.format, values))}) for form in (ours, theirs))
    units = ".*".join(re.escape(f"'{form.format('').strip()}'") for form in (ours, theirs))
    with pytest.raises(InputError, match=units):
        load(a, b, label="y")
    assert len(labels_of(a, a)[0]) == ROWS


def test_letters_that_are_no_answers():
    a = site("NTF")
    with pytest.raises(InputError, match="--order"):
        load(a, a, label="y")
    assert labels_of(a, a, positive="N")[0] == (a["y"] == "N").tolist()
    b = site(tissue=a["y"])
    assert set(load(b, b, label="y").samples[0].X["tissue"]) == set("ntf")


@pytest.mark.parametrize("unknown", [1, 100])
def test_an_unknown_keeps_a_column_of_yes_and_no(unknown):
    a, b = (site(smokes=np.resize(["yes", "no", "no"], ROWS).astype(object)) for _ in "ab")
    b.loc[ROWS - unknown :, "smokes"] = "unknown"
    ours, theirs = (sample.X["smokes"][:3] for sample in load(a, b, label="y").samples)
    assert list(map(float, ours)) == list(map(float, theirs)) == [1, 0, 0]


def test_class_ids_are_no_grades():
    a = site(range(5)).rename(columns={"y": "class_id"})
    with pytest.raises(InputError, match="--label-kind classes"):
        load(a, a, label="class_id")
    assert load(a, a, label="class_id", label_kind="classes").scale.kind == "classes"


def test_means_of_ratings_have_short_names():
    a = site([1, 4 / 3, 5 / 3, 2])
    assert load(a, a, label="y").scale.levels == ("1", "1.3333", "1.6667", "2")


def test_a_score_that_is_turned_round_says_so():
    a = site().assign(s=lambda table: table["x"] - 3 * table["y"].astype(int))
    assert any("turned round" in text for text in load(a, a, label="y", score="s").warnings)
    assert not any("turned" in text for text in load(a, a, label="y", positive=0, score="s").warnings)


@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_merged_cells_hold_for_each_row(corner, tmp_path):
    b, (top, left) = site().sort_values("y"), corner
    b.to_excel(path := tmp_path / "b.xlsx", index=False, startrow=top, startcol=left)
    book = openpyxl.load_workbook(path)
    for first, last in ((2, 50), (300, ROWS + 1)):
        book.active.merge_cells(None, first + top, 2 + left, last + top, 2 + left)
    book.save(path)
    assert labels_of(b, path)[1] == b["y"].tolist()


def test_a_sheets_size_is_where_its_values_are(tmp_path):
    (b := site()).to_excel(path := tmp_path / "b.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert labels_of(b, path)[1] == b["y"].tolist()
    book.active["CV990000"] = 1
    book.save(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "small.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<dimension ref="[^"]*"', b'<dimension ref="A1"', old.read(name)))
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        load(b, tmp_path / "small.xlsx", label="y")


def test_row_names_from_r_are_told_from_a_decimal_comma(tmp_path):
    (b := site()).to_csv(path := tmp_path / "b.csv", index_label=False)
    found = load(b, path, label="y").samples[1]
    assert (found.y.tolist(), found.X["x"].tolist()) == (b["y"].tolist(), b["x"].tolist())
    path.write_text("id,x,y\n" + "".join(f"{k},{k % 7},5,{k % 2}\n" for k in range(ROWS)))
    with pytest.raises(InputError, match="decimal comma"):
        load(b, path, label="y")


def test_the_guesses_stand_in_one_place(tmp_path):
    table = site(["benign", "malignant"], row=range(ROWS))
    (path := tmp_path / "a.csv").write_text("My export\n" + table.to_csv(index=False, sep=";", decimal=","))
    result = diagnose(path, table, label="y")
    found = result.to_dict()
    jsonschema.validate(found, json.loads(schema()))
    expected = {(None, None), (None, "--decimal"), ("y", "--positive"), ("row", "--features")}
    assert {(guess["column"], guess["flag"]) for guess in found["guesses"]} == expected
    assert "Column 'y': 'malignant' is positive" in str(result).split("Guessed while reading")[1]
    assert "a comma is the decimal mark" in result.to_html()
    declared = load(path, table, label="y", positive="malignant", decimal="comma", ignore="row")
    assert guessed(declared) == {(None, None)}
