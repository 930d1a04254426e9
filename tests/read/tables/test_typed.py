"""Compressed and typed formats give what the plain table does."""

import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from annoshift import Domain, InputError
from annoshift.read import limits
from annoshift.read.tables.files import open_table
from annoshift.read.tables.typed import read_parquet_folder
from tests.helpers import load

SAVERS = {
    **{f"csv.{end}": lambda table, path: table.to_csv(path, index=False) for end in ("gz", "bz2", "xz")},
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda table, path: table.to_json(path, orient="records", lines=True),
    "json": lambda table, path: table.to_json(path, orient="records", indent=1),
    **{
        f"{orient}.json": lambda table, path, orient=orient: table.to_json(path, orient=orient, indent=1)
        for orient in ("columns", "index", "split")
    },
    "lists.json": lambda table, path: path.write_text(json.dumps(table.to_dict("list")), "utf-16"),
    "wrapped.json": lambda table, path: path.write_text(
        json.dumps({"n": 1, "rows": table.to_dict("records")})
    ),
    "cr.jsonl": lambda table, path: path.write_text(
        table.to_json(orient="records", lines=True), newline="\r"
    ),
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "xpt8": pyreadstat.write_xport,
    "parquet": lambda table, path: table.to_parquet(path),
}
SEVERITY = {0: "none", 1: "slight", 2: "fair", 3: "bad", 4: "worst"}


@pytest.mark.parametrize("ending", SAVERS)
def test_a_format(ending, a, b, same, tmp_path):
    a, b = (table.rename(columns={"größe": "height"}) for table in (a, b))
    SAVERS[ending](b, path := tmp_path / f"leiden.{ending}")
    found = load(a, path, label="grade")
    same(found, load(a, b, label="grade"))
    assert found.samples[1].name.startswith("leiden")


@pytest.mark.parametrize(
    "document", [{"a": 1, "b": {"c": 2}}, {"images": [{"id": 1}], "boxes": [{"id": 1}]}, [[1, 2], [3, 4]], []]
)
def test_json_that_is_no_table_isnt_called_damaged(document, tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(document, indent=1))
    with pytest.raises(InputError, match="is valid JSON, but not one table"):
        open_table(path)


@pytest.mark.parametrize(
    ("ending", "write"),
    [
        ("por", pyreadstat.write_por),
        ("xpt5", lambda *given: pyreadstat.write_xport(*given, file_format_version=5)),
    ],
)
def test_portable_files(ending, write, tmp_path):
    table = pd.DataFrame({"WIDTH": [1.5, -2.25], "SITE": ["Delft", "Leiden"]})
    write(table, path := tmp_path / f"a.{ending}")
    assert open_table(path).frame.to_dict("list") == table.to_dict("list")


def test_the_encoding_reaches_a_file_that_declares_none(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"site": ["Omsk", "Tver"]}), path := tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes().replace(b"Omsk", "Омск".encode("cp1251")))
    assert list(open_table(path, encoding="windows_1251").frame["site"]) == ["Омск", "Tver"]
    with pytest.raises(InputError, match="--encoding"):
        open_table(path)


SINCE_1960, SINCE_1582 = ((date(2024, 7, 1) - zero).days for zero in (date(1960, 1, 1), date(1582, 10, 14)))


@pytest.mark.parametrize(
    ("ending", "formats", "count"),
    [
        ("dta", "%td %tdnn/dd/CCYY %-tdMon_DD,_CCYY %d %dD_m_Y", SINCE_1960),
        ("dta", "%tc %tC %tcDDmonCCYY_HH:MM:SS %tcHH:MM", SINCE_1960 * 86_400_000 + 5000),
        ("dta", "%tw", 64 * 52 + 26),
        ("dta", "%tm %tmMon_CCYY", 64 * 12 + 6),
        ("dta", "%tq", 64 * 4 + 2),
        ("dta", "%th", 64 * 2 + 1),
        ("xpt", "DATE9. MONYY7. YYQ6. YYMMN6. WORDDATE. E8601DA. NLDATE. EURDFDD10. YEAR4.", SINCE_1960),
        ("xpt", "DTDATE9. DATETIME22.3 DTMONYY. E8601DZ. NLDATM.", SINCE_1960 * 86_400 + 5),
        ("sav", "MOYR8 QYR8 WKYR10 EDATE10 DATETIME20", SINCE_1582 * 86_400),
    ],
)
def test_dates_are_read_by_their_declared_format(ending, formats, count, tmp_path):
    declared = {f"d{k}": own for k, own in enumerate(formats.split())}
    write = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport, "sav": pyreadstat.write_sav}[ending]
    table = pd.DataFrame({name: [count, np.nan] for name in [*declared, "plain"]})
    write(table, path := tmp_path / f"a.{ending}", variable_format=declared)
    frame = open_table(path).frame
    assert frame.pop("plain")[0] == count and frame.iloc[1].isna().all()
    assert [own.date() for own in frame.iloc[0]] == [date(2024, 7, 1)] * len(declared)


