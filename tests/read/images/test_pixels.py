import io
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from annoshift.read.images.pictures import read_image
from annoshift.read.images.pixels import from_pixels
from annoshift.study.stages import ingest
from annoshift.util.errors import InputError

# Asymmetric, and with every grey level, so that a flip or a change of scale shows.
GREY = (np.add.outer(np.arange(160) * 1.2, np.arange(160) * 0.405)).round().astype(np.uint8)


def read_images(paths):
    """As the study reads them."""
    names = [path.name for path in paths]
    return ingest.read_images(
        pd.DataFrame({"path": map(str, paths), "file": names, "subject": names}), "scans"
    )


def saved(pixels, kind="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def deep(bits):
    return np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)


def png(width, height, depth, colour, rows=b""):
    """Pillow writes neither 16-bit colour nor a header that lies."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    body = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + body


def deep_colour(bits):
    pixels = np.dstack([deep(bits)] * 3).astype(">u2")
    return png(160, 160, 16, 2, b"".join(b"\0" + row.tobytes() for row in pixels))


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # shown after a quarter turn clockwise
    return saved(np.rot90(GREY).copy(), exif=exif)


def negative_tiff():
    data = saved(65535 - deep(16), "TIFF")
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    assert data.count(black_is_zero) == 1
    return data.replace(black_is_zero, struct.pack("<HHIH", 262, 3, 1, 0))


SAME_PICTURE = {
    "grey": lambda: saved(GREY),
    **{mode: lambda mode=mode: saved(GREY, mode=mode) for mode in ("RGB", "RGBA", "LA", "P")},
    **{f"{bits} bits": lambda bits=bits: saved(deep(bits)) for bits in (8, 10, 12, 14, 16)},
    "16-bit colour": lambda: deep_colour(16),
    "BMP": lambda: saved(GREY, "BMP"),
    "CMYK": lambda: saved(GREY, "TIFF", "CMYK"),
    "compressed TIFF": lambda: saved(deep(12), "TIFF", compression="tiff_lzw"),
    "big-endian TIFF": lambda: saved(deep(16).astype(">u2"), "TIFF"),
    "float TIFF": lambda: saved((GREY / 255).astype(np.float32), "TIFF"),
    "negative TIFF": negative_tiff,
    "TIFF with a thumbnail": lambda: saved(
        GREY, "TIFF", save_all=True, append_images=[Image.new("L", (16, 16))]
    ),
    "turned by its EXIF": turned,
}


@pytest.mark.parametrize("form", SAME_PICTURE)
def test_a_picture_reads_the_same_however_it_was_saved(form):
    np.testing.assert_array_equal(read_image(SAME_PICTURE[form]()), GREY)


def test_content_decides_the_format_and_not_the_name(tmp_path):
    (path := tmp_path / "really a jpeg.png").write_bytes(saved(GREY, "JPEG", quality=95))
    assert np.abs(read_image(path).astype(int) - GREY).max() <= 3


def test_colour_that_uses_only_its_low_bits():
    np.testing.assert_allclose(read_image(deep_colour(12)), GREY, atol=1)


def test_contrast_is_kept():
    faint = GREY // 4 + 100
    np.testing.assert_array_equal(read_image(saved(faint)), faint)


def test_a_wide_image_is_kept_whole():
    wide = np.repeat(np.repeat(GREY, 2, axis=0), 5, axis=1)
    assert np.abs(read_image(saved(wide)).astype(int) - GREY).max() <= 1


def test_what_is_transparent_is_black():
    pixels = np.dstack([GREY, GREY, GREY, np.where(GREY > 100, 0, 255).astype(np.uint8)])
    np.testing.assert_array_equal(read_image(saved(pixels)), np.where(GREY > 100, 0, GREY))


@pytest.mark.parametrize(
    "pixels",
    [
        GREY,
        GREY.astype(int),
        GREY / 255,
        GREY.astype(float),
        deep(12),
        GREY[..., None],
        np.dstack([GREY] * 3),
    ],
)
def test_arrays_equal_files(pixels):
    np.testing.assert_array_equal(from_pixels(pixels), GREY)


@pytest.mark.parametrize(
    "pixels",
    [GREY - 100.0, np.full((4, 4), np.nan), GREY[0], GREY[:0], GREY.astype(str), np.zeros((4, 4, 5))],
)
def test_arrays_that_are_no_image(pixels):
    with pytest.raises(InputError, match=r"^The image (has values|is )"):
        from_pixels(pixels)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "is empty"),
        (lambda: b"version https://git-lfs", "no image that we read"),
        (lambda: saved(GREY)[:200], "damaged"),
        (lambda: saved(GREY, "JPEG")[:900], "damaged"),
        (lambda: bytes(128) + b"DICM" + bytes(50), "DICOM"),
        (lambda: png(10_000, 9_000, 8, 0), "past the limit of 80,000,000"),
        (lambda: png(100_000, 100_000, 8, 0), "past the limit of 80,000,000"),
        (lambda: saved(GREY.astype(np.float32) - 1000, "TIFF"), "black and white are unknown"),
        (lambda: saved(GREY, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]), "several images"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "knee.png").write_bytes(content())
    with pytest.raises(InputError, match=rf"knee\.png .*{cause}"):
        read_image(path)


def test_one_error_names_every_bad_file(tmp_path):
    (tmp_path / "good.png").write_bytes(saved(GREY))
    (tmp_path / "empty.png").touch()
    with pytest.raises(InputError, match=r"empty\.png' is empty.*gone\.png' can't be opened"):
        read_images([tmp_path / name for name in ("empty.png", "good.png", "gone.png")])


@pytest.mark.parametrize(("depths", "warned"), [((12, 12), False), ((12, 16), True)])
def test_images_that_were_scaled_differently_are_pointed_out(tmp_path, caplog, depths, warned):
    paths = [tmp_path / f"{number}.png" for number in range(2)]
    for path, bits in zip(paths, depths, strict=True):
        path.write_bytes(saved(deep(bits)))
    np.testing.assert_array_equal(read_images(paths), [GREY, GREY])
    assert ("12 and 16 in scans" in caplog.text) == warned


def test_real_16_bit_radiographs_against_their_upper_byte(shared):
    paths = sorted((shared / "awkward_knees").rglob("*.png"))
    deep_files = 0
    for path, image in zip(paths, read_images(paths), strict=True):
        with Image.open(path) as file:
            pixels = np.asarray(file)
        deep_files += pixels.dtype == np.uint16
        assert image.mean() == pytest.approx(pixels.mean() / (257 if pixels.dtype == np.uint16 else 1), abs=1)
    assert deep_files == 4
