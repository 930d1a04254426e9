"""Every domain's labels onto one scale."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.domain import Guess, Notes
from annoshift.core.scale import BINARY, Binary, Classes, Continuous, Grades, Scale
from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.infer.label_sets import check_classes, check_cut, check_offset, check_sets, note_sets
from annoshift.read.infer.lists import items_of, label_key
from annoshift.read.infer.missing_codes import check_codes
from annoshift.read.infer.positive import Tally, check_negatives, check_positives
from annoshift.read.infer.screening import spoken
from annoshift.read.tables.cells import YES_NO, Cells, check_units, looks_like_number, says_yes_or_no
from annoshift.read.uncertain import BLANK, check_uncertain
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, natural, number_text, quote, short_numbers

MOST_GRADES = 20  # more distinct numbers than this are a continuous label

_BINARY_WORDS = {
    **YES_NO,
    **dict.fromkeys(("positive", "pos", "present", "+"), 1.0),
    **dict.fromkeys(("negative", "neg", "absent", "-"), 0.0),
}
_LADDERS = (
    ("normal", "abnormal"),
    ("benign", "malignant"),
    ("control", "case"),
    ("healthy", "diseased"),
    ("healthy", "sick"),
    ("none", "doubtful", "minimal", "mild", "moderate", "severe"),
    ("normal", "doubtful", "minimal", "mild", "moderate", "severe"),
    ("healthy", "doubtful", "minimal", "mild", "moderate", "severe"),
    ("absent", "mild", "moderate", "severe"),
    ("none", "low", "medium", "high"),
    ("none", "low", "moderate", "high"),
    ("none", "low", "intermediate", "high"),
    ("0", "i", "ii", "iii", "iv", "v"),
)
_ORDERED = re.compile(r"^(kl|klg|[gtnf])_?$|grad|stage|level|score|rads|severity|rating")
_CLASS_IDS = re.compile(r"\b(class|category|label|type|species|diagnosis) ?(id|idx|index|code)$")
_NUMBERED = re.compile(
    r"(?P<before>[^\W\d]*)[\s:_\-]*(?P<number>\d{1,2}(\.\d+)?)(?P<after>(?!\d)\W*(\D*|(?P=number)))"
)


@dataclass(frozen=True, eq=False)
class RawLabels:
    """One domain's labels, none missing."""

    name: str
    cells: Cells
    column: str
    boxes: bool = False  # each is one of its case's findings, from a table with a row for each

    def spellings(self) -> set[str]:
        """Each distinct label, folded."""
        numbers = np.unique(self.cells.numbers[~self.cells.worded])
        return {*map(number_text, numbers), *map(fold, self.cells.vocabulary)}

    def counts(self) -> Counter[str]:
        """The rows with each label, as it is written."""
        numbers, rows = np.unique(self.cells.numbers[~self.cells.worded], return_counts=True)
        words = () if self.cells.words is None else self.cells.words.value_counts().items()
        return Counter(
            {str(k): int(n) for k, n in (*zip(map(number_text, numbers), rows, strict=True), *words)}
        )

    def mapped(self, meanings: Mapping[str, float]) -> Floats:
        """Numbers as well as words, replaced by what `meanings` gives them."""
        plain = ~self.cells.worded
        numbers, which = np.unique(self.cells.numbers[plain], return_inverse=True)
        y = self.cells.translated(dict(meanings)).copy()
        y[plain] = np.array([meanings[number_text(number)] for number in numbers])[which]
        return y


@dataclass(frozen=True, eq=False)
class Labelled:
    """Labels on one scale. `uncut` is what they were before any were merged."""

    scale: Scale
    y: list[Floats]
    uncut: list[Floats]


