"""From whatever a user passes to a checked `Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from annoshift.domain import Dataset, Floats, Sample, Scale
from annoshift.errors import InputError, require_extra
from annoshift.read.image_rows import with_images
from annoshift.read.inputs import unify
from annoshift.read.labels import Labelled, RawLabels, interpret
from annoshift.read.manifests import absent_images, check_flags, measurements, path_column, with_paths
from annoshift.read.options import Options
from annoshift.read.roles import Reader
from annoshift.read.screen import names_identifier, names_patient, screen
from annoshift.read.sources import Source, gather
from annoshift.read.survey import Survey, survey
from annoshift.read.words import listing, natural, quote, typed

_IMAGE_MODULES = ("PIL", "platformdirs", "safetensors", "torch")


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageDataset(Dataset):
    """Domains of images, not yet embedded: each `X` holds only the columns that were asked for."""

    found: Survey


def load(
    a: Any,
    b: Any = None,
    *,
    progress: Callable[[str], None] | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> Dataset:
    """Read, check and match two or more domains. The keywords are the fields of `Options`.

    `a` and `b` are DataFrames, paths or `Domain`s. Or `a` is one table with `domain=`, or a list or mapping
    of tables. Input columns come in the order of their names, so their order in a file changes nothing.
    """
    dataset = _load(a, b, Options.of(keywords), progress or (lambda step: None), scheduler)
    pa.default_memory_pool().release_unused()  # what the files' own tables took, which is more than the data
    return dataset


def _load(
    a: Any, b: Any, options: Options, progress: Callable[[str], None], scheduler: str | None
) -> Dataset:
    notes: list[str] = []
    sources = gather(a, b, options, notes)
    if not options.asks_for_images and not any(source.is_folder for source in sources):
        found = _from_tables(sources, options, list(notes))
        if isinstance(found, Dataset):
            return found
        notes.extend(found)
    return _from_images(sources, options, notes, progress, scheduler)


def _from_tables(sources: list[Source], options: Options, notes: list[str]) -> Dataset | list[str]:
    """For manifests with nothing of their own to judge severity from, only what to say about that."""
    readers, labelled = _labelled(sources, options, notes)
    before = len(notes)
    frames, case_mix = _inputs(readers, labelled.uncut, options, notes)
    columns = [] if frames[0] is None else list(frames[0].columns)
    basis = listing(measurements(sources[0], columns, case_mix), 3)
    if any(reader.scores is not None for reader in readers):
        basis = "the scores"
    elif options.paired and (options.id or "id" in sources[0].given):
        basis = "the pairs"
    if not options.features and all(path_column(source, options) for source in sources):
        if not basis and (not columns or all(map(find_spec, _IMAGE_MODULES))):
            way_back = f"This is judged from the images. To use {listing(columns, 3)} alone, add --ignore "
            return [f"{way_back}{typed(str(path_column(sources[0], options)))}."] if columns else []
        notes.append(
            f"The listed images weren't opened: this is judged from {basis or listing(columns, 3)}. To use "
            "them, add --encoder resnet18, which needs the images extra."
        )
    elif (
        not basis
        and not options.features
        and (absent := next(filter(None, map(absent_images, sources)), None))
    ):
        if not columns:
            raise InputError(absent)
        notes.append(f"{absent} As it is, this is judged from {listing(columns, 3)} alone.")
    elif not (columns or basis or options.paired):
        raise _no_inputs(sources, notes[before:])
    samples = _samples(readers, frames, labelled)
    if options.paired:
        _check_pairs(samples)
    if samples[0].groups is None:
        _note_patients(readers, options, notes)
    return Dataset(samples, labelled.scale, case_mix, tuple(dict.fromkeys(notes)))


def _from_images(
    sources: list[Source],
    options: Options,
    notes: list[str],
    progress: Callable[[str], None],
    scheduler: str | None,
) -> ImageDataset:
    check_flags(sources, options)
    sources = [with_paths(source, options) for source in sources]
    # Once before the slow part, so that a wrong flag stops at once and unlabelled images aren't opened.
    readers, labelled = _labelled(sources, options, notes)
    _check_named(sources, options)
    _samples(readers, [None] * len(readers), labelled)
    require_extra("images", *_IMAGE_MODULES)
    kept = [reader.source.take(np.flatnonzero(reader.kept)) for reader in readers]
    found = survey(kept, options, notes, progress, scheduler)
    readers, labelled = _labelled(found.sources, options, notes)
    frames, case_mix = _inputs(readers, labelled.uncut, options, notes)
    progress("Looking for duplicate images")
    samples = with_images(_samples(readers, frames, labelled), found, options.paired, notes)
    if options.paired:
        _check_pairs(samples)
    return ImageDataset(samples, labelled.scale, case_mix, tuple(dict.fromkeys(notes)), found=found)


def _labelled(sources: list[Source], options: Options, notes: list[str]) -> tuple[list[Reader], Labelled]:
    readers = [Reader(source, options, first=index == 0, notes=notes) for index, source in enumerate(sources)]
    if not options.order and not options.positive and len({reader.order for reader in readers}) == 1:
        options = replace(options, order=readers[0].order)
    return readers, interpret([RawLabels(reader.name, reader.labels) for reader in readers], options, notes)


def _samples(
    readers: Sequence[Reader], frames: Sequence[pd.DataFrame | None], labelled: Labelled
) -> tuple[Sample, ...]:
    samples = tuple(
        Sample(reader.name, X, y, reader.groups(), reader.scores, reader.ids())
        for reader, X, y in zip(readers, frames, labelled.y, strict=True)
    )
    _check_scores(samples, labelled.scale)
    return samples


def _inputs(
    readers: Sequence[Reader], labels: Sequence[Floats], options: Options, notes: list[str]
) -> tuple[Sequence[pd.DataFrame | None], tuple[str, ...]]:
    """Each domain's input columns, and the names of those that describe the case mix."""
    sources = [reader.source for reader in readers]
    _check_named(sources, options)
    keys = _shared_keys(sources, options, notes)
    first = sources[0]
    names = [first.names[first.keys[key]] for key in keys]
    kept: list[int] = []
    if keys:
        inputs = unify(names, [r.block([r.source.keys[key] for key in keys]) for r in readers], notes)
        chosen = {first.names[at] for at in _positions(first, (*options.features, *options.case_mix))}
        kept = screen(inputs, labels, chosen, notes)
    if not kept:
        return [None] * len(readers), ()
    declared = {first.names[at] for at in _positions(first, options.case_mix)}
    return inputs.frames(kept), tuple(names[index] for index in kept if names[index] in declared)


