"""Real graders who read the same cases: their paired gap checks the unpaired one, on disjoint halves."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift import Diagnosis, Domain, Rules, diagnose
from benchmarks.verdicts.cells import GRADING, NONE, Cell
from benchmarks.verdicts.real import halve
from benchmarks.verdicts.simulated import Draw

_NODULE = ["diameter_mm", "n_slices", "subtlety", "calcification", "margin", "lobulation", "spiculation"]


@dataclass(frozen=True, eq=False)
class Readings:
    """Two gradings of the same cases, with inputs that came from neither."""

    inputs: pd.DataFrame
    a: pd.Series
    b: pd.Series
    patients: pd.Series
    rules: Rules | None = None  # for the halves

    def paired(self) -> Diagnosis:
        a, b = (Domain(None, y, groups=self.patients, ids=self.inputs.index) for y in (self.a, self.b))
        result = diagnose(a, b, paired=True)
        assert isinstance(result, Diagnosis)
        return result

    def __call__(self, rng: np.random.Generator) -> Draw:
        """A keeps half the patients and B the others. The truth is the mean paired difference."""
        in_b = halve(pd.factorize(self.patients)[0], rng)
        a, b = (
            Domain(self.inputs[rows], y[rows], groups=self.patients[rows])
            for y, rows in ((self.a, ~in_b), (self.b, in_b))
        )
        return Draw(a, b, float((self.b - self.a).mean()), {"rules": self.rules})


@cache
def radiologists(data: Path, a: int, b: int, *, shuffled: bool = False) -> Readings:
    """Malignancy ratings in two reader slots, of nodules with four. The other two slots describe them."""
    table = pd.read_csv(data / "lidc" / "ratings.csv").query("n_readers == 4").set_index("nodule_id")
    if shuffled:
        table = table.iloc[np.random.default_rng(0).permutation(len(table))]
        table = table.assign(reader_slot=table.groupby("nodule_id").cumcount().to_numpy() + 1)
    first, second = (table[table["reader_slot"] == slot].sort_index() for slot in (a, b))
    others = table[~table["reader_slot"].isin([a, b])].groupby("nodule_id")[_NODULE].mean()
    return Readings(others, first["malignancy"], second["malignancy"], first["patient_id"])


@cache
def pathologists(data: Path, a: str, b: str) -> Readings:
    """Grade 3 or above by two pathologists. The slides have no inputs, so the other five's grades serve."""
    grades = pd.read_csv(data / "pathologists" / "grades.csv")
    grades = grades.pivot(index="slide", columns="pathologist", values="grade")
    positive = (grades >= 3).astype(int)
    few = Rules(min_class_rows=10)  # by default, 59 slides a side would be too few to say anything
    return Readings(grades.drop(columns=[a, b]), positive[a], positive[b], grades.index.to_series(), few)


def reader_cells(data: Path) -> list[tuple[Cell, Diagnosis]]:
    """Each cell with its paired diagnosis, which says what the right verdict is."""
    pairs = {
        ("LIDC malignancy", "slots shuffled"): radiologists(data, 1, 2, shuffled=True),
        **{("LIDC malignancy", f"slot {b} against 1"): radiologists(data, 1, b) for b in (2, 3, 4)},
        **{("pathologists", f"{b} against A"): pathologists(data, "A", b) for b in "BDFG"},
    }
    cells = []
    for (name, cause), readings in pairs.items():
        paired = readings.paired()
        differ = paired.annotation.status == "detected"
        cells.append((Cell(name, cause, readings, GRADING if differ else NONE, differ, True), paired))
    return cells
