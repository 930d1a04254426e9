import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from annoshift.read.images.duplicates import originals, sketch
from annoshift.util.private import with_names
from tests.helpers import load


def jpeg(grey):
    Image.fromarray(grey).save(file := io.BytesIO(), "JPEG", quality=50)
    return np.array(Image.open(file))


def framed(grey):
    """Mostly what all the pictures share: a black border with a caption."""
    image = Image.fromarray(np.pad(grey[45:115, 45:115], 45))
    ImageDraw.Draw(image).text((4, 4), "HOSPITAL B", fill=255, font_size=20)
    return np.array(image)


CHANGES = (
    jpeg,
    lambda grey: np.array(Image.fromarray(grey).resize((72, 90)).resize((160, 160))),
    lambda grey: (gaussian_filter(grey * 0.7, 1.4) + 38).astype(np.uint8),
    lambda grey: (255 * (grey / 255) ** 1.5).astype(np.uint8),
    lambda grey: 255 - grey,
)


def found(pictures):
    return originals(np.array([np.frombuffer(sketch(grey), np.int8) for grey in pictures])).tolist()


@pytest.fixture(scope="module", params=["phantoms", "knees"])
def radiographs(request):
    if request.param == "knees":
        paths = sorted((request.getfixturevalue("shared") / "knees/val").rglob("*.png"))
        return [np.array(Image.open(path).convert("L")) for path in paths]
    from annoshift.study.phantoms import draw_phantoms

    return list(draw_phantoms(40, seed=2)[0])


def test_copies_are_found_and_nothing_else(radiographs):
    rows = [*range(50), *[60] * len(CHANGES)]
    copies = [CHANGES[at % len(CHANGES)](radiographs[row]) for at, row in enumerate(rows)]
    assert found(radiographs + copies) == [*range(len(radiographs)), *rows]


def test_a_shared_frame_makes_no_copies(radiographs):
    assert found(map(framed, radiographs)) == list(range(len(radiographs)))


@pytest.mark.parametrize("most_exact", [0, 3000])
def test_copies_in_different_blocks_and_blank_pictures(most_exact, monkeypatch):
    monkeypatch.setattr("annoshift.read.images.duplicates._MOST_EXACT", most_exact)
    sketches = np.random.default_rng(0).integers(-40, 40, (2100, 1024), dtype=np.int8)
    sketches[2099], sketches[2098], sketches[5:7] = sketches[3] // 2, -sketches[1500], 0
    assert originals(sketches).tolist() == [*range(2098), 1500, 3]


def test_duplicates_within_and_across_domains_are_joined_and_named(sites, write, picture):
    a, b = sites()
    write("a/0/x.png", picture(1))
    write("a/1/y.tif", picture(1).astype(np.uint16) * 257)
    write("b/0/z.jpg", np.array(Image.fromarray(picture(1)).resize((100, 100))))
    dataset = load(a, b)
    keys = {name: key for s in dataset.samples for name, key in zip(s.ids, s.copies, strict=True)}
    assert keys["0/x.png"] == keys["1/y.tif"] == keys["0/z.jpg"]
    assert len(set(keys.values())) == 13
    said = " ".join(map(with_names, dataset.warnings))
    assert "a has 1 duplicate image, such as '0/x.png' and '1/y.tif'" in said
    assert "1 picture differ in their labels" in said
    assert "'0/x.png' of a and '0/z.jpg' of b" in said
