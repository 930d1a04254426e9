import json
from dataclasses import dataclass

import numpy as np
import pytest

from annoshift.cli import main
from annoshift.synthetic import REFERENCE, Scenario, draw


@dataclass
class Ran:
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        code = main([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return command


@pytest.fixture
def diagnosed(run):
    """The JSON for tables, which are saved as CSV, or for files."""

    def result(*arguments):
        words = list(arguments)
        for at, table in enumerate(words):
            if hasattr(table, "to_csv"):
                words[at] = f"{'ab'[at]}.csv"
                table.to_csv(words[at], index=False)
        ran = run("diagnose", *words, "--json", "-")
        assert ran.code == 0, ran.err
        return json.loads(ran.out)

    return result


@pytest.fixture
def pair(tmp_path):
    """Two files, of which the second calls more cases positive."""
    rng = np.random.default_rng(0)
    draw(REFERENCE, 600, rng).to_csv(tmp_path / "delft.csv", index=False)
    draw(Scenario(threshold=-0.7), 600, rng).to_csv(tmp_path / "leiden.csv", index=False)
    return "diagnose", "delft.csv", "leiden.csv", "--label", "label"
