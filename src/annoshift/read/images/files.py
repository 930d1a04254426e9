"""A case's image files, whatever their format: what they say of themselves, and their values."""

from __future__ import annotations

import hashlib
import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from annoshift.read import limits
from annoshift.read.images import dicom, nifti, pixels, stacks
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.dicom_pixels import frames
from annoshift.read.images.paths import images_in
from annoshift.read.images.pixels import Levels, TooLarge, Unreadable, Window, opened, spaced
from annoshift.read.images.stacks import Slice

if TYPE_CHECKING:
    from pydicom import Dataset

_READING, _DICOM_READING = 1, 3  # raised when a file gives another picture, so that cached ones aren't used
_LARGE_FILE = 2**20  # bytes, from which a file that the system says is unchanged isn't hashed again
_SETTLED = 3  # seconds; a newer file could be written again within one tick of its clock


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
    modality: str = ""  # as `dicom.modality`
    window: Window | None = None  # that a CT file states
    patient: str = ""
    reading: int = _READING
    series: str = ""  # equal for the slices of one volume; empty for a file that can't be one
    slice: Slice = Slice()
    study: str = ""  # equal for the series of one examination; empty if that isn't known
    spare: int = 0  # files or frames that came with the volume, and are no part of it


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
            return Header(path, _content(path, file, status, cache), **about)
    except Unreadable as fault:
        return fault.with_traceback(None)


def _about(path: str, file: BinaryIO) -> dict[str, Any]:
    """The fields of a `Header` from `side` on."""
    if nifti.is_nifti(path):
        own = nifti.Volume(path)
        return {
            "side": int(min(own.width, own.height)),
            "aspect": own.width / own.height / own.tall,
            "has_channels": own.has_channels,
            "slices": own.slices,
            "modality": "" if own.is_picture else dicom.UNSTATED,
        }
    if dicom.is_dicom(file):
        return _about_dicom(dicom.header(file))
    image = pixels.header(file)
    return {
        "side": min(image.size),
        "aspect": pixels.upright_aspect(image),
        "has_channels": pixels.has_channels(image),
        "slices": pixels.pages(image),
        "modality": dicom.UNSTATED if pixels.is_deep(image) else "",
    }


def _about_dicom(data: Dataset) -> dict[str, Any]:
    patient, volume = str(data.get("PatientID") or ""), stacks.volume_frames(data)
    about = {
        "side": min(data.Rows, data.Columns),
        "aspect": dicom.aspect(data),
        "has_channels": dicom.has_channels(data),
        "slices": len(volume),
        "spare": frames(data) - len(volume),
        "modality": dicom.modality(data),
        "window": dicom.ct_window(data),
        "patient": patient,
        "reading": _DICOM_READING,
    }
    if not stacks.is_sliced(data):
        return about
    series, study = data.get("SeriesInstanceUID"), data.get("StudyInstanceUID") or ""
    next(stacks.each_frame(data, volume))
    return about | {
        "series": f"{series} {data.get('PatientID')}" if series and frames(data) == 1 else "",
        "slice": stacks.slice_of(data),
        "study": study + ("" if dicom.is_placeholder(patient) else patient),
    }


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
    series: dict[str, list[Header]] = {}
    for one in slices:
        series.setdefault(one.path if one.slices > 1 else one.series, []).append(one)
    cases = dict(enumerate(joined(path, own) for own in series.values()))
    spare = sum(cases.pop(at).slices for at in scouts(cases))
    if len(cases) > 1:
        return Unreadable("is a folder of several series. Give each its own folder.")
    (case,) = cases.values()
    return case._replace(spare=case.spare + spare)


def joined(path: str, slices: Sequence[Header]) -> Header:
    """One case from the files of a series. Those that nothing orders stay in the order given."""
    ordered = [slices[at] for at in stacks.main_stack([header.slice for header in slices])]
    middle, planes = ordered[len(ordered) // 2], Counter(header.slice.plane for header in slices)
    three_planes = min(planes[axis] for axis in range(3)) > len(slices) / 10  # as only MR's scouts have
    return middle._replace(
        slice=middle.slice._replace(scout=middle.slice.scout or three_planes),
        path=SeriesPath(path, [header.path for header in ordered]),
        content=digest(*(header.content for header in ordered)),
        slices=sum(header.slices for header in ordered),
        spare=sum(header.spare for header in ordered) + len(slices) - len(ordered),
        series="",
    )


def scouts(cases: Mapping[int, Header]) -> list[int]:
    """Those marked as scouts, unless all are, and single images beside a volume, such as its dose report."""
    studies = {case.study for case in cases.values() if case.slices > 1 and not case.slice.scout} - {""}
    found = [
        row for row, case in cases.items() if case.slice.scout or (case.slices == 1 and case.study in studies)
    ]
    return found if len(found) < len(cases) else []


def decode(path: str | bytes, colour: bool = False, most: int | None = None) -> list[Levels]:
    """A case's image, or up to `most` of its slices, evenly spaced."""
    if isinstance(path, SeriesPath):
        files = (path.files[k] for k in spaced(len(path.files), most))
        return [levels for file in files for levels in decode(file, colour, most)]
    with opened(path) as file:
        if isinstance(path, str) and nifti.is_nifti(path):
            return nifti.Volume(path).decode(colour, most)
        return (dicom.decode if dicom.is_dicom(file) else pixels.decode)(file, colour, most)
