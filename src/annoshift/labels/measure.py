"""The numbers of all the outlines in a run. Each is read once, and only its numbers are kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from annoshift.core.domain import Notes
from annoshift.core.settings import Settings
from annoshift.labels import checks
from annoshift.labels.outlines import Agreement, Numbers, lesions_of
from annoshift.read.annotations.readings import Readings
from annoshift.util.parallel import threaded
from annoshift.util.progress import Counted

Pair = tuple[int, int]

_BATCH = 200  # cases between two reports of progress
_LENGTHS = {"mm²": "mm", "mm³": "mm", "images": "image sides"}


@dataclass(frozen=True, eq=False)
class Measured:
    """Rows are counted through all the readings, in order."""

    numbers: list[Numbers]
    agreements: dict[Pair, Agreement]
    unit: str  # of every size

    @property
    def length_unit(self) -> str:
        return _LENGTHS.get(self.unit, self.unit)


def measure(
    readings: Sequence[Readings], settings: Settings, notes: Notes, pairs: Iterable[Pair] = ()
) -> Measured:
    """Every row's numbers, and the agreement within `pairs`: two rows that are of one case."""
    outlines = [outline for own in readings for outline in own.outlines]
    readers = [reader for own in readings for reader in own.readers]
    numbers: dict[int, Numbers] = {}
    seen: dict[int, checks.Seen] = {}
    agreements: dict[Pair, Agreement] = {}

    def measure_case(case: tuple[list[int], list[Pair]]) -> None:
        lesions = {row: lesions_of(outlines[row]()) for row in case[0]}
        for row, own in lesions.items():
            numbers[row], seen[row] = own.numbers, checks.seen_in(own.outline, readers[row])
        for one, other in case[1]:
            agreements[one, other] = lesions[one].agreement(lesions[other])

    pairs = list(pairs)
    cases, done = _cases(len(outlines), pairs), 0
    while done < len(cases):
        settings.progress(Counted("Measuring outlines", done, len(cases)))
        # Volumes go one at a time, so that memory doesn't grow with the cores either.
        batch = cases[done : done + (_BATCH if done and seen[cases[0][0][0]].axes == 2 else 1)]
        threaded(measure_case, batch)
        done += len(batch)
    rows = range(len(outlines))
    tables = [own.source.table.origin for own in readings]
    unit = checks.check_run([seen[row] for row in rows], tables, settings, notes)
    agreements = {pair: agreements[pair] for pair in pairs}
    checks.check_orientation(agreements, outlines, readers)
    return Measured([numbers[row]._replace(unit=unit) for row in rows], agreements, unit)


def _cases(rows: int, pairs: Sequence[Pair]) -> list[tuple[list[int], list[Pair]]]:
    """The rows that pairs connect, which are held together, each with those pairs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array(([1] * len(pairs), ([a for a, _ in pairs], [b for _, b in pairs])), shape=(rows, rows))
    case = connected_components(links, directed=False)[1].tolist()
    found: dict[int, tuple[list[int], list[Pair]]] = defaultdict(lambda: ([], []))
    for row in range(rows):
        found[case[row]][0].append(row)
    for pair in pairs:
        found[case[pair[0]]][1].append(pair)
    return list(found.values())
