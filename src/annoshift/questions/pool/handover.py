"""Something to train on: one table of every site, and the lines that train a recipe from it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.questions.pool import lines
from annoshift.questions.pool.recipes import Recipes
from annoshift.util.parallel import one_thread

_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Handover:
    """One recipe, learnt from every case."""

    recipe: str
    learnt: Recipes
    names: pd.DataFrame
    inputs: pd.DataFrame
    path: Path | None

    def table(self) -> pd.DataFrame:
        """A row for each labelled case: which it is, its label, the recipe's columns, and its inputs."""
        with one_thread():
            added = self.names.assign(**self._paths(), fold=self.learnt.sites.folds, **self._for_training())
        return pd.concat([added.rename(columns=self._unused), self.inputs], axis=1)[list(self.layout.columns)]

    def scikit_learn(self) -> str:
        sites = self.learnt.sites
        encoded = sites.alone if self.recipe == "a_only" else sites.both
        components = encoded.shape[1] if sites.encoding.reduced else None
        with one_thread():
            penalty = self.learnt.penalty(self.recipe)
        return lines.scikit_learn(self.recipe, self.layout, sites.scale, penalty, components, self._file)

    def pytorch(self) -> str:
        return lines.pytorch(self.recipe, self.layout, self.learnt.sites.scale, self._file)

    @cached_property
    def layout(self) -> lines.Layout:
        sites, needed = self.learnt.sites, tuple(map(self._unused, self._needed))
        encoding = sites.encoding
        words = [
            *(word for name in encoding.categories for word in self.inputs[name].dropna().unique()),
            *sites.scale.levels * (not sites.scale.ordered),
        ]
        return lines.Layout(
            columns=(
                *map(self._unused, (*self.names, "fold", "label")),
                *needed,
                *encoding.numbers,
                *encoding.categories,
            ),
            label=self._unused("label"),
            encoding=encoding,
            weight=needed[0] if self.recipe in ("a_only", "weighted") else None,
            terms=needed * (self.recipe == "site_term"),
            soft=needed[1:] * (self.recipe == "aligned"),
            guarded=any(lines.FORMULA.search(word) for word in words),
        )

    @property
    def _file(self) -> Path:
        return self.path or Path("pooled.csv")

    @property
    def _needed(self) -> list[str]:
        """The columns that the recipe adds."""
        sites = self.learnt.sites
        soft = ["label_soft"] if sites.scale.ordered else [f"label_soft_{n}" for n in sites.scale.levels]
        return {
            "pooled": [],
            "site_term": [f"from_{name}" for name in sites.names[1:]],
            "aligned": ["label_aligned", *soft],
        }.get(self.recipe, ["weight"])

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_new") if name in self.inputs else name

    def _paths(self) -> dict[str, Any]:
        """Of images, rewritten to hold from the table's folder."""
        if "path" not in self.names or self.path is None:
            return {}
        folder = self.path.absolute().parent
        return {"path": [os.path.relpath(path, folder).replace(os.sep, "/") for path in self.names["path"]]}

    def _for_training(self) -> dict[str, Any]:
        learnt, sites = self.learnt, self.learnt.sites
        columns: list[Any] = []
        if self.recipe == "a_only":
            columns = [sites.in_a.astype(int)]
        elif self.recipe == "weighted":
            columns = [learnt.weights.round(_DECIMALS)]
        elif self.recipe == "site_term":
            columns = [(sites.site == k).astype(int) for k in range(1, len(sites.names))]
        elif self.recipe == "aligned":
            labels = sites.y.copy()
            for rows, found in learnt.alignments:
                labels[rows] = found.labels
            soft = learnt.soft_labels
            columns = [self._spelled(labels), *(soft.round(_DECIMALS) if sites.scale.discrete else soft).T]
        return {"label": self._spelled(sites.y), **dict(zip(self._needed, columns, strict=True))}

    def _spelled(self, labels: Any) -> Any:
        """Classes by name, and other labels by number."""
        scale = self.learnt.sites.scale
        if not scale.ordered:
            return np.array(scale.levels, dtype=object)[np.searchsorted(scale.values, labels)]
        return labels.astype(int) if scale.discrete and (labels % 1 == 0).all() else labels
