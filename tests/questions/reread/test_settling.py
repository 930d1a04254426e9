"""What re-reads do to a verdict, where the truth is known."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.report.json import schema

BOTH, OFFSET = "prevalence_and_annotation", "nonrecoverable_acquisition"
WORLDS = {
    "offset": ({"offset": -1}, OFFSET, OFFSET, "resolved"),
    "its twin": ({"mean": -1, "cuts_b": (-1.0,)}, OFFSET, BOTH, "resolved"),
    "both, weak model": ({"mean": 0.7, "cuts_b": (-0.7,), "noise": 1.5}, "prevalence", BOTH, "overturned"),
    "offset and case mix": ({"rows": 5000, "mean": 0.7, "offset": -0.35}, BOTH, "prevalence", "overturned"),
    "annotation": ({"cuts_b": (0.7,)}, "annotation", "annotation", "confirmed"),
    "no shift": ({}, "no_shift", "no_shift", "confirmed"),
    "useless inputs, a gap": ({"cuts_b": (-0.5,), "noise": 50}, "inconclusive", "annotation", "resolved"),
    "useless inputs, sicker": ({"mean": 0.7, "noise": 50}, "inconclusive", "prevalence", "resolved"),
    "useless inputs, alike": ({"noise": 50}, "inconclusive", "no_shift", "resolved"),
    "grades": (
        {"cuts": (-0.8, 0.1, 0.8), "cuts_b": (-0.8, -0.5, 0.8)},
        "annotation",
        "annotation",
        "confirmed",
    ),
}


@pytest.mark.parametrize(("world", "before", "after", "outcome"), WORLDS.values(), ids=WORLDS)
def test_a_hundred_rereads_give_the_true_verdict(sites, world, before, after, outcome):
    made = sites(**world)
    result = made.reread()
    found = result.to_dict()
    jsonschema.validate(found, json.loads(schema()))
    assert (found["reread"]["before"]["verdict"], result.verdict) == (before, after)
    assert found["reread"]["outcome"] == outcome
    assert f"Settled: the 100 re-reads {outcome}" in "\n".join(found["answer"])
    assert len(found["answer"]) <= 6
    assert result.annotation.basis == "reread"
    assert result.annotation.status == ("detected" if made.gap else "not_detected")
    assert result.annotation.low <= made.gap <= result.annotation.high


def test_failing_to_find_a_small_gap_does_not_overturn_it(sites):
    made = sites(20_000, cuts_b=(-0.1,))
    before, after = made.diagnose(), made.reread(cases=30)
    assert after.reread.gap.low < 0 < made.gap < after.reread.gap.high
    assert (after.verdict, after.annotation) == ("annotation", before.annotation)
    assert after.reread.outcome == "open"
    assert "neither confirm nor overturn" in str(after)
    assert f"read about {after.reread.next.cases} more" in after.to_dict()["answer"][-1]


def test_a_gap_of_zero_does_not_overturn_noisier_labels(sites):
    made = sites(3000)
    made.b["label"] ^= np.random.default_rng(1).random(3000) < 0.15
    result = made.reread()
    assert (result.verdict, result.annotation.kind) == ("annotation", "noisier")
    assert result.reread.disagreement.low < 0.15 < result.reread.disagreement.high


def test_graders_who_agree_show_that_the_inputs_are_the_noisy_part(sites):
    made = sites(3000)
    made.b["x"] += np.random.default_rng(1).normal(0, 0.9, 3000)
    result = made.reread()
    assert "acquisition" in result.verdict
    assert (result.reread.before.status, result.annotation.status) == ("not_identifiable", "not_detected")


def test_a_sheet_coded_the_other_way_round_is_noticed(sites):
    made = sites()
    made.second = 1 - made.second
    assert "same way round" in made.reread().to_dict()["answer"][-1]


def test_after_a_correction_the_rereads_have_the_last_word(sites):
    result = sites(nuisance=2, cuts_b=(-0.7,)).reread()
    assert (result.verdict, result.harmonised.verdict) == ("recoverable_acquisition", "annotation")
    assert result.annotation == result.harmonised.annotation
    assert result.annotation.basis == "reread"
    assert "Settled: the 100 re-reads" in result.to_html()


def test_too_few_rereads_change_nothing(lenient):
    result = lenient.reread(cases=10)
    assert result.annotation == lenient.diagnose().annotation
    assert "the re-reads cover 10 patients of B, where it takes 20" in str(result)


def test_grades_name_the_boundary(sites):
    parts = sites(cuts=(-0.8, 0.1, 0.8), cuts_b=(-0.8, -0.5, 0.8)).reread().annotation.parts
    assert [part.gap.found for part in parts] == [None, "higher", None]


def test_a_continuous_label(sites):
    made = sites(cuts=())
    made.b["label"] += np.random.default_rng(1).normal(0.3, 0.2, 1500)
    found = made.reread().annotation
    assert found.kind == "higher"
    assert 0.23 < found.low < 0.3 < found.high < 0.37


def test_classes_name_the_exchange(classes):
    found = classes.reread().annotation
    assert (found.basis, found.kind, found.exchanged) == ("reread", "different", (("cyst", "mass"),))
    assert [part.gap.found for part in found.parts] == ["lower", "higher", None]


def test_swapped_classes_are_found_though_the_shares_stay(classes):
    classes.b["label"] = classes.second.replace({"cyst": "mass", "mass": "cyst"})
    found = classes.reread().annotation
    assert (found.basis, set(found.exchanged)) == ("reread", {("cyst", "mass"), ("mass", "cyst")})


def test_a_patients_rows_count_once(sites):
    made = sites(100, cuts_b=(-0.7,))
    made.second = pd.concat([made.second] * 6, ignore_index=True)
    made.b = pd.concat([made.b] * 6, ignore_index=True)
    made.b["x"] += np.arange(600) * 1e-6
    for table in (made.a, made.b):
        table["knee"] = np.arange(len(table))
    made.options = {"label": "label", "id": "knee", "group": "knee", "ignore": "case"}
    by_row = made.reread(cases=300).reread
    made.options = {"label": "label", "id": "knee", "group": "case"}
    made.sheet("patients.csv", cases=300)
    by_patient = made.diagnose(reread="patients.csv").reread
    assert by_patient.patients <= 100 < by_row.patients
    assert by_patient.gap.high - by_patient.gap.low > 1.5 * (by_row.gap.high - by_row.gap.low)


def test_of_many_domains_each_sheet_finds_its_own(sites):
    twin, offset = sites(mean=-1, cuts_b=(-1.0,)), sites(offset=-1, seed=1)
    tables = {"Delft": twin.a, "Leiden": twin.b, "Gouda": offset.b, "Breda": offset.a}
    options = {**twin.options, "reference": "Delft", "same_reader": True}
    first = annoshift.diagnose(tables, **options)
    twin.sheet("one.csv", first.comparisons["Leiden"])
    offset.sheet("two.csv", first.comparisons["Gouda"])
    found = annoshift.diagnose(tables, **options, reread=["two.csv", "one.csv"]).comparisons
    assert [(one.verdict, one.annotation.basis) for one in found.values()] == [
        (BOTH, "reread"),
        (OFFSET, "reread"),
        ("no_shift", "model"),
    ]
    with pytest.raises(annoshift.InputError, match=r"result\.comparisons\[NAME\]"):
        annoshift.reread(first)
    with pytest.raises(annoshift.InputError, match="Name it with --reference"):
        annoshift.diagnose(tables, **twin.options, reread="one.csv")
    own = twin.b.assign(label=twin.second).head(100)
    with pytest.raises(annoshift.InputError, match=r"Leiden and Gouda share. Add a column 'domain'"):
        annoshift.diagnose(tables, **options, reread=own)
    found = annoshift.diagnose(tables, **options, reread=own.assign(domain="leiden")).comparisons
    assert found["Leiden"].verdict == BOTH


def test_paired_cases_need_no_rereads(lenient):
    lenient.a["case"] = lenient.b["case"]
    with pytest.raises(annoshift.InputError, match="With --paired"):
        annoshift.reread(lenient.diagnose(paired=True))
