"""The rows that have no label. They are read too, since their inputs show whether they are a random rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Sample
from annoshift.core.settings import Settings
from annoshift.read.infer.columns import input_frames
from annoshift.read.infer.roles import Reader
from annoshift.read.one_table import part
from annoshift.read.sources import Source

# Fewer blanks in a domain can't be told from a random rest, or hardly matter.
_FEWEST, _LEAST_SHARE = 10, 0.005
_EMBEDDED = 1000  # about the most images or texts of each kind, labelled and blank, that are read for this


def worth_checking(reader: Reader) -> bool:
    return int(reader.blank.sum()) >= max(_FEWEST, _LEAST_SHARE * len(reader.blank))


def blanks_per_row(reader: Reader) -> Floats:
    """The blanks that go to each labelled row, shared out within its period, its subgroup or its domain."""
    source, by = reader.source, reader.settings.by
    strata = source.given.get("period", source.column(by, "--by") if by else None)
    codes = np.zeros(len(reader.blank), int) if strata is None else pd.factorize(strata)[0] + 1
    blank, kept = (np.bincount(codes, rows)[codes[reader.kept]] for rows in (reader.blank, reader.kept))
    return np.asarray(blank / kept * worth_checking(reader))


def with_blank_rows(readers: Sequence[Reader], labels: Sequence[Floats]) -> list[Source]:
    """Each domain's labelled and blank rows. The role `y` has their labels, and NaN for a blank.

    Of paired cases, the other domains' label is the `score`, and a case that nobody labelled is no blank.
    """
    settings, every = readers[0].settings, []
    for reader, y in zip(readers, labels, strict=True):
        every.append(np.full(len(reader.kept), np.nan))
        every[-1][reader.kept] = y
    others = _by_the_others(readers, every) if settings.paired else [None] * len(readers)
    sources = []
    for reader, y, other in zip(readers, every, others, strict=True):
        kinds = reader.kept, reader.blank & worth_checking(reader)
        rows = np.sort(np.concatenate([_some(reader, kind) for kind in kinds]))
        # Pi is a label that no flag takes for missing, so that `Reader` keeps every row.
        source = part(reader.source, rows, np.full(len(rows), math.pi))
        roles = {"y": y} if other is None else {"y": y, "score": other}
        given = {role: pd.Series(values[rows], name=role) for role, values in roles.items()}
        sources.append(replace(source, given={**source.given, **given}))
    return sources


def _by_the_others(readers: Sequence[Reader], labels: Sequence[Floats]) -> list[Floats | None]:
    ids = [own for reader in readers if (own := reader.all_ids()) is not None]
    if len(ids) < len(readers):  # images, which are paired by what they show
        return [None] * len(readers)
    each = [pd.Series(y).groupby(own).mean() for y, own in zip(labels, ids, strict=True)]
    table = pd.concat(each, axis=1, ignore_index=True)
    return [table.drop(columns=k).mean(axis=1).reindex(own).to_numpy() for k, own in enumerate(ids)]


def _some(reader: Reader, rows: Bools) -> Ints:
    """Those rows; of many images or texts, a sample by whole patients that their order doesn't change."""
    source, text = reader.source, reader.settings.text
    names = source.column(text, "--text") if text else source.given.get("path")
    if names is None:
        return np.flatnonzero(rows)
    patients = reader.patient_column()
    random_key = pd.util.hash_array((names if patients is None else patients).astype(str).to_numpy(object))
    return np.flatnonzero(rows & (random_key <= np.sort(random_key[rows])[:_EMBEDDED].max(initial=0)))


def samples_of(sources: Sequence[Source], settings: Settings) -> tuple[Sample, ...]:
    """Of what `with_blank_rows` gave."""
    readers = [Reader(s, replace(settings, weights=None), first=True, notes=[]) for s in sources]
    frames, _ = input_frames(
        readers, [r.labels.numbers for r in readers], replace(settings, paired=False), []
    )
    return tuple(
        Sample(r.name, X, r.source.given["y"].to_numpy()[r.kept], r.groups(), r.scores, texts=r.texts)
        for r, X in zip(readers, frames, strict=True)
    )
