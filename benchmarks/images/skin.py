"""Two real clinics' dermatoscopy, labelled by histopathology, and so taken to label alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from annoshift import diagnose
from benchmarks.images.cells import record
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Record

_MALIGNANT = ["mel", "bcc", "akiec"]


@dataclass(frozen=True)
class Cell:
    """A is Vienna and B is Queensland."""

    name: str
    planted: bool = False  # B counts benign keratoses as malignant too
    benign_kept: float = 1.0  # of B's benign lesions


LABELLED = Cell("skin, as labelled")
PLANTED = Cell("skin, with a planted gap", planted=True)
SICKER = Cell("skin, with 60% of B's benign lesions dropped", benign_kept=0.4)  # as many positives as planted
CELLS = (LABELLED, PLANTED, SICKER)


def trial(cell: Cell, folders: Folders, images: int, seed: int, run: int) -> Record:
    """A split draws so many lesions of each clinic."""
    lesions, rng = pd.read_csv(folders.data / "skin/lesions.csv"), np.random.default_rng([seed, run])
    in_b, malignant = lesions["site"] == "queensland", lesions["diagnosis"].isin(_MALIGNANT)
    added = in_b & (lesions["diagnosis"] == "bkl") & cell.planted
    table = pd.DataFrame(
        {
            "path": [str(folders.data / "skin" / path) for path in lesions["path"]],
            "site": lesions["site"],
            "malignant": (malignant | added).astype(int),
        }
    )
    kept = ~in_b | malignant | (rng.random(len(table)) < cell.benign_kept)
    drawn = table[kept].sample(frac=1, random_state=rng).groupby("site").head(images)
    result = diagnose(
        drawn, domain="site", reference="vienna", label="malignant", seed=run, cache=folders.out / "cache"
    )
    return record(result, float(added[in_b].mean()))
