"""An image or a volume for a person to read: at full resolution and depth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images.files import decode
from annoshift.read.images.pixels import Levels, Unreadable, bits_for
from annoshift.util.errors import InputError

_FITTED = 100_000  # pixels from which a window is worked out


class Viewed(NamedTuple):
    values: NDArray[Any]  # uint8 or uint16, higher is brighter: (slices, height, width), and 3 for colour
    window: tuple[float, float]  # the values to show as black and white at first
    aspect: float  # a pixel's height over its width


def viewed(path: str) -> Viewed:
    try:
        slices = decode(path, colour=True)
        middle = slices[len(slices) // 2]
        slices = [one for one in slices if one.values.shape == middle.values.shape]  # not a localiser
        values = np.stack([one.values if one.measured is None else one.measured for one in slices])
        black, white = _window(slices)
    except Unreadable as fault:
        raise InputError(f"{path} {fault}") from None
    if values.ndim == 4 and not np.ptp(values, axis=3).any():
        values = values[..., 0]
    low, high = min(float(values.min()), 0), float(values.max())
    if values.dtype not in (np.uint8, np.uint16):
        whole = high - low < 2**16 and high - low > 1 and np.array_equal(np.rint(values), values)
        scale = 1.0 if whole else 65535 / max(high - low, 1e-30)
        values = np.rint((values.astype(np.float32) - low) * scale).astype(np.uint16)
        black, white = (black - low) * scale, (white - low) * scale
    if middle.negative:
        top = max(int(values.max()), min(round(white), np.iinfo(values.dtype).max))
        values, black, white = top - values, top - white, top - black
    if values.max() < 256:
        values = values.astype(np.uint8, copy=False)
    return Viewed(values, (black, white), middle.tall)


def _window(slices: Sequence[Levels]) -> tuple[float, float]:
    """The straight window that comes closest to how the file is shown, which may be through a curve."""
    middle, peak = slices[len(slices) // 2], max(one.peak for one in slices)
    white = 2 ** bits_for(peak) - 1 if peak else 255 if middle.values.dtype == np.uint8 else 1
    if middle.measured is None:
        return 0.0, float(white)
    step = middle.values.size // _FITTED + 1
    shown, measured = middle.values.ravel()[::step], middle.measured.ravel()[::step]
    within = (shown > 0) & (shown < white)
    if len(np.unique(shown[within])) < 2:
        return float(measured.min()), max(float(measured.max()), float(measured.min()) + 1)
    slope, offset = np.polyfit(measured[within].astype(float), shown[within].astype(float), 1)
    return float(-offset / slope), float((white - offset) / slope)
