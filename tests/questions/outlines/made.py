"""Synthetic discs and boxes, whose true sizes are known."""

import numpy as np
import pandas as pd
from PIL import Image


def discs(*circles, side=48):
    """A mask from each circle's row, column and radius."""
    rows, columns = np.ogrid[:side, :side]
    return (
        sum((np.hypot(rows - y, columns - x) < radius for y, x, radius in circles), np.zeros((side, side)))
        > 0
    )


def save(pixels, path):
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path)
    return str(path)


def boxes(lesions, width=1.0):
    """A table from each case's lesions, as (left, side). A case with none has a blank row."""
    rows = [
        (f"case{case}", *((left, 0, left + side * width, side) if side else [None] * 4))
        for case, own in enumerate(lesions)
        for left, side in own or [(0, 0)]
    ]
    return pd.DataFrame(rows, columns=["case", "x0", "y0", "x1", "y1"])


def site(folder, name, radii, rng, *, factor=1.0, blur=1.0):
    """A manifest of noisy discs outlined `factor` times as wide as they are. A radius of 0 is none."""
    rows = []
    for case, radius in enumerate(radii):
        (y, x), (down, across) = rng.uniform(20, 28, 2), np.ogrid[:48, :48]
        level = (radius > 0) * 120 / (1 + np.exp((np.hypot(down - y, across - x) - radius) / blur))
        image = (60 + level + rng.normal(0, 6, level.shape)).astype(np.uint8)
        mask = discs((y, x, radius * factor * rng.normal(1, 0.03)))
        files = (save(own, folder / f"{name}{case}{end}.png") for own, end in ((image, ""), (mask, "_drawn")))
        rows.append((f"{name}{case}", *files, y, x, radius))
    return pd.DataFrame(rows, columns=["case", "image", "mask", "y", "x", "radius"])
