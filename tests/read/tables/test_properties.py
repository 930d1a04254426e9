"""What holds for any table."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annoshift.util.errors import InputError
from tests.helpers import load

QUICK = {"deadline": None, "derandomize": True, "suppress_health_check": list(HealthCheck)}
WORDS = ["left", "Zürich", "a, b", "x;y", 'say "no"', "two\nlines", "東京", "p|q"]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    rows = draw(st.integers(25, 60))
    columns = {
        "grade": rng.permutation(np.arange(rows) % draw(st.integers(2, 4))),
        "size": rng.normal(size=rows).round(4),
    }
    for name in draw(st.sets(st.sampled_from(["age", "größe", "width (mm)", "town", "T2"]))):
        scale, digits = 10.0 ** draw(st.integers(-2, 6)), draw(st.integers(0, 5))
        words = draw(st.lists(st.sampled_from(WORDS), max_size=3, unique=True))
        values = pd.Series(
            rng.choice(words, rows) if words else (scale * rng.normal(size=rows)).round(digits)
        )
        columns[name] = values.mask(rng.random(rows) < draw(st.sampled_from([0, 0.2])))
    return pd.DataFrame(columns)[draw(st.permutations(list(columns)))]


TEXT = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "na_rep": st.sampled_from(["", "NA", "?", "#N/A"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "index": st.booleans(),
    }
)


def saved(table, form):
    file = io.BytesIO()
    if isinstance(form, dict):
        table.to_csv(file, **form)
    else:
        getattr(table, f"to_{form}")(file, index=False)
    return file.getvalue()


@settings(max_examples=40, **QUICK)
@given(table=tables(), form=st.sampled_from(["parquet", "excel"]) | TEXT)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, same, table, form):
    (tmp_path / "b").write_bytes(saved(table, form))
    same(load(table, tmp_path / "b", label="grade"), load(table, table, label="grade"))


@pytest.fixture
def files(a):
    np.save(array := io.BytesIO(), a[["density", "größe"]].to_numpy())
    forms = [saved(a[:30], form) for form in ("parquet", "excel", {}, {"sep": ";", "encoding": "utf-16"})]
    return [*forms, array.getvalue(), b""]


@settings(max_examples=200, **QUICK)
@given(
    which=st.integers(0, 5),
    changes=st.lists(st.tuples(st.integers(0, 10_000), st.binary(max_size=6), st.booleans()), max_size=3),
    end=st.none() | st.none() | st.integers(0, 300),
)
def test_any_bytes_give_a_table_or_our_error(tmp_path, a, files, which, changes, end):
    content = bytearray(files[which])
    for at, new, inserted in changes:
        at %= len(content) + 1
        content[at : at + (0 if inserted else len(new))] = new
    a[["grade"]].to_csv(tmp_path / "b.csv")
    (path := tmp_path / ("b.npy" if which == 4 else "b")).write_bytes(content[:end])
    try:
        dataset = load(path, path, label="grade")
    except InputError as error:
        assert str(error)
    else:
        assert all(np.isfinite(s.y).all() and len(s.X) == len(s.y) for s in dataset.samples)
