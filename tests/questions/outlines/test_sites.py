"""Outlines of different images: the model, and a second reader."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.cli import main
from annoshift.core.settings import Settings
from annoshift.questions.outlines.run import compare_domains
from annoshift.questions.outlines.sites.size import Comparison
from annoshift.questions.outlines.sites.windows import ARCS, STEPS, Seen
from tests.questions.outlines.made import discs, save, site

STORED = Path(__file__).parents[2] / "stored"
GROWN = 2 * math.log(1.15)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Of 24 cases each. `larger` has larger lesions, `generous` larger outlines, `soft` another scanner."""
    folder, rng = tmp_path_factory.mktemp("sites"), np.random.default_rng(1)
    ways = {"a": {}, "larger": {}, "generous": {"factor": 1.15}, "soft": {"blur": 2.5}}
    return {
        name: site(folder, name, rng.uniform(9 if name == "larger" else 6, 13, 24), rng, **way)
        for name, way in ways.items()
    }


def unmodelled(a, b, **keywords):
    return compare_domains({"a": a, "b": b}, None, Settings(**{"masks": "mask"} | keywords), modelled=False)


def test_the_model_tells_larger_outlines_from_larger_lesions_and_from_another_scanner(sites, valid):
    result = annoshift.diagnose(sites, reference="a", masks="mask", harmonise=False)
    larger, generous, soft = result.outlines["size"].comparisons.values()
    assert result.flagged == ["generous"] and not generous.measured and "suggests" in str(result)
    assert generous.bounds.low < GROWN < generous.bounds.high
    assert larger.evidence.labels.difference.low > 0 and larger.bounds.low < 0 < larger.bounds.high
    assert (soft.verdict, soft.bounds, soft.undecided) == ("acquisition", None, True)
    assert {"name": "soft", "gap": "size", "obstacle": "images_differ"} in valid(result)["obstacles"]


def test_the_model_suggests_that_a_site_leaves_cases_blank(tmp_path, rng, valid):
    a, b = (site(tmp_path, name, [0] * 21 + [*rng.uniform(6, 12, 42)], rng) for name in "ab")
    b.loc[21:41, "mask"] = save(discs(), "empty.png")
    result = annoshift.diagnose(a, b, masks="mask", harmonise=False)
    found = valid(result)["outlines"]["found"]
    assert found["annotation"]["kind"] == "lower" and not found["measured"]
    assert found["bounds"]["low"] < -1 / 3 < found["bounds"]["high"]
    assert result.outlines["size"].annotation.kind is None


def simulated(rng, gap, *, slope=1.0, from_size=0.0, turned=False, cases=60):
    """Features of which one follows the outline's place, and the sites' lesions differ in size."""
    in_b = np.arange(2 * cases) >= cases
    place, true_size = rng.normal(gap * in_b, 0.1), rng.normal(0.4 * in_b, 0.5)
    along = rng.normal(0, 0.3, (2 * cases, len(STEPS), ARCS, 4)).astype(np.float32)
    signal = (
        slope * (place[:, None] + STEPS) + (from_size * true_size + rng.normal(0, 0.2, len(place)))[:, None]
    )
    along[np.arange(len(place)), :, :, (in_b & turned) * 1] += signal[..., None]
    content, texture = rng.normal(size=(2, len(place), 3))
    return Comparison(Seen(along, true_size + place, content, texture), in_b, np.arange(len(place)), 0)


def test_the_bounds_hold_where_the_score_follows_the_size_too(rng):
    ends = [simulated(rng, 0.3, from_size=0.2).ends(0.95) for _ in range(40)]
    assert np.mean([own.low < 0.3 < own.high for own in ends]) >= 0.9
    assert np.mean([own.adjusted for own in ends]) == pytest.approx(0.3, abs=0.03)
    assert np.mean([own.plain for own in ends]) == pytest.approx(0.38, abs=0.03)


def test_the_interval_has_the_calibrations_error(rng):
    """Half the outlines show their edge far more clearly, which matters only if there is a gap."""
    widths = []
    for gap in (0, 1.0):
        comparison = simulated(np.random.default_rng(0), gap)
        along = comparison.seen.along * np.resize(np.float32([0.3, 1.7]), 120)[:, None, None, None]
        ends = Comparison(replace(comparison.seen, along=along), comparison.in_b, np.arange(120), 0).ends(
            0.95
        )
        widths.append(ends.high - ends.low)
    assert widths[1] > 1.2 * widths[0]


@pytest.mark.parametrize(
    ("world", "obstacle"),
    [
        ({}, None),
        ({"turned": True}, "head_fails_there"),
        ({"slope": 0}, "weak_head"),
        ({"from_size": 1}, "weak_head"),
    ],
)
def test_a_head_that_doesnt_see_edges_at_both_sites_makes_no_claim(rng, world, obstacle):
    assert simulated(rng, 0.0, **world).obstacle == obstacle


def test_volumes_get_no_model_and_are_sent_to_a_reader():
    tables = []
    for name in "ab":
        for case in range(3):
            volume = np.pad(np.ones((2, 3, 2 + case), np.uint8), 2)
            nibabel.Nifti1Image(volume, np.eye(4)).to_filename(f"{name}{case}.nii")
        files = [f"{name}{case}.nii" for case in range(3)]
        tables.append(pd.DataFrame({"image": files, "mask": files}))
    result = annoshift.diagnose(*tables, masks="mask")
    assert (
        result.undecided and result.obstacles["B", "size"] == "volumes" and "annoshift reread" in str(result)
    )
    sheet = annoshift.reread(result, cases=4)
    assert sheet.table["mask"].str.endswith(".nii.gz").all() and "headers" in sheet.warnings[0]


