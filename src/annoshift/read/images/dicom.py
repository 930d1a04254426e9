"""DICOM files to levels, as a viewer would first show them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images.dicom_pixels import first, part, stored_values
from annoshift.read.images.pixels import (
    Levels,
    Unreadable,
    Window,
    between,
    bits_for,
    channels,
    check_size,
    eight_bit,
    spaced,
)
from annoshift.read.images.stacks import each_frame, is_sliced, turning, volume_frames
from annoshift.util.errors import require_extra

if TYPE_CHECKING:
    from pydicom import Dataset

HOUNSFIELD = (-1024, 3071)
UNSTATED = "?"  # the modality of measured values whose file doesn't say what they measure
_PLACEHOLDER = re.compile(r"\W*(anon|anonym(ous|i[sz]ed)|unknown|none|n/?a|removed|patient|0+|x+)?\W*", re.I)


class NoImage(Unreadable):
    """A report, a segmentation, an index or the like, which archives keep beside their images."""


def is_dicom(file: BinaryIO) -> bool:
    """By its mark, or for older files that lack one, by the group of its first element."""
    file.seek(0)
    start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")


def header(file: BinaryIO, *, pixels: bool = False) -> Dataset:
    """An image within the limit, not yet decoded."""
    require_extra("images", "pydicom")
    from pydicom import dcmread
    from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

    file.seek(0)
    data = dcmread(file, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in data.file_meta:
        implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    if "Rows" not in data:
        kind = data.file_meta.get("MediaStorageSOPClassUID") or data.get("SOPClassUID")
        if kind and kind.name.endswith("Storage") and "Image" not in kind.name:
            raise NoImage
        raise Unreadable("is DICOM that ends before its image. Replace it or remove it.")
    if data.get("Modality") in ("SEG", "RTDOSE"):
        raise NoImage
    check_size(data.Columns, data.Rows)
    return data


def has_channels(data: Dataset) -> bool:
    return not str(data.get("PhotometricInterpretation")).startswith("MONOCHROME")


def is_placeholder(patient: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(patient))


def modality(data: Dataset) -> str:
    """What its values measure. "" for a radiograph or a finished picture, which is shown as its file says."""
    rescale = part(data, "PixelValueTransformationSequence")
    as_stored = (first(rescale, "RescaleSlope") or 1) == 1 and not first(rescale, "RescaleIntercept")
    if not is_sliced(data) or has_channels(data) or (data.get("BitsAllocated") == 8 and as_stored):
        return ""
    return UNSTATED if data.get("Modality") in (None, "", "OT") else str(data.Modality)


def ct_window(data: Dataset) -> Window | None:
    """The first that a CT file states. In other modalities, windows are made anew for each slice."""
    view = part(data, "FrameVOILUTSequence")
    centre, width = first(view, "WindowCenter"), first(view, "WindowWidth")
    if data.get("Modality") != "CT" or centre is None or width is None or not width > 1:
        return None
    return centre - width / 2, centre + width / 2 - 1


def aspect(data: Dataset) -> float:
    """Width over height, once upright."""
    stored = float(data.Columns / data.Rows / _pixel_height(data))
    return 1 / stored if turning(data)[0] else stored


def _pixel_height(data: Dataset) -> float:
    """Over a pixel's width."""
    spacing = part(data, "PixelMeasuresSequence").get("PixelSpacing") or data.get("PixelAspectRatio")
    sides = np.array(spacing or [], float).ravel()
    return float(sides[0] / sides[1]) if len(sides) == 2 and sides.min() > 0 else 1.0


def decode(file: BinaryIO, colour: bool, most: int | None) -> list[Levels]:
    """Up to `most` of its frames, upright."""
    data = header(file, pixels=True)
    volume = volume_frames(data)
    chosen = each_frame(data, [volume[at] for at in spaced(len(volume), most)])
    return [_upright(stored_values(data, frame, colour), data, colour) for frame in chosen]


def _upright(stored: NDArray[Any], data: Dataset, colour: bool) -> Levels:
    (swapped, down, across), tall = turning(data), _pixel_height(data)
    stored = np.ascontiguousarray((stored.swapaxes(0, 1) if swapped else stored)[::down, ::across])
    return _levels(stored, data, colour)._replace(tall=1 / tall if swapped else tall)


def _levels(stored: NDArray[Any], data: Dataset, colour: bool) -> Levels:
    from pydicom.pixels import apply_color_lut

    if data.PhotometricInterpretation == "PALETTE COLOR":
        return Levels(channels(apply_color_lut(stored, data), colour))
    if stored.ndim == 3:
        return Levels(channels(eight_bit(stored, data.BitsStored if data.BitsStored < 16 else 0), colour))
    negative = (
        data.PhotometricInterpretation == "MONOCHROME1" or data.get("PresentationLUTShape") == "INVERSE"
    )
    if (padding := _padding(stored, data)) is None:
        values = _rescaled(stored, data)
        return Levels(_shown(stored, values, data), negative, values)
    stored = np.where(padding, stored[~padding].min(), stored)
    values = _rescaled(stored, data)
    shown = _shown(stored, values, data)
    black = 0 if not negative else 255 if shown.dtype == np.uint8 else shown.max()
    values = np.where(padding, values.max() if negative else values.min(), values)
    return Levels(np.where(padding, black, shown).astype(shown.dtype), negative, values)


