import copy
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from annoshift import combine, summarise
from annoshift.cli import main
from annoshift.questions.exchange import files
from annoshift.questions.exchange.records import SiteSummary

CUTS = {"binary": [0.3], "grades": [-0.8, 0.0, 0.8]}


def labelled(seen, kind):
    if kind == "classes":
        return np.array(["cyst", "mass", "scar"])[seen.argmax(axis=1)]
    return seen[:, 0].round(3) if kind == "continuous" else np.searchsorted(CUTS[kind], seen[:, 0])


def make_site(seed, kind="binary", rows=600, *, mix=0.0, lift=0.0, inputs=4, per_patient=1, reader=0.5):
    """A synthetic site. `attrs` has its gap, and what a reader who sees a little more would say."""
    rng, width = np.random.default_rng(seed), 3 if kind == "classes" else 1
    patient, first = np.arange(rows) // per_patient, np.eye(width)[0]
    shared = 0.9 * (per_patient > 1)
    severity = shared * rng.normal(size=(rows, width))[patient] + mix * first
    severity += np.sqrt(1 - shared**2) * rng.normal(size=(rows, width))
    x = rng.normal(severity[:, np.arange(inputs) % width], np.sqrt(inputs / width) / 2)
    seen = rng.normal(severity, 0.3)
    y, by_a = labelled(seen + lift * first, kind), labelled(seen, kind)
    table = pd.DataFrame(x.round(3)).add_prefix("x").assign(y=y, patient=patient + 10**6 * seed)
    table["case"] = [f"c{seed}-{row}" for row in range(rows)]
    change = (y == "cyst") * 1.0 - (by_a == "cyst") if kind == "classes" else y - by_a
    table.attrs = {"gap": change.mean(), "read": list(labelled(rng.normal(severity + 0.2, reader), kind))}
    return table


@pytest.fixture(scope="session")
def site():
    return make_site


@pytest.fixture(scope="session")
def options():
    return lambda kind="binary": {"label": "y", "group": "patient", "id": "case", "label_kind": kind}


@pytest.fixture(scope="session")
def exchange():
    """The diagnosis of two tables, by their summaries."""

    def combined(a, b, **options):
        first = summarise(a, **options)
        return combine(first, summarise(b, against=first, **options))

    return combined


@pytest.fixture(scope="session")
def resealed():
    """An edited summary, with the check that its author could give it."""

    def seal(stored):
        stored = copy.deepcopy(stored)
        stored["check"] = SiteSummary.model_validate_json(json.dumps(stored)).digest(without="check")
        return json.loads(files.text_of(files.parse(json.dumps(stored), "edited")))

    return seal


@dataclass
class Ran:
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """A command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: Ran(main(line.split()), *capsys.readouterr())
