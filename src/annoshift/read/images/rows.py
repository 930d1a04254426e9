"""What images add to a domain's rows: their names, and which are copies of each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift.core.domain import Guess, Notes, Sample
from annoshift.core.settings import Settings
from annoshift.read.images import duplicates
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.paths import stem
from annoshift.read.images.pictures import Picture
from annoshift.read.images.survey import Survey
from annoshift.util.errors import InputError
from annoshift.util.private import private
from annoshift.util.words import count, listing, quote


def with_images(
    samples: Sequence[Sample], found: Survey, settings: Settings, notes: Notes
) -> tuple[Sample, ...]:
    pictures = [picture for own in found.pictures for picture in own]
    rows = pd.DataFrame(
        {
            "domain": np.repeat([sample.name for sample in samples], [len(sample.y) for sample in samples]),
            "name": np.concatenate([source.given["name"] for source in found.sources]),
            "y": np.concatenate([sample.y for sample in samples]),
            "original": _originals(pictures, found.standard.cache),
        }
    )
    paired = settings.paired
    notes.extend(_copy_notes(rows, settings))
    rows["id"] = _pairs(rows, notes) if paired and samples[0].ids is None else _numbered(rows, rows["name"])
    return tuple(
        replace(
            sample,
            ids=own["id"].to_numpy(dtype=object) if sample.ids is None else sample.ids,
            copies=own["original"].to_numpy(dtype=object),
        )
        for sample, (_, own) in zip(samples, rows.groupby("domain", sort=False), strict=True)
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


def _numbered(rows: pd.DataFrame, keys: pd.Series) -> pd.Series:
    """The keys, made unique within each domain."""
    earlier = keys.groupby([rows["domain"], keys]).cumcount()
    return keys.where(earlier == 0, keys + " (" + (earlier + 1).astype(str) + ")")


def _pairs(rows: pd.DataFrame, notes: Notes) -> pd.Series:
    """An id for each image that is the same for one case in every domain.

    Folders often number their files anew, so equal names count only where equal pictures bear them out, or
    where there are no equal pictures to go by.
    """
    rows = rows.assign(stem=list(map(stem, rows["name"])))
    repeated = rows[rows.duplicated(["domain", "stem"])]
    shared = rows[rows.groupby("original")["domain"].transform("nunique") > 1]
    if len(shared) and (
        len(repeated) or (shared.groupby(["original", "stem"])["domain"].nunique() < 2).any()
    ):
        notes.append(
            Guess("Images are paired by what they show, since their names don't agree.", flag="--id")
        )
        by_name = rows.sort_values("stem", kind="stable")
        return _numbered(by_name, by_name["original"])
    if len(repeated):
        raise InputError(
            f"{repeated['domain'].iloc[0]} has two images named {quote(repeated['stem'].iloc[0])}, and no "
            "picture is in two domains, so --paired can only go by names. Rename one, or give manifests "
            "with a column of cases and name it with --id."
        )
    if not len(shared):
        unseen = "Images are paired by their names alone: no picture is the same in two domains."
        notes += [Guess(unseen, flag="--id"), f"{unseen} Check that an equal name means the same case."]
    return rows["stem"]


def _copy_notes(rows: pd.DataFrame, settings: Settings) -> Iterator[str]:
    def found(what: str, copies: pd.DataFrame, names: pd.Series) -> str:
        """With the first three sets of copies as examples."""
        sets = (names[copies["original"] == original] for original in copies["original"].unique()[:3])
        examples = "; ".join(listing(own, 3, quoted=False) for own in sets)
        said = private(what, f"{what}, such as {examples}", shown=settings.show_patients)
        return said + ". Duplicates share a fold, and count as one case in the intervals."

    for domain, own in rows.groupby("domain", sort=False):
        if repeats := int(own.duplicated("original").sum()):
            copied = own[own.duplicated("original", keep=False)]
            disputed = int((copied.groupby("original")["y"].nunique() > 1).sum())
            what = f"{domain} has {count(repeats, 'duplicate image')}"
            yield found(what, copied, "'" + copied["name"] + "'") + (
                f" The copies of {count(disputed, 'picture')} differ in their labels." if disputed else ""
            )
    firsts = rows.drop_duplicates(["domain", "original"])
    shared = firsts[firsts.duplicated("original", keep=False)]
    if len(shared) and not settings.paired:
        most = 2 * len(shared) > len(firsts)
        what = f"Found duplicates of {count(shared['original'].nunique(), 'image')} across domains"
        yield found(what, shared, "'" + shared["name"] + "' of " + shared["domain"]) + (
            " If the same images were graded twice, --paired compares them directly." if most else ""
        )
