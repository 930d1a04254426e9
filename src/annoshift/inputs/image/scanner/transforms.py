"""Give pictures another scanner's look."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, zoom

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Grey, Kernel, Look, Optics, Stack, Tint
from annoshift.read.images.pixels import LUMA

Pixels = NDArray[np.float32]

_VERSION = 1  # of `apply`: it is part of the key under which embeddings are cached
_NOISE_STARTS = 2**20


def apply(look: Look, pictures: Stack, tint: Tint | None = None) -> Stack:
    """A stack of pictures with that look. A picture's noise is drawn by its content, whatever its row."""
    changed = np.empty(pictures.shape, np.uint8)
    for row, picture in enumerate(pictures):
        changed[row] = Change(look, tint or Tint())(picture)
    return changed


def grey_squares(pictures: Stack) -> Grey:
    """The luminance of each picture's central square, from which everything but colour is estimated."""
    height, width = pictures.shape[1:3]
    side = min(height, width)
    squares = pictures[:, (height - side) // 2 :, (width - side) // 2 :][:, :side, :side]
    if squares.ndim == 3:
        return np.ascontiguousarray(squares)
    return np.array([np.rint(square @ LUMA) for square in squares], np.uint8)


@dataclass(frozen=True)
class Change:
    """A look and a tint, as the `Transform` of one picture."""

    look: Look
    tint: Tint = field(default_factory=Tint)

    @property
    def key(self) -> str:
        return f"{_VERSION} {self.look!r}" + ("" if self.tint == Tint() else f" {self.tint!r}")

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        look = self.look
        if self == Change(Look()):
            return picture
        planes = picture if picture.ndim == 2 else np.moveaxis(picture, 2, 0)
        x = _through(look.optics, planes.astype(np.float32))
        for draw, grain in enumerate(look.grains, 1):
            x += grain.sd * _through(grain.optics, _white(picture, draw))
        x = curved(x, look.gamma_before)
        level = float(x.mean() if x.ndim == 2 else x.mean(axis=(1, 2)) @ LUMA)
        x = curved(look.gain * x + (look.offset + look.exposure * level), look.gamma_after)
        if look.noise:
            x += look.noise * _white(picture, 0)
        x = x if x.ndim == 2 else tinted(np.moveaxis(x, 0, 2), self.tint)
        return np.ascontiguousarray(np.rint(x, out=x).clip(0, 255, out=x), dtype=np.uint8)


def tinted(x: Pixels, tint: Tint) -> Pixels:
    """RGB levels, along the last axis, with another white balance and saturation."""
    saturate = tint.saturation * np.eye(3) + (1 - tint.saturation) * LUMA[:, None]
    mix = np.diag(tint.gains) @ saturate if tint.gains_first else saturate @ np.diag(tint.gains)
    return np.asarray((x @ mix.astype(np.float32)).clip(0, 255))


def curved(levels: Pixels, gamma: float) -> Pixels:
    return levels if gamma == 1 else 255 * (levels.clip(1e-3, 255) / 255) ** gamma


def _through(optics: Optics, x: Pixels) -> Pixels:
    if optics == Optics():
        return x
    down, across = (
        matrix(
            replace(optics, pixels=optics.pixels and round(optics.pixels * side / min(x.shape[-2:]))), side
        )
        for side in x.shape[-2:]
    )
    return down @ x @ across.T


@lru_cache(maxsize=16)
def matrix(optics: Optics, size: int) -> Pixels:
    """What the optics do to a column of pixels. They do the same to a row."""
    along = gaussian_filter1d(np.eye(size), optics.blur, axis=0) if optics.blur else np.eye(size)
    if optics.pixels:
        down = _resize(size, optics.pixels, optics.down, optics.centred)
        trip = _resize(optics.pixels, size, optics.up, optics.centred) @ down
        along = along @ trip if optics.blur_last else trip @ along
    return np.where(np.abs(along) < 1e-9, 0, along).astype(np.float32)


@lru_cache(maxsize=16)
def _resize(old: int, new: int, kernel: Kernel, centred: bool) -> Floats:
    """Interpolation weights: as Pillow's, or if centred as those of SciPy's zoom, which never smooths."""
    if centred:
        order = 3 if kernel == "cubic" else 1
        return np.asarray(zoom(np.eye(old), (new / old, 1), order=order, mode="mirror"))
    reach = 1.0 if kernel == "point" else max(old / new, 1.0)
    offsets = (np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * old / new) / reach
    d = np.abs(offsets)
    if kernel == "lanczos":
        weights = (d < 3) * np.sinc(d) * np.sinc(d / 3)
    elif kernel == "cubic":  # Keys's, with a = −1/2
        weights = np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, (d < 2) * (((2.5 - 0.5 * d) * d - 4) * d + 2))
    elif kernel == "box":
        weights = ((offsets > -0.5 + 1e-9) & (offsets <= 0.5 + 1e-9)).astype(float)
    else:
        weights = np.maximum(1 - d, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _white(picture: Grey, draw: int) -> Pixels:
    """A stretch of one long noise record, which is far quicker than fresh random numbers."""
    start = (zlib.crc32(picture.tobytes()) + 190_027 * draw) % _NOISE_STARTS
    size = picture.shape[0] * picture.shape[1]
    return _record(size)[start : start + size].reshape(picture.shape[:2])


@cache
def _record(pixels: int) -> Pixels:
    return np.random.default_rng(0).standard_normal(_NOISE_STARTS + pixels, dtype=np.float32)
