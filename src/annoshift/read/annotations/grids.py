"""The grid of pixels that an image's header states, and volumes turned upright as their images are."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.read.annotations.outline import Grid, Patch
from annoshift.read.images import dicom, nifti, pixels, stacks
from annoshift.read.images.dicom_pixels import part
from annoshift.read.images.paths import images_in
from annoshift.read.images.pixels import Unreadable, opened

if TYPE_CHECKING:
    from PIL.Image import Image
    from pydicom import Dataset

DICOM_TO_NIFTI = np.diag([-1.0, -1.0, 1.0, 1.0])  # DICOM's x and y run to the patient's left and back

_MM = {"mm": 1.0, "cm": 10.0, "meter": 1e3, "micron": 1e-3, "um": 1e-3, r"\u00B5m": 1e-3, "nm": 1e-6}
_DESCRIPTION, _ACROSS, _DOWN = 270, 282, 283  # TIFF tags; the last two are pixels for each unit


def upright(patch: Patch, shape: tuple[int, ...], affine: Floats, across: int) -> tuple[Patch, Grid]:
    """A volume as a viewer shows it, sliced across that axis of the patient."""
    from nibabel import affines, orientations

    shown = [[axis, -1] for axis in (across, *(k for k in (2, 1, 0) if k != across))]
    turn = orientations.ornt_transform(orientations.io_orientation(affine), shown)
    to_stored = orientations.inv_ornt_aff(turn, shape)
    ends = affines.apply_affine(np.linalg.inv(to_stored), [patch.corner, patch.end - 1])
    turned = Patch(
        orientations.apply_orientation(patch.values, turn), np.rint(ends.min(axis=0)).astype(np.intp)
    )
    sides = tuple(shape[axis] for axis in np.argsort(turn[:, 0]))
    affine = affine @ to_stored
    return turned, Grid(sides, tuple(affines.voxel_sizes(affine).tolist()), affine)


def sliced_across(affine: Floats) -> int:
    """The patient's axis that an affine's first axis is nearest to."""
    return int(np.abs(affine[:3, 0]).argmax())


def flat(grid: Grid) -> Grid:
    """A volume of one slice is an image."""
    if grid.shape is None or len(grid.shape) < 3 or grid.shape[0] > 1:
        return grid
    return Grid(grid.shape[1:], grid.spacing and grid.spacing[1:], grid.affine)


def nifti_affine(volume: nifti.Volume) -> Floats:
    """In mm, whichever unit the file uses."""
    mm = _MM.get(volume.image.header.get_xyzt_units()[0], 1.0)
    return np.diag([mm, mm, mm, 1]) @ volume.image.affine


def picture_grid(image: Image) -> Grid:
    """Only ImageJ's spacing counts. Other programs write 72 or 96 dots an inch for any picture."""
    slices, tags = pixels.pages(image), getattr(image, "tag_v2", {})
    sides = (image.height, image.width)
    if pixels.upright_aspect(image) != image.width / image.height:
        sides = sides[::-1]
    stated = dict(re.findall(r"^(\w+)=(.*)$", str(tags.get(_DESCRIPTION, "")), re.M))
    spacing = None
    if (
        "ImageJ" in stated
        and (mm := _MM.get(stated.get("unit", "")))
        and tags.get(_ACROSS)
        and tags.get(_DOWN)
    ):
        spacing = (mm * float(stated.get("spacing", 1)), mm / float(tags[_DOWN]), mm / float(tags[_ACROSS]))
    return flat(Grid((slices, *sides), spacing))


def image_grid(path: str) -> Grid | None:
    """Of an image file or a folder of slices. None if it can't be read."""
    files = images_in(Path(path)) if os.path.isdir(path) else [Path(path)]  # noqa: PTH112 (never raises)
    if not files:
        return None
    try:
        with opened(files[0]) as file:
            if nifti.is_nifti(path):
                volume = nifti.Volume(path)
                return flat(upright(Patch.empty(3), volume.stored, nifti_affine(volume), volume.axis)[1])
            if dicom.is_dicom(file):
                return _dicom_grid(files)
            grid = picture_grid(pixels.header(file))
            return grid if len(files) == 1 else Grid((len(files), *(grid.shape or ())))
    except Unreadable:
        return None


def _dicom_grid(files: list[Path]) -> Grid | None:
    slices: list[tuple[stacks.Slice, Any, Dataset]] = []
    for path in files:
        with opened(path) as file:
            try:
                data = dicom.header(file)
            except dicom.NoImage:
                continue
            for _ in stacks.each_frame(data, stacks.volume_frames(data)):
                position = part(data, "PlanePositionSequence").get("ImagePositionPatient")
                slices.append((stacks.slice_of(data), position, data))
    if not slices:
        return None
    stack = [slices[at] for at in stacks.main_stack([own for own, *_ in slices])]
    (_, start, data), end = stack[0], stack[-1][1]
    shape = (len(stack), int(data.Rows), int(data.Columns))
    spacing = pixel_spacing(data)
    axes = np.array(part(data, "PlaneOrientationSequence").get("ImageOrientationPatient") or [], float)
    if not (spacing and start and end and axes.size == 6 and stacks.is_sliced(data)):
        return flat(Grid(shape, (1.0, *spacing) if spacing and len(stack) == 1 else None))
    along, down = axes.reshape(2, 3)
    step = (
        np.subtract(end, start, dtype=float) / (len(stack) - 1) if len(stack) > 1 else np.cross(along, down)
    )
    affine = np.eye(4)
    affine[:3] = np.column_stack([step, down * spacing[0], along * spacing[1], np.array(start, float)])
    return flat(upright(Patch.empty(3), shape, DICOM_TO_NIFTI @ affine, sliced_across(affine))[1])


def pixel_spacing(data: Dataset) -> tuple[float, float] | None:
    """Between rows and between columns, in mm."""
    given = part(data, "PixelMeasuresSequence").get("PixelSpacing") or data.get("ImagerPixelSpacing")
    sides = np.array(given or [], float).ravel()
    return (float(sides[0]), float(sides[1])) if len(sides) == 2 and sides.min() > 0 else None
