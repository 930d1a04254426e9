"""Summaries give the verdicts and about the bounds that rows do."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from annoshift import Comparisons, Domain, combine, diagnose, summarise
from annoshift.report.json import schema

KINDS = ("binary", "grades", "continuous", "classes")


def leading(result):
    return result.evidence.gap if result.scale.ordered else result.evidence.parts[0].gap


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("how", "verdict"), [({"lift": 0.8}, "annotation"), ({"mix": 0.6}, "prevalence")])
def test_each_kind_of_label_gets_the_verdict_and_the_bounds_of_rows(
    site, options, exchange, kind, how, verdict
):
    a, b = site(1, kind, 1200, inputs=3), site(2, kind, 1200, inputs=3, **how)
    result, by_rows = exchange(a, b, **options(kind)), diagnose(a, b, **options(kind))
    gap, wanted = leading(result), leading(by_rows)
    assert (result.verdict, result.annotation.kind) == (verdict, by_rows.annotation.kind)
    assert gap.low <= b.attrs["gap"] <= gap.high
    assert (gap.low, gap.high) == approx((wanted.low, wanted.high), abs=0.3 * (wanted.high - wanted.low))
    assert (result.b.rows, result.scale.levels) == (1200, by_rows.scale.levels)


def test_sites_that_grade_alike_seldom_get_a_claim(site, options, exchange):
    results = [exchange(site(k, rows=200), site(100 + k, rows=200), **options()) for k in range(1, 13)]
    assert sum(one.annotation.status == "detected" or "acquisition" in one.verdict for one in results) <= 1


def test_a_patients_rows_count_together(site, options, exchange):
    a, b = site(1, per_patient=4, rows=1200), site(2, per_patient=4, rows=1200)
    result, by_rows = exchange(a, b, **options()), diagnose(a, b, **options())
    found, wanted = (np.ptp([*vars(one.evidence.labels.difference).values()]) for one in (result, by_rows))
    assert found == approx(wanted, rel=0.05) and found > 1.3 * 2 * 1.96 * np.sqrt(2 * 0.24 / 1200)
    assert result.b.groups == 300


def test_noisier_swapped_and_inverted_labels_are_told(site, options, exchange, rng):
    a, b = site(1, rows=1500), site(2, rows=1500)
    mixed = b.assign(y=np.where(rng.random(1500) < 0.5, rng.permutation(b["y"]), b["y"]))
    assert exchange(a, mixed, **options()).annotation.kind == "noisier"
    assert exchange(a, b.assign(y=1 - b["y"]), **options()).evidence.severity.inverted
    a, b = site(1, "classes", 1500, inputs=3), site(2, "classes", 1500, inputs=3)
    swapped = exchange(a, b.replace({"y": {"cyst": "mass", "mass": "cyst"}}), **options("classes"))
    assert set(swapped.annotation.exchanged) == {("cyst", "mass"), ("mass", "cyst")}


@pytest.mark.parametrize("change", [lambda x: x + 1, lambda x: x * 2, lambda x: x.mask(x > 0), np.sign])
def test_an_input_that_differs_is_named_and_allowed_for(site, options, exchange, rng, change):
    a, b = (site(k, rows=1000).assign(dose=rng.normal(size=1000)) for k in (1, 2))
    plain, result = exchange(a, b, **options()), exchange(a, b.assign(dose=change(b["dose"])), **options())
    assert (plain.verdict, result.verdict) == ("no_shift", "acquisition")
    assert [column.name for column in result.columns if column.unexplained] == ["dose"]
    assert np.ptp(result.bounds) > 1.5 * np.ptp(plain.bounds)


def test_declared_case_mix_is_no_acquisition_shift(site, options, rng):
    a, b = (site(k, rows=1000).assign(age=rng.normal(50 + 8 * k, 10, 1000)) for k in (1, 2))
    both = [first := summarise(a, **options()), summarise(b, against=first, **options())]
    assert combine(both).evidence.inputs.unexplained
    assert not combine(both, case_mix="age").evidence.inputs.unexplained


def test_a_column_that_varies_only_at_the_second_site_counts_but_isnt_named(site, options, exchange, rng):
    a, b = site(1).assign(ward="secretward"), site(2).assign(ward=rng.choice(["east", "west"], 600))
    assert exchange(a, b, **options()).evidence.allowance.tau > 0.2
    assert exchange(a, b.assign(ward="east"), **options()).evidence.allowance.tau == 0
    assert "secretward" not in json.dumps(summarise(a, **options()).to_dict())


def test_an_embedding_from_another_scanner_gets_no_claim(site, exchange, rng):
    a, b = (site(k, inputs=80, rows=400, lift=lift) for k, lift in ((1, 0), (2, 0.9)))
    x_a, x_b = (own.filter(like="x").to_numpy() for own in (a, b))
    assert exchange(Domain(x_a, a["y"]), Domain(x_b, b["y"])).verdict == "annotation"
    result = exchange(Domain(x_a, a["y"]), Domain(x_b + rng.normal(0, 2, 80), b["y"]))
    assert (result.verdict, result.annotation.status) == ("acquisition", "not_identifiable")
    assert result.bounds.low <= 0 < b.attrs["gap"] < result.bounds.high


def test_inputs_that_small_sites_have_no_room_for_are_warned_of(site, options, exchange):
    result = exchange(site(1, rows=90, inputs=40), site(2, rows=60, inputs=40), **options())
    assert "no room for 20 inputs" in result.warnings[0]


def test_a_users_score_will_do_without_inputs(site, exchange):
    a, b = (Domain(None, t["y"], scores=1 / (1 + np.exp(-t["x0"]))) for t in (site(1), site(2, lift=0.9)))
    result = exchange(a, b)
    assert (result.verdict, result.evidence.inputs) == ("annotation", None)


def test_texts_are_compared_with_no_vocabulary(site, rng):
    def notes(table):
        words = np.array(["clear", "faint", "patchy", "dense", "opaque"])
        said = words[np.searchsorted([-1.2, -0.4, 0.4, 1.2], table.filter(like="x"))]
        return table[["y"]].assign(report=[f"{' '.join(row)} filler{rng.integers(900)}" for row in said])

    a = summarise(notes(site(1)), label="y", text="report")
    b = summarise(notes(site(2, lift=0.9)), label="y", text="report", against=a)
    assert combine(a, b).annotation.kind == "higher"
    assert not any(word in json.dumps([a.to_dict(), b.to_dict()]) for word in ("patchy", "filler", "report"))


def test_labels_left_blank_for_a_reason_are_allowed_for(site, options, exchange):
    a, b = site(1, rows=1500), site(2, rows=1500)
    doubtful = (b["y"] == 1) & (b.filter(like="x").mean(axis=1) < 0.9)
    result = exchange(a, b.assign(y=b["y"].mask(doubtful)), **options())
    assert result.evidence.gap.forward < -0.05 and result.bounds.high > 0
    assert result.annotation.status != "detected"


def test_the_order_of_the_rows_changes_nothing(site, options):
    a, b = site(1, per_patient=2), site(2)
    first = summarise(a, **options())
    assert summarise(a[::-1], **options()).to_dict() == first.to_dict()
    answers = [summarise(own, against=first, **options()).to_dict() for own in (b, b[::-1])]
    assert answers[0] == answers[1]


def test_the_commands_give_the_usual_report_for_several_sites(site, command, tmp_path):
    for k, name in enumerate(("north", "south", "east"), 1):
        site(k, lift=0.9 * (name == "south")).to_csv(f"secret-{k}.csv", index=False)
        ran = command(
            f"summarise secret-{k}.csv --label y --out {name}.json" + " --against north.json" * (k > 1)
        )
        assert ran.code == 0 and "600 patients" in ran.out and "'x3'" in ran.out
        assert "secret" not in (tmp_path / f"{name}.json").read_text()
    ran = command("combine south.json north.json --json - --html page.html --fail-on annotation")
    found, page = json.loads(ran.out), (tmp_path / "page.html").read_text()
    jsonschema.validate(found, json.loads(schema()))
    assert (ran.code, found["verdict"], found["domains"]["a"]["name"]) == (1, "annotation", "north")
    assert "annoshift combine south.json north.json" in page and "annoshift summarise" in page
    assert not any(f"annoshift {verb}" in page for verb in ("reread", "align", "diagnose"))
    many = combine("north.json", "south.json", "east.json", names="N,S,E")
    assert isinstance(many, Comparisons) and "annoshift reread" not in str(many)
    assert {name: one.annotation.kind for name, one in many.comparisons.items()} == {"S": "higher", "E": None}
    assert many.comparisons["S"].confidence_level == approx(0.975)


def test_the_four_hospitals_of_the_docs(shared, command):
    page = (Path(__file__).parents[3] / "docs" / "summaries.md").read_text("utf-8")
    (flags, *lines), quoted = (
        re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1].splitlines() for kind in ("bash", "text")
    )
    for line in lines:
        line = line.replace("$flags", flags.split('"')[1]).replace("processed", f"{shared}/heart/processed")
        ran = command(line.removeprefix("annoshift "))
        assert ran.code == 0, ran.err
    assert all(line.removesuffix(" [...]") in ran.out for line in quoted)
    zurich = pd.read_csv(shared / "heart" / "processed.switzerland.data", header=None)[13] >= 1
    assert combine("Cleveland.json", "Zurich.json").evidence.labels.mean_b.value == approx(zurich.mean())
