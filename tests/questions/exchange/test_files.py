"""The summary as a stored format: its schema, its samples, and files that are damaged or made up."""

import copy
import json
import math
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from pytest import approx

from annoshift import InputError, combine, summarise
from annoshift.questions.exchange import files

ROOT = Path(__file__).parents[3]
STORED = ROOT / "tests" / "stored" / "summary"
ODD = [None, True, -1, 0, 1, 3, 0.5, 1e-30, -1e30, 1e30, 10**7, 1e400, math.nan, "", "<b>\x1b", [], [[]], {}]


def test_the_published_schema_is_todays():
    published = (ROOT / "docs" / "summary.schema.json").read_text()
    assert json.loads(published) == json.loads(files.schema()), "Write files.schema() to that file."
    for path in STORED.glob("format-*.json"):
        jsonschema.validate(json.loads(path.read_text()), json.loads(published))


@pytest.mark.parametrize("kind", ["binary", "grades", "continuous", "classes"])
def test_stored_summaries_give_their_stored_result(site, options, kind):
    a, b = (STORED / f"format-1-{kind}-{side}.json" for side in "ab")
    wanted, result = json.loads((STORED / "results.json").read_text())[kind], combine(a, b)
    assert (result.verdict, result.measured) == (wanted["verdict"], wanted["measured"])
    assert result.bounds == approx(wanted["bounds"], abs=0.005)
    assert combine(a, summarise(site(5, kind, inputs=3), against=a, **options(kind))).bounds is not None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:500], "isn't whole JSON"),
        (lambda text: "[" * 100_000, "isn't whole JSON"),
        (lambda text: text + " " * files.MOST_BYTES, "limit"),
        (lambda text: '{"schema": 1}', "isn't a summary"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*Upgrade"),
        (lambda text: text.replace('"patients": 600', '"patients": 599'), "doesn't match its check"),
        (lambda text: text.replace('"site"', '"path": "/etc/passwd", "site"'), "not permitted, at path"),
    ],
)
def test_a_damaged_or_newer_file_stops_with_its_name(tmp_path, change, cause):
    (path := tmp_path / "sent.json").write_text(change((STORED / "format-1-binary-b.json").read_text()))
    with pytest.raises(InputError, match=f"sent.json.*{cause}"):
        combine(STORED / "format-1-binary-a.json", path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    stored = STORED / "format-1-grades-a.json"
    text = json.dumps(json.loads(stored.read_text()), indent=4, sort_keys=True)
    (tmp_path / "a.json").write_text(text, encoding, newline="\r\n")
    assert files.read(tmp_path / "a.json") == files.read(stored)


def places(value, path=()):
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    return [found for key, item in items for found in [(*path, key), *places(item, (*path, key))]]


def mutated(stored, rng):
    stored = copy.deepcopy(stored)
    *path, key = (every := places(stored))[rng.integers(len(every))]
    parent = stored
    for step in path:
        parent = parent[step]
    if (how := rng.random()) < 0.1:
        del parent[key]
    elif how < 0.5 and type(parent[key]) is float:
        parent[key] *= float(rng.choice([-1, 1e-9, 0.1, 10, 1e9]))
    else:
        parent[key] = ODD[rng.integers(len(ODD))]
    return stored


@pytest.mark.parametrize("kind", ["binary", "grades", "continuous", "classes"])
def test_any_edit_gives_an_error_or_a_sound_result(site, options, resealed, kind, runs=40):
    """Even where its author has made the check fit, and the other site has answered it."""
    rng, table, results = np.random.default_rng(1), site(5, kind, 90, inputs=3), 0
    pair = [json.loads((STORED / f"format-1-{kind}-{side}.json").read_text()) for side in "ab"]
    for run in range(runs):
        given = list(pair)
        given[run % 2] = edited = mutated(pair[run % 2], rng)
        try:
            given[run % 2] = resealed(edited)
        except ValueError:  # what pydantic refuses, the reader must too
            with pytest.raises(InputError):
                combine(given)
            continue
        try:
            if given[0]["model"] != pair[0]["model"]:
                given[1] = summarise(table, against=given[0], **options(kind))
            result = combine(given)
        except InputError:
            continue
        results += 1
        assert result.bounds is None or result.bounds.low <= result.bounds.high
        assert "nan" not in str(result).split() and result.to_dict()["verdict"] == result.verdict
    assert results >= 4


def test_only_the_same_summary_is_replaced(site, command, tmp_path):
    for k in (1, 2):
        site(k).to_csv(f"{k}.csv", index=False)
    (tmp_path / "notes.json").write_text("{}")
    assert [command("summarise 1.csv --label y --out a.json").code for _ in range(2)] == [0, 0]
    before = (tmp_path / "a.json").read_text()
    for line in ("2.csv --out a.json", "2.csv --against a.json --out a.json", "1.csv --out notes.json"):
        ran = command(f"summarise --label y {line}")
        assert ran.code == 2 and "never overwritten" in ran.err
    assert ((tmp_path / "a.json").read_text(), (tmp_path / "notes.json").read_text()) == (before, "{}")


def test_twenty_inputs_of_many_categories_fit_in_200_kb(site, options, rng):
    wards = {f"ward{k}": rng.choice([f"category {n}" for n in range(30)], 2000) for k in range(16)}
    table = site(1, "grades", 2000).assign(**wards)
    assert 20_000 < len(files.text_of(summarise(table, **options("grades"))._summary)) < 200_000
