"""A mask's values to the pixels that are outlined. Values may be classes, or one class that was blurred."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools
from annoshift.read.annotations.outline import Class, Patch, is_wanted
from annoshift.read.images.pixels import Unreadable

BLURRED = "the mask's edges were smoothed or JPEG-compressed, and were read at half their height"

_SOLID = 0.25  # of a value's pixels in flat 2 × 2 blocks, below which it is no region but a slope or noise
_FEW_CLASSES = 32  # whole values that stay below this are classes, however thin
_RIM = 0.6  # doubtful pixels for each step along the edge. Antialiasing gives 0.4, and a blur of 1 pixel 1.1
_SOFT = (
    "has soft or blurred values, so where its outline lies depends on a threshold. Threshold it yourself, "
    "and save it as PNG or NIfTI with a whole number for each class."
)


class Picked(NamedTuple):
    patch: Patch
    classes: frozenset[Class]
    remarks: frozenset[str] = frozenset()


def numbered(value: int) -> Class:
    return (str(value),)


def pick(
    mask: Patch,
    shape: tuple[int, ...],
    positive: Collection[str],
    names: Callable[[int], Class] = numbered,
    *,
    lossy: bool = False,
) -> Picked:
    """The pixels of the classes that --positive names or, without it, all that aren't 0."""
    values, remarks = _whole_numbers(mask.values), frozenset[str]()
    used = _distinct(values)
    if used and (lossy or values.dtype.kind == "f" or _is_blurred(values, used)):
        if names is not numbered:
            raise Unreadable("has colours that blend into each other. Save it as PNG, without smoothing.")
        values, remarks = _thresholded(values), frozenset([BLURRED])
        used = _distinct(values)
    if not positive and used == [1, 255]:
        raise Unreadable("has both 1 and 255, and 255 may mean 'ignore'. Give --positive 1, or 1,255.")
    classes = {value: names(value) for value in used}
    wanted = [value for value in used if is_wanted(classes[value], positive)]
    if positive and is_wanted(names(0), positive):  # the background has another value
        classes[0] = names(0)
        patch = Patch.around(np.isin(Patch(values, mask.corner).whole(shape), [0, *wanted]))
    else:
        patch = Patch.around(values != 0 if wanted == used else np.isin(values, wanted), mask.corner)
    return Picked(patch, frozenset(classes.values()), remarks)


def _whole_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """As integers, if they are that to within the rounding of NIfTI's scaling."""
    if values.dtype.kind != "f":
        return values.astype(np.uint8) if values.dtype == bool else values
    low, high = values.min(initial=0), values.max(initial=0)
    if not -(2**31) < low <= high < 2**31:
        raise Unreadable("has values that aren't numbers, or are too large. Use 0 for the background.")
    whole = np.rint(values).astype(np.int32 if low < 0 or high > 255 else np.uint8)
    return (
        whole
        if all(np.abs(own - its).max() < 0.01 for own, its in zip(values, whole, strict=True))
        else values
    )


def _distinct(values: NDArray[Any]) -> list[Any]:
    """Those that aren't 0, in order."""
    top = values.max(initial=0)
    if top and np.count_nonzero(values == top) == np.count_nonzero(values):  # the usual case, and quick
        return [top.item()]
    return list(np.unique(values[values != 0]).tolist())


def _is_blurred(values: NDArray[Any], used: list[int]) -> bool:
    """A class fills regions. The values on a slope, or in JPEG's ripples, lie scattered."""
    if len(used) < 3 or used[-1] < _FEW_CLASSES:
        return False
    first = values[..., :-1, :-1]
    flat = (first == values[..., 1:, :-1]) & (first == values[..., :-1, 1:]) & (first == values[..., 1:, 1:])
    solid, every = (
        np.bincount(np.searchsorted(used, own[own != 0]), minlength=len(used))
        for own in (first[flat], values)
    )
    return bool(np.mean(solid < _SOLID * every) > 0.5)


def _thresholded(values: NDArray[Any]) -> NDArray[Any]:
    """Black and white again, if any sensible threshold would give the same outline."""
    from scipy import ndimage

    top = float(values.max())
    white = 1 if top < 1.5 and values.dtype.kind == "f" else 255 if top < 256 else 65535
    if not 0.75 * white <= top < 1.5 * white or values.min() < -0.25 * white:
        raise Unreadable(_SOFT)

    def between(share: float) -> Bools:
        return (values > share * white) & (values < (1 - share) * white)

    inside = values > white / 2
    edge = sum(
        np.count_nonzero(np.diff(inside, axis=k, prepend=False, append=False)) for k in range(inside.ndim)
    )
    grey_region = ndimage.minimum_filter(between(0.1), 5, mode="constant", axes=(-2, -1)).any()
    if grey_region or between(0.25).sum() > _RIM * edge:
        raise Unreadable(_SOFT)
    return inside * np.min_scalar_type(white).type(white)
