"""A domain's table as the user gave it. A diagnosis doesn't keep it, so it is opened again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Sample
from annoshift.core.result import Origin
from annoshift.core.settings import Settings
from annoshift.questions.reread.draws import digest
from annoshift.read.images.manifests import with_paths
from annoshift.read.infer.roles import Reader
from annoshift.read.sources import Source, gather
from annoshift.read.tables.cells import Cells, as_keys
from annoshift.util.errors import InputError
from annoshift.util.words import fold, number_text

_IDS_CHECKED = 300


@dataclass(frozen=True, eq=False)
class SourceTable:
    sample: Sample
    source: Source
    settings: Settings
    kept: Ints  # the table's row for each of the sample's
    labels: Cells  # the sample's, as they were written
    label_column: str

    @cached_property
    def spellings(self) -> NDArray[Any]:
        return spelled(self.labels)

    @cached_property
    def names(self) -> NDArray[Any]:
        """Each case's id; without ids, its place in the table."""
        return (self.kept + 1).astype(str).astype(object) if self.sample.ids is None else self.sample.ids

    def lines_of(self, rows: Ints) -> Ints:
        """Rows of the table, as a spreadsheet or an error message numbers them."""
        lines = self.source.table.lines
        return rows + 1 if lines is None else lines[rows]

    def check(self, row: int) -> str:
        """Changes if this case's label does."""
        return digest([self.names[row], self.spellings[row]])

    @cached_property
    def whole_check(self) -> str:
        return digest(sorted(self.names + "\t" + self.spellings))

    def role(self, role: str, name: str | None) -> pd.Series | None:
        """The id or the patient of every row of the table."""
        if name and not self.source.is_folder and role not in self.source.given:
            return self.source.column(name, f"--{role}").rename(name)
        return self.source.given.get(role)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def find(self, name: str, *, exact: bool) -> list[int]:
        """The cases that a name may mean. Unless it is `exact`, a spreadsheet may have made 007 into 7."""
        if name in self.rows and (exact or not name.isdigit()):
            return [self.rows[name]]
        return self._loosely.get(_loose(name), [])

    @cached_property
    def _loosely(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for row, name in enumerate(self.names):
            path = PurePosixPath(name)
            for key in {*map(_loose, (name, path.name, path.stem) if self.sample.pictures else (name,))}:
                found[key].append(row)
        return found


def _loose(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdigit() else fold(name.replace("\\", "/"))


def spelled(cells: Cells) -> NDArray[Any]:
    """Each label, folded."""
    codes, numbers = pd.factorize(cells.numbers)
    found = np.array([*map(number_text, numbers), ""], dtype=object)[codes]
    if cells.words is not None:
        words = np.array([fold(word) for word in cells.vocabulary], dtype=object)
        found[cells.worded] = words[cells.words.codes[cells.worded]]
    return found


def reopen(origin: Origin, samples: Sequence[Sample]) -> list[SourceTable]:
    """The tables of these samples, of which the first is the first domain."""
    settings = origin.settings
    sources = {source.name: source for source in gather(origin.a, origin.b, settings, [])}
    return [_reopened(sample, sources, settings, first=not at) for at, sample in enumerate(samples)]


def _reopened(sample: Sample, sources: dict[str, Source], settings: Settings, *, first: bool) -> SourceTable:
    changed = InputError(f"The data of {sample.name} has changed since it was diagnosed. Diagnose it again.")
    if sample.name not in sources:
        raise changed
    source = sources[sample.name] if sample.pictures is None else with_paths(sources[sample.name], settings)
    reader = Reader(source, settings, first=first, notes=[])
    kept, labels = np.flatnonzero(reader.kept), reader.labels
    if sample.pictures is not None:  # unreadable images were left out
        readable = np.isin(source.given["path"].to_numpy()[kept], list(sample.pictures.paths))
        kept, labels = kept[readable], labels.take(readable)
    column = settings.label if first or not settings.label_b else settings.label_b
    table = SourceTable(sample, source, settings, kept, labels, column or "label")
    if len(kept) != len(sample.y) or pd.Series(sample.y).groupby(table.spellings).nunique().max() > 1:
        raise changed
    ids, some = table.role("id", settings.id), slice(None, None, len(kept) // _IDS_CHECKED + 1)
    if ids is not None and sample.ids is not None:
        given = as_keys(ids.iloc[kept[some]], source.table.origin)
        if [_loose(name or "") for name in given] != list(map(_loose, sample.ids[some])):
            raise changed
    return table
