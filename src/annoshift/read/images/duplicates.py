"""Copies of one picture, even if it was saved again, resized, blurred, brightened or inverted.

Radiographs of one joint all share an outline, so pictures are compared by their local detail. A copy must
also be far nearer than any other picture is, which a shared frame or caption doesn't bring about.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.util.errors import require_extra

VERSION = 1  # raise it with any change to the results, so that cached ones aren't used
_SIDE = 32  # of a sketch
# Distances are 1 − |correlation|.
_NEAR = 0.07
_APART = 3  # the nearest other picture is this many times as far as any copy,
_ALIKE = 0.02  # and at least this far
_MOST_COPIES = 12  # of one picture, apart from identical ones
_BRIEF, _NEAR_IN_BRIEF = 128, 0.12  # so many random mixes of a sketch rule most pictures out
_MOST_EXACT = 3000  # pictures, past which a graph of neighbours is searched, and may miss a copy
_EFFORT = 48  # candidates that a search of that graph keeps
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
    near = dict(_copies(sketches))
    first = np.arange(len(sketches))
    for row, copies in near.items():
        first[row] = first[min([row, *(other for other in copies if row in near.get(other, ()))])]
    return first


def _unit(rows: NDArray[np.generic]) -> NDArray[np.float32]:
    floats = rows.astype(np.float32)
    return floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1)


def _copies(sketches: NDArray[np.int8]) -> Iterator[tuple[int, set[int]]]:
    """Each row that may have a copy, and those that are near it and well apart from the rest."""
    kept = _MOST_COPIES + 2  # with the row itself, and the nearest other picture
    for row, others in _neighbours(sketches).items():
        which = np.fromiter(sorted({row, *others}), int)
        distances = 1 - np.abs(_unit(sketches[which]) @ _unit(sketches[[row]])[0])
        order = np.argsort(distances, kind="stable")[:kept]
        nearest = np.r_[distances[order], np.ones(kept)][:kept]
        gaps = (nearest[:-1] <= _NEAR) & (nearest[1:] >= np.maximum(_APART * nearest[:-1], _ALIKE))
        yield row, set(which[order[: np.flatnonzero(gaps).max(initial=-1) + 1]].tolist())


def _neighbours(sketches: NDArray[np.int8]) -> dict[int, set[int]]:
    """For the rows with a close neighbour, their nearest rows by a brief form of the sketches."""
    require_extra("images", "usearch")
    from usearch.index import Index

    mixes = np.linalg.qr(np.random.default_rng(0).standard_normal((_SIDE**2, _BRIEF)))[0].astype(np.float32)
    rows = np.flatnonzero(sketches.any(axis=1))  # a blank picture has nothing to be recognised by
    if len(rows) < 2:
        return {}
    blocks = np.array_split(rows, len(rows) // _BLOCK + 1)
    brief = np.concatenate([_unit(sketches[block] @ mixes) for block in blocks])
    index = Index(ndim=_BRIEF, metric="cos", dtype="i8", expansion_add=_EFFORT, expansion_search=_EFFORT)
    index.add(np.arange(len(rows)), brief, threads=1)  # with more, the graph would differ from run to run
    exact = len(rows) <= _MOST_EXACT

    def nearest(asked: Ints, wanted: int) -> tuple[Ints, Floats]:
        """The rows nearest to each of these and to its negative, with their distances."""
        twice = np.stack([brief[asked], -brief[asked]], axis=1).reshape(-1, _BRIEF)
        found: Any = index.search(twice, wanted, exact=exact)
        given = np.arange(found.keys.shape[1]) < found.counts[:, None]
        keys, distances = np.where(given, found.keys, 0).astype(int), np.where(given, found.distances, 2)
        return keys.reshape(len(asked), -1), distances.reshape(len(asked), -1)

    everyone = np.arange(len(rows))
    keys, distances = nearest(everyone, 3)
    close = (distances < _NEAR_IN_BRIEF) & (keys != everyone[:, None])
    pairs = np.column_stack([np.nonzero(close)[0], keys[close]])
    if not len(asked := np.unique(pairs)):
        return {}
    found = zip(rows[asked].tolist(), nearest(asked, 2 * _MOST_COPIES)[0], strict=True)
    neighbours = {row: set(rows[own].tolist()) for row, own in found}
    for one, other in rows[pairs].tolist():  # the search may have found a pair from one side only
        neighbours[other].add(one)
    return neighbours
