"""What has broken other drift tools must leave the verdict right."""

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.synthetic import REFERENCE, Scenario, draw, true_gap

ROWS = 1200
SCENARIOS = {"no_shift": REFERENCE, "annotation": Scenario(threshold=-0.7), "prevalence": Scenario(mean=0.7)}


def both(change):
    return lambda a, b, rng: (change(a, rng), change(b, rng))


def a_gap_in_every_row(table, rng):
    values = rng.normal(size=(len(table), 4))
    values[np.arange(len(table)), rng.integers(0, 4, len(table))] = np.nan
    return table.assign(**dict(zip("wxyz", values.T, strict=True)))


def with_room(table, rng, rare=0.0):
    return table.assign(room=rng.choice(["left", "right", "annex"], len(table), p=[0.5, 0.5 - rare, rare]))


AWKWARD = {
    "empty and constant columns": both(lambda table, rng: table.assign(empty=np.nan, constant=7)),
    "a gap in every row": both(a_gap_in_every_row),
    "a column missing in B": lambda a, b, rng: (a, b.assign(nuisance=np.nan)),
    "codes with gaps": both(
        lambda table, rng: table.assign(code=rng.choice([1, 2, 7, 40, np.nan], len(table)))
    ),
    "a rare category only in B": lambda a, b, rng: (with_room(a, rng), with_room(b, rng, 0.005)),
    "numbers as text": lambda a, b, rng: (a, b.map(" {} ".format)),
    "ids, dates, sites and a copy": lambda a, b, rng: [
        table.assign(
            n=np.arange(ROWS) + ROWS * side,
            seen=pd.date_range(f"20{side}5", periods=ROWS),
            site="AB"[side],
            outcome=table["label"].map({0: "well", 1: "ill"}),
        )
        for side, table in enumerate((a, b))
    ],
}
MEASURED_DIFFERENTLY = {
    "values missing only in B": lambda a, b, rng: (
        a,
        b.assign(nuisance=b["nuisance"].mask(rng.random(ROWS) < 0.3)),
    ),
    "severity missing only in B": lambda a, b, rng: (
        a,
        b.assign(relevant=b["relevant"].mask(rng.random(ROWS) < 0.2)),
    ),
    "a common category only in B": lambda a, b, rng: (with_room(a, rng), with_room(b, rng, 0.3)),
}


def tables(truth, change=lambda a, b, rng: (a, b)):
    rng = np.random.default_rng(0)
    return change(draw(REFERENCE, ROWS, rng), draw(SCENARIOS[truth], ROWS, rng), rng)


@pytest.mark.parametrize("truth", SCENARIOS)
@pytest.mark.parametrize("case", [*AWKWARD, *MEASURED_DIFFERENTLY])
def test_the_verdict_stays_right(case, truth, diagnosed):
    found = diagnosed(*tables(truth, (AWKWARD | MEASURED_DIFFERENTLY)[case]), "--label", "label")
    final = found["harmonised"] if case in MEASURED_DIFFERENTLY else found
    dropped = case in MEASURED_DIFFERENTLY and final["correction"]["dropped"]  # that still widens the bounds
    assert final["verdict"] in (truth, *["inconclusive"] * bool(dropped))
    assert found["bounds"]["low"] <= true_gap(SCENARIOS[truth]) <= found["bounds"]["high"]


def test_a_named_or_repeated_index_changes_nothing():
    a, b = tables("annotation")
    indexed = a.rename_axis("case"), b.set_axis(pd.Index(np.arange(ROWS) % 3, name="label"))
    assert (
        annoshift.diagnose(*indexed, label="label").to_dict()
        == annoshift.diagnose(a, b, label="label").to_dict()
    )


def test_a_class_absent_from_one_side_is_case_mix(diagnosed):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=2 * ROWS)
    table = pd.DataFrame({"x": rng.normal(severity, 0.4), "y": np.searchsorted([-0.6, 0.2, 1], severity)})
    found = diagnosed(table[:ROWS], table[ROWS:].query("y < 3"), "--label", "y")
    assert found["verdict"] == "prevalence"
    assert found["labels"]["b"]["3"] == 0


def test_one_label_only_on_one_side_is_inconclusive(diagnosed):
    a, b = tables("no_shift")
    assert (
        diagnosed(a, b.query("label == 0"), "--label", "label", "--html", "r.html")["verdict"]
        == "inconclusive"
    )


@pytest.mark.parametrize("rows", [1, 4, 8])
def test_a_few_rows_are_inconclusive(rows, diagnosed):
    a, b = tables("annotation")
    found = diagnosed(a[:rows], b[:rows].assign(label=1), "--label", "label")
    assert (found["verdict"], found["annotation"]["low"]) == ("inconclusive", None)


def test_a_trifle_at_200_000_rows_is_no_shift(diagnosed):
    rng = np.random.default_rng(0)
    trifle = Scenario(threshold=-0.02, mean=0.02, nuisance_mean=0.03)
    found = diagnosed(draw(REFERENCE, 200_000, rng), draw(trifle, 200_000, rng), "--label", "label")
    assert found["verdict"] == "no_shift"
    assert found["labels"]["intervals"]["difference"][0] > 0  # it is real, and too small to matter


def test_duplicate_rows_cannot_make_noise_look_predictive(diagnosed):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x").assign(y=rng.integers(0, 2, 600))
    found = diagnosed(pd.concat([noise[:300]] * 6), pd.concat([noise[300:]] * 6), "--label", "y")
    assert found["transfer"]["a_to_a"]["auroc"] < 0.6
    assert found["inputs"]["auroc"] < 0.6
    assert found["verdict"] == "inconclusive"


@pytest.mark.parametrize("truth", SCENARIOS)
def test_swapping_the_domains_mirrors_the_gap(truth, diagnosed):
    a, b = tables(truth)
    there, back = diagnosed(a, b, "--label", "label"), diagnosed(b, a, "--label", "label")
    assert there["verdict"] == back["verdict"] == truth
    mirrored = -back["annotation"]["high"], -back["annotation"]["low"]
    assert (there["annotation"]["low"], there["annotation"]["high"]) == pytest.approx(mirrored, abs=0.04)


def test_row_order_column_order_and_format_change_nothing(diagnosed):
    a, b = (table.round(6) for table in tables("annotation", AWKWARD["codes with gaps"]))
    expected = diagnosed(a, b, "--label", "label")
    a.sample(frac=1, random_state=0).to_excel("a.xlsx", index=False)
    b.sort_values("label").iloc[:, ::-1].to_parquet("b.parquet")
    assert diagnosed("a.xlsx", "b.parquet", "--label", "label") == expected


def test_embeddings_with_a_table_of_labels(diagnosed):
    rng = np.random.default_rng(1)
    mixing = rng.normal(size=(2, 32))
    for name, table in zip("ab", tables("annotation"), strict=True):
        np.save(name, table[["relevant", "nuisance"]].to_numpy() @ mixing + rng.normal(size=(ROWS, 32)))
        table[["label"]].to_csv(f"{name}.csv", index=False)
    assert diagnosed("a.npy", "b.npy", "--label", "label")["verdict"] == "annotation"
