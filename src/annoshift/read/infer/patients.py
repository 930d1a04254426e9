"""The column that names the patients, where --group doesn't. Without it, intervals would be too narrow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.infer.screening import names_patient, names_unit
from annoshift.read.tables.cells import as_keys
from annoshift.util.words import name_key, quote

if TYPE_CHECKING:
    from annoshift.read.sources import Source

_MANY = 30  # fewer values than this may be categories, such as the subjects of a school
_REPEATS = 1.05  # rows for each value, from which an id that isn't a patient's is worth grouping by


def with_patients(sources: Sequence[Source], settings: Settings) -> list[Source]:
    """Each source with its column of patients. One that repeats in any domain counts in all that have it."""
    own = [[] if s.patients is not None else patient_columns(s, settings) for s in sources]
    anywhere = list({name_key(name): name for names in own for name in names}.values())

    def chosen(source: Source, names: list[str]) -> str:
        return next(iter(names or [name for name in anywhere if source.find(name) is not None]), "")

    return [
        source if source.patients is not None else replace(source, patients=chosen(source, names))
        for source, names in zip(sources, own, strict=True)
    ]


def patient_columns(source: Source, settings: Settings) -> list[str]:
    """The columns that are named as ids and repeat their values: patients first, then the largest units.

    --ignore only says that a column is no input, so it leaves a column's patients as they are.
    """
    if settings.group or "group" in source.given or source.is_folder:
        return []
    roles = settings.label, settings.label_b, settings.domain, settings.score, settings.by, settings.text
    taken = source.positions((*roles, *settings.features, *settings.case_mix))
    columns = {name: at for at, name in enumerate(source.names) if f"{name} (2)" not in source.names[at:]}
    named = [name for name, at in columns.items() if at not in taken]
    found = []
    for name in filter(names_unit, [*named, *map(str, filter(None, source.table.frame.index.names))]):
        sizes = pd.Series(as_keys(source.column(name, "--group"), source.table.origin)).value_counts()
        if names_patient(name):
            are_ids = len(sizes) > _MANY or (len(sizes) > 2 and sizes.index.str.contains(r"\d").any())
            repeats = are_ids and sizes.iloc[0] > 1
        else:
            repeats = len(sizes) > _MANY and sizes.mean() > _REPEATS
        if repeats:
            found.append((not names_patient(name), len(sizes), name))
    return [name for *_, name in sorted(found)]


def note_patients(column: str, notes: Notes) -> None:
    notes.append(f"Patients are taken from column {quote(column)}. To use another, give --group.")
    notes.append(Guess("It names the patients.", column, "--group"))
