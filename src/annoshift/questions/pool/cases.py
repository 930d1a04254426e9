"""Every site's labelled cases as tables: what names each, and its inputs as the user spells them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from annoshift.engine.models.stack import pooled
from annoshift.questions.reread.source_table import SourceTable
from annoshift.util.errors import InputError

_READ_AS_NUMBERS = r"(?i)\s*([-+]?[\d.,]+|true|false)\s*"  # by pandas, from the user's own files


def names_of(tables: Sequence[SourceTable]) -> pd.DataFrame:
    """The site and the row that each case is from; and any id, patient, image and text."""
    samples = [table.sample for table in tables]
    everyone = pooled([replace(own, X=None) for own in samples], "")
    ids = [np.full(len(own.y), None) if own.ids is None else own.ids for own in samples]
    columns: dict[str, Any] = {
        "site": np.repeat([own.name for own in samples], [len(own.y) for own in samples]),
        "row": np.concatenate([table.lines_of(table.kept) for table in tables]),
        "id": np.concatenate(ids) if any(own.ids is not None for own in samples) else None,
        "patient": everyone.groups,
        "path": everyone.pictures and everyone.pictures.paths,
        "text": everyone.texts,
    }
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def inputs_of(tables: Sequence[SourceTable]) -> pd.DataFrame:
    """A user's score is one more input."""
    everyone = pooled([table.sample for table in tables], "")
    frame = pd.DataFrame(index=range(len(everyone.y))) if everyone.X is None else everyone.X
    for name in frame:
        if (worded := _as_spelled(frame[name], tables)) is not None:
            frame[name] = worded
    if everyone.scores is not None and (score := tables[0].settings.score or "score") not in frame:
        frame = frame.assign(**{score: everyone.scores})
    if not frame.shape[1]:
        raise InputError(
            "`annoshift pool` trains models, and there are no inputs. Name some with --features."
        )
    return frame


def _as_spelled(column: pd.Series, tables: Sequence[SourceTable]) -> pd.Series | None:
    """A column of words in its commonest spellings, A's first. None for a column of numbers.

    Reading puts words in lower case, and makes yes and no into 1 and 0. A model that learnt from those would
    not know the words of the user's next cases.
    """
    name, numeric = str(column.name), column.dtype.kind == "f"
    if numeric and (((values := column.to_numpy()) != 0) & (values != 1) & ~np.isnan(values)).any():
        return None
    spellings: dict[Any, str] = {}
    for table in reversed(tables):
        if table.sample.X is None or (at := table.source.find(name)) is None:
            return None
        cells = table.source.table.frame.iloc[table.kept, at]
        pairs = pd.DataFrame({"read": table.sample.X[name].to_numpy(), "written": cells.to_numpy()})
        counts = pairs.groupby(["read", "written"], sort=False).size().sort_values(kind="stable")
        spellings |= {read: str(written) for read, written in counts.index}
    if numeric and pd.Series(list(spellings.values()), dtype=str).str.fullmatch(_READ_AS_NUMBERS).all():
        return None
    return column.map(spellings).astype("category")
