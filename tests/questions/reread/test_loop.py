"""From `reread`, through grading and saving in a real browser, to `diagnose --reread`."""

import re
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from marionette_driver.keys import Keys
from PIL import Image

import annoshift
from annoshift.questions.reread.page import render

STORED = Path(__file__).parents[2] / "stored" / "worksheet"
MIDDLE = """(() => {
    const screen = document.getElementById("screen"), copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(screen, screen.width >> 1, screen.height >> 1, 1, 1, 0, 0, 1, 1);
    return copy.getImageData(0, 0, 1, 1).data[0];
})()"""


def level_of(path):
    return np.asarray(Image.open(path))[24, 32]


def labels_read(result):
    return [one.label for by in result.reread.ledger.answers("B").values() for one in by.values()]


def true_gap(folders):
    levels = np.array([level_of(path) for path in folders[1].glob("*/*scan*")])
    return np.mean((levels > 80) & (levels < 128)), np.mean(levels > 128)


def test_grading_images_by_keyboard_measures_the_gap(folders, of_images, image_result, grader):
    sheet = annoshift.reread(image_result, cases=80, same_reader=True)
    assert [path.name for path in sheet.files] == ["reread.csv", "reread.html", "reread.draw.json"]
    grader.open("reread.html")
    for number in range(80):
        if number == 10:
            assert grader.open("reread.html").text("place") == "Case 11 of 80"
        grader.press("1" if grader.page.evaluate(MIDDLE) > 128 else "0")
    assert grader.text("progress") == "Not saved. All done: 80 graded"
    path = grader.save()
    assert f"--reread {path.name.replace('Reader-1', 'NAME')}" in str(sheet)
    found = of_images(reread=path, same_reader=True)
    assert (found.annotation.basis, found.annotation.kind) == ("reread", "higher")
    assert found.reread.gap.value == pytest.approx(true_gap(folders)[0])

    annoshift.align(found, "out/aligned.csv")
    copy = pd.read_csv("out/aligned.csv").dropna()
    levels = np.array([level_of(Path("out", name)) for name in copy["path"]])
    assert copy["label_aligned"].tolist() == np.where(levels > 128, "diseased", "clear").tolist()
    again = of_images("out/aligned.csv", label_b="label_aligned")
    assert again.evidence.labels.mean_b.value == pytest.approx(true_gap(folders)[1])


