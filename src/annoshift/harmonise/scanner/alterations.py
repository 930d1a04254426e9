"""What scanners, cameras and exports do to a picture without changing what it shows.

A picture and its altered copy should get the same severity score, so they teach the score what to ignore.
"""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Step = Callable[[Image.Image, Generator], Image.Image]

_VERSION = 1  # raise it with any change to the results: it is part of the key of cached embeddings


@dataclass(frozen=True)
class Altered:
    """A `Transform` that draws its alterations by the picture's content, so its row changes nothing."""

    draw: int = 0

    @property
    def key(self) -> str:
        return f"altered {_VERSION} {self.draw}"

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        rng = np.random.default_rng([zlib.crc32(picture.tobytes()), self.draw])
        steps = STEPS if picture.ndim == 2 else (*STEPS, *COLOUR_STEPS)
        image = Image.fromarray(picture)
        for k in np.sort(rng.choice(len(steps), rng.integers(1, 3), replace=False)):
            image = steps[k](image, rng)
        return np.array(image)


def _from_levels(levels: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))


def _radii(image: Image.Image) -> NDArray[np.floating]:
    """Each pixel's distance from the centre, where the edges' middles are at 1."""
    radii = np.hypot(np.linspace(-1, 1, image.height)[:, None], np.linspace(-1, 1, image.width))
    return radii if image.mode == "L" else radii[..., None]


def _cropped(image: Image.Image, rng: Generator) -> Image.Image:
    size = np.array(image.size)
    kept = size * np.minimum(rng.uniform(0.72, 0.97) * rng.uniform(0.95, 1.05, 2), 1)
    start = (size - kept) * rng.uniform(0.25, 0.75, 2)
    return image.resize(image.size, Image.Resampling.BICUBIC, (*start, *(start + kept)))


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


def _denoised(image: Image.Image, rng: Generator) -> Image.Image:
    return image.filter(ImageFilter.MedianFilter(3 if rng.random() < 0.7 else 5))


def _resampled(image: Image.Image, rng: Generator) -> Image.Image:
    share, kernel = rng.uniform(0.35, 0.8), Image.Resampling(int(rng.integers(4)))
    small = [max(round(share * side), 1) for side in image.size]
    return image.resize(small, kernel).resize(image.size, kernel)


def _toned(image: Image.Image, rng: Generator) -> Image.Image:
    levels = 255 * (np.asarray(image) / 255) ** np.exp(rng.uniform(-0.5, 0.5))
    return _from_levels(levels.mean() + rng.uniform(0.55, 1.3) * (levels - levels.mean()) + rng.normal(0, 15))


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


def _saturated(image: Image.Image, rng: Generator) -> Image.Image:
    return ImageEnhance.Color(image).enhance(np.exp(rng.uniform(-0.7, 0.6)))


def _colours_mixed(image: Image.Image, rng: Generator) -> Image.Image:
    """Another sensor or stain: each channel leaks into the others, and grey stays grey."""
    leak = rng.normal(0, 0.25, (3, 3))
    return _from_levels(np.asarray(image) @ (np.eye(3) + leak - leak.mean(axis=0)))


STEPS: tuple[Step, ...] = (
    *(_cropped, _cropped, _widened, _turned, _blurred, _sharpened, _denoised, _resampled),
    *(_toned, _equalised, _lit_unevenly, _framed, _noisy, _lettered, _compressed),
)
COLOUR_STEPS: tuple[Step, ...] = (_tinted, _tinted, _saturated, _colours_mixed)
