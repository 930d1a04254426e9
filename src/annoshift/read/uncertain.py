"""Labels as CheXpert writes them: 1, 0, −1 for uncertain, and a blank for not mentioned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.tables.cells import Cells, as_text, decimal_mark, holds_numbers, parse
from annoshift.util.errors import InputError
from annoshift.util.words import count, quote

_VALUES = {"drop": np.nan, "negative": 0.0, "positive": 1.0}
BLANK = "(blank)"  # the label that a blank among words gets, where it counts as negative
_DONE = {"drop": "left out", "negative": "counted as negative", "positive": "counted as positive"}


class Policy(NamedTuple):
    """What becomes of −1 and of a blank: a key of `_VALUES`, or None to read them as any other label."""

    uncertain: str | None = None
    blank: str | None = None


def policy_for(columns: Sequence[pd.Series], settings: Settings, notes: Notes) -> Policy:
    """From the flags, and from the label columns of manifests. It must be the same in every domain."""
    given = Policy(settings.uncertain, settings.blank)
    if not columns or not _may_be_uncertain(settings):
        return given
    name = str(columns[0].name)
    labels = [_cells(column, settings).without(settings.missing_in(name)) for column in columns]
    numbers = np.concatenate([cells.numbers for cells in labels])
    if any(cells.vocabulary for cells in labels) or set(np.unique(numbers[~np.isnan(numbers)])) != {-1, 0, 1}:
        return given
    if not given.uncertain:
        notes.append(Guess("-1 means uncertain, as in CheXpert, and is no grade.", name, "--uncertain"))
    if not given.blank and np.isnan(numbers).any():
        notes.append(Guess("A blank means not mentioned, and so negative.", name, "--blank"))
    return Policy(given.uncertain or "drop", given.blank or "negative")


def _may_be_uncertain(settings: Settings) -> bool:
    """Whether the flags leave open that −1 is no grade."""
    as_grades = (
        settings.label_kind not in (None, "binary") or settings.order or settings.cut not in (None, "1")
    )
    return not (as_grades or settings.negative or set(settings.positive) - {"1", "1.0"})


def check_uncertain(labels: Mapping[str, Cells], settings: Settings) -> None:
    """Stop on labels of 1, 0 and −1 that no policy has resolved: −1 may be uncertain, or the lowest grade."""
    numbers = {name: set(np.unique(cells.numbers[~cells.worded])) for name, cells in labels.items()}
    if _may_be_uncertain(settings) and set().union(*numbers.values()) == {-1, 0, 1}:
        for name in (name for name, own in numbers.items() if {-1, 0} <= own):
            raise InputError(
                f"{name} has the labels 1, 0 and -1. If -1 means uncertain, as in CheXpert, give --uncertain "
                "drop, negative or positive. If it is a grade below 0, give --label-kind grades."
            )


def _cells(column: pd.Series, settings: Settings) -> Cells:
    if holds_numbers(column.dtype):
        return Cells(column.to_numpy(dtype=float, na_value=np.nan))
    where = f"Column {quote(column.name)}"
    text = as_text(column, where)
    return parse(text, settings.mark or decimal_mark([(str(column.name), text)], where))


def resolved(
    cells: Cells, domain: str, column: str, policy: Policy, settings: Settings, notes: Notes
) -> Cells:
    """The labels under the policy, with a note of how many it changed."""
    if not (policy.uncertain or policy.blank == "negative"):
        return cells
    numbers = cells.numbers.copy()
    if not policy.uncertain and set(settings.positive) - {"1", "1.0"}:
        if (blank := ~cells.present).any():
            notes.append(f"{domain} has {count(int(blank.sum()), 'blank label')}: counted as negative.")
            words = np.full(len(blank), None) if cells.words is None else np.asarray(cells.words, object)
            filled: Any = pd.Categorical(np.where(blank, BLANK, words))
            return replace(cells, words=filled)
        return cells
    if cells.words is not None or not np.isin(numbers[cells.present], (-1, 0, 1)).all():
        raise InputError(
            f"--uncertain and --blank are for labels of 1, 0 and -1, and {quote(column)} of {domain} has "
            "others. Leave them out, or for --blank name the positive labels with --positive."
        )
    unsure, blank = numbers == -1, ~cells.present
    for rows, kind, way in zip((unsure, blank), policy._fields, policy, strict=True):
        if way and rows.any():
            numbers[rows] = _VALUES[way]
            labels = count(int(rows.sum()), f"{kind} label") + " (-1)" * (kind == "uncertain")
            notes.append(
                f"{domain} has {labels} in {quote(column)}: {_DONE[way]}. To change that, give --{kind}."
            )
    return replace(cells, numbers=numbers)
