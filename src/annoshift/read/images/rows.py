"""What images add to a domain's rows: their names, and which are copies of each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.domain import Notes, Sample
from annoshift.read.images import duplicates
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.pictures import Picture
from annoshift.read.images.survey import Survey
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, quote


def with_images(samples: Sequence[Sample], found: Survey, paired: bool, notes: Notes) -> tuple[Sample, ...]:
    pictures = [picture for own in found.pictures for picture in own]
    rows = pd.DataFrame(
        {
            "domain": np.repeat([sample.name for sample in samples], [len(sample.y) for sample in samples]),
            "name": np.concatenate([source.given["name"] for source in found.sources]),
            "y": np.concatenate([sample.y for sample in samples]),
            "original": _originals(pictures, found.standard.cache),
        }
    )
    notes.extend(_copy_notes(rows, paired))
    return tuple(
        replace(
            sample,
            ids=_ids(source, paired) if sample.ids is None else sample.ids,
            copies=rows["original"][rows["domain"] == sample.name].to_numpy(dtype=object),
        )
        for sample, source in zip(samples, found.sources, strict=True)
    )


def _originals(pictures: Sequence[Picture], cache: Cache) -> list[str]:
    """A key for each picture, equal for copies, whatever their order."""
    sketches = {picture.key: picture.sketch for picture in pictures}
    keys = sorted(sketches)
    search = digest(duplicates.VERSION, "".join(keys))
    if not (first := cache.get("copies", search)):
        rows = np.frombuffer(b"".join(map(sketches.__getitem__, keys)), np.int8).reshape(len(keys), -1)
        cache.put("copies", search, first := duplicates.originals(rows).astype("<i4").tobytes())
    original = {key: keys[row] for key, row in zip(keys, np.frombuffer(first, "<i4"), strict=True)}
    return [original[picture.key] for picture in pictures]


def _ids(source: Source, paired: bool) -> NDArray[Any]:
    """Paths, as the user knows them. Pairs go by the file's name, since two graders' folders differ."""
    seen: Counter[str] = Counter()
    ids = []
    for name in source.given["name"]:
        file = PurePosixPath(name)
        key = (file.stem if file.suffix[1:].isalpha() else file.name) if paired else name
        seen[key] += 1
        if paired and seen[key] > 1:
            raise InputError(
                f"{source.name} has two images named {quote(key)}, and --paired matches images by name. "
                "Rename one, or give manifests with a column of cases and name it with --id."
            )
        ids.append(key if seen[key] == 1 else f"{key} ({seen[key]})")
    return np.array(ids, dtype=object)


def _copy_notes(rows: pd.DataFrame, paired: bool) -> Iterator[str]:
    for domain, own in rows.groupby("domain", sort=False):
        if repeats := int(own.duplicated("original").sum()):
            copied = own[own.duplicated("original", keep=False)]
            disputed = int((copied.groupby("original")["y"].nunique() > 1).sum())
            yield (
                f"{domain} has {count(repeats, 'duplicate image')}, such as "
                f"{_examples(copied, named=False)}. Duplicates share a fold, and count as one case in the "
                "intervals."
                + (f" The copies of {count(disputed, 'picture')} differ in their labels." if disputed else "")
            )
    firsts = rows.drop_duplicates(["domain", "original"])
    shared = firsts[firsts.duplicated("original", keep=False)]
    if len(shared) and not paired:
        most = 2 * len(shared) > len(firsts)
        yield (
            f"Found duplicates of {count(shared['original'].nunique(), 'image')} across domains, such as "
            f"{_examples(shared, named=True)}. Duplicates share a fold, and count as one case in the "
            "intervals."
            + (" If the same images were graded twice, --paired compares them directly." if most else "")
        )


def _examples(rows: pd.DataFrame, *, named: bool) -> str:
    """The first three sets of copies, with their domains if `named`."""
    shown = "'" + rows["name"] + "'" + (" of " + rows["domain"] if named else "")
    sets = (shown[rows["original"] == original] for original in rows["original"].unique()[:3])
    return "; ".join(listing(names, 3, quoted=False) for names in sets)
