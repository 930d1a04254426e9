"""DICOM SEG, through highdicom. A file may leave out its empty slices, so positions place the others."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Floats
from annoshift.read.annotations import grids
from annoshift.read.annotations.classes import pick
from annoshift.read.annotations.outline import Grid, Outline, Patch, check_extent, is_wanted
from annoshift.read.images.dicom_pixels import first, frames, part
from annoshift.read.images.pixels import Unreadable

_SKIPPING = 1.9  # times the slices' thickness, from which a step may pass over empty ones


def read_seg(file: BinaryIO, origin: str, positive: Collection[str], image: Grid | None) -> Outline:
    """A segment is named by its number, its label or its coded type."""
    import highdicom
    import pydicom

    file.seek(0)
    data = pydicom.dcmread(file, force=True)
    if data.get("Modality") != "SEG":
        raise Unreadable(f"is DICOM {data.get('Modality') or ''}, not SEG. Convert it to DICOM SEG or NIfTI.")
    seg = highdicom.seg.Segmentation.from_dataset(data, copy=False)
    geometry = seg.get_volume_geometry()
    if geometry is None and frames(seg) > seg.number_of_segments:
        raise Unreadable("has slices that aren't evenly spaced, or have no positions. Convert it to NIfTI.")
    shape = (1, seg.Rows, seg.Columns) if geometry is None else geometry.spatial_shape
    check_extent(shape)
    patches, classes, remarks = [], set(), set[str]()
    for number in seg.segment_numbers:
        about = seg.get_segment_description(number)
        names = str(number), str(about.segment_label), str(about.segmented_property_type.meaning)
        values = _frame(seg, number) if geometry is None else seg.get_volume(segment_numbers=[number]).array
        segment = pick(Patch.around(values.reshape(shape)), shape, ())
        if segment.patch.values.size:
            classes.add(names)
            remarks |= segment.remarks
        if is_wanted(names, positive):
            patches.append(segment.patch)
    patch = Patch.joined(patches, 3)
    if geometry is None:
        patch, grid = patch.only_slice(), Grid(shape[1:], grids.pixel_spacing(seg))
    else:
        affine = _affine(seg, geometry)
        across = grids.sliced_across(affine if image is None or image.affine is None else image.affine)
        patch, grid = grids.upright(patch, shape, affine, across)
        grid = replace(grid, shape=None)
    return Outline(origin, grid, patch, classes=frozenset(classes), remarks=frozenset(remarks))


def _affine(seg: Any, geometry: Any) -> Floats:
    """Where the file states no spacing, highdicom takes the least gap between its slices, or else 1 mm."""
    affine, measures = grids.DICOM_TO_NIFTI @ geometry.affine, part(seg, "PixelMeasuresSequence")
    if not first(measures, "SpacingBetweenSlices") and (thickness := first(measures, "SliceThickness")):
        if geometry.spatial_shape[0] == 1:
            affine[:3, 0] *= thickness / geometry.spacing[0]
        elif geometry.spacing[0] > _SKIPPING * thickness:
            raise Unreadable("has gaps between its slices, and no SpacingBetweenSlices. Convert it to NIfTI.")
    return affine


def _frame(seg: Any, number: int) -> NDArray[Any]:
    """A segment of a radiograph, which has no place in the patient, and at most one frame."""
    every = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    if seg.SegmentationType == "LABELMAP":
        return np.asarray(every == number)
    shared = seg.SharedFunctionalGroupsSequence[0].get("SegmentIdentificationSequence")
    owners = [
        (own.get("SegmentIdentificationSequence") or shared)[0].ReferencedSegmentNumber
        for own in seg.PerFrameFunctionalGroupsSequence
    ]
    frame = every[np.equal(owners, number)].max(axis=0, initial=0)
    return np.asarray(frame / seg.MaximumFractionalValue if seg.SegmentationType == "FRACTIONAL" else frame)
