"""Colour and the aspect ratio, from files to standard pictures."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from annoshift import InputError
from annoshift.read.images.viewing import viewed
from tests.helpers import load


def coloured(picture, seed):
    return np.dstack([picture([seed, channel]) for channel in range(3)])


def pixels(dataset, domain=0):
    return np.concatenate(list(map(dataset.found.standard.slices, dataset.found.pictures[domain])))


@pytest.fixture
def fill(write):
    def site(name, make, suffix="png"):
        for number in range(4):
            write(f"{name}/{number % 2}/{number}.{suffix}", make(ord(name) * 10 + number))
        return name

    return site


@pytest.mark.parametrize("form", ["PNG", "16 bits", "RGBA", "DICOM", "DICOM as YBR JPEG"])
def test_colour_is_kept_however_it_was_saved(form, fill, picture, dicom):
    def saved(seed):
        rgb = coloured(picture, seed)
        jpeg = imagecodecs.jpeg8_encode(rgb, 100, subsampling="444")
        return {
            "PNG": rgb,
            "16 bits": imagecodecs.png_encode(rgb.astype(np.uint16) * 257),
            "RGBA": np.dstack([rgb, np.full((64, 64), 255, np.uint8)]),
            "DICOM": dicom(rgb),
            "DICOM as YBR JPEG": dicom(
                rgb, 8, "1.2.840.10008.1.2.4.50", jpeg, PhotometricInterpretation="YBR_FULL"
            ),
        }[form]

    dataset = load(fill("a", saved, "dcm" if "DICOM" in form else "png"), fill("b", saved))
    expected = coloured(picture, 970)
    np.testing.assert_allclose(pixels(dataset)[0].astype(int), expected, atol=4 * ("JPEG" in form))
    assert viewed(dataset.found.pictures[0][0].path).values.shape == (1, 64, 64, 3)


def test_grey_stays_grey_in_three_channels_and_dropped_colour_is_told(fill, picture):
    a = fill("a", lambda seed: np.dstack([picture(seed)] * 3), "jpg")
    dataset = load(a, fill("b", picture))
    assert pixels(dataset).shape == (4, 64, 64) and "olour" not in " ".join(dataset.warnings)
    c = fill("c", lambda seed: coloured(picture, seed))
    dataset = load(a, c)
    assert "Colour is left out, because the images of a have hardly any" in " ".join(dataset.warnings)
    np.testing.assert_array_equal(pixels(dataset, 1)[0], Image.open("c/0/0.png").convert("L"))
    assert pixels(load(a, c, colour="keep")).shape == (4, 64, 64, 3)
    assert pixels(load(c, c, names="a,b", colour="drop")).shape == (4, 64, 64)
    with pytest.raises(InputError, match=r"--colour is 'yes'\. Use one of 'keep' and 'drop'"):
        load(a, c, colour="yes")


def test_a_copy_under_another_white_balance_is_a_duplicate(fill, picture, write):
    a, b = (fill(name, lambda seed: coloured(picture, seed)) for name in "ab")
    write("b/0/copy.png", (coloured(picture, 970) * [0.9, 1, 0.8]).astype(np.uint8))
    assert "Found duplicates of 1 image across domains" in " ".join(load(a, b).warnings)


@pytest.mark.parametrize("shapes", [[(60, 120)] * 2, [(60, 120), (90, 90)], [(60, 90), (90, 60)]])
def test_a_disc_stays_round(shapes, fill):
    def disc(shape):
        y, x = np.indices(shape) - np.array(shape)[:, None, None] / 2
        return lambda seed: np.where(np.hypot(x, y) < 22 + seed % 4, 250, 60).astype(np.uint8)

    dataset = load(*(fill(name, disc(shape)) for name, shape in zip("ab", shapes, strict=True)))
    for domain in (0, 1):
        bright = pixels(dataset, domain)[0] > 150
        assert bright.any(axis=0).sum() == pytest.approx(bright.any(axis=1).sum(), abs=1)
    assert ("black margins" in " ".join(dataset.warnings)) == (shapes[0] != shapes[1])


def test_a_reader_sees_the_real_depth_through_the_files_window(write, dicom):
    values = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    window = {"WindowCenter": 1000, "WindowWidth": 400}
    seen = viewed(str(write("plain.dcm", dicom(values, 12, **window))))
    np.testing.assert_array_equal(seen.values[0], values)
    assert seen.window == pytest.approx((800, 1199), abs=1.5)
    seen = viewed(
        str(write("negative.dcm", dicom(values, 12, PhotometricInterpretation="MONOCHROME1", **window)))
    )
    np.testing.assert_array_equal(seen.values[0], 4095 - values)
    assert seen.window == pytest.approx((4095 - 1199, 4095 - 800), abs=1.5)
