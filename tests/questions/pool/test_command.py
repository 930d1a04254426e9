"""`annoshift pool`: its outputs, and what it refuses."""

import html
import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.cli import main
from annoshift.questions.pool.records import RECIPES
from annoshift.report.json import schema


def test_every_output_of_one_run(site, capsys):
    for name, table in (("delft", site(100, 1)), ("leiden", site(300, 2, shift=1))):
        table = table.assign(patient=[f"secret-{name}-{row // 2}" for row in table.index])
        table.assign(label=table["label"].astype("Int64").mask(table.index == 1)).to_csv(
            f"{name}.csv", index=False
        )
    before, words = Path("leiden.csv").read_bytes(), ["pool", "delft.csv", "leiden.csv", "--label", "label"]
    outputs = ["--out", "both.csv", "--json", "pool.json", "--html", "pool.html", "--fail-on", "annotation"]
    assert main([*words, "--group", "patient", *outputs]) == 1
    said, page, found = (
        capsys.readouterr().out,
        Path("pool.html").read_text(),
        json.loads(Path("pool.json").read_text()),
    )
    jsonschema.validate(found, json.loads(schema()))
    assert tuple(found["recipes"]) == RECIPES and found["code"] in said
    assert "secret" not in said + page + str(found)

    exec(html.unescape(re.search(r"<pre>(\s*import .*?)</pre>", page, re.DOTALL)[1]), names := {})
    fresh = site(2000, 3)
    assert np.mean(names["predict"](fresh) - fresh["label"]) == pytest.approx(0, abs=0.07)
    table = pd.read_csv("both.csv")
    assert table["row"][:2].tolist() == [2, 4] and table["site"].value_counts().tolist() == [299, 99]
    assert table.groupby("patient")["fold"].nunique().max() == 1

    assert main([*words, "--out", "leiden.csv"]) == 2
    assert "never overwritten" in capsys.readouterr().err and Path("leiden.csv").read_bytes() == before


def test_each_recipe_is_a_run_of_its_own(site):
    result = annoshift.pool(site(100, 1), site(100, 2), label="label")
    children = {own.name: own for own in result._report().run().children}
    assert {name: own.metrics["difference_high"] for name, own in children.items()} == {
        name: own.difference.high for name, own in result.recipes.items()
    }
    assert [name for name, own in children.items() if own.tags["chosen"] == "true"] == [result.best]


@pytest.mark.parametrize("label", [0, 1])
def test_a_site_with_one_label_or_one_case_does_no_harm(site, label):
    sites = {"A": site(100, 1), "one": site(1, 2), "same": site(100, 3).assign(label=label)}
    result = annoshift.pool(sites, label="label", reference="A")
    assert result.best != "pooled" and result.recipes[result.best].difference.value < 0.01


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda a: a[:24], {}, "24 patients .* needs 25"),
        (lambda a: a.assign(label=(a.index < 4) * 1), {}, "4 patients with another label"),
        (lambda a: a.assign(x0=a["x0"] * 1e200), {}, "too large"),
        (lambda a: a, {"weights": "x0"}, "can't use --weights"),
        (lambda a: a, {"by": "x0"}, "can't use --by"),
        (lambda a: a, {"tolerance": 0.1}, "can't use --tolerance"),
        (lambda a: a, {"out": "pooled.txt"}, "End its name in"),
    ],
)
def test_refusals(site, change, options, message):
    with pytest.raises(annoshift.InputError, match=message):
        annoshift.pool(change(site(100, 1)), site(100, 2), label="label", **options)


def test_many_sites_need_a_target(site):
    with pytest.raises(annoshift.InputError, match="Give --reference one of 'A', 'B' and 'C'"):
        annoshift.pool([site(50, seed) for seed in range(3)], label="label")


def test_the_docs_real_example(shared, capsys):
    docs = Path(__file__).parents[3] / "docs"
    files = [
        str(shared / f"heart/processed.{name}.data")
        for name in ("cleveland", "hungarian", "switzerland", "va")
    ]
    columns = re.search(r"--columns (\S+)", (docs / "benchmarks/hospitals.md").read_text("utf-8"))[1]
    flags = ["--names=Cleveland,Hungary,Zürich,Long Beach", "--reference=Long Beach", f"--columns={columns}"]
    assert main(["pool", *files, *flags, "--label=num", "--cut=1", "--missing=chol=0"]) == 0
    said, quoted = (
        capsys.readouterr().out,
        re.search(r"```text\n(.*?)```", (docs / "pool.md").read_text("utf-8"), re.DOTALL)[1],
    )
    for passage in quoted.split("[...]"):
        assert " ".join(passage.split()) in " ".join(said.split())
