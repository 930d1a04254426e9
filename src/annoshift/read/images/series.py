"""DICOM files that are the slices of one volume, and so one case, and the files that only come with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from annoshift.core.arrays import Floats
from annoshift.read.images.files import Header, joined
from annoshift.read.images.stacks import main_stack


def series_in(headers: Mapping[int, Header], labels: Floats) -> list[list[int]]:
    """The rows of each series. Files that share its id but lie in one place are echoes, copies or made up."""
    found: dict[str, list[int]] = {}
    for row, header in headers.items():
        if header.series:
            found.setdefault(header.series, []).append(row)

    def is_series(rows: list[int]) -> bool:
        slices = [headers[row].slice for row in rows]
        echoes = len({one.echo for one in slices}) > 1 and not labelled_by_slice([rows], labels)
        return echoes or len({one.place for one in slices}) > 1

    return list(filter(is_series, found.values()))


def labelled_by_slice(series: Sequence[Sequence[int]], labels: Floats) -> int:
    """How many of the series have slices with different labels."""
    return sum(len({labels[row] for row in rows}) > 1 for rows in series)


def as_cases(headers: Mapping[int, Header], series: Sequence[Sequence[int]]) -> dict[int, Header]:
    """With each series as one case, in the row of its first slice."""
    cases = dict(headers)
    for rows in series:
        rows = sorted(rows, key=lambda row: (headers[row].slice.place, headers[row].content))
        slices = [cases.pop(row) for row in rows]
        first = rows[min(main_stack([header.slice for header in slices]))]
        cases[first] = joined(headers[first].path, slices)
    return dict(sorted(cases.items()))
