"""Image files as standard pictures: upright, 256 grey levels, square, and of one size."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from annoshift.read import limits
from annoshift.read.images import dicom, duplicates, pixels
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.pixels import Levels, TooLarge, Unreadable, opened
from annoshift.util.errors import InputError, require_extra
from annoshift.util.parallel import imap, threaded

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 128  # images in one task
_READING, _DICOM_READING = 1, 2  # raised when a file gives another picture, so that cached ones aren't used
_LARGE_FILE = 2**20  # bytes, from which a file that the system says is unchanged isn't hashed again
_SETTLED = 3  # seconds; a newer file could be written again within one tick of its clock
_LARGE_IMAGE = 9  # times the standard picture's pixels, from which that picture is kept in the cache


class Header(NamedTuple):
    """What a file says before it is decoded."""

    path: str
    content: str  # a key for its bytes
    side: int  # the shorter one, in pixels
    patient: str
    reading: int = _READING


class Picture(NamedTuple):
    """An image that was read: enough to recognise it and to read it again."""

    path: str
    key: str  # equal for equal standard pictures
    bits: int  # the depth that its values are taken to have; 0 for the fewest that hold them
    peak: float  # as `Levels.peak`
    aspect: float  # width over height
    sketch: bytes  # for finding copies


@dataclass(frozen=True)
class Standard:
    """Makes standard pictures of one size."""

    size: int
    cache: Cache

    def survey(self, item: tuple[Header, int]) -> Picture | Unreadable:
        """Read a file, taking its values to have that many bits, unless the cache knows its bytes."""
        header, bits = item
        key = digest(header.reading, duplicates.VERSION, header.content, self.size, bits)
        if stored := self.cache.get("files", key):
            known = json.loads(stored)
            mark = bytes.fromhex(known["sketch"])
            return Picture(header.path, known["key"], bits, known["peak"], known["aspect"], mark)
        try:
            levels = _decode(header.path)
            grey = levels.resized(self.size, bits)
        except Unreadable as fault:
            return fault.with_traceback(None)
        height, width = levels.values.shape
        picture = Picture(
            header.path, digest(grey.tobytes()), bits, levels.peak, width / height, duplicates.sketch(grey)
        )
        if width * height > _LARGE_IMAGE * grey.size:
            self.cache.put("pictures", picture.key, grey.tobytes())
        known = {"key": picture.key, "peak": picture.peak, "aspect": picture.aspect}
        self.cache.put("files", key, json.dumps(known | {"sketch": picture.sketch.hex()}).encode())
        return picture

    def grey(self, picture: Picture) -> NDArray[np.uint8]:
        if stored := self.cache.get("pictures", picture.key):
            return np.frombuffer(stored, np.uint8).reshape(self.size, self.size).copy()
        try:
            grey = _decode(picture.path).resized(self.size, picture.bits)
        except Unreadable as fault:
            raise InputError(f"{picture.path} was read earlier, but now it {fault}") from None
        if digest(grey.tobytes()) != picture.key:
            raise InputError(
                f"{picture.path} no longer gives the picture that it gave earlier. Run again; if the file "
                "hasn't changed, delete the cache first."
            )
        return grey


def read_header(path: str, cache: Cache) -> Header | Unreadable:
    try:
        with opened(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > limits.MAX_IMAGE_BYTES:
                raise TooLarge(f"is past the limit of {limits.MAX_IMAGE_BYTES >> 30} GiB. Shrink it.")
            if dicom.is_dicom(file):
                data = dicom.header(file)
                about = min(data.Rows, data.Columns), str(data.get("PatientID") or ""), _DICOM_READING
            else:
                about = min(pixels.header(file).size), "", _READING
            return Header(path, _content(path, file, status, cache), *about)
    except Unreadable as fault:
        return fault.with_traceback(None)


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


def view(path: str, side: int) -> NDArray[np.uint8]:
    """An image for a person to look at: grey, in its own shape, and no larger than `side`."""
    try:
        image = _decode(path).image()
    except Unreadable as fault:
        raise InputError(f"{path} {fault}") from None
    image.thumbnail((side, side))
    return np.array(image)


def read_image(path: str | os.PathLike[str] | bytes, size: int = 160) -> NDArray[np.uint8]:
    """One image file, or its bytes, as a standard picture. Contrast is left as it is: it is evidence."""
    require_extra("images", "PIL")
    try:
        return _decode(path if isinstance(path, bytes) else os.fspath(path)).resized(size)
    except Unreadable as fault:
        raise InputError(f"{'The image' if isinstance(path, bytes) else path} {fault}") from None


def _decode(path: str | bytes) -> Levels:
    with opened(path) as file:
        return dicom.decode(file) if dicom.is_dicom(file) else pixels.decode(file)


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], scheduler: str | None, chunk: int = CHUNK
) -> Iterator[Result]:
    """`map` in chunks, here or on a cluster, with each chunk shared among the cores."""
    chunks = (items[start : start + chunk] for start in range(0, len(items), chunk))
    for results in imap(partial(threaded, function), chunks, scheduler if items else None):
        yield from results
