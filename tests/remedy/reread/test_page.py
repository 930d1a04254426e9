"""Re-reading images, on the page in a real browser."""

import io
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

import annoshift
from annoshift.remedy.reread.page import render

BRIGHTNESS = """() => {
    const image = document.querySelector("img:not([hidden])");
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data[0];
}"""
OPTIONS = {"order": "clear,diseased", "image_size": 32, "harmonise": False}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Synthetic images whose corner shows their severity. Delft calls 128 diseased, and Leiden 80."""
    root, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for site, cut in (("delft", 128), ("leiden", 80)):
        for number, level in enumerate(rng.choice(np.arange(12, 250, 8), 80)):
            pixels = rng.normal(level, 25, (48, 64)).clip(0, 255).astype(np.uint8)
            pixels[:16, :16] = level
            label, header = "diseased" if level > cut else "clear", PngImagePlugin.PngInfo()
            header.add_text("finding", label)
            (root / site / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(root / site / label / f"{label}-scan{number}.png", pnginfo=header)
    (root / "leiden/clear/broken.png").write_bytes(b"not an image")
    return root / "delft", root / "leiden"


@pytest.fixture(scope="module")
def result(folders):
    return annoshift.diagnose(*folders, **OPTIONS)


@pytest.fixture
def page(browser, tmp_path, monkeypatch):
    """Afterwards checks that the page asked for nothing from outside, and had no error."""
    monkeypatch.chdir(tmp_path)
    opened, problems = browser.new_page(), []
    opened.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url))
    opened.on("pageerror", lambda error: problems.append(error))
    opened.on("console", lambda message: problems.append(message.text))
    yield opened
    opened.close()
    assert problems == []


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    path = Path("downloads", download.value.suggested_filename)
    download.value.save_as(path)
    return path


def test_grading_on_the_page_measures_the_gap(folders, result, page):
    sheet = annoshift.reread(result, cases=80)
    assert [path.name for path in sheet.files] == ["reread.csv", "reread.html", "reread.draw.json"]
    page.goto(Path("reread.html").absolute().as_uri())
    for number in range(80):
        if number == 10:
            page.reload()
            assert page.inner_text("#place") == "Case 11 of 80"
        page.keyboard.press("2" if page.evaluate(BRIGHTNESS) > 128 else "1")
    assert page.inner_text("#progress").startswith("All graded")
    levels = np.array([np.asarray(Image.open(path))[0, 0] for path in folders[1].glob("*/*scan*")])
    path = saved(page)
    assert f"--reread {path.name}" in str(sheet)
    found = annoshift.diagnose(*folders, **OPTIONS, reread=path)
    assert (found.annotation.basis, found.annotation.kind) == ("reread", "higher")
    assert found.reread.gap.value == pytest.approx(np.mean((levels > 80) & (levels < 128)))

    annoshift.align(found, "out/aligned.csv")
    copy = pd.read_csv("out/aligned.csv").dropna()
    corners = np.array([np.asarray(Image.open(Path("out", name)))[0, 0] for name in copy["path"]])
    assert copy["label_aligned"].tolist() == np.where(corners > 128, "diseased", "clear").tolist()
    again = annoshift.diagnose(folders[0], "out/aligned.csv", **OPTIONS, label_b="label_aligned")
    assert again.evidence.labels.mean_b.value == pytest.approx(np.mean(levels > 128))


def test_neither_sheet_nor_page_shows_a_name_or_a_label(result, tmp_path):
    sheet, page, _ = (
        path.read_text() for path in annoshift.reread(result, tmp_path / "s.csv", cases=20).files
    )
    assert sheet.splitlines()[0] == "reread_code,label"
    assert not any(word in sheet for word in ("scan", "clear", "diseased"))
    assert "-scan" not in page and "leiden" not in page and page.count("diseased") == 2
    picture = b64decode(page.split("base64,")[1].split('"')[0])
    assert b"finding" not in picture
    assert Image.open(io.BytesIO(picture)).size == (64, 48)


def test_a_sheet_of_the_users_own_may_name_images_by_file(folders):
    files = sorted(folders[1].glob("*/*scan*"))[::2]
    own = pd.DataFrame({"file": [path.name for path in files], "grade": [path.parent.name for path in files]})
    found = annoshift.diagnose(*folders, **OPTIONS, reread=own).reread
    assert (found.cases, found.disagreement.value) == (40, 0)


def test_labels_stay_text_and_can_be_changed(folders, page):
    choices, files = ["<script>alert(1)</script>", '=cmd|"x"', "a, b"], sorted(folders[0].glob("*/*"))[:3]
    Path("page.html").write_text(
        render(["c1", "c2", "c3"], list(map(str, files)), choices, "=label", "x.csv")
    )
    page.goto(Path("page.html").absolute().as_uri())
    assert page.locator(".choice").all_inner_texts() == choices
    for action in (
        ".choice >> nth=0",
        "#back",
        ".choice >> nth=1",
        ".choice >> nth=0",
        "#back",
        "#clear",
        "#next",
        ".choice >> nth=2",
    ):
        page.click(action)
    assert pd.read_csv(saved(page)).fillna("")["'=label"].tolist() == ['\'=cmd|"x"', "", "a, b"]


def test_a_continuous_label_is_typed(folders, page):
    files = sorted(folders[0].glob("*/*"))[:2]
    Path("page.html").write_text(render(["d1", "d2"], list(map(str, files)), [], "width", "x.csv"))
    page.goto(Path("page.html").absolute().as_uri())
    page.keyboard.type("-3.5\n12")
    assert pd.read_csv(saved(page))["width"].tolist() == [-3.5, 12]


@pytest.fixture
def opened(folders, page):
    """Opens a page of three cases with these labels."""

    def open_page(choices):
        files = map(str, sorted(folders[0].glob("*/*"))[:3])
        Path("page.html").write_text(render(["e1", "e2", "e3"], list(files), choices, "grade", "x.csv"))
        page.goto(Path("page.html").absolute().as_uri())

    return open_page


def grades(page):
    return pd.read_csv(saved(page), dtype=str)["grade"].fillna("").tolist()


@pytest.mark.parametrize(
    ("choices", "keys", "expected"),
    [
        (["0Normal", "1Doubtful", "2Mild"], "20", ["2Mild", "0Normal", ""]),
        (["KL1", "KL2", "KL4"], "341", ["KL4", "KL1", ""]),
        (["1", "2a", "2b"], "2cb", ["2b", "2a", ""]),
    ],
)
def test_a_digit_never_gives_a_label_with_another_digit(choices, keys, expected, opened, page):
    opened(choices)
    page.keyboard.type(keys)
    assert grades(page) == expected


def test_a_double_click_grades_one_case_and_the_slider_lets_go_of_the_arrows(opened, page):
    opened(["0", "1"])
    page.dblclick(".choice >> nth=1")
    page.click("#contrast")
    page.keyboard.press("ArrowRight")
    assert (page.inner_text("#place"), grades(page)) == ("Case 3 of 3", ["1", "", ""])


def test_two_tabs_keep_each_others_grades(opened, page):
    opened(["0", "1"])
    with page.expect_popup() as popup:
        page.evaluate("() => { open(location.href); }")
    popup.value.wait_for_load_state()
    page.keyboard.press("1")
    popup.value.wait_for_selector("text=1 graded")
    popup.value.click("#next")
    popup.value.keyboard.press("0")
    page.wait_for_selector("text=2 graded")
    assert grades(page) == ["1", "0", ""]


def test_a_decimal_comma_is_read_and_a_doubtful_one_refused(opened, page):
    opened([])
    page.keyboard.type("2,8\n1,234\n")
    assert (page.inner_text("#place"), grades(page)) == ("Case 2 of 3", ["2.8", "", ""])
