"""What each model learns: a task model its domain's labels, a domain classifier which side a row is on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.study import layout
from annoshift.study.params import REFERENCE
from annoshift.study.storage import dvc_hash, read_array, read_table

Labelled = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Problem:
    variant: str
    role: str  # "task" or "domain"

    @property
    def title(self) -> str:
        if self.variant == REFERENCE:
            return "model A"
        return f"{'model B' if self.role == 'task' else 'domain classifier'}, {self.variant}"

    @property
    def sides(self) -> tuple[str, ...]:
        return (self.variant,) if self.role == "task" else (REFERENCE, self.variant)

    def data(self, split: str, *, pixels: bool) -> Labelled:
        table = rows(self.sides, split)
        return inputs(self.sides, split, pixels=pixels), table[
            "label" if self.role == "task" else "in_b"
        ].to_numpy()

    def hashes(self) -> dict[str, str]:
        """Tags that give the DVC hash of each data file behind the model."""
        files = [layout.IMAGES, *map(layout.cases, self.sides)]
        files += [] if self.variant == REFERENCE else [layout.degraded(self.variant)]
        return {f"dvc.{path.as_posix()}": dvc_hash(path) for path in files}


def problems(variant: str) -> list[Problem]:
    return [Problem(variant, role) for role in (("task",) if variant == REFERENCE else ("task", "domain"))]


def rows(variants: tuple[str, ...], split: str) -> pd.DataFrame:
    """The variants' cases in one split, stacked."""
    tables = [read_table(layout.cases(name)).assign(in_b=int(name != REFERENCE)) for name in variants]
    return pd.concat([table[table["split"] == split] for table in tables])


def inputs(variants: tuple[str, ...], split: str, *, pixels: bool) -> NDArray[Any]:
    """The images, or else the features, of `rows(variants, split)`."""
    shared: Path = layout.IMAGES if pixels else layout.features(REFERENCE)
    parts = []
    for name in variants:
        table = rows((name,), split)
        own = () if name == REFERENCE else read_array((layout.degraded if pixels else layout.features)(name))
        parts.append(np.asarray(own)[table.index] if len(own) else read_array(shared)[table["image"]])
    return np.concatenate(parts)