def interpret(raw: Sequence[RawLabels], settings: Settings, notes: Notes) -> Labelled:
    check_uncertain({labels.name: labels.cells for labels in raw}, settings)
    if settings.positive:
        return _by_positive(raw, settings, notes)
    raw = _spelled_alike(raw, settings.order)
    if settings.label_kind == "classes":
        return _as_classes(raw, settings, notes)
    numbers, words = _as_numbers(raw, settings)
    if not (words or settings.label_kind) and (numbered := listing(_merely_numbered(raw), 3)):
        column = raw[0].column
        if not (settings.cut or settings.cut_b or settings.score or _ORDERED.search(spoken(column))):
            assumed = f"The labels {numbered} are classes: their numbers may only tell them apart."
            notes += [
                Guess(assumed, column, "--label-kind"),
                f"{assumed} If they have an order, give --label-kind grades.",
            ]
            return _as_classes(raw, settings, notes)
        notes.append(
            f"The labels {numbered} are put in the order of their numbers. If they have no order, use "
            "--label-kind classes."
        )
    by_name = {labels.name: y for labels, y in zip(raw, numbers, strict=True)}
    column, cut = raw[0].column, settings.cut is not None or settings.cut_b is not None
    if settings.cut_b is None and all(len(np.unique(y)) > 1 for y in numbers):
        check_units("The label", {labels.name: labels.cells.unit for labels in raw})
    if not words:
        check_codes(by_name, column, notes, cut=cut, declared=bool(settings.label_kind))
    if cut:
        y = _cut(by_name, words, settings)
        if not (words or settings.label_kind) and settings.cut_b is None:
            _check_numbering(by_name, y)
        note_sets(by_name, words, notes, after_cut=True)
        return Labelled(BINARY, y, numbers)
    levels = np.unique(np.concatenate(numbers))
    kind = settings.label_kind or _evident_kind(levels, sum(map(len, numbers)))
    names = (
        tuple(words.get(*both) for both in zip(levels, short_numbers(levels), strict=True))
        if kind != "continuous"
        else ()
    )
    if not settings.label_kind and not settings.order:
        _note_kind(column, names, len(levels), notes)
    if kind == "continuous":
        return Labelled(Continuous(), numbers, numbers)
    _check_classes(len(levels))
    if not settings.label_kind and not settings.order:
        check_sets(by_name, words, [labels.name for labels in raw if _says_yes_or_no(labels)])
        if not words:
            check_offset(by_name, binary=False)
    note_sets(by_name, words, notes)
    if len(levels) <= 2:
        return _as_binary(numbers, levels, names)
    if kind == "binary":
        raise InputError(
            f"The labels are {listing(names)}, not two. Say which are positive with --cut or --positive."
        )
    return Labelled(Grades(names, tuple(levels.tolist())), numbers, numbers)


def _check_numbering(numbers: Mapping[str, Floats], positive: Sequence[Floats]) -> None:
    """For numbers that one rule makes binary in every domain."""
    check_cut(numbers, positive)
    check_offset(numbers, binary=True)


def _spelled_alike(raw: Sequence[RawLabels], declared: Sequence[str]) -> Sequence[RawLabels]:
    """With one spelling for `squamous_cell` and `squamous cell`: the declared one, or else the commonest."""
    rows = sum((labels.counts() for labels in raw if labels.cells.vocabulary), Counter[str]())
    usual = {
        label_key(word): word for word in (*sorted(rows, key=lambda word: (rows[word], word)), *declared)
    }
    same = {fold(word) for word in (*usual.values(), *declared)}
    respelled = {word: word if fold(word) in same else usual[label_key(word)] for word in rows}

    def changed(own: RawLabels) -> RawLabels:
        words: Any = pd.Categorical(pd.Series(own.cells.words).map(respelled))
        return replace(own, cells=replace(own.cells, words=words))

    return [changed(own) if any(respelled[w] != w for w in own.cells.vocabulary) else own for own in raw]


def _note_kind(column: str, names: Sequence[str], levels: int, notes: Notes) -> None:
    """Record how the labels were read. `names` is empty for a continuous label."""
    if levels > 2 and _CLASS_IDS.search(spoken(column)):
        raise InputError(
            f"The label {quote(column)} seems to hold ids, which have no order. If so, give --label-kind "
            f"classes; if they do have one, --label-kind {'grades' if names else 'continuous'}."
        )
    if levels == 2:
        notes.append(
            Guess(f"{quote(names[1])} is positive, and {quote(names[0])} negative.", column, "--positive")
        )
    elif levels > 2:
        kind = f"grades, from {quote(names[0])} up to {quote(names[-1])}" if names else "continuous"
        notes.append(Guess(f"The labels are {kind}.", column, "--label-kind"))