def test_the_same_in_firefox_on_a_narrow_screen_with_the_images_in_a_folder(
    folders, of_images, image_result, firefox, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(render, "MOST_INSIDE", 0)
    sheet = annoshift.reread(image_result, "fox #1.html", cases=80, same_reader=True)
    assert "and the folder fox #1-images" in str(sheet)
    shown = f"""new Promise(done => (function look() {{
        document.getElementById("case").ariaBusy === "false" ? done({MIDDLE}) : setTimeout(look, 5);
    }})())"""
    firefox.open("fox #1.html", width=390)
    for number in range(80):
        if number in (0, 40):
            firefox.driver.refresh()
            firefox.evaluate("void (performance.now = () => -1e6)")
            firefox.type("Zoë" + Keys.ENTER)
        firefox.type("1" if firefox.evaluate(shown) > 128 else "0")
    assert firefox.evaluate("document.documentElement.scrollWidth") <= 390
    firefox.type("s")
    saved, deadline = firefox.downloads / "fox #1-graded-Zoë.csv", time.monotonic() + 30
    while not (saved.exists() and saved.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert set(pd.read_csv(saved)["reread_reader"]) == {"Zoë"}
    assert of_images(reread=saved).reread.gap.value == pytest.approx(true_gap(folders)[0])


def test_two_readers_of_a_table_with_a_half_way_save_and_an_ungradable_case(sites, grader):
    made = sites(60, cuts_b=(-0.7,))
    table = annoshift.reread(made.diagnose(), "sheet.html", cases=60, show="x").table
    truth = made.second[table.index].astype(str).tolist()
    grader.open("sheet.html")
    assert grader.text("columns").split() == ["x", f"{table['x'].iloc[0]:.15g}"]
    wrong = str(1 - int(truth[0]))
    grader.page.keyboard.type("".join([wrong, *truth[1:30]]))
    half = grader.save()
    grader.page.keyboard.type("".join(truth[30:]))
    grader.press("o", "Home", "Enter", truth[0])
    final = grader.save()
    for sheets in ([half, final], [final, half]):
        found = made.diagnose(reread=sheets)
        assert (found.reread.gap.value, found.warnings) == (pytest.approx(made.gap), ())

    grader.name("Reader 2")
    assert (grader.text("place"), grader.text("progress")) == ("Case 1 of 60", "0 graded, 60 to do")
    grader.page.keyboard.type("".join([wrong, "x1", *truth[2:]]))
    second = grader.save()
    readers = made.diagnose(reread=[half, second, final]).reread.readers
    assert [(one.name, one.cases) for one in readers.each] == [("Reader 1", 60), ("Reader 2", 59)]
    assert readers.agreement.value == pytest.approx(58 / 59)
    assert made.diagnose(reread=second).reread.ungradable.reasons == {"Too little information": 1}


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["0", "1", "2", "3"], {"cut": 2}),
        (["none", "mild", "moderate", "severe"], {"cut": "moderate"}),
        (["nil", "faint", "some", "gross"], {"cut": "some", "order": "nil,faint,some,gross,total"}),
    ],
)
def test_under_a_cut_every_grade_is_offered_in_order(sites, grader, words, options):
    made = sites(200, cuts=(-0.8, 0, 9), cuts_b=(-0.8, 0, 0.8))  # A's sample lacks the top grade
    for table in (made.a, made.b):
        table["label"] = np.array(words)[table["label"]]
    made.options |= options
    annoshift.reread(made.diagnose(), "sheet.html", cases=30)
    grader.open("sheet.html")
    offered = grader.page.locator(".choice").all_inner_texts()
    assert offered == [*words, *["total"] * ("order" in options)]
    grader.page.keyboard.type(grader.page.get_attribute(".choice >> nth=-1", "data-key") * 30)
    assert labels_read(made.diagnose(reread=grader.save())) == [1] * 30


def test_the_text_that_was_diagnosed_is_what_the_grader_reads(sites, grader):
    made = sites(100)
    for table in (made.a, made.b):
        table["report"] = [
            f"The joint is {'narrow' if x > 0 else 'wide'}.\nSeen {x:.3f}." for x in table["x"]
        ]
    table = annoshift.reread(made.diagnose(text="report"), "sheet.html", cases=20).table
    assert list(table) == ["reread_code", "case", "report", "label"]
    assert grader.open("sheet.html").page.locator("dd").all_inner_texts() == [table["report"].iloc[0]]


def test_a_typed_label_keeps_its_point_where_the_data_has_commas(sites, grader):
    made = sites(100, cuts=())
    made.options["decimal"] = "comma"
    annoshift.reread(made.diagnose(), "sheet.html", cases=20)
    grader.open("sheet.html").page.keyboard.type("1.125\n" * 20)
    assert labels_read(made.diagnose(reread=grader.save())) == [1.125] * 20


