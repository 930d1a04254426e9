"""What a side's pictures look like, for the report."""

import numpy as np

from annoshift.core.scanner import LEAST_PATIENTS, Stack, View
from annoshift.inputs.image.scanner.descriptors import power
from annoshift.inputs.image.scanner.transforms import grey_squares

_EXAMPLES = 3
_RINGS = 40


def view(pictures: Stack, *, show_images: bool) -> View:
    """The pictures are of different patients."""
    squares = grey_squares(pictures)
    size = squares.shape[1]
    total = np.zeros((size, size))
    for picture in squares:
        total += power(picture.astype(np.float32))
    rings = min(_RINGS, size // 2)
    ring = (np.hypot(*np.indices((size, size))) * rings / size).astype(int).ravel()
    spectrum = (np.bincount(ring, total.ravel()) / np.maximum(np.bincount(ring), 1))[:rings] / len(pictures)
    shown = show_images or len(pictures) >= LEAST_PATIENTS
    mean = np.rint(pictures.mean(axis=0)).astype(np.uint8) if shown else None
    return View(mean, spectrum, pictures[:_EXAMPLES].copy() if show_images else None)
