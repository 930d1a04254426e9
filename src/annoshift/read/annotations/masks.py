"""A mask's file to its outline: PNG, TIFF, NIfTI or DICOM SEG."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from annoshift.read import limits
from annoshift.read.annotations import grids
from annoshift.read.annotations.classes import numbered, pick
from annoshift.read.annotations.outline import (
    Class,
    Grid,
    Outline,
    Patch,
    check_extent,
    is_wanted,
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
                outline = _from_dicom(file, origin, positive, grid)
            else:
                outline = _from_picture(file, origin, positive)
        return outline if grid is None else on_image(outline, grid)


def on_image(outline: Outline, image: Grid) -> Outline:
    """Checked against its image, from which it takes whatever its own file doesn't say."""
    assert image.shape is not None
    own, patch = outline.grid, outline.drawn
    shift = own.shift_onto(image, "its image")
    if patch is not None and own.shape is None and own.affine is not None:  # it has only some of the slices
        start = patch.corner + shift
        if patch.values.size and (
            start.min() < 0 or (start + patch.values.shape > (1, *image.shape)[-3:]).any()
        ):
            raise Unreadable(f"reaches outside its image, which is {size_text(image.shape)}. Check the pair.")
        patch = (
            Patch(patch.values, start) if len(image.shape) == 3 else _only_slice(Patch(patch.values, start))
        )
        return replace(outline, drawn=patch, grid=image)
    if outline.axes != len(image.shape):
        raise Unreadable(
            f"is flat, but its image is a volume of {image.shape[0]} slices. Give that one slice."
        )
    affine = image.affine if own.affine is None else own.affine
    return replace(outline, grid=Grid(image.shape, image.spacing or own.spacing, affine))


def _only_slice(patch: Patch) -> Patch:
    return Patch(patch.values[0], patch.corner[1:]) if patch.values.size else Patch.empty()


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
        stack if len(grid.shape) == 3 else _only_slice(stack), grid.shape, positive, names, lossy=lossy
    )
    return Outline(origin, grid, patch, classes=classes, remarks=remarks)


def _grey_as_colour(patch: Patch) -> Patch:
    return Patch(patch.values.astype(np.uint32) * 0x010101, patch.corner)


def _colour(value: int) -> Class:
    return f"#{value:06x}", f"{value:06x}"


