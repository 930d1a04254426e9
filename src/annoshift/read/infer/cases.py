"""Several rows for one case: a row for each box that a grader drew, or one for each grader."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.settings import Settings
from annoshift.read.images.paths import PATH_COLUMNS
from annoshift.read.infer.lists import items_of, label_key
from annoshift.read.infer.screening import spoken
from annoshift.read.sources import Source
from annoshift.read.tables.cells import YES_NO, Cells
from annoshift.util.errors import InputError
from annoshift.util.words import fold, number_text

FEW_VALUES = 12  # a column with no more than this may be a grader's judgement
OTHER_FINDINGS = "few values that differ on the same case, as the graders' other findings would"

CASE_NAME = re.compile(r"(image|img|file|scan|study|exam|case|slide) ?(id|uid|name)?")
_CORNER = re.compile(r"(.* )?([xy] ?(min|max)|(min|max) ?[xy]|b?box|bounding|polygon)( .*)?")
_NOT_BY_CHANCE = 5  # cases with a label that should have had a second row
_FEWEST = 20  # cases with several rows, that show how often those differ
_SOME = 0.01  # of the cases: fewer disagreements are typing errors


def case_column(source: Source, settings: Settings) -> str | None:
    """--id, or else the column that names each row's image, unless --group makes its rows separate cases."""
    if settings.id or settings.paired or not settings.positive:
        return settings.id
    named = source.positions(PATH_COLUMNS) | {
        at for at, name in enumerate(source.names) if CASE_NAME.fullmatch(spoken(name))
    }
    named -= source.positions((settings.group, settings.label, settings.label_b, settings.domain))
    names = [source.names[at] for at in sorted(named)]
    return str(comparable(source)[names].nunique().idxmax()) if names else None


def corners(source: Source) -> list[str]:
    """The columns that place a box."""
    return [name for name in source.names if _CORNER.fullmatch(spoken(name))]


def top_boxes(
    labels: Cells, case: Ints, source: Source, settings: Settings, order: Sequence[str]
) -> Bools | None:
    """If the rows are boxes, each case's row with the highest label. None if they may be repeated readings.

    Boxes show in three ways: the lowest label, such as `No finding`, always stands alone; the table has
    their corners; or a case's rows often name different findings, which readings of one thing
    seldom do. Only the first is proof enough where no --id says what a case is.
    """
    several = np.bincount(case)[case] > 1
    if not several.any():
        return None
    rank, code = _ranks(labels, settings, settings.order or order)
    if unordered := settings.label_kind == "classes":
        rank = np.zeros(len(rank))
    if np.isnan(rank).any():
        return None
    rows = pd.DataFrame({"case": case, "rank": rank, "code": code, "several": several})
    lone = rows[rank == rank.min()].groupby("code")["several"].agg(["any", "size"])
    lone = lone[~lone["any"]]["size"]
    others = rows[~rows["code"].isin(lone.index)].drop_duplicates("case")["several"].mean()
    stands_alone = len(lone) > 0 and lone.max() * others >= _NOT_BY_CHANCE
    findings = bool(settings.positive and labels.vocabulary)
    repeated = rows[several].groupby("case")["code"]
    # Readings are repeated a set number of times, and mostly agree.
    most_mixed = 0.25 if repeated.size().nunique() > 2 else 0.5
    mixed = findings and repeated.ngroups >= _FEWEST and (repeated.nunique() > 1).mean() > most_mixed
    if not ((stands_alone or corners(source) or mixed) if settings.id else (stands_alone and findings)):
        return None
    if unordered:
        raise InputError(
            f"{source.table.origin} has a row for each box, so a case may be of several classes. Compare one "
            "at a time, with --positive."
        )
    top = rows.sort_values(["rank", "code"], kind="stable").drop_duplicates("case", keep="last").index
    return np.asarray(rows.index.isin(top))


def _ranks(labels: Cells, settings: Settings, order: Sequence[str]) -> tuple[Floats, Ints]:
    """How high each row's label is (NaN if no flag says), and a code for each distinct label."""
    numbers, code = np.unique(labels.numbers, return_inverse=True)
    words = sorted(labels.vocabulary)
    if labels.words is not None:
        code = np.where(
            labels.worded, len(numbers) + labels.words.reorder_categories(words).codes.astype(int), code
        )
    written = [*map(number_text, numbers), *words]
    if settings.positive:
        wanted, items = set(map(label_key, settings.positive)), items_of(written, settings.declared_labels)
        ranks = [float(not wanted.isdisjoint(map(label_key, items[label]))) for label in written]
    elif order:
        places = {label_key(label): float(at) for at, label in enumerate(order)}
        ranks = [places.get(label_key(label), np.nan) for label in written]
    else:
        ranks = [*numbers, *(YES_NO.get(fold(word), np.nan) for word in words)]
    return np.array(ranks)[code], code


def comparable(source: Source) -> pd.DataFrame:
    """The table under its unique names, with cells such as lists as text."""
    frame = source.table.frame.set_axis(source.names, axis=1)
    return frame.astype(dict.fromkeys(frame.columns[frame.dtypes == np.dtype(object)], str))


def few_valued(frame: pd.DataFrame, most: int = FEW_VALUES) -> list[str]:
    glance = frame.head(2 * most).nunique()  # clears wide tables of measurements
    return [name for name in glance.index[glance <= most] if frame[name].nunique() <= most]


def varying(frame: pd.DataFrame, case: Ints, among: Collection[str]) -> list[str]:
    """Those of these columns whose values differ between the rows of one case."""
    several = np.flatnonzero(np.bincount(case)[case] > 1)
    values = frame[list(among)].iloc[several].groupby(case[several]).nunique(dropna=False)
    return list(values.columns[(values > 1).mean() >= _SOME])
