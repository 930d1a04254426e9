"""Sensitivity and specificity against a reference standard."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from annoshift import InputError
from annoshift.core.rules import Rules
from annoshift.core.scale import BINARY
from annoshift.engine.evidence.rows import Rows
from annoshift.questions.diagnose.standard import against_standard
from annoshift.report.json import schema


@pytest.fixture
def biopsied(sites):
    """A's labels are the truth, and a third of the cases have it."""
    made = sites(cuts_b=(-0.7,))
    made.a["biopsy"], made.b["biopsy"] = made.a["label"][::3], made.second[::3]
    return made


def test_values_against_theory(biopsied):
    result = biopsied.diagnose(standard="biopsy")
    found = result.to_dict()
    jsonschema.validate(found, json.loads(schema()))
    (part,) = found["standard"]["parts"]
    assert found["standard"]["cases"] == {"a": 500, "b": 500}
    assert [part["sensitivity"][key] for key in ("a", "b", "difference")] == [1, 1, 0]
    low, high = part["specificity"]["intervals"]["difference"]
    assert low < 2 * norm.cdf(-0.7) - 1 < high < -0.4
    assert "points in specificity" in found["answer"][-2]
    assert result.annotation == biopsied.diagnose(ignore="biopsy").annotation


def test_biopsies_of_mostly_positives_do_not_bias_it():
    rng, held, naive = np.random.default_rng(0), [], []
    for _ in range(100):
        truth, in_b = rng.random(4000) < 0.3, np.arange(4000) >= 2000
        called = rng.random(4000) < np.where(truth, np.where(in_b, 0.9, 0.7), 0.1)
        known = rng.random(4000) < np.where(called, 0.4, 0.08)
        rows = Rows(BINARY, called, in_b, np.arange(4000), Rules())
        found = against_standard(rows, np.where(known, truth, np.nan)).parts[0]
        pairs = (
            (found.sensitivity.a, 0.7),
            (found.sensitivity.difference, 0.2),
            (found.specificity.difference, 0),
        )
        held.append([estimate.low <= value <= estimate.high for estimate, value in pairs])
        naive.append(called[known & truth & ~in_b].mean())
    assert np.mean(naive) > 0.9
    assert (np.mean(held, axis=0) >= 0.9).all()


def test_files_give_what_a_column_does(biopsied):
    expected, tables = biopsied.diagnose(standard="biopsy").standard, []
    for table in (biopsied.a, biopsied.b):
        words = table.pop("biopsy").map({0: "benign", 1: "malignant"})
        tables.append(pd.DataFrame({"case": table["case"], "pathology": words}).dropna())
    pd.concat(tables).to_csv("both.csv", index=False)
    assert biopsied.diagnose(standard="both.csv").standard == expected
    for table in (biopsied.a, biopsied.b, *tables):
        table["case"] = table["case"].str[1:]
    assert biopsied.diagnose(standard=tables).standard == expected
    with pytest.raises(InputError, match="A and B share"):
        biopsied.diagnose(standard=tables[0])


def test_a_yes_or_no_standard_beside_grades_with_a_cut(sites):
    made = sites(cuts=(-0.8, 0, 0.8), cuts_b=(-0.8, 0.5, 0.8))
    made.a["biopsy"], made.b["biopsy"] = (made.a["label"] >= 2) * 1, (made.second >= 2) * 1
    sensitivity = made.diagnose(standard="biopsy", cut=2).standard.parts[0].sensitivity
    assert sensitivity.b.value == pytest.approx((made.b["label"] >= 2)[made.second >= 2].mean())
    with pytest.raises(InputError, match=r"only 0 and 1.*--cut"):
        made.diagnose(standard="biopsy")


def test_grades_are_compared_at_each_boundary(sites):
    made = sites(cuts=(-0.8, 0, 0.8), cuts_b=(-0.8, 0.5, 0.8))
    made.a["panel"], made.b["panel"] = made.a["label"], made.second
    result = made.diagnose(standard="panel")
    assert [part.sensitivity.difference.high < 0 for part in result.standard.parts] == [False, True, False]
    assert "in sensitivity on 1 against 2." in str(result)


def test_without_negatives_checked_it_says_so(biopsied):
    biopsied.b["biopsy"] = biopsied.b["biopsy"].where(biopsied.b["label"] == 1)
    result = biopsied.diagnose(standard="biopsy")
    assert result.standard.parts[0].sensitivity.b is None
    assert "Too few cases have a reference standard" in str(result)


def test_bad_input(biopsied, sites):
    with pytest.raises(InputError, match=r"no column 'biopsi' \(--standard\)"):
        biopsied.diagnose(standard="biopsi")
    with pytest.raises(InputError, match=r"absent.csv doesn't exist"):
        biopsied.diagnose(standard="absent.csv")
    with pytest.raises(InputError, match="can't be an input"):
        biopsied.diagnose(standard="biopsy", features="x,biopsy")
    with pytest.raises(InputError, match="need classes or grades"):
        sites(cuts=()).diagnose(standard="other")


def test_copied_rows_count_once(biopsied):
    def width():
        found = biopsied.diagnose(standard="biopsy").standard.parts[0].specificity.b
        return found.high - found.low

    once = width()
    for side in "ab":
        table = getattr(biopsied, side)
        setattr(biopsied, side, pd.concat(table.assign(case=table["case"] + str(k)) for k in "wxyz"))
    assert width() == pytest.approx(once, rel=0.05)