def _values(image: Image) -> tuple[NDArray[Any], Callable[[int], Class]]:
    """A page's values, with 0 for black or transparent, and how they name classes."""
    if image.mode == "1":
        return np.asarray(image).view(np.uint8) & 1, numbered
    if image.mode == "L" or pixels.is_deep(image):
        return np.asarray(image), numbered
    if image.mode == "P" and (palette := _class_palette(image)) is not None:
        return np.asarray(image), lambda value: (str(value), *_colour(palette.get(value, 0)))
    if not image.has_transparency_data:
        colours = np.asarray(image.convert("RGB"))
    else:
        *_, alpha = layers = image.convert("RGBA").split()
        if (
            all(low == high for low, high in (own.getextrema() for own in layers[:3]))
            and alpha.getextrema()[0] == 0
        ):
            return np.asarray(alpha), numbered  # one colour, and only transparency draws
        colours = np.stack(layers[:3], axis=-1) * (np.asarray(alpha) > alpha.getextrema()[1] // 2)[..., None]
    red, green, blue = np.moveaxis(colours, -1, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red, numbered
    return red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue, _colour


def _class_palette(image: Image) -> dict[int, int] | None:
    """The colours in use, by their number, unless the palette is only a way to store greys or colours."""
    palette = bytes(image.getpalette() or ())
    used = {number: palette[3 * number : 3 * number + 3] for _, number in image.getcolors() or ()}
    if all(len(set(colour)) <= 1 for colour in used.values()):
        return None
    clear = image.info.get("transparency", 0)
    clear = clear.find(0) if isinstance(clear, bytes) else clear
    if any(number and (not any(colour) or number == clear) for number, colour in used.items()):
        return None
    return {number: int.from_bytes(colour) for number, colour in used.items()}


def _from_nifti(path: str, origin: str, positive: Collection[str], image: Grid | None) -> Outline:
    import nibabel

    volume = nifti.Volume(path)
    if volume.has_channels:
        raise Unreadable("holds colours. Save it with a whole number for each class.")
    stored: Any = nibabel.load(
        path, mmap=False, keep_file_open=True
    )  # or each slab would unpack from the start
    voxels, (width, height, depth) = stored.dataobj.reshape(volume.stored), volume.stored
    step = max(1, _SLAB // (width * height))
    slabs = (Patch.around(voxels[..., at : at + step], (0, 0, at)) for at in range(0, depth, step))
    patch, classes, remarks = pick(Patch.joined(slabs, 3), volume.stored, positive)
    affine = grids.nifti_affine(volume)
    across = volume.axis if image is None or image.affine is None else grids.sliced_across(image.affine)
    turned, grid = grids.upright(patch, volume.stored, affine, across)
    if depth == 1 and image is not None and image.affine is None and _is_placeholder(affine):
        # An array that was saved as it stood, beside a PNG: its first axis is the rows, if that fits.
        order = (2, 0, 1) if image.shape == (width, height) else (2, 1, 0)
        turned = Patch(patch.values.transpose(order), patch.corner[list(order)])
        grid = Grid(tuple(volume.stored[k] for k in order), tuple(float(affine[k, k]) for k in order))
    grid = grids.flat(grid)
    turned = turned if len(grid.shape or ()) == 3 else _only_slice(turned)
    return Outline(origin, grid, turned, classes=classes, remarks=remarks)


def _is_placeholder(affine: NDArray[Any]) -> bool:
    """Whether it gives at most a spacing, as `numpy.eye(4)` does."""
    return bool(np.array_equal(affine, np.diag(np.abs(affine.diagonal()))))


def _from_dicom(file: BinaryIO, origin: str, positive: Collection[str], image: Grid | None) -> Outline:
    import highdicom
    import pydicom

    file.seek(0)
    data = pydicom.dcmread(file, force=True)
    if data.get("Modality") != "SEG":
        raise Unreadable(f"is DICOM {data.get('Modality') or ''}, not SEG. Convert it to DICOM SEG or NIfTI.")
    check_extent((int(data.get("NumberOfFrames") or 1) // len(data.SegmentSequence), data.Rows, data.Columns))
    seg = highdicom.seg.Segmentation.from_dataset(data, copy=False)
    classes = {}
    for number in seg.segment_numbers:
        about = seg.get_segment_description(number)
        classes[number] = (str(number), str(about.segment_label), str(about.segmented_property_type.meaning))
    geometry, patches, drawn, remarks = seg.get_volume_geometry(), [], set(), set()
    if geometry is not None:
        check_extent(geometry.spatial_shape)
    elif seg.number_of_frames > len(classes):
        raise Unreadable("has slices that aren't evenly spaced, or have no positions. Convert it to NIfTI.")
    for number, names in classes.items():
        values = _segment(seg, number, placed=geometry is not None)
        own = pick(Patch.around(values), values.shape, ())
        if own.patch.values.size:
            drawn.add(names)
            patches += [own.patch] * is_wanted(names, positive)
            remarks |= own.remarks
    patch = Patch.joined(patches, 3)
    if geometry is None:
        patch, grid = _only_slice(patch), Grid((seg.Rows, seg.Columns), grids.pixel_spacing(seg))
    else:
        affine = grids.DICOM_TO_NIFTI @ geometry.affine
        across = grids.sliced_across(affine if image is None or image.affine is None else image.affine)
        patch, grid = grids.upright(patch, geometry.spatial_shape, affine, across)
        grid = replace(grid, shape=None)  # the format may leave out empty slices
    return Outline(origin, grid, patch, classes=frozenset(drawn), remarks=frozenset(remarks))


def _segment(seg: Any, number: int, *, placed: bool) -> NDArray[Any]:
    """One segment's slices. That of a radiograph has no place in the patient, and at most one frame."""
    if placed:
        return np.asarray(seg.get_volume(segment_numbers=[number]).array[..., 0])
    frames = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    if seg.SegmentationType == "LABELMAP":
        return np.asarray(frames == number)
    shared = seg.SharedFunctionalGroupsSequence[0].get("SegmentIdentificationSequence")
    owners = [
        (own.get("SegmentIdentificationSequence") or shared)[0].ReferencedSegmentNumber
        for own in seg.PerFrameFunctionalGroupsSequence
    ]
    frame = frames[np.equal(owners, number)].max(axis=0, initial=0, keepdims=True)
    return np.asarray(frame / seg.MaximumFractionalValue if seg.SegmentationType == "FRACTIONAL" else frame)
