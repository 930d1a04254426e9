"""What the page shows of an image, read back from the screen and set against the image's own values."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annoshift.questions.reread.page import pixels, render


def saved(values, name="image.png"):
    Image.fromarray(values).save(name)
    return [name]


def readout(grader):
    grader.picture()
    found = re.findall(r"([A-Z]\w+) (-?[\d.]+)", grader.text("readout"))
    return {name: float(value) for name, value in found}


def ct(name, units, **elements):
    """A DICOM file of these Hounsfield units."""
    from pydicom import Dataset, uid

    data = Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.Modality = uid.CTImageStorage, "1.2.3", "CT"
    data.update({"RescaleSlope": 1, "RescaleIntercept": -1024} | elements)
    data.set_pixel_data((units - data.RescaleIntercept).astype(np.int16), "MONOCHROME2", 16)
    data.save_as(name, enforce_file_format=True)
    return name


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
    assert readout(grader)["Window"] == pytest.approx(100 * 135 / 65535, abs=0.01)


def test_colour_is_exact_and_the_wheel_zooms_about_the_pointer(grader, rng):
    values = rng.integers(0, 200, (90, 120, 3), dtype=np.uint8)
    values[20:24, 30:34] = 255
    grader.make(images=saved(values)).press("z")
    assert np.array_equal(grader.picture(), values)
    box = grader.page.locator("#screen").bounding_box()
    grader.page.mouse.move(box["x"] + box["width"] / 2 - 28, box["y"] + box["height"] / 2 - 23)
    before = readout(grader)["Zoom"]
    for _ in range(14):
        grader.page.mouse.wheel(0, -100)
        grader.page.evaluate("new Promise(requestAnimationFrame)")
    assert readout(grader)["Zoom"] == pytest.approx(before * 1.2**14, rel=0.02)
    assert (grader.picture()[int(box["height"] / 2 - 23), int(box["width"] / 2 - 28)] == 255).all()


def test_window_and_level_by_dragging_and_by_the_sliders(grader):
    grader.make(images=saved(np.tile(np.arange(0, 4096, 16, dtype=np.uint16), (100, 1))))
    grader.page.mouse.move(300, 200)
    grader.page.mouse.down(button="right")
    grader.page.mouse.move(150, 300)
    grader.page.mouse.up(button="right")
    grader.page.mouse.move(400, 100)
    found = readout(grader)
    assert (found["Level"], found["Window"]) == (75, 50)
    assert grader.page.input_value("#brightness") == "-50"
    grader.page.fill("#brightness", "50")
    grader.page.fill("#contrast", "50")
    assert readout(grader) == found | {"Level": 25, "Window": 1.56}


def test_the_view_stays_from_case_to_case_and_no_readout_tells_a_size_or_a_depth(grader):
    ramp = np.tile(np.linspace(0, 1, 240), (120, 1))
    images = [
        *saved((ramp * 255).round().astype(np.uint8)),
        *saved((ramp[::2, ::2] * 4095).astype(np.uint16), "b.png"),
    ]
    grader.make(images=[*images, ct("c.dcm", ramp[:, 112:128] * 2000 - 1000)])
    first = grader.text("readout")
    grader.press("+", "m", "m", "k", "i", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight")
    shown, said = grader.picture(), grader.text("readout")
    grader.press("1")
    assert np.abs(grader.picture() - shown).max() <= 4
    assert grader.text("readout") == said != first
    grader.press("1")  # a narrow image, which that pan would have put off the middle of the screen
    assert grader.picture().size and grader.text("readout") == said
    grader.press("r")
    assert grader.picture().size and grader.text("readout") == first
    assert '"ct"' not in Path("page.html").read_text()


def test_cts_open_in_one_window_in_hounsfield_units_whatever_their_files_state(grader):
    import nibabel

    units = np.tile(np.r_[np.full(80, -1000), np.arange(-1000, 1000, 10)], (220, 1))
    lung = {"WindowCenter": -600, "WindowWidth": 1500}
    nibabel.save(nibabel.Nifti1Image(units.T[::-1, ::-1, None].astype(np.float32), np.eye(4)), "d.nii")
    images = [
        ct("a.dcm", units, WindowCenter=50, WindowWidth=360, RescaleIntercept=-2048),
        ct("b.dcm", np.where(units == -1000, -3024, units), **lung),
        ct("c.dcm", units, **lung),
        "d.nii",
    ]
    grader.make(images=images).press("z")
    for level, width in [(-600, 1500), (400, 1800), (40, 80), (60, 160)]:
        expected = np.clip((units - level) / width + 0.5, 0, 1) * 255
        assert np.abs(grader.picture()[..., 0] - expected)[:, 81:].max() <= 0.51
        assert grader.text("readout").endswith(f"Level {level} HU · Window {width} HU")
        grader.press("p", "ArrowRight")


def test_flat_images_and_stray_values_give_a_plain_readout_and_hide_nothing(grader):
    import nibabel

    ramp = np.tile(np.linspace(0, 50, 200, dtype=np.float32), (200, 1))
    stray = ramp.copy()
    stray[0, 0] = 3e34
    for name, values in {"flat.nii": 0 * ramp, "tiny.nii": ramp * 1e-36, "stray.nii": stray}.items():
        nibabel.save(nibabel.Nifti1Image(values[..., None], np.eye(4)), name)
    grader.make(images=["flat.nii", "tiny.nii", "stray.nii"])
    for _ in range(3):
        assert readout(grader) == {"Zoom": 100, "Level": 50, "Window": 100}
        grader.press("ArrowRight")
    assert len(np.unique(grader.picture())) > 190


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
def test_an_image_that_cant_be_shown_takes_no_label_but_can_be_marked_ungradable(
    grader, images, monkeypatch, fault
):
    monkeypatch.setattr(render, "MOST_INSIDE", 0)
    grader.make(images=images).page.goto("about:blank")
    block = sorted(Path("page-images").iterdir())[1]
    text = block.read_text()
    block.unlink()
    if fault != "missing":
        block.write_text(text[:900] if fault == "cut short" else text[:900] + "AAAA" + text[904:])
    grader.open("page.html").page.keyboard.press("1")
    grader.page.wait_for_selector("text=“page-images” must lie beside this page")
    grader.page.keyboard.type("1")
    assert (grader.picture().size, grader.text("progress")) == (0, "Not saved. 1 graded, 2 to do")
    grader.page.keyboard.type("x5")
    grader.ready().press("0")
    assert grader.grades() == ["1", "can't be graded", "0"]
    grader.problems.clear()  # the browser's own word on that file


def test_every_real_dicom_file_shows_its_own_values(shared, computer):
    from annoshift.read.images.viewing import viewed

    files = [*sorted((shared / "dicom").glob("*.dcm")), *sorted((shared / "awkward_knees").glob("*/*"))[::4]]
    grader = computer(700, 500).make(images=files)
    for file in files:
        values, (low, high), aspect, _ = viewed(str(file))
        grader.press("z")
        shown, own = grader.picture(), values[len(values) // 2]
        if aspect == 1:
            top, left = ((own.shape[axis] - shown.shape[axis]) // 2 for axis in (0, 1))
            own = np.atleast_3d(own[top : top + shown.shape[0], left : left + shown.shape[1]])
            assert np.abs(shown - np.clip((own - low) / (high - low), 0, 1) * 255).max() <= 0.51, file.name
        grader.press("ArrowRight")
