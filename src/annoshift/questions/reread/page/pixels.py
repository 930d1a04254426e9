"""An image's values, packed without loss for pixels.js. No name or header of its file comes along."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images.viewing import WATER, viewed

_BLOCK = 4_000_000  # values: a volume is cut into blocks of slices, which the page opens as it needs them
_SOFT_TISSUE = (-160, 240)  # HU
_UNSTATED = 4050  # HU: a CT that states no window is shown through all 4,096


def store_image(code: str, path: str, folder: Path) -> dict[str, Any]:
    """Write a case's blocks, and give its shape.

    A block is a style sheet. A page opened from a disk may read only those and scripts, and Chromium keeps
    every script's text in memory.
    """
    values, window, aspect, ct = viewed(path)
    slices, height, width = values.shape[:3]
    per_block = max(_BLOCK // values[0].size, 1)
    for number, start in enumerate(range(0, slices, per_block)):
        name, text = f"{code}-{number}", base64.b64encode(_packed(values[start : start + per_block]))
        (folder / f"{name}.css").write_bytes(b'.%s::before{content:"%s"}' % (name.encode(), text))
    return {
        "width": width,
        "height": height,
        "slices": slices,
        "perBlock": per_block,
        "channels": 3 if values.ndim == 4 else 1,
        "bytes": values.itemsize,
        "window": [float(end) for end in window],
        "range": [int(values.min()), int(values.max())],
        "aspect": float(aspect),
        "ct": ct,
    }


def shown_alike(shapes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The cases' `shapes` for the page, and if all are CT, the value of 0 HU as `water`.

    A CT's stated window is its site's habit, so all open in the commonest. Among other images, units would
    mark out the CTs, so none has any.
    """
    plain = [{key: value for key, value in shape.items() if key != "ct"} for shape in shapes]
    if not shapes or not all(shape["ct"] for shape in shapes):
        return {"shapes": plain, "water": None}
    windows = [tuple(round(end - WATER, -1) for end in shape["window"]) for shape in shapes]
    stated = [(black, white) for black, white in windows if white - black < _UNSTATED]
    window = [end + WATER for end in mode(stated or [_SOFT_TISSUE])]
    alike = {"window": window, "range": [0, max(4095, *(shape["range"][1] for shape in shapes))]}
    return {"shapes": [shape | alike for shape in plain], "water": WATER}


def text_of(block: Path) -> str:
    """A block's packed values, for a page that holds them itself."""
    return block.read_text().split('"')[1]


def _packed(values: NDArray[Any]) -> bytes:
    """Each pixel's step from the one before, as 0, −1, 1, −2... → 0, 1, 2, 3..., low bytes first."""
    pixels = values.reshape(-1, 3 if values.ndim == 4 else 1)
    steps = np.diff(pixels, axis=0, prepend=np.zeros_like(pixels[:1])).view(f"i{values.itemsize}")
    folded = ((steps << 1) ^ (steps >> (8 * values.itemsize - 1))).astype(f"<i{values.itemsize}")
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return packer.compress(folded.reshape(-1, 1).view(np.uint8).T.tobytes()) + packer.flush()
