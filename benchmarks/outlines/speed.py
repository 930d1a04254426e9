"""The time and memory of paired masks, as synthetic discs and balls."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.speed.measure import cost

_DISTINCT = {2: 50, 3: 4}  # masks that are drawn, by their axes. The rest are copies, each read anew
SIZES = (((512, 512), 5000), ((512, 512, 100), 25), ((512, 512, 100), 200))  # a mask's shape, and the cases


def _write(folder: Path, shape: tuple[int, ...], cases: int, rng: np.random.Generator) -> Path:
    suffix, rows, places = ".png" if len(shape) == 2 else ".nii.gz", [], np.ogrid[*map(slice, shape)]
    for case in range(cases):
        centre, radius = rng.uniform(0.35, 0.65, len(shape)) * shape, rng.uniform(0.05, 0.25) * min(shape)
        for rater, factor in (("a", 1), ("b", rng.normal(1.05, 0.05))):
            path = folder / f"{case}{rater}{suffix}"
            rows.append((case, rater, path.name))
            if case >= _DISTINCT[len(shape)]:
                shutil.copyfile(folder / f"{case % _DISTINCT[len(shape)]}{rater}{suffix}", path)
                continue
            squares = sum(np.float32(own - at) ** 2 for own, at in zip(places, centre, strict=True))
            mask = (squares < (radius * factor) ** 2).astype(np.uint8)
            if len(shape) == 2:
                Image.fromarray(255 * mask).save(path)
            else:
                nibabel.Nifti1Image(mask, np.diag([0.7, 0.7, 2.5, 1])).to_filename(path)
    pd.DataFrame(rows, columns=["case", "rater", "mask"]).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def costs(seed: int) -> Iterator[tuple[str, float, float]]:
    """What was compared, the CPU seconds and the gigabytes."""
    for shape, cases in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            file = _write(Path(folder), shape, cases, np.random.default_rng(seed))
            flags = "--domain", "rater", "--masks", "mask", "--paired", "--html", f"{folder}/report.html"
            before = sum(os.times()[2:4])
            spent = cost("diagnose", str(file), *flags)
        yield (
            f"{2 * cases:,} masks of {' × '.join(map(str, shape))}",
            sum(os.times()[2:4]) - before,
            spent.gigabytes,
        )
