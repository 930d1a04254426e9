"""Cases that can't be graded, where the truth about them is known."""

import json

import jsonschema
import numpy as np
import pytest

import annoshift
from annoshift.report.json import schema


def without(sheet, hidden, word="can't be graded"):
    return sheet.assign(label=sheet["label"].astype(object).mask(hidden, word))


@pytest.mark.parametrize("cuts", [(0.0,), (-0.8, 0.0, 0.8), ()], ids=["binary", "grades", "continuous"])
def test_the_interval_ends_where_the_worst_labels_would_put_it(sites, rng, cuts):
    made = sites(400, cuts=cuts, cuts_b=tuple(cut - 0.4 for cut in cuts))
    made.second = made.second + (0 if cuts else rng.normal(0, 0.3, 400))
    sheet, hidden = made.sheet(), np.arange(100) < 12
    found = made.diagnose(reread=without(sheet, hidden)).reread
    used = np.r_[made.a["label"], made.b["label"], sheet["label"][~hidden]]
    top, bottom = (
        made.diagnose(reread=without(sheet, hidden, end)).reread for end in (used.max(), used.min())
    )
    assert (found.gap.low, found.gap.high) == pytest.approx((top.gap.low, bottom.gap.high), abs=0.01)
    dropped = made.diagnose(reread=sheet[~hidden]).reread
    assert (found.cases, found.ungradable.cases) == (88, 12)
    assert found.ungradable.gap_without.value == pytest.approx(dropped.gap.value, abs=0.02)
    if cuts:
        for own, low, high in zip(found.parts, top.parts, bottom.parts, strict=True):
            assert own.gap.low <= low.gap.low + 0.01 and own.gap.high >= high.gap.high - 0.01
        assert found.disagreement.high > dropped.disagreement.high


def test_a_gap_that_hides_in_the_ungradable_cases_isnt_ruled_out(lenient):
    sheet = lenient.sheet(cases=200)
    hidden = sheet["label"] != lenient.b["label"][sheet.index]
    assert lenient.diagnose(reread=sheet[~hidden]).annotation.status == "not_detected"  # were they dropped
    result = lenient.diagnose(reread=without(sheet, hidden, " Ungradable"))
    assert result.reread.gap.low < lenient.gap < result.reread.gap.high
    assert (result.verdict, result.annotation.basis, result.reread.conflict) == ("annotation", "model", False)
    assert result.reread.ungradable.share == pytest.approx(lenient.gap, abs=0.05)
    assert result.reread.case_mix.low < 0 < result.reread.case_mix.high
    assert f"Another {hidden.sum()} cases got no grade" in " ".join(str(result).split())
    assert result.to_dict()["reread"]["ungradable"]["reasons"] == {"No reason given": hidden.sum()}
    jsonschema.validate(result.to_dict(), json.loads(schema()))


def test_ungradable_cases_dont_make_a_gap_out_of_noise(sites, rng):
    made = sites(1000)
    made.second = made.second.where(rng.random(1000) > 0.2, 1 - made.second)
    sheet = made.sheet(cases=300)
    hidden = sheet["label"] > made.b["label"][sheet.index]
    assert made.diagnose(reread=sheet[~hidden]).annotation.status == "detected"
    assert made.diagnose(reread=without(sheet, hidden)).annotation.status == "not_detected"


def test_unordered_classes(classes):
    sheet, truth = classes.sheet(cases=200), {}
    hidden = sheet["label"] != classes.b["label"][sheet.index]
    for name in ("cyst", "mass", "scar"):
        truth[name] = (classes.b["label"] == name).mean() - (classes.second == name).mean()
    found = classes.diagnose(reread=without(sheet, hidden)).reread
    assert all(part.gap.low < truth[part.name] < part.gap.high for part in found.parts)
    assert found.exchanged == ()
    few = classes.diagnose(reread=without(sheet, np.arange(200) < 4)).reread
    assert few.exchanged == (("cyst", "mass"),)


def test_reasons_are_counted_and_a_readers_own_words_stay_in_the_sheet(lenient):
    sheet, first = lenient.sheet(), np.arange(100)
    sheet = without(without(sheet, first < 3), first == 3, None).assign(reread_later=None)
    sheet["reread_reason"] = ["poor image quality", "Poor image quality", "Patient 123 moved", *[None] * 97]
    sheet.iloc[3:5, -2] = "yes"
    result = lenient.diagnose(reread=sheet)
    assert result.reread.ungradable.reasons == {
        "Poor image quality": 2,
        "Another reason": 1,
        "Left for later": 1,
    }
    assert (result.reread.cases, result.warnings) == (96, ())


def test_a_case_that_one_reader_graded_is_graded(lenient):
    sheet = lenient.sheet()
    one = without(sheet, np.arange(100) < 10).assign(reread_reader="One")
    two = without(sheet, np.arange(100) % 50 == 0).assign(reread_reader="Two")
    assert lenient.diagnose(reread=[one, two]).reread.ungradable.cases == 1


def test_a_label_of_the_data_that_says_ungradable_is_a_label(classes):
    for table in (classes.a, classes.b):
        table["label"] = table["label"].replace("scar", "ungradable")
    classes.second = classes.second.replace("scar", "ungradable")
    assert classes.reread().reread.ungradable is None


def test_a_second_batch_and_aligned_labels_after_ungradable_cases(lenient):
    first = without(lenient.sheet(), np.arange(100) < 5)
    second = lenient.sheet("more.csv", lenient.diagnose(reread=first))
    assert not set(first["case"]) & set(second["case"])
    result = lenient.diagnose(reread=[first, second])
    assert result.reread.gap.low < lenient.gap < result.reread.gap.high
    assert annoshift.align(result).table["label_aligned"].notna().all()


def test_a_sheet_on_which_nothing_could_be_graded(lenient):
    result = lenient.diagnose(reread=lenient.sheet().assign(label="can't be graded"))
    assert (result.reread.gap, result.reread.ungradable.cases, result.annotation.basis) == (
        None,
        100,
        "model",
    )
    assert "cover 0 patients" in str(result)


def test_more_rereads_arent_asked_for_where_they_cant_help(sites):
    made = sites(600, offset=-1)
    result = made.diagnose(reread=without(made.sheet(), np.arange(100) < 30))
    assert (result.undecided, result.to_dict()["rereads_needed"]) == (True, None)
    assert "looked at again" in str(result) and "annoshift reread" not in str(result)
