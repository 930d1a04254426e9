"""What the page shows of an image, read back from the screen and set against the image's own values."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annoshift.remedy.reread.page import pixels, render


def saved(values, name="image.png"):
    Image.fromarray(values).save(name)
    return [name]


def readout(grader):
    grader.picture()
    return {name: int(value) for name, value in re.findall(r"([A-Z]\w+) (\d+)", grader.text("readout"))}


def test_a_large_image_is_averaged_to_fit_and_exact_at_one_to_one(grader, rng):
    values = rng.integers(0, 256, (1500, 2100), dtype=np.uint8)
    fitted = grader.make(images=saved(values)).picture()
    assert fitted.shape[1] / fitted.shape[0] == pytest.approx(1.4, abs=0.01)
    assert fitted.std() < values.std() / 2.5  # skipping pixels would leave the noise as it was
    grader.press("z")
    shown = grader.picture()[..., 0]
    top, left = (1500 - len(shown)) // 2, (2100 - shown.shape[1]) // 2
    assert np.array_equal(shown, values[top : top + len(shown), left : left + shown.shape[1]])
    grader.press("Shift+ArrowRight", "Shift+ArrowDown")
    assert np.array_equal(grader.picture()[:-60, :-60, 0], shown[60:, 60:])
    grader.page.mouse.move(300, 200)
    grader.page.mouse.down()
    grader.page.mouse.move(360, 260)
    grader.page.mouse.up()
    assert np.array_equal(grader.picture()[..., 0], shown)
    grader.press("r")
    assert np.array_equal(grader.picture(), fitted)


def test_a_narrow_window_shows_steps_that_eight_bits_would_lose(grader):
    values = np.tile(np.arange(32_700, 32_836, dtype=np.uint16), (100, 1))
    values[0, :2] = 0, 65535
    grader.make(images=saved(values)).press("z")
    assert len(np.unique(grader.picture()[1:])) <= 2
    grader.press(*"m" * 44)
    width = 65535 / 1.15**44
    expected = np.clip((values - 32767.5) / width + 0.5, 0, 1) * 255
    assert len(np.unique(grader.picture()[1:])) == 136
    assert np.abs(grader.picture()[..., 0] - expected).max() <= 0.51
    grader.press("i")
    assert np.abs(grader.picture()[..., 0] - (255 - expected)).max() <= 0.51
    grader.press("r", "t")
    assert readout(grader)["Window"] == pytest.approx(135, abs=2)


def test_colour_is_exact_and_the_wheel_zooms_about_the_pointer(grader, rng):
    values = rng.integers(0, 200, (90, 120, 3), dtype=np.uint8)
    values[20:24, 30:34] = 255
    grader.make(images=saved(values)).press("z")
    assert np.array_equal(grader.picture(), values)
    box = grader.page.locator("#screen").bounding_box()
    grader.page.mouse.move(box["x"] + box["width"] / 2 - 28, box["y"] + box["height"] / 2 - 23)
    for _ in range(14):
        grader.page.mouse.wheel(0, -100)
        grader.page.evaluate("new Promise(requestAnimationFrame)")
    assert readout(grader)["Zoom"] == round(100 * 1.2**14)
    assert (grader.picture()[int(box["height"] / 2 - 23), int(box["width"] / 2 - 28)] == 255).all()


def test_window_and_level_by_dragging_and_by_the_sliders(grader):
    grader.make(images=saved(np.tile(np.arange(0, 4096, 16, dtype=np.uint16), (100, 1))))
    grader.page.mouse.move(300, 200)
    grader.page.mouse.down(button="right")
    grader.page.mouse.move(150, 300)
    grader.page.mouse.up(button="right")
    grader.page.mouse.move(400, 100)
    found = readout(grader)
    assert (found["Level"], found["Window"]) == pytest.approx((4095 * 0.75, 4095 / 2), abs=1)
    assert grader.page.input_value("#brightness") == "-50"
    grader.page.fill("#brightness", "50")
    grader.page.fill("#contrast", "50")
    assert readout(grader) == found | {"Level": 1024, "Window": 64}


def test_a_finger_pans_and_two_zoom(computer, rng):
    grader = computer(390, 760, has_touch=True, is_mobile=True)
    grader.make(images=saved(rng.integers(0, 256, (900, 900), dtype=np.uint8)))
    session = grader.context.new_cdp_session(grader.page)

    def gesture(*steps):
        for kind, places in zip(("Start", "Move", "End"), (*steps, []), strict=True):
            points = [{"x": x, "y": 250, "id": number} for number, x in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
            grader.picture()

    before = readout(grader)["Zoom"]
    gesture([170, 220], [70, 320])
    assert readout(grader)["Zoom"] > 2 * before
    grader.page.tap("#actual")
    shown = grader.picture()
    gesture([200], [250])
    assert np.array_equal(grader.picture()[:, 50:], shown[:, :-50])
    grader.page.tap(".choice >> nth=1")
    assert grader.grades() == ["1"]


@pytest.fixture
def volume(rng, monkeypatch):
    """25 slices of 12 bits, in blocks of 4, as a DICOM file whose pixels are twice as tall as wide."""
    from pydicom import Dataset, uid

    values, data = rng.integers(0, 4096, (25, 30, 40), dtype=np.uint16), Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.PixelSpacing = uid.MRImageStorage, "1.2.3", [2, 1]
    data.set_pixel_data(values, "MONOCHROME2", 12)
    monkeypatch.setattr(pixels, "_BLOCK", 4 * 30 * 40)
    monkeypatch.setattr(render, "MOST_INSIDE", 0)
    return values, data


def test_scrolling_through_a_volume(grader, volume):
    values, data = volume
    del data.PixelSpacing
    data.save_as("volume.dcm", enforce_file_format=True)
    grader.make(images=["volume.dcm"]).press("z")
    grader.page.mouse.move(300, 200)
    for act, expected in [
        (lambda: None, 12),
        (lambda: grader.press("ArrowUp"), 13),
        (lambda: grader.press("PageDown"), 3),
        (lambda: grader.press("PageDown"), 0),
        (lambda: grader.page.mouse.wheel(0, 100), 1),
        (lambda: grader.page.fill("#slice", "24"), 24),
    ]:
        act()
        grader.page.wait_for_selector(f"text=Slice {expected + 1} of 25")
        assert np.abs(grader.picture()[..., 0] - values[expected] / 4095 * 255).max() < 0.6


def test_tall_pixels_are_shown_tall(grader, volume):
    volume[1].save_as("volume.dcm", enforce_file_format=True)
    grader.make(images=["volume.dcm"]).press("z")
    assert grader.picture().shape[:2] == (60, 40)


@pytest.mark.parametrize("fault", ["missing", "cut short", "changed"])
def test_an_image_that_cant_be_shown_cant_be_graded(grader, images, monkeypatch, fault):
    monkeypatch.setattr(render, "MOST_INSIDE", 0)
    grader.make(images=images).page.goto("about:blank")
    block = sorted(Path("page-images").iterdir())[1]
    text = block.read_text()
    block.unlink()
    if fault != "missing":
        block.write_text(text[:900] if fault == "cut short" else text[:900] + "AAAA" + text[904:])
    grader.open("page.html").page.keyboard.press("1")
    grader.page.wait_for_selector("text=“page-images” must lie beside this page")
    grader.page.keyboard.type("1x")
    assert grader.picture().size == 0
    grader.press("ArrowRight")
    grader.page.keyboard.press("0")
    assert grader.grades() == ["1", "", "0"]
    grader.page.close()
    grader.problems.clear()  # the browser's own word on that file


def test_every_real_dicom_file_shows_its_own_values(shared, computer):
    from annoshift.read.images.viewing import viewed

    files = [*sorted((shared / "dicom").glob("*.dcm")), *sorted((shared / "awkward_knees").glob("*/*"))[::4]]
    grader = computer(700, 500).make(images=files)
    for file in files:
        values, (low, high), aspect = viewed(str(file))
        grader.press("z")
        shown, own = grader.picture(), values[len(values) // 2]
        if aspect == 1:
            top, left = ((own.shape[axis] - shown.shape[axis]) // 2 for axis in (0, 1))
            own = np.atleast_3d(own[top : top + shown.shape[0], left : left + shown.shape[1]])
            assert np.abs(shown - np.clip((own - low) / (high - low), 0, 1) * 255).max() <= 0.51, file.name
        grader.press("ArrowRight")
