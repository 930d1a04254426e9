"""`annoshift.align`, and its result."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.result import Result
from annoshift.core.settings import UNWEIGHTED
from annoshift.questions.align import prose
from annoshift.questions.align.copy import copy_of, new_columns
from annoshift.questions.align.labels import aligned, known_labels, unchanged
from annoshift.questions.align.weights import case_mix_weights, mix_differs
from annoshift.questions.diagnose.second_opinions import tables_behind
from annoshift.questions.reread.cases import Cases
from annoshift.report import spreadsheets
from annoshift.util.errors import InputError


@dataclass(frozen=True, eq=False)
class Aligned:
    """B's `table` with labels on A's scale, and its rows that `changes`, the likeliest first."""

    table: pd.DataFrame = field(repr=False)
    changes: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def align(result: Result, out: str | PathLike[str] | None = None, *, trust_model: bool = False) -> Aligned:
    """Put B's labels on A's scale, and weight its cases to A's case mix, in new columns of a copy.

    Labels are rewritten only on a gap that re-reads have measured, and stay as they are where none was found.

    Parameters
    ----------
    result : Diagnosis
        What `diagnose` returned. Its tables are read again, so leave them as they were.
    out : path, optional
        Where to write the copy; it ends in .csv, .tsv, .xlsx or .parquet. By default nothing is written.
    trust_model : bool
        Also align on a gap that only the model suggests.

    Returns
    -------
    Aligned
        With the copy as `table`, its changed rows as `changes` (the likeliest first), and `warnings`.

    Raises
    ------
    InputError
        Where the gap is only suggested, or the data can't tell how large it is.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> result = annoshift.diagnose(tables(), label="grade", group="patient")
    >>> copy = annoshift.align(result, trust_model=True)
    >>> int(copy.changes["grade"].mode()[0]), int(copy.changes["grade_aligned"].mode()[0])
    (2, 1)
    """
    origin, a, b = tables_behind(result, "align")
    check_unweighted(origin.settings.weights)
    path = None if out is None else copy_path(out)
    if refusal := prose.refusal(result, trust_model=trust_model):
        raise InputError(refusal)
    final, numbers = result.final, Cases(result)
    known = known_labels(final, numbers)
    alignment = (
        aligned(final, numbers, known) if final.annotation.status == "detected" else unchanged(numbers)
    )
    weights = (
        case_mix_weights(final, numbers, alignment.labels) if mix_differs(final) else np.ones(len(b.kept))
    )
    added = new_columns(a, b, result.scale, alignment, weights)
    table = copy_of(b, added, path and path.absolute().parent)
    moved = np.flatnonzero(alignment.labels != numbers.y)
    moved = moved[np.argsort(-added.iloc[moved, -2].abs().to_numpy(), kind="stable")]
    if path:
        keyed = any(name is not None and name not in table for name in table.index.names)
        spreadsheets.write(path, table.reset_index(drop=not keyed))
    first = moved[np.isnan(known[moved])][: prose.MOST_LISTED]
    names = [f"row {line}" for line in b.lines_of(b.kept[first])] if b.sample.ids is None else b.names[first]
    listed = added.iloc[first, [0, -2]].assign(_name=names, _was=b.spellings[first])
    return Aligned(
        table,
        table.iloc[b.kept[moved]],
        tuple(prose.cautions(result, numbers.y, alignment.labels, added)),
        prose.of_copy(result, numbers.y, alignment.labels, added, listed, path),
    )


def check_unweighted(weights: str | None) -> None:
    if weights:
        raise InputError(f"`annoshift align` can't use --weights: {UNWEIGHTED}")


def copy_path(out: str | PathLike[str] | None) -> Path:
    return spreadsheets.destination(
        out or spreadsheets.free_name("aligned"), (*spreadsheets.SHEETS, ".parquet")
    )
