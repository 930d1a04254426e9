"""Which rows belong together, and their folds."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from annoshift.core.arrays import Bools, Floats, Ints

FOLDS = 5
_LARGEST_UNIT = 0.1  # of all rows: a larger unit would leave the folds lopsided


def distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def joined(groups: Ints, links: Ints) -> Ints:
    """Merge the groups that share a link, and number the results in the order of their first rows."""
    nodes = groups.max() + links.max() + 2
    graph = coo_array(
        (np.ones(len(groups), dtype=bool), (groups, groups.max() + 1 + links)), shape=(nodes, nodes)
    )
    component = connected_components(graph, directed=False)[1][groups]
    _, first, codes = np.unique(component, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def with_duplicates(groups: Ints, fingerprints: Floats) -> Ints:
    """Merge groups that share an identical row.

    A pattern of values so common that it would swamp a fold is no duplicate, and joins nothing.
    """
    _, pattern, counts = np.unique(fingerprints, return_inverse=True, return_counts=True)
    if counts.max() == 1:
        return groups
    allowed = max(_LARGEST_UNIT * len(groups), 2 * np.bincount(groups).max())
    for most in (allowed, 20, 2):
        own = len(counts) + np.arange(len(groups))
        merged = joined(groups, np.where(counts[pattern] <= most, pattern, own))
        if np.bincount(merged).max() <= allowed:
            return merged
    return groups


def duplicates_are_copies(columns: Iterable[Floats], fingerprints: Floats) -> bool:
    """Do the columns allow far more distinct rows than there are, so that a repeat is no coincidence?"""
    firsts = np.unique(fingerprints, return_index=True)[1]
    needed, entropy = np.log(len(firsts)) + 3, 0.0
    for column in columns:
        shares = np.unique(column[firsts], return_counts=True)[1] / len(firsts)
        entropy -= float(np.log(shares @ shares))
        if entropy > needed:
            return True
    return False


def assign_folds(units: Ints, y: Floats, in_b: Bools, rng: np.random.Generator) -> Ints:
    """Deal whole units into folds, evenly by domain and label. Exchanging A and B changes nothing."""
    sizes = np.bincount(units)
    side = np.round(2 * np.bincount(units, in_b) / sizes - 1)
    label = np.bincount(units, y) / sizes
    means, stratum = np.unique(label, return_inverse=True)
    if len(means) > 50:
        stratum = np.searchsorted(np.quantile(label, np.arange(1, 10) / 10), label)
    shuffled = rng.permutation(len(sizes))
    fold = np.empty(len(sizes), dtype=np.intp)
    for value in (-1, 0, 1):
        members = np.flatnonzero(side == value)
        fold[members[np.lexsort((shuffled[members], stratum[members]))]] = np.arange(len(members)) % FOLDS
    return fold[units]


def spread_over(rows: Ints, most: int) -> Ints:
    """At most so many of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