def _no_inputs(sources: Sequence[Source], set_aside: Sequence[str]) -> InputError:
    headers = {source.table.has_header for source in sources}
    origins = listing(dict.fromkeys(source.table.origin for source in sources), quoted=False)
    return InputError(
        f"{origins}: no input column is left to judge severity from. "
        + "".join(f"{note} " for note in set_aside[:5])
        + ("Name the columns of the file without a header with --columns. " if len(headers) > 1 else "")
        + "Give measurements under the same names in every domain, or a model's output with --score, or use "
        "--paired if the same cases were graded twice."
    )


def _positions(source: Source, names: Sequence[str | None]) -> set[int]:
    found = (source.find(name) for name in names if name is not None)
    return {position for position in found if position is not None}


def _roles(options: Options) -> tuple[str | None, ...]:
    others = options.domain, options.group, options.id, options.score, options.standard
    return options.label, options.label_b, *others


def _check_named(sources: Sequence[Source], options: Options) -> None:
    """Every column that a flag names exists, so that a typing error can't pass unseen."""
    for flag, names in (("--features", options.features), ("--case-mix", options.case_mix)):
        for source in sources:
            for name in names:
                if source.find(name) is None:
                    raise source.lacks(name, flag)
                if source.find(name) in _positions(source, (options.label, options.label_b, *options.ignore)):
                    raise InputError(
                        f"{flag} names {quote(name)}, which is the label or is ignored. Leave it out."
                    )
    in_missing = [entry.rpartition("=")[0] for entry in options.missing]
    for flag, anywhere in (("--ignore", options.ignore), ("--missing", in_missing)):
        for name in filter(None, anywhere):
            if all(source.find(name) is None and name not in source.given for source in sources):
                raise sources[0].lacks(name, flag)


def _shared_keys(sources: Sequence[Source], options: Options, notes: list[str]) -> list[str]:
    """The keys of the input columns that every domain has."""
    offered = []
    for source in sources:
        default = options.features or source.inputs
        positions = set(source.keys.values()) if default is None else _positions(source, default)
        positions -= _positions(source, (*_roles(options), *options.ignore))
        positions |= _positions(source, options.case_mix)
        offered.append({key: source.names[at] for key, at in source.keys.items() if at in positions})
    shared = set(offered[0]).intersection(*offered[1:])
    for source, own in zip(sources, offered, strict=True):
        if extra := [name for key, name in own.items() if key not in shared]:
            if source.inputs is not None and not options.features:
                widths = listing(
                    (f"{len(o)} in {s.name}" for s, o in zip(sources, offered, strict=True)), quoted=False
                )
                raise InputError(
                    f"The arrays differ in their number of columns: {widths}. Use one encoder for all."
                )
            notes.append(f"Set aside {listing(extra)} of {source.name}: not in every domain.")
    return sorted(shared, key=lambda key: (natural(key), key))


def _check_scores(samples: Sequence[Sample], scale: Scale) -> None:
    lacking = [sample.name for sample in samples if sample.scores is None]
    if 0 < len(lacking) < len(samples):
        raise InputError(f"{listing(lacking)} has no scores. Give them for every domain, or for none.")
    if not lacking and scale.kind == "classes":
        raise InputError(
            "One score can't rank unordered classes. Give your model's output for each class as the inputs "
            "(--features), or pick one class with --positive."
        )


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


def _note_patients(readers: Sequence[Reader], options: Options, notes: list[str]) -> None:
    """Warn of a column that seems to name patients, whose rows would be taken as independent."""
    for reader in readers:
        source = reader.source
        taken = _positions(
            source, (options.label, options.label_b, options.domain, options.score, options.id)
        )
        for position, name in enumerate(source.names):
            if position in taken or name[-1:].isdigit() or not names_identifier(name):
                continue
            sizes = pd.Series(reader.keys(source.table.frame.iloc[:, position]), dtype=object).value_counts()
            repeats = len(sizes) > 30 and sizes.sum() > 1.05 * len(sizes)
            if repeats or (names_patient(name) and len(sizes) > 2):
                notes.append(
                    f"Column {quote(name)} looks like a patient id. If a patient can have several rows, pass "
                    f"--group {typed(name)}; otherwise the intervals are too narrow."
                )
                return
