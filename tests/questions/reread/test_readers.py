"""Several saves of one reader, and several readers of one draw."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import annoshift
from annoshift import InputError
from annoshift.report.json import schema


def flipped(sheet, rows):
    return sheet.assign(
        label=np.where(np.isin(np.arange(len(sheet)), rows), 1 - sheet["label"], sheet["label"])
    )


def stamped(sheet, second, reader="Reader 1"):
    return sheet.assign(reread_reader=reader, reread_time=f"2026-01-01T10:00:{second:02}.000Z")


def test_without_stamps_the_save_that_goes_further_counts(lenient):
    final = lenient.sheet()
    expected = lenient.diagnose(reread=final).reread.gap
    assert lenient.diagnose(reread=[final[:50], final]).warnings == ()
    for sheets in ([flipped(final[:50], [3, 4]), final], [final, flipped(final[:50], [3, 4])]):
        result = lenient.diagnose(reread=sheets)
        assert result.reread.gap.value == pytest.approx(expected.value)
        assert "counts for the 2 cases on which they differ" in result.warnings[0]
    for other in (flipped(final, [3]), final.assign(reread_reader="Reader 1")[:90]):
        with pytest.raises(InputError, match="column 'reread_reader'"):
            lenient.diagnose(reread=[final, other])


def test_with_stamps_the_last_word_on_each_case_counts(lenient):
    sheet = lenient.sheet()
    later = stamped(sheet.assign(label=sheet["label"].mask(np.arange(100) == 0))[:60], 2, "reader 1 ")
    found = lenient.diagnose(reread=[later, stamped(flipped(sheet, range(60)), 1)]).reread
    expected = lenient.diagnose(reread=sheet[1:]).reread
    assert (found.cases, found.readers, found.gap.value) == (99, None, pytest.approx(expected.gap.value))
    with pytest.raises(InputError, match="nothing shows which came later"):
        lenient.diagnose(reread=[stamped(sheet, 1), stamped(flipped(sheet, [0]), 1)])


def test_a_copy_of_a_reader_adds_no_precision_and_is_pointed_out(lenient):
    sheet = lenient.sheet()
    one, two = (lenient.diagnose(reread=[stamped(sheet, 1, name) for name in names]) for names in ("A", "AB"))
    assert two.reread.gap == one.reread.gap and two.reread.cases == 100
    assert "share 100 answers to the millisecond" in two.warnings[0]
    assert two.reread.readers.kappa.value == 1 and 0.85 < two.reread.readers.kappa.low < 0.97


@pytest.mark.parametrize("kind", ["binary", "grades", "classes"])
def test_agreement_against_scikit_learn_with_the_draws_weights(sites, classes, rng, kind):
    made = classes if kind == "classes" else sites(600, cuts=(0,) if kind == "binary" else (-0.8, 0, 0.8))
    first = made.sheet(cases=120).assign(reread_reader="One")
    other = np.where(rng.random(120) < 0.3, rng.permutation(first["label"]), first["label"])
    swapped = rng.random(120) < 0.5  # so that neither reader is the noisier
    first["label"], other = np.where(swapped, [other, first["label"]], [first["label"], other])
    second = first.assign(label=other, reread_reader="Two")
    record = json.loads(Path("reread.draw.json").read_text())
    weights = [1 / case["probability"] for case in record["cases"]]
    result = made.diagnose(reread=pd.concat([first, second]))
    found, each = result.reread.readers, [made.diagnose(reread=one).reread for one in (first, second)]
    quadratic = "quadratic" if kind == "grades" else None
    kappa = cohen_kappa_score(first["label"], other, weights=quadratic, sample_weight=weights)
    assert found.kappa.value == pytest.approx(kappa)
    assert found.agreement.value == pytest.approx(np.average(first["label"] == other, weights=weights))
    assert (found.shared, found.differ) == (120, False)
    if kind != "classes":
        assert [one.gap.high for one in found.each] == pytest.approx([one.gap.high for one in each])
        assert result.reread.gap.value == pytest.approx(np.mean([one.gap.value for one in each]))
    assert f"kappa {kappa:.2f} (" in " ".join(str(result).lower().split())
    assert result.to_dict()["reread"]["readers"]["kappa"] == found.kappa.value
    jsonschema.validate(result.to_dict(), json.loads(schema()))


def test_three_readers_of_a_sheet_of_the_users_own_against_congers_kappa(lenient):
    own = lenient.b.assign(label=lenient.second)[["case", "label"]].sample(100, random_state=0)
    sheets = [
        flipped(own, rows).assign(reread_reader=n) for n, rows in enumerate(([], range(8), range(5, 20)))
    ]
    labels, given = np.array([sheet["label"] for sheet in sheets]), lenient.b["label"]
    weights = (given.value_counts(normalize=True) / given[own.index].value_counts())[
        given[own.index]
    ].to_numpy()
    pairs, shares = [(0, 1), (0, 2), (1, 2)], labels @ weights  # B's own label shares are known
    same = np.mean([(labels[i] == labels[j]) @ weights for i, j in pairs])
    chance = np.mean([shares[i] * shares[j] + (1 - shares[i]) * (1 - shares[j]) for i, j in pairs])
    result = lenient.diagnose(reread=pd.concat(sheets))
    assert result.reread.readers.kappa.value == pytest.approx((same - chance) / (1 - chance))
    aligned = annoshift.align(result).table["label_aligned"][own.index]
    assert aligned.tolist() == np.median(labels, axis=0).tolist()


def test_readers_with_other_thresholds_are_said_to_differ(lenient):
    strict = lenient.sheet().assign(reread_reader="Strict")
    mild = strict.assign(label=lenient.b["label"], reread_reader="Mild")
    result = lenient.diagnose(reread=[strict, mild])
    assert result.reread.readers.differ and "depends on who reads" in " ".join(str(result).split())
    assert set(annoshift.align(result).table["label_aligned"]) == {0, 1}


def test_continuous_readers_and_readers_who_split_the_cases(sites, rng):
    made = sites(300, cuts=())
    first = made.sheet(cases=300).assign(reread_reader="One")
    second = first.assign(label=rng.normal(first["label"] + 0.3, 0.5), reread_reader="Two")
    x, y = first["label"], second["label"]
    lin = 2 * np.cov(x, y, ddof=0)[0, 1] / (np.var(x) + np.var(y) + (x.mean() - y.mean()) ** 2)
    found = made.diagnose(reread=[first, second]).reread.readers
    assert (found.kappa.value, found.agreement, found.differ) == (pytest.approx(lin), None, True)
    split = made.diagnose(reread=[first[:150], second[150:]])
    assert (split.reread.cases, split.reread.readers.shared, split.reread.readers.kappa) == (300, 0, None)
    assert "share too few cases" in " ".join(str(split).split())
