"""What one rater drew on one case, in one form for every format."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.read import limits
from annoshift.read.images.pixels import TooLarge, Unreadable
from annoshift.read.infer.lists import label_key
from annoshift.util.errors import InputError

Class = tuple[str, ...]  # the names of one class, such as a palette's number and its colour

_DRIFT = 0.25  # pixels by which two grids may differ anywhere, since headers round their numbers


def is_wanted(names: Class, positive: Collection[str]) -> bool:
    """Whether --positive picks a class. Without it, every class counts."""
    return not positive or not set(map(_class_key, positive)).isdisjoint(map(_class_key, names))


@lru_cache(maxsize=1024)
def _class_key(name: str) -> str:
    """A grey is named by its level, since a colour mask that has only that class is read as a grey one."""
    grey = re.fullmatch(r"#([0-9a-f]{2})\1\1", name.lower())
    return str(int(grey[1], 16)) if grey else label_key(name)


def size_text(shape: Sequence[int]) -> str:
    """Width first, as people give an image's size."""
    return " × ".join(map(str, reversed(shape)))


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Whatever can't be read within this is an error that names its file."""
    try:
        yield
    except Unreadable as error:
        raise InputError(f"{origin} {error}") from None


def check_extent(shape: Iterable[int]) -> None:
    if math.prod(map(int, shape)) > limits.MAX_VOXELS:
        raise TooLarge(f"spans more than the limit of {limits.MAX_VOXELS:,} pixels or voxels. Shrink it.")


class Patch(NamedTuple):
    """A part of an image or volume, outside which every value is 0."""

    values: NDArray[Any]
    corner: Ints  # where it starts

    @classmethod
    def empty(cls, axes: int = 2) -> Patch:
        return cls(np.zeros((0,) * axes, bool), np.zeros(axes, np.intp))

    @classmethod
    def around(cls, values: NDArray[Any], corner: ArrayLike = 0) -> Patch:
        """The smallest patch that has all those values that aren't 0. They start at `corner`."""
        start = np.zeros(values.ndim, np.intp) + np.asarray(corner)
        for axis in range(values.ndim):
            used = np.flatnonzero(values.any(axis=tuple(k for k in range(values.ndim) if k != axis)))
            if not len(used):
                return cls.empty(values.ndim)
            values = values[(slice(None),) * axis + (slice(used[0], used[-1] + 1),)]
            start[axis] += used[0]
        return cls(values.copy(), start)

    @classmethod
    def joined(cls, patches: Iterable[Patch], axes: int = 2) -> Patch:
        filled = [patch for patch in patches if patch.values.size]
        if len(filled) < 2:
            return filled[0] if filled else cls.empty(axes)
        start, end = np.min([p.corner for p in filled], axis=0), np.max([p.end for p in filled], axis=0)
        check_extent(end - start)
        values = np.zeros(end - start, filled[0].values.dtype)
        for patch in filled:
            part = values[tuple(map(slice, patch.corner - start, patch.end - start))]
            np.copyto(part, patch.values, where=patch.values != 0)
        return cls(values, start)

    @property
    def end(self) -> Ints:
        return self.corner + self.values.shape

    def only_slice(self) -> Patch:
        """Of a volume that has one."""
        return Patch(self.values[0], self.corner[1:]) if self.values.size else Patch.empty()

    def shared(self, other: Patch) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each one's values where the two overlap, as views."""
        start = np.maximum(self.corner, other.corner)
        end = np.maximum(start, np.minimum(self.end, other.end))
        own, theirs = (p.values[tuple(map(slice, start - p.corner, end - p.corner))] for p in (self, other))
        return own, theirs

    def whole(self, shape: Sequence[int]) -> NDArray[Any]:
        """In an array of the image's shape."""
        image = Patch(np.zeros(shape, self.values.dtype), np.zeros(len(shape), np.intp))
        np.copyto(*image.shared(self))
        return image.values


