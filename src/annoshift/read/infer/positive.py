"""Labels made binary by naming the positive ones, with checks that no other label means the same."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from annoshift.core.domain import Notes
from annoshift.read.infer.lists import label_key
from annoshift.util.errors import InputError
from annoshift.util.words import listing

_NOT_BY_CHANCE = 10  # rows of a label that a domain should have had
_MATTERS = 0.03  # of a domain's rows: a rarer label is hardly enough for a gap
_ALIKE = 0.8  # difflib's ratio, from which two words may be spellings of one
_PARTS = re.compile(r"\s*[,;+/&]\s*| and ")
_NEGATED = re.compile(r"(no|non|not|without)[\s_\-]", re.IGNORECASE)
_FIX = "If that is positive, add it to --positive. If not, name it with --negative."


@dataclass(frozen=True)
class Tally:
    """Each domain's rows by label; for lists of findings, by item. Labels are keys of `shown`."""

    counts: Mapping[str, Counter[str]]
    rows: Mapping[str, int]
    shown: Mapping[str, str]
    lists: bool
    boxes: bool = False

    def named(self, labels: Collection[str]) -> str:
        return listing(self.shown[label] for label in labels)

    def expected(self, labels: Collection[str], of: str, to: str) -> float:
        """The rows with these labels that the domain `to` would have, at the rate of the domain `of`."""
        return sum(self.counts[of][label] for label in labels) / self.rows[of] * self.rows[to]


def check_positives(tally: Tally, wanted: Collection[str], negative: Collection[str]) -> None:
    """Stop where a domain has none of the positive labels, but has labels of its own."""
    having = [name for name, own in tally.counts.items() if own.keys() & wanted]
    known = {*negative, *(label for name in having for label in tally.counts[name])}
    for name, own in tally.counts.items():
        strange = [label for label, _ in own.most_common() if label not in known]
        # Among many findings, a rare one may be absent by chance.
        due = not tally.lists or max(tally.expected(wanted, of, name) for of in having) >= _NOT_BY_CHANCE / 2
        if strange and len(own) > 1 and due:
            raise InputError(
                f"None of {name}'s labels is among --positive, and only it has {tally.named(strange)}. List "
                "every domain's word for positive, separated by commas, or name those with --negative."
            )


def check_negatives(tally: Tally, wanted: Collection[str], negative: Collection[str], notes: Notes) -> None:
    """Stop on labels that are named neither positive nor negative, and may be positive."""
    users = Counter(label for own in tally.counts.values() for label in own)
    for name, own in tally.counts.items():
        rest = [label for label in sorted(own) if label not in wanted and label not in negative]
        if holding := [label for label in rest if _holds(tally.shown[label], wanted)]:
            raise InputError(
                f"{name} has the label {tally.named(holding)}, which --positive doesn't list in full. {_FIX}"
            )
        for other, theirs in tally.counts.items():
            # Two labels, or a language of its own, leave no doubt which of a domain's are negative.
            if len(own) <= 2 or not own.keys() & theirs.keys():
                continue
            alone = [label for label in rest if label not in theirs]
            alike = [label for label in alone if _resembles(tally.shown[label], wanted)]
            if tally.lists:  # sites may well look for other findings too
                alone = alike
            elif tally.boxes and _too_healthy(theirs, own, alone, wanted):
                alone = [label for label in alone if label in alike or users[label] == 1]
            if (expected := tally.expected(alone, name, other)) < _NOT_BY_CHANCE:
                continue
            share = expected / tally.rows[other]
            found = f"{share:.0%} of {name} has the label {tally.named(alone)}, which {other} never gives"
            if share > _MATTERS or alike:
                raise InputError(
                    f"{found}, and counting it as negative could pass for a labelling gap. {_FIX}"
                )
            notes.append(f"{found}. It counts as negative; if it is positive, add it to --positive.")


def _too_healthy(
    theirs: Counter[str], own: Counter[str], labels: Collection[str], wanted: Collection[str]
) -> bool:
    """Whether `theirs` has so few positives that these labels could be absent even if they meant the same.

    A reader who is dealt healthy cases never names most findings.
    """
    for_each_positive = sum(own[label] for label in labels) / max(sum(own[label] for label in wanted), 1)
    return for_each_positive * sum(theirs[label] for label in wanted) < _NOT_BY_CHANCE


def _holds(label: str, wanted: Collection[str]) -> bool:
    """Whether a part of it is a positive label, as in `fracture, old`, or the plural of one."""
    parts = set(map(label_key, _PARTS.split(label)))
    return any(parts & {word, f"{word}s", f"{word}es"} for word in wanted if len(word) > 2 or word in parts)


def _resembles(label: str, wanted: Collection[str]) -> bool:
    key = label_key(label)
    return not _NEGATED.match(label) and any(
        word in key or SequenceMatcher(None, word, key).ratio() >= _ALIKE
        for word in wanted
        if not word.isdigit()
    )
