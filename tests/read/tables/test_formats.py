"""However a table was saved, it reads as the table itself does."""

import csv

import numpy as np
import pandas as pd
import pytest

from annoshift import InputError
from tests.helpers import load

HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"


def text(edit=lambda lines: lines, encoding="utf-8", end="\n", **options):
    def save(table, path):
        lines = table.to_csv(**{"index": False, "lineterminator": "\n", **options}).splitlines()
        path.write_bytes(end.join([*edit(lines), ""]).encode(encoding))

    return save


def excel(change=lambda table: table, **options):
    def save(table, path):
        with path.open("wb") as file:
            change(table).to_excel(file, index=False, engine="openpyxl", **options)

    return save


def with_cover_sheet(table, path):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["Exported in May"]}).to_excel(book, sheet_name="About", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Export of the registry"


def commas_in_every_other_column(table):
    table = table.copy()
    for name in table.select_dtypes(float).columns[::2]:
        table[name] = table[name].map(lambda value: str(value).replace(".", ","), na_action="ignore")
    return table


def blank_rows(lines):
    return ["", lines[0], "", *lines[1:9], "," * lines[0].count(","), *lines[9:], "", "  "]


WAYS = {
    "commas": text(),
    "tabs": text(sep="\t"),
    "semicolons": text(sep=";"),
    "bars": text(sep="|"),
    "spaces": text(sep=" ", na_rep="NA"),
    "padded": text(lambda lines: [line.replace(",", " , ") for line in lines]),
    "decimal comma": text(sep=";", decimal=","),
    "decimal comma, tabs": text(sep="\t", decimal=","),
    "decimal comma, quoted": text(decimal=","),
    "both marks": lambda table, path: text(sep=";")(commas_in_every_other_column(table), path),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "declared separator": text(lambda lines: ["sep=;", *lines], sep=";"),
    "trailing separator": text(lambda lines: [f"{line}," for line in lines]),
    "byte-order mark": text(encoding="utf-8-sig"),
    "utf-16": text(encoding="utf-16", sep="\t", end="\r\n"),
    "utf-16, no mark": text(encoding="utf-16-le"),
    "cp1252": text(encoding="cp1252", sep=";", decimal=",", end="\r\n"),
    "padded with zero bytes": text(lambda lines: [lines[0], *(f"{line}\0" for line in lines[1:])]),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "title": text(lambda lines: ["Registry export, May 2024", "Rows: 150", "", *lines]),
    "padded title": text(lambda lines: ["Export" + ";" * lines[0].count(";"), *lines], sep=";"),
    "comments": text(lambda lines: ["# made by export.R", "# version, 2", *lines]),
    "footnote": text(lambda lines: [*lines, "", "Source: the registry"]),
    "blank rows": text(blank_rows),
    "header repeated": text(lambda lines: [*lines[:50], lines[0], *lines[50:]]),
    "question marks": text(na_rep="?"),
    "NA": text(na_rep="NA"),
    "#N/A": text(na_rep="#N/A"),
    "dashes": text(na_rep="-"),
    "pandas index": text(index=True),
    "R row names": text(lambda lines: [lines[0][1:], *lines[1:]], index=True, sep="\t"),
    "capitals": text(lambda lines: [lines[0].title(), *lines[1:]]),
    "columns reversed": lambda table, path: text()(table.iloc[:, ::-1], path),
    "excel": excel(),
    "excel, numbers as text": excel(lambda table: table.map(str, na_action="ignore")),
    "excel, both marks": excel(commas_in_every_other_column),
    "excel, cover sheet": with_cover_sheet,
    "parquet": lambda table, path: table.to_parquet(path),
    "parquet, nullable": lambda table, path: table.convert_dtypes().to_parquet(path),
    "parquet, text": lambda table, path: table.map(str, na_action="ignore").to_parquet(path),
}
HEADERLESS = {
    "commas": text(header=False, na_rep="?"),
    "decimal comma": text(header=False, sep=";", decimal=",", end="\r\n"),
    "title": text(lambda lines: ["Registry export", "", *lines], header=False),
    "excel": excel(header=False),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_saved_table_reads_as_itself(way, a, b, clean, same, tmp_path):
    WAYS[way](b, tmp_path / "b")
    same(load(a, tmp_path / "b", label="grade"), clean)


@pytest.mark.parametrize("way", HEADERLESS)
def test_columns_stand_in_for_a_header(way, a, b, clean, same, tmp_path):
    HEADERLESS[way](b, tmp_path / "b")
    same(load(a, tmp_path / "b", label="grade", columns=list(b)), clean)
    with pytest.raises(InputError, match=r"no header.*--columns"):
        load(a, tmp_path / "b", label="grade")


def test_without_a_header_columns_count_from_one(a, b, tmp_path):
    for name, table in (("a", a), ("b", b)):
        table.to_csv(tmp_path / name, header=False, index=False)
    found = load(tmp_path / "a", tmp_path / "b", label=6).samples[1]
    assert found.y.tolist() == b["grade"].tolist()
    assert found.X["1"].tolist() == b["age"].tolist()


@pytest.mark.parametrize("sample", ["wine", "heart"])
def test_the_real_samples_read_alike_in_every_way(sample, shared, same, tmp_path):
    if sample == "wine":
        table, label = pd.read_csv(shared / "wine/winequality-white.csv", sep=";")[:300], "quality"
        table = table.rename(columns=str.lower)
    else:
        file = shared / "heart/processed.va.data"
        table, label = pd.read_csv(file, names=HEART.split(","), na_values="?"), "num"
    expected = load(table, table, label=label)
    for ways, columns in ((WAYS, None), (HEADERLESS, list(table))):
        for save in ways.values():
            save(table, tmp_path / "b")
            same(load(table, tmp_path / "b", label=label, columns=columns), expected)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1 234,5", "0,25", "7"], [1234.5, 0.25, 7]),
        (["−1.5", "+2", "1e3"], [-1.5, 2, 1000]),
        (["(1.5)", "2.5-", "3"], [-1.5, -2.5, 3]),
        (["1.5 mm", "2 mm", "3.25 mm"], [1.5, 2, 3.25]),
        (["12%", "7.5%", "NA"], [12, 7.5, np.nan]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    table = pd.DataFrame({"x": cells, "y": [0, 1, 0]})
    np.testing.assert_array_equal(load(table, table, label="y").samples[0].X["x"], numbers)


def test_a_comma_that_could_mean_either_is_asked_about():
    table = pd.DataFrame({"x": ["1,234", "5,678", "2,500"], "y": [0, 1, 0]})
    with pytest.raises(InputError, match=r"'x' has '1,234'.*--decimal"):
        load(table, table, label="y")
    for mark, first in (("comma", 1.234), ("point", 1234)):
        assert load(table, table, label="y", decimal=mark).samples[0].X["x"][0] == first


def test_a_word_among_numbers_is_missing_and_pointed_out(a, b, tmp_path):
    b.astype({"age": object}).replace({"age": {b["age"][0]: "about 50"}}).to_csv(
        tmp_path / "b.csv", index=False
    )
    found = load(a, tmp_path / "b.csv", label="grade")
    assert np.isnan(found.samples[1].X["age"][0])
    assert any("'age'" in text and "row 2" in text for text in found.warnings)


def test_two_sheets_of_one_workbook(a, b, clean, same, tmp_path):
    file = tmp_path / "both.xlsx"
    with pd.ExcelWriter(file) as book:
        a.to_excel(book, sheet_name="Delft", index=False)
        b.to_excel(book, sheet_name="Leiden", index=False)
    with pytest.raises(InputError, match=r"'Delft' and 'Leiden'.*--sheet"):
        load(file, file, label="grade")
    found = load(file, file, label="grade", sheet="Delft", sheet_b="Leiden")
    same(found, clean)
    assert [sample.name for sample in found.samples] == ["Delft", "Leiden"]


def test_embeddings_take_their_labels_from_a_table(a, b, tmp_path):
    arrays = np.random.default_rng(0).normal(size=(2, len(a), 12)).astype("float32")
    for name, array, table in zip("ab", arrays, (a, b), strict=True):
        np.save(tmp_path / f"{name}.npy", array)
        table.to_csv(tmp_path / ("a.csv" if name == "a" else "other.csv"), index=False)
    files = tmp_path / "a.npy", tmp_path / "b.npy"
    with pytest.raises(InputError, match="--labels-b"):
        load(*files, label="grade")
    found = load(*files, label="grade", labels_b=tmp_path / "other.csv").samples[1]
    np.testing.assert_array_equal(found.X, arrays[1])
    assert found.y.tolist() == b["grade"].tolist()
    b[:-1].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=r"150 rows.* 149"):
        load(*files, label="grade", labels_b=tmp_path / "other.csv")
