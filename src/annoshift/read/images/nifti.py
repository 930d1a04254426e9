"""NIfTI volumes as slices, turned as a DICOM viewer would show them."""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from annoshift.read import limits
from annoshift.read.images.dicom import HOUNSFIELD
from annoshift.read.images.pixels import Levels, TooLarge, Unreadable, between, channels, spaced
from annoshift.util.errors import require_extra

SUFFIXES = (".nii", ".nii.gz")
AIR = -900  # values that reach below this are taken for Hounsfield units
_THICKER = 1.2  # times the axial spacing, from which another axis is the one that was sliced along


def is_nifti(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


class Volume:
    """A volume within the limit, not yet decoded."""

    def __init__(self, path: str) -> None:
        require_extra("images", "nibabel")
        import nibabel

        nibabel.imageglobals.logger.disabled = True  # it prints each small flaw of a header that it mends
        self.image = cast("Any", nibabel.load(path, mmap=False))
        shape = (*self.image.shape, 1, 1)
        if (volumes := math.prod(shape[3:])) > 1:
            raise Unreadable(f"holds {volumes} volumes. Save the one that was graded as a file of its own.")
        if math.prod(shape) > limits.MAX_VOXELS:
            raise TooLarge(f"is past the limit of {limits.MAX_VOXELS:,} voxels. Shrink it.")
        self.stored, self.orientation = shape[:3], nibabel.io_orientation(self.image.affine)
        order = np.argsort(self.orientation[:, 0])  # the stored axes that run to the right, the front and up
        sizes, steps = np.array(self.stored)[order], nibabel.affines.voxel_sizes(self.image.affine)[order]
        self.axis = int(np.argmin(sizes) if min(sizes) == 1 else np.argmax(steps * [1, 1, _THICKER]))
        (self.width, self.height), (across, down) = np.delete(sizes, self.axis), np.delete(steps, self.axis)
        self.slices, self.tall = int(sizes[self.axis]), float(down / across)
        stored, scaling = self.image.get_data_dtype(), (self.image.dataobj.slope, self.image.dataobj.inter)
        self.has_channels = stored.names is not None
        self.is_picture = self.has_channels or (stored == np.uint8 and scaling == (1, 0))

    def decode(self, colour: bool, most: int | None) -> list[Levels]:
        from nibabel.orientations import apply_orientation
        from numpy.lib.recfunctions import structured_to_unstructured

        voxels = apply_orientation(np.asanyarray(self.image.dataobj).reshape(self.stored), self.orientation)
        slices = np.moveaxis(voxels[::-1, ::-1, ::-1], self.axis, 0)[spaced(self.slices, most)].swapaxes(1, 2)
        if self.has_channels:
            return [
                Levels(channels(structured_to_unstructured(one), colour), tall=self.tall) for one in slices
            ]
        slices = np.nan_to_num(slices, posinf=0, neginf=0)
        if (window := _window(slices)) is None:
            return [Levels(one, tall=self.tall) for one in slices]
        return [Levels(between(one, *window), measured=one, tall=self.tall) for one in slices]


def _window(voxels: NDArray[Any]) -> tuple[float, float] | None:
    """How to show a volume alone, as NIfTI doesn't say. None for values that an image could hold."""
    low, high = float(voxels.min()), float(voxels.max())
    if low < AIR and high < 2**15:
        return HOUNSFIELD
    if low >= 0 and (high <= 1 or (high < 2**16 and not np.mod(voxels, 1).any())):
        return None
    black, white = np.quantile(voxels, [0.001, 0.999])
    return (float(black), float(white)) if white > black else (low, high + 1)
