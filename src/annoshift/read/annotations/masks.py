"""A mask's file to its outline: PNG, TIFF, NIfTI or DICOM SEG."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from annoshift.read import limits
from annoshift.read.annotations import grids
from annoshift.read.annotations.classes import numbered, pick
from annoshift.read.annotations.dicom_seg import read_seg
from annoshift.read.annotations.outline import (
    Class,
    Grid,
    Outline,
    Patch,
    check_extent,
    naming,
    size_text,
)
from annoshift.read.images import dicom, nifti, pixels
from annoshift.read.images.pixels import TooLarge, Unreadable, opened
from annoshift.util.words import printable

if TYPE_CHECKING:
    from PIL.Image import Image

_SLAB = 2**22  # voxels that are read at a time, of which only the outlined part is kept


def read_mask(
    path: str | os.PathLike[str], positive: Collection[str] = (), image: str | Grid | None = None
) -> Outline:
    """The classes that `positive` names, or all. With its `image`, it is checked against that."""
    path = os.fspath(path)
    grid = grids.image_grid(image) if isinstance(image, str) else image
    origin = printable(path)
    with naming(origin):
        with opened(path) as file:
            if os.fstat(file.fileno()).st_size > limits.MAX_IMAGE_BYTES:
                raise TooLarge(f"is past the limit of {limits.MAX_IMAGE_BYTES >> 30} GiB. Compress it.")
            if nifti.is_nifti(path):
                outline = _from_nifti(path, origin, positive, grid)
            elif dicom.is_dicom(file):
                outline = read_seg(file, origin, positive, grid)
            else:
                outline = _from_picture(file, origin, positive)
        return outline if grid is None else _on_image(outline, grid)


def _on_image(outline: Outline, image: Grid) -> Outline:
    """Checked against its image, from which it takes whatever its own file doesn't say."""
    assert image.shape is not None
    own, patch = outline.grid, outline.patch
    shift = own.shift_onto(image, "its image", patch.end)
    if own.shape is not None:
        if own.affine is None and image.affine is not None:
            outline = outline.remarked("the mask states no orientation, and is taken to be upright")
        affine = image.affine if own.affine is None else own.affine
        return replace(outline, grid=Grid(image.shape, image.spacing or own.spacing, affine))
    placed = patch._replace(corner=patch.corner + shift)  # DICOM SEG, with only some of the slices
    if patch.values.size and (placed.corner.min() < 0 or (placed.end > (1, *image.shape)[-3:]).any()):
        raise Unreadable(f"reaches outside its image, which is {size_text(image.shape)}. Check the pair.")
    if len(image.shape) == 2:
        return replace(outline, drawn=placed.only_slice(), grid=image)
    return outline if image.affine is None else replace(outline, drawn=placed, grid=image)


def _from_picture(file: BinaryIO, origin: str, positive: Collection[str]) -> Outline:
    from PIL import ImageOps

    image = pixels.header(file)
    grid, lossy = grids.picture_grid(image), image.format in ("JPEG", "MPO")
    assert grid.shape is not None
    check_extent(grid.shape)
    slices, ways = [], []
    for page in range(grid.shape[0] if len(grid.shape) == 3 else 1):
        image.seek(page)
        ImageOps.exif_transpose(image, in_place=True)
        values, names = _values(image)
        slices.append(Patch.around(values[None], (page, 0, 0)))
        ways.append(names)
    names = next((own for own in ways if own is not numbered), numbered)
    if names is not numbered:  # a grey slice among coloured ones
        slices = [
            p if own is not numbered else _grey_as_colour(p) for p, own in zip(slices, ways, strict=True)
        ]
    stack = Patch.joined(slices, 3)
    patch, classes, remarks = pick(
        stack if len(grid.shape) == 3 else stack.only_slice(), grid.shape, positive, names, lossy=lossy
    )
    return Outline(origin, grid, patch, classes=classes, remarks=remarks)


def _grey_as_colour(patch: Patch) -> Patch:
    return Patch(patch.values.astype(np.uint32) * 0x010101, patch.corner)


def _colour(value: int) -> Class:
    return (f"#{value:06x}",)


def _values(image: Image) -> tuple[NDArray[Any], Callable[[int], Class]]:
    """A page's values, with 0 for black or transparent, and how they name classes."""
    if image.mode == "1":
        return np.asarray(image).view(np.uint8) & 1, numbered  # Pillow's True is 255
    if image.mode == "L" or pixels.is_deep(image):
        return np.asarray(image), numbered
    if image.mode == "P" and (palette := _class_palette(image)):
        return np.asarray(image), lambda value: (str(value), *_colour(palette.get(value, 0)))
    red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
    if not alpha.min():
        if not any(map(np.ptp, (red, green, blue))):  # one colour, and only transparency draws
            return alpha, numbered
        red, green, blue = (own * (alpha > alpha.max() // 2) for own in (red, green, blue))
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red, numbered
    return red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue, _colour


def _class_palette(image: Image) -> dict[int, int] | None:
    """Each number's colour. None if the palette only stores greys, or its background isn't number 0."""
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    if not np.ptp(colours, axis=1).any():
        return None
    palette = dict(enumerate((colours @ [2**16, 2**8, 1]).tolist()))
    clear = image.info.get("transparency", 0)
    clear = clear.find(0) if isinstance(clear, bytes) else clear
    used = np.flatnonzero(image.histogram()).tolist()
    return None if any(own and (not palette.get(own) or own == clear) for own in used) else palette


def _from_nifti(path: str, origin: str, positive: Collection[str], image: Grid | None) -> Outline:
    volume = nifti.Volume(path)
    if volume.has_channels:
        raise Unreadable("holds colours. Save it with a whole number for each class.")
    width, height, depth = volume.stored
    patch, classes, remarks = pick(Patch.joined(_slabs(path, volume), 3), volume.stored, positive)
    affine = grids.nifti_affine(volume)
    across = volume.axis if image is None or image.affine is None else grids.sliced_across(image.affine)
    turned, grid = grids.upright(patch, volume.stored, affine, across)
    if depth == 1 and image is not None and image.affine is None and _is_placeholder(affine):
        # An array that was saved as it stood, beside a PNG: its first axis is the rows, if that fits.
        order = (2, 0, 1) if image.shape == (width, height) else (2, 1, 0)
        turned = Patch(patch.values.transpose(order), patch.corner[list(order)])
        grid = Grid(tuple(volume.stored[k] for k in order), tuple(float(affine[k, k]) for k in order))
    grid = grids.flat(grid)
    turned = turned if len(grid.shape or ()) == 3 else turned.only_slice()
    return Outline(origin, grid, turned, classes=classes, remarks=remarks)


def _slabs(path: str, volume: nifti.Volume) -> Iterator[Patch]:
    """From one open file, or each slab of a compressed one would be unpacked from its start."""
    from nibabel.arrayproxy import ArrayProxy
    from nibabel.openers import ImageOpener

    stored, (width, height, depth) = volume.image.dataobj, volume.stored
    step = max(1, _SLAB // (width * height))
    with ImageOpener(path) as file:
        layout = volume.stored, stored.dtype, stored.offset, stored.slope, stored.inter
        voxels = ArrayProxy(file, layout, mmap=False)
        for at in range(0, depth, step):
            yield Patch.around(voxels[..., at : at + step], (0, 0, at))


def _is_placeholder(affine: NDArray[Any]) -> bool:
    """Whether it gives at most a spacing, as `numpy.eye(4)` does."""
    return bool(np.array_equal(affine, np.diag(np.abs(affine.diagonal()))))
