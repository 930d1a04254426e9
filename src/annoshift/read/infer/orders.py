"""The order of labels in words, where the files declare it: by value labels, or an ordered categorical."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pandas as pd

from annoshift.core.settings import Settings
from annoshift.read.infer.lists import label_key
from annoshift.read.tables.cells import holds_numbers
from annoshift.util.errors import InputError
from annoshift.util.words import quote, typed

_NO_GRADE = re.compile(
    r"un(known|grade?able|readable)|not(assess|grad|read|applicable|available).*|missing|cannot.*|don.?tknow"
)


def declared_order(column: pd.Series) -> tuple[str, ...]:
    """An ordered categorical of words has said what --order would."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or not column.dtype.ordered:
        return ()
    categories = column.dtype.categories
    return () if holds_numbers(categories.dtype) else tuple(map(str, categories))


def with_common_order(orders: Sequence[Sequence[str]], used: Collection[str], settings: Settings) -> Settings:
    """The settings with the one order that fits every domain's or rater's, unless a flag gives one."""
    if settings.order or settings.positive:
        return settings
    order = orders[0] if len(set(orders)) == 1 else _merged(orders, set(map(label_key, used)))
    unsure = [word for word in used if _NO_GRADE.fullmatch(label_key(word))]
    if order and unsure and settings.label_kind != "classes":
        raise InputError(
            f"The file puts {quote(unsure[0])} among the grades. If it means no label, give --missing "
            f"{typed(unsure[0])}. If it is a grade, list all with --order, lowest first."
        )
    return replace(settings, order=order)


def _merged(orders: Sequence[Sequence[str]], used: set[str]) -> tuple[str, ...]:
    """Of the labels in use. Empty if the orders conflict, or leave a label's place open."""
    written = {label_key(word): word for own in reversed(orders) for word in own}
    steps = {pair for own in orders for pair in pairwise(k for k in map(label_key, own) if k in used)}
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for low, high in steps:
        sorter.add(high, low)
    try:
        keys = list(sorter.static_order())
    except CycleError:
        return ()
    return tuple(written[key] for key in keys) if set(keys) == used and steps >= set(pairwise(keys)) else ()
