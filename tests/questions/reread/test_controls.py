"""A reader with a threshold of their own, and the control cases that cancel it."""

import json
import re
import shlex
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.cli import main
from annoshift.report.json import schema

GRADES = (-0.8, 0.0, 0.8)


def holds(result, truth):
    return result.reread.direct.low <= truth <= result.reread.direct.high


def test_by_default_a_sheet_mixes_both_sites_and_names_neither(lenient):
    sheet = annoshift.reread(lenient.read_by().diagnose())
    saved = pd.read_csv("reread.csv")
    of_a = saved["case"].str.startswith("a")
    assert (list(saved), len(saved), of_a.sum()) == (["reread_code", "case", "label"], 200, 100)
    assert abs(np.corrcoef(np.arange(200), of_a)[0, 1]) < 0.2
    assert sheet.table.loc["B", "case"].equals(lenient.b["case"][sheet.table.loc["B"].index])


@pytest.mark.parametrize("cuts", [(0.0,), GRADES, ()], ids=["binary", "grades", "continuous"])
def test_a_reader_who_is_off_makes_no_gap_and_is_measured(sites, cuts):
    made = sites(1000, mean=0.5, cuts=cuts).read_by(cuts, off=0.7)
    made.sheet(cases=400)
    result = made.diagnose(reread="reread.csv")
    assert holds(result, 0) and result.annotation.status != "detected"
    offset = result.reread.reader_offset
    assert 0 < offset.low < (made.reader[made.a["case"]].to_numpy() - made.a["label"]).mean() < offset.high
    assert result.reread.against_reader.high < 0  # which would have passed for a gap
    jsonschema.validate(result.to_dict(), json.loads(schema()))


@pytest.mark.parametrize(("cuts", "cuts_b"), [((0.0,), (-0.7,)), (GRADES, (-1.4, -0.6, 0.2))])
def test_a_gap_is_measured_though_the_reader_grades_as_b_does(sites, cuts, cuts_b):
    made = sites(1000, cuts=cuts, cuts_b=cuts_b).read_by(cuts, off=0.7)
    result = made.reread()
    assert (result.measured, result.annotation.kind, result.reread.settled) == (True, "higher", True)
    assert holds(result, made.gap) and result.to_dict()["rereads_needed"] is None
    table = annoshift.align(result).table
    assert (table["label"] - table["label_aligned"]).mean() == pytest.approx(made.gap, rel=0.3)


def test_classes_that_the_reader_confuses_are_not_put_down_to_b(classes):
    truth = pd.concat([classes.a["label"], classes.second]).set_axis(classes.severity.index)
    classes.reader = truth.mask((truth == "scar") & (np.r_[classes.a["x"], classes.b["x"]] > 0.25), "cyst")
    found = classes.reread(600).annotation
    assert (found.basis, found.exchanged) == ("reread", (("cyst", "mass"),))
    assert [part.gap.found for part in found.parts] == ["lower", "higher", None]


def test_a_reader_who_guesses_settles_nothing(sites):
    result = sites(1000, mean=1.0).read_by(noise=30).reread(400)
    assert holds(result, 0) and not result.reread.settled


def test_controls_that_were_looked_up_at_the_wrong_site_settle_nothing(sites):
    made = sites(1000, mean=1.0).read_by()
    made.reader[made.a["case"]] = made.reader[made.b["case"]].to_numpy()
    assert not made.reread(400).reread.found


def test_cases_of_b_alone_say_nothing_of_a_until_controls_follow(sites):
    made = sites(1000).read_by(off=0.8)
    first, before = made.sheet(cases=100, same_reader=True), made.diagnose()
    result = made.diagnose(reread=first)
    assert (result.annotation, result.to_dict()["reread"]["against"]) == (before.annotation, "reader")
    assert result.reread.gap.high < 0
    assert made.diagnose(reread=first, same_reader=True).annotation.kind == "lower"
    second = made.sheet("controls.csv", result, cases=100)
    assert second["case"].str.startswith("a").all()
    assert holds(made.diagnose(reread=[first, second]), 0)


