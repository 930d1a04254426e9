"""What users have stored keeps working. Never edit these samples: add one for a new format."""

import json
from pathlib import Path

import jsonschema
import pytest

from annoshift.report.json import schema

STORED = Path(__file__).parents[1] / "stored"
SHEETS = STORED / "worksheet"


def keys(value, path=()):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in {(*path, key), *keys(item, (*path, key))}}
    return {found for item in value for found in keys(item, path)} if isinstance(value, list) else set()


@pytest.mark.parametrize("sample", sorted((STORED / "json").iterdir()), ids=lambda path: path.name)
def test_a_stored_result_fits_todays_schema(sample):
    jsonschema.validate(json.loads(sample.read_text()), json.loads(schema()))


def test_a_run_of_the_first_release_keeps_its_keys_and_its_verdict(diagnosed):
    stored = json.loads((STORED / "json/0.1.0-corrected.json").read_text())
    found = diagnosed(SHEETS / "delft.csv", SHEETS / "leiden.csv", "--label", "label", "--id", "case")
    assert keys(stored) <= keys(found)
    assert (found["verdict"], found["labels"]["b"]) == (
        stored["verdict"],
        pytest.approx(stored["labels"]["b"]),
    )


@pytest.mark.parametrize(
    ("sheets", "cases"), [(["format-1.csv"], 30), (["format-1.csv", "format-1-second.xlsx"], 50)]
)
def test_stored_worksheets_are_read_with_their_records(diagnosed, sheets, cases):
    flags = ["--label", "label", "--id", "case", *(f"--reread={SHEETS / name}" for name in sheets)]
    found = diagnosed(SHEETS / "delft.csv", SHEETS / "leiden.csv", *flags)
    assert (found["reread"]["cases"], found["reread"]["weighted"], found["warnings"]) == (cases, True, [])
    if cases == 30:
        first = json.loads((STORED / "json/reread-and-standard.json").read_text())["reread"]
        assert found["reread"]["gap"] == pytest.approx(first["gap"])


def test_a_stored_worksheet_with_controls_gives_its_stored_gap(diagnosed):
    stored = json.loads((STORED / "json/reread-with-controls.json").read_text())["reread"]
    flags = ["--label", "label", "--id", "case", f"--reread={SHEETS / 'format-2.csv'}"]
    found = diagnosed(SHEETS / "delft.csv", SHEETS / "leiden.csv", *flags)["reread"]
    assert (found["cases"], found["controls"], found["against"]) == (30, 30, "a")
    assert found["gap"] == pytest.approx(stored["gap"])


def test_a_stored_worksheet_of_b_alone_says_nothing_of_a_unless_the_reader_is_vouched_for(diagnosed):
    words = [SHEETS / "delft.csv", SHEETS / "leiden.csv", "--label=label", "--id=case"]
    alone, vouched = (
        diagnosed(*words, f"--reread={SHEETS / 'format-1.csv'}", *more) for more in ([], ["--same-reader"])
    )
    assert (alone["reread"]["against"], alone["bounds"]) == ("reader", diagnosed(*words)["bounds"])
    assert (vouched["reread"]["against"], vouched["reread"]["gap"]) == ("a", alone["reread"]["gap"])
