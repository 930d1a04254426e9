"""Each domain's input columns, matched by name and given one type in all domains."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.domain import Guess, Notes
from annoshift.read.tables.cells import YES_NO, Cells, check_units, looks_like_date, says_yes_or_no
from annoshift.util.words import count, fold, listing, number_text, quote

_FEW_NUMBERS = 10  # a column with no more distinct numbers than this, and words too, may be codes
_FEW_OTHERS = 3  # words besides yes and no


@dataclass(frozen=True, eq=False)
class Block:
    """One domain's input columns: numbers side by side, and the words of those columns that have any."""

    name: str
    numbers: Floats
    words: dict[int, pd.Categorical]
    where: Callable[[int], str]  # a row's place in its file
    units: dict[int, str]

    def cells(self, column: int) -> Cells:
        return Cells(self.numbers[:, column].astype(float, copy=False), self.words.get(column))


@dataclass(frozen=True, eq=False)
class Inputs:
    """All domains' columns as floats. In a column of categories, the floats are positions in its list."""

    names: list[str]
    domains: list[str]
    values: list[Floats]
    categories: dict[int, list[str]] = field(default_factory=dict)
    dates: set[int] = field(default_factory=set)

    def column(self, index: int) -> list[Floats]:
        return [values[:, index].astype(float, copy=False) for values in self.values]

    def frames(self, kept: Sequence[int]) -> list[pd.DataFrame]:
        frames = []
        for values in self.values:
            chosen = values if len(kept) == len(self.names) else values[:, kept]
            frame = pd.DataFrame(chosen, columns=[self.names[index] for index in kept], copy=False)
            for index in self.categories.keys() & set(kept):
                codes = np.nan_to_num(values[:, index], nan=-1).astype(np.intp)
                frame[self.names[index]] = pd.Categorical.from_codes(codes, pd.Index(self.categories[index]))
            frames.append(frame)
        return frames


def unify(names: list[str], blocks: Sequence[Block], notes: Notes) -> Inputs:
    """Decide for each column, from all domains together, whether it holds numbers or categories."""
    inputs = Inputs(names, [block.name for block in blocks], [block.numbers for block in blocks])
    for block in blocks:
        if (infinite := np.isinf(block.numbers)).any():
            block.numbers[infinite] = np.nan
            which = listing(names[index] for index in np.flatnonzero(infinite.any(axis=0)))
            notes.append(f"{block.name} has infinite values in {which}, which count as missing.")
    for index in sorted({index for block in blocks for index, unit in block.units.items() if unit}):
        units = {block.name: block.units.get(index, "") for block in blocks}
        check_units(f"Column {quote(names[index])}", units)
        notes.append(Guess("It holds numbers, all with one unit.", names[index], "--ignore"))
    for index in sorted({index for block in blocks for index in block.words}):
        columns = _yes_no_as_numbers([block.cells(index) for block in blocks])
        if _holds_numbers(columns):
            values = [cells.numbers for cells in columns]
            notes.extend(
                _stray_note(names[index], b, c) for b, c in zip(blocks, columns, strict=True) if c.vocabulary
            )
            if any(cells.vocabulary for cells in columns):
                notes.append(
                    Guess("It holds numbers, and its text counts as missing.", names[index], "--ignore")
                )
        else:
            values, inputs.categories[index] = _as_categories(columns)
            if _holds_dates(columns):
                inputs.dates.add(index)
        for block, column in zip(blocks, values, strict=True):
            block.numbers[:, index] = column
    return inputs


def _yes_no_as_numbers(columns: list[Cells]) -> list[Cells]:
    """Yes and no as 1 and 0 in every domain, or in none. A few other words, such as `unknown`, stay."""
    each = [set(map(fold, cells.vocabulary[:50])) for cells in columns]
    words = set().union(*each)
    answers, others = words & YES_NO.keys(), words - YES_NO.keys()
    # A lone F is as likely to mean female, and so is one beside M.
    sure = len({YES_NO[word] for word in answers}) == 2 if others else answers not in ({"f"}, {"t"}, {"n"})
    if (
        not sure
        or len(others) > _FEW_OTHERS
        or not all(says_yes_or_no(own & answers) for own in each if own & answers)
    ):
        return columns
    return [replace(cells, numbers=cells.translated(YES_NO)).without_words(answers) for cells in columns]


def _holds_numbers(columns: Sequence[Cells]) -> bool:
    numbers = np.concatenate([cells.numbers[~np.isnan(cells.numbers)] for cells in columns])
    words = sum(int(cells.worded.sum()) for cells in columns)
    if words <= 0.02 * len(numbers):
        return True
    few_words = len({word for cells in columns for word in cells.vocabulary[:100]}) <= 5
    return (words < len(numbers) or few_words) and len(np.unique(numbers)) > _FEW_NUMBERS


def _stray_note(name: str, block: Block, cells: Cells) -> str:
    rows = np.flatnonzero(cells.worded)
    return (
        f"Column {quote(name)} holds numbers, but {block.name} has text in {count(len(rows), 'cell')} "
        f"(first: {block.where(int(rows[0]))}), which counts as missing."
    )


def _as_categories(columns: Sequence[Cells]) -> tuple[list[Floats], list[str]]:
    local = []
    for cells in columns:
        numbers, which = np.unique(cells.numbers, return_inverse=True)
        words = [fold(word) for word in cells.vocabulary]
        keys = words + [None if np.isnan(number) else number_text(number) for number in numbers]
        codes = which + len(words)
        local.append(
            (keys, codes if cells.words is None else np.where(cells.worded, cells.words.codes, codes))
        )
    categories = sorted({key for keys, _ in local for key in keys if key is not None})
    position = {key: float(index) for index, key in enumerate(categories)}
    return [
        np.array([position.get(k or "", np.nan) for k in keys])[codes] for keys, codes in local
    ], categories


def _holds_dates(columns: Sequence[Cells]) -> bool:
    words = sorted({word for cells in columns for word in cells.vocabulary})
    sample = words[:: max(1, len(words) // 200)]
    return sum(map(looks_like_date, sample)) > 0.8 * len(sample)
