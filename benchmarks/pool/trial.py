"""One run: `pool` chooses, each recipe is trained by the lines that it shows, and a test part scores them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import annoshift
from annoshift.core.arrays import Floats
from annoshift.questions.pool.records import RECIPES
from annoshift.stats.influence import Groups
from benchmarks.verdicts.store import Record

HARD = "aligned, hard labels"


@dataclass(frozen=True)
class World:
    a: pd.DataFrame  # each has the column `label`, and the inputs
    b: pd.DataFrame
    test: pd.DataFrame  # more of A, which `pool` never sees
    options: dict[str, Any] = field(default_factory=dict)

    def pool(self, seed: int) -> annoshift.Pool:
        return annoshift.pool(self.a, self.b, label="label", seed=seed, **self.options)


def trained(result: annoshift.Pool, lines: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each recipe, the names that its `lines`, scikit_learn or pytorch, define from its table."""
    with TemporaryDirectory() as folder:
        for name in (*RECIPES, HARD):
            path, names = Path(folder, "pooled.parquet"), dict[str, Any]()
            handover = replace(result._handover, recipe=name.split(",")[0], path=path)
            table = handover.table()
            if name == HARD and not result.scale.ordered:
                continue
            (table.assign(label_soft=table["label_aligned"]) if name == HARD else table).to_parquet(path)
            exec(getattr(handover, lines)(), names)
            yield name, names


def losses(result: annoshift.Pool, predictions: Floats, labels: pd.Series) -> Floats:
    if result.scale.ordered:
        return np.asarray((predictions - labels.to_numpy(float)) ** 2)
    return np.asarray(
        ((predictions - np.equal.outer(labels.to_numpy(), sorted(result.scale.levels))) ** 2).sum(1)
    )


def on_test(world: World, each: dict[str, Floats]) -> Record:
    """Each recipe's mean loss, and its difference from A alone with a 95% interval by patient."""
    test, everyone = world.test, np.ones(len(world.test), dtype=bool)
    groups = Groups(pd.factorize(test["patient"])[0] if "patient" in test else np.arange(len(test)))
    return {
        name: {
            "loss": float(own.mean()),
            "difference": asdict(groups.mean(own - each["a_only"], everyone).estimate(0.95)),
        }
        for name, own in each.items()
    }


def trial(world: World | None, seed: int) -> Record:
    """Empty where the world can't be made."""
    if world is None:
        return {}
    result, test = world.pool(seed), world.test
    each = {
        name: losses(
            result, names["predict"](test[names["table"].columns.intersection(test.columns)]), test["label"]
        )
        for name, names in trained(result, "scikit_learn")
    }
    return {
        "best": result.best,
        "effect": result.effect,
        "worth": result.worth and asdict(result.worth),
        "said": {name: asdict(own) for name, own in result.recipes.items()},
        "test": on_test(world, each),
    }
