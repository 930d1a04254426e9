"""DICOM files that are the slices of one volume, and so one case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from annoshift.core.arrays import Floats
from annoshift.read.images.files import Header, joined


def series_in(headers: Mapping[int, Header]) -> list[list[int]]:
    """The rows of each series. Files that share its id but lie in one place are copies, or made up."""
    found: dict[str, list[int]] = {}
    for row, header in headers.items():
        if header.series:
            found.setdefault(header.series, []).append(row)
    return [rows for rows in found.values() if len({headers[row].place for row in rows}) > 1]


def labelled_by_slice(series: Sequence[Sequence[int]], labels: Floats) -> int:
    """How many of the series have slices with different labels."""
    return sum(len({labels[row] for row in rows}) > 1 for rows in series)


def as_cases(headers: Mapping[int, Header], series: Sequence[Sequence[int]]) -> dict[int, Header]:
    """With each series as one case, in the row of its first slice."""
    cases = dict(headers)
    for rows in series:
        first = min(rows, key=lambda row: (headers[row].place, headers[row].content))
        slices = sorted((cases.pop(row) for row in rows), key=lambda header: header.content)
        cases[first] = joined(headers[first].path, slices)
    return dict(sorted(cases.items()))