def test_controls_overrule_a_mistaken_word_for_the_reader(sites):
    made = sites(1000).read_by(off=0.8)
    result = made.diagnose(reread=made.sheet(), same_reader=True)
    assert holds(result, 0) and "in spite of --same-reader" in result.warnings[0]


def test_a_second_batch_of_the_size_that_is_asked_for_settles_it(sites):
    made = sites(2000, cuts_b=(-0.3,), noise=5).read_by(noise=0.6)
    first = made.sheet(cases=80)
    result = made.diagnose(reread=first)
    needed = result.to_dict()["rereads_needed"]
    assert not result.reread.settled and f"about {needed:,} more" in result.to_dict()["answer"][-1]
    second = made.sheet("more.csv", result, cases=needed)
    assert not set(first["case"]) & set(second["case"])
    result = made.diagnose(reread=[second, first])
    assert (result.reread.settled, result.reread.looks) == (True, 2) and holds(result, made.gap)


def test_controls_serve_another_site(sites):
    made, other = sites(1000).read_by(), sites(1000, cuts_b=(-0.6,), seed=5).read_by()
    first = made.sheet(cases=400)
    made.b = other.b.assign(case=other.b["case"].str.replace("b", "c"))
    made.reader = pd.concat([made.reader, other.reader[other.b["case"]].set_axis(made.b["case"])])
    second = made.sheet("other.csv", made.diagnose(reread=first), cases=100)
    assert second["case"].str.startswith("c").all()
    result = made.diagnose(reread=[first, second])
    assert (result.reread.cases, result.reread.controls, result.reread.looks) == (100, 200, 1)
    assert result.annotation.kind == "higher" and holds(result, other.gap)


def test_each_readers_threshold_cancels_however_they_share_the_cases(sites):
    made = sites(1000).read_by(off=-0.8, noise=0.2)
    sheet = made.sheet(cases=400).assign(reread_reader="Strict")
    mild = sheet.assign(
        label=sheet["case"].map(made.read_by(off=0.8, noise=0.2).reader), reread_reader="Mild"
    )
    mostly_b = (np.arange(400) % 5 > 0) == sheet["case"].str.startswith("b")
    result = made.diagnose(reread=[sheet[~mostly_b], mild[mostly_b]])
    assert holds(result, 0) and result.reread.direct.high - result.reread.direct.low < 0.4


def test_a_new_reader_needs_controls_of_their_own(sites):
    made = sites(1000).read_by()
    first = made.sheet().assign(reread_reader="One")
    more = made.read_by(off=-1).sheet("more.csv", made.diagnose(reread=first), cases=100, same_reader=True)
    result = made.diagnose(reread=[first, more.assign(reread_reader="Two")])
    assert result.reread.gap.value == pytest.approx(made.diagnose(reread=first).reread.gap.value)
    assert "Two has read under 5 cases" in result.warnings[0]


def test_a_gap_that_hides_in_ungradable_cases_is_within_the_interval(lenient):
    sheet = lenient.read_by().sheet(cases=400)
    changed = sheet["case"].isin(lenient.b["case"][lenient.b["label"] != lenient.second])
    result = lenient.diagnose(
        reread=sheet.assign(label=sheet["label"].astype(object).mask(changed, "ungradable"))
    )
    assert holds(result, lenient.gap) and result.reread.ungradable.gap_without.high < lenient.gap


def test_survey_weights_give_the_populations_gap(sites):
    made = sites(2000).read_by(noise=0.2)
    heavy = made.b["other"] > 1
    made.b["label"] = np.where(heavy, made.severity[made.b["case"]] > -1, made.b["label"])
    made.a["w"], made.b["w"] = (np.where(own["other"] > 1, 10, 1) for own in (made.a, made.b))
    made.options["weights"] = "w"
    result = made.reread(400)
    assert holds(result, np.average(made.b["label"] - made.second, weights=made.b["w"]))
    assert result.reread.direct.low > made.gap


