"""One table whose parts, such as raters or stretches of time, are read as domains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Sample
from annoshift.core.settings import Settings
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.words import quote


def check_roles(source: Source, roles: Mapping[str, Sequence[str | None]], settings: Settings) -> None:
    """Each flag's columns exist, and none of them has two roles or is an input too."""
    inputs = source.positions(
        (
            *settings.features,
            *settings.case_mix,
        )
    )
    seen = dict.fromkeys(
        inputs - source.positions([settings.score, settings.text]), "--features or --case-mix"
    )
    own = {"--text": [settings.text], "--score": [settings.score]}
    for flag, names in {**own, **roles}.items():
        for name in filter(None, names):
            source.column(name, flag)
            for position in source.positions([name]):
                if position in seen:
                    raise InputError(
                        f"{flag} names {quote(name)}, and so does {seen[position]}. Give it one role."
                    )
                seen[position] = flag


def part(source: Source, rows: Ints, labels: Floats | None = None) -> Source:
    """Those rows. Their ids are their places in `rows`, since reading may leave some out."""
    given = {"id": pd.Series(np.arange(len(rows)), name="id")}
    if labels is not None:
        given["label"] = pd.Series(labels, name="label")
    taken = source.take(rows)
    return replace(taken, given={**taken.given, **given})


def places(sample: Sample) -> Ints:
    """For a sample that was read from a `part`: each row's place in that."""
    assert sample.ids is not None
    return sample.ids.astype(np.intp)


def without(source: Source, settings: Settings, columns: Sequence[str]) -> Settings:
    """Settings under which these columns are no inputs."""
    more = [name for name in columns if source.find(name) is not None]  # an index is none anyway
    return settings if settings.features else replace(settings, ignore=(*settings.ignore, *more))
