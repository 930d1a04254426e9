"""Images as standard pictures: upright, of 256 levels, and of one size, all grey or all in colour."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images import duplicates
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.files import Header, decode
from annoshift.read.images.pixels import SEVERAL, Levels, Unreadable, Window, bits_for, luminance
from annoshift.util.errors import InputError, require_extra
from annoshift.util.parallel import imap, threaded

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 128  # images in one task
MOST_SLICES = 32  # of a volume that are looked at
MOST_STRETCH = 1.1  # past which an image gets black margins instead
_LARGE_IMAGE = 9  # times the standard picture's pixels, from which that picture is kept in the cache


class Picture(NamedTuple):
    """An image or a volume that was read: enough to recognise it and to read it again."""

    path: str
    key: str  # equal for equal standard pictures
    scale: int | Window  # the run's window, or the bits that its values have; 0 for the fewest that hold them
    peak: float  # as `Levels.peak`
    aspect: float  # width over height
    sketch: bytes  # for finding copies
    slices: int = 1  # those that are looked at


@dataclass(frozen=True)
class Standard:
    """Makes standard pictures of one shape."""

    size: int  # the shorter side
    cache: Cache
    aspect: float = 1.0  # width over height
    colour: bool = False
    most_stretch: float = MOST_STRETCH

    @property
    def shape(self) -> tuple[int, ...]:
        height, width = round(self.size * max(1 / self.aspect, 1)), round(self.size * max(self.aspect, 1))
        return (height, width, 3) if self.colour else (height, width)

    def has_margins(self, aspect: float) -> bool:
        """Whether stretching an image of this shape would distort it."""
        return max(aspect / self.aspect, self.aspect / aspect) > self.most_stretch

    def survey(self, item: tuple[Header, int | Window]) -> Picture | Unreadable:
        """Read a case, by that many bits or through that window, unless the cache knows its bytes."""
        header, scale = item
        plain = self.shape == (self.size, self.size) and not self.has_margins(header.aspect)
        frame = () if plain else (self.shape, self.most_stretch)
        key = digest(header.reading, duplicates.VERSION, header.content, self.size, scale, *frame)
        stored, slices = self.cache.get("files", key), min(header.slices, MOST_SLICES)
        if stored and not (plain and self.has_margins(json.loads(stored)["aspect"])):
            known = json.loads(stored)
            mark = bytes.fromhex(known["sketch"])
            return Picture(header.path, known["key"], scale, known["peak"], known["aspect"], mark, slices)
        try:
            levels = decode(header.path, self.colour, MOST_SLICES)
            fitted = self._fitted(levels, scale)
        except Unreadable as fault:
            return fault.with_traceback(None)
        framed = self._framed(fitted)
        peak = max(one.peak for one in levels) if isinstance(scale, int) else 0.0
        mark = duplicates.sketch(luminance(fitted[0] if slices == 1 else np.mean(fitted, 0).astype(np.uint8)))
        picture = Picture(header.path, self._key(framed), scale, peak, levels[0].aspect, mark, slices)
        if slices > 1 or levels[0].values.size > _LARGE_IMAGE * framed.size:
            self.cache.put("pictures", picture.key, framed.tobytes())
        known = {"key": picture.key, "peak": picture.peak, "aspect": picture.aspect}
        self.cache.put("files", key, json.dumps(known | {"sketch": picture.sketch.hex()}).encode())
        return picture

    def slices(self, picture: Picture) -> NDArray[np.uint8]:
        """(slices, height, width), with a last axis for colour. An ordinary image is one slice."""
        if stored := self.cache.get("pictures", picture.key):
            return np.frombuffer(stored, np.uint8).reshape(-1, *self.shape).copy()
        try:
            framed = self._framed(self._fitted(decode(picture.path, self.colour, MOST_SLICES), picture.scale))
        except Unreadable as fault:
            raise InputError(f"{picture.path} was read earlier, but now it {fault}") from None
        if self._key(framed) != picture.key:
            raise InputError(
                f"{picture.path} no longer gives the picture that it gave earlier. Run again; if the file "
                "hasn't changed, delete the cache first."
            )
        return framed

    def _key(self, framed: NDArray[np.uint8]) -> str:
        return digest(framed.tobytes(), *([] if self.shape == (self.size, self.size) else [self.shape]))

    def _fitted(self, slices: Sequence[Levels], scale: int | Window) -> list[NDArray[np.uint8]]:
        """Resized to fill the frame, or to fit within it. A volume's slices share a depth and a shape."""
        height, width = self.shape[:2]
        if self.has_margins(aspect := slices[len(slices) // 2].aspect):
            height, width = min(height, round(width / aspect)), min(width, round(height * aspect))
        if isinstance(scale, int):
            peak = max(levels.peak for levels in slices)
            bits = scale or (bits_for(peak) if 0 < peak < 2**16 else 0)
        else:
            slices, bits = [levels.through(scale) for levels in slices], 0
        resized = [levels.resized(max(width, 1), max(height, 1), bits) for levels in slices]
        return [np.dstack([one] * 3) if self.colour and one.ndim == 2 else one for one in resized]

    def _framed(self, fitted: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
        framed = np.zeros((len(fitted), *self.shape), np.uint8)
        height, width = fitted[0].shape[:2]
        top, left = (self.shape[0] - height) // 2, (self.shape[1] - width) // 2
        framed[:, top : top + height, left : left + width] = fitted
        return framed


def read_image(path: str | os.PathLike[str] | bytes, size: int = 160) -> NDArray[np.uint8]:
    """One image file, or its bytes, as the study takes it: grey and square. Contrast is left as it is."""
    require_extra("images", "PIL")
    try:
        first, *others = decode(path if isinstance(path, bytes) else os.fspath(path), most=2)
        if others:
            raise Unreadable(SEVERAL)
        return first.resized(size, size)
    except Unreadable as fault:
        raise InputError(f"{'The image' if isinstance(path, bytes) else path} {fault}") from None


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], scheduler: str | None, chunk: int = CHUNK
) -> Iterator[Result]:
    """`map` in chunks, here or on a cluster, with each chunk shared among the cores."""
    chunks = (items[start : start + chunk] for start in range(0, len(items), chunk))
    for results in imap(partial(threaded, function), chunks, scheduler if items else None):
        yield from results