def test_opposite_gaps_in_subgroups_are_measured(sites):
    made = sites(1200).read_by(noise=0.2)
    for table in (made.a, made.b):
        table["sex"] = np.resize(["F", "M"], 1200)
    made.b["label"] = (made.severity[made.b["case"]].to_numpy() > np.resize([-0.7, 0.7], 1200)) * 1
    made.options["by"] = "sex"
    result = made.reread(400)
    assert {name: (one.annotation.kind, one.measured) for name, one in result.subgroups.items()} == {
        "F": ("higher", True),
        "M": ("lower", True),
    }
    assert (result.annotation.kind, result.measured, result.by.apart) == ("different", True, ("F", "M"))


def test_ids_that_both_sites_use_get_a_key(lenient):
    lenient.read_by().a["case"] = lenient.b["case"]
    sheet = annoshift.reread(lenient.diagnose())
    key = pd.read_csv("reread.key.csv")
    assert Path("reread.key.csv") in sheet.files and "site" not in sheet.table
    assert key["site"].tolist() == sheet.table.index.get_level_values("domain").tolist()


def test_without_ids_the_reader_sees_only_what_the_user_names(lenient):
    lenient.read_by().options = {"label": "label", "ignore": "case"}
    with pytest.raises(InputError, match=r"--id, or .* --show"):
        annoshift.reread(lenient.diagnose())
    first = lenient.sheet(show="case")
    assert list(first) == ["reread_code", "case", "label"]
    assert list(lenient.sheet("more.csv", lenient.diagnose(reread=first))) == list(first)


def test_align_waits_for_a_measured_gap(lenient):
    result = lenient.read_by().diagnose()
    assert (result.annotation.status, result.measured) == ("detected", False)
    assert "suggests" in result.to_dict()["answer"][0] and "95%" not in " ".join(result.to_dict()["answer"])
    with pytest.raises(InputError, match=r"(?s)annoshift reread.*--trust-model"):
        annoshift.align(result)
    assert len(annoshift.align(result, trust_model=True).changes) > 100


def dated(made, start="2024-01-01"):
    """A's cases and then B's, as a year each of one archive."""
    days = [pd.Timestamp(start) + pd.to_timedelta(np.arange(len(own)) % 365, "D") for own in (made.a, made.b)]
    return pd.concat([made.a.assign(day=days[0]), made.b.assign(day=days[1] + pd.Timedelta(366, "D"))])


def test_a_change_that_drift_found_is_measured_by_the_commands_that_it_prints(sites, capsys):
    made = sites(1500, cuts_b=(-0.6,)).read_by(off=0.6)
    dated(made).to_csv("archive.csv", index=False)

    def printed(verb):
        return shlex.split(re.search(rf"^ +annoshift ({verb} .*)", capsys.readouterr().out, re.M)[1])

    assert main(["drift", "archive.csv", "--time", "day", "--label", "label", "--id", "case"]) == 0
    assert main(printed("reread")) == 0
    sheet = pd.read_csv("reread.csv")
    assert (list(sheet), sheet["case"].str.startswith("a").sum()) == (["reread_code", "case", "label"], 100)
    sheet.assign(label=sheet["case"].map(made.reader)).to_csv("reread.csv", index=False)
    assert main([*printed("diagnose"), "--json", "found.json"]) == 0
    found = json.loads(Path("found.json").read_text())
    assert (found["measured"], found["annotation"]["kind"]) == (True, "higher")
    assert found["bounds"]["low"] < made.gap < found["bounds"]["high"]

    flags = ["--time", "day", "--label", "label", "--id", "case", "--out", "again.csv"]
    assert main(["reread", "archive.csv", *flags]) == 0  # with no --at, it looks for the change itself
    assert pd.read_csv("again.csv")["case"].equals(sheet["case"])


