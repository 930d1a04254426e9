"""`--by`, and the check of case-mix columns for gaps that cancel."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import annoshift
from annoshift import InputError
from annoshift.report.json import schema


def clinic(seed, gaps=(0, 0), rows=3000):
    """Half are positive, plus that sex's gap."""
    rng = np.random.default_rng(seed)
    severity, male = rng.normal(size=rows), rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "marker": rng.normal(severity, 0.4),
            "sex": np.where(male, "M", "F"),
            "age": rng.integers(30, 90, rows),
            "y": (severity > -norm.ppf(0.5 + np.take(gaps, male * 1))) * 1,
        }
    )


A, OPPOSITE = clinic(0), clinic(1, (0.12, -0.12))


@pytest.fixture(scope="module")
def opposite():
    return annoshift.diagnose(A, OPPOSITE, label="y", by="sex")


def test_opposite_gaps_are_both_found_and_shown_to_differ(opposite):
    women, men = opposite.subgroups.values()
    assert (women.annotation.kind, men.annotation.kind, women.confidence_level) == ("higher", "lower", 0.975)
    assert women.bounds.low < 0.12 < women.bounds.high and men.bounds.low < -0.12 < men.bounds.high
    assert (opposite.verdict, opposite.annotation.kind) == ("annotation", "different")
    assert opposite.bounds.low < 0 < opposite.bounds.high
    assert "depends on 'sex'" in str(opposite) and "speaks against pooling" not in str(opposite)
    jsonschema.validate(found := opposite.to_dict(), json.loads(schema()))
    assert found["by"]["apart"] == ["F", "M"] and found["subgroups"]["M"]["bounds"] == men.bounds._asdict()
    assert "Within each subgroup of &#39;sex&#39;" in opposite.to_html()


def test_a_subgroup_equals_a_run_on_its_rows_alone(opposite):
    rules = opposite.subgroups["F"].rules
    alone = annoshift.diagnose(*(t[t["sex"] == "F"] for t in (A, OPPOSITE)), label="y", rules=rules)
    assert opposite.subgroups["F"].bounds == pytest.approx(alone.bounds, abs=0.003)


def test_case_mix_columns_are_checked_before_advising_to_pool():
    result = annoshift.diagnose(A, OPPOSITE, label="y", case_mix="age,sex")
    assert (result.verdict, result.to_dict()["by"]["asked"]) == ("annotation", False)
    assert list(result.subgroups) == ["f", "m"] and "speaks against pooling" not in str(result)
    alike = annoshift.diagnose(A, clinic(2), label="y", case_mix="age,sex")
    assert alike.verdict == "no_shift" and "subgroups" not in alike.to_dict()


@pytest.mark.parametrize("flags", [{"by": "sex"}, {"case_mix": "sex"}])
def test_large_opposite_gaps_are_not_taken_for_noise(flags):
    b = clinic(1, (0.25, -0.25))
    assert annoshift.diagnose(A, b, label="y", features="marker").annotation.kind == "noisier"
    result = annoshift.diagnose(A, b, label="y", features="marker", **flags)
    assert result.annotation.kind == "different" and "depends on 'sex'" in str(result)
    assert "which has the last word" in result.to_html()


def test_one_gap_in_all_is_not_taken_to_vary_and_numbers_are_cut_into_thirds():
    result = annoshift.diagnose(A, clinic(1, (0.12, 0.12)), label="y", by="age")
    assert list(result.subgroups) == ["49 or less", "49 to 69", "over 69"]
    assert (result.annotation.kind, result.to_dict()["by"]["differ"]) == ("higher", False)


def test_spellings_blanks_and_a_subgroup_that_one_domain_lacks():
    b = OPPOSITE.assign(sex=OPPOSITE["sex"].str.lower()).head(600)
    b.loc[:9, "sex"], b.loc[10:29, "sex"] = None, "other"
    result = annoshift.diagnose(A.head(700), b, label="y", by="sex")
    assert list(result.subgroups) == ["F", "M"]
    assert "Left 10 rows with no value in 'sex'" in str(result) and "No gap is given for 'other'" in str(
        result
    )


def test_paired_cases():
    a = A.head(800).reset_index()
    b = a.assign(y=np.where(a["sex"] == "F", a["y"] | (a.index % 4 == 0), a["y"]))
    result = annoshift.diagnose(a, b, label="y", id="index", paired=True, by="sex")
    assert result.subgroups["F"].evidence.gap.forward == pytest.approx((b.y - a.y)[a.sex == "F"].mean())
    assert result.to_dict()["by"]["differ"] and result.subgroups["M"].annotation.status == "not_detected"


@pytest.mark.parametrize(
    ("by", "cause"), [("town", "has no column 'town'"), ("y", "is the label"), ("name", "takes 2 to 20")]
)
def test_columns_that_cannot_divide(by, cause):
    a, b = (t.head(100).assign(name=[f"n{k}" for k in range(100)]) for t in (A, OPPOSITE))
    with pytest.raises(InputError, match=cause):
        annoshift.diagnose(a, b, label="y", by=by)


def test_one_correction_is_refused_for_gaps_that_vary(opposite):
    with pytest.raises(InputError, match="depends on 'sex'"):
        annoshift.align(opposite, trust_model=True)
