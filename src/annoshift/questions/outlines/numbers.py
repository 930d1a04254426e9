"""Outlines to a table of what is compared: whether a case has any, how many lesions, and how large.

Where several read a case, each number leaves out what another already says. A lesion that one reader missed
belongs to the count, and not to the size. One that is drawn in two pieces is still one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.labels.measure import Measured, Pair, measure
from annoshift.questions.outlines.records import Drawn, Missed
from annoshift.questions.reread.design import random_keys
from annoshift.read.annotations.outline import Outline
from annoshift.read.annotations.readings import Readings
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing

_SPECK = 1 / 20  # of the diameter of a case's largest lesion. A smaller piece of a mask isn't counted
_ALL_PAIRS = 5  # readers of a case, up to which each is set against every other
_BANDS = 3


@dataclass(frozen=True, eq=False)
class Outlined:
    """A run's outlines as numbers. Each table's `name` is a domain's or a rater's.

    readings: name, case, patient, image, found, count, size (of all that was drawn), largest (lesion), and
        shared_size: the log of the size on the lesions that another reader drew too, or NaN.
    pairs: the rows `one` and `other` of two readings, with their dice, distance and log_ratio (other's size
        over one's, on the lesions that they share).
    lesions: for each lesion of a pair's one reading, its diameter, whether the other missed it, and that
        other's row and the drawer's, as `by` and `of`.
    """

    readings: pd.DataFrame
    pairs: pd.DataFrame
    lesions: pd.DataFrame
    outlines: Sequence[Callable[[], Outline]]
    unit: str
    length_unit: str
    boxes: bool

    @property
    def volumes(self) -> bool:
        return _axes(self.unit) == 3

    @property
    def single_lesions(self) -> bool:
        return bool(self.readings["count"].max() <= 1)

    def drawn(self, names: Sequence[str], standard: Collection[str] = ()) -> dict[str, Drawn]:
        """Agreement and misses are against the `standard`'s outlines; its own, against everyone else's."""
        name = self.readings["name"].to_numpy()
        pairs = self.pairs.rename(columns={"one": "by", "other": "of"})
        pairs = pd.concat([pairs, pairs.rename(columns={"by": "of", "of": "by"})])

        def by_name(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
            by, of = (name[table[column].to_numpy(int)] for column in ("by", "of"))
            kept = np.isin(by, list(standard)) | np.isin(of, list(standard)) | (not standard)
            return defaultdict(lambda: table[:0], dict(list(table[kept].groupby(by[kept]))))

        agreements, lesions, edges = by_name(pairs), by_name(self.lesions), _edges(self.lesions["diameter"])
        found = {}
        for one in names:
            own = self.readings[name == one]
            found[one] = Drawn(
                len(own),
                float(own["found"].mean()),
                float(own["count"].mean()),
                _known(own.loc[own["found"], "size"].median()),
                _known(agreements[one]["dice"].mean()),
                _known(agreements[one]["distance"].median()),
                tuple(_misses(lesions[one], edges)),
            )
        return found


def tabulate(
    readings: Sequence[Readings],
    names: Sequence[str],
    pairs: Sequence[Pair],
    settings: Settings,
    notes: Notes,
) -> Outlined:
    """`names` has whose each row is, and `pairs` the rows of one case that are set against each other."""
    measured = measure(readings, settings, notes, pairs)
    outlines = [outline for own in readings for outline in own.outlines]
    table = pd.DataFrame(
        {
            "name": names,
            "case": np.concatenate([own.ids for own in readings]),
            "patient": np.concatenate([own.patients for own in readings]),
            "image": np.array([image for own in readings for image in own.images], object),
            "found": [own.found for own in measured.numbers],
            "size": [own.size for own in measured.numbers],
            "largest": [own.lesions.max(initial=0) for own in measured.numbers],
        }
    )
    if not table["found"].any():
        origins = listing(dict.fromkeys(own.source.table.origin for own in readings), 3, quoted=False)
        raise InputError(f"Every outline in {origins} is empty. Check --masks or --boxes, and --positive.")
    boxes = outlines[int(table["found"].argmax())]().boxes is not None
    compared = _pairs(measured)
    cases = _cases(len(table), compared)
    table["count"] = [own.count for own in measured.numbers] if boxes else _counts(measured, cases, notes)
    table["shared_size"] = _shared_sizes(table["size"].to_numpy(), compared, cases)
    return Outlined(table, compared, _lesions(measured), outlines, measured.unit, measured.length_unit, boxes)


def pairs_among(names: Sequence[str], cases: Sequence[str], standard: Collection[str] = ()) -> list[Pair]:
    """Each rater against every other of a case, or in a large panel against four and the `standard`."""
    keys = random_keys([f"{name}\n{case}" for name, case in zip(names, cases, strict=True)], 0)
    pairs: set[Pair] = set()
    for rows in pd.Series(keys).groupby(np.asarray(cases)).indices.values():
        ring = sorted(map(int, rows), key=keys.__getitem__)
        some = list(combinations(ring, 2))
        if len(ring) > _ALL_PAIRS:
            some = [own for own in some if names[own[0]] in standard or names[own[1]] in standard]
            some += [(ring[at - back], row) for at, row in enumerate(ring) for back in (1, 2)]
        pairs |= {(min(own), max(own)) for own in some}
    return sorted(pairs)


def _axes(unit: str) -> int:
    return 3 if unit in ("mm³", "voxels") else 2


def _known(value: float) -> float | None:
    return None if pd.isna(value) else float(value)


def _pairs(measured: Measured) -> pd.DataFrame:
    rows = []
    for pair, own in measured.agreements.items():
        one, other = (
            min(measured.numbers[row].lesions[shared].sum(), measured.numbers[row].size)  # boxes may overlap
            for row, shared in zip(pair, own.shared, strict=True)
        )
        rows.append((*pair, own.dice, own.distance, math.log(other / one) if one else math.nan))
    table = pd.DataFrame(rows, columns=["one", "other", "dice", "distance", "log_ratio"], dtype=float)
    return table.astype({"one": int, "other": int})


def _cases(rows: int, pairs: pd.DataFrame) -> Ints:
    """A number for each row, equal for the rows that pairs connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs)), (pairs["one"], pairs["other"])), shape=(rows, rows))
    return np.asarray(connected_components(links, directed=False)[1])


