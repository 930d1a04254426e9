"""Free text as the input, on synthetic reports."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import annoshift
from annoshift import InputError
from tests.helpers import load_embedded

WORDS = np.array(["normal", "clear", "faint", "mild", "patchy", "dense", "marked", "extensive"])
FILLER = np.array(
    ["lungs", "left", "right", "base", "apex", "heart", "seen", "again", "today", "the", "with"]
)


def reports(seed, cut=0.0, mean=0.0, rows=600, ending=""):
    rng = np.random.default_rng(seed)
    severity = rng.normal(mean, 1, rows)
    telling = WORDS[np.digitize(rng.normal(severity, 0.6, (5, rows)).T, np.linspace(-1.5, 1.5, 7))]
    texts = [" ".join(rng.permuted([*own, *rng.choice(FILLER, 6)])) + ending for own in telling]
    return pd.DataFrame({"report": texts, "y": (severity > cut) * 1, "leak": severity > cut})


def test_grading_is_told_from_case_mix_by_the_text_alone(tmp_path):
    result = annoshift.diagnose(reports(0), reports(1, cut=-0.6), label="y", text="report")
    assert result.verdict == "annotation" and result.bounds.low < norm.cdf(0.6) - 0.5 < result.bounds.high
    assert "embedding 0" not in str(result) and "leak" not in result.fitted.a.X
    assert (
        annoshift.diagnose(reports(0), reports(1, mean=0.6), label="y", text="report").verdict == "prevalence"
    )
    assert "report" in annoshift.reread(result, tmp_path / "sheet.csv", cases=30).table
    assert len(annoshift.align(result, trust_model=True).changes)


def test_another_way_of_writing_gives_no_claim():
    result = annoshift.diagnose(
        reports(0), reports(1, mean=0.6, ending=". Signed, Dr X"), label="y", text="report"
    )
    assert (result.verdict, result.annotation.status) == ("acquisition", "not_identifiable")


def test_row_order_changes_nothing_and_blank_texts_are_left_out():
    a, b = reports(0, rows=80), reports(1, rows=80)
    b.loc[3, "report"], b.loc[4, "report"] = " ", None
    one, other = (load_embedded(a, own, label="y", text="report") for own in (b, b[::-1]))
    np.testing.assert_array_equal(one.samples[1].X, other.samples[1].X[::-1])
    assert "Left out 2 rows of B with no text." in one.warnings
    with pytest.raises(InputError, match="'x' of Table A holds numbers"):
        load_embedded(a.assign(x=1.5), b.assign(x=1.5), label="y", text="x")


def test_a_sentence_encoder_knows_what_words_mean():
    texts = ["A broken leg.", "The femur is fractured.", "Tax returns are due in May.", "word " * 600]
    table = pd.DataFrame({"report": texts, "y": [0, 1, 0, 1]})
    dataset = load_embedded(
        table, table, label="y", text="report", encoder="sentence-transformers/all-MiniLM-L6-v2"
    )
    X = dataset.samples[0].X.to_numpy()
    assert X.shape == (4, 384) and X[0] @ X[1] > 0.4 > 0.2 > X[0] @ X[2]
    assert "misses the end of 1 text" in " ".join(dataset.warnings)