@pytest.mark.parametrize(
    "cells", [['"Mass" in the lobe', "none"], ['"Mass', 'of 3"'], ["two\nlines", 'a\t"tab"']]
)
def test_a_quotation_mark_in_a_tsv_is_text_unless_it_quotes(cells, tmp_path):
    table = pd.DataFrame({"y": ["0", "1", "1", "0"], "text": [*cells, "plain", "plain"]})
    table.to_csv(path := tmp_path / "a.tsv", sep="\t", index=False)
    assert list(open_table(path).frame["text"]) == list(table["text"])
    if "\n" not in cells[0]:
        path.write_text("\n".join(map("\t".join, [table.columns, *table.to_numpy()])))
        assert list(open_table(path).frame["text"]) == list(table["text"])


def test_a_short_row_between_spaces_is_refused(tmp_path):
    (path := tmp_path / "a.txt").write_text("age width y\n" + "61 2.5 1\n" * 9 + "   3.5 0\n")
    with pytest.raises(InputError, match=r"Row 11 of .* has 2 of 3 cells"):
        open_table(path)


def test_partitions_keep_their_names(tmp_path):
    pd.DataFrame({"patient": ["007", "7"], "y": [0, 1]}).to_parquet(
        tmp_path / "all", partition_cols=["patient"]
    )
    assert read_parquet_folder(tmp_path / "all").frame.to_dict("list") == {
        "y": [0, 1],
        "patient": ["007", "7"],
    }


@pytest.mark.parametrize("ending", ["dta", "sav", "sas7bdat", "xpt"])
def test_a_damaged_file(ending, a, tmp_path):
    (path := tmp_path / f"b.{ending}").write_bytes(b"cut short")
    with pytest.raises(InputError, match=rf"b\.{ending} is a damaged"):
        load(a, path, label="grade")


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_arrow_and_polars(convert, a, b, same, clean):
    same(load(convert(a), convert(b), label="grade"), clean)
    same(load(*(Domain(convert(t.drop(columns="grade")), t["grade"]) for t in (a, b))), clean)


def test_a_folder_of_parquet_parts(a, b, same, clean, tmp_path):
    pd.concat([a.assign(site="A"), b.assign(site="B")]).to_parquet(
        tmp_path / "all", partition_cols=["site"], index=False
    )
    (tmp_path / "all/_SUCCESS").touch()
    same(load(tmp_path / "all", domain="site", label="grade"), clean)


def test_a_column_of_lists_is_an_embedding(a, b, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(150, 12))
    b = b.assign(vector=[None, *vectors[1:]])
    b.to_parquet(tmp_path / "b.parquet")
    tables = a.assign(vector=vectors.tolist()), tmp_path / "b.parquet"
    ours, theirs = (sample.X for sample in load(*tables, label="grade", features="vector").samples)
    np.testing.assert_array_equal(ours, vectors)
    np.testing.assert_array_equal(theirs, np.r_[np.full((1, 12), np.nan), vectors[1:]])
    assert load(*tables, label="grade", ignore="vector").samples[0].X.shape[1] == 5


def test_value_labels_and_declared_missing_values(a, tmp_path):
    coded = a.assign(grade=a["grade"].mask(a.index < 10, 9), age=a["age"].mask(a.index == 20, 999))
    labels = {"grade": SEVERITY | {9: "refused"}}
    paths = tmp_path / "a.sav", tmp_path / "undeclared.sav"
    pyreadstat.write_sav(
        coded, paths[0], variable_value_labels=labels, missing_ranges={"grade": [9], "age": [999]}
    )
    pyreadstat.write_sav(coded, paths[1], variable_value_labels=labels)
    found = load(paths[0], paths[0], label="grade")
    assert found.scale.levels == tuple(SEVERITY.values())
    assert found.samples[0].y.tolist() == a["grade"][10:].tolist()
    assert found.samples[0].X["age"].isna().sum() == 1
    with pytest.raises(InputError, match="--order"):
        load(paths[1], paths[1], label="grade")


def test_sites_that_code_yes_and_no_differently_agree(a, tmp_path):
    ill = a["grade"] >= 2
    for name, yes, no in (("a", 1, 0), ("b", 1, 2)):
        coded = a.assign(grade=np.where(ill, yes, no)).drop(columns="größe")
        coded.to_stata(
            tmp_path / f"{name}.dta", write_index=False, value_labels={"grade": {yes: "yes", no: "no"}}
        )
    found = load(tmp_path / "a.dta", tmp_path / "b.dta", label="grade")
    assert [sample.y.tolist() for sample in found.samples] == [ill.tolist()] * 2


@pytest.mark.parametrize(
    ("ending", "limit"),
    [("csv.gz", "MAX_BYTES"), ("jsonl", "MAX_ROWS"), ("sav", "MAX_ROWS"), ("parquet", "MAX_CELLS")],
)
def test_the_limits_hold_after_unpacking(ending, limit, tmp_path, monkeypatch):
    table = pd.DataFrame({"x": [0.0] * 3000, "y": [0, 1] * 1500})
    if ending == "parquet":
        table = table[:100].assign(x=[[0.0] * 30] * 100)
    SAVERS[ending](table, path := tmp_path / f"a.{ending}")
    monkeypatch.setattr(limits, limit, 2000)
    with pytest.raises(InputError, match="limit"):
        load(path, path, label="y")
