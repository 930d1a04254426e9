"""Read a lower resolution off the ripple that interpolation leaves across a picture's columns.

A pixel that fell between two of the coarse grid is smoother than one that fell on it, in every picture alike.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from annoshift.core.scanner import Grey, Kernel, Optics
from annoshift.inputs.image.scanner.descriptors import comb, combs
from annoshift.inputs.image.scanner.transforms import matrix

# How image libraries go down and back up, the commonest first: `Optics.down`, `up` and `centred`.
KINDS: list[tuple[Kernel, Kernel, bool]] = [
    ("cubic", "cubic", False),
    ("linear", "linear", False),
    ("lanczos", "lanczos", False),
    ("lanczos", "cubic", False),
    ("linear", "cubic", False),
    ("box", "cubic", False),
    ("point", "cubic", False),
    ("box", "linear", False),
    ("point", "linear", False),
    ("box", "box", False),
    ("point", "box", False),
    ("linear", "box", False),
    ("linear", "linear", True),
    ("cubic", "cubic", True),
]
_CLEAR = 6.0  # times the median amplitude
_MOST = 10


def resamplings(sides: Sequence[Grey]) -> list[tuple[Optics, int]]:
    """The resamplings, each with the side to give it to, that best explain the other side's ripple."""
    size = sides[0].shape[1]
    seen = [combs(side).mean(axis=0) for side in sides]
    found = []
    for side, pictures in enumerate(sides):
        amplitudes = np.abs(np.fft.rfft(seen[1 - side], size))
        own = np.abs(np.fft.rfft(seen[side], size))
        cycles = size // 12 + int(np.argmax((amplitudes - own)[size // 12 :]))  # slower ones are anatomy
        if (amplitudes - own)[cycles] < _CLEAR * np.median(amplitudes):
            continue
        rows = pictures[:, :: size // 16].reshape(-1, size).astype(np.float32)
        products = rows.T @ rows / len(rows)
        # A grid of n pixels ripples n times, or by aliasing as often as one of size − n.
        grids = {n + off for n in (cycles, size - cycles) for off in (-1, 0, 1) if size / 8 <= n + off < size}
        for pixels, kind in product(sorted(grids), KINDS):
            optics = Optics(0.0, pixels, *kind)
            curvature = np.diff(matrix(optics, size), 2, axis=0)
            ripple = comb((curvature @ products * curvature).sum(axis=1).clip(min=0).astype(float))
            alike = ripple @ seen[1 - side] / (np.linalg.norm(ripple) * np.linalg.norm(seen[1 - side]) + 1e-9)
            found.append((float(alike), optics, side))
    found.sort(key=lambda one: -one[0])
    return [(optics, side) for alike, optics, side in found[:_MOST] if alike > max(0.5, 0.85 * found[0][0])]