def _padding(stored: NDArray[Any], data: Dataset) -> NDArray[np.bool_] | None:
    """The pixels that only fill the image out to a rectangle, if some do and some don't."""
    if (value := first(data, "PixelPaddingValue")) is None:
        return None
    limit = first(data, "PixelPaddingRangeLimit")
    # The cast gives them the sign of the stored values.
    ends = np.array([value, value if limit is None else limit], np.int64).astype(stored.dtype)
    padding = (stored >= ends.min()) & (stored <= ends.max())
    return padding if 0 < padding.mean() < 1 else None


def _shown(stored: NDArray[Any], values: NDArray[np.float32], data: Dataset) -> NDArray[Any]:
    """The rescaled `values`, through the first VOI table or window."""
    view = part(data, "FrameVOILUTSequence")
    if tables := view.get("VOILUTSequence"):
        return _looked_up(values, tables[0], data.file_meta.TransferSyntaxUID.is_little_endian)
    centre, width = first(view, "WindowCenter"), first(view, "WindowWidth")
    if centre is not None and width is not None and width > 0:
        return _windowed(values, centre, width, view.get("VOILUTFunction"))
    return _unwindowed(stored, values, data)


def _looked_up(values: NDArray[np.float32], table: Dataset, little_endian: bool) -> NDArray[np.uint8]:
    """Through a VOI table. pydicom's look-up wraps an 8-bit table's indices, and misreads a packed one."""
    size, start, declared = table.LUTDescriptor
    raw, size = table.LUTData, size or 2**16
    words = (
        np.frombuffer(raw, "<u2" if little_endian else ">u2")
        if isinstance(raw, bytes)
        else np.array(raw, "<u2")
    )
    entries = words if len(words) >= size else words.astype("<u2").view(np.uint8)  # two to a word
    used = bits_for(float(entries.max()))  # 16 is often only the container's size
    white = 2 ** (used if declared == 16 else max(declared, used)) - 1
    return between(entries[np.clip(np.rint(values) - start, 0, size - 1).astype(np.intp)], 0, white)


def _rescaled(stored: NDArray[Any], data: Dataset) -> NDArray[np.float32]:
    from pydicom.pixels import apply_modality_lut

    if data.get("ModalityLUTSequence"):
        return apply_modality_lut(stored.astype(np.int32), data).astype(np.float32)
    rescale = part(data, "PixelValueTransformationSequence")
    values = stored.astype(np.float32)
    values *= first(rescale, "RescaleSlope") or 1
    values += first(rescale, "RescaleIntercept") or 0
    return values


def _windowed(
    values: NDArray[np.float32], centre: float, width: float, function: str | None
) -> NDArray[np.uint8]:
    """pydicom takes the range of its output from a dataset, so it is given that of 8 bits."""
    from pydicom import Dataset
    from pydicom.pixels import apply_windowing

    shown = Dataset()
    shown.PhotometricInterpretation, shown.BitsStored, shown.PixelRepresentation = "MONOCHROME2", 8, 0
    shown.WindowCenter, shown.WindowWidth = centre, width
    known = function in ("SIGMOID", "LINEAR_EXACT")
    shown.VOILUTFunction = function if known else "LINEAR" if width > 1 else "LINEAR_EXACT"
    rows = np.array_split(values, values.size // 2**20 + 1)  # it makes several copies in float64
    return np.concatenate([np.rint(apply_windowing(some, shown)).astype(np.uint8) for some in rows])


def _unwindowed(stored: NDArray[Any], values: NDArray[np.float32], data: Dataset) -> NDArray[Any]:
    """All that the file could hold runs from black to white, so that an image's own contrast is kept."""
    if tables := data.get("ModalityLUTSequence"):
        return between(values, 0, 2 ** tables[0].LUTDescriptor[2] - 1)
    rescale = part(data, "PixelValueTransformationSequence")
    if data.get("Modality") == "CT" and first(rescale, "RescaleIntercept") is not None:
        return between(values, *HOUNSFIELD)
    bits, low, high = data.get("BitsStored", 32), float(stored.min()), float(stored.max())
    if bits >= 16:  # that is the container's size, which says nothing of the values
        if 0 <= values.min() <= values.max() < 2**16:
            return values
        if low >= -0.2 * high:  # a little below zero is noise
            return np.maximum(stored, 0)
        bits = bits_for(min(2 * max(-low - 1, high), 2**16 - 1))
    start = -(2 ** (bits - 1)) if data.get("PixelRepresentation", 1) else 0
    return between(values, *sorted(_rescaled(np.array([start, start + 2**bits - 1]), data)))
