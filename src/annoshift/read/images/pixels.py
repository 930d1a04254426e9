"""PNG, JPEG, TIFF and BMP files to their values, and any values to 256 levels."""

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
_ORIENTATION, _ON_ITS_SIDE = 274, (5, 6, 7, 8)  # an EXIF tag, and its values that swap the sides
_PLANES = 284  # a TIFF tag, which is 2 where each colour is stored apart
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the share of each colour in grey

Window = tuple[float, float]  # the values that are black and white


class Unreadable(Exception):
    """Its text completes a sentence that starts with the image's name."""


class TooLarge(Unreadable):
    """Past the limit on pixels."""


class Levels(NamedTuple):
    """Upright values, grey or RGB. Unless they are uint8, the file doesn't say how many bits they use."""

    values: NDArray[Any]
    negative: bool = False  # the highest value is black
    measured: NDArray[Any] | None = None  # at full depth, where `values` are these seen through a window
    tall: float = 1.0  # a pixel's height over its width

    @property
    def aspect(self) -> float:
        """Width over height."""
        return float(self.values.shape[1] / self.values.shape[0] / self.tall)

    @property
    def full_depth(self) -> NDArray[Any]:
        return self.values if self.measured is None else self.measured

    def through(self, window: Window) -> Levels:
        return self._replace(values=between(self.full_depth, *window), measured=self.full_depth)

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

    def resized(self, width: int, height: int, bits: int = 0) -> NDArray[np.uint8]:
        from PIL.Image import Resampling

        return np.array(self.image(bits).resize((width, height), Resampling.BICUBIC))


def spaced(total: int, most: int | None) -> list[int]:
    """Of a volume's slices, all, or the middle one of each of `most` equal slabs."""
    kept = min(total, most or total)
    return [int((slab + 0.5) * total / kept) for slab in range(kept)]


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
        return Levels(luminance(eight_bit(pixels))).resized(size, size)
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
    """An image within the limit, not yet decoded."""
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
    return image


def upright_aspect(image: Image) -> float:
    """Width over height, by the header alone. Pillow would decode a PNG to look for EXIF at its end."""
    exif = {} if image.format == "TIFF" or "exif" not in image.info else image.getexif()
    return (
        image.height / image.width if exif.get(_ORIENTATION) in _ON_ITS_SIDE else image.width / image.height
    )


def pages(image: Image) -> int:
    """A TIFF's pages of one size are a volume's slices. A smaller second page is a thumbnail."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return 1
    size, total = image.size, image.n_frames  # type: ignore[attr-defined]
    sizes = []
    for page in (*range(1, total), 0):
        image.seek(page)
        sizes.append(image.size)
    if sizes[0][0] < size[0]:
        return 1
    if image.format != "TIFF" or set(sizes) != {size}:
        raise Unreadable(SEVERAL)
    return int(total)


def decode(file: BinaryIO, colour: bool, most: int | None) -> list[Levels]:
    """The image, or up to `most` of a stack's pages. Grey ones stay grey even with `colour`."""
    image = header(file)
    return [_page(image, file, page, colour) for page in spaced(pages(image), most)]


def _page(image: ImageFile, file: BinaryIO, page: int, colour: bool) -> Levels:
    image.seek(page)
    tags = getattr(image, "tag_v2", {})
    layout = str(image.tile[0].args)
    negative, planes = tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO, tags.get(_PLANES) == 2
    _load_upright(image)
    if is_deep(image):  # Pillow's own conversion would clip these at 255
        return Levels(np.asarray(image), negative)
    if _DEEP_COLOUR.search(layout) and not planes:
        return Levels(channels(np.asarray(image).astype(np.uint16) << 8 | _low_bytes(file, page), colour))
    values = _opaque(image, "RGB" if colour and has_channels(image) else "L")
    if ";16" in layout and 0 < values.max() < 64:
        raise Unreadable("is 16-bit colour that uses only its low bits. Save it as 16-bit grey.")
    return Levels(values)


def is_deep(image: Image) -> bool:
    """Whether it is grey, with more than 256 levels."""
    return image.mode.startswith(("I", "F"))


def has_channels(image: Image) -> bool:
    """Whether it is stored in a way that could hold colour."""
    return image.mode[0] not in "1IF" and image.mode not in ("L", "LA")


def _load_upright(image: Image) -> None:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    image.load()


def _low_bytes(file: BinaryIO, page: int) -> NDArray[np.uint8]:
    """Pillow keeps one byte of each 16-bit colour. Told the other byte order, it keeps the other."""

    def swapped(args: Any) -> Any:
        if isinstance(args, tuple):
            return swapped(args[0]), *args[1:]
        return args[:-1] + ("L" if args.endswith("B") else "B")

    (image := header(file)).seek(page)
    image.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
    _load_upright(image)
    return np.asarray(image)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(f"is {width} × {height}, past the limit of {MAX_PIXELS:,} pixels. Shrink it.")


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


def between(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    """Values seen through a window, as 256 levels."""
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def channels(pixels: NDArray[Any], colour: bool) -> NDArray[Any]:
    """RGB or RGBA values as RGB, or without `colour` as grey."""
    if not colour:
        return luminance(pixels)
    if pixels.shape[2] == 3:
        return pixels
    return np.rint(pixels[..., :3] * (pixels[..., 3:] / np.iinfo(pixels.dtype).max)).astype(pixels.dtype)


def luminance(pixels: NDArray[Any]) -> NDArray[Any]:
    """Grey, RGB or RGBA values as grey ones of the same depth."""
    from PIL import Image

    if pixels.ndim == 2:
        return pixels
    if pixels.dtype == np.uint8:
        return _opaque(Image.fromarray(pixels), "L")
    grey = np.zeros(pixels.shape[:2], np.float32)
    for channel, share in enumerate(LUMA):
        grey += share * pixels[..., channel]
    if pixels.shape[2] == 4:
        grey *= pixels[..., 3] / np.float32(65535)
    return np.rint(grey, out=grey).astype(pixels.dtype)


def _opaque(image: Image, mode: str) -> NDArray[np.uint8]:
    """Luminance (L) or RGB, with black behind whatever is transparent."""
    from PIL import Image

    if image.mode == "LAB" and mode == "L":
        return np.asarray(image.getchannel("L"))
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == mode else image.convert(mode))
    colours = image.convert("RGBA")
    black = Image.new(mode, image.size)
    return np.asarray(Image.composite(colours.convert(mode), black, colours.getchannel("A")))
