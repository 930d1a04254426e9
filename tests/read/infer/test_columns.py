"""Which columns are inputs, and which would fool the method."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from annoshift import Domain, InputError
from tests.helpers import load

ROWS = np.arange(150)
SHUFFLED = np.random.default_rng(0).permutation(300)
DAYS = pd.date_range("2019-01-01", periods=300, freq="3D")

FOOLING = {
    "empty": ("note", np.nan, np.nan, "no values"),
    "constant": ("protocol", 3, 3, "same value"),
    "empty in B": ("bmi", ROWS % 7 + 0.5, np.nan, "only in A"),
    "row numbers": ("n", ROWS, ROWS + 150, "row numbers"),
    "row numbers of a split": ("k", SHUFFLED[:150], SHUFFLED[150:], "row numbers"),
    "long ids": ("code", 9_000_000 + 7919 * ROWS, 4_000_000 + 7919 * ROWS, "ids"),
    "file names": ("file", [f"a/{n}.png" for n in ROWS], [f"b/{n}.png" for n in ROWS], "ids"),
    "dates": ("seen", DAYS[:150], DAYS[150:], "dates"),
    "dates as text": ("seen", DAYS[:150].strftime("%d/%m/%Y"), DAYS[150:].strftime("%d %b %Y"), "dates"),
    "dates as numbers": (
        "seen",
        *(DAYS[k + ROWS % 9].strftime("%Y%m%d").astype(int) for k in (0, 200)),
        "dates",
    ),
    "years": ("scan_year", 2010 + ROWS % 4, 2020 + ROWS % 4, "dates"),
    "site name": ("where", "Delft", "Leiden", "give the domain away"),
    "site numbers": ("hospital", ROWS % 3, 3 + ROWS % 3, "give the domain away"),
    "graders": ("reader_id", np.where(ROWS % 9, "Ann", "Bob"), np.where(ROWS % 2, "Ann", "Bob"), "graders"),
    "own coding": ("sex", np.where(ROWS % 2, "M", "F"), ROWS % 2, "give the domain away"),
}
COPIES = {
    "itself": lambda y: y,
    "rescaled": lambda y: 0.37 * y + 1,
    "in words": lambda y: y.map("KL {}".format),
    "cut": lambda y: y >= 2,
}


@pytest.mark.parametrize("case", FOOLING)
def test_a_fooling_column_is_set_aside_with_a_warning(case, a, b, clean, same):
    name, a[name], b[name], why = FOOLING[case]
    found = load(a, b, label="grade")
    same(found, clean)
    assert any(text.startswith(f"Set aside '{name}'") and why in text for text in found.warnings)


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_of_the_label_is_set_aside(copy, a, b, clean, same):
    found = load(*(table.assign(twin=COPIES[copy](table["grade"])) for table in (a, b)), label="grade")
    same(found, clean)
    assert "Set aside 'twin': a copy of the label." in found.warnings


def test_a_measurement_stays_however_far_apart_the_domains_are(a, b):
    rng = np.random.default_rng(0)
    for table, mean in ((a, 0), (b, 1)):
        table["platelets"] = rng.normal(200_000 + 50_000 * mean, 40_000, len(table)).astype(int)
        table["units"] = rng.normal(100 * mean, 1, len(table))
        table["pulse"] = rng.integers(50, 100, len(table)) + 60 * mean
    found = load(a, b, label="grade")
    assert {"platelets", "units", "pulse"} <= set(found.samples[0].X)
    assert found.warnings == ()


def test_a_column_that_the_user_names_is_used_with_a_warning(a, b):
    found = load(a.assign(n=ROWS), b.assign(n=ROWS), label="grade", features="n,age")
    assert list(found.samples[0].X) == ["age", "n"]
    assert "'n' is used because you named it" in found.warnings[0]


def test_a_suggested_flag_can_be_pasted_into_a_shell(a, b):
    name = "it's $(the) chol"
    a[name], b[name] = np.random.default_rng(0).integers(150, 350, len(a)), 0
    (suggested,) = re.findall(r"with (--missing .*)\.$", " ".join(load(a, b, label="grade").warnings))
    assert shlex.split(suggested) == ["--missing", f"{name}=0"]


def test_a_patient_is_one_patient_however_a_spreadsheet_wrote_it(a, b):
    found = load(
        a.assign(p=[f"{n:05}" for n in ROWS]), b.assign(p=ROWS.astype(float)), label="grade", group="p"
    )
    assert found.samples[0].groups.tolist() == found.samples[1].groups.tolist()


def test_zeros_that_may_mean_missing_are_pointed_out(a, b):
    a["chol"], b["chol"] = np.random.default_rng(0).integers(150, 350, len(a)), 0
    assert any(
        "zero in every row of B" in text and "'chol=0'" in text for text in load(a, b, label="grade").warnings
    )
    declared = load(a, b, label="grade", missing="chol=0")
    assert declared.warnings == ("Set aside 'chol': values only in A.",)
    assert declared.samples[1].y.tolist() == b["grade"].tolist()  # grade 0 is still a grade


def test_a_far_off_code_in_an_input_is_missing(a, b):
    coded = b.assign(tilt=b["tilt"].fillna(-999))
    pd.testing.assert_frame_equal(*(load(a, own, label="grade").samples[1].X for own in (coded, b)))
    assert load(a, coded, label="grade", features="tilt").samples[1].X["tilt"].min() == -999


def test_the_index_is_no_input_but_may_be_named(a, b, clean, same):
    a.index, b.index = pd.Index(ROWS // 2, name="patient"), pd.Index([7] * len(b), name="patient")
    same(load(a, b, label="grade"), clean)
    assert len(set(load(a, b, label="grade", group="patient").samples[0].groups)) == 75


def test_the_users_tables_are_left_as_they_were(a, b):
    a.loc[3, "tilt"] = np.inf
    before = a.copy()
    load(a, b, label="grade", missing="age=50")
    pd.testing.assert_frame_equal(a, before)


def test_one_table_with_a_domain_column_equals_two_tables(a, b, clean, same):
    both = pd.concat([b.assign(site="Assen"), a.assign(site=np.where(ROWS % 9, "Delft", "delft "))])
    found = load(both, label="grade", domain="site", reference="delft")
    same(found, clean)
    assert [sample.name for sample in found.samples] == ["Delft", "Assen"]


def test_arrays_equal_tables(a, b):
    columns = ["age", "density", "tilt"]
    found = load(*(Domain(table[columns].to_numpy(), list(table["grade"])) for table in (a, b)))
    np.testing.assert_array_equal(found.samples[1].X, b[columns])
    assert found.samples[1].y.tolist() == b["grade"].tolist()


def test_a_name_with_a_comma_can_be_listed(a, b, clean, same):
    extra = {"weight, kg": np.linspace(50, 90, len(a)), "other": np.linspace(0, 1, len(a))}
    same(load(a.assign(**extra), b.assign(**extra), label="grade", ignore='"weight, kg", other'), clean)


@pytest.mark.parametrize("flag", ["label", "group", "id", "score", "features", "ignore", "case_mix"])
def test_a_mistyped_column_gets_a_suggestion(flag, a, b):
    with pytest.raises(
        InputError, match=rf"'densty' \(--{flag.replace('_', '-')}\)\. Did you mean 'density'"
    ):
        load(a, b, **{"label": "grade", flag: "densty"})


def test_a_later_reference_cannot_turn_the_flags_for_b_round(a, b):
    with pytest.raises(InputError, match="--reference"):
        load(a.assign(second=b["grade"]), label="grade", label_b="second", paired=True, reference="second")
    with pytest.raises(InputError, match="--reference"):
        load(a, b, label="grade", cut=2, cut_b=1, reference="B")


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_patients_with_thousands_marks_are_the_same_patients(a, mark):
    plain = a.assign(patient=9_000_000 + np.arange(len(a)) // 2)
    marked = plain.assign(patient=[f"{number:,}".replace(",", mark) for number in plain["patient"]])
    first, second = load(plain, marked, label="grade", group="patient").samples
    assert list(second.groups) == list(first.groups)
