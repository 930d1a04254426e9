"""Checks that a sheet's cases are the ones that its estimate takes them for."""

import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from annoshift.core.arrays import Bools, Ints
from annoshift.questions.reread.answers import READER_COLUMN
from annoshift.questions.reread.design import random_keys
from annoshift.questions.reread.draws import CODE_COLUMN, SUFFIX, Drawn, draws_in
from annoshift.questions.reread.sheets import Opinions
from annoshift.questions.reread.source_table import SourceTable
from annoshift.read.tables.cells import looks_like_date
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, name_key, quote

_NOT_BY_CHANCE = 4.5  # standard errors
_MOST_LEVELS = 50
_NUMBER = re.compile(r"\d+([.,]\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_TAKEN_FOR_DATE = re.compile(r"\d+[-/.: ]\w+([-/.: ]\d+)?|[a-z]{3,9}[-/ ]?\d+", re.IGNORECASE)
_SHORT_DATE = re.compile(r"\d+[-. ]+[^\W\d]{3,4}|[^\W\d]{3,4}[-. ]+\d+|\d{5}|[\d:.]+[:.]\d+")


def check_not_ours(
    opinions: Opinions, source_table: SourceTable, rows: Ints, folders: Sequence[Path], seeds: Collection[int]
) -> None:
    """A sheet of ours that has lost its codes shows by its record, or else by its cases' random keys."""

    def overlap(drawn: set[str]) -> float:
        chance = len(rows) * len(drawn) / len(source_table.kept)
        return (len(drawn.intersection(source_table.names[rows])) - chance - 1) / math.sqrt(chance + 1)

    keys = min(random_keys(source_table.names[rows], own).mean() for own in seeds)
    signs = [(0.5 - keys) * math.sqrt(12 * len(rows))]
    signs += [
        overlap({case.case for case in draw.cases}) for _, draw in draws_in(folders) if draw.sites[0].by_id
    ]
    if max(signs) > _NOT_BY_CHANCE:
        raise InputError(
            f"{opinions.origin} holds cases that `annoshift reread` drew, with unequal probabilities, but "
            f"not their column '{CODE_COLUMN}'. Restore that from the blank sheet, and keep the file ending "
            f"in {SUFFIX} beside it."
        )


def check_random(origin: str, source_table: SourceTable, rows: Ints) -> None:
    """Stop on cases that were evidently picked by their labels."""
    y, groups = source_table.sample.y, source_table.sample.groups
    size, levels = len(rows) if groups is None else len(set(groups[rows])), np.unique(y)
    for has in [y > np.median(y)] if len(levels) > _MOST_LEVELS else (y == level for level in levels):
        share = has.mean()
        if abs(has[rows].mean() - share) - 2 / size > _NOT_BY_CHANCE * math.sqrt(share * (1 - share) / size):
            raise InputError(
                f"{origin} isn't a random sample of {source_table.sample.name}: one kind of label makes up "
                f"{has[rows].mean():.0%} of its cases, and {share:.0%} of all. Let `annoshift reread` draw "
                "the cases."
            )


def check_second(opinions: Opinions, source_table: SourceTable, same: Bools) -> None:
    """A copy of B's rows, with the second opinions in a new column, still holds B's own labels."""
    expected = set(map(name_key, (*opinions.id_columns, "domain", READER_COLUMN)))
    new = [
        n
        for n in opinions.source.names
        if source_table.source.find(n) is None and name_key(n) not in expected
    ]
    new = [name for name in new if not name.startswith("Unnamed: ")]
    if same.all() and new and source_table.source.find(str(opinions.answers.name)) is not None:
        raise InputError(
            f"The labels in {opinions.origin} all equal those of {source_table.sample.name}, and it also has "
            f"{listing(new)}. Name the column of second opinions 'reread', to say which it is."
        )


def check_drawn(where: str, written: str | None, drawn: Drawn, case: int, source_table: SourceTable) -> None:
    """A row of our sheet still has its id, and its case still has the label that it was drawn with."""
    if written is not None and not _may_be(written, case, source_table):
        raise InputError(
            f"{where} has the id {quote(written)}, but its code was drawn for {quote(drawn.case)}. An "
            "unknown or repeated id, or sorting one column alone, does that. Restore the row."
        )
    if source_table.check(case) not in drawn.check.split():
        raise InputError(
            f"{where} is a case whose label has changed in {source_table.sample.name} since the draw. "
            "Labels that were corrected after the re-read would hide the gap: use the data as it was then, "
            "or clear that row."
        )


def _may_be(written: str, case: int, source_table: SourceTable) -> bool:
    """Whether this is the case's id, or what a spreadsheet makes of it: a rounded number, or a date."""
    name = source_table.names[case]
    if written == name or case in source_table.find(written, exact=False):
        return True
    if written in source_table.rows:
        return False
    if _NUMBER.fullmatch(name) and _NUMBER.fullmatch(written):
        one, other = (float(text.replace(",", ".")) for text in (name, written))
        rounded = "e" in (name + written).lower() or len(name) > 15
        if math.isclose(one, other, rel_tol=0.01 if rounded else 0):
            return True
    dated = looks_like_date(written) or _SHORT_DATE.fullmatch(fold(written))
    return bool(dated and _TAKEN_FOR_DATE.fullmatch(name))
