"""What is done to a site's images. None of it uses the code that corrects them."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, map_coordinates

from annoshift.core.arrays import Floats
from annoshift.core.scanner import Grey
from annoshift.study.degrade import degrade

BLUR, CONTRAST = 1.4, 0.7

Scanner = Callable[[Grey, int], Grey]  # given a picture, and its subject's number
Step = tuple[str, float]


def older(picture: Grey, subject: int) -> Grey:
    return degrade(picture[None], blur=BLUR, contrast=CONTRAST)[0]


def compressed(picture: Grey, subject: int) -> Grey:
    Image.fromarray(picture).save(stored := io.BytesIO(), "JPEG", quality=30)
    return np.array(Image.open(stored))


def resampled(picture: Grey, subject: int) -> Grey:
    """Stored at 60% of the size."""
    size = round(0.6 * len(picture))
    return np.array(Image.fromarray(picture).resize((size, size), Image.Resampling.LANCZOS))


def cropped(picture: Grey, subject: int) -> Grey:
    """The central 85%."""
    size = len(picture)
    box = (0.075 * size, 0.075 * size, 0.925 * size, 0.925 * size)
    return np.array(Image.fromarray(picture).resize((size, size), Image.Resampling.BICUBIC, box))


def lettered(picture: Grey, subject: int) -> Grey:
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text((4, 3), f"AP {55 + subject % 15} kV", fill=255)
    return np.array(image)


def either(picture: Grey, subject: int) -> Grey:
    """Half of the subjects go through the older scanner."""
    return older(picture, subject) if subject % 2 else picture


def masked(picture: Grey, subject: int) -> Grey:
    covered = picture.copy()
    covered[round(0.38 * len(picture)) : round(0.72 * len(picture))] = 0
    return covered


# Five that the steady score's training never sees, and that played no part in choosing its settings.


def barrelled(picture: Grey, subject: int) -> Grey:
    """The distortion of an image intensifier."""
    middle = (len(picture) - 1) / 2
    offsets = np.indices(picture.shape) / middle - 1
    places = middle * (1 + offsets * (0.88 + 0.12 * (offsets**2).sum(axis=0)))
    return _levels(map_coordinates(picture.astype(float), places, order=1, mode="reflect"))


def ghosted(picture: Grey, subject: int) -> Grey:
    """A faint second exposure, a little lower."""
    return _levels(0.7 * picture + 0.3 * np.pad(picture, ((5, 0), (0, 0)), "edge")[: len(picture)])


def shaded(picture: Grey, subject: int) -> Grey:
    """The heel effect: darker towards one end."""
    return _levels(picture * np.linspace(1.1, 0.7, len(picture))[:, None])


def crossed(picture: Grey, subject: int) -> Grey:
    """By a wire."""
    image, rng = Image.fromarray(picture), np.random.default_rng(subject)
    top, bottom = rng.uniform(0.2, 0.8, 2) * image.width
    ImageDraw.Draw(image).line((top, 0, bottom, image.height), fill=235, width=2)
    return np.array(image)


def wavelet_compressed(picture: Grey, subject: int) -> Grey:
    Image.fromarray(picture).save(stored := io.BytesIO(), "JPEG2000", quality_layers=[40], irreversible=True)
    return np.array(Image.open(stored))


def _levels(x: Floats) -> Grey:
    return np.rint(x).clip(0, 255).astype(np.uint8)


def random_mix(rng: np.random.Generator) -> tuple[list[Step], list[Step]]:
    """Two to four differences in a random order: all in A, all in B, or each in either."""
    steps = [
        ("blur", rng.uniform(0.5, 2)),
        (str(rng.choice(["contrast", "contrast about grey"])), rng.uniform(0.6, 1.25)),
        ("brightness", rng.uniform(-25, 25)),
        ("gamma", np.exp(rng.uniform(-0.45, 0.45))),
        ("noise", rng.uniform(2, 10)),
        (str(rng.choice(["bilinear", "bicubic", "lanczos"])), rng.uniform(0.35, 0.8)),
        ("negative", 1),
    ]
    chosen = [(steps[k][0], round(float(steps[k][1]), 2)) for k in rng.permutation(7)[: rng.integers(2, 5)]]
    where = rng.integers(3)
    sides = rng.integers(2, size=len(chosen)) if where == 2 else [where] * len(chosen)
    a, b = ([step for step, side in zip(chosen, sides, strict=True) if side == own] for own in (0, 1))
    return a, b


def mixed(steps: Sequence[Step], rng: np.random.Generator) -> Scanner:
    def scan(picture: Grey, subject: int) -> Grey:
        x = picture.astype(float)
        for name, size in steps:
            x = _step(x, name, size, rng)
        return _levels(x)

    return scan


def _step(x: Floats, name: str, size: float, rng: np.random.Generator) -> Floats:
    match name:
        case "blur":
            return gaussian_filter(x, size)
        case "contrast":
            return x.mean() + size * (x - x.mean())
        case "contrast about grey":
            return 128 + size * (x - 128)
        case "brightness":
            return x + size
        case "gamma":
            return 255 * (x.clip(0, 255) / 255) ** size
        case "noise":
            return rng.normal(x, size)
        case "negative":
            return 255 - x
    kernel, small = Image.Resampling[name.upper()], round(size * len(x))
    image = Image.fromarray(x.astype(np.float32)).resize((small, small), kernel)
    return np.array(image.resize(x.shape, kernel), dtype=float)
