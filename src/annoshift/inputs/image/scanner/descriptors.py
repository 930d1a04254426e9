"""What a scanner leaves in a picture: its power spectrum and its histogram, as a few dozen numbers."""

from functools import cache

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import uniform_filter1d

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Grey, Look
from annoshift.inputs.image.scanner.transforms import Pixels, apply

# Bands of frequency, as shares of the highest. They are crossed, because resampling works along each axis.
_EDGES = np.array([0, 0.035, 0.09, 0.17, 0.27, 0.39, 0.52, 0.67, 0.83, 1])
_PAIRS = np.triu_indices(len(_EDGES) - 1)
_QUANTILES = np.array([0.003, 0.02, 0.07, 0.17, 0.33, 0.5, 0.67, 0.83, 0.93, 0.98, 0.997])
FLOOR = 2.0  # added to power, or bands that hold nothing but rounding would outweigh all others
_BATCH = 6  # pictures, which stay in the processor's cache
LEAST_SIZE = 24  # pixels across, for each band to hold a frequency

# How far each descriptor may be off for no reason, since no model of a scanner is exact. The order is that of
# `descriptors`: the bands, the quantiles, where the grain lies, and the exposure.
_SLACK = np.r_[np.full(len(_PAIRS[0]), 0.03), np.full(len(_QUANTILES), 1.0), 0.02, 1.0]


def descriptors(pictures: Grey, look: Look) -> Floats:
    """A row for each picture, after it is given the look."""
    rows = np.vstack(
        [_descriptors(apply(look, pictures[k : k + _BATCH])) for k in range(0, len(pictures), _BATCH)]
    )
    rows[:, -1] = np.abs(rows[:, -1] - rows[:, -1].mean())
    return rows


def _descriptors(pictures: Grey) -> Floats:
    x, sums = pictures.astype(np.float32), bands(pictures.shape[1])
    below = np.cumsum([np.bincount(picture.ravel(), minlength=256) for picture in pictures], axis=1)
    quantiles = [np.interp(_QUANTILES * shares[-1], shares, np.arange(256)) for shares in below]
    # Noise that came before a tone curve is stronger at some levels than at others.
    left, middle, right = (x[:, 1::2, k : x.shape[2] - 2 + k] for k in range(3))
    grain, level = np.abs(left + right - 2 * middle) + 1, left + middle + right
    mean = level.mean(axis=(1, 2))
    level -= mean[:, None, None]
    spread = np.sqrt(np.einsum("nij,nij->n", level, level) / level[0].size) + 3
    lean = np.einsum("nij,nij->n", grain, level) / grain.sum(axis=(1, 2)) / spread
    return np.column_stack([np.log(paired(sums @ power(x) @ sums.T) + FLOOR), quantiles, lean, mean / 3])


def power(x: Pixels) -> Pixels:
    """By the cosine transform, to which a picture's borders are no edges. White noise gives its variance."""
    squares = np.square(dctn(x, axes=(-2, -1), norm="ortho"))
    squares[..., 0, 0] = 0
    return np.asarray(squares)


@cache
def bands(size: int) -> Pixels:
    """Weights that average one axis of a spectrum within each band."""
    band = np.searchsorted(_EDGES, (np.arange(size) + 0.5) / size) - 1
    within = band == np.arange(len(_EDGES) - 1)[:, None]
    return np.asarray(within / within.sum(axis=1, keepdims=True), dtype=np.float32)


def paired(crossed: Pixels | Floats) -> Floats:
    """Each pair of bands once, whichever way it lies."""
    return np.asarray((crossed[..., *_PAIRS] + crossed[..., *_PAIRS[::-1]]) / 2, dtype=float)


def comb(energy: Floats) -> Floats:
    """The ripple that resampling leaves in the squared curvature of each column of pixels."""
    logs = np.log(energy + 6 * FLOOR)  # curvature has six times the variance of white noise
    return np.asarray(logs - uniform_filter1d(logs, 11, axis=-1))[..., 2:-2]


def combs(pictures: Grey) -> Floats:
    curvature = (np.diff(picture.astype(np.float32), 2) for picture in pictures)
    return comb(np.array([np.square(own).mean(axis=0) for own in curvature], dtype=float))


def whitener(a: Floats, b: Floats, slack: Floats | float = _SLACK) -> Floats:
    """Turns a difference of mean descriptors into independent parts, each in SDs between pictures.

    What varies from patient to patient, as severity does, thereby counts for little.
    """
    centred = np.vstack([a - a.mean(axis=0), b - b.mean(axis=0)])
    covariance = centred.T @ centred / len(centred)
    shrunk = (
        a.shape[1] / len(centred)
    ) ** 2 / 10  # few pictures make some directions seem to vary too little
    covariance += np.diag(slack**2 + shrunk * np.diag(covariance))
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)))
