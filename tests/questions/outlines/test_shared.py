"""Outlines of the same images."""

import json
import math
import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import annoshift
from annoshift import InputError
from annoshift.cli import main
from tests.questions.outlines.made import boxes, discs, save, site
from tests.read.annotations.formats import WAYS

BOXES = {"boxes": "x0,y0,x1,y1", "id": "case"}
TWO = [[(0, 20 + case), (100, 5)] for case in range(60)]  # a large lesion and a small one


def paired(a, b, **more):
    return annoshift.diagnose({"Ann": a, "Bob": b}, paired=True, **BOXES | more)


def kinds(result):
    return {gap: one.annotation.kind for gap, one in result.outlines.items() if one.annotation.kind}


def test_the_gap_in_size_is_students_interval_on_the_log_ratios(rng, valid):
    widths = rng.lognormal(0.15, 0.1, 60)
    ann = boxes([own[:1] for own in TWO])
    result = paired(ann, ann.assign(x1=ann["x1"] * widths))
    expected = stats.ttest_1samp(np.log(widths), 0).confidence_interval()
    assert result.outlines["size"].bounds == pytest.approx(expected, abs=0.001)
    assert kinds(result) == {"size": "higher"} and result.outlines["size"].measured
    assert result.drawn["Bob"].dice == pytest.approx(np.mean(2 * np.minimum(widths, 1) / (1 + widths)))
    assert valid(result)["outlines"]["size"]["annotation"]["basis"] == "paired"


def test_a_missed_lesion_is_in_the_count_and_the_misses_and_not_in_the_size(valid):
    result = paired(boxes(TWO), boxes([own[: 1 + case % 2] for case, own in enumerate(TWO)]))
    assert kinds(result) == {"count": "lower"}
    assert result.outlines["count"].evidence.gap.forward == -0.5
    assert result.outlines["size"].bounds == pytest.approx((0, 0))
    assert result.drawn["Bob"].misses[0].missed == 30
    assert sum(band.lesions for band in result.drawn["Bob"].misses) == 120
    assert not any(band.missed for band in (*result.drawn["Bob"].misses[1:], *result.drawn["Ann"].misses))
    assert "Misses by size" in str(result) and valid(result)["flagged"] == ["Bob"]


def test_an_empty_outline_is_a_miss_and_the_gaps_that_vary_share_the_error_rate():
    result = paired(boxes(TWO), boxes([own * (case % 3 > 0) for case, own in enumerate(TWO)]))
    assert kinds(result) == {"found": "lower", "count": "lower"}
    assert result.outlines["found"].evidence.gap.forward == pytest.approx(-1 / 3)
    assert result.drawn["Bob"].dice == pytest.approx(2 / 3)
    assert result.outlines["size"].confidence_level == pytest.approx(1 - 0.05 / 3)


def test_a_reader_who_outlines_nothing_has_no_gap_in_size(valid):
    ann, nothing = boxes(TWO), boxes([[]] * 59 + [[(500, 5)]])
    result = paired(ann, nothing)
    assert kinds(result) == {"found": "lower", "count": "lower"}
    assert valid(result)["obstacles"] == [{"name": "Bob", "gap": "size", "obstacle": "few_cases"}]
    assert "can't tell" in result.to_html().replace("&#39;", "'")
    raters = annoshift.raters({"Ann": ann, "Bob": nothing, "Cy": ann}, **BOXES)
    assert valid(raters)["outlines"]["size"]["raters"]["Bob"]["status"] == "not_identifiable"


def test_pieces_of_one_lesion_and_specks_are_no_further_lesions(tmp_path):
    rows = []
    for case in range(25):
        whole = discs((40, 40, 30), side=96)
        cut = whole & (np.arange(96) != 30 + case)
        cut[90, 90] = True
        rows += [(case, name, save(own, f"{name}{case}.png")) for name, own in (("a", whole), ("b", cut))]
    table = pd.DataFrame(rows, columns=["case", "who", "mask"])
    result = annoshift.diagnose(table, domain="who", masks="mask", paired=True)
    assert [own.count for own in result.drawn.values()] == [1, 1]
    assert -0.03 < result.outlines["size"].evidence.gap.forward < -0.015  # the line, and not a whole piece
    assert any("50 pieces" in guess.assumed for guess in result.guesses)


