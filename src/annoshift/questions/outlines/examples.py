"""Typical and extreme outlines over their images. They show single patients, so only on request."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools
from annoshift.questions.outlines.numbers import Outlined
from annoshift.questions.outlines.records import Example
from annoshift.read.annotations.outline import Outline, Patch
from annoshift.read.images.viewing import viewed
from annoshift.report.figures.style import BLUE, ORANGE
from annoshift.util.errors import InputError
from annoshift.util.words import among, short

_SIDE, _MARGIN = 200, 1.4  # a picture's pixels across, and its width against that of the outlines
_NAME = 12  # letters


def examples(outlined: Outlined, standard: Sequence[str]) -> tuple[Example, ...]:
    """Of pairs, the first is blue: the `standard`'s, where it has a part. Without pairs, each site's own."""
    table, pairs = outlined.readings, outlined.pairs.dropna(subset="dice")
    name = table["name"].to_numpy()
    if outlined.pairs.empty:
        chosen = []
        for place, site in enumerate(list(dict.fromkeys(name))[:2]):
            rows = table[(name == site) & table["found"]].sort_values("size").index
            for what, share in (("Typical", 0.5), ("Large", 0.9)) if len(rows) else ():
                row = rows[int(share * len(rows))]
                chosen.append(
                    (f"{what}: {short(among(site, set(name)), _NAME)}", (None, row) if place else (row, None))
                )
        return tuple(Example(title, _picture(outlined, rows)) for title, rows in chosen)
    turned = pairs.rename(columns={"one": "other", "other": "one"}).assign(log_ratio=-pairs["log_ratio"])
    swap = np.isin(name[pairs["other"]], standard) & ~np.isin(name[pairs["one"]], standard)
    pairs = pairs.mask(np.broadcast_to(swap[:, None], pairs.shape), turned[pairs.columns])
    pairs = (
        pairs[np.isin(name[pairs["one"]], standard)] if np.isin(name[pairs["one"]], standard).any() else pairs
    )
    by_dice, by_size = pairs.sort_values("dice").index, pairs["log_ratio"].dropna().sort_values().index
    picks = {
        "Typical": by_dice[len(by_dice) // 2 :],
        "Worst overlap": by_dice,
        "Highest ratio": by_size[::-1],
        "Lowest ratio": by_size,
    }
    shown: dict[int, str] = {}
    for what, order in picks.items():
        shown |= dict.fromkeys(order[~order.isin(shown)][:1], what)  # each pair only once
    found = []
    for what, (_, pair) in zip(shown.values(), pairs.loc[list(shown)].iterrows(), strict=True):
        rows = int(pair["one"]), int(pair["other"])
        blue, orange = (short(among(name[row], set(name)) or "reader", _NAME) for row in rows)
        found.append(
            Example(f"{what},\nDice {pair['dice']:.2f}:\n{blue}, {orange}", _picture(outlined, rows))
        )
    return tuple(found)


def _picture(outlined: Outlined, rows: Sequence[int | None]) -> NDArray[np.uint8]:
    """A square around the outlines; of a volume, in the slice that has most of them."""
    from PIL import Image, ImageColor
    from scipy.ndimage import binary_erosion

    outlines = [None if row is None else outlined.outlines[row]() for row in rows]
    drawn = [own for own in outlines if own is not None]
    patches = [None if own is None else _patch(own, drawn[0]) for own in outlines]
    both = Patch.joined([own for own in patches if own is not None], drawn[0].axes)
    depth = both.corner[0] + both.values.sum(axis=(1, 2)).argmax() if both.values.ndim == 3 else None
    both = Patch.around(_flat(both, depth).values, both.corner[-2:])
    spacing = drawn[0].grid.spacing or (1.0, 1.0)
    tall = spacing[-2] / spacing[-1]
    half = _MARGIN * max(both.values.shape[0] * tall, both.values.shape[1], 16) / 2 / np.array([tall, 1])
    (top, left), (bottom, right) = ((both.corner + both.end) / 2 + way * half for way in (-1, 1))

    def cut(values: NDArray[np.uint8], corner: Sequence[int]) -> NDArray[np.uint8]:
        box = left - corner[1], top - corner[0], right - corner[1], bottom - corner[0]
        around = Image.fromarray(values).crop((*np.floor(box[:2]), *np.ceil(box[2:])))
        within = tuple(np.subtract(box, np.tile(np.floor(box[:2]), 2)))
        return np.asarray(around.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, within))

    image = _image(outlined.readings["image"][next(row for row in rows if row is not None)], depth)
    picture = np.full((_SIDE, _SIDE, 3), 225, np.uint8)
    picture[:] = picture if image is None else np.atleast_3d(cut(image, (0, 0)))
    for patch, colour, thickness in zip(patches, (BLUE, ORANGE), (3, 2), strict=True):
        if patch is not None and (own := _flat(patch, depth)).values.any():
            inside: Bools = cut(own.values * np.uint8(255), own.corner.tolist()) > 127
            picture[inside & ~binary_erosion(inside, iterations=thickness)] = ImageColor.getrgb(colour)
    return picture


def _patch(outline: Outline, first: Outline) -> Patch:
    """Its pixels on the first outline's grid. Boxes that are shares of an unknown image get one of 1000."""
    if outline.grid.relative and outline.boxes is not None:
        return Outline(outline.origin, first.grid, boxes=outline.boxes * 1000).patch
    shift = outline.grid.shift_onto(first.grid, first.origin)[-outline.axes :]
    return outline.patch._replace(corner=outline.corner + shift)


def _flat(patch: Patch, depth: int | None) -> Patch:
    if depth is None or not patch.values.size:
        return patch
    at = depth - patch.corner[0]
    return Patch(patch.values[at], patch.corner[1:]) if 0 <= at < len(patch.values) else Patch.empty()


def _image(path: object, depth: int | None) -> NDArray[np.uint8] | None:
    if not isinstance(path, str):
        return None
    try:
        shown = viewed(path)
    except InputError:  # reading has warned of it, and the outlines can be shown without
        return None
    black, white = shown.window
    values = (shown.values[depth or 0].astype(np.float32) - black) / (white - black)
    return np.asarray(255 * values.clip(0, 1), np.uint8)
