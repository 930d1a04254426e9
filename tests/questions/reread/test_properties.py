"""Whatever the data and the answers, a remedy gives a sound result or our error."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.report.json import schema

VALIDATOR = jsonschema.Draft202012Validator(json.loads(schema()))


def world(rng):
    kind = rng.choice(["binary", "grades", "continuous", "classes"])
    cuts, noise = (
        np.sort(rng.normal(size=1 if kind == "binary" else rng.integers(2, 7))),
        rng.choice([0, 0.5, 9]),
    )

    def label(severity, shift=0.0):
        if kind == "continuous":
            return (severity + np.mean(shift)).round(rng.choice([0, 3]))
        return np.searchsorted(np.sort(cuts + shift), severity)

    domains, both, patients = [], [], rng.choice([0, 1, 4])
    for mean, shift in ((0, 0.0), (rng.choice([0, 1]), rng.choice([0, 1, 2]) * rng.normal(size=len(cuts)))):
        severity = rng.normal(mean, 1, rng.choice([12, 60, 400, 400]))
        groups = np.arange(len(severity)) // patients + 1000 * len(domains) if patients else None
        ids, both = len(both) + np.arange(len(severity)), np.r_[both, severity]
        y = label(severity, shift)
        domains.append(annoshift.Domain(rng.normal(severity, noise), y, groups=groups, ids=ids))
    given = np.r_[domains[0].y, domains[1].y]
    readers = (label(both), label(rng.normal(both + 0.3, 0.5)), rng.permutation(given), given)
    return domains, {"label_kind": kind, "same_reader": rng.random() < 0.3}, readers[rng.integers(4)]


@pytest.mark.parametrize("seed", range(6, 17))
def test_any_world(seed, tmp_path):
    rng = np.random.default_rng(seed)
    domains, options, second = world(rng)
    result = annoshift.diagnose(*domains, **options)
    sheets = []
    for batch in range(rng.integers(1, 3)):
        if result.reread and result.reread.next is None:
            break
        sheets.append(tmp_path / f"{batch}.csv")
        sheet = annoshift.reread(result, sheets[-1], cases=int(rng.choice([3, 40, 100, 100])))
        assert 0 <= sheet.half_width < np.inf
        filled = sheet.table.assign(label=second[sheet.table["id"].astype(int)])
        filled = filled[: max(round(len(filled) * rng.choice([0.3, 1, 1])), 1)]
        known = pd.Series(np.r_[domains[0].y, domains[1].y])
        if options["label_kind"] != "continuous":
            filled["label"] = filled["label"].where(filled["label"].isin(known), known[0])
        filled.to_csv(sheets[-1], index=False)
        result = annoshift.diagnose(*domains, **options, reread=sheets)
    VALIDATOR.validate(result.to_dict())
    assert "nan" not in str(result).split()
    if gap := result.reread.gap:
        assert gap.low <= gap.value <= gap.high
    try:
        table = annoshift.align(result, trust_model=True).table
    except annoshift.InputError as error:
        assert "isn't identified" in str(error) or "No change of scale" in str(error)
        return
    assert table.notna().all(axis=None)
    assert table["weight"].mean() == pytest.approx(1, abs=1e-3)
    chances = table.filter(like="probability")
    assert ((chances >= 0) & (chances <= 1)).all(axis=None)
    if chances.shape[1] > 1:
        assert chances.sum(axis=1).tolist() == pytest.approx([1] * len(table), abs=1e-3)
    if result.annotation.status != "detected":
        assert table["label_aligned"].tolist() == table["label"].tolist()