def test_outlines_in_other_places_are_never_called_alike():
    moved = boxes([[(15, 20)]] * 60)
    result = paired(boxes([[(0, 20)]] * 60), moved)
    assert not result.flagged and result.undecided and result._report().verdict() == "Poor agreement"
    assert not paired(moved, moved).undecided


def test_too_few_patients_cant_tell_and_say_so():
    ann, bob = (
        boxes(TWO, width).assign(patient=lambda t: t["case"].str[-1].astype(int) % 5) for width in (1, 2)
    )
    result = paired(ann, bob, group="patient")
    assert not result.flagged and result.undecided and "too few patients" in str(result)


def test_raters_sizes_are_compared_on_the_lesions_that_they_share(valid):
    tables = {"Ann": boxes(TWO), "Bob": boxes([own[:1] for own in TWO]), "Cy": boxes(TWO, 1.2)}
    result = annoshift.raters(tables, reference="Ann", **BOXES)
    size, count = (result.outlines[gap].raters for gap in ("size", "count"))
    assert (size["Bob"].gap, size["Cy"].gap) == pytest.approx((0, math.log(1.2)), abs=1e-3)
    assert (count["Bob"].gap, count["Cy"].gap) == pytest.approx((-1, 0), abs=0.01)
    assert result.drawn["Cy"].dice == pytest.approx(2 / 2.2)
    assert valid(result)["flagged"] == ["Bob", "Cy"]
    assert str(result).startswith("Against Ann, Bob outlines fewer lesions; Cy draws larger outlines.")
    many = annoshift.diagnose(tables, reference="Ann", paired=True, **BOXES)
    assert valid(many)["outlines"]["size"]["comparisons"]["Cy"]["annotation"]["kind"] == "higher"
    assert many.flagged == result.flagged
    panel = annoshift.raters(tables | {"Dee": boxes(TWO)}, reference="Ann,Dee", **BOXES)
    assert panel.flagged == ["Bob", "Cy"] and "the panel" in str(panel)


def test_every_format_gives_the_same_result(tmp_path):
    masks = {
        name: {
            f"c{case}": discs((12, 12, (5 + case / 5) * factor), side=26) & (case > 0) for case in range(12)
        }
        for name, factor in (("ann", 1), ("bob", 1.2))
    }
    found = []
    for way in ("png", "nifti from itk", "coco packed", "label studio brush", "cvat masks", "prodigy"):
        (folder := tmp_path / way).mkdir()
        files, keywords = WAYS[way](folder, masks)
        result = annoshift.diagnose(
            files, paired=True, domain="rater" if len(files) == 1 else None, **keywords
        )
        found.append((*result.outlines["size"].bounds, result.drawn["bob"].dice, result.drawn["bob"].found))
    assert found[0][0] > 0.3 and np.allclose(found, found[0])


def test_volumes_are_compared_in_mm_and_shown_by_a_slice():
    rows = []
    for case in range(10):
        for name, depth in (("a", 4), ("b", 5)):
            mask = np.zeros((20, 20, 8), np.uint8)
            mask[2:12, 2 : 6 + case, 1 : 1 + depth] = 1
            nibabel.Nifti1Image(mask, np.diag([0.5, 0.5, 2, 1])).to_filename(file := f"{name}{case}.nii")
            rows.append((case, name, file, f"a{case}.nii"))
    table = pd.DataFrame(rows, columns=["case", "who", "mask", "image"])
    result = annoshift.diagnose(table, domain="who", masks="mask", show_images=True)
    assert result.outlines["size"].bounds == pytest.approx((math.log(1.25),) * 2)
    assert (result.unit, result.drawn["a"].size, result.drawn["b"].distance) == ("mm³", 170, 2)
    assert (result.examples[0].picture == (213, 94, 0)).all(axis=2).any()


