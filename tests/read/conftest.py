import io
import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from tests.helpers import load


def _clinic(seed, rows=150):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(40, 80, rows),
            "density": rng.normal(1.01, 0.02, rows).round(3),  # 1,001 mustn't become a thousand and one
            "tilt": rng.normal(0, 2, rows).round(2),
            "größe": rng.normal(1.7, 0.1, rows).round(2),
            "town": rng.choice(["Zürich", "Genève", "Long Beach"], rows),
            "grade": rng.integers(0, 5, rows),
        }
    )
    table.loc[::11, "tilt"] = np.nan
    return table


@pytest.fixture
def a():
    return _clinic(0)


@pytest.fixture
def b():
    return _clinic(1)


@pytest.fixture
def same():
    """Asserts that two readings gave the same labels and inputs, whatever the columns' names and order."""

    def check(found, expected):
        assert found.scale == expected.scale
        for ours, theirs in zip(found.samples, expected.samples, strict=True):
            np.testing.assert_array_equal(ours.y, theirs.y)
            pd.testing.assert_frame_equal(
                *(s.X.rename(columns=str.lower) for s in (ours, theirs)), check_exact=True
            )

    return check


@pytest.fixture
def clean(a, b):
    return load(a, b, label="grade")


def _picture(seed, side=64):
    """A synthetic picture with detail of its own, which spans the grey levels."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), side / 48)
    return np.rint(255 * (noise - noise.min()) / np.ptp(noise)).astype(np.uint8)


@pytest.fixture(scope="session")
def picture():
    return _picture


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files in the working folder: bytes, pixels, or by default a picture that depends on the name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANNOSHIFT_CACHE", str(tmp_path / "cache"))

    def one(name, content=None, **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        content = _picture(list(os.fsencode(name))) if content is None else content
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            Image.fromarray(content).save(path, **options)
        return path

    return one


@pytest.fixture
def sites(write):
    """Writes the folders a and b, each with so many images in the sub-folders 0 and 1."""

    def both(images=6):
        for site in "ab":
            for number in range(images):
                write(f"{site}/{number % 2}/{site}{number}.png")
        return "a", "b"

    return both


@pytest.fixture(scope="session")
def dicom():
    """Makes the bytes of a DICOM file. `frame` is the pixels already compressed, in that `syntax`."""

    def make(pixels, bits=None, syntax="1.2.840.10008.1.2.1", frame=None, **elements):
        from pydicom import DataElement, Dataset
        from pydicom.encaps import encapsulate

        data, file = Dataset(), io.BytesIO()
        data.SOPClassUID, data.SOPInstanceUID = "1.2.840.10008.5.1.4.1.1.7", "1.2.3"
        colours = "RGB" if pixels.shape[2:] == (3,) else "MONOCHROME2"
        data.set_pixel_data(pixels, colours, bits or 8 * pixels.itemsize, generate_instance_uid=False)
        if frame:
            data.PixelData = encapsulate([frame])
        if syntax == "1.2.840.10008.1.2.5":
            data.compress(syntax, generate_instance_uid=False)
        data.file_meta.TransferSyntaxUID = syntax
        for name, value in elements.items():
            data.add(value) if isinstance(value, DataElement) else setattr(data, name, value)
        data.save_as(file, enforce_file_format=True)
        return file.getvalue()

    return make
