"""A window around each case's largest lesion, and what a network sees along the outline in it.

All windows of a run have one width. If it followed the outline, a generous outline would look like any other.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from annoshift.core.arrays import Bools, Floats
from annoshift.core.scanner import Look
from annoshift.inputs.image.encoders import BATCH, reproducible
from annoshift.inputs.image.maps import CELLS, SIDE, feature_maps
from annoshift.inputs.image.resnet import Images
from annoshift.inputs.image.scanner.colour import colour_descriptors
from annoshift.inputs.image.scanner.descriptors import descriptors
from annoshift.inputs.image.scanner.transforms import grey_squares

# Copies of each outline are shrunk and grown by these natural logs of its area.
STEPS = np.array([-0.8, -0.4, 0.0, 0.4, 0.8])
ARCS = 8  # into which each copy is cut

_WIDTH = 2.5  # of a window, in diameters of a large lesion
_LARGE = 90  # the percentile of the lesions' sizes that counts as large
_JITTER = 0.12  # of the width, by which a lesion may lie off the centre, so that the place alone tells little
_FEWEST_PIXELS = 32  # across a window's picture
_SMALLEST = 12  # pixels of a window that a lesion must cover, and leave free
_THICKNESS = 1.5  # pixels of a window on either side of an outline, over which features are averaged


@dataclass(frozen=True, eq=False)
class Window:
    picture: Images
    arcs: NDArray[np.float32]  # (steps, arcs, cells): the weights that average a feature map along each arc
    log_size: float  # of what is outlined within it


@dataclass(frozen=True, eq=False)
class Seen:
    """A row for each window."""

    along: NDArray[np.float32]  # (windows, steps, arcs, features)
    log_size: Floats
    content: NDArray[np.float32]  # the features' means over the window
    texture: Floats  # its spectrum, histogram and colours, in which scanners differ

    def take(self, rows: Any) -> Seen:
        return Seen(*(values[rows] for values in vars(self).values()))

    def followed_by(self, other: Seen) -> Seen:
        return Seen(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Frame:
    """The windows' size."""

    width: float  # in mm, or in the images' pixels where those have no size
    pixels: int  # across a window's picture

    @classmethod
    def fitting(cls, areas: Floats, image_side: float, pixel: float) -> Frame:
        """For lesions of these areas, in images that are at most so wide and have pixels of this size."""
        width = min(_WIDTH * 2 * math.sqrt(np.percentile(areas, _LARGE) / math.pi), image_side)
        width = max(width, _FEWEST_PIXELS * pixel)
        return cls(width, min(round(width / pixel), SIDE))

    def cut(self, image: Images, mask: Bools, spacing: Sequence[float]) -> Window | None:
        """None if the lesion is too small to be seen in it, or fills it."""
        labels, _ = ndimage.label(mask, np.ones((3, 3)))
        largest = np.argwhere(labels == np.bincount(labels[mask]).argmax())
        sides = np.maximum(np.rint(self.width / np.asarray(spacing)), 1).astype(int)
        jitter = np.random.default_rng(zlib.crc32(image.tobytes())).uniform(-_JITTER, _JITTER, 2)
        room = np.subtract(mask.shape, sides)
        start = np.rint(largest.mean(axis=0) + (jitter - 0.5) * sides).astype(int)
        start = start.clip(np.minimum(room, 0), np.maximum(room, 0))
        places = [first + np.arange(side) for first, side in zip(start, sides, strict=True)]
        nearest = [own.clip(0, side - 1) for own, side in zip(places, mask.shape, strict=True)]
        in_image = np.outer(*(own == near for own, near in zip(places, nearest, strict=True)))
        drawn, valid = (
            _resized(own * np.uint8(255), SIDE) > 127 for own in (mask[np.ix_(*nearest)], in_image)
        )
        if min((drawn & valid).sum(), (~drawn & valid).sum()) < _SMALLEST:
            return None
        picture = _resized(image[np.ix_(*nearest)], self.pixels)
        return Window(picture, _arcs(drawn, valid), math.log((drawn & valid).sum()))


def _resized(values: Images, side: int) -> Images:
    return np.asarray(Image.fromarray(values).resize((side, side), Image.Resampling.BICUBIC))


def _arcs(drawn: Bools, valid: Bools) -> NDArray[np.float32]:
    """Where the image ends, a lesion's edge wasn't chosen by anyone. So only `valid` pixels count."""
    outside, inside = (ndimage.distance_transform_edt(own) for own in (~drawn, drawn))
    distance = ndimage.gaussian_filter(np.where(drawn, 0.5 - inside, outside - 0.5), 0.7)[valid]
    rows, columns = np.nonzero(valid)
    own = drawn[valid]
    angle = np.arctan2(rows - rows[own].mean(), columns - columns[own].mean())
    arcs = []
    for level in np.quantile(distance, np.minimum(own.mean() * np.exp(STEPS), 1)):
        off = np.abs(distance - level)
        band = np.flatnonzero(off < max(_THICKNESS, np.partition(off, ARCS)[ARCS] + 1e-6))
        for arc in np.array_split(band[np.argsort(angle[band])], ARCS):
            weights = np.maximum(_THICKNESS - off[arc], 1e-3)
            arcs.append(
                (_bilinear()[:, rows[arc]] * weights) @ _bilinear()[:, columns[arc]].T / weights.sum()
            )
    return np.array(arcs, np.float32).reshape(len(STEPS), ARCS, -1)


@cache
def _bilinear() -> Floats:
    """The share that each cell of a feature map has in each pixel, along one axis."""
    centres = (np.arange(SIDE) + 0.5) * CELLS / SIDE - 0.5
    return np.array([np.interp(centres, np.arange(CELLS), cell) for cell in np.eye(CELLS)])


def look_at(windows: Sequence[Window], pictures: Images, weights_file: Path | None = None) -> Seen:
    """`pictures` are the windows' own, or those after a correction."""
    along, content = [], []
    with reproducible():
        for start in range(0, len(windows), BATCH):
            maps = feature_maps(pictures[start : start + BATCH], weights_file)
            maps = maps.reshape(len(maps), CELLS**2, -1)
            along += [window.arcs @ own for window, own in zip(windows[start:], maps, strict=False)]
            content.append(maps.mean(axis=1))
    texture = descriptors(grey_squares(pictures), Look())[:, :-1]  # the last depends on the other pictures
    if pictures.ndim == 4:
        texture = np.hstack([texture, colour_descriptors(pictures)])
    sizes = np.array([window.log_size for window in windows])
    return Seen(np.array(along), sizes, np.concatenate(content), texture)
