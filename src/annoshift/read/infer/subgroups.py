"""A column's values as the names of subgroups, alike in every domain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Floats
from annoshift.core.domain import Guess, Notes
from annoshift.read import limits
from annoshift.read.tables.cells import Cells
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, number_text, quote

_FEW = 10  # more distinct numbers than this are cut into thirds


def subgroups(domains: Sequence[Cells], column: str, notes: Notes) -> list[NDArray[Any]]:
    """Each row's subgroup, or None. Spellings of one word count as the commonest."""
    numbers = np.concatenate([cells.numbers for cells in domains])
    given = [np.full(len(own.numbers), None) if own.words is None else own.words for own in domains]
    words = pd.Series(np.concatenate([np.asarray(own, object) for own in given]), dtype=object)
    spellings = words.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {fold(word): word for word in spellings}
    names = words.map({word: commonest[fold(word)] for word in spellings}).to_numpy(object)
    names = np.where(pd.isna(names), of_numbers(numbers), names)
    if len(np.unique(numbers[np.isfinite(numbers)])) > _FEW:
        notes.append(Guess("Its numbers are cut into thirds, as subgroups.", column, "--by"))
    if not 2 <= (found := len(set(names) - {None})) <= limits.MAX_SUBGROUPS:
        raise InputError(
            f"Column {quote(column)} has {count(found, 'value')}, and --by takes 2 to {limits.MAX_SUBGROUPS} "
            "subgroups. Give a column such as sex or age, or merge rare values."
        )
    if lost := int(pd.isna(names).sum()):
        notes.append(f"Left {count(lost, 'row')} with no value in {quote(column)} out of the subgroups.")
    return np.split(names, np.cumsum([len(cells.numbers) for cells in domains])[:-1])


def of_numbers(numbers: Floats) -> NDArray[Any]:
    """A few values are each a subgroup, and many are cut into thirds, named by their range. None for NaN."""
    known, names = np.isfinite(numbers), np.full(len(numbers), None)
    values, codes = np.unique(numbers[known], return_inverse=True)
    if len(values) <= _FEW:
        names[known] = np.array(list(map(number_text, values)), object)[codes]
        return names
    edges = np.unique(np.quantile(numbers[known], [1 / 3, 2 / 3], method="lower"))
    low, high = (f"{edge:.6g}" for edge in edges[[0, -1]])
    ranges = [f"{low} or less", *[f"{low} to {high}"] * (len(edges) > 1), f"over {high}"]
    names[known] = np.array(ranges, object)[np.searchsorted(edges, numbers[known])]
    return names
