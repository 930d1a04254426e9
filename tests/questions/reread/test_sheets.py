"""Worksheets, and what people do to them."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import annoshift
from annoshift import InputError

AWKWARD = ["007", "1E5", "1-2", "MAR1", "12345678901234567890", "=1+1", "@cmd", "-x", "Zoë", "3.10"]
AFTER_EXCEL = ["7", "1,00E+05", "02-Jan", "01-Mar", "1,23457E+19", "=1+1", "'@cmd", "'-x", "Zoë", "3,1"]


def gap_of(made, sheet="reread.csv", **options):
    return made.diagnose(reread=sheet, **options).reread.gap


def post_stratified(made, rows):
    """The mean change among these rows of each of B's labels, weighted by that label's share of B."""
    changes = (made.b["label"] - made.second)[rows].groupby(made.b["label"]).mean()
    return changes @ made.b["label"].value_counts(normalize=True)


def refused(made, table, words, **options):
    table.to_csv("edited.csv", index=False)
    with pytest.raises(InputError, match=words):
        made.diagnose(reread="edited.csv", **options)


def test_a_sheet_is_blind_and_shuffled(lenient):
    annoshift.reread(lenient.diagnose(), cases=200)
    sheet = pd.read_csv("reread.csv")
    assert list(sheet) == ["reread_code", "case", "label"]
    assert sheet["label"].isna().all()
    drawn = lenient.b.set_index("case").loc[sheet["case"]]
    for column in (drawn["label"], drawn["x"], drawn.index.str[1:].astype(int)):
        assert abs(np.corrcoef(np.arange(200), column)[0, 1]) < 0.2
    with pytest.raises(InputError, match="must be blind"):
        annoshift.reread(lenient.diagnose(), show="x,Label")


def test_the_draw_depends_on_the_seed_and_not_on_the_rows_order(lenient):
    first = lenient.sheet()
    lenient.b = lenient.b.sample(frac=1, random_state=0)
    again = annoshift.reread(lenient.diagnose(), cases=100)
    assert again.files[0] == Path("reread-2.csv")
    assert again.table["case"].tolist() == first["case"].tolist()
    assert "the cases of reread.draw.json again" in again.warnings[0]
    assert (
        len(set(annoshift.reread(lenient.diagnose(seed=1), cases=100).table["case"]) & set(first["case"]))
        < 40
    )


def test_ids_in_the_order_of_the_labels_get_a_warning(lenient):
    lenient.b = lenient.b.sort_values("label").assign(case=range(600))
    assert "give those away" in annoshift.reread(lenient.diagnose()).warnings[0]


def test_no_sheet_or_record_is_overwritten(lenient):
    lenient.sheet()
    filled, result = Path("reread.csv").read_bytes(), lenient.diagnose()
    with pytest.raises(InputError, match=r"reread.csv exists"):
        annoshift.reread(result, "reread.csv")
    with pytest.raises(InputError, match=r"reread.draw.json exists"):
        annoshift.reread(result, "reread.xlsx", cases=50)
    assert Path("reread.csv").read_bytes() == filled
    assert sorted(path.name for path in Path().iterdir()) == ["reread.csv", "reread.draw.json"]


SAVED = {
    "sorted": lambda t: t.sort_values(["label", "case"]).to_csv("saved.csv", index=False),
    "semicolons": lambda t: t.astype({"label": float}).to_csv("saved.csv", sep=";", decimal=",", index=False),
    "utf-16": lambda t: t.to_csv("saved.csv", sep="\t", encoding="utf-16", index=False),
    "workbook": lambda t: t.to_excel("saved.xlsx", index=False, startrow=2),
    "remarks": lambda t: t.assign(remarks="unsure", grader="me").to_csv("saved.csv"),
    "no ids": lambda t: t.drop(columns="case").to_csv("saved.csv", index=False),
    "renamed": lambda t: t.set_axis(["Nr", "Case", "Label "], axis=1).to_csv("saved.csv", index=False),
    "in words": lambda t: t.assign(label=t["label"].map({0: "No", 1: "yes"})).to_csv(
        "saved.csv", index=False
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_sheet_saved_another_way_gives_the_same_gap(lenient, how):
    SAVED[how](lenient.sheet())
    found, expected = gap_of(lenient, next(Path().glob("saved.*"))), gap_of(lenient)
    assert (found.low, found.value, found.high) == pytest.approx(
        (expected.low, expected.value, expected.high)
    )


def test_ids_that_a_spreadsheet_changes_or_would_run(sites):
    made = sites(100, cuts_b=(-0.7,))
    made.b.loc[:9, "case"] = AWKWARD
    annoshift.reread(made.diagnose(), "blank.csv")
    assert {"'=1+1", "'@cmd", "'-x", "Zoë", "007"} <= set(pd.read_csv("blank.csv", dtype=str)["case"])
    annoshift.reread(made.diagnose(), "blank.xlsx")
    cells = openpyxl.load_workbook("blank.xlsx").active
    assert {(name, "s") for name in AWKWARD} <= {(cell.value, cell.data_type) for cell in cells["B"]}
    assert cells.data_validations.dataValidation[0].formula1 == '"0,1"'
    saved = made.sheet().replace(AWKWARD, AFTER_EXCEL)
    saved.to_csv("saved.csv", sep=";", index=False, encoding="cp1252")
    assert gap_of(made, "saved.csv").value == pytest.approx(made.gap)


def test_a_workbook_filled_in_place(lenient):
    sheet = annoshift.reread(lenient.diagnose(), "sheet.xlsx", cases=100)
    book = openpyxl.load_workbook("sheet.xlsx")
    for row, label in enumerate(lenient.second[sheet.table.index], 2):
        book.active.cell(row, 3, label)
    book.save("sheet.xlsx")
    lenient.sheet()
    assert gap_of(lenient, "sheet.xlsx") == gap_of(lenient)


def test_a_half_filled_sheet(lenient):
    sheet = lenient.sheet()
    sheet.assign(label=sheet["label"].where(np.arange(100) < 50)).to_csv("half.csv", index=False)
    result, whole = lenient.diagnose(reread="half.csv"), gap_of(lenient)
    half = result.reread.gap
    assert (result.reread.cases, result.reread.weighted) == (50, True)
    assert half.low < lenient.gap < half.high
    assert half.high - half.low > whole.high - whole.low
    assert "50 of the 100 cases of half.csv have no label" in result.warnings[0]
    assert gap_of(lenient, [sheet[:50], sheet[50:]]) == whole


def test_a_second_batch_has_new_cases_and_narrows_the_gap(lenient):
    first, result = lenient.sheet(), lenient.diagnose(reread="reread.csv")
    second = lenient.sheet("more.csv", result, cases=200)
    assert not set(first["case"]) & set(second["case"])
    one, both = result.reread.gap, gap_of(lenient, ["reread.csv", "more.csv"])
    assert both.low < lenient.gap < both.high
    assert both.high - both.low < 0.75 * (one.high - one.low)
    assert gap_of(lenient, pd.concat([second, first])).value == pytest.approx(both.value)
    Path("more.draw.json").rename("more.kept")
    with pytest.raises(InputError, match="not their column"):
        lenient.diagnose(reread=["reread.csv", second[["case", "label"]]])
    Path("more.kept").rename("more.draw.json")
    with pytest.raises(InputError, match="Give --reread once for each sheet"):
        lenient.diagnose(reread="more.csv")
    assert gap_of(lenient, ["reread.csv", "reread.csv"]) == one


def test_a_sheet_that_comes_back_renamed_to_another_folder(lenient):
    lenient.sheet()
    Path("inbox").mkdir()
    shutil.copy("reread.csv", "inbox/done (1).csv")
    assert gap_of(lenient, "inbox/done (1).csv") == gap_of(lenient)


def test_a_lost_record_stops_the_run_and_can_be_made_again(lenient):
    lenient.sheet()
    expected = gap_of(lenient)
    Path("reread.draw.json").unlink()
    with pytest.raises(InputError, match="their record is missing"):
        gap_of(lenient)
    annoshift.reread(lenient.diagnose(), "again.csv", cases=100)
    assert gap_of(lenient) == expected


@pytest.mark.parametrize("record", ["kept", "lost"])
def test_a_sheet_without_its_codes_is_never_taken_as_a_simple_sample(lenient, record):
    sheet = lenient.sheet(result=lenient.diagnose(seed=5 if record == "kept" else 0))
    if record == "lost":
        Path("reread.draw.json").unlink()
    refused(lenient, sheet[["case", "label"]][:40], "but not their column 'reread_code'")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format": 3}, "has format 3"), ({"batch": 2}, "was edited"), ({"cases": 1}, "is damaged")],
)
def test_a_damaged_or_later_record(lenient, change, words):
    lenient.sheet()
    record = Path("reread.draw.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(InputError, match=words):
        gap_of(lenient)


def test_faults_in_a_sheet_name_their_row(lenient):
    sheet = lenient.sheet().reset_index(drop=True).astype(object)

    def with_cell(column, value):
        return sheet.assign(**{column: sheet[column].mask(sheet.index == 3, value)})

    refused(lenient, with_cell("case", "nobody"), "Row 5 of edited.csv has the id 'nobody'")
    refused(lenient, with_cell("reread_code", None), "Row 5 of edited.csv .* unknown code")
    refused(lenient, with_cell("label", 7), "has '7' in row 5, which isn't a label of A. Write '0' or '1'")
    refused(lenient, pd.concat([sheet, sheet[:1]]), "Row 102 of edited.csv repeats")
    refused(lenient, sheet.assign(case=sorted(sheet["case"])), "sorting one column alone")
    refused(lenient, sheet.assign(label=None), "is blank")
    lenient.a, lenient.b = lenient.b, lenient.a
    swapped = lenient.diagnose(reread=sheet, names="B,A")  # they are now the reference's cases
    assert (swapped.reread.controls, swapped.reread.cases, swapped.measured) == (100, 0, False)
    lenient.a = lenient.a.assign(case="other" + lenient.a["case"])
    refused(lenient, sheet, "holds cases of B", names="C,A")


def test_data_that_changed_since_the_draw(lenient):
    sheet, expected, whole = lenient.sheet(), gap_of(lenient), lenient.b
    spare = whole.index.difference(sheet.index)
    lenient.b = whole.drop(spare[:3]).sample(frac=1, random_state=1)
    result = lenient.diagnose(reread="reread.csv")
    assert result.reread.gap.value == pytest.approx(expected.value, abs=3 / 600)
    assert "has changed a little" in result.warnings[0]
    lenient.b = whole.drop(spare[:100])
    refused(lenient, sheet, "it had 600 cases, and has 500")
    lenient.b = whole.drop(sheet.index[0])
    refused(lenient, sheet, "no longer has")
    lenient.b = whole.assign(label=sheet["label"].combine_first(whole["label"]))
    refused(lenient, sheet, "would hide the gap")


def test_a_table_changed_in_place_since_its_diagnosis(lenient):
    result = lenient.diagnose()
    lenient.b["case"] = lenient.b["case"].to_numpy()[::-1]
    with pytest.raises(InputError, match="Diagnose it again"):
        annoshift.align(result)


def test_without_ids_a_sheet_of_b_alone_names_rows(lenient):
    for name, table in (("a.csv", lenient.a), ("b.csv", lenient.b)):
        table.drop(columns="case").to_csv(name, index=False)
    annoshift.reread(annoshift.diagnose("a.csv", "b.csv", label="label"), show="x", same_reader=True)
    sheet = pd.read_csv("reread.csv")
    assert list(sheet) == ["reread_code", "row", "x", "label"]
    assert sheet["x"].tolist() == pytest.approx(lenient.b["x"][sheet["row"] - 2].tolist())
    sheet["label"] = lenient.second[sheet["row"] - 2].to_numpy()
    gap = annoshift.diagnose("a.csv", "b.csv", label="label", reread=sheet).reread.gap
    assert gap.low < lenient.gap < gap.high
    pd.read_csv("b.csv").sort_values("x").to_csv("b.csv", index=False)
    with pytest.raises(InputError, match="must keep their order"):
        annoshift.diagnose("a.csv", "b.csv", label="label", reread=sheet)


def test_a_sheet_of_the_users_own_is_a_simple_sample(lenient):
    own = lenient.b.assign(label=lenient.second)[["case", "label"]].sample(100, random_state=0)
    result = lenient.diagnose(reread=own)
    assert result.reread.gap.value == pytest.approx(post_stratified(lenient, own.index))
    assert result.annotation.low < lenient.gap < result.annotation.high
    assert "taken as a simple random sample" in result.warnings[0]
    refused(
        lenient,
        own.replace(own["case"].iloc[1], "b9999"),
        "Row 3 of edited.csv has the id 'b9999', which is unknown",
    )
    refused(lenient, pd.concat([own, own[:1]]), "Row 102 of edited.csv repeats the id .* of row 2")
    refused(lenient, own, "Name the column of ids with --id", id=None, ignore="case")


def test_own_sheets_that_would_mislead(lenient):
    copy = lenient.b.assign(**{"Dr B": lenient.second}).sample(150, random_state=0)
    refused(lenient, copy, "Name the column of second opinions 'reread'")
    assert gap_of(lenient, copy.rename(columns={"Dr B": "reread"})).low > 0.1
    refused(lenient, copy[copy["label"] == 1][["case", "Dr B"]], "isn't a random sample")


def test_own_sheets_whose_ids_lost_their_zeros(lenient):
    lenient.b["case"] = [f"{row:04}" for row in range(600)]
    own = pd.DataFrame({"case": range(100), "label": lenient.second[:100]})
    assert gap_of(lenient, own).value == pytest.approx(post_stratified(lenient, range(100)))
    lenient.b.loc[599, "case"] = "7"
    refused(lenient, own, "could mean '0007' and '7'")


def test_labels_go_through_the_same_cut(sites):
    made = sites(600, cuts=(-0.8, 0, 0.8), cuts_b=(-1.2, -0.6, 0.8))
    made.options["cut"] = 2
    sheet = made.sheet(cases=600)
    truth = (made.b["label"] >= 2).mean() - (made.second >= 2).mean()
    assert gap_of(made).value == pytest.approx(truth)
    assert gap_of(made, sheet.assign(label=np.where(sheet["label"] >= 2, "positive", "Negative"))) == gap_of(
        made
    )
    assert gap_of(made, cut=1).value == pytest.approx(
        (made.b["label"] >= 1).mean() - (made.second >= 1).mean()
    )
    refused(made, sheet.assign(label=(sheet["label"] >= 2) * 1), "before the cut or after it")
    refused(made, sheet.assign(label=9), "Write '0', '1', '2' or '3'")


def test_labels_in_words(classes):
    classes.options = {"label": "label", "id": "case", "positive": "mass"}
    sheet = classes.sheet(cases=900)
    truth = (classes.b["label"] == "mass").mean() - (classes.second == "mass").mean()
    assert gap_of(classes, sheet.assign(label=sheet["label"].str.upper())).value == pytest.approx(truth)
    refused(classes, sheet.replace("scar", "scra"), "has 'scra' in row")


def test_a_number_that_lost_its_decimal_mark_is_refused(sites):
    made = sites(300, cuts=())
    sheet = made.sheet()
    refused(made, sheet.assign(label=sheet["label"].mask(np.arange(100) == 3, 450)), "has '450.*' in row 5")
