"""Pictures to their embeddings. Each picture is embedded once, and kept in the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Pictures, Transform
from annoshift.inputs.image.encoders import BATCH, Encoder, reproducible
from annoshift.inputs.image.resnet import Images
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.pictures import CHUNK, Picture
from annoshift.util.parallel import imap, threaded
from annoshift.util.progress import Counted, Progress, silent


class PixelSource(Protocol):
    """Where pictures' pixels come from, and where their embeddings are kept."""

    @property
    def cache(self) -> Cache: ...

    def slices(self, picture: Picture) -> Images: ...


@dataclass(frozen=True, eq=False, repr=False)
class Files:
    """`Pictures` that stay in their files."""

    name: str
    rows: tuple[Picture, ...]
    standard: PixelSource
    encoder: Encoder
    scheduler: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to a worker, it embeds there: workers that waited for each other could wait for ever."""
        return Files, (self.name, self.rows, self.standard, self.encoder)

    @property
    def paths(self) -> list[str]:
        return [picture.path for picture in self.rows]

    def take(self, rows: Ints) -> Files:
        return replace(self, rows=tuple(self.rows[row] for row in rows))

    def followed_by(self, others: Sequence[Pictures]) -> Files:
        parts = [self, *cast("Sequence[Files]", others)]
        name = "several domains" if others else self.name
        return replace(self, name=name, rows=tuple(picture for part in parts for picture in part.rows))

    @property
    def keys(self) -> list[str]:
        return [picture.key for picture in self.rows]

    @property
    def slices(self) -> float:
        return float(np.mean([picture.slices for picture in self.rows]))

    @property
    def kind(self) -> str:
        """Under which the cache keeps their embeddings."""
        return f"embeddings/{self.encoder.key}"

    def remembered(self, key: str, work: Callable[[], bytes]) -> bytes:
        cache, key = self.standard.cache, digest(key, *self.keys)
        if (found := cache.get("estimates", key)) is None:
            cache.put("estimates", key, found := work())
        return found

    def pixels(self, rows: Ints) -> Images:
        def middle(picture: Picture) -> Images:
            return self.standard.slices(picture)[picture.slices // 2].copy()

        return np.array(threaded(middle, self.take(rows).rows), np.uint8)

    def embedded(self, transform: Transform | None = None, progress: Progress = silent) -> pd.DataFrame:
        cache, kind = self.standard.cache, self.kind
        places: dict[str, list[int]] = {}
        for row, picture in enumerate(self.rows):
            key = picture.key if transform is None else digest(picture.key, transform.key)
            places.setdefault(key, []).append(row)
        values = np.empty((len(self.rows), 0), np.float32)

        def place(key: str, vector: NDArray[np.float32]) -> None:
            nonlocal values
            if not values.size:
                values = np.empty((len(self.rows), len(vector)), np.float32)
            values[places[key]] = vector

        missing = []
        for key in places:
            if stored := cache.get(kind, key):
                place(key, np.frombuffer(stored, "<f4"))
            else:
                missing.append(key)
        step = max(CHUNK // max(picture.slices for picture in self.rows), 1)
        starts = range(0, len(missing), step)
        chunks = ([self.rows[places[key][0]] for key in missing[start : start + step]] for start in starts)
        work = partial(_embed, self.standard, self.encoder, transform)
        task, cached = f"Embedding the images of {self.name}", len(places) - len(missing)
        if missing:
            progress(Counted(task, cached, len(places), task))
        for start, vectors in zip(
            starts, imap(work, chunks, self.scheduler if missing else None), strict=True
        ):
            for key, vector in zip(missing[start : start + step], vectors, strict=True):
                cache.put(kind, key, vector.astype("<f4").tobytes())
                place(key, vector)
            progress(Counted(task, cached + start + len(vectors), len(places)))
        return as_inputs(values)


def as_inputs(embeddings: NDArray[np.float32], others: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each case, and a column for each dimension, before any other inputs."""
    names = [f"embedding {k:04d}" for k in range(embeddings.shape[1])]
    frame = pd.DataFrame(embeddings, columns=names, copy=False)
    return frame if others is None else pd.concat([frame, others], axis=1)


def _embed(
    standard: PixelSource, encoder: Encoder, transform: Transform | None, pictures: Sequence[Picture]
) -> NDArray[np.float32]:
    """A volume's embedding is the mean of its slices'."""
    slices = [one for own in threaded(standard.slices, pictures) for one in own]

    def batch(start: int) -> NDArray[np.float32]:
        some = slices[start : start + BATCH]
        return encoder(np.stack(some if transform is None else list(map(transform, some))))

    with reproducible():
        vectors = np.concatenate(threaded(batch, range(0, len(slices), BATCH)))
    ends = np.cumsum([picture.slices for picture in pictures])
    return np.array([own.mean(axis=0) for own in np.split(vectors, ends[:-1])])
