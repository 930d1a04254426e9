"""A case's image files, whatever their format: what they say of themselves, and their values."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from annoshift.read import limits
from annoshift.read.images import dicom, nifti, pixels
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.paths import images_in
from annoshift.read.images.pixels import Levels, TooLarge, Unreadable, opened, spaced

if TYPE_CHECKING:
    from pydicom import Dataset

_READING, _DICOM_READING = 1, 2  # raised when a file gives another picture, so that cached ones aren't used
_LARGE_FILE = 2**20  # bytes, from which a file that the system says is unchanged isn't hashed again
_SETTLED = 3  # seconds; a newer file could be written again within one tick of its clock
# Radiographs and photographs, of which one series holds several views or joints, and no volume.
_NOT_SLICED = {"CR", "DX", "MG", "PX", "IO", "RG", "RF", "XA", "XC", "OP", "GM", "SM", "ES", "US", "DMS"}


class SeriesPath(str):
    """The path by which a case is listed, where its slices are several files."""

    files: tuple[str, ...]  # in the order of the slices

    def __new__(cls, path: str, files: Sequence[str] = ()) -> SeriesPath:
        series = super().__new__(cls, path)
        series.files = tuple(files)
        return series


class Header(NamedTuple):
    """What a case's files say before they are decoded."""

    path: str
    content: str  # a key for its bytes
    side: int  # the shorter one, in pixels
    aspect: float  # width over height
    has_channels: bool  # it could hold colour
    slices: int = 1
    patient: str = ""
    reading: int = _READING
    series: str = ""  # equal for the slices of one volume; empty for a file that can't be one
    place: float = 0.0  # along that volume


def read_header(path: str, cache: Cache) -> Header | Unreadable:
    """Of a file, or of a folder that holds one volume's slices."""
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        return _folder_header(path, cache)
    try:
        with opened(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > limits.MAX_IMAGE_BYTES:
                raise TooLarge(f"is past the limit of {limits.MAX_IMAGE_BYTES >> 30} GiB. Shrink it.")
            about = _about(path, file)
            return Header(path, _content(path, file, status, cache), *about)
    except Unreadable as fault:
        return fault.with_traceback(None)


def _about(path: str, file: BinaryIO) -> tuple[Any, ...]:
    """The fields of a `Header` from `side` on."""
    if nifti.is_nifti(path):
        own = nifti.Volume(path)
        return (
            int(min(own.width, own.height)),
            own.width / own.height / own.tall,
            own.has_channels,
            own.slices,
        )
    if dicom.is_dicom(file):
        data = dicom.header(file)
        shape = min(data.Rows, data.Columns), data.Columns / data.Rows / dicom.pixel_height(data)
        patient = str(data.get("PatientID") or "")
        return *shape, dicom.has_channels(data), dicom.frames(data), patient, _DICOM_READING, *_place(data)
    image = pixels.header(file)
    return min(image.size), pixels.upright_aspect(image), pixels.has_channels(image), pixels.pages(image)


def _place(data: Dataset) -> tuple[str, float]:
    """Its series, and its position across the slices' plane, or else its number."""
    series = data.get("SeriesInstanceUID")
    if not series or data.get("Modality") in _NOT_SLICED or dicom.frames(data) > 1:
        return "", 0.0
    position = np.array(data.get("ImagePositionPatient") or [], float).ravel()
    plane = np.array(data.get("ImageOrientationPatient") or [], float).ravel()
    normal = np.cross(plane[:3], plane[3:]) if len(plane) == 6 else np.array([0, 0, 1])
    place = position @ normal if len(position) == 3 else data.get("InstanceNumber") or 0
    return f"{series} {data.get('PatientID')}", float(place)


def _content(path: str, file: BinaryIO, status: os.stat_result, cache: Cache) -> str:
    settled = status.st_size >= _LARGE_FILE and time.time() - max(status.st_ctime, status.st_mtime) > _SETTLED
    state = digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if settled and (known := cache.get("paths", state)):
        return known.decode()
    file.seek(0)
    content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    if settled:
        cache.put("paths", state, content.encode())
    return content


def _folder_header(path: str, cache: Cache) -> Header | Unreadable:
    slices = []
    for number, file in enumerate(images_in(Path(path)), 1):
        header = read_header(str(file), cache)
        if isinstance(header, Header):
            slices.append(header)
        elif not isinstance(header, dicom.NoImage):
            return type(header)(f"has a file, number {number} by name, that {header}")
    if not slices:
        return Unreadable("is a folder with no images in it. Give the folder of one series, or a file.")
    if len(slices) > 1 and (len({one.series for one in slices}) > 1 or max(one.slices for one in slices) > 1):
        return Unreadable("is a folder of several series. Give each its own folder.")
    return joined(path, slices)


def joined(path: str, slices: Sequence[Header]) -> Header:
    """One case from the files of its slices. Those of one place stay in the order given."""
    ordered = sorted(slices, key=lambda header: header.place)
    return ordered[len(ordered) // 2]._replace(
        path=SeriesPath(path, [header.path for header in ordered]),
        content=digest(*(header.content for header in ordered)),
        slices=sum(header.slices for header in ordered),
        series="",
    )


def decode(path: str | bytes, colour: bool = False, most: int | None = None) -> list[Levels]:
    """A case's image, or up to `most` of its slices, evenly spaced."""
    if isinstance(path, SeriesPath):
        files = (path.files[k] for k in spaced(len(path.files), most))
        return [levels for file in files for levels in decode(file, colour, most)]
    with opened(path) as file:
        if isinstance(path, str) and nifti.is_nifti(path):
            return nifti.Volume(path).decode(colour, most)
        return (dicom.decode if dicom.is_dicom(file) else pixels.decode)(file, colour, most)