@dataclass(frozen=True, eq=False)
class Grid:
    """The pixels that an outline is drawn on: (rows, columns) or (slices, rows, columns), upright."""

    shape: tuple[int, ...] | None = None  # None where the file covers only a part of its image
    spacing: tuple[float, ...] | None = None  # in mm
    affine: Floats | None = None  # from slice, row and column to mm in the patient, as NIfTI counts them
    relative: bool = False  # positions are shares of the image's sides, whose lengths aren't known

    def shift_onto(self, other: Grid, what: str, reach: ArrayLike = 1) -> Ints:
        """What to add to a slice, row and column here to get those of the other, which is `what`'s.

        The two must agree on all of this grid or, if it has no shape, as far as `reach`.
        """
        if self.shape and other.shape and self.shape != other.shape:
            turned = sorted(self.shape) == sorted(other.shape)
            raise Unreadable(
                f"is {size_text(self.shape)}, but {what} is {size_text(other.shape)}. "
                + ("Save it in the image's orientation." if turned else "Save it at the image's size.")
            )
        if self.affine is None or other.affine is None:
            return np.zeros(3, np.intp)
        onto = np.linalg.solve(other.affine, self.affine)
        shift = np.rint(onto[:3, 3])
        sides = np.append([1, 1], self.shape or reach)[-3:].clip(1) - 1
        drift = np.abs(onto[:3, :3] - np.eye(3)) @ sides + np.abs(onto[:3, 3] - shift)
        if drift.max() > _DRIFT or (self.shape and other.shape and shift.any()):
            raise Unreadable(
                f"has another orientation, origin or spacing than {what}. Resample it onto the image or, if "
                "it only lost its header, save it with the image's."
            )
        return shift.astype(np.intp)


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask or some boxes. If nothing was drawn it is empty, which is a reading like any other."""

    origin: str  # the file, or the place in one, for errors
    grid: Grid
    drawn: Patch | None = None  # a mask's pixels
    boxes: Floats | None = None  # or each box's four corners, as x and y in pixels
    classes: frozenset[Class] = frozenset()  # all that were drawn, also those that --positive leaves out
    remarks: frozenset[str] = frozenset()  # what reading assumed, each to follow "In 3 outlines, "

    @cached_property
    def patch(self) -> Patch:
        """The pixels within it. Boxes are filled."""
        from annoshift.read.annotations.shapes import filled

        if self.drawn is not None:
            return self.drawn
        assert self.boxes is not None
        return Patch.joined(filled([corners]) for corners in self.boxes)

    @property
    def pixels(self) -> Bools:
        """Cropped to its bounding box."""
        return self.patch.values

    @property
    def corner(self) -> Ints:
        return self.patch.corner

    @property
    def is_empty(self) -> bool:
        return not (self.pixels.size if self.boxes is None else len(self.boxes))

    @property
    def axes(self) -> int:
        return self.pixels.ndim if self.boxes is None else 2

    @property
    def spacing(self) -> Floats:
        """In mm or, where that isn't known, 1."""
        return np.array(self.grid.spacing or (1.0,) * self.axes)

    def whole(self) -> Bools:
        """On the whole image or, if its size isn't known, on as much of it as the outline needs."""
        return self.patch.whole(self.grid.shape or self.patch.end.clip(1).tolist())

    def shift_onto(self, other: Outline) -> Ints:
        """What moves its pixels onto the grid of another outline of its case."""
        what = f"{other.origin.rstrip(',')}, of the same case,"
        reach = 1 if self.drawn is None else self.drawn.end
        shift = self.grid.shift_onto(other.grid, what, reach)[-self.axes :]
        if self.is_empty or other.is_empty:
            return shift
        if (self.boxes is None) != (other.boxes is None):
            raise Unreadable(f"and {what} are boxes and a mask. Compare both as boxes, with --boxes bbox.")
        if self.axes != other.axes or not np.allclose(self.spacing, other.spacing, rtol=0.01):
            raise Unreadable(
                f"and {what} differ in spacing, or only one is a volume. Save both on their image's grid, "
                "or list the images in a path column."
            )
        return shift

    def remarked(self, *remarks: str) -> Outline:
        return replace(self, remarks=self.remarks.union(remarks))
