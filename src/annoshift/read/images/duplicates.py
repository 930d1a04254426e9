"""Copies of one picture, even if it was saved again, resized, blurred, brightened or inverted.

Radiographs of one joint all share an outline, so pictures are compared by their local detail. A copy must
also be far nearer than any other picture is, which a shared frame or caption doesn't bring about.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Ints

VERSION = 1  # raise it with any change to the results, so that cached ones aren't used
_SIDE = 32  # of a sketch
# Distances are 1 − |correlation|.
_NEAR = 0.07
_APART = 3  # the nearest other picture is this many times as far as any copy,
_ALIKE = 0.02  # and at least this far
_MOST_COPIES = 12  # of one picture, apart from identical ones
_BRIEF, _NEAR_IN_BRIEF = 128, 0.12  # so many random mixes of a sketch rule most pictures out
_BLOCK = 1024


def sketch(grey: NDArray[np.uint8]) -> bytes:
    """A thumbnail's detail, at even contrast throughout."""
    from PIL import Image

    small = np.asarray(Image.fromarray(grey).convert("F").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS))
    detail = small - _blurred(small, 1)
    detail /= np.sqrt(_blurred(detail**2, 1.5) + 0.1)
    return np.rint(30 * detail).clip(-127, 127).astype(np.int8).tobytes()


def _blurred(small: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    return _blur(sigma) @ small @ _blur(sigma).T


@cache
def _blur(sigma: float) -> NDArray[np.float32]:
    """A Gaussian filter along one axis, mirrored at the ends."""
    at = np.arange(_SIDE)
    mirrored = np.array([at, -1 - at, 2 * _SIDE - 1 - at])
    weights = np.exp(-0.5 * ((at[:, None, None] - mirrored) / sigma) ** 2).sum(axis=1)
    weights[weights < 1e-6] = 0  # arithmetic on the tiniest floats is slow
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def originals(sketches: NDArray[np.int8]) -> Ints:
    """For each row's sketch, the first row that is a copy of it, which may be itself."""
    near = dict(_nearest(sketches, _candidates(sketches)))
    first = np.arange(len(sketches))
    for row, copies in near.items():
        first[row] = first[min([row, *(other for other in copies if row in near.get(other, ()))])]
    return first


def _unit(rows: NDArray[np.generic]) -> NDArray[np.float32]:
    floats = rows.astype(np.float32)
    return floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1)


def _candidates(sketches: NDArray[np.int8]) -> Ints:
    """The rows that may have a copy."""
    mixes = np.linalg.qr(np.random.default_rng(0).standard_normal((_SIDE**2, _BRIEF)))[0].astype(np.float32)
    starts = range(0, len(sketches), _BLOCK)
    blocks = [_unit(sketches[start : start + _BLOCK] @ mixes) for start in starts]
    candidate = [np.zeros(len(block), bool) for block in blocks]
    for one, block in enumerate(blocks):
        for other in range(one, len(blocks)):
            close = np.abs(block @ blocks[other].T) > 1 - _NEAR_IN_BRIEF
            if one == other:
                np.fill_diagonal(close, False)
            candidate[one] |= close.any(axis=1)
            candidate[other] |= close.any(axis=0)
    return np.flatnonzero(np.concatenate(candidate))


def _nearest(sketches: NDArray[np.int8], rows: Ints) -> Iterator[tuple[int, set[int]]]:
    """Each row, and those that are near it and well apart from the rest."""
    kept = _MOST_COPIES + 2  # with the row itself, and the nearest other picture
    for start in range(0, len(rows), _BLOCK):
        chosen = rows[start : start + _BLOCK]
        own = _unit(sketches[chosen])
        distances, which = np.ones((len(own), kept), np.float32), np.full((len(own), kept), -1)
        for at in range(0, len(sketches), _BLOCK):
            block = 1 - np.abs(own @ _unit(sketches[at : at + _BLOCK]).T)
            distances = np.hstack([distances, block])
            which = np.hstack([which, np.broadcast_to(at + np.arange(block.shape[1]), block.shape)])
            best = np.argpartition(distances, range(kept), axis=1)[:, :kept]
            distances, which = np.take_along_axis(distances, best, 1), np.take_along_axis(which, best, 1)
        inner, outer = distances[:, :-1], distances[:, 1:]
        gaps = (inner <= _NEAR) & (outer >= np.maximum(_APART * inner, _ALIKE))
        for row, others, gap in zip(chosen.tolist(), which, gaps, strict=True):
            yield row, set(others[: np.flatnonzero(gap).max(initial=-1) + 1].tolist())