def _evident_kind(levels: Floats, rows: int) -> str:
    repeated = rows >= 5 * len(levels) or bool((levels % 1 == 0).all() and np.ptp(levels) <= MOST_GRADES)
    return "grades" if len(levels) <= 2 or (len(levels) <= MOST_GRADES and repeated) else "continuous"


def _check_classes(distinct: int) -> None:
    if distinct > limits.MAX_CLASSES:
        raise InputError(
            f"The label has {distinct:,} different values, and the limit for classes or grades is "
            f"{limits.MAX_CLASSES}. Check --label, or merge rare classes."
        )


def _as_binary(numbers: list[Floats], levels: Floats, names: tuple[str, ...]) -> Labelled:
    if len(levels) == 2:
        y = [(values == levels[1]).astype(float) for values in numbers]
        return Labelled(Binary(names, BINARY.values), y, numbers)
    if names[0] not in BINARY.levels:
        raise _one_label(names[0])
    return Labelled(BINARY, numbers, numbers)


def _one_label(name: str) -> InputError:
    return InputError(
        f"Every row has the label {quote(name)}, so there is nothing to compare. Check --label."
    )


def _display(raw: Sequence[RawLabels]) -> dict[str, str]:
    """Each folded label, in natural order, with the spelling that reports show: the commonest."""
    if (spellings := max(len(labels.cells.vocabulary) for labels in raw)) > 3 * limits.MAX_CLASSES:
        _check_classes(spellings)  # free text: too many to be worth folding
    counts: dict[str, int] = {}
    for labels in raw:
        if labels.cells.words is not None:
            for word, rows in labels.cells.words.value_counts().items():
                counts[str(word)] = counts.get(str(word), 0) + int(rows)
    shown = {fold(word): word for word in sorted(counts, key=lambda word: (counts[word], word))}
    keys = set().union(*(labels.spellings() for labels in raw))
    return {key: shown.get(key, key) for key in sorted(keys, key=natural)}


def _canonical(key: str) -> str:
    return number_text(_BINARY_WORDS[key]) if key in _BINARY_WORDS else key


def _by_positive(raw: Sequence[RawLabels], settings: Settings, notes: Notes) -> Labelled:
    counts = {labels.name: labels.counts() for labels in raw}
    everywhere = sum(counts.values(), Counter[str]())
    items = items_of(
        sorted(everywhere, key=lambda label: (everywhere[label], label)), settings.declared_labels
    )
    lists = any(own != [label] for label, own in items.items())
    if lists:
        notes.append(
            Guess("A list of findings is positive if any of its items is.", raw[0].column, "--negative")
        )
    else:
        _check_classes(len(set(map(fold, items))))
    # "Yes", "TRUE" and 1 are one answer, unless the letters stand among other classes, as N and T may.
    answers = all(_says_yes_or_no(labels) or not labels.cells.vocabulary for labels in raw)
    answers = answers and all(_canonical(fold(label)) in BINARY.levels for label in items)

    def same(label: str) -> str:
        return _canonical(fold(label)) if answers else label_key(label)

    keys = {label: set(map(same, own)) for label, own in items.items()}
    shown = {same(item): item for own in items.values() for item in own}  # the commonest spelling
    if absent := [name for name in settings.positive if same(name) not in shown]:
        known = listing(reversed(shown.values())) if lists else listing(_display(raw).values())
        raise InputError(f"No row has the label {listing(absent)}. Give --positive one of {known}.")
    by_item = {name: Counter[str]() for name in counts}
    for name, own in counts.items():
        for label, rows in own.items():
            by_item[name].update(dict.fromkeys(keys[label], rows))
    totals = {name: own.total() for name, own in counts.items()}
    tally = Tally(by_item, totals, shown, lists, any(own.boxes for own in raw))
    wanted, negative = set(map(same, settings.positive)), set(map(same, (*settings.negative, BLANK)))
    check_positives(tally, wanted, negative)
    y = [
        labels.mapped({fold(label): float(bool(own & wanted)) for label, own in keys.items()})
        for labels in raw
    ]
    if any(labels.cells.vocabulary for labels in raw):  # a number that one domain lacks means what it says
        check_negatives(tally, wanted, negative, notes)
    elif len(shown) > 2 and not (settings.label_kind or settings.negative):
        _check_numbering({labels.name: labels.cells.numbers for labels in raw}, y)
    if lists:
        return Labelled(BINARY, y, y)
    display = _display(raw)
    uncut = [labels.mapped({key: float(code) for code, key in enumerate(display)}) for labels in raw]
    names = tuple(sorted(display.values(), key=lambda label: same(label) in wanted))
    both = any(len(own) == 2 for own in by_item.values())
    two_words = both and len(display) == 2 and len(wanted) == 1 and (not answers or wanted == {"0"})
    return Labelled(Binary(names, BINARY.values) if two_words else BINARY, y, uncut)


