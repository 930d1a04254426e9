"""Image files to square arrays of 256 grey levels."""

from __future__ import annotations

import io
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import brief

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

MAX_PIXELS = 80_000_000
SEVERAL = "holds several images. Save the one that was graded as a file of its own."
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_CONVERT = "Save it as PNG, JPEG or TIFF."
DEPTHS = (8, 10, 12, 14, 16)
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and its value for a negative
_PLANES = 284  # a TIFF tag, which is 2 where each colour is stored apart
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")


class Unreadable(Exception):
    """Its text completes a sentence that starts with the image's name."""


class TooLarge(Unreadable):
    """Past the limit on pixels."""


class Levels(NamedTuple):
    """Upright grey values. Unless they are uint8, the file doesn't say how many bits they use."""

    values: NDArray[Any]
    negative: bool = False  # the highest value is black

    @property
    def peak(self) -> float:
        """The highest value where the depth must be guessed from it, and otherwise 0."""
        high = 0.0 if self.values.dtype == np.uint8 else float(self.values.max())
        return 0.0 if self.values.dtype.kind == "f" and high <= 1 else high

    def image(self, bits: int = 0) -> Image:
        """As 256 levels, taking the values to have `bits`, or else the fewest that hold them."""
        from PIL import Image

        levels = eight_bit(self.values, bits)
        return Image.fromarray(255 - levels if self.negative else levels)

    def resized(self, size: int, bits: int = 0) -> NDArray[np.uint8]:
        from PIL.Image import Resampling

        return np.array(self.image(bits).resize((size, size), Resampling.BICUBIC))


def from_pixels(pixels: NDArray[Any], size: int = 160) -> NDArray[np.uint8]:
    """What `read_image` gives for a file of these pixels: (height, width), with or without colours."""
    require_extra("images", "PIL")
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    try:
        if not shaped or not pixels.size or pixels.dtype.kind not in "buif":
            raise Unreadable(f"is {pixels.dtype} with shape {pixels.shape}. Give numbers, (height, width).")
        check_size(pixels.shape[1], pixels.shape[0])
        return Levels(luminance(eight_bit(pixels))).resized(size)
    except Unreadable as error:
        raise InputError(f"The image {error}") from None


@contextmanager
def opened(path: str | Path | bytes) -> Iterator[BinaryIO]:
    """An image's file. Whatever a decoder raises while it is open becomes `Unreadable`."""
    try:
        if not isinstance(path, bytes) and not stat.S_ISREG(Path(path).stat().st_mode):
            raise Unreadable("is not a file. Remove it.")  # a pipe would wait for ever
        file = io.BytesIO(path) if isinstance(path, bytes) else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Unreadable(f"can't be opened: {error.strerror}. Check its path and rights.") from None
    with file, warnings.catch_warnings(action="ignore"):  # about metadata, and sizes that we refuse anyway
        try:
            yield file
        except (Unreadable, InputError, MemoryError):
            raise
        except Exception as error:  # on damaged bytes, decoders raise errors of every kind
            raise Unreadable(f"is damaged ({brief(error)}). Replace it or remove it.") from None


def header(file: BinaryIO) -> ImageFile:
    """One image within the limit, not yet decoded."""
    from PIL import Image, UnidentifiedImageError

    file.seek(0)
    start = file.read(1)
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise TooLarge(f"is past the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    except UnidentifiedImageError:
        raise Unreadable(f"is {'no image that we read' if start else 'empty'}. {_CONVERT}") from None
    check_size(*image.size)
    _check_single(image)
    return image


def decode(file: BinaryIO) -> Levels:
    image = header(file)
    tags = getattr(image, "tag_v2", {})
    layout = str(image.tile[0].args)
    negative, planes = tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO, tags.get(_PLANES) == 2
    _load_upright(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        return Levels(np.asarray(image), negative)
    if _DEEP_COLOUR.search(layout) and not planes:
        return Levels(luminance(np.asarray(image).astype(np.uint16) << 8 | _low_bytes(header(file))))
    grey = _grey(image)
    if ";16" in layout and 0 < grey.max() < 64:
        raise Unreadable("is 16-bit colour that uses only its low bits. Save it as 16-bit grey.")
    return Levels(grey)


def _load_upright(image: Image) -> None:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    image.load()


def _low_bytes(image: ImageFile) -> NDArray[np.uint8]:
    """Pillow keeps one byte of each 16-bit colour. Told the other byte order, it keeps the other."""

    def swapped(args: Any) -> Any:
        if isinstance(args, tuple):
            return swapped(args[0]), *args[1:]
        return args[:-1] + ("L" if args.endswith("B") else "B")

    image.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
    _load_upright(image)
    return np.asarray(image)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(f"is {width} × {height}, past the limit of {MAX_PIXELS:,} pixels. Shrink it.")


def _check_single(image: Image) -> None:
    """A smaller second page is a thumbnail. With another of the same size, which is meant?"""
    if image.format != "MPO" and getattr(image, "is_animated", False):
        width = image.width
        image.seek(1)
        if image.width >= width:
            raise Unreadable(SEVERAL)
        image.seek(0)


def bits_for(peak: float) -> int:
    """The fewest usual bits that hold a value: scanners keep 10 to 14 bits in 16-bit files."""
    return next(bits for bits in DEPTHS if peak < 2**bits)


def eight_bit(pixels: NDArray[Any], bits: int = 0) -> NDArray[np.uint8]:
    """Values of that many bits, or else of the fewest that hold them, as 256 levels."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    if not 0 <= low <= high < 2 ** DEPTHS[-1]:
        raise Unreadable(
            f"has values from {low:g} to {high:g}, so its black and white are unknown. "
            f"Rescale it to between 0 and 65535."
        )
    fraction = pixels.dtype.kind in "bf" and high <= 1
    scaled = pixels.astype(np.float32)
    scaled *= 255 / (2 ** (bits or (1 if fraction else bits_for(high))) - 1)
    return np.rint(scaled, out=scaled).clip(max=255, out=scaled).astype(np.uint8)


def luminance(pixels: NDArray[Any]) -> NDArray[Any]:
    """Grey, RGB or RGBA values as grey ones of the same depth."""
    from PIL import Image

    if pixels.ndim == 2:
        return pixels
    if pixels.dtype == np.uint8:
        return _grey(Image.fromarray(pixels))
    grey = np.zeros(pixels.shape[:2], np.float32)
    for channel, share in enumerate((0.299, 0.587, 0.114)):
        grey += np.float32(share) * pixels[..., channel]
    if pixels.shape[2] == 4:
        grey *= pixels[..., 3] / np.float32(65535)
    return np.rint(grey, out=grey).astype(pixels.dtype)


def _grey(image: Image) -> NDArray[np.uint8]:
    """Luminance, with black behind whatever is transparent."""
    from PIL import Image

    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    colours = image.convert("RGBA")
    black = Image.new("L", image.size)
    return np.asarray(Image.composite(colours.convert("L"), black, colours.getchannel("A")))
