"""What each model learns: a task model its domain's labels, a domain classifier which side a row is on."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.scanner import Look, Match
from annoshift.inputs.image.scanner.transforms import apply
from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.stages.split import lots
from annoshift.study.storage import (
    dvc_hash,
    dvc_tags,
    fingerprint,
    read_array,
    read_json,
    read_table,
    write_json,
)

FOLDS = 5
_CONTEXTS = {"train": "training", "val": "validation"}
_TITLES = {  # by role
    "task": "model B",
    "domain": "domain classifier",
    "corrected_a": "model A on corrected images",
    "corrected_b": "model B on corrected images",
    "corrected_domain": "domain classifier on corrected images",
}


@dataclass(frozen=True)
class Problem:
    variant: str
    role: str

    @property
    def title(self) -> str:
        return "model A" if self.variant == REFERENCE else f"{_TITLES[self.role]}, {self.variant}"

    @property
    def domain(self) -> bool:
        return self.role.endswith("domain")

    @property
    def corrected(self) -> bool:
        return self.role.startswith("corrected")

    @property
    def sides(self) -> tuple[str, ...]:
        if self.domain:
            return REFERENCE, self.variant
        return (REFERENCE if self.role == "corrected_a" else self.variant,)

    def data(self, split: str, *, pixels: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        labels = rows(self.sides, split)["in_b" if self.domain else "label"]
        return self.inputs(split, pixels=pixels), labels.to_numpy()

    def inputs(self, split: str, *, pixels: bool) -> NDArray[Any]:
        """The images, or else the features, of `rows(self.sides, split)`."""
        changed, parts = scanner_changes(self.variant) if self.corrected else {}, []
        for side in self.sides:
            table = rows((side,), split)
            if pixels:
                parts.append(apply(changed.get(side, Look()), stored(side, table, pixels=True)))
            elif side in changed:
                parts.append(read_array(layout.corrected(self.variant, side != REFERENCE))[table.index])
            else:
                parts.append(stored(side, table, pixels=False))
        return np.concatenate(parts)

    def folds(self, seed: int) -> NDArray[np.intp]:
        """Each row's fold, which goes by its subject alone, and so is the same in every problem."""
        subjects = rows(self.sides, "all")["subject"]
        return np.array([int(lot, 16) % FOLDS for lot in lots(subjects, seed, "fold")])

    def datasets(self) -> list[dict[str, Any]]:
        return [dataset(side, split) for side in self.sides for split in ("train", "val")]

    def hashes(self) -> dict[str, str]:
        """Tags that give the DVC hash of each data file behind the model."""
        files = [layout.IMAGES, *map(layout.cases, self.sides)]
        files += [layout.degraded(side) for side in self.sides if side != REFERENCE]
        files += [layout.correction(self.variant)] if self.corrected else []
        return dvc_tags(*files)


def dataset(variant: str, split: str) -> dict[str, Any]:
    """One split of a domain, as MLflow is told of it. The digest covers its rows, labels and pixels."""
    files = [layout.IMAGES, layout.cases(variant), *[layout.degraded(variant)] * (variant != REFERENCE)]
    return {
        "name": f"{variant}-{split}",
        "digest": fingerprint(list(map(dvc_hash, files)), split)[:8],
        "path": layout.cases(variant).as_posix(),
        "rows": len(rows((variant,), split)),
        "context": _CONTEXTS.get(split, "evaluation"),
    }


def every_problem(params: Params) -> list[Problem]:
    return [problem for name in params.variants for problem in problems(name)]


def problems(variant: str) -> list[Problem]:
    """A side that the correction leaves alone keeps its task model."""
    if variant == REFERENCE:
        return [Problem(variant, "task")]
    again = ["corrected_a" if side == REFERENCE else "corrected_b" for side in scanner_changes(variant)]
    return [Problem(variant, role) for role in ["task", "domain", *again, *["corrected_domain"] * any(again)]]


def write_match(path: Path, match: Match | None, tried: bool) -> None:
    write_json(path, {"tried": tried, "match": match and asdict(match)})


def read_match(path: Path) -> tuple[Match | None, bool]:
    """The estimate of how the scanners differ, and whether it was close enough to train on."""
    held = read_json(path)
    return held["match"] and Match.from_dict(held["match"]), held["tried"]


def scanner_changes(condition: str) -> dict[str, Look]:
    """What the condition's correction does, for each side that it changes."""
    match, tried = read_match(layout.correction(condition))
    both = {REFERENCE: match.a, condition: match.b} if match and tried else {}
    return {side: look for side, look in both.items() if look != Look()}


def rows(variants: tuple[str, ...], split: str) -> pd.DataFrame:
    """The variants' cases in one split, or in `all`, stacked."""
    return pd.concat([_rows(name, split, dvc_hash(layout.cases(name))) for name in variants])


@lru_cache(maxsize=100)
def _rows(variant: str, split: str, content: str) -> pd.DataFrame:
    table = read_table(layout.cases(variant)).assign(in_b=int(variant != REFERENCE))
    return table if split == "all" else table[table["split"] == split]


def stored(variant: str, cases: pd.DataFrame, *, pixels: bool) -> NDArray[Any]:
    """The uncorrected images or features of some of a domain's cases: its own, or else the archive's."""
    file = (layout.degraded if pixels else layout.features)(variant)
    if variant != REFERENCE and len(own := read_array(file)):
        return own[cases.index]
    return read_array(layout.IMAGES if pixels else layout.features(REFERENCE))[cases["image"]]
