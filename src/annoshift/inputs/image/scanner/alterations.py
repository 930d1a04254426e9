"""What scanners, cameras and exports do to a picture without changing what it shows.

A picture and its altered copy should get the same severity score, so they teach the score what to ignore.
"""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Step = Callable[[Image.Image, Generator], Image.Image]

_VERSION = 1  # raise it with any change to the results: it is part of the key of cached embeddings
_SIDE, _SIDE_IN_COLOUR = 96, 84  # the shorter one of a coarse picture; colour's encoder is slower
_DETAIL = 48  # pixels along that side, of the detail that is kept
_CONTRAST = 50  # its SD, in levels


@dataclass(frozen=True)
class Coarse:
    """A `Transform` to a small, smooth picture of standard brightness and contrast, after any alteration.

    That removes most of what compression, noise, sharpness, exposure and white balance do, whatever their
    kind. An alteration's strength is drawn by the picture's content, so its row changes nothing.
    """

    alteration: str | None = None  # a key of `ALTERATIONS`

    @property
    def key(self) -> str:
        return f"coarse {_VERSION} {self.alteration}"

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        image = Image.fromarray(picture)
        if self.alteration:
            rng = np.random.default_rng(zlib.crc32(picture.tobytes() + self.alteration.encode()))
            image = ALTERATIONS[self.alteration].step(image, rng)
        scale = min((_SIDE if picture.ndim == 2 else _SIDE_IN_COLOUR) / min(image.size), 1)
        size = [round(scale * side) for side in image.size]
        small = [max(round(_DETAIL * side / min(size)), 1) for side in size] if min(size) > _DETAIL else size
        bands = (band.convert("F").resize(small, Image.Resampling.BILINEAR) for band in image.split())
        levels = np.dstack([np.asarray(band.resize(size, Image.Resampling.BICUBIC)) for band in bands])
        levels -= levels.mean(axis=(0, 1))
        standard = 128 + _CONTRAST * levels / (levels.std() + 1e-3)
        return np.array(_from_levels(standard.reshape(size[1], size[0], *picture.shape[2:])))


def _from_levels(levels: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))


def _radii(image: Image.Image) -> NDArray[np.floating]:
    """Each pixel's distance from the centre, where the edges' middles are at 1."""
    radii = np.hypot(np.linspace(-1, 1, image.height)[:, None], np.linspace(-1, 1, image.width))
    return radii if image.mode == "L" else radii[..., None]


def _cropped(kept: float, across: float = 0.5, down: float = 0.5) -> Step:
    """To about this share of each side. The rest is cut before and after it, in these shares."""

    def step(image: Image.Image, rng: Generator) -> Image.Image:
        size = np.array(image.size)
        inner = size * (kept + rng.uniform(-0.03, 0.03))
        start = (size - inner) * (across, down)
        return image.resize(image.size, Image.Resampling.BICUBIC, (*start, *(start + inner)))

    return step


def _widened(image: Image.Image, rng: Generator) -> Image.Image:
    """A larger field of view, filled with the picture's own edge or with black."""
    margins = [[round(rng.uniform(0.02, 0.1) * side)] * 2 for side in (image.height, image.width)]
    levels = np.asarray(image)
    padding = [*margins, [0, 0]][: levels.ndim]
    wider = np.pad(levels, padding, "reflect") if rng.random() < 0.6 else np.pad(levels, padding)
    return Image.fromarray(wider).resize(image.size, Image.Resampling.BICUBIC)


def _turned(image: Image.Image, rng: Generator) -> Image.Image:
    return image.rotate(rng.uniform(-10, 10), Image.Resampling.BICUBIC)


def _blurred(image: Image.Image, rng: Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2)))


def _sharpened(image: Image.Image, rng: Generator) -> Image.Image:
    """From edge enhancement to local contrast, by the radius."""
    return image.filter(ImageFilter.UnsharpMask(2 ** rng.uniform(0, 4), int(rng.uniform(50, 180)), 0))


