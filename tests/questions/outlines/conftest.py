import json

import jsonschema
import pytest

from annoshift.report.json import schema


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def valid():
    """A result's JSON, once it has passed the schema."""
    validator = jsonschema.Draft202012Validator(json.loads(schema()))

    def check(result):
        validator.validate(data := result.to_dict())
        return data

    return check
