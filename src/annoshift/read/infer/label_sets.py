"""Do the domains use the same set of labels? If not, a different coding would pass for different grading."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Notes
from annoshift.util.errors import InputError
from annoshift.util.words import listing, short_numbers

_NOT_BY_CHANCE = 10  # a domain that should have had this many rows of a label doesn't lack it by chance
_MOST_LEVELS, _MOST_GRADES = 100, 21
_COMMON = 0.03  # of a domain's rows


def _spelled(values: Floats, words: Mapping[float, str]) -> str:
    return listing(
        (words.get(value, name) for value, name in zip(values, short_numbers(values), strict=True)),
        12,
        quoted=bool(words),
    )


def _lacking(own: Floats, others: Floats) -> Floats:
    """The labels that others give and this domain doesn't, if that is more than chance."""
    foreign = others[~np.isin(others, own)]
    return np.unique(foreign) if len(own) * len(foreign) / len(others) >= _NOT_BY_CHANCE else foreign[:0]


def _others(labels: Mapping[str, Floats], name: str) -> Floats:
    return np.concatenate([y for other, y in labels.items() if other != name])


def check_sets(
    labels: Mapping[str, Floats], words: Mapping[float, str], yes_no: Sequence[str], *, ordered: bool = True
) -> None:
    """Stop where one domain's labels are evidently on another scale."""
    sets = {name: np.unique(y) for name, y in labels.items()}
    if len({tuple(own) for own in sets.values()}) == 1:
        return
    for name, own in sets.items():
        others = _others(labels, name)
        theirs = np.unique(others)
        lacking = _lacking(labels[name], others)
        apart = min(len(own), len(theirs)) > 1 and len(lacking) > 0 and not np.isin(own, theirs).any()
        # A further label that only one domain gives may be its code for "uncertain".
        further = len(lacking) >= 2 or (
            len(lacking) > 0 and sum(len(some) > 2 for some in sets.values()) == 1
        )
        two_of_many = ordered and not words and own.tolist() == [0, 1] and further
        other_two = ordered and not words and len(own) == len(theirs) == 2 and len(lacking) > 0
        if apart or two_of_many or other_two or (name in yes_no and not np.isin(theirs, (0, 1)).all()):
            rest = "the others have" if len(sets) > 2 else f"{next(n for n in sets if n != name)} has"
            fix = (
                "Say where positive starts with --cut (and --cut-b, where the others' differs from the first "
                "domain's), or use --label-kind grades if they really share one scale."
                + " If a label means uncertain, declare it with --missing."
                * (two_of_many and len(lacking) == 1)
                if ordered and not words
                else "Spell the labels alike, or name every domain's positive labels with --positive."
            )
            raise InputError(
                f"The label sets can't be matched: {name} has only {_spelled(own, words)}, while {rest} "
                f"{_spelled(theirs, words)}. {fix}"
            )


def check_offset(labels: Mapping[str, Floats], *, binary: bool) -> None:
    """Stop where the domains number their grades from different starts, as 0 to 4 against 1 to 5.

    Then no domain has both the lowest and the highest number. A grader who is merely a grade higher can't
    go past the end of the scale.
    """
    low, high = (
        min(labels, key=lambda name: [sign * end(labels[name]) for end in (np.max, np.min)])
        for sign in (1, -1)
    )
    lower, upper = np.unique(labels[low]), np.unique(labels[high])
    levels = np.unique(np.concatenate(list(labels.values())))
    spanned = any(y.min() == levels[0] and y.max() == levels[-1] for y in labels.values())
    if spanned or min(len(lower), len(upper)) < 2 or len(levels) > _MOST_GRADES:
        return
    below, above = labels[low] < upper[0], labels[high] > lower[-1]
    if below.any() and max(below.mean() * len(above), above.mean() * len(below)) >= _NOT_BY_CHANCE:
        raise InputError(
            f"The label sets can't be matched: {low} has {_spelled(lower, {})}, while {high} has "
            f"{_spelled(upper, {})}. If they number the same grades differently, recode one, or give each "
            "its own cut with --cut and --cut-b. If they share one scale, give --label-kind "
            f"{'binary' if binary else 'grades'}."
        )


def check_cut(labels: Mapping[str, Floats], positive: Sequence[Floats]) -> None:
    """Stop where a domain's labels are already 0 and 1, and a cut meant for grades leaves it no positives."""
    most = max(y.mean() for y in positive)
    for (name, own), y in zip(labels.items(), positive, strict=True):
        if not y.any() and np.unique(own).tolist() == [0, 1] and most * len(y) >= _NOT_BY_CHANCE:
            raise InputError(
                f"{name} has only the labels 0 and 1, so none of them would be positive. If its 1 is "
                "positive, give each domain its own cut, with --cut and --cut-b. If not, give "
                "--label-kind binary."
            )


def check_classes(labels: Mapping[str, Floats], words: Mapping[float, str]) -> None:
    """Stop where each of two domains has a common class that the other never gives: it may be the same."""
    sets = {tuple(np.unique(y)): name for name, y in sorted(labels.items(), key=lambda item: len(item[1]))}
    for one, other in combinations(sets.values(), 2):
        own, theirs = _lacking(labels[other], labels[one]), _lacking(labels[one], labels[other])
        if min(np.isin(labels[one], own).mean(), np.isin(labels[other], theirs).mean()) > _COMMON and (
            not any(np.isin(own, y).any() and np.isin(theirs, y).any() for y in labels.values())
        ):
            raise InputError(
                f"The label sets can't be matched: only {one} has {_spelled(own, words)}, and only {other} "
                f"has {_spelled(theirs, words)}. If those mean the same, spell them alike, or name the "
                "positive labels with --positive. If not, list every class with --order."
            )


def note_sets(
    labels: Mapping[str, Floats],
    words: Mapping[float, str],
    notes: Notes,
    *,
    after_cut: bool = False,
) -> None:
    """Point out a domain that never gives labels that the others do."""
    sets = {name: np.unique(y) for name, y in labels.items()}
    levels = np.unique(np.concatenate(list(sets.values())))
    if len(levels) > _MOST_LEVELS:
        return
    for name, own in sets.items():
        if len(own) < len(levels) and len(lacking := _lacking(labels[name], _others(labels, name))):
            check = "the cut means" if after_cut else "the labels mean"
            notes.append(
                f"{name} has a different label set: only {_spelled(own, words)}, never "
                f"{_spelled(lacking, words).replace(' and ', ' or ')}. Check that {check} the same there."
            )
