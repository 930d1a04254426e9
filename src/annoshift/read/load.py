"""From whatever a user passes to a checked `Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from annoshift.core.arrays import Floats
from annoshift.core.domain import Blanks, Dataset, Guess, Notes, Sample
from annoshift.core.scale import Scale
from annoshift.core.settings import Settings
from annoshift.read import blanks
from annoshift.read.images.manifests import (
    absent_images,
    check_flags,
    lists_images,
    path_column,
    split_inputs,
    with_paths,
)
from annoshift.read.images.names import WITHHELD, discreet
from annoshift.read.images.rows import with_images
from annoshift.read.images.survey import Survey, survey
from annoshift.read.infer.columns import check_named, input_frames, no_inputs
from annoshift.read.infer.labels import Labelled, RawLabels, interpret
from annoshift.read.infer.orders import with_common_order
from annoshift.read.infer.roles import Reader
from annoshift.read.infer.subgroups import subgroups
from annoshift.read.one_table import claim
from annoshift.read.sources import Source, gather
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import listing

_IMAGE_MODULES = ("PIL", "platformdirs", "safetensors", "torch")


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageDataset(Dataset):
    """Domains of images, not yet embedded: each `X` holds only the columns that were asked for."""

    found: Survey


def load(a: Any, b: Any, settings: Settings) -> Dataset:
    """Read, check and match two or more domains, given as `diagnose` takes them.

    Input columns come in the order of their names, so their order in a file changes nothing.
    """
    dataset = _load(a, b, settings)
    if any(WITHHELD in warning for warning in dataset.warnings):
        hint = f"{WITHHELD} stands for a number that may be a patient's. To see those, give --show-patients."
        dataset = replace(dataset, notes=(*dataset.notes, hint))
    pa.default_memory_pool().release_unused()  # what the files' own tables took, which is more than the data
    return dataset


def _load(a: Any, b: Any, settings: Settings) -> Dataset:
    notes: Notes = []
    sources = gather(a, b, settings, notes)
    _check_columns(sources, settings)
    if settings.text:
        return _from_text(sources, settings, notes)
    if not settings.asks_for_images and not any(source.is_folder for source in sources):
        found = _from_tables(sources, settings, list(notes))
        if isinstance(found, Dataset):
            return found
        notes.extend(found)
    return _from_images(sources, settings, notes)


def _check_columns(sources: Sequence[Source], settings: Settings) -> None:
    """Before any slow reading."""
    for source in sources:
        taken = source.positions((settings.label, settings.label_b, settings.domain))
        for flag, name in (("--text", settings.text), ("--weights", settings.weights), ("--by", settings.by)):
            claim(source, flag, [name], dict.fromkeys(taken, "which is the label or the domain"))


def _from_text(sources: list[Source], settings: Settings, notes: Notes) -> Dataset:
    """Besides the text, only the columns that are asked for are inputs."""
    readers, labelled = _labelled(sources, settings, notes)
    frames, case_mix = input_frames(readers, labelled.uncut, settings, notes)
    return _dataset(readers, frames, labelled, case_mix, notes)


def _from_tables(sources: list[Source], settings: Settings, notes: Notes) -> Dataset | Notes:
    """For manifests with nothing of their own to judge severity from, only what to say about that."""
    readers, labelled = _labelled(sources, settings, notes)
    before = len(notes)
    frames, case_mix = input_frames(readers, labelled.uncut, settings, notes)
    at_hand = not settings.features and all(path_column(source, settings) for source in sources)
    listed = at_hand or (not settings.features and any(map(lists_images, sources)))
    measured, findings = split_inputs(sources[0], pd.DataFrame(frames[0]), case_mix) if listed else ([], [])
    if findings and (at_hand or all(map(lists_images, sources))):
        frames = _without_findings(frames, findings, notes)
    else:
        measured += findings
    columns, basis = [] if frames[0] is None else list(frames[0].columns), listing(measured, 3)
    shown = partial(discreet, settings=settings) if columns else str  # only a warning reaches a report
    can_open = all(map(find_spec, _IMAGE_MODULES))
    if settings.paired and (settings.id or "id" in sources[0].given):
        basis = "the pairs"
    elif any(reader.scores is not None for reader in readers):
        # A scanner moves a score as sicker patients do, and only the images tell the two apart.
        basis = "" if at_hand and can_open else "the scores"
    if at_hand:
        if not basis and (not columns or can_open):
            unused = listing([*columns, *findings], 3)
            way_back = (
                f"This is judged from the images, and not from {unused}. To use columns, name them with "
            )
            return [f"{way_back}--features."] if unused else []
        notes.append(
            f"The listed images weren't opened: this is judged from {basis or listing(columns, 3)}. To use "
            "them, add --encoder resnet18 for grey or dinov2 for colour, which needs the images extra."
        )
    elif listed and not basis and (absent := absent_images(sources, shown)):
        if not columns:
            raise InputError(absent)
        notes.append(f"{absent} As it is, this is judged from {listing(columns, 3)} alone.")
    elif not (columns or basis or settings.paired):
        headers = {source.table.has_header for source in sources}
        raise no_inputs(
            [source.table.origin for source in sources], notes[before:], headless=len(headers) > 1
        )
    return _dataset(readers, frames, labelled, case_mix, notes)


def _dataset(
    readers: Sequence[Reader],
    frames: Sequence[pd.DataFrame | None],
    labelled: Labelled,
    case_mix: tuple[str, ...],
    notes: Notes,
) -> Dataset:
    samples, settings = _samples(readers, frames, labelled), readers[0].settings
    _note_direction(samples[0], settings, notes)
    if settings.paired:
        _check_pairs(samples)
    columns = () if frames[0] is None else tuple(frames[0].columns)

    def read(sources: list[Source]) -> Dataset:
        return Dataset(
            blanks.samples_of([replace(s, inputs=columns) for s in sources], settings), labelled.scale
        )

    unlabelled = _blanks(readers, labelled, read, map(blanks.blanks_per_row, readers), notes)
    return Dataset(samples, labelled.scale, case_mix, tuple(dict.fromkeys(notes)), unlabelled)


def _blanks(
    readers: Sequence[Reader],
    labelled: Labelled,
    read: Callable[[list[Source]], Dataset],
    per_row: Iterable[Floats],
    notes: Notes,
) -> Blanks | None:
    if not any(map(blanks.worth_checking, readers)):
        return None
    try:
        return Blanks(read(blanks.with_blank_rows(readers, labelled.y)), list(per_row))
    except InputError:  # its message may name a patient
        notes.append("The rows with no label can't be read, so they are taken for a random rest, unchecked.")
        return None


def _without_findings(
    frames: Sequence[pd.DataFrame | None], findings: Sequence[str], notes: Notes
) -> list[pd.DataFrame | None]:
    why = "in a manifest, it may be another finding by the same graders"
    notes.append(f"Set aside {listing(findings)}: {why}. To use one, name it with --case-mix or --features.")
    notes.extend(Guess(f"It is no input: {why}.", name, "--features") for name in findings)
    kept = (None if frame is None else frame.drop(columns=findings) for frame in frames)
    return [frame if frame is not None and frame.shape[1] else None for frame in kept]


def _from_images(sources: list[Source], settings: Settings, notes: Notes) -> ImageDataset:
    check_flags(sources, settings)
    sources = [with_paths(source, settings) for source in sources]
    # Once before the slow part, so that a wrong flag stops at once.
    readers, labelled = _labelled(sources, settings, notes)
    check_named(sources, settings)
    for source in sources:
        for flag, name in (("--group", settings.group), ("--id", settings.id)):
            if name and not source.is_folder:
                source.column(name, flag)
    _check_scores(readers, labelled.scale)
    require_extra("images", *_IMAGE_MODULES)
    kept = [
        r.source.take(np.flatnonzero(r.kept)).having(blanks=list(blanks.blanks_per_row(r))) for r in readers
    ]
    found = survey(kept, labelled.uncut, settings, notes)

    def read(sources: list[Source]) -> Dataset:
        labels = [source.given["y"].fillna(-np.inf).to_numpy() for source in sources]
        own = survey(sources, labels, settings, [], found.standard)
        return ImageDataset(blanks.samples_of(own.sources, settings), labelled.scale, found=own)

    per_row = (source.given["blanks"].to_numpy(float) for source in found.sources)
    unlabelled = _blanks(readers, labelled, read, per_row, notes)
    readers, labelled = _labelled(found.sources, settings, notes)
    frames, case_mix = input_frames(readers, labelled.uncut, settings, notes)
    settings.progress("Looking for duplicate images")
    samples = with_images(_samples(readers, frames, labelled), found, settings, notes)
    _note_direction(samples[0], settings, notes)
    if settings.paired:
        _check_pairs(samples)
    return ImageDataset(
        samples, labelled.scale, case_mix, tuple(dict.fromkeys(notes)), unlabelled, found=found
    )


def _labelled(sources: list[Source], settings: Settings, notes: Notes) -> tuple[list[Reader], Labelled]:
    readers = [
        Reader(source, settings, first=index == 0, notes=notes) for index, source in enumerate(sources)
    ]
    raw = [RawLabels(own.name, own.labels, own.label_column, own.has_boxes) for own in readers]
    used = {word for reader in readers for word in reader.labels.vocabulary}
    return readers, interpret(raw, with_common_order([r.order for r in readers], used, settings), notes)


def _samples(
    readers: Sequence[Reader], frames: Sequence[pd.DataFrame | None], labelled: Labelled
) -> tuple[Sample, ...]:
    first, by = readers[0], [cells for reader in readers if (cells := reader.subgroups())]
    divided: Sequence[Any] = (
        subgroups(by, str(first.settings.by), first.notes) if by else [None] * len(readers)
    )
    samples = tuple(
        Sample(r.name, X, y, r.groups(), r.scores, r.ids(), weights=r.weights, texts=r.texts, subgroups=own)
        for r, X, y, own in zip(readers, frames, labelled.y, divided, strict=True)
    )
    _check_scores(readers, labelled.scale)
    return samples


def _check_scores(readers: Sequence[Reader], scale: Scale) -> None:
    lacking = [reader.name for reader in readers if reader.scores is None]
    if 0 < len(lacking) < len(readers):
        raise InputError(f"{listing(lacking)} has no scores. Give them for every domain, or for none.")
    if not lacking and not scale.ordered:
        raise InputError(
            "One score can't rank unordered classes. Give your model's output for each class as the inputs "
            "(--features), or pick one class with --positive."
        )


def _note_direction(reference: Sample, settings: Settings, notes: Notes) -> None:
    scores, y = reference.scores, reference.y
    if scores is not None and (pd.Series(scores).rank() - (len(y) + 1) / 2) @ (y - y.mean()) < 0:
        assumed = f"The score falls as the labels of {reference.name} rise, so it is turned round."
        notes.append(
            f"{assumed} Check that it is for the positive class, and that the labels are coded as you think."
        )
        notes.append(Guess(assumed, settings.score, "--score"))


def _check_pairs(samples: Sequence[Sample]) -> None:
    if any(sample.ids is None for sample in samples):
        raise InputError(
            "--paired matches cases by their id. Name that column with --id (in Python, or pass ids=)."
        )
    ids = pd.Series([name for sample in samples for name in sample.ids], dtype=object)  # type: ignore[union-attr]
    matched = ids.duplicated(keep=False).to_numpy()
    start = 0
    for sample in samples:
        own = matched[start : start + len(sample.y)]
        start += len(own)
        if not own.any():
            raise InputError(
                f"No id of {sample.name} is in another domain, so no case can be paired. Check --id, or "
                "leave out --paired."
            )
