"""Real images and outlines, and the changes that are planted in them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

FILES = ("outlines",)
_MOST = 500  # images of a collection
# Each collection's folder, the sites in it, and the rater whose outlines are used unless another is named.
COLLECTIONS = {
    "fluorescent cells": ("bubil", "fluor", "Expert1"),
    "phase-contrast cells": ("bubil", "phase", "Person1_Amira"),
    **{name: ("bubil", name.lower(), "Expert1") for name in ("Lu", "WM993")},
    **{name: ("bubil", name, "Person1_Amira") for name in ("fibroblast", "rabbit", "rat")},
    "polyps": ("polyps", "kvasir", "kvasir"),
    "CVC's polyps": ("polyps", "cvc", "cvc-clinicdb"),
}


@cache
def manifest(data: Path, folder: str) -> pd.DataFrame:
    """With full paths."""
    home = (data / "outlines" / folder).absolute()
    table = pd.read_csv(home / "manifest.csv", dtype={"patient": str})
    return table.assign(**{name: [str(home / own) for own in table[name]] for name in ("image", "mask")})


def rows_of(data: Path, collection: str, rater: str = "") -> pd.DataFrame:
    """One rater's rows, for the same cases in the same order whoever it is."""
    folder, sites, usual = COLLECTIONS[collection]
    table = manifest(data, folder).set_index("case", drop=False)
    cases = table.index[table["site"].str.contains(rf"\b{sites}") & (table["rater"] == usual)]
    cases = cases[:: -(-len(cases) // _MOST)]
    return table.loc[table["rater"] == (rater or usual), ["case", "image", "mask"]].loc[cases]


def grown(mask):
    """By a tenth of the radius of a disc of its area."""
    outside, inside = (ndimage.distance_transform_edt(own) for own in (~mask, mask))
    distance = ndimage.gaussian_filter(np.where(mask, 0.5 - inside, outside - 0.5), 0.5)
    return distance < 0.1 * np.sqrt(mask.sum() / np.pi)


def boxed(mask, margin=0.0):
    """Its bounding box, with a margin on each side as a share of the box."""
    box = np.zeros_like(mask)
    sides = ndimage.find_objects(mask.astype(int))[0]
    spare = [margin * (side.stop - side.start) for side in sides]
    box[
        *(slice(max(round(s.start - m), 0), round(s.stop + m)) for s, m in zip(sides, spare, strict=True))
    ] = 1
    return box


@dataclass(frozen=True)
class Site:
    """A collection as one site has it."""

    collection: str
    rater: str = ""
    blur: float = 0.0  # pixels
    gamma: float = 1.0
    grow: bool = False
    box: float | None = None  # the margin of boxes in place of masks

    def load(self, data: Path):
        """Each case's image and mask."""
        for row in rows_of(data, self.collection, self.rater).itertuples():
            image, mask = np.asarray(Image.open(row.image), float), np.asarray(Image.open(row.mask)) > 0
            image = 255 * (ndimage.gaussian_filter(image, self.blur, axes=(0, 1)) / 255) ** self.gamma
            mask = grown(mask) if self.grow else mask if self.box is None else boxed(mask, self.box)
            yield image.round().astype(np.uint8), mask


def split(sizes, rng, most: int, *, drop: bool):
    """Disjoint cases for A and B. With `drop`, B loses four in five of those under the median size."""
    order = rng.permutation(len(sizes))
    a, b = order[: len(order) // 2], order[len(order) // 2 :]
    if drop:
        b = b[(sizes[b] > np.median(sizes)) | (rng.random(len(b)) < 0.2)]
    return a[:most], b[:most]