def test_grades_that_the_releases_page_left_in_the_browser(grader):
    for name in ("delft.csv", "leiden.csv", "format-1.draw.json", "format-1.html"):
        shutil.copy(STORED / name, name)
    labels = pd.read_csv(STORED / "format-1.csv")["label"].astype(str).tolist()
    grader.page.goto(Path("format-1.html").absolute().as_uri())
    grader.page.keyboard.type("".join(labels[:12]))
    with grader.page.expect_download() as download:
        grader.page.click("#save")
    download.value.save_as("half.csv")
    grader.page.keyboard.type("".join(labels[12:20]))

    Path("format-1.html").unlink()
    files, options = ("delft.csv", "leiden.csv"), {"label": "label", "id": "case"}
    sheet = annoshift.reread(annoshift.diagnose(*files, **options, seed=3), "format-1.html", cases=30)
    assert "were drawn before" in sheet.warnings[0]
    grader.open("format-1.html").press("y")
    assert grader.text("progress") == "Not saved. 20 graded, 10 to do"
    grader.press("ArrowLeft", "Delete")
    assert grader.open("format-1.html").text("place") == "Case 20 of 30"
    assert grader.load("half.csv") == "Loaded 12 answers from half.csv."
    grader.page.keyboard.type("".join(labels[19:]))
    found, expected = (
        annoshift.diagnose(*files, **options, reread=sheets).reread.gap
        for sheets in (["half.csv", grader.save()], STORED / "format-1.csv")
    )
    assert found == expected
    for name in ("format-1-graded.csv", "format-1-graded-Reader-1.csv"):
        grader.page.evaluate("localStorage.clear()")
        assert grader.open("format-1.html").load(STORED / name).startswith("Loaded 30 answers")
        assert grader.grades() == labels


def test_neither_sheet_nor_page_nor_folder_shows_a_name_or_a_label(image_result, tmp_path, monkeypatch):
    monkeypatch.setattr(render, "MOST_INSIDE", 0)
    sheet, page, folder, _ = annoshift.reread(image_result, tmp_path / "s.csv", cases=20).files
    assert sheet.read_text().splitlines()[0] == "reread_code,label"
    assert not any(word in sheet.read_text() for word in ("scan", "clear", "diseased"))
    page = page.read_text()
    assert "-scan" not in page and "leiden" not in page and page.count("diseased") == 2
    assert len(list(folder.iterdir())) == 20
    assert all(re.fullmatch(r"R-\w{8}-\d{3}-0\.css", file.name) for file in folder.iterdir())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s-images", "s.csv", "s.draw.json", "s.html"]


def test_a_page_leaves_out_a_chosen_column_that_names_a_file_or_a_site(folders, of_images, sites):
    files = sorted(folders[1].glob("*/*scan*"))
    listed = {"path": files, "label": [file.parent.name for file in files], "age": "about sixty"}
    pd.DataFrame(listed).to_csv("leiden.csv", index=False)
    sheet = annoshift.reread(
        of_images("leiden.csv", label_b="label"), "images.html", cases=5, show="path,age", same_reader=True
    )
    assert "leaves out 'path'" in sheet.warnings[0]
    assert "-scan" not in (page := Path("images.html").read_text()) and "about sixty" in page
    made = sites(100)
    both = pd.concat([made.a.assign(site="delft"), made.b.assign(site="leiden")])
    result = annoshift.diagnose(both, domain="site", **made.options)
    assert "leaves out 'Site'" in annoshift.reread(result, "table.html", show="x,Site").warnings[0]
    assert not re.search(r"leiden|b00\d\d", Path("table.html").read_text())
    with pytest.raises(annoshift.InputError, match="would show nothing"):
        annoshift.reread(result, "empty.html", show="site")


def test_an_image_that_has_gone_leaves_no_file(of_images, folders, tmp_path):
    copy = shutil.copytree(folders[1], tmp_path / "leiden")
    result = of_images(copy)
    next(copy.glob("*/*scan*")).write_bytes(b"no longer an image")
    with pytest.raises(annoshift.InputError, match="scan"):
        annoshift.reread(result, tmp_path / "out/sheet.csv", cases=160)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_sheet_of_the_users_own_may_name_images_by_file(folders, of_images):
    files = sorted(folders[1].glob("*/*scan*"))[::2]
    own = pd.DataFrame({"file": [path.name for path in files], "grade": [path.parent.name for path in files]})
    found = of_images(reread=own).reread
    assert (found.cases, found.disagreement.value) == (40, 0)
