"""Real graders: the paired answer is known, so it can check the unpaired one."""

import numpy as np
from pytest import approx

from annoshift import diagnose
from benchmarks.verdicts.readers import pathologists, radiologists


def test_pathologists_against_their_published_shares(shared):
    result = pathologists(shared, "A", "F").paired()
    assert result.annotation.kind == "lower"
    assert result.evidence.gap.forward == approx(0.21 - 0.56, abs=0.01)
    assert pathologists(shared, "A", "G").paired().annotation.status == "not_detected"


def test_shuffled_radiologists_are_no_shift(shared):
    assert radiologists(shared, 1, 2, shuffled=True).paired().verdict == "no_shift"


def test_disjoint_halves_agree_with_the_paired_gap(shared):
    readings, held = radiologists(shared, 1, 4), 0
    for seed in range(10):
        drawn = readings(np.random.default_rng(seed))
        annotation = diagnose(drawn.a, drawn.b).annotation
        held += annotation.low is not None and annotation.low <= drawn.gap <= annotation.high
    assert held >= 8


def test_dropping_most_informative_columns_is_no_correction(shared):
    """Long Beach lacks or records differently most of what predicts heart disease in Cleveland."""
    files = (shared / "heart" / f"processed.{name}.data" for name in ("cleveland", "va"))
    columns = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
    result = diagnose(*files, columns=columns, label="num", cut=1)
    assert (result.verdict, result.annotation.status) == ("nonrecoverable_acquisition", "not_identifiable")
