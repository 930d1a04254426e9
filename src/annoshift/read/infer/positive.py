"""Labels made binary by naming the positive ones, with checks that no other label means the same."""

import re
from collections.abc import Collection, Mapping

from annoshift.core.domain import Notes
from annoshift.util.errors import InputError
from annoshift.util.words import listing

_NOT_BY_CHANCE = 10  # rows of a label that a domain should have had
_MATTERS = 0.03  # of a domain's rows: a rarer label is hardly enough for a gap
_LIST = re.compile(r"\s*[,;+/&]\s*")


def findings(label: str) -> set[str]:
    """A folded label's items: `mass|nodule` has two."""
    return {item.strip() for item in label.split("|")}


def check_negatives(
    counts: Mapping[str, Mapping[str, int]], wanted: Collection[str], shown: Mapping[str, str], notes: Notes
) -> None:
    """Stop on labels that aren't named positive, but may be. `counts` has each domain's rows by label."""
    fix = (
        "If that is positive, add it to --positive. If not, list all labels with --order, the positive ones "
        "last, and give the first of those as --cut."
    )
    for name, own in counts.items():
        rest = [label for label in own if label not in wanted]
        if lists := [label for label in rest if set(_LIST.split(label)).intersection(wanted)]:
            named = listing(shown.get(label, label) for label in lists)
            raise InputError(f"{name} has the label {named}, which --positive doesn't list in full. {fix}")
        for other, theirs in counts.items():
            # Two labels, or a language of its own, leave no doubt which of a domain's are negative.
            if len(own) <= 2 or not own.keys() & theirs.keys():
                continue
            alone = [label for label in rest if label not in theirs]
            share = sum(own[label] for label in alone) / sum(own.values())
            if share * sum(theirs.values()) < _NOT_BY_CHANCE:
                continue
            found = (
                f"{share:.0%} of {name} has the label {listing(shown.get(k, k) for k in alone)}, which "
                f"{other} never gives"
            )
            if share > _MATTERS or any(word in label for word in wanted for label in alone):
                raise InputError(
                    f"{found}, and counting it as negative could pass for a labelling gap. {fix}"
                )
            notes.append(f"{found}. It counts as negative; if it is positive, add it to --positive.")