def test_of_two_changes_the_latest_is_set_against_the_stretch_before_it(sites):
    made, early = sites(1200, cuts_b=(-0.7,)), sites(1200, cuts=(0.8,), seed=5).a
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(1200) % 365, "D")
    archive = pd.concat([early.assign(case="early" + early["case"], day=days), dated(made)])
    found = annoshift.drift(archive, time="day", period="quarter", **made.options)
    assert [str(own.at) for own in found.changes] == ["2024-01-01", "2025-01-01"]
    cases = annoshift.reread(found).table["case"]
    assert cases.str[0].value_counts().to_dict() == {"a": 100, "b": 100}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, "--at 2025-07-01"),
        ({"at": "1/1/25"}, "--at 2025-07-01"),
        ({"at": "2030-01-01"}, "has no case in"),
    ],
)
def test_an_archive_needs_a_day_that_parts_it(sites, options, error):
    with pytest.raises(InputError, match=error):
        annoshift.diagnose(dated(sites(100)), time="day", label="label", **options)


def test_one_sheet_measures_several_findings(sites):
    made, second = sites(900, cuts_b=(-0.7,)).read_by(), sites(900, seed=4).read_by(off=-0.6)
    for table, other in ((made.a, second.a), (made.b, second.b)):
        table["cyst"], table["other"] = other["label"], other["x"]
    made.options = {"findings": "label,cyst", "id": "case"}
    sheet = annoshift.reread(made.diagnose(), cases=300).table
    assert list(sheet) == ["reread_code", "case", "label", "cyst"]
    filled = sheet.assign(label=sheet["case"].map(made.reader), cyst=sheet["case"].map(second.reader))
    filled.to_csv("reread.csv", index=False)
    found = made.diagnose(reread="reread.csv").findings
    assert found["label"].reread.found and holds(found["label"], made.gap)
    assert holds(found["cyst"], 0) and found["cyst"].reread.reader_offset.high < 0


def test_findings_in_one_column_of_lists_get_a_column_each(sites):
    made = sites(900, cuts_b=(-0.7,)).read_by()
    for table in (made.a, made.b):
        mass, cyst = np.where(table["label"], "mass", ""), np.where(table["other"] > 0, "cyst", "")
        table["label"] = ["|".join(filter(None, own)) or "No Finding" for own in zip(mass, cyst, strict=True)]
    made.options["findings"] = "mass,cyst"
    sheet = annoshift.reread(made.diagnose(), cases=300).table
    cyst = pd.concat([made.a, made.b]).set_index("case")["other"] > 0
    sheet.assign(mass=sheet["case"].map(made.reader), cyst=sheet["case"].map(cyst * 1)).to_csv("reread.csv")
    found = made.diagnose(reread="reread.csv").findings
    assert found["mass"].reread.found and holds(found["cyst"], 0)
    assert found["cyst"].reread.disagreement.value == 0


def test_a_rare_grade_that_b_happens_to_lack_is_no_gap(sites):
    made = sites(60, cuts=(-0.5, 0.5, 1.8), seed=2).read_by((-0.5, 0.5, 1.8), off=0, noise=0.1)
    made.a.loc[made.a["x"].nlargest(2).index, "label"], made.b["label"] = 3, made.b["label"].clip(0, 2)
    top = made.reread().reread.parts[-1].gap
    assert top.forward < 0 < top.high


@pytest.mark.parametrize("world", [{"mean": -0.5}, {"cuts": (0.6,), "cuts_b": (1.6,)}], ids=["mix", "gap"])
def test_the_forecast_width_is_about_what_a_noisy_reader_gives(sites, world):
    made = sites(1000, **world).read_by(world.get("cuts", (0.0,)), off=0, noise=0.5)
    forecast = annoshift.reread(made.diagnose(), "first.csv").half_width
    gap = made.reread().reread.direct
    assert forecast == pytest.approx((gap.high - gap.low) / 2, rel=0.35)
