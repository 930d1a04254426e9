"""What must not change the answer."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from annoshift import Domain, diagnose
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, draw

quick = settings(derandomize=True, max_examples=8, deadline=None)


def interval(result):
    return result.annotation.low, result.annotation.high


@cache
def example():
    rng = np.random.default_rng(5)
    a, b = draw(REFERENCE, 500, rng), draw(Scenario(threshold=-0.5), 400, rng)
    return a, b, diagnose(a, b, label="label")


@quick
@given(st.integers(0, 1000))
def test_row_and_column_order(seed):
    a, b, expected = example()
    shuffled = a.sample(frac=1, random_state=seed), b.sample(frac=1, random_state=seed).iloc[:, ::-1]
    assert diagnose(*shuffled, label="label").evidence == expected.evidence


@quick
@given(st.floats(-6, 6), st.floats(-100, 100))
def test_a_columns_unit(log_factor, origin):
    *tables, expected = example()
    rescaled = (table.assign(relevant=(table["relevant"] + origin) * 10**log_factor) for table in tables)
    assert interval(diagnose(*rescaled, label="label")) == approx(interval(expected), abs=1e-4)


def test_renamed_labels():
    *tables, expected = example()
    named = (table.assign(label=np.where(table["label"], "yes", "no")) for table in tables)
    assert interval(diagnose(*named, label="label")) == interval(expected)


def test_arrays_equal_frames():
    *tables, expected = example()
    domains = (Domain(t[["nuisance", "relevant"]].to_numpy(), t["label"].to_numpy()) for t in tables)
    assert diagnose(*domains).evidence == expected.evidence


def test_the_seed_moves_only_the_folds():
    a, b, expected = example()
    other = interval(diagnose(a, b, label="label", seed=1))
    assert other != interval(expected)
    assert other == approx(interval(expected), abs=0.01)


@pytest.mark.parametrize("name", THESIS_SCENARIOS)
def test_swapping_the_domains_mirrors_the_gap(pair, name):
    a, b = pair(THESIS_SCENARIOS[name], 4000)
    there, back = diagnose(a, b, label="label"), diagnose(b, a, label="label")
    assert (back.verdict, back.annotation.status) == (there.verdict, there.annotation.status)
    assert back.annotation.kind == {"higher": "lower", None: None}[there.annotation.kind]
    if there.verdict in ("annotation", "no_shift"):  # with another case mix, the gap is that of other cases
        assert interval(back) == approx((-there.annotation.high, -there.annotation.low), abs=0.01)


@st.composite
def studies(choose):
    """Two small tables with any kind of label, patients with several rows, gaps and a category."""
    rng = np.random.default_rng(choose(st.integers(0, 10_000)))
    kind = choose(st.sampled_from(["binary", "grades", "continuous", "classes"]))
    tables = []
    for side, shift in enumerate((0.0, choose(st.sampled_from([0.0, 0.5])))):
        rows = choose(st.integers(250, 400))
        severity = rng.normal(size=rows)
        label = severity + shift
        if kind != "continuous":
            label = np.searchsorted([0.0] if kind == "binary" else [-0.5, 0.6], label)
        columns = {
            "size": severity + rng.normal(0, 0.5, rows),
            "dose": np.where(rng.random(rows) < 0.1, np.nan, np.exp(severity + rng.normal(size=rows))),
            "ward": rng.choice(["north", "south", "east"], rows),
            "patient": rng.integers(0, rows, rows) + 1000 * side,
        }
        tables.append(pd.DataFrame({**columns, "label": label}))
    return tables, {"label": "label", "group": "patient", "label_kind": kind}


@quick
@given(studies(), st.integers(0, 1000))
def test_row_order_in_any_study(study, seed):
    tables, options = study
    shuffled = (table.sample(frac=1, random_state=seed) for table in tables)
    assert diagnose(*shuffled, **options).to_dict() == diagnose(*tables, **options).to_dict()


@quick
@given(studies(), st.floats(-6, 6), st.floats(-100, 100))
def test_rescaled_columns_in_any_study(study, log_factor, origin):
    tables, options = study
    rescaled = (t.assign(size=(t["size"] + origin) * 10**log_factor, dose=t["dose"] * 1e3) for t in tables)
    result, expected = diagnose(*rescaled, **options), diagnose(*tables, **options)
    assert result.verdict == expected.verdict
    assert interval(result) == approx(interval(expected), abs=1e-3)


@quick
@given(studies(), st.permutations(["mild", "Severe", "β"]))
def test_renamed_labels_in_any_study(study, names):
    tables, options = study
    expected, kind = diagnose(*tables, **options), options["label_kind"]
    if kind == "continuous":
        renamed = (table.assign(label=table["label"] + 50) for table in tables)
    else:
        renamed = (table.assign(label=np.array(names)[table["label"]]) for table in tables)
        options |= {"binary": {"positive": names[1]}, "grades": {"order": names}, "classes": {}}[kind]
    result = diagnose(*renamed, **options)
    assert result.verdict == expected.verdict
    assert interval(result) == approx(interval(expected), abs=1e-3)


@pytest.mark.parametrize("decimals", [0, 6], ids=["repeated rows", "distinct rows"])
@pytest.mark.parametrize("group", [None, "patient"])
def test_the_names_of_classes_move_no_fold(decimals, group):
    rng = np.random.default_rng(3)
    label = rng.permutation(np.arange(900) % 3)
    table = pd.DataFrame(
        (np.eye(3)[label] * 1.5 + rng.normal(size=(900, 3))).round(decimals), columns=[*"xyz"]
    )
    table["site"] = np.arange(900) // 450
    if group:
        table[group] = np.arange(900) // 2
    options = {"label": "label", "label_kind": "classes", "domain": "site", "group": group}
    first, *others = (
        interval(diagnose(table.assign(label=np.array(names)[label]), **options))
        for names in permutations(["cyst", "polyp", "ulcer"])
    )
    assert first[0] < 0 < first[1]
    assert others == [approx(first, abs=1e-3)] * 5
