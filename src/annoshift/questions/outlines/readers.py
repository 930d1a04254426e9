"""The user's tables, to each domain's or rater's readings and to the pairs that are of one case."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.labels.measure import Pair
from annoshift.questions.outlines.numbers import pairs_among
from annoshift.questions.raters.ratings import reference_among
from annoshift.questions.reread.design import random_keys
from annoshift.read.annotations.readings import Readings, read_outlines
from annoshift.read.images.manifests import absent_images
from annoshift.read.infer.patients import with_patients
from annoshift.read.sources import open_domains, open_one
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, natural

if TYPE_CHECKING:
    from annoshift.questions.raters.command import WhichRater


def of_domains(a: Any, b: Any, settings: Settings, notes: Notes) -> tuple[list[Readings], list[Pair]]:
    """The reference comes first. There are no pairs if the domains outlined different images."""
    opened = open_domains(a, b, settings)
    notes.extend(opened.notes)
    if len(opened.sources) > 2 and (settings.reference is None or settings.reread):
        names = listing(source.name for source in opened.sources)
        raise InputError(
            f"Outlines are re-read for two domains at a time, and these are {names}. Give two."
            if settings.reread
            else f"Of more than two domains' outlines, name the one to compare with by --reference: one of "
            f"{names}. For each against the average, use `annoshift raters`."
        )
    readings = [read_outlines(source, settings, notes) for source in with_patients(opened.sources, settings)]
    if settings.paired:
        return _paired(readings, settings, notes)
    if all(_same_images(readings[0], own) for own in readings[1:]):
        assumed = "The domains outline the same image files, so they are compared case by case."
        notes.append(Guess(assumed))
        by_image = [
            replace(own, ids=np.array(own.images, object), named=True) for own in map(_pictured, readings)
        ]
        return _paired(by_image, settings, notes)
    for own in readings:
        if not any(own.images):
            absent = (
                absent_images([own.source]) or f"{own.source.table.origin} lists no images in a path column."
            )
            raise InputError(
                f"{absent} Without them, larger outlines can't be told from larger lesions. If the domains "
                "outlined the same cases, give --paired, which needs no images."
            )
    return [_one_a_case(own, settings, notes) for own in readings], []


def of_raters_tables(
    tables: Sequence[Any], asked: WhichRater, notes: Notes
) -> tuple[list[Readings], list[str], list[str], list[Pair]]:
    """The readings, whose each is, the raters that --reference names, and the pairs."""
    settings = asked.settings
    if asked.raters:
        raise InputError(
            "Outlines need a row for each rater and case, so --raters can't name their columns. Give --rater "
            "COL, or a file for each rater."
        )
    if len(tables) > 1:
        opened = open_domains(list(tables), None, replace(settings, reference=None))
        notes.extend(opened.notes)
        sources = with_patients(opened.sources, settings)
    elif settings.names:
        raise InputError("--names names the raters of several files, and there is one. Leave it out.")
    else:
        sources = [open_one(tables[0], settings, notes)]
    readings = [read_outlines(source, settings, notes, asked.rater) for source in sources]
    if len(tables) > 1 and not asked.rater:
        readings = [replace(own, raters=None) for own in map(_unique, readings)]
    elif readings[0].raters is None:
        raise InputError(f"Name the column of {sources[0].table.origin} that has the raters, with --rater.")
    everyone = joined(list(map(_named, readings)))
    whose = np.array([name for own in readings for name in own.readers], object)
    if len(set(whose)) < 2:
        raise InputError(
            f"All the outlines are {whose[0]}'s, so there is nobody to compare with. Check --rater."
        )
    if pd.DataFrame({"rater": whose, "case": everyone.ids}).duplicated().any():
        raise InputError("Two of the files have one rater's outline of one case. Keep only one of the two.")
    names = list(dict.fromkeys(whose))
    order = sorted(range(len(whose)), key=lambda row: natural(whose[row]) if len(tables) == 1 else [])
    everyone, whose = replace(everyone, raters=whose).take(np.array(order)), whose[order]
    standard = [names[place] for place in reference_among(tuple(names), settings.reference)]
    if not (pairs := pairs_among(whose.tolist(), everyone.ids.tolist(), standard)):
        raise InputError(
            "No two raters outlined the same case. Check --id. If they did outline different images, compare "
            "two of them with `annoshift diagnose`, which has a model for that."
        )
    return [everyone], whose.tolist(), standard, pairs


def joined(readings: Sequence[Readings]) -> Readings:
    """One after another. Only the first's table is kept, so its other columns are of no use."""
    ids, patients = (np.concatenate([getattr(own, name) for own in readings]) for name in ("ids", "patients"))
    raters = np.array([name for own in readings for name in own.readers], object)
    images = [image for own in readings for image in own.images]
    outlines = [outline for own in readings for outline in own.outlines]
    source = readings[0].source.take(np.zeros(len(ids), np.intp))
    return Readings(source, ids, readings[0].named, raters, patients, images, outlines)


def _paired(readings: list[Readings], settings: Settings, notes: Notes) -> tuple[list[Readings], list[Pair]]:
    """Only the cases that the reference and another domain both read."""
    first, *others = map(_unique, map(_named, readings))
    kept = []
    for own in others:
        if not (shared := pd.Index(own.ids).isin(first.ids)).any():
            raise InputError(
                f"No case of {own.source.name} is in {first.source.name}, so none can be paired. Check --id, "
                "or leave out --paired."
            )
        if unpaired := len(first) + len(own) - 2 * int(shared.sum()):
            notes.append(
                f"Left out {count(unpaired, 'case')} that only one of {first.source.name} and "
                f"{own.source.name} lists. To count one as a miss, list it with an empty outline."
            )
        kept.append(own.take(np.flatnonzero(shared)))
    first = first.take(np.flatnonzero(pd.Index(first.ids).isin(np.concatenate([own.ids for own in kept]))))
    partners = pd.Index(first.ids).get_indexer(np.concatenate([own.ids for own in kept]))
    return [first, *kept], [(int(one), other) for other, one in enumerate(partners, len(first))]


def _named(readings: Readings) -> Readings:
    if not readings.named:
        origin = readings.source.table.origin
        raise InputError(f"Outlines are matched by their case. Name that column of {origin} with --id.")
    return readings


def _unique(readings: Readings) -> Readings:
    if len(set(readings.ids)) < len(readings):
        raise InputError(
            f"In {readings.source.table.origin}, several raters of {readings.source.name} outlined one case. "
            "Compare them with `annoshift raters --rater COL`, or keep one rater's rows."
        )
    return readings


def _pictured(readings: Readings) -> Readings:
    return readings.take(np.flatnonzero([image is not None for image in readings.images]))


def _same_images(one: Readings, other: Readings) -> bool:
    """Whether most of either's images are the other's too."""
    first, second = (set(own.images) - {None} for own in (one, other))
    return 2 * len(first & second) > min(len(first), len(second))


def _one_a_case(readings: Readings, settings: Settings, notes: Notes) -> Readings:
    """Where several of a site's raters outlined a case, one of them, as if by lot, stands for the site."""
    keys = random_keys(readings.ids + "\n" + np.array(readings.readers, object), settings.seed)
    rows = np.sort(pd.Series(keys).groupby(readings.ids).idxmin().to_numpy())
    if spare := len(readings) - len(rows):
        notes.append(
            f"Several raters of {readings.source.name} outlined one case, so one outline of each case is "
            f"drawn at random, and {spare:,} are left out."
        )
    return readings.take(rows)
