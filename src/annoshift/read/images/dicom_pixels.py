"""The values stored in one frame of a DICOM image, and the elements that describe it.

pydicom unpacks what it can by itself. The JPEG family goes to imagecodecs, since of pydicom's plug-ins for
lossless JPEG, one is under the GPL and the other ends the whole process on a damaged file.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images.pixels import SEVERAL, Unreadable, check_size
from annoshift.util.errors import require_extra

if TYPE_CHECKING:
    from pydicom import Dataset

_JPEG_2000_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"


def frames(data: Dataset) -> int:
    return max(int(data.get("NumberOfFrames") or 1), 1)


def part(data: Dataset, name: str) -> Dataset:
    """Enhanced DICOM keeps some elements in a group of their own."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if data.get(groups) and data[groups][0].get(name):
            return data[groups][0][name][0]
    return data


def first(data: Dataset, name: str) -> float | None:
    return float(np.ravel(data[name].value)[0]) if name in data and data[name].VM else None


def stored_values(data: Dataset, frame: int, colour: bool) -> NDArray[Any]:
    """(rows, columns), or with a third axis for RGB. Without `colour`, a JPEG's luma alone will do."""
    from pydicom import uid
    from pydicom.pixels import pixel_array

    syntax = data.file_meta.TransferSyntaxUID
    if not any(f"{kind}PixelData" in data for kind in ("", "Float", "DoubleFloat")):
        raise ValueError("it ends before its pixels")
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        plugin = "pydicom" if syntax == uid.RLELossless else ""
        values = pixel_array(data, index=frame if frames(data) > 1 else None, decoding_plugin=plugin)
    elif syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        values = _unpacked(data, frame, colour)
    else:
        raise Unreadable(
            f"is DICOM in an encoding that we don't read ({syntax.name}). Export it uncompressed."
        )
    if values.shape not in ((data.Rows, data.Columns), (data.Rows, data.Columns, 3)):
        raise Unreadable(SEVERAL)
    return values


def _unpacked(data: Dataset, index: int, colour: bool) -> NDArray[Any]:
    require_extra("images", "imagecodecs")
    import imagecodecs
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.pixels import convert_color_space

    frame = get_frame(data.PixelData, index, number_of_frames=frames(data))
    syntax = data.file_meta.TransferSyntaxUID
    if _END not in frame[-512:]:  # a JPEG decoder would fill in the rest
        raise ValueError("its pixels are cut short")
    shape = (data.Rows, data.Columns, *([3] if data.SamplesPerPixel > 1 else []))
    room: Any = bytearray(2 * int(np.prod(shape)))  # so that a frame can't be larger than its header says
    luma = data.PhotometricInterpretation.startswith(("YBR_FULL", "YBR_PARTIAL"))
    if syntax in uid.JPEG2000TransferSyntaxes:
        start = frame.index(_JPEG_2000_START)
        check_size(*struct.unpack_from(">II", frame, start + 8))
        values = imagecodecs.jpeg2k_decode(frame[start:], planar=False)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=room)
    else:
        as_stored = "RGB" if len(shape) == 3 else None  # no conversion
        luma |= frame[6:10] == b"JFIF" and syntax == uid.JPEGBaseline8Bit
        values = imagecodecs.jpeg8_decode(frame, colorspace=as_stored, outcolorspace=as_stored, out=room)
    if values.shape != shape:
        raise ValueError("its pixels don't match its header")
    if values.ndim == 3 and luma:
        return convert_color_space(values, "YBR_FULL", "RGB") if colour else values[..., 0]
    if values.ndim == 3:
        return values
    if data.PixelRepresentation and values.dtype.kind == "u":  # the codecs leave the sign to the header
        spare = max(8 * values.itemsize - data.BitsStored, 0)
        return (values.view(f"i{values.itemsize}") << spare) >> spare
    return values
