"""Image files to square arrays of 256 grey levels."""

from __future__ import annotations

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from annoshift.errors import InputError, require_extra

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_CONVERT = "Save it as PNG, JPEG or TIFF."
_DEPTHS = (8, 10, 12, 14, 16)
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and its value for a negative
_BITS = "annoshift_bits"  # in a decoded image's info: the depth that its values were taken to have
log = logging.getLogger(__name__)


class _Unreadable(Exception):
    """Its text completes a sentence that starts with the image's name."""


def read_image(path: str | Path | bytes, size: int = 160) -> NDArray[np.uint8]:
    """An image file, or its bytes, as upright grey pixels resized to `size` × `size`.

    The whole image is kept, so one that isn't square is stretched. Contrast is left as it is, because
    a difference in contrast between two sites is evidence.
    """
    return _resized(_opened(path), size)


def _opened(path: str | Path | bytes) -> Image:
    require_extra("images", "PIL")
    name = "The image" if isinstance(path, bytes) else path
    try:
        with io.BytesIO(path) if isinstance(path, bytes) else Path(path).open("rb") as file:
            return _decode(file)
    except _Unreadable as error:
        raise InputError(f"{name} {error}") from None
    except OSError as error:
        raise InputError(f"{name} can't be opened: {error.strerror}. Check its path and rights.") from None


def read_images(
    paths: Sequence[str | Path], size: int = 160, progress: Callable[[int, int], object] | None = None
) -> NDArray[np.uint8]:
    """Many files, stacked. One error names the unreadable ones, so that they can be mended in one go."""
    images = np.empty((len(paths), size, size), np.uint8)
    faults: list[str] = []
    depths: dict[int, str | Path] = {}
    for row, path in enumerate(paths):
        try:
            image = _opened(path)
            images[row] = _resized(image, size)
            if _BITS in image.info:
                depths.setdefault(image.info[_BITS], path)
        except InputError as error:
            faults.append(str(error))
            if len(faults) == 10:
                faults.append("There may be more: reading stopped here.")
                break
        if progress:
            progress(row + 1, len(paths))
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))
    if len(depths) > 1:
        log.warning(
            "Deep images are scaled by the bits that their values use, and these differ: %s. If one scanner "
            "made them, the darker ones are now too bright: export them all as 8-bit, with one window.",
            ", ".join(f"{bits} in {path}" for bits, path in sorted(depths.items())),
        )
    return images


def from_pixels(pixels: NDArray[Any], size: int = 160) -> NDArray[np.uint8]:
    """What `read_image` gives for a file of these pixels: (height, width), with or without colours."""
    require_extra("images", "PIL")
    from PIL import Image

    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    try:
        if not shaped or not pixels.size or pixels.dtype.kind not in "buif":
            raise _Unreadable(f"is {pixels.dtype} with shape {pixels.shape}. Give numbers, (height, width).")
        _check_size(pixels.shape[1], pixels.shape[0])
        return _resized(_grey(Image.fromarray(_eight_bit(pixels)[0])), size)
    except _Unreadable as error:
        raise InputError(f"The image {error}") from None


def _decode(file: BinaryIO) -> Image:
    from PIL import Image, ImageOps, UnidentifiedImageError

    start = file.read(132)
    try:
        with warnings.catch_warnings(action="ignore"):  # about metadata, and sizes that we refuse anyway
            image = Image.open(file, formats=_FORMATS)
            _check_size(*image.size)
            _check_single(image)
            deep = any(";16" in str(tile[3]) for tile in image.tile)
            negative = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
    except Image.DecompressionBombError:
        raise _Unreadable(f"is past the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    except UnidentifiedImageError:
        if start[128:] == b"DICM":
            raise _Unreadable("is DICOM, which isn't read yet. Export it as a 16-bit PNG.") from None
        raise _Unreadable(f"is {'no image that we read' if start else 'empty'}. {_CONVERT}") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:  # all from Pillow's decoders
        raise _Unreadable(f"is damaged ({error}). Replace it or remove it.") from None

    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        levels, bits = _eight_bit(np.asarray(image))
        grey = Image.fromarray(255 - levels if negative else levels)
        grey.info[_BITS] = bits
        return grey
    grey = _grey(image)
    if deep and 0 < np.asarray(grey).max() < 64:  # Pillow keeps only the upper 8 bits of 16-bit colour
        raise _Unreadable("is 16-bit colour that uses only its low bits. Save it as 16-bit grey.")
    return grey


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _Unreadable(f"is {width} × {height}, past the limit of {MAX_PIXELS:,} pixels. Shrink it.")


def _check_single(image: Image) -> None:
    """A smaller second page is a thumbnail. With another of the same size, which is meant?"""
    if image.format != "MPO" and getattr(image, "is_animated", False):
        width = image.width
        image.seek(1)
        if image.width >= width:
            raise _Unreadable("holds several images. Save the one that was graded as a file of its own.")
        image.seek(0)


def _eight_bit(pixels: NDArray[Any]) -> tuple[NDArray[np.uint8], int]:
    """Scale by the fewest usual bits that hold the values: scanners keep 10 to 14 bits in 16-bit files."""
    if pixels.dtype == np.uint8:
        return pixels, 8
    low, high = float(pixels.min()), float(pixels.max())
    if not 0 <= low <= high < 2 ** _DEPTHS[-1]:
        raise _Unreadable(
            f"has values from {low:g} to {high:g}, so its black and white are unknown. "
            f"Rescale it to between 0 and 65535."
        )
    fraction = pixels.dtype.kind in "bf" and high <= 1
    bits = 1 if fraction else next(bits for bits in _DEPTHS if high < 2**bits)
    scaled = pixels.astype(np.float32)
    scaled *= 255 / (2**bits - 1)
    return np.rint(scaled, out=scaled).clip(max=255, out=scaled).astype(np.uint8), bits


def _grey(image: Image) -> Image:
    """Luminance, with black behind whatever is transparent."""
    from PIL import Image

    if image.mode == "LAB":
        return image.getchannel("L")
    if not image.has_transparency_data:
        return image.convert("L")
    colours = image.convert("RGBA")
    return Image.composite(colours.convert("L"), Image.new("L", image.size), colours.getchannel("A"))


def _resized(image: Image, size: int) -> NDArray[np.uint8]:
    from PIL.Image import Resampling

    return np.array(image.resize((size, size), Resampling.BICUBIC))
