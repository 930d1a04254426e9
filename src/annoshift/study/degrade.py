"""The thesis's stand-in for an older scanner."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from annoshift.errors import InputError
from annoshift.features.images import Images, check_images

MAX_BLUR = 50.0


def degrade(images: Images, *, blur: float, contrast: float) -> Images:
    """Blur by a Gaussian of SD `blur` pixels, then scale contrast about each image's own mean.

    The sums are of whole numbers, and so exact: every machine gives the same bytes.
    """
    check_images(images)
    if not 0 <= blur <= MAX_BLUR:
        raise InputError(f"blur is {blur}. Give an SD in pixels, from 0 to {MAX_BLUR:g}.")
    if not 0 < contrast < math.inf:
        raise InputError(f"contrast is {contrast}. Give a factor above 0; 1 changes nothing.")
    kernel = _kernel(blur)
    degraded = np.empty_like(images)
    for row, image in enumerate(images):
        summed = correlate1d(correlate1d(image.astype(float), kernel, axis=0), kernel, axis=1)
        mean = int(image.sum()) / image.size
        degraded[row] = np.rint(mean + contrast * (summed / kernel.sum() ** 2 - mean)).clip(0, 255)
    return degraded


def _kernel(sd: float) -> NDArray[np.float64]:
    radius = int(4 * sd + 0.5)
    if radius == 0:
        return np.ones(1)
    return np.rint(2**14 * np.exp(-0.5 * (np.arange(-radius, radius + 1) / sd) ** 2))
