"""Whole collections of images: two real clinics in colour, and the search for duplicates among 100,000."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from annoshift.read.images import duplicates
from benchmarks.speed.measure import Measured, cost

_SECONDS, _GIGABYTES, _SECONDS_AGAIN = 180, 2, 20
_COPIES = 1000


def colour(data: Path | None) -> list[Measured]:
    """The whole command, with its page."""
    if data is None:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--domain", "site", "--reference", "vienna", "--label", "diagnosis", "--cache", scratch]
        flags += ["--positive", "mel,bcc,akiec", "--html", str(Path(scratch, "report.html"))]
        first, again = (cost("diagnose", str(data / "skin/lesions.csv"), *flags) for _ in range(2))
    return [
        Measured(
            "2,400 colour images of two clinics, with an empty cache",
            f"{first.seconds:.0f} s, {first.gigabytes:.2f} GB",
            f"{_SECONDS} s, {_GIGABYTES} GB",
            first.seconds <= _SECONDS and first.gigabytes <= _GIGABYTES,
        ),
        Measured(
            "the same again", f"{again.seconds:.0f} s", f"{_SECONDS_AGAIN} s", again.seconds <= _SECONDS_AGAIN
        ),
    ]


def copies(seed: int, few: int = 25_000, many: int = 100_000) -> list[Measured]:
    """Among synthetic pictures, some copies that are shrunk, dimmed and noisy; half of them are negatives."""
    rng = np.random.default_rng(seed)

    def picture(number: int, side: int = 64) -> np.ndarray:
        coarse = np.random.default_rng([seed, number]).integers(0, 256, (24, 24), dtype=np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))

    def copy(number: int) -> np.ndarray:
        levels = rng.normal(0.7 * picture(number, 48), 4).clip(0, 255).astype(np.uint8)
        return 255 - levels if number % 2 else levels

    pictures = (copy(k) if k < _COPIES else picture(k - _COPIES) for k in range(many))
    sketches = np.array([np.frombuffer(duplicates.sketch(one), np.int8) for one in pictures])
    seconds = {}
    for total in (few, many):
        start = time.perf_counter()
        first = duplicates.originals(sketches[:total])
        seconds[total] = time.perf_counter() - start
    found = int((first[_COPIES : 2 * _COPIES] == np.arange(_COPIES)).sum())
    wrong = int((first != np.arange(many)).sum()) - found
    return [
        Measured(
            f"duplicates among {many:,} synthetic images",
            f"{seconds[many]:.0f} s, {seconds[many] / seconds[few]:.1f}× the time of {few:,}; {found:,} of "
            f"{_COPIES:,} copies found, and {wrong} wrongly",
        )
    ]
