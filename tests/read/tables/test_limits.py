"""Each stated limit, at its real size, under a cap on memory and on processor time."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from annoshift.read import limits
from annoshift.read.images.pixels import MAX_PIXELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

CAPPED = """
import json, resource, sys
from annoshift import InputError
from annoshift.core.settings import Settings
from annoshift.read.load import load
import clevercsv, PIL.Image, pyarrow.parquet, scipy.ndimage

used = int(next(line for line in open("/proc/self/status") if "VmData" in line).split()[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (2 << 30),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name, flags in json.loads(sys.argv[1]).items():
    try:
        dataset = load([name] * (1 if "domain" in flags else 2), None, Settings(label="y", **flags))
        print(len(dataset.samples[0].y), "rows")
    except InputError as error:
        print(error)
"""


def outcomes(cases):
    done = subprocess.run([sys.executable, "-c", CAPPED, json.dumps(cases)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(cases, done.stdout.splitlines(), strict=True))


def hollow(path, start, size):
    """A file that takes no room on disk."""
    with Path(path).open("wb") as file:
        file.write(start)
        file.truncate(size)


def black_png(width, height, rows):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((2 * width + 1) * rows), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def test_limits(write, dicom):
    write("rows.csv", b"x,y\n" + b"1,0\n" * (limits.MAX_ROWS + 200))
    pd.DataFrame({"y": np.zeros(limits.MAX_ROWS + 1, bool)}).to_parquet("rows.parquet")
    write("columns.csv", b"y" + b",x" * limits.MAX_COLUMNS + b"\n")
    write("cell.csv", b"x,y\n" + b"a" * (limits.MAX_CELL_CHARACTERS + 1) + b",0\n1,1\n")
    np.lib.format.open_memmap("cells.npy", "w+", np.uint8, (limits.MAX_CELLS // 1000 + 1, 1000))
    hollow("bytes.csv", b"x,y\n", limits.MAX_BYTES + 1)
    with zipfile.ZipFile("sheet.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<c r="XFD1048576"><v>1</v></c>')
    pd.DataFrame({"y": np.arange(1005) % 101, "site": np.arange(1005) // 5}).to_csv("classes.csv")
    Path("domains.csv").hardlink_to("classes.csv")
    for folder in ("at", "png", "dicom", "file"):
        write(f"{folder}/0/small.png")
    write("at/1/x.png", black_png(10_000, MAX_PIXELS // 10_000, MAX_PIXELS // 10_000))
    write("png/1/x.png", black_png(10_001, MAX_PIXELS // 10_000, 1))
    write("dicom/1/x.dcm", dicom(np.zeros((2, 2), np.uint16), Rows=65_535, Columns=65_535))
    hollow(write("file/1/x.png"), b"", limits.MAX_IMAGE_BYTES + 1)
    write("images.csv", b"path,y\n" + b"at/0/small.png,0\nat/0/small.png,1\n" * (limits.MAX_IMAGES // 2 + 1))
    expected = {
        "rows.csv": "more rows than the limit of 10,000,000",
        "rows.parquet": "more rows than the limit of 10,000,000",
        "columns.csv": "the limit is 20,000",
        "cell.csv": "longer than the limit of 100,000",
        "cells.npy": "more cells than the limit of 500,000,000",
        "bytes.csv": "past the limit of 4 GiB",
        "sheet.xlsx": "past the limit of 50,000,000 cells",
        "classes.csv": "classes or grades is 100",
        "domains.csv": "the limit is 200",
        "at": "2 rows",
        "png": "past the limit of 80,000,000 pixels",
        "dicom": "past the limit of 80,000,000 pixels",
        "file": "past the limit of 1 GiB",
        "images.csv": "more images than the limit of 1,000,000",
    }
    flags = {
        "classes.csv": {"label_kind": "classes"},
        "domains.csv": {"domain": "site"},
        "images.csv": {"image_size": 64},
    }
    found = outcomes({name: flags.get(name, {}) for name in expected})
    assert {name: text for name, text in found.items() if expected[name] not in text} == {}
