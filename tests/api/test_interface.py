"""What programs were written against in each release is still there.

To store a release's list, run this file into `tests/stored/interface/COMMIT.txt`. Never edit one.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

import annoshift
from annoshift.cli import main
from annoshift.questions.diagnose.metrics import diagnosis_metrics, diagnosis_tags
from annoshift.synthetic import REFERENCE, Scenario, draw

ROOT = Path(__file__).parents[2]
UPGRADED = r"robustness|reread\(cases\) by keyword, 100"  # each has its step in CHANGELOG.md


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        main(arguments)
    return out.getvalue()


def paths(value, start):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        here = f"{start}.{key}" if isinstance(value, dict) else start
        yield here
        if isinstance(item, dict | list):
            yield from paths(item, here)


def attributes(value, start, depth=3):
    """Of a result, and of the records within it."""
    for name in dir(value):
        if not name.startswith("_") and name not in ("fitted", "origin", "evidence"):
            yield f"{start}.{name}"
            if depth and dataclasses.is_dataclass(inner := getattr(value, name)):
                yield from attributes(inner, f"{start}.{name}", depth - 1)


def python_names(folder):
    for name in annoshift.__all__:
        yield f"annoshift.{name}"
        if name != "InputError":
            for at, own in enumerate(inspect.signature(getattr(annoshift, name)).parameters.values()):
                place = f"at {at}" if own.kind == own.POSITIONAL_OR_KEYWORD and at < 8 else "by keyword"
                default = f", {own.default!r} by default" * (
                    name[0].islower() and own.default is not own.empty
                )
                yield f"annoshift.{name}({own.name}) {place}{default}"
    rng = np.random.default_rng(0)
    a, b, c = (draw(s, 600, rng) for s in (REFERENCE, Scenario(threshold=-1.5, nuisance_mean=0.5), REFERENCE))
    result = annoshift.diagnose(a, b, label="label")
    yield from attributes(result, "Diagnosis")
    yield from attributes(annoshift.diagnose([a, b, c], label="label"), "Comparisons")
    yield from attributes(annoshift.reread(result, folder / "sheet.csv", show="relevant"), "Worksheet")
    yield from attributes(annoshift.align(result, trust_model=True), "Aligned")
    yield from paths(result.to_dict(), "JSON")
    yield from (f"metric {name}" for name in diagnosis_metrics(result))
    yield from (f"tag {name}" for name in diagnosis_tags(result))


def interface(folder):
    yield from python_names(folder)
    for command in ("diagnose", "reread", "align", "raters", "drift", "demo", "schema"):
        flags = re.findall(r"^  (?:-h, )?(--[a-z-]+)( \S)?", printed(command, "--help"), re.MULTILINE)
        yield from (f"annoshift {command} {flag}{' VALUE' * bool(value)}" for flag, value in flags)
        yield from (f"annoshift {command} {flag}" for flag, value in flags if value.islower())  # has choices
    for name, shape in json.loads(printed("schema"))["$defs"].items():
        yield from (f"schema {name}.{key}" for key in shape.get("properties", ()))
    for name, entry in YAML(typ="safe").load(ROOT / "MLproject")["entry_points"].items():
        yield from (f"MLproject {name} -P {parameter}" for parameter in entry["parameters"])
    yield from paths(YAML(typ="safe").load(ROOT / "params.yaml"), "params.yaml")
    yield from paths(json.loads((ROOT / "results/metrics.json").read_text()), "metrics.json")


@pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/stored/interface").glob("*.txt")), ids=lambda p: p.stem
)
def test_nothing_of_a_release_is_gone(release, tmp_path):
    gone = set(release.read_text().splitlines()) - set(interface(tmp_path))
    assert sorted(line for line in gone if not re.search(UPGRADED, line)) == []


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as scratch:
        print(*sorted(set(interface(Path(scratch)))), sep="\n")
