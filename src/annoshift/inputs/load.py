"""Whatever a user passes, to domains of numbers: read, with any images or text embedded."""

from __future__ import annotations

import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Dataset
from annoshift.core.settings import Settings
from annoshift.inputs.blanks import with_unexplained_blanks
from annoshift.inputs.image.embedding import Files
from annoshift.inputs.image.encoders import Encoder, choose, default
from annoshift.inputs.table.subscores import without_subscores
from annoshift.inputs.text.embedding import Embeddings, with_text
from annoshift.read import load as reading
from annoshift.util.progress import silent
from annoshift.util.words import count

_TIMED = 128  # pictures from which the time for the rest is told
_LONG = 30  # seconds of embedding, from which that time is announced
log = logging.getLogger(__name__)


def load(a: Any, b: Any, settings: Settings, texts: Embeddings | None = None) -> Dataset:
    """`read.load.load`, with any images or text embedded, and with the checks that take a model.

    Runs on several labels of the same table share `texts`.
    """
    # First, so that a wrong name stops at once.
    chosen = choose(settings.encoder) if settings.encoder and not settings.text else None
    texts = {} if texts is None else texts
    read = reading.load(a, b, settings)
    dataset = _embedded(without_subscores(replace(read, blanks=None), settings), chosen, settings, texts)
    if read.blanks is None:
        return dataset
    cases = _embedded(read.blanks.cases, chosen, settings, texts)
    return with_unexplained_blanks(dataset, replace(read.blanks, cases=cases))


def _embedded(dataset: Dataset, chosen: Encoder | None, settings: Settings, texts: Embeddings) -> Dataset:
    if settings.text:
        return with_text(dataset, settings, texts)
    if not isinstance(dataset, reading.ImageDataset):
        return dataset
    standard = dataset.found.standard
    encoder = chosen or default(standard.colour)
    files = [
        Files(
            sample.name, tuple(one._replace(sketch=b"") for one in own), standard, encoder, settings.scheduler
        )
        for sample, own in zip(dataset.samples, dataset.found.pictures, strict=True)
    ]
    if settings.scheduler is None and settings.progress is not silent:
        _announce(files[0].followed_by(files[1:]))
    samples = []
    for sample, pictures in zip(dataset.samples, files, strict=True):
        X = pictures.embedded(progress=settings.progress)
        X = X if sample.X is None else pd.concat([X, sample.X], axis=1)
        samples.append(replace(sample, X=X, pictures=pictures))
    return Dataset(tuple(samples), dataset.scale, dataset.case_mix, dataset.notes)


def _announce(files: Files) -> None:
    """Say how long a long run will take, by timing its first pictures."""
    new = {
        one.key: row
        for row, one in enumerate(files.rows)
        if not files.standard.cache.has(files.kind, one.key)
    }
    rows = np.array(list(new.values()), dtype=int)
    slices = np.cumsum([files.rows[row].slices for row in rows])
    if not len(rows) or slices[-1] < 2 * _TIMED:
        return
    timed = rows[1 : np.searchsorted(slices, slices[0] + _TIMED) + 1]
    files.take(rows[:1]).embedded()  # builds the network
    start = time.perf_counter()
    files.take(timed).embedded()
    seconds = (time.perf_counter() - start) * slices[-1] / max(slices[len(timed)] - slices[0], 1)
    if seconds >= _LONG:
        log.warning(
            "Embedding %s with %s will take about %s, and comparing them up to as long again.",
            count(int(slices[-1]), "image" if slices[-1] == len(rows) else "slice"),
            files.encoder.name,
            count(round(seconds / 3600), "hour")
            if seconds > 7200
            else count(max(round(seconds / 60), 1), "minute"),
        )
