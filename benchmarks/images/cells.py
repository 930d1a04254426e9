"""The conditions, and one run of one: image files in, through `diagnose`, and a record out."""

import tempfile
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from annoshift import Diagnosis, diagnose
from annoshift.study.collection.graded import read_collection
from benchmarks.images import scanners
from benchmarks.images.scanners import Scanner
from benchmarks.verdicts.real import Folders, halve
from benchmarks.verdicts.store import Record


@dataclass(frozen=True)
class Cell:
    """A calls KL 2 and above positive."""

    name: str
    scanner: Scanner | None  # B's; None for a random mix on either side
    cut_b: int = 2
    # Does B lose 80% of KL 0? None: in every other split, since a scanner is mistaken for grading
    # most easily where the label shares differ.
    thinned: bool | None = None


BLURRED = Cell("blurred 1.4, contrast 0.7", scanners.older, thinned=False)
GRADED = Cell("that, and graded KL ≥ 1", scanners.older, cut_b=1, thinned=False)
THINNED = Cell("that, and 80% of KL 0 dropped", scanners.older, thinned=True)
MIXES = Cell("random mixes", None)
ARTEFACTS = (
    Cell("JPEG-compressed", scanners.compressed),
    Cell("resampled", scanners.resampled),
    Cell("cropped differently", scanners.cropped),
    Cell("marked with burnt-in text", scanners.lettered),
    Cell("from two scanners", scanners.either),
)
MASKED = Cell("masked over the joint space", scanners.masked)
UNCORRECTED = tuple(
    Cell(f"{cell.name}, and graded KL ≥ 1", cell.scanner, cut_b=1, thinned=False) for cell in ARTEFACTS[::2]
)
UNSEEN = (
    Cell("unseen: barrel distortion", scanners.barrelled),
    Cell("unseen: a ghost image", scanners.ghosted),
    Cell("unseen: shaded to one end", scanners.shaded),
    Cell("unseen: crossed by a wire", scanners.crossed),
    Cell("unseen: JPEG 2000 at 1 to 40", scanners.wavelet_compressed),
)
CELLS = (BLURRED, GRADED, THINNED, MIXES, *ARTEFACTS, MASKED, *UNCORRECTED, *UNSEEN)


@cache
def knees_of(data: Path, images: int) -> pd.DataFrame:
    """The knees of just enough subjects for any split, so that their embeddings serve them all."""
    knees = read_collection(data / "knees").astype({"grade": int})
    subjects = pd.factorize(knees["subject"], sort=True)[0]
    knees["subject"] = np.random.default_rng(0).permutation(subjects.max() + 1)[subjects]
    return knees[knees["subject"] < 1.5 * images]


def split(knees: pd.DataFrame, images: int, thinned: bool, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Two sides of at most so many knees, with no subject in common."""
    subjects = knees["subject"].to_numpy()
    knees = knees.assign(in_b=halve(subjects, rng), turn=rng.permutation(subjects.max() + 1)[subjects])
    dropped = thinned & (knees["grade"] == 0) & (rng.random(len(knees)) >= 0.2)
    sides = knees[~knees["in_b"]], knees[knees["in_b"] & ~dropped]
    return [side.sort_values("turn", kind="stable").head(images) for side in sides]


def trial(cell: Cell, folders: Folders, images: int, seed: int, run: int) -> Record:
    knees, rng = knees_of(folders.data, images), np.random.default_rng([seed, run])
    thinned = run % 2 == 0 if cell.thinned is None else cell.thinned
    sides = split(knees, images, thinned, rng)
    mix = None if cell.scanner else scanners.random_mix(rng)
    used = [scanners.mixed(steps, rng) if steps else None for steps in mix] if mix else [None, cell.scanner]
    with tempfile.TemporaryDirectory() as scratch:
        a, b = (
            _written(Path(scratch, name), side, scanner, cut)
            for name, side, scanner, cut in zip("AB", sides, used, (2, cell.cut_b), strict=True)
        )
        result = diagnose(a, b, label="positive", group="subject", seed=run, cache=folders.out / "cache")
    kept = np.where(thinned & (knees["grade"] == 0), 0.2, 1)
    gap = np.average((knees["grade"] >= cell.cut_b) * 1.0 - (knees["grade"] >= 2), weights=kept)
    return {"mix": mix, "thinned": thinned, **record(result, gap)}


def record(result: object, gap: float) -> Record:
    """What a diagnosis of images found, where the true gap is known."""
    assert isinstance(result, Diagnosis) and result.evidence.inputs
    (low, high), found = result.bounds or (None, None), result.scanner
    return {
        "verdict": result.verdict,
        "then": result.harmonised and result.harmonised.verdict,
        "status": result.annotation.status,
        "interval": [low, high],
        "covered": None if low is None or high is None else bool(low <= gap <= high),
        "outcome": found and found.outcome,
        "difference": found and asdict(found.match.difference),
        "distance": found and found.match.distance_after,
        "auroc_before": result.evidence.inputs.auroc.value,
        "auroc_after": found and found.inputs and found.inputs.auroc.value,
        "auroc_lost": found and found.auroc_lost,
    }


def _written(folder: Path, knees: pd.DataFrame, scanner: Scanner | None, cut: int) -> Path:
    """A site's image files, and their manifest."""
    manifest = knees[["path", "subject"]].assign(positive=(knees["grade"] >= cut).astype(int))
    if scanner is not None:
        folder.mkdir()
        manifest["path"] = [folder / f"{row}.bmp" for row in range(len(knees))]
        for path, source, subject in zip(manifest["path"], knees["path"], knees["subject"], strict=True):
            with Image.open(source) as image:
                Image.fromarray(scanner(np.array(image.convert("L")), subject)).save(path)
    manifest.to_csv(folder.with_suffix(".csv"), index=False)
    return folder.with_suffix(".csv")