def _counts(measured: Measured, cases: Ints, notes: Notes) -> list[int]:
    """A mask's pieces, without specks and without the further pieces of a lesion that another drew whole."""
    sizes = [own.lesions for own in measured.numbers]
    largest = pd.Series([own.max(initial=0) for own in sizes]).groupby(cases).transform("max").to_numpy()
    large = [own >= most * _SPECK ** _axes(measured.unit) for own, most in zip(sizes, largest, strict=True)]
    shared, matched = ([np.zeros(len(own), bool) for own in sizes] for _ in range(2))
    for pair, own in measured.agreements.items():
        # A lesion that both drew counts for both or for neither, or drawing larger would add to it.
        kept = own.matches[large[pair[0]][own.matches[:, 0]] | large[pair[1]][own.matches[:, 1]]]
        for side, row in enumerate(pair):
            shared[row] |= own.shared[side]
            matched[row][kept[:, side]] = True
    counts = [
        max(int((matched[row] | (large[row] & ~shared[row])).sum()), min(len(own), 1))
        for row, own in enumerate(sizes)
    ]
    if spare := sum(map(len, sizes)) - sum(counts):
        notes.append(
            Guess(
                f"The count leaves out {count(spare, 'piece')} of the masks: specks under a twentieth of the "
                "width of their case's largest lesion, and further pieces of what another drew as one."
            )
        )
    return counts


def _shared_sizes(sizes: Floats, pairs: pd.DataFrame, cases: Ints) -> Floats:
    """Log sizes whose differences within a case fit its pairs' log ratios, by least squares."""
    found, pairs = np.full(len(sizes), np.nan), pairs.dropna(subset="log_ratio")
    ends, ratios = pairs[["one", "other"]].to_numpy(), pairs["log_ratio"].to_numpy()
    for own in pairs.groupby(cases[ends[:, 0]]).indices.values():
        rows = np.unique(ends[own])
        design = (ends[own, 1:] == rows) * 1.0 - (ends[own, :1] == rows)
        found[rows] = np.log(sizes[rows]).mean() + np.linalg.lstsq(design, ratios[own], rcond=None)[0]
    return found


def _lesions(measured: Measured) -> pd.DataFrame:
    ball = 6 / math.pi if (axes := _axes(measured.unit)) == 3 else 4 / math.pi
    parts = [np.zeros((0, 4))]
    for pair, own in measured.agreements.items():
        least = max(measured.numbers[row].lesions.max(initial=0) for row in pair) * _SPECK**axes
        for side, row in enumerate(pair):
            sizes = measured.numbers[row].lesions
            columns = (ball * sizes) ** (1 / axes), ~own.shared[side], pair[1 - side], row
            parts.append(np.column_stack(np.broadcast_arrays(*columns))[sizes >= least])
    return pd.DataFrame(np.concatenate(parts), columns=["diameter", "missed", "by", "of"])


def _edges(diameters: pd.Series) -> list[float]:
    """Round numbers that part the lesions into bands with about as many each."""
    if diameters.empty:
        return []
    inner = {float(f"{edge:.2g}") for edge in diameters.quantile(np.arange(1, _BANDS) / _BANDS)}
    return [0.0, *sorted(edge for edge in inner if diameters.min() <= edge < diameters.max()), math.inf]


def _misses(lesions: pd.DataFrame, edges: Sequence[float]) -> Iterator[Missed]:
    for over, up_to in pairwise(edges):
        within = lesions.loc[lesions["diameter"].between(over, up_to, "right"), "missed"]
        yield Missed(over, up_to, len(within), int(within.sum()))
