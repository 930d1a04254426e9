"""B's table, with its aligned labels and its weights in new columns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats
from annoshift.core.scale import Scale
from annoshift.questions.align.labels import Alignment
from annoshift.questions.reread.source_table import SourceTable
from annoshift.read.images.paths import PATH_COLUMNS

_DECIMALS = 4


def new_columns(
    a: SourceTable, b: SourceTable, scale: Scale, alignment: Alignment, weights: Floats
) -> pd.DataFrame:
    """A row for each of B's labelled cases: the label first, and the change and the weight last."""
    label, y, chances = b.label_column, b.sample.y, alignment.chances
    columns: dict[str, Any] = {f"{label}_aligned": _spelled(alignment.labels, a, b, scale)}
    change = alignment.labels - y
    if chances is not None:
        names = (
            [f"{label}_probability"] if scale.yes_no else [f"{label}_probability_{n}" for n in scale.levels]
        )
        columns |= dict(zip(names, chances.T[-len(names) :].round(_DECIMALS), strict=True))
        change = (1 - chances[np.arange(len(y)), np.searchsorted(scale.values, y)]).round(_DECIMALS)
    columns |= {f"{label}_change": change + 0.0, "weight": weights.round(_DECIMALS)}

    def unused(name: str) -> str:
        return name if b.source.find(name) is None else unused(f"{name}_new")

    return pd.DataFrame({unused(name): values for name, values in columns.items()})


def _spelled(labels: Floats, a: SourceTable, b: SourceTable, scale: Scale) -> NDArray[Any]:
    """As A writes them, unless a cut has merged its labels into 0 and 1."""
    if not scale.discrete:
        return labels
    level = np.searchsorted(scale.values, labels)
    if len(set(a.spellings)) > len(np.unique(a.sample.y)) or a.settings.cut or a.settings.cut_b:
        return level
    cells: dict[float, Any] = {}
    for own in (b, a):
        column = own.role("label", own.label_column)
        assert column is not None
        values, first = np.unique(own.sample.y, return_index=True)
        cells |= dict(zip(values, column.iloc[own.kept[first]], strict=True))
    return pd.Series([cells.get(value) for value in scale.values]).to_numpy()[level]


def copy_of(b: SourceTable, added: pd.DataFrame, folder: Path | None) -> pd.DataFrame:
    """Every row, labelled or not. Images' paths are rewritten to hold from `folder`, or from anywhere."""
    source = b.source
    table = source.table.frame.copy(deep=False)
    if source.inputs and not source.given:  # embeddings stay in their own file, row for row
        table = table.iloc[:, : -len(source.inputs)]
    if b.sample.pictures is not None:
        paths = [os.path.relpath(path, folder) if folder else path for path in source.given["path"]]
        listed = [at for at in map(source.find, PATH_COLUMNS) if at is not None]
        own = [at for at in listed if _names_same(table.iloc[:, at], source.given["name"])]
        table[table.columns[own[0]] if own else "path"] = [path.replace(os.sep, "/") for path in paths]
    for role in ("id", "group", "score", "label"):
        if role in source.given:
            name = b.label_column if role == "label" else role
            table.insert(table.shape[1], name, source.given[role].array, allow_duplicates=True)
    spread = added.set_axis(b.kept)
    if len(b.kept) < len(table):
        whole = {name: "Int64" for name in spread if spread[name].dtype.kind == "i"}
        spread = spread.astype(whole).reindex(range(len(table)))
    return pd.concat([table.reset_index(drop=True), spread.reset_index(drop=True)], axis=1).set_axis(
        table.index
    )


def _names_same(column: pd.Series, names: pd.Series) -> bool:
    return bool((column.astype(str).str.strip().str.replace("\\", "/").to_numpy() == names.to_numpy()).any())
