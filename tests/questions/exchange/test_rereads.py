"""Re-reads that are drawn and totalled at each site give the interval that the rows do."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from annoshift import InputError, combine, diagnose, summarise
from annoshift.cli import main


def fill(sheet, table, change=lambda read: read):
    blank, read = pd.read_csv(sheet), pd.Series(table.attrs["read"], table["case"], dtype=object)
    blank.assign(y=change(read[blank["case"]].to_numpy())).to_csv(sheet, index=False)


def both_ways(tables, folder, options, cases, change=lambda read: read):
    sheets, summaries = [folder / "a.csv", folder / "b.csv"], []
    for table, sheet in zip(tables, sheets, strict=True):
        own = options | {"against": summaries[0] if summaries else None}
        summarise(table, draw=sheet, cases=cases, **own)
        fill(sheet, table, change)
        summaries.append(summarise(table, reread=sheet, **own))
    masked = any(own.to_dict()["rereads"]["masked"] for own in summaries)
    return combine(summaries), diagnose(*tables, reread=sheets, **options), masked


def ends(result):
    gaps = [result.reread.direct] if result.scale.ordered else [part.gap for part in result.reread.parts]
    return np.array([(gap.low, gap.high) for gap in gaps])


@pytest.mark.parametrize(
    ("kind", "reader"), [("binary", 0.8), ("grades", 0.5), ("classes", 1.5), ("continuous", 0.5)]
)
def test_without_a_small_cell_the_interval_is_the_same(site, options, tmp_path, kind, reader):
    tables = site(1, kind, reader=reader, inputs=3), site(2, kind, reader=reader, inputs=3, lift=0.3, mix=0.3)
    for table in tables if kind == "grades" else ():  # a reader who is never two grades off
        table.attrs["read"] = list(np.clip(table["y"] + np.resize([-1, 0, 1, 0], 600), 0, 3))
    result, by_rows, masked = both_ways(tables, tmp_path, options(kind), 300)
    assert masked == (kind == "continuous")  # of its quartiles, which don't bear on its mean
    assert ends(result) == approx(ends(by_rows), abs=2e-4)
    assert (result.verdict, result.measured) == (by_rows.verdict, True)


@pytest.mark.parametrize("kind", ["binary", "grades", "classes"])
def test_with_small_cells_it_is_nearly_the_same(site, options, tmp_path, kind):
    tables = site(1, kind, inputs=3, reader=0.3), site(2, kind, inputs=3, reader=0.3, lift=0.8)
    result, by_rows, masked = both_ways(tables, tmp_path, options(kind), 100)
    assert masked and result.annotation.status == by_rows.annotation.status == "detected"
    assert ends(result) == approx(ends(by_rows), abs=0.12 * np.ptp(ends(by_rows)[0]))


def own_sheet(table, up, down, ungradable=0):
    """The first hundred cases, of which the reader moves so many."""
    sheet = table[["case", "y"]][:100].astype({"y": object})
    no, yes = (sheet.index[sheet["y"] == label] for label in (0, 1))
    sheet.loc[no[:up], "y"], sheet.loc[yes[:down], "y"] = 1, 0
    sheet.loc[yes[len(yes) - ungradable :], "y"] = "ungradable"
    return sheet


def test_cells_of_one_to_four_look_alike(site, options):
    """Each of these tables has the same margins, which give the gap."""
    table = site(1).assign(y=np.arange(600) % 2)
    found = [
        summarise(table, reread=own_sheet(table, 8 + small, small), **options()).to_dict()["rereads"]
        for small in (1, 2, 3, 4)
    ]
    assert all(own["masked"] and own["splits"]["values"] == found[0]["splits"]["values"] for own in found)
    errors = np.array([[np.linalg.norm(row) for row in own["splits"]["of_draw"][1:]] for own in found])
    assert np.ptp(errors, axis=0) == approx(0, abs=0.02 * errors.mean())


def test_an_answer_that_the_reader_hardly_gave_counts_as_three(site, options):
    table = site(1).assign(y=np.arange(600) % 2)
    each = (summarise(table, reread=own_sheet(table, 0, 50 - kept), **options()) for kept in (1, 4))
    one, four = (own.to_dict()["rereads"]["splits"]["values"] for own in each)
    assert one == four == approx([0.5, 0, 0.47], abs=0.003)


def test_a_few_ungradable_cases_are_hidden_and_allowed_for(site, options):
    a, b = site(1), site(2)
    first = summarise(a, reread=own_sheet(a, 6, 6), **options())
    none, one, four = (
        summarise(b, against=first, reread=own_sheet(b, 6, 6, n), **options()) for n in (0, 1, 4)
    )
    for key in ("ungradable", "read", "patients"):
        assert one.to_dict()["rereads"][key] == four.to_dict()["rereads"][key]
    assert np.ptp(ends(combine(first, four))) > np.ptp(ends(combine(first, none))) + 0.06


def test_one_sites_rereads_alone_and_too_few_or_two_readers_measure_nothing(site, options):
    a, b = site(1), site(2)
    first = summarise(a, **options())
    result = combine(first, summarise(b, against=first, reread=own_sheet(b, 6, 6), **options()))
    assert not result.measured and "Only B has re-reads" in result.warnings[0]
    two = own_sheet(a, 6, 6).assign(reread_reader=["one", "other"] * 50)
    for sheet, cause in ((own_sheet(a, 6, 6)[:12], "take 20"), (two, "2 readers")):
        with pytest.raises(InputError, match=cause):
            summarise(a, reread=sheet, **options())


def test_the_printed_commands_lead_to_a_measured_gap_and_a_second_batch(site, command, capsys):
    tables = {"a": site(1), "b": site(2, lift=0.9)}
    for batch in (1, 2):
        for name, table in tables.items():
            table.to_csv(f"{name}.csv", index=False)
            flags = f"--label y --id case --out {name}.json" + " --against a.json" * (name == "b")
            flags += f" --reread {name}1.csv" * (batch == 2)
            ran = command(f"summarise {name}.csv {flags} --draw {name}{batch}.csv --cases 60")
            fill(f"{name}{batch}.csv", table)
            assert main(shlex.split(ran.out.splitlines()[-1])[1:]) == 0
            assert f"{60 * batch} re-reads" in capsys.readouterr().out
        found = json.loads(command("combine a.json b.json --json -").out)
        assert (found["measured"], found["reread"]["looks"], found["reread"]["controls"]) == (
            True,
            batch,
            60 * batch,
        )
    assert found["bounds"]["low"] < tables["b"].attrs["gap"] < found["bounds"]["high"]
    assert found["annotation"]["kind"] == "higher"
