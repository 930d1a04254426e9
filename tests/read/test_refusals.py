"""Files that can't be read, and the limits. Each error names the file and the fix."""

import gzip
import io
import pickle

import numpy as np
import pandas as pd
import pytest

from annoshift import InputError
from annoshift.read import limits
from tests.helpers import load

BAD = {
    "empty": (b"", "is empty"),
    "blank": (b"\n \n\r\n", "is empty"),
    "header only": (b"age,grade\n", "no rows"),
    "open quote": (b'age,grade\n1,0\n"2,1\n3,0\n', "Row 3 .* quotation mark"),
    "extra cell": (b"age,grade\n1,0\n2,1\n3,0\n2,5,1\n4,1\n", "Row 5 .* 3 cells"),
    "label twice": (b"grade,age,grade\n1,2,0\n0,3,1\n", "two columns named 'grade'"),
    "cut gzip": (gzip.compress(b"age,grade\n1,0\n")[:-9], "damaged compressed"),
    "packed pickle": (gzip.compress(pickle.dumps(list(range(9)))), "never loaded"),
    "packed and long": (gzip.compress(b"age,grade\n" + b"\n" * 10_000_200), "limit of 10,000,000"),
    "pickle": (pickle.dumps(list(range(9))), "never loaded"),
    "json": (b'[{"age": 1, "grade": 0}, {"age"', "damaged JSON"),
    "web page": (b"<table><tr><td>grade</td></tr></table>", "a web page"),
    "image": (b"\x89PNG\r\n\x1a\n", "an image"),
    "noise": (np.random.default_rng(0).bytes(4000), "isn't a table"),
    "broken workbook": (b"PK\x03\x04 cut short", "save it again"),
    "broken parquet": (b"PAR1\x15\x04 cut short", "damaged"),
    "long cell": (b"age,grade\n1,0\n" + b"x" * 100_001 + b",1\n", "limit of 100,000 characters"),
    "longer cell": (b"age,grade\n1,0\n" + b"x" * 1_000_000 + b",1\n", "limit of 100,000 characters"),
    "wide": (b"c," * 20_000 + b"grade\n" + b"1," * 20_000 + b"0\n", "limit is 20,000"),
    "long": (b"age,grade\n" + b"\n" * 10_000_200, "limit of 10,000,000"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_named_with_its_cause(case, a, tmp_path):
    content, cause = BAD[case]
    (tmp_path / "export.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        load(a, tmp_path / "export.csv", label="grade")
    assert "export.csv" in str(error.value)


def test_a_folder_or_an_absent_file(a, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        load(a, tmp_path, label="grade")
    with pytest.raises(InputError, match=r"absent\.csv doesn't exist"):
        load(a, tmp_path / "absent.csv", label="grade")


def test_pickled_arrays_are_never_loaded(a, tmp_path):
    np.save(tmp_path / "b.npy", np.array([{"a": 1}], dtype=object))
    with pytest.raises(InputError, match="never loaded"):
        load(a, tmp_path / "b.npy", label="grade")


def test_labels_in_an_array_are_refused_with_the_fix(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 2)))
    np.save(tmp_path / "y.npy", np.arange(4))
    with pytest.raises(InputError, match=r"y\.npy is an array.*CSV"):
        load(tmp_path / "x.npy", tmp_path / "x.npy", label="y", labels=tmp_path / "y.npy")


def test_a_file_cut_off_in_a_row_is_pointed_out(a, b, tmp_path):
    (tmp_path / "b.csv").write_bytes(b.to_csv(index=False).encode()[:-20])
    assert any(
        "too few cells (first: row 151)" in text
        for text in load(a, tmp_path / "b.csv", label="grade").warnings
    )


def test_too_many_classes_or_domains():
    table = pd.DataFrame({"x": np.arange(2010) / 7, "y": np.arange(2010) % 2, "site": np.arange(2010) // 10})
    with pytest.raises(InputError, match=f"limit is {limits.MAX_DOMAINS}"):
        load(table, label="y", domain="site")
    with pytest.raises(InputError, match=f"201 different values.* is {limits.MAX_CLASSES}"):
        load(table, table, label="site", label_kind="classes")
    words = table.assign(y=[f"note {chr(97 + n % 26)}{n}x{n}" for n in range(2010)])
    with pytest.raises(InputError, match="2,010 different values"):
        load(words, words, label="y")


def test_too_many_cells_are_refused_before_any_row_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    (tmp_path / "a.csv").write_text('x,y\n"never closed,0\n' + "1,0\n" * 200)
    with pytest.raises(InputError, match="more cells than the limit of 100"):
        load(tmp_path / "a.csv", tmp_path / "a.csv", label="y")


@pytest.mark.parametrize(("save", "mark"), [("to_parquet", b'{"index_columns'), ("to_excel", b"sheet1.xml")])
def test_damage_inside_a_file(a, tmp_path, save, mark):
    getattr(a, save)(file := io.BytesIO())
    content = bytearray(file.getvalue())
    if save == "to_parquet":
        content = content.replace(b"ARROW:schema", b"ARROW:unused")
    at = content.index(mark) + len(mark)
    content[at : at + 8] = b"\xff" * 8
    (tmp_path / "b").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load(a, tmp_path / "b", label="grade")
