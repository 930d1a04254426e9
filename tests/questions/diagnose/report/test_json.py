import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

import jsonschema
import numpy as np
import pytest

from annoshift.core.verdicts import Reason, Verdict
from annoshift.report.json import schema
from annoshift.synthetic import THESIS_SCENARIOS, true_gap

SCHEMA = json.loads(schema())


def closed(node):
    """The schema lets later releases add keys. This one must describe all of its own."""
    if not isinstance(node, dict):
        return node
    extra = {"additionalProperties": False} if "required" in node else {}
    return {key: closed(value) for key, value in node.items()} | extra


def test_a_result_is_strict_json_that_the_schema_describes(any_result):
    found = any_result.to_dict()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    jsonschema.Draft202012Validator(closed(SCHEMA)).validate(found)


def test_the_schema_is_sound_and_knows_every_verdict(result_of):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    keys = SCHEMA["$defs"]["diagnosis"]["properties"]
    assert set(keys["verdict"]["enum"]) == set(get_args(Verdict))
    assert set(keys["reason"]["enum"]) == {None, *get_args(Reason)}
    wrong = result_of("annotation").to_dict()
    wrong["annotation"]["status"] = "not_identifiable"
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(wrong)


def test_values_against_theory(result_of):
    found = result_of("annotation").to_dict()
    gap, annotation = true_gap(THESIS_SCENARIOS["annotation"]), found["annotation"]
    assert found["domains"]["b"] == {"name": "Leiden", "rows": 1500, "groups": 1500}
    assert [annotation[key] for key in ("status", "kind", "unit", "basis")] == [
        "detected",
        "higher",
        "rate",
        "model",
    ]
    assert annotation["low"] < gap < annotation["high"]
    assert found["labels"]["b"] == pytest.approx({"0": 0.5 - gap, "1": 0.5 + gap}, abs=0.03)
    assert found["inputs"]["accuracy"] == pytest.approx(0.5, abs=0.03)
    assert found["transfer"]["a_to_b"]["net_direction"] == pytest.approx(-gap, abs=0.04)
    assert found["transfer"]["b_to_a"]["net_direction"] == pytest.approx(gap, abs=0.06)
    assert found["harmonised"] is None


def test_a_correction_nests_the_repeated_diagnosis(result_of):
    found = result_of("nuisance").to_dict()
    assert found["harmonised"]["inputs"]["unexplained"] is False
    assert found["allowance"]["tau"] > 1  # the dropped column still stands for whatever else differs
    assert found["harmonised"]["correction"] == {"dropped": ["nuisance"], "blanked": []}
    assert found["annotation"] == found["harmonised"]["annotation"]


def test_parts_name_the_boundary(result_of):
    parts = result_of("one_boundary").to_dict()["annotation"]["parts"]
    assert {part["name"]: part["kind"] for part in parts} == {"0|1": None, "1|2": "higher", "2|3": None}


def test_settings_of_any_type_become_json(result_of):
    settings = {
        "cut": np.int64(2),
        "labels": Path("a.csv"),
        "ignore": {"y", "x"},
        "missing": {"chol": [np.nan]},
    }
    found = replace(result_of("no_shift"), settings=settings).to_dict()["settings"]
    assert found == {"cut": 2, "labels": "a.csv", "ignore": ["x", "y"], "missing": {"chol": [None]}}
