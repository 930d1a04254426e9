"""The thesis's stand-in for an older scanner."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from annoshift.util.parallel import threaded


def degrade(images: NDArray[np.uint8], *, blur: float, contrast: float) -> NDArray[np.uint8]:
    """Blur by a Gaussian of SD `blur` pixels, then scale contrast about each image's own mean.

    The sums are of whole numbers, and so exact: every machine gives the same bytes.
    """
    kernel = _kernel(blur)
    degraded = np.empty_like(images)

    def one(row: int) -> None:
        image = images[row]
        summed = correlate1d(correlate1d(image.astype(float), kernel, axis=0), kernel, axis=1)
        mean = int(image.sum()) / image.size
        degraded[row] = np.rint(mean + contrast * (summed / kernel.sum() ** 2 - mean)).clip(0, 255)

    threaded(one, range(len(images)))
    return degraded


def _kernel(sd: float) -> NDArray[np.float64]:
    radius = int(4 * sd + 0.5)
    if radius == 0:
        return np.ones(1)
    return np.rint(2**14 * np.exp(-0.5 * (np.arange(-radius, radius + 1) / sd) ** 2))
