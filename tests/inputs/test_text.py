"""The default embedding of text."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import annoshift
from annoshift.inputs.text import lsa
from tests.helpers import load_embedded

WORDS = {  # two of health, and two of disease
    "Chinese": ["正常", "清晰", "肿块", "积液"],
    "Japanese": ["いじょうなし", "クリア", "しこりあり", "ポリープ"],
    "Thai": ["ปกติ", "ชัดเจน", "ก้อนเนื้อ", "อักเสบ"],
    "underscores": ["normal_", "clear_", "mass_", "fluid_"],
}


def reports(words, seed, cut, rows=300):
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=rows)
    ill = rng.random((rows, 20)) < norm.cdf(severity)[:, None]
    texts = map("".join, np.array(words)[2 * ill + rng.integers(0, 2, ill.shape)])
    return pd.DataFrame({"report": texts, "y": (severity > cut) * 1})


@pytest.mark.parametrize("script", WORDS)
def test_a_gap_is_found_in_text_without_spaces(script):
    a, b = reports(WORDS[script], 1, 0.4), reports(WORDS[script], 2, -0.4)
    result = annoshift.diagnose(a, b, label="y", text="report")
    assert result.verdict == "annotation" and result.bounds.low < 2 * norm.cdf(0.4) - 1 < result.bounds.high


def test_a_text_gets_the_same_numbers_whether_or_not_the_terms_were_learnt_from_it(monkeypatch):
    """Wide capitals make another text of the same words, and only some of each kind are learnt from."""
    monkeypatch.setattr(lsa, "_LEARNT_TEXTS", 40)
    a = reports(["no ", "clear ", "mass, ", "fluid "], 1, 0, rows=40)
    b = a.assign(report=a["report"].str.replace("a", "Ａ"))
    one, other = load_embedded(a, b, label="y", text="report").samples
    np.testing.assert_allclose(one.X, other.X, atol=1e-5)
    assert np.linalg.norm(one.X, axis=1).min() > 0.5


@pytest.mark.parametrize("texts", [["one"], ["?", "a\0b", "\ud800 a", "\u00a8", "a\x1cb  c"]])
def test_odd_texts_get_numbers(texts):
    embedded = lsa.Lsa(texts)([*texts, "unheard-of words"])
    assert np.isfinite(embedded).all() and embedded[:-1].any(axis=1).all()


def test_spellings_of_a_word_are_close_by_their_runs_of_letters():
    embed = lsa.Lsa([f"{word} {k}" for word in ("effusion", "fracture") for k in range(5)])
    effusion, fracture, misspelt = embed(["effusion", "fracture", "efusions"])
    assert misspelt @ effusion > 5 * abs(misspelt @ fracture)


def test_a_column_of_ids_is_refused():
    table = pd.DataFrame({"report": [f"case{k}" for k in range(120)], "y": np.arange(120) % 2})
    with pytest.raises(annoshift.InputError, match="share a word"):
        load_embedded(table[:60], table[60:], label="y", text="report")