def outline(sheet, tables, factor=0.85, least=0):
    """A simulated reader who draws tightly, and doesn't see discs under the `least` radius."""
    cases, record = pd.concat(tables).set_index("case"), json.loads(sheet.files[-1].read_text())
    for drawn, path in zip(record["cases"], sheet.table["mask"], strict=True):
        y, x, radius = cases.loc[drawn["case"], ["y", "x", "radius"]]
        save(discs((y, x, radius * factor * (radius > least))), path)


@pytest.mark.parametrize(("name", "truth"), [("larger", 0), ("generous", GROWN)])
def test_a_reader_with_habits_of_their_own_measures_the_gap(sites, valid, name, truth):
    tables = sites["a"], sites[name]
    sheet = annoshift.reread(unmodelled(*tables), cases=44)
    outline(sheet, tables)
    result = unmodelled(*tables, reread="reread.csv", show_images=True)
    size = valid(result)["outlines"]["size"]
    assert size["measured"] and size["bounds"]["low"] < truth < size["bounds"]["high"] < truth + 0.1
    assert bool(result.flagged) == bool(truth) and size["reread"]["against_reader"] > truth + 0.2
    assert (
        unmodelled(*tables, reread="reread-masks").outlines["size"].bounds == result.outlines["size"].bounds
    )
    assert result.drawn["a"].dice == pytest.approx(2 * 0.85**2 / (1 + 0.85**2), abs=0.03) and result.examples


def test_a_reader_finds_that_a_site_misses_small_lesions_over_two_batches(tmp_path, rng):
    a, b = (site(tmp_path, name, rng.choice([0, 4, 10], 70), rng) for name in "ab")
    missed = b["radius"] == 4
    b.loc[missed, "mask"] = save(discs(), "empty.png")
    sheets = []
    for cases in (60, 70):
        sheet = annoshift.reread(unmodelled(a, b, reread=sheets), cases=cases)
        outline(sheet, (a, b))
        sheets.append(sheet.files[0])
    result = unmodelled(a, b, reread=sheets)
    found = result.outlines["found"]
    assert found.annotation.kind == "lower" and found.bounds.low < -missed.mean() < found.bounds.high
    assert (found.reread.cases + found.reread.controls, found.reread.looks) == (130, 2)
    assert result.outlines["size"].annotation.kind is None
    assert result.drawn["b"].misses[0].missed > 15 and not result.drawn["b"].misses[-1].missed


def test_a_reader_may_write_boxes_in_the_sheet(sites):
    def boxed(table, factor):
        half = table["radius"] * factor
        return table.assign(
            x_min=table.x - half, y_min=table.y - half, x_max=table.x + half, y_max=table.y + half
        )

    corners = ["x_min", "y_min", "x_max", "y_max"]
    tables, flags = (boxed(sites["a"], 1), boxed(sites["larger"], 1.15)), {"masks": None, "boxes": corners}
    sheet = annoshift.reread(unmodelled(*tables, **flags), cases=44)
    drawn = [case["case"] for case in json.loads(sheet.files[-1].read_text())["cases"]]
    sheet.table[corners] = boxed(pd.concat(tables), 0.9).set_index("case").loc[drawn, corners].to_numpy()
    sheet.table.to_csv("reread.csv", index=False)
    size = unmodelled(*tables, reread="reread.csv", **flags).outlines["size"]
    assert size.reread.gap.value == pytest.approx(GROWN, abs=0.01)


def test_the_draw_is_blind_replaces_nothing_and_fits_only_its_own_outlines(sites, tmp_path, capsys):
    sites["a"].to_csv("north.csv", index=False), sites["generous"].to_csv("south.csv", index=False)
    words = ["reread", "north.csv", "south.csv", "--masks", "mask", "--cases", "6", "--out", "r.csv"]
    assert main(words) == 0 and "--reread r.csv" in capsys.readouterr().out
    given = (tmp_path / "r.csv").read_text() + " ".join(
        path.name for path in (tmp_path / "r-images").iterdir()
    )
    assert given.count(".png") == 18 and not any(word in given for word in ("north", "south", "generous"))
    (tmp_path / "r.csv").rename("kept.csv")
    assert main(words) == 2 and "never overwritten" in capsys.readouterr().err

    def read(b=sites["generous"], sheet="kept.csv"):
        return compare_domains(
            {"north": sites["a"], "south": b}, None, Settings(masks="mask", reread=sheet), modelled=False
        )

    with pytest.raises(InputError, match="has been saved yet"):
        read()
    first = pd.read_csv("kept.csv")["mask"][0]
    save(discs((24, 24, 9)), first)
    assert "5 have no outline" in read().warnings[0] and read().undecided
    with pytest.raises(InputError, match="other outlines of south"):
        read(sites["generous"].assign(mask=sites["larger"]["mask"]))
    with pytest.raises(InputError, match="two outlines"):
        read(sheet=["kept.csv", "r-masks"])
    save(discs((9, 9, 5), side=30), first)
    with pytest.raises(InputError, match=r"R-\w+-001.png is 30 × 30"):
        read()


def test_a_stored_draw_and_its_readers_boxes_give_the_stored_gap(tmp_path):
    shutil.copytree(STORED / "outlines", tmp_path, dirs_exist_ok=True)
    for name in pd.concat(map(pd.read_csv, ("north.csv", "south.csv")))["image"]:
        save(discs(), name)
    settings = Settings(boxes="x0,y0,x1,y1", reread="format-2.csv")
    size = compare_domains("north.csv", "south.csv", settings, modelled=False).to_dict()["outlines"]["size"]
    stored = json.loads((STORED / "json/outlines-reread.json").read_text())["outlines"]["size"]
    assert size["reread"]["gap"] == pytest.approx(stored["reread"]["gap"]) and size["measured"]
