"""One table whose parts, such as raters or stretches of time, are read as domains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Sample
from annoshift.core.settings import Settings
from annoshift.read.sources import Source
from annoshift.read.uncertain import Policy
from annoshift.util.errors import InputError
from annoshift.util.words import quote


def check_roles(source: Source, roles: Mapping[str, Sequence[str | None]], settings: Settings) -> None:
    """Each flag's columns exist, and none of them has two roles or is an input too."""
    inputs = source.positions((*settings.features, *settings.case_mix))
    seen = dict.fromkeys(
        inputs - source.positions([settings.score, settings.text]), "and so does --features or --case-mix"
    )
    own = {"--text": [settings.text], "--score": [settings.score]}
    for flag, names in {**own, **roles}.items():
        claim(source, flag, names, seen)


def claim(source: Source, flag: str, names: Sequence[str | None], taken: dict[int, str]) -> None:
    """Add a flag's columns to those that are `taken`. Stop if one is absent, or is taken already.

    `taken` has, by each column's position, the clause that says what it is.
    """
    for name in filter(None, names):
        if source.is_folder:
            raise InputError(f"{source.table.origin} is a folder, with no column for {flag}. Give a table.")
        source.column(name, flag)
        for position in source.positions([name]):
            if position in taken:
                raise InputError(f"{flag} names {quote(name)}, {taken[position]}. Give it one role.")
            taken[position] = f"and so does {flag}"


def part(source: Source, rows: Ints, labels: Floats | None = None) -> Source:
    """Those rows. Their ids are their places in `rows`, since reading may leave some out.

    `labels` have been read already, so no flag about uncertain or blank labels applies to them.
    """
    given = {"id": pd.Series(np.arange(len(rows)), name="id")}
    taken = source.take(rows)
    if labels is not None:
        given["label"], taken = pd.Series(labels, name="label"), replace(taken, policy=Policy())
    return replace(taken, given={**taken.given, **given})


def places(sample: Sample) -> Ints:
    """For a sample that was read from a `part`: each row's place in that."""
    assert sample.ids is not None
    return sample.ids.astype(np.intp)


def without(source: Source, settings: Settings, columns: Sequence[str]) -> Settings:
    """Settings under which these columns are no inputs."""
    more = [name for name in columns if source.find(name) is not None]  # an index is none anyway
    return settings if settings.features else replace(settings, ignore=(*settings.ignore, *more))
