"""Patients that nobody declared count as if --group had named them."""

import json

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from tests.helpers import load


def slices(seed, patients=80, each=4, name="patient_id", cut=0.0):
    rng = np.random.default_rng(seed)
    severity = np.repeat(rng.normal(size=patients), each)
    names = np.repeat([f"P{seed}-{k}" for k in range(patients)], each)
    return pd.DataFrame({name: names, "x": rng.normal(severity, 0.4), "y": (severity > cut) * 1})


def patients_in(*tables, **flags):
    return [
        None if own.groups is None else len(set(own.groups))
        for own in load(*tables, label="y", **flags).samples
    ]


@pytest.mark.parametrize(
    "name", ["patient", "PatientID", "USUBJID", "patient_nbr", "id_patient", "MRN", "ID", "lesion_id"]
)
def test_names_of_patients(name):
    a, b = slices(0, name=name), slices(1, name=name)
    assert (
        patients_in(a, b) == patients_in(a, b, ignore=name) == patients_in(a.set_index(name), b) == [80, 80]
    )
    assert (name, "--group") in {(guess.column, guess.flag) for guess in load(a, b, label="y").guesses}


@pytest.mark.parametrize("name", ["site_id", "rater_id", "class_id", "index", "postcode"])
def test_other_ids_are_no_patients(name):
    assert patients_in(slices(0, name=name), slices(1, name=name)) == [None, None]


def test_which_column_counts():
    a, b = (slices(seed).assign(scan_id=np.arange(320) // 2, row=range(320)) for seed in (0, 1))
    assert patients_in(a, b) == patients_in(a, b.rename(columns={"patient_id": "subject"})) == [80, 80]
    assert patients_in(a, slices(1, each=1)) == [80, 80] and patients_in(a, b, group="row") == [320, 320]
    topics = (own[["x", "y"]].assign(subject=["maths", "art", "law", "music"] * 80) for own in (a, b))
    assert patients_in(*topics) == [None, None]
    assert patients_in(slices(0, 8, 40), slices(1, 8, 40)) == [8, 8]


def test_each_command_gives_what_group_would():
    a, b = slices(0), slices(1, cut=-0.5)
    both = pd.concat([a.assign(site="a"), b.assign(site="b")])
    found, declared = (
        annoshift.diagnose(both, domain="site", label="y", **own) for own in ({}, {"group": "patient_id"})
    )
    assert found.bounds == declared.bounds and found.b.groups == 80
    assert annoshift.align(found, trust_model=True).table.equals(
        annoshift.align(declared, trust_model=True).table
    )

    dated = both.assign(date=np.repeat(["2024-01", "2024-02", "2024-03", "2024-04"], 160)).drop(
        columns="site"
    )
    found, declared = (
        annoshift.drift(dated, time="date", label="y", **own) for own in ({}, {"group": "patient_id"})
    )
    assert found.periods == declared.periods and found.overall.diagnosis.b.groups == 80

    wide = a.assign(case=range(320), Ann=a["y"], Bob=slices(0, cut=0.3)["y"]).drop(columns="y")
    long = wide.melt(["case", "patient_id", "x"], var_name="rater", value_name="y")
    declared = annoshift.raters(wide, raters="Ann,Bob", group="patient_id").raters["Bob"]
    for table, flags in (
        (wide, {"raters": "Ann,Bob"}),
        (long, {"id": "case", "rater": "rater", "label": "y"}),
    ):
        assert annoshift.raters(table, **flags).raters["Bob"].low == pytest.approx(declared.low)
    assert (
        annoshift.raters(wide.drop(columns="patient_id"), raters="Ann,Bob").raters["Bob"].low > declared.low
    )


def test_raters_whose_ids_are_no_cases_or_no_patients():
    table = pd.concat(slices(0).assign(case=range(320), rater=f"R{k}") for k in range(3))
    flags = {"rater": "rater", "label": "y", "id": "case"}
    with pytest.raises(InputError, match="two values of 'patient_id'"):
        annoshift.raters(table.assign(case=table["case"] % 4), **flags)
    crowd = table.drop(columns="patient_id").assign(participant_id=table["rater"])
    assert not annoshift.raters(crowd, **flags).warnings


def test_no_report_or_error_quotes_an_id_a_patient_or_a_note():
    def marked(table):
        rows = range(len(table))
        return table.assign(
            patient_id="MARKER" + table["patient_id"],
            case=[f"MARKER{k}" for k in rows],
            number=[f"{k * k} MARKER" for k in rows],
            note=[f"seen by MARKER {k}" for k in rows],
            x=table["x"].astype(object).mask(table.index < 3, "MARKER"),
            y=table["y"].mask(table["x"].abs() < 0.3),
        )

    a, b = marked(slices(0)), marked(slices(1))
    result = annoshift.diagnose(a, b, label="y", id="case")
    assert (
        len(result.warnings) > 3 and "marker" not in (json.dumps(result.to_dict()) + result.to_html()).lower()
    )
    for flags in ({"id": "patient_id"}, {"score": "note"}):
        for shown in (False, True):
            with pytest.raises(InputError) as error:
                load(a, b, label="y", show_patients=shown, **flags)
            assert ("MARKER" in str(error.value)) == shown
