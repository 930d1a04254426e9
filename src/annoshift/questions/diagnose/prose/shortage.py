"""Which domain has too few cases, and of which label."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from annoshift.core.arrays import Bools
from annoshift.core.result import Result
from annoshift.core.scale import Split
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.util.words import count, listing


class Shortage(NamedTuple):
    domain: str
    has: str  # such as "only 8 negative cases"


def too_few(terms: Terms) -> str:
    """Such as `Zürich has only 8 negative cases; each needs 20 called positive, and as many not.`"""
    result, least = terms.result, terms.result.rules.min_class_rows
    if result.evidence.paired:
        return f"That is {count(result.a.groups, _unit(terms))}, and it takes {least}."
    needs = f"{least} with a low label, and as many with a high one"
    if terms.scale.yes_no:
        needs = f"{least} called {terms.positive}, and as many not"
    elif not terms.scale.ordered:
        needs = f"{least} with one class, and as many without"
    found = shortages(terms) or [
        Shortage(name, count(side.groups, _unit(terms)))
        for name, side in ((terms.a, result.a), (terms.b, result.b))
    ]
    return f"{listing((f'{one.domain} has {one.has}' for one in found), quoted=False)}; each needs {needs}."


def shortages(terms: Terms) -> list[Shortage]:
    """What each domain lacks, at the boundary or class that comes nearest to having enough."""
    result, least, unit = terms.result, terms.result.rules.min_class_rows, _unit(terms)
    values = np.array(terms.scale.values)
    counts = {
        split: [
            [_cases(result, chosen, of_b=of_b) for chosen in (~split.holds(values), split.holds(values))]
            for of_b in (False, True)
        ]
        for split in (terms.scale.splits(values) if terms.scale.discrete else [])
    }
    best = max(counts, key=lambda split: sorted(map(min, counts[split])), default=None)
    found = []
    for at, (name, side) in enumerate(((terms.a, result.a), (terms.b, result.b))):
        if side.groups < least:
            found.append(Shortage(name, f"only {count(side.groups, unit)}"))
        elif best and not result.evidence.paired and (fewest := min(counts[best][at])) < least:
            noun = unit if result.fitted else "case"
            cases = count(fewest, noun) if fewest else f"no {noun}s"
            kind = _kind(terms, best, cases, holds=fewest == counts[best][at][1])
            found.append(Shortage(name, "only " * bool(fewest) + kind))
    return found


def _unit(terms: Terms) -> str:
    return "patient" if terms.grouped else "case"


def _cases(result: Result, chosen: Bools, *, of_b: bool) -> int:
    """Patients with one of the chosen labels; or rows, where the result no longer has its cases."""
    if result.fitted:
        held = result.fitted.held_out
        rows = (held.in_b == of_b) & np.isin(held.y, np.array(result.scale.values)[chosen])
        return len(np.unique(held.groups[rows]))
    labels = result.evidence.labels
    shares, side = (labels.b, result.b) if of_b else (labels.a, result.a)
    return round(side.rows * np.array([shares[level].value for level in result.scale.levels])[chosen].sum())


def _kind(terms: Terms, split: Split, cases: str, *, holds: bool) -> str:
    level = terms.quoted(split.levels[-1 if holds else 0])
    if terms.scale.yes_no and terms.positive == "positive":
        return cases.replace(" ", " positive " if holds else " negative ")
    if terms.scale.yes_no:
        return f"{cases} called {level}"
    if terms.scale.ordered:
        return f"{cases} graded {level} or {'higher' if holds else 'lower'}"
    return f"{cases} {'' if holds else 'not '}called {level}"