def test_the_command_needs_no_torch_and_shows_patients_only_on_request(tmp_path, rng):
    ann = site(tmp_path, "secret", rng.uniform(6, 12, 12), rng)
    bob = ann.assign(
        mask=[save(discs((own.y, own.x, own.radius * 1.2)), f"b{own.case}.png") for own in ann.itertuples()]
    )
    ann.to_csv("ann.csv", index=False), bob.to_csv("bob.csv", index=False)
    words = ["diagnose", "ann.csv", "bob.csv", "--masks", "mask", "--fail-on", "annotation"]
    script = "import sys; sys.modules['torch'] = None; from annoshift.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", script, *words, "--json", "-"], capture_output=True, text=True
    )
    assert done.returncode == 1 and json.loads(done.stdout)["shared_images"], done.stderr
    pages = []
    for more in ([], ["--show-images"]):
        main([*words, "--html", "page.html", *more])
        pages.append((tmp_path / "page.html").read_text())
    assert ["single patients' images" in page for page in pages] == [False, True]
    assert "secret" not in done.stdout + "".join(pages)
    plain, shown = (
        annoshift.diagnose(ann, bob, masks="mask", show_images=show).plot() for show in (False, True)
    )
    assert [sum(len(axes.images) for axes in own.axes) for own in (plain, shown)] == [0, 4]


def test_what_mlflow_and_fail_on_are_told():
    report = paired(boxes(TWO), boxes(TWO, 1.2))._report()
    run = report.run()
    assert run.metrics["size_gap"] == pytest.approx(math.log(1.2)) and run.metrics["dice"] == pytest.approx(
        2 / 2.2
    )
    assert (run.tags["size"], run.tags["found"], run.tags["size_gap"]) == (
        "detected",
        "not_detected",
        "measured",
    )
    alarms = (
        own.alarm() for own in (report, *(paired(boxes(own), boxes(own))._report() for own in (TWO, TWO[:5])))
    )
    assert [(own.annotation, own.undecided) for own in alarms] == [
        (True, False),
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "case"}, "--by can't be used with outlines"),
        ({"weights": "x0"}, "--weights can't"),
        ({"reread": "sheet.csv"}, "--reread can't be used on shared images"),
        ({"tolerance": 5}, "give 0.05"),
        ({"paired": False}, "give --paired"),
    ],
)
def test_what_cant_be_heeded_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        annoshift.diagnose(boxes(TWO), boxes(TWO), **BOXES | {"paired": True} | options)


@pytest.mark.parametrize("command", ["align", "reread", "drift"])
def test_other_commands_refuse_outlines(command, capsys):
    boxes(TWO).to_csv("a.csv", index=False)
    files = ["a.csv", "--time", "case"] if command == "drift" else ["a.csv", "./a.csv", "--paired"]
    assert main([command, *files, "--boxes", "x0,y0,x1,y1", "--id", "case"]) == 2
    assert ("shared images" if command == "reread" else "--boxes") in capsys.readouterr().err


def test_real_experts_differ_in_size_and_the_observers_of_vessels_in_nothing(shared):
    table = pd.read_csv(shared / "outlines/bubil/manifest.csv").query("rater in ['Expert1', 'Expert2']")
    table = table.assign(mask=f"{shared}/outlines/bubil/" + table["mask"]).drop(columns="image")
    result = annoshift.diagnose(table, domain="rater", masks="mask", paired=True)
    assert np.expm1(result.outlines["size"].bounds) == pytest.approx((0.060, 0.086), abs=0.001)
    chase = annoshift.diagnose(
        shared / "outlines/chase/manifest.csv", domain="rater", masks="mask", group="case"
    )
    assert not chase.flagged


def test_raters_who_never_differ_in_count_still_have_an_interval():
    """After no slip in 30 cases, one in ten is still plausible: the rule of three."""
    tables = {name: boxes(TWO[:30]) for name in ("Ann", "Bob", "Cem")}
    bob = annoshift.raters(tables, reference="Ann", **BOXES).outlines["count"].raters["Bob"]
    assert bob.low == pytest.approx(-bob.high) and 0.1 < bob.high < 0.2


def test_long_names_stay_apart_under_the_pictures():
    tables = {f"Person{k}_Amira": boxes(TWO) for k in (1, 5)}
    result = annoshift.diagnose(tables, paired=True, show_images=True, **BOXES)
    blue, orange = result.examples[0].title.splitlines()[-1].split(", ")
    assert "1" in blue and "5" in orange