def _as_classes(raw: Sequence[RawLabels], settings: Settings, notes: Notes) -> Labelled:
    shown = _listed(raw, settings.order) if settings.order else _display(raw)
    _check_classes(len(shown))
    if len(shown) == 1:
        raise _one_label(*shown.values())
    codes = {key: float(code) for code, key in enumerate(shown)}
    words = {codes[key]: name for key, name in shown.items()}
    y = {labels.name: labels.mapped(codes) for labels in raw}
    check_sets(y, words, [], ordered=False)
    if not settings.order:
        check_classes(y, words)
    note_sets(y, words, notes)
    scale = Binary if len(shown) == 2 else Classes
    return Labelled(scale(tuple(words.values()), tuple(words)), [*y.values()], [*y.values()])


def _listed(raw: Sequence[RawLabels], order: Sequence[str]) -> dict[str, str]:
    listed = {fold(name): name for name in order}
    if len(listed) < len(order):
        raise InputError(f"--order names a label twice: {listing(order)}. List each once, lowest first.")
    for labels in raw:
        if unknown := sorted(labels.spellings() - listed.keys()):
            raise InputError(
                f"{labels.name} has the label {listing(unknown)}, which --order doesn't list. Add it, or "
                "declare it with --missing."
            )
    return listed


def _as_numbers(raw: Sequence[RawLabels], settings: Settings) -> tuple[list[Floats], dict[float, str]]:
    """Each domain's labels as ordered numbers, and the words that those numbers stand for."""
    if settings.order:
        ranked = _listed(raw, settings.order)
    else:
        evident = [_evident_numbers(labels) for labels in raw]
        if all(numbers is not None for numbers in evident) and not _has_half_steps(raw):
            return [numbers for numbers in evident if numbers is not None], {}
        ranked = _by_ladder(raw)
    ranks = {key: float(rank) for rank, key in enumerate(ranked)}
    return [labels.mapped(ranks) for labels in raw], {ranks[key]: name for key, name in ranked.items()}


def _says_yes_or_no(labels: RawLabels) -> bool:
    words = set(map(fold, labels.cells.vocabulary))
    answers = words & YES_NO.keys()
    return bool(words) and words <= _BINARY_WORDS.keys() and (not answers or says_yes_or_no(answers))


def _has_half_steps(raw: Sequence[RawLabels]) -> bool:
    """Whether a number stands with a sign or a letter after it, and otherwise too: 4- or 4a beside 4."""
    if not any(labels.cells.vocabulary for labels in raw):
        return False
    matches = filter(None, (_NUMBERED.fullmatch(key) for labels in raw for key in labels.spellings()))
    marked = {
        (float(m["number"]), re.sub(r"^(?![-+−a-z]$|[-+]{2}$|\+/-$).*", "", m["after"].strip()))
        for m in matches
    }
    return len(marked) > len(dict(marked))


