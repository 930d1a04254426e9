"""Compressed and typed formats give what the plain table does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from annoshift import Domain, InputError
from annoshift.read import limits
from tests.helpers import load

SAVERS = {
    **{f"csv.{end}": lambda table, path: table.to_csv(path, index=False) for end in ("gz", "bz2", "xz")},
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda table, path: table.to_json(path, orient="records", lines=True),
    "json": lambda table, path: table.to_json(path, orient="records", indent=1),
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "parquet": lambda table, path: table.to_parquet(path),
}
SEVERITY = {0: "none", 1: "slight", 2: "fair", 3: "bad", 4: "worst"}


@pytest.mark.parametrize("ending", SAVERS)
def test_a_format(ending, a, b, same, tmp_path):
    a, b = (table.rename(columns={"größe": "height"}) for table in (a, b))
    SAVERS[ending](b, path := tmp_path / f"leiden.{ending}")
    found = load(a, path, label="grade")
    same(found, load(a, b, label="grade"))
    assert found.samples[1].name == "leiden"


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
