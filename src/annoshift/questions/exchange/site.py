"""One site's cases, read at home, and made ready for totals that show no single patient."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Dataset, Notes
from annoshift.core.result import Origin
from annoshift.core.settings import Settings
from annoshift.engine.models.stack import stack, take
from annoshift.inputs.load import load
from annoshift.inputs.text.embedding import Embeddings
from annoshift.questions.exchange.disclosure import LEAST_PATIENTS, top_coded, within_quota
from annoshift.questions.exchange.records import Encoder
from annoshift.questions.reread.draws import digest
from annoshift.questions.reread.source_table import SourceTable, reopen
from annoshift.read.sources import Opened, open_domains, open_one
from annoshift.stats.influence import Groups
from annoshift.stats.stratified import codes
from annoshift.util.errors import InputError
from annoshift.util.words import count

NAME = "this site"
_HASHED_COLUMNS = 12
_WORD_BUCKETS = 256
_SLACK = 0.5  # of the usual range, by which a measurement may lie beyond it


class _HashedWords(Embeddings):
    """Texts as numbers that need no vocabulary: each counts the many words that share a hash."""

    def __contains__(self, texts: object) -> bool:
        return True

    def __missing__(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], Notes]:
        from sklearn.feature_extraction.text import HashingVectorizer

        hashing = HashingVectorizer(n_features=_WORD_BUCKETS, binary=True, dtype=np.float32)
        return hashing.transform(texts).toarray(), []


class Site:
    """Every labelled case, in the order of the user's rows. Extreme values are top-coded from the start."""

    def __init__(self, item: Any, settings: Settings, letter: str) -> None:
        notes: Notes = []
        if isinstance(item, str | os.PathLike) and Path(item).expanduser().is_dir():
            opened = open_domains(item, item, settings)
            source, notes = opened.sources[0], opened.notes
        else:
            source = open_one(item, settings, notes)
        self.settings, self.source = settings, replace(source, name=NAME)
        self.origin = source.table.origin if isinstance(item, str | os.PathLike) else f"Table {letter}"
        self._opened = Opened([self.source], notes)
        self.check_size(len(source.table.frame))
        self.dataset: Dataset = load(
            self._opened, None, settings, None if settings.encoder else _HashedWords()
        )
        self.sample = sample = self.dataset.samples[0]
        # As in `diagnose`, copies of a row or of an image are one patient's.
        rows = stack(sample, take(sample, np.arange(0)), paired=False, ordered=True)
        self.groups = Groups(codes(rows.groups)[np.argsort(rows.order)])
        self.check_size(self.groups.size)
        self.y = sample.y if self.dataset.scale.discrete else self.top_coded(sample.y)
        columns = {} if sample.X is None else sample.X.items()
        self.columns: dict[str, Floats | pd.Categorical] = {
            str(name): self.top_coded(cells.to_numpy(float))
            if cells.dtype.kind == "f"
            else pd.Categorical(cells)
            for name, cells in dict(columns).items()
        }

    def check_size(self, patients: int) -> None:
        if patients < LEAST_PATIENTS:
            raise InputError(
                f"{self.origin} is too small: it has {count(patients, 'patient')}, and a summary takes at "
                f"least {LEAST_PATIENTS}, so that none of them shows. Add cases."
            )

    def top_coded(self, values: Floats) -> Floats:
        return top_coded(values, self.groups, _SLACK)

    @cached_property
    def keys(self) -> NDArray[Any]:
        """A number for each row, as if at random, that depends on its content and not on its place."""
        some = dict(list(self.columns.items())[:_HASHED_COLUMNS])
        scores = 0.0 if self.sample.scores is None else self.top_coded(self.sample.scores)
        table = pd.DataFrame(dict(enumerate([self.y, scores, *some.values()])), copy=False)
        return pd.util.hash_pandas_object(table, index=False).to_numpy()

    @cached_property
    def secret(self) -> bytes:
        """What only someone with all the rows can know."""
        return hashlib.sha256(np.sort(self.keys).tobytes()).digest()

    @property
    def fingerprint(self) -> str:
        return digest(["site", self.secret.hex()])

    @cached_property
    def within_quota(self) -> Bools:
        return within_quota(self.groups, self.keys)

    @cached_property
    def table(self) -> SourceTable:
        """With the labels as they were written, and the cases' ids."""
        return reopen(Origin(self._opened, None, self.settings, many=False), [self.sample])[0]

    @cached_property
    def encoder(self) -> Encoder | None:
        """It has a network's public name and a digest, but never the path of a file with its weights."""
        if self.sample.pictures is not None:
            files = cast("Any", self.sample.pictures)
            network, standard = files.encoder, files.standard
            return Encoder(
                of="images",
                name=_public(network.name.removeprefix("transformers:")),
                fingerprint=digest([network.key]),
                image_size=standard.size,
                colour=standard.colour,
            )
        if not self.settings.text:
            return None
        given = self.settings.encoder or ""
        name = "" if os.path.isdir(Path(given).expanduser()) else _public(given)  # noqa: PTH112 (never raises)
        return Encoder(
            of="text", name=name if given else "hashing", fingerprint=digest([Path(given).name.lower()])
        )


def _public(name: str) -> str:
    return name if re.fullmatch(r"[\w./:-]{0,100}", name) else ""


@dataclass(frozen=True, eq=False)
class Cases:
    """The rows of a site that count, with their labels on the first site's scale."""

    site: Site
    rows: Ints
    y: Floats

    @cached_property
    def groups(self) -> Groups:
        whole = len(self.rows) == len(self.site.y)
        return self.site.groups if whole else Groups(codes(self.site.groups.codes[self.rows]))