def _evident_numbers(labels: RawLabels) -> Floats | None:
    """The labels as numbers, if they are numbers, yes and no, or words such as KL2 and 0Normal."""
    cells = labels.cells
    if cells.words is None:
        return cells.numbers
    if _says_yes_or_no(labels):
        numbers = cells.translated(_BINARY_WORDS)
        return numbers if np.isin(numbers, BINARY.values).all() else None
    matches = {}
    for word in map(fold, cells.vocabulary):
        if not (match := _NUMBERED.fullmatch(word)):
            return None
        matches[word] = match
    prefixes = {match["before"].rstrip("_") for match in matches.values()}
    meanings = {(float(match["number"]), match["after"].strip(" :_-")) for match in matches.values()}
    if len(prefixes) > 1 or len(meanings) > len(dict(meanings)):  # codes such as M17 and I10, or 2a and 2b
        return None
    return cells.translated({word: float(match["number"]) for word, match in matches.items()})


def _merely_numbered(raw: Sequence[RawLabels]) -> list[str]:
    """The labels, if their numbers may only tell classes apart: as in c17 or 2_covid, but not in KL2."""
    words = sorted({word for labels in raw for word in labels.cells.vocabulary}, key=natural)
    matches = {fold(word): match for word in words if (match := _NUMBERED.fullmatch(fold(word)))}
    graded = {word for ladder in _LADDERS for word in ladder} | {""}
    if len(matches) > 2 and not all(
        _ORDERED.search(match["before"])
        if match["before"]
        else match["after"].strip(" :_-()") in graded | {match["number"]}
        for match in matches.values()
    ):
        return words
    return []


def _by_ladder(raw: Sequence[RawLabels]) -> dict[str, str]:
    shown = _display(raw)
    for ladder in _LADDERS:
        if shown.keys() <= set(ladder):
            return {key: shown[key] for key in ladder if key in shown}
    words = [name for key, name in shown.items() if not looks_like_number(key) and key not in _BINARY_WORDS]
    if 0 < len(words) < len(shown) - 1 and all(labels.spellings() - set(map(fold, words)) for labels in raw):
        raise InputError(
            f"Among the labels, {listing(words)} can't be placed. Use --missing if that means no label, or "
            "list all labels with --order, lowest first."
        )
    _check_classes(len(shown))
    sets = {labels.name: [shown[key] for key in shown if key in labels.spellings()] for labels in raw}
    if not set.intersection(*map(set, sets.values())) and all(len(own) > 1 for own in sets.values()):
        described = "; ".join(f"{name} has {listing(own)}" for name, own in list(sets.items())[:4])
        raise InputError(
            f"The domains' labels can't be matched: {described}. Name every domain's positive labels with "
            "--positive, or spell the labels alike."
        )
    raise InputError(
        f"The labels {listing(shown.values())} have no evident order. List them with --order, lowest "
        "first; or name the positive ones with --positive; or, if they have none, use --label-kind classes."
    )


def _cut(numbers: Mapping[str, Floats], words: Mapping[float, str], settings: Settings) -> list[Floats]:
    y = []
    for index, (name, values) in enumerate(numbers.items()):
        flag, cut = (
            ("--cut-b", settings.cut_b) if index and settings.cut_b is not None else ("--cut", settings.cut)
        )
        if cut is None and not np.isin(values, BINARY.values).all():
            raise InputError(
                f"--cut-b makes the other labels binary, but {name}'s aren't 0 and 1. Give --cut too."
            )
        y.append(values if cut is None else (values >= _threshold(cut, flag, words)).astype(float))
    if np.ptp(np.concatenate(y)) == 0:
        pooled = np.concatenate(list(numbers.values()))
        low, high = (words.get(end, number_text(end)) for end in (pooled.min(), pooled.max()))
        raise InputError(
            f"With that --cut, every row is {'positive' if y[0][0] else 'negative'}: the labels run from "
            f"{low} to {high}. Positive means at or above the cut."
        )
    return y


def _threshold(cut: str, flag: str, words: Mapping[float, str]) -> float:
    if words:
        for value, word in words.items():
            if fold(word) == fold(cut):
                return value
        raise InputError(f"{flag} is {quote(cut)}. Give it one of the labels: {listing(words.values())}.")
    if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", fold(cut)):
        return float(fold(cut).replace(",", "."))
    if match := _NUMBERED.fullmatch(fold(cut)):
        return float(match["number"])
    raise InputError(f"{flag} is {quote(cut)}. Give it a number: positive means a label at or above it.")
