"""An outline as numbers (found, count and size), and how well two readers' outlines agree."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.read import limits
from annoshift.read.annotations.outline import Outline, Patch, naming
from annoshift.read.images.pixels import Unreadable

SURFACE_DISTANCE = "95th-percentile Hausdorff distance"
MATCH_IOU = 0.1  # the least overlap, as intersection over union, of two outlines of one lesion

_ALONG_BOXES = 200  # points at which the edge of a reading's boxes is sampled


class Numbers(NamedTuple):
    """What one outline says of its case. An empty one has found nothing, and its size is 0."""

    found: bool
    count: int  # type: ignore[assignment]
    size: float
    unit: str
    lesions: Floats  # each one's size


class Agreement(NamedTuple):
    """Between two outlines of one case."""

    dice: float  # NaN if both are empty
    distance: float  # SURFACE_DISTANCE; NaN if either is empty
    matches: Ints  # a row for each lesion that both drew: its place among the one's, and the other's
    shared: tuple[Bools, Bools]  # for each one's lesions, whether it overlaps any, also in several pieces


def numbers(outline: Outline) -> Numbers:
    return lesions_of(outline).numbers


def agreement(one: Outline, other: Outline) -> Agreement:
    return lesions_of(one).agreement(lesions_of(other))


def lesions_of(outline: Outline) -> Lesions:
    return MaskLesions(outline) if outline.boxes is None else BoxLesions(outline)


def unit_of(outline: Outline) -> str:
    if outline.grid.spacing:
        return "mm²" if outline.axes == 2 else "mm³"
    return "images" if outline.grid.relative else "pixels" if outline.axes == 2 else "voxels"


class Lesions:
    """An outline's separate parts. It keeps what it has worked out, for comparing with several others."""

    sizes: Floats  # of each lesion
    size: float  # of all together

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.spacing = outline.spacing

    @property
    def numbers(self) -> Numbers:
        return Numbers(len(self.sizes) > 0, len(self.sizes), self.size, unit_of(self.outline), self.sizes)

    def agreement(self, other: Lesions) -> Agreement:
        from scipy.optimize import linear_sum_assignment

        with naming(other.outline.origin):
            shift = other.outline.shift_onto(self.outline)
        if not (len(self.sizes) and len(other.sizes)):
            dice = 0.0 if len(self.sizes) or len(other.sizes) else math.nan
            none = np.zeros(len(self.sizes), bool), np.zeros(len(other.sizes), bool)
            return Agreement(dice, math.nan, np.zeros((0, 2), np.intp), none)
        each, together = self.overlaps(other, shift)
        iou = each / (self.sizes[:, None] + other.sizes - each)
        iou[iou < MATCH_IOU] = 0
        pairs = np.column_stack(linear_sum_assignment(iou, maximize=True))
        linked: Any = each >= MATCH_IOU * np.minimum.outer(self.sizes, other.sizes)
        return Agreement(
            2 * together / (self.size + other.size),
            float(np.percentile(self.distances(other, shift), 95)),
            pairs[iou[pairs[:, 0], pairs[:, 1]] > 0],
            (linked.any(axis=1), linked.any(axis=0)),
        )

    def _check_count(self, lesions: int) -> None:
        if lesions > limits.MAX_LESIONS:
            with naming(self.outline.origin):
                raise Unreadable(
                    f"has {lesions:,} separate parts, and the limit is {limits.MAX_LESIONS:,}. Check that it "
                    "is a mask; if so, remove its specks or cut it into tiles."
                )

    def overlaps(self, other: Any, shift: Ints) -> tuple[Floats, float]:
        """The size that each lesion shares with each of the other's, and that the two share in all."""
        raise NotImplementedError

    def distances(self, other: Any, shift: Ints) -> Floats:
        """From each point of either's edge to the nearest of the other's."""
        raise NotImplementedError


class MaskLesions(Lesions):
    """Pixels that touch, if only at a corner, are one lesion: the one rule that every format can follow."""

    def __init__(self, outline: Outline) -> None:
        from scipy import ndimage

        super().__init__(outline)
        pixels, touching = outline.pixels, np.ones((3,) * outline.axes)
        labels, total = ndimage.label(pixels, touching) if pixels.size else (pixels, 0)
        self._check_count(total)
        self.labels = Patch(labels.astype(np.min_scalar_type(total)), outline.corner)
        inside = np.bincount(self.labels.values[pixels])[1:] if total > 1 else [pixels.sum()] * total
        self.sizes = np.multiply(inside, self.spacing.prod())
        self.size = float(self.sizes.sum())

    def overlaps(self, other: MaskLesions, shift: Ints) -> tuple[Floats, float]:
        own, theirs = self.labels.shared(other.labels._replace(corner=other.labels.corner + shift))
        both, shape = (own > 0) & (theirs > 0), (len(self.sizes), len(other.sizes))
        pairs = (own[both].astype(np.int32) - 1) * shape[1] + (theirs[both] - 1)
        each = np.bincount(pairs, minlength=math.prod(shape)).reshape(shape) * self.spacing.prod()
        return each, float(each.sum())

    @cached_property
    def edge(self) -> Any:
        """A search tree of the pixels that have a side on the outside, as MedPy and MONAI define an edge."""
        from scipy.spatial import KDTree

        pixels = self.outline.pixels
        inner, middle = np.zeros_like(pixels), (slice(1, -1),) * pixels.ndim
        inner[middle] = True
        for axis in range(pixels.ndim):
            for beside in (slice(None, -2), slice(2, None)):
                inner[middle] &= pixels[(*middle[:axis], beside, *middle[axis + 1 :])]
        places = np.column_stack(np.unravel_index(np.flatnonzero(pixels & ~inner), pixels.shape))
        return KDTree((places + self.outline.corner) * self.spacing, balanced_tree=False, compact_nodes=False)

    def distances(self, other: MaskLesions, shift: Ints) -> Floats:
        moved = shift * self.spacing
        return np.concatenate(
            [self.edge.query(other.edge.data + moved)[0], other.edge.query(self.edge.data - moved)[0]]
        )


class BoxLesions(Lesions):
    """Each box is a lesion. Where boxes overlap, the case's size counts that area once."""

    def __init__(self, outline: Outline) -> None:
        import shapely

        super().__init__(outline)
        assert outline.boxes is not None
        self._check_count(len(outline.boxes))
        self.boxes = shapely.polygons(outline.boxes * self.spacing[::-1])
        self.together = shapely.union_all(self.boxes)
        self.sizes, self.size = shapely.area(self.boxes), float(self.together.area)

    def overlaps(self, other: BoxLesions, shift: Ints) -> tuple[Floats, float]:
        import shapely

        own, theirs = shapely.STRtree(other.boxes).query(self.boxes)
        each = np.zeros((len(self.boxes), len(other.boxes)))
        each[own, theirs] = shapely.area(shapely.intersection(self.boxes[own], other.boxes[theirs]))
        return each, float(self.together.intersection(other.together).area)

    def distances(self, other: BoxLesions, shift: Ints) -> Floats:
        import shapely

        edges = self.together.boundary, other.together.boundary
        step = sum(edge.length for edge in edges) / (2 * _ALONG_BOXES)
        points = (shapely.line_interpolate_point(edge, np.arange(0, edge.length, step)) for edge in edges)
        return np.concatenate([shapely.distance(*pair) for pair in zip(points, edges[::-1], strict=True)])
