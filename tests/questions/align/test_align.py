"""Aligned labels and weights, against the labels and the case mix that A has."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.cli import main


@pytest.mark.parametrize("cut", [-0.7, 0.7])
def test_aligned_labels_remove_the_gap_and_their_probabilities_are_calibrated(sites, cut):
    made = sites(5000, cuts_b=(cut,))
    aligned = annoshift.align(made.diagnose(), trust_model=True)
    table = aligned.table
    pd.testing.assert_frame_equal(table[made.b.columns], made.b)
    for column in ("label_aligned", "label_probability"):
        assert abs((table[column] - made.second).mean()) < 0.1 * abs(made.gap)
    assert (table["label_aligned"] != made.second).mean() < 0.6 * abs(made.gap)
    bands = made.second.groupby(table["label_probability"] // 0.2001)
    assert bands.mean().tolist() == pytest.approx(
        table.groupby(bands.keys)["label_probability"].mean().tolist(), abs=0.06
    )
    assert aligned.changes["label_change"].is_monotonic_decreasing
    assert set(aligned.changes.index) == set(table.index[table["label"] != table["label_aligned"]])
    assert aligned.changes["case"].iloc[0] in str(aligned)
    assert (table["weight"] == 1).all()


@pytest.mark.parametrize("mean", [0, 0.7])
def test_no_label_changes_where_no_gap_was_found(sites, mean):
    made = sites(mean=mean)
    aligned = annoshift.align(made.diagnose())
    assert aligned.table["label_aligned"].equals(made.b["label"].rename("label_aligned"))
    assert aligned.changes.empty
    assert str(aligned).startswith("No labelling gap was found")


def test_weights_give_b_the_case_mix_of_a(sites):
    made = sites(4000, mean=0.7)
    result = made.diagnose()
    weights = annoshift.align(result).table["weight"]
    assert weights.mean() == pytest.approx(1, abs=1e-4)
    assert np.average(made.b["label"], weights=weights) == pytest.approx(made.a["label"].mean(), abs=1e-4)
    assert np.average(made.b["x"], weights=weights) == pytest.approx(made.a["x"].mean(), abs=0.05)
    assert f"positive by {weights[made.b['label'] == 1].mean():.2f}" in result.to_dict()["answer"][-1]


def test_weights_balance_a_declared_column(sites):
    made = sites(nuisance=0.7)
    weights = annoshift.align(made.diagnose(case_mix="other")).table["weight"]
    assert np.average(made.b["other"], weights=weights) == pytest.approx(made.a["other"].mean(), abs=0.08)


def test_where_both_differ_the_case_mix_is_not_aligned_away(sites):
    made = sites(5000, mean=0.7, cuts_b=(-0.7,))
    aligned = annoshift.align(made.diagnose(), trust_model=True)
    assert abs((aligned.table["label_aligned"] - made.second).mean()) < 0.4 * made.gap
    assert "only bound the gap" in aligned.warnings[0]
    result = made.reread(cases=400)
    measured = annoshift.align(result)
    table = measured.table
    assert abs((table["label_aligned"] - made.second).mean()) < 0.15 * made.gap
    assert (table["label_aligned"] == made.second)[[*result.reread.ledger.answers("B")]].all()
    assert measured.warnings == ()


def test_an_unidentified_gap_is_refused_until_it_is_measured(sites):
    made = sites(mean=-1, cuts_b=(-1.0,))
    with pytest.raises(InputError, match=r"isn't identified(?s:.*)annoshift\.reread\(result, cases=200\)"):
        annoshift.align(made.diagnose(), "copy.csv")
    assert not Path("copy.csv").exists()
    assert (annoshift.align(made.reread()).table["label_aligned"] != made.second).mean() < 0.4 * made.gap


def test_useless_inputs_are_not_passed_off_as_knowing_which_cases(sites):
    aligned = annoshift.align(sites(cuts_b=(-0.5,), noise=50).reread())
    assert "show poorly which cases" in aligned.warnings[0]


@pytest.mark.parametrize("flipped", [0.15, 1.0])
def test_noisy_or_reversed_labels_are_refused(sites, flipped):
    made = sites(3000)
    made.b["label"] ^= np.random.default_rng(1).random(3000) < flipped
    with pytest.raises(InputError, match="No change of scale mends this"):
        annoshift.align(made.diagnose())


@pytest.mark.parametrize("cuts_b", [(-0.8, -0.4, 0.8), (-1.3, 0.1, 1.3), (-2.0, -0.9, 0.0), (-0.8, 0.1, 9)])
def test_grades_take_the_shares_that_a_would_give(sites, cuts_b):
    made = sites(4000, cuts=(-0.8, 0.1, 0.8), cuts_b=cuts_b, noise=0.3)
    table = annoshift.align(made.diagnose(), trust_model=True).table
    chances, shares = table.filter(like="probability"), np.bincount(made.second) / 4000
    assert chances.sum(axis=1).tolist() == pytest.approx([1] * 4000, abs=1e-3)
    assert chances.mean().tolist() == pytest.approx(shares, abs=0.03)
    assert np.bincount(table["label_aligned"]) / 4000 == pytest.approx(shares, abs=0.03)
    assert (table["label_aligned"] == made.second).mean() > (table["label"] == made.second).mean() + 0.05


@pytest.mark.parametrize(("factor", "shift"), [(1, 0.4), (1.4, 0.6)])
def test_a_continuous_label_is_shifted_and_stretched_back(sites, factor, shift):
    made = sites(4000, cuts=())
    made.b["label"] = factor * made.b["label"] + shift
    table = annoshift.align(made.diagnose(), trust_model=True).table
    assert (table["label_aligned"] - made.second).abs().mean() < 0.06


def test_classes_go_back_to_the_one_that_a_would_say(classes):
    table = annoshift.align(classes.diagnose(), trust_model=True).table
    assert (table["label_aligned"] != classes.second).mean() < 0.3 * (table["label"] != classes.second).mean()
    assert table["label_probability_cyst"].mean() == pytest.approx(
        (classes.second == "cyst").mean(), abs=0.04
    )


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_the_copy_keeps_every_row_and_cell_and_shows_no_gap(lenient, suffix):
    for table in (lenient.a, lenient.b):
        table["label"] = table["label"].map({0: "benign", 1: "malignant"})
    lenient.b = lenient.b.assign(case=[f"{row:04}" for row in range(600)], note="=1+1", weight=80)
    lenient.b.loc[5, "label"] = None
    lenient.b.to_csv("b.csv", index=False)
    before = Path("b.csv").read_bytes()
    result = annoshift.diagnose(lenient.a, "b.csv", **lenient.options)
    annoshift.align(result, f"copy.{suffix}", trust_model=True)
    if suffix == "xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook("copy.xlsx").active["E"]} == {"s"}
    read = {"xlsx": partial(pd.read_excel, engine="calamine"), "csv": pd.read_csv, "tsv": pd.read_table}.get(
        suffix
    )
    copy = read(f"copy.{suffix}", dtype=str) if read else pd.read_parquet("copy.parquet")
    assert copy["case"].tolist() == lenient.b["case"].tolist()
    assert set(copy["note"]) == {"'=1+1" if suffix.endswith("sv") else "=1+1"}
    assert set(copy["weight"]) == {"80"}
    assert copy.index[copy["label_aligned"].isna() | copy["weight_new"].isna()].tolist() == [5]
    again = annoshift.diagnose(lenient.a, f"copy.{suffix}", **lenient.options, label_b="label_aligned")
    assert again.evidence.gap.low < 0 < again.evidence.gap.high
    with pytest.raises(InputError, match="never overwritten"):
        annoshift.align(result, "b.csv")
    assert Path("b.csv").read_bytes() == before


def test_embeddings_and_arrays(lenient):
    for name, table in (("a", lenient.a), ("b", lenient.b)):
        np.save(f"{name}.npy", table[["x", "other"]])
        table[["case", "label"]].to_csv(f"{name}.csv", index=False)
    lenient.options["same_reader"] = True
    result = annoshift.diagnose("a.npy", "b.npy", **lenient.options)
    lenient.sheet(result=result)
    assert (
        annoshift.diagnose("a.npy", "b.npy", **lenient.options, reread="reread.csv").annotation.basis
        == "reread"
    )
    stored = annoshift.align(result, trust_model=True).table
    assert list(stored) == ["case", "label", "label_aligned", "label_probability", "label_change", "weight"]
    arrays = (
        annoshift.Domain(np.load(f"{n}.npy"), t["label"]) for n, t in (("a", lenient.a), ("b", lenient.b))
    )
    given = annoshift.align(annoshift.diagnose(*arrays), trust_model=True).table
    assert given["label_aligned"].tolist() == stored["label_aligned"].astype(int).tolist()


def test_one_table_of_several_domains_gives_the_rows_of_b(lenient):
    table = pd.concat([lenient.a.assign(site="Delft"), lenient.b.assign(site="Leiden")]).set_index("case")
    annoshift.align(annoshift.diagnose(table, domain="site", **lenient.options), "copy.csv", trust_model=True)
    assert pd.read_csv("copy.csv")["case"].equals(lenient.b["case"])


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("margin", "share"), [(0.098, 0.52), (0.05, 0.875), (0.01, 0.995)])
def test_a_gap_that_is_only_just_found_is_halved(sites, way, margin, share):
    """Such a gap is likely overestimated: removing all of it may leave a larger one the other way."""
    result = sites(600, cuts_b=(-0.7 * way,), noise=50).reread()
    size = 0.1 * way
    direct = replace(result.reread.direct, forward=size, low=size - margin, high=size + margin)
    reread = replace(result.reread, direct=direct, vouched=False)
    table = annoshift.align(replace(result, reread=reread)).table
    assert (table["label"] - table["label_probability"]).mean() == pytest.approx(share * size, abs=1e-3)


def test_outlines_are_refused_before_any_file_is_read(capsys):
    assert main(["align", "a.csv", "b.csv", "--masks", "mask"]) == 2
    assert "not outlines" in capsys.readouterr().err
