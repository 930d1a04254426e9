"""Which columns are the inputs: those that every domain offers, and that pass the screening."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.domain import Notes
from annoshift.core.settings import Settings
from annoshift.read.infer.cases import OTHER_FINDINGS, few_valued, varying
from annoshift.read.infer.inputs import unify
from annoshift.read.infer.roles import Reader
from annoshift.read.infer.screening import note_aside, screen
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.words import listing, natural, quote


def input_frames(
    readers: Sequence[Reader], labels: Sequence[Floats], settings: Settings, notes: Notes
) -> tuple[Sequence[pd.DataFrame | None], tuple[str, ...]]:
    """Each domain's input columns, and the names of those that describe the case mix."""
    sources = [reader.source for reader in readers]
    check_named(sources, settings)
    keys = _shared_keys(sources, _not_inputs(readers, settings, notes), settings, notes)
    first = sources[0]
    names = [first.names[first.keys[key]] for key in keys]
    kept: list[int] = []
    if keys:
        inputs = unify(names, [r.block([r.source.keys[key] for key in keys]) for r in readers], notes)
        chosen = {first.names[at] for at in first.positions((*settings.features, *settings.case_mix))}
        kept = screen(inputs, labels, chosen, notes)
        if settings.paired and kept:
            judged = sorted(set(_differing(readers, inputs.frames(kept))) - chosen)
            note_aside(judged, OTHER_FINDINGS, notes)
            kept = [index for index in kept if names[index] not in judged]
    if not kept:
        return [None] * len(readers), ()
    declared = {first.names[at] for at in first.positions(settings.case_mix)}
    return inputs.frames(kept), tuple(names[index] for index in kept if names[index] in declared)


def _differing(readers: Sequence[Reader], frames: Sequence[pd.DataFrame]) -> list[str]:
    """Of paired cases: the columns with few values on which the domains disagree."""
    ids = [own for reader in readers if (own := reader.ids()) is not None]
    if len(ids) < len(readers) or not (names := few_valued(frames[0])):
        return []
    both = pd.concat([frame[names] for frame in frames], ignore_index=True)
    return varying(both, pd.factorize(np.concatenate(ids))[0], few_valued(both))


def _not_inputs(readers: Sequence[Reader], settings: Settings, notes: Notes) -> list[str]:
    """The columns that reading any domain gave another role, unless they are asked for by name."""
    every = (own for r in readers for own in (r.source.table.aside, r.source.aside, r.of_boxes))
    why = {name: holding for own in every for name, holding in own.items()}
    first, unsaid = readers[0].source, (*_roles(settings), *settings.ignore, *settings.case_mix)
    if settings.features or settings.text:
        return []
    names = [name for name in why if not first.positions([name]) & first.positions(unsaid)]
    for holding in dict.fromkeys(why.values()) if first.inputs is None else ():
        note_aside([name for name in names if why[name] == holding], holding, notes)
    return [*names, *filter(None, (reader.source.patients for reader in readers))]


class NoInputs(InputError):
    """There is nothing to judge severity from."""


def no_inputs(origins: Sequence[str], set_aside: Notes, *, headless: bool = False) -> NoInputs:
    """`headless` says that some of the files have a header, and others none."""
    return NoInputs(
        f"{listing(dict.fromkeys(origins), quoted=False)}: no input column is left to judge severity from. "
        + "".join(f"{note} " for note in [note for note in set_aside if isinstance(note, str)][:5])
        + ("Name the columns of the file without a header with --columns. " if headless else "")
        + ("If those are measurements after all, name them with --features. " if set_aside else "")
        + "Give measurements under the same names in every domain, or a model's output with --score, or use "
        "--paired if the same cases were graded twice."
    )


def _roles(settings: Settings) -> tuple[str | None, ...]:
    others = settings.domain, settings.group, settings.id, settings.score, settings.standard_column
    return settings.label, settings.label_b, settings.text, settings.weights, settings.time, *others


def check_named(sources: Sequence[Source], settings: Settings) -> None:
    """Every column that a flag names exists, so that a typing error can't pass unseen."""
    for flag, names in (("--features", settings.features), ("--case-mix", settings.case_mix)):
        for source in sources:
            for name in names:
                if not source.positions([name]):
                    raise source.lacks(name, flag)
                if source.find(name) in source.positions(
                    (settings.label, settings.label_b, *settings.ignore)
                ):
                    raise InputError(
                        f"{flag} names {quote(name)}, which is the label or is ignored. Leave it out."
                    )
    in_missing = [entry.rpartition("=")[0] for entry in settings.missing]
    for flag, anywhere in (("--ignore", settings.ignore), ("--missing", in_missing)):
        for name in filter(None, anywhere):
            if all(not source.positions([name]) and name not in source.given for source in sources):
                raise sources[0].lacks(name, flag)


def _shared_keys(
    sources: Sequence[Source], aside: Sequence[str], settings: Settings, notes: Notes
) -> list[str]:
    """The keys of the input columns that every domain has."""
    offered = []
    for source in sources:
        default = settings.features or (() if settings.text else source.inputs)
        positions = set(source.keys.values()) if default is None else source.positions(default)
        positions -= source.positions((*_roles(settings), *settings.ignore, *aside))
        positions |= source.positions(settings.case_mix)
        offered.append({key: source.names[at] for key, at in source.keys.items() if at in positions})
    shared = set(offered[0]).intersection(*offered[1:])
    for source, own in zip(sources, offered, strict=True):
        if extra := [name for key, name in own.items() if key not in shared]:
            if source.inputs is not None and not settings.features:
                widths = listing(
                    (f"{len(o)} in {s.name}" for s, o in zip(sources, offered, strict=True)), quoted=False
                )
                raise InputError(
                    f"The arrays differ in their number of columns: {widths}. Use one encoder for all."
                )
            notes.append(f"Set aside {listing(extra)} of {source.name}: not in every domain.")
    return sorted(shared, key=lambda key: (natural(key), key))
