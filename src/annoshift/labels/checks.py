"""Faults that no single outline shows, and that could pass for a difference between readers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from annoshift.core.arrays import Bools
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.labels.outlines import Agreement, unit_of
from annoshift.read.annotations.outline import Class, Outline, is_wanted
from annoshift.read.infer.lists import label_key
from annoshift.read.infer.positive import Tally, check_negatives
from annoshift.util.errors import InputError
from annoshift.util.private import private
from annoshift.util.words import count, listing, natural

_FRAMED = 0.9  # of an image's outermost pixels, from which the outline seems to be the background
_POOR_DICE = 0.5  # a mean below which a reader's masks are tried the other way up
_GAIN = 0.25  # in mean Dice, from which they fit better so
_TRIED = range(5, 11)  # the fewest and the most cases on which that is tried
_TURNS: dict[str, Callable[[Bools], Bools]] = {
    "flipped left to right": lambda mask: mask[..., ::-1],
    "flipped upside down": lambda mask: mask[..., ::-1, :],
    "turned by 180°": lambda mask: mask[..., ::-1, ::-1],
    "transposed": lambda mask: mask.swapaxes(-1, -2),
    "turned by 90°": lambda mask: np.rot90(mask, 1, (-2, -1)),
    "turned by 270°": lambda mask: np.rot90(mask, 3, (-2, -1)),
    "transposed and turned by 180°": lambda mask: mask.swapaxes(-1, -2)[..., ::-1, ::-1],
    "with their slices in reverse": lambda mask: mask[::-1],
}


class Seen(NamedTuple):
    """What the checks keep of an outline."""

    origin: str
    reader: str
    unit: str
    axes: int
    unit_spacing: bool  # its sizes are the same in mm as in pixels
    is_empty: bool
    is_boxes: bool
    framed: bool | None  # whether its whole edge is outlined; None if it is all one value
    classes: frozenset[Class]
    remarks: frozenset[str]


def seen_in(outline: Outline, reader: str) -> Seen:
    framed = None if outline.is_empty else False
    if outline.boxes is None and outline.pixels.shape == outline.grid.shape:
        pixels = outline.pixels
        sides = pixels[..., 0], pixels[..., -1], pixels[..., 0, :], pixels[..., -1, :]
        framed = None if pixels.all() else bool(np.mean([side.mean() for side in sides]) > _FRAMED)
    ones = set(outline.grid.spacing or (1,)) == {1} and not outline.grid.relative
    about = unit_of(outline), outline.axes, ones, outline.is_empty, outline.boxes is not None, framed
    return Seen(outline.origin, reader, *about, outline.classes, outline.remarks)


def check_run(seen: Sequence[Seen], tables: Sequence[str], settings: Settings, notes: Notes) -> str:
    """Stop on such a fault, note what was assumed, and give the unit of all sizes."""
    if settings.positive:
        _check_positive(seen, tables, settings)
        _check_spellings(seen, settings, notes)
        _check_codings(seen, settings.positive)
    else:
        _check_background(seen, settings, notes)
        _note_classes(seen, notes)
    for remark, total in sorted(Counter(remark for one in seen for remark in one.remarks).items()):
        notes.append(f"In {count(total, 'outline')}, {remark}.")
    return _common_unit([one for one in seen if not one.is_empty] or seen)


def _named(classes: Collection[Class]) -> str:
    return listing(sorted({" = ".join(dict.fromkeys(names[:2])) for names in classes}, key=natural), 12)


def _common_unit(seen: Sequence[Seen]) -> str:
    if len(kinds := {one.is_boxes: one.origin for one in reversed(seen) if not one.is_empty}) > 1:
        raise InputError(
            f"{kinds[True]} has boxes, but {kinds[False]} has polygons or a mask, which are smaller. Compare "
            "both as boxes, with --boxes bbox."
        )
    examples = {one.unit: one for one in reversed(seen)}
    if len(examples) == 1:
        return seen[0].unit
    if len({one.axes for one in seen}) == 1 and all(one.unit_spacing for one in seen):
        return "pixels" if seen[0].axes == 2 else "voxels"
    one, other = list(examples.values())[:2]
    raise InputError(
        f"{one.origin} gives sizes in {one.unit}, but {other.origin} in {other.unit}, so they can't be "
        "compared. Give all as images or all as volumes, with a spacing: in their files, in those of their "
        "images, or in a column pixel_mm."
    )


def _check_positive(seen: Sequence[Seen], tables: Sequence[str], settings: Settings) -> None:
    """Each class that it names was drawn, and no reader seems to have another name for it."""
    every = {names for one in seen for names in one.classes}
    for word in settings.positive:
        if not any(is_wanted(names, [word]) for names in every):
            found = f"Their classes are {_named(every)}." if every else "They have no classes: leave it out."
            where = listing(dict.fromkeys(tables), 3, quoted=False)
            raise InputError(f"No outline in {where} has the class {listing([word])} (--positive). {found}")
    by_reader: dict[str, set[Class]] = defaultdict(set)
    for one in seen:
        by_reader[one.reader] |= one.classes
    having = [own for own in by_reader.values() if any(is_wanted(names, settings.positive) for names in own)]
    known = {*settings.negative, *(names[0] for own in having for names in own)}
    for one in seen:
        if by_reader[one.reader] not in having and (
            own := [c for c in one.classes if not is_wanted(c, known)]
        ):
            raise InputError(
                f"{one.reader} never draws {listing(settings.positive)} (--positive), but has {_named(own)} "
                f"in {one.origin}, which the others don't. If that is the same class, add it to --positive. "
                "If not, name it with --negative."
            )


def _check_spellings(seen: Sequence[Seen], settings: Settings, notes: Notes) -> None:
    """A reader who writes `Masses` for some masses would seem to miss them."""
    words = {names[0]: label_key(names[0]) for one in seen for names in one.classes if len(names) == 1}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for one in seen:
        counts[one.reader].update([words[names[0]] for names in one.classes if len(names) == 1])
    shown = {key: word for word, key in words.items()}
    wanted, negative = (set(map(label_key, own)) for own in (settings.positive, settings.negative))
    wanted = {word for word in wanted if word[:1].isalpha()}  # one colour's code resembles another's
    check_negatives(Tally(counts, Counter(one.reader for one in seen), shown, True), wanted, negative, notes)


def _check_codings(seen: Sequence[Seen], positive: Collection[str]) -> None:
    """A class has one number in every file."""
    examples = {one.classes: one.origin for one in reversed(seen)}
    ones, whites = (examples.get(frozenset([(value,)])) for value in ("1", "255"))
    together = any({("1",), ("255",)} <= classes for classes in examples)
    if ones and whites and not together and is_wanted(("1",), positive) != is_wanted(("255",), positive):
        raise InputError(
            f"{ones} has 0 and 1, but {whites} has 0 and 255, so --positive would find one of them empty. "
            "Leave it out, or give --positive 1,255."
        )
    picked: dict[str, tuple[bool, str]] = {}
    for classes, origin in examples.items():
        for names in (names for names in classes if len(names) > 1):
            wanted, first = picked.setdefault(names[1], (is_wanted(names, positive), origin))
            if wanted != is_wanted(names, positive) and first != origin:
                raise InputError(
                    f"{listing([names[1]])} has another number in {origin} than in {first}. Give --positive "
                    "the class's name or colour, in place of its number."
                )


def _check_background(seen: Sequence[Seen], settings: Settings, notes: Notes) -> None:
    """Black on white would make the background the lesion."""
    framed = [one for one in seen if one.framed]
    drawn = Counter(one.reader for one in seen if one.framed is not None)
    for reader, total in Counter(one.reader for one in framed).items():
        if 2 * total > drawn[reader]:
            first = next(one for one in framed if one.reader == reader)
            raise InputError(
                f"{first.origin} is outlined all along its edge, as most of {reader}'s masks are, so its "
                "background doesn't seem to be 0. Name the outlined values with --positive, such as 0 for "
                "black on white. If only some raters' masks are so, invert those."
            )
    if framed:
        text = f"In {count(len(framed), 'mask')}, the whole edge is outlined. Check that the background is 0"
        named = listing((one.origin for one in framed), 3, quoted=False)
        notes.append(private(f"{text}.", f"{text}: {named}.", shown=settings.show_patients))


def _note_classes(seen: Sequence[Seen], notes: Notes) -> None:
    every = {names for one in seen for names in one.classes}
    if len(every - {("1",), ("255",)}) > 1 or any(len(one.classes) > 1 for one in seen):
        assumed = f"The outlines have {len(every):,} classes, which are taken together."
        notes += [f"{assumed} To compare one, give --positive.", Guess(assumed, flag="--positive")]


def check_orientation(
    agreements: Mapping[tuple[int, int], Agreement],
    outlines: Sequence[Callable[[], Outline]],
    readers: Sequence[str],
) -> None:
    """Stop where two readers hardly overlap, but would if one's masks were flipped. A PNG can't say so."""
    both_drew = defaultdict(list)
    for (one, other), own in agreements.items():
        if not np.isnan(own.distance):
            both_drew[readers[one], readers[other]].append((one, other))
    for (reader, colleague), pairs in both_drew.items():
        if len(pairs) < _TRIED[0] or np.mean([agreements[pair].dice for pair in pairs]) >= _POOR_DICE:
            continue
        tried = pairs[: _TRIED[-1]]
        fits = np.mean([_fits(outlines[one](), outlines[other]()) for one, other in tried], axis=0)
        if fits.max() > max(_POOR_DICE, np.mean([agreements[pair].dice for pair in tried]) + _GAIN):
            raise InputError(
                f"{colleague}'s masks, such as {outlines[tried[0][1]]().origin}, only fit {reader}'s when "
                f"{list(_TURNS)[fits.argmax()]}. Save both in their images' orientation."
            )


def _fits(one: Outline, other: Outline) -> list[float]:
    """Dice, with the other's mask turned in each way."""
    if one.boxes is not None or not (one.grid.shape and other.grid.shape):
        return [0.0] * len(_TURNS)
    own, theirs, total = one.whole(), other.whole(), one.pixels.sum() + other.pixels.sum()
    turned = (turn(theirs) for turn in _TURNS.values())
    return [2 * mask[own].sum() / total if mask.shape == own.shape else 0.0 for mask in turned]