def _toned(way: int) -> Step:
    return lambda image, rng: _from_levels(
        255 * (np.asarray(image) / 255) ** np.exp(way * rng.uniform(0.15, 0.6))
    )


def _equalised(image: Image.Image, rng: Generator) -> Image.Image:
    spread = ImageOps.equalize(image) if rng.random() < 0.5 else ImageOps.autocontrast(image, 2)
    return Image.blend(image, spread, rng.uniform(0.3, 1))


def _lit_unevenly(image: Image.Image, rng: Generator) -> Image.Image:
    return _from_levels(np.asarray(image) * (1 - rng.uniform(-0.15, 0.45) * _radii(image) ** 2))


def _framed(image: Image.Image, rng: Generator) -> Image.Image:
    """As by a collimator, or a dermatoscope's tube."""
    return _from_levels(np.asarray(image) * ((rng.uniform(1, 1.35) - _radii(image)) / 0.05).clip(0, 1))


def _noisy(image: Image.Image, rng: Generator) -> Image.Image:
    return _from_levels(rng.normal(np.asarray(image), rng.uniform(2, 12)))


def _lettered(image: Image.Image, rng: Generator) -> Image.Image:
    marked, text = image.copy(), "".join(rng.choice(list("ALPRVk 0123456789"), rng.integers(1, 10)))
    corner = rng.choice([0.02, 0.65]) * image.width, rng.choice([0.02, 0.88]) * image.height
    ImageDraw.Draw(marked).text(
        corner, text, "white", font_size=max(image.height * rng.uniform(0.05, 0.1), 1)
    )
    return marked


def _compressed(image: Image.Image, rng: Generator) -> Image.Image:
    image.save(stored := io.BytesIO(), "JPEG", quality=int(rng.integers(12, 70)))
    return Image.open(stored, formats=["JPEG"])


def _tinted(image: Image.Image, rng: Generator) -> Image.Image:
    return _from_levels(np.asarray(image) * np.exp(rng.normal(0, 0.1, 3)))


def _saturated(way: int) -> Step:
    return lambda image, rng: ImageEnhance.Color(image).enhance(np.exp(way * rng.uniform(0.2, 0.6)))


def _hue_turned(way: int) -> Step:
    """As by another sensor or stain."""

    def step(image: Image.Image, rng: Generator) -> Image.Image:
        hue, *others = image.convert("HSV").split()
        turn = way * int(rng.integers(3, 14))
        return Image.merge("HSV", (hue.point(lambda level: (level + turn) % 256), *others)).convert("RGB")

    return step


class Alteration(NamedTuple):
    step: Step
    copies: int = 1  # in shares of the altered pictures. Coarse pictures still show geometry, so it gets most
    colour: bool = False  # only for colour


ALTERATIONS = {
    "cropped a little": Alteration(_cropped(0.93), 3),
    "cropped": Alteration(_cropped(0.86), 6),
    "cropped much": Alteration(_cropped(0.78), 3),
    "cropped at the left": Alteration(_cropped(0.88, across=1)),
    "cropped at the right": Alteration(_cropped(0.88, across=0)),
    "cropped at the top": Alteration(_cropped(0.88, down=1)),
    "cropped at the bottom": Alteration(_cropped(0.88, down=0)),
    "widened": Alteration(_widened, 2),
    "turned": Alteration(_turned),
    "framed": Alteration(_framed),
    "lettered": Alteration(_lettered),
    "lit unevenly": Alteration(_lit_unevenly),
    "blurred": Alteration(_blurred),
    "sharpened": Alteration(_sharpened),
    "noisy": Alteration(_noisy),
    "compressed": Alteration(_compressed),
    "darker": Alteration(_toned(1)),
    "lighter": Alteration(_toned(-1)),
    "equalised": Alteration(_equalised),
    "tinted": Alteration(_tinted, colour=True),
    "more saturated": Alteration(_saturated(1), colour=True),
    "less saturated": Alteration(_saturated(-1), colour=True),
    "yellower": Alteration(_hue_turned(1), colour=True),
    "bluer": Alteration(_hue_turned(-1), colour=True),
}
