"""An image or a volume for a person to read: at full resolution and depth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images import dicom
from annoshift.read.images.files import SeriesPath, decode
from annoshift.read.images.pixels import Levels, Unreadable, bits_for, opened
from annoshift.util.errors import InputError

WATER = 1024  # the value of 0 HU in a CT. Whatever lay further below it was padding, which differs by scanner
_FITTED = 100_000  # pixels from which a window is worked out
_FURTHEST = 100  # widths of the window, past which a stray value would leave no levels for the others


class Viewed(NamedTuple):
    values: NDArray[Any]  # uint8 or uint16, higher is brighter: (slices, height, width), and 3 for colour
    window: tuple[float, float]  # the values to show as black and white at first
    aspect: float  # a pixel's height over its width
    ct: bool  # the values are Hounsfield units plus `WATER`


def viewed(path: str) -> Viewed:
    try:
        slices = decode(path, colour=True)
        middle = slices[len(slices) // 2]
        slices = [one for one in slices if one.values.shape == middle.values.shape]  # not a localiser
        values = np.stack([one.values if one.measured is None else one.measured for one in slices])
        black, white = _window(slices)
        ct = not middle.negative and _is_ct(path, values)
    except Unreadable as fault:
        raise InputError(f"{path} {fault}") from None
    if values.ndim == 4 and not np.ptp(values, axis=3).any():
        values = values[..., 0]
    if values.dtype not in (np.uint8, np.uint16):
        low, step = (-WATER, 1.0) if ct else _packing(values, black, white)
        values = values.astype(np.float32).clip(low, low + 65535 * step)
        values = np.rint((values - low) / step).clip(max=65535).astype(np.uint16)
        black, white = (black - low) / step, (white - low) / step
    if middle.negative:
        top = max(int(values.max()), min(round(white), np.iinfo(values.dtype).max))
        values, black, white = top - values, top - white, top - black
    if values.max() < 256:
        values = values.astype(np.uint8, copy=False)
    return Viewed(values, (black, white), middle.tall, ct)


def _is_ct(path: str, values: NDArray[Any]) -> bool:
    """Whether the values are Hounsfield units: DICOM says so, and elsewhere a peak at that of air does."""
    if not values.min() < 0:
        return False
    with opened(path.files[0] if isinstance(path, SeriesPath) else path) as file:
        if dicom.is_dicom(file):
            return bool(dicom.header(file).get("Modality") == "CT")
    some = values.ravel()[:: values.size // _FITTED + 1]
    air, _, between = np.histogram(some, [-1050, -900, -450, -300])[0] / len(some)
    return bool(air > max(0.02, 3 * between))


def _packing(values: NDArray[Any], black: float, white: float) -> tuple[float, float]:
    """The value that becomes 0, and the step that fits the others in 16 bits: 1 for whole numbers."""
    low, high = float(values.min()), float(values.max())
    if 1 < high - min(low, 0) < 2**16 and np.array_equal(np.rint(values), values):
        return min(low, 0), 1.0
    reach = _FURTHEST * abs(white - black)
    low, high = max(low, black - reach), min(high, white + reach)
    span = high - low if high > low else abs(white - black)
    return low, span / 65535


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
