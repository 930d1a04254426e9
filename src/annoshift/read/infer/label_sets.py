"""Do the domains use the same set of labels? If not, a different coding would pass for different grading."""

from collections.abc import Mapping, Sequence

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Notes
from annoshift.util.errors import InputError
from annoshift.util.words import listing, short_numbers

_NOT_BY_CHANCE = 10  # a domain that should have had this many rows of a label doesn't lack it by chance
_MOST_LEVELS = 100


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
        two_of_many = ordered and not words and own.tolist() == [0, 1] and len(lacking) >= 2
        other_two = ordered and not words and len(own) == len(theirs) == 2 and len(lacking) > 0
        if apart or two_of_many or other_two or (name in yes_no and not np.isin(theirs, (0, 1)).all()):
            rest = "the others have" if len(sets) > 2 else f"{next(n for n in sets if n != name)} has"
            fix = (
                "Say where positive starts with --cut (and --cut-b, where the others' differs from the first "
                "domain's), or use --label-kind grades if they really share one scale."
                if ordered and not words
                else "Spell the labels alike, or name every domain's positive labels with --positive."
            )
            raise InputError(
                f"The label sets can't be matched: {name} has only {_spelled(own, words)}, while {rest} "
                f"{_spelled(theirs, words)}. {fix}"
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
