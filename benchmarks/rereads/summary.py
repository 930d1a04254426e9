"""The records as Markdown tables, and against their targets."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.targets import Target

Records = Mapping[str, list[Record]]
Line = tuple[str, str, str, str]  # a target, its goal, what was measured and the outcome
ALIKE, GAP = "ConvAbuse, no gap", "ConvAbuse, 13 points"
SITES_ALIKE, SITES_GAP = "real sites, no gap", "real sites, 15 points"
_METHODS = {
    "first": "annoshift",
    "alone": "B against the reader",
    "plain": "difference of differences",
    "ppi": "ppi_py",
}


def table(title: str, head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (head, *rows)]
    return (
        "\n".join([f"### {title}", "", lines[0], "|---" * len(head) + "|", *lines[1:], "", ""])
        if rows
        else ""
    )


def _of(records: Records, key: str, *names: str) -> list[Record]:
    return [own[key] for name in names for own in records.get(name, ()) if own.get(key)]


def _percent(found: Sequence[Record], key: str) -> str:
    rate = Rate.of(found, key)
    return f"{100 * rate.value:.1f}".removesuffix(".0") if rate.runs else "–"


def targets(records: Records) -> list[Line]:
    kinds = [name for name in records if any(kind in name for kind in ("grades", "continuous", "classes"))]
    said = [own for own in _of(records, "forecast", *records) if own["said"]]
    wanted = [
        ("ConvAbuse, 200 reads: false claims", 0.05, True, _of(records, "first", ALIKE), "false"),
        ("ConvAbuse, 200 reads: the interval holds", 0.93, False, _of(records, "first", ALIKE, GAP), "holds"),
        (
            "ConvAbuse, up to 600 reads: false claims at any look",
            0.05,
            True,
            _of(records, "all", ALIKE),
            "false",
        ),
        ("ConvAbuse, up to 600 reads: 13 points found", 0.8, False, _of(records, "all", GAP), "found"),
        ("real sites, 200 reads: false claims", 0.05, True, _of(records, "first", SITES_ALIKE), "false"),
        ("real sites, 200 reads: 15 points found", 0.7, False, _of(records, "first", SITES_GAP), "found"),
        ('"read about N more" then settles it', 0.7, False, said, "settled"),
        ("grades, continuous labels and classes: holds", 0.93, False, _of(records, "first", *kinds), "holds"),
    ]
    rates = [
        Target(name, goal, most, Rate.of(found, key)) for name, goal, most, found, key in wanted if found
    ]
    lines = [
        (one.name, f"{'≤' if one.at_most else '≥'} {100 * one.goal:g}", str(one.rate), one.outcome)
        for one in rates
    ]
    if reused := _of(records, "reused", GAP):
        reads = np.mean([own["of_b"] for own in reused])
        measured = f"{reads:.0f}; found in {_percent(reused, 'found')}"
        lines.append(
            (
                "with 400 controls already: mean reads for 13 points",
                "≤ 130",
                measured,
                "met" if reads <= 130 else "missed",
            )
        )
    return lines


def _judged(found: Sequence[Record]) -> tuple[str, ...]:
    widths = [own["width"] for own in found if own["width"]]
    return *(
        _percent(found, key) for key in ("false", "found", "holds")
    ), f"{np.median(widths):.2f}" if widths else "–"


def cells(records: Records) -> str:
    head, rows, rivals, later, aligned = ("false claims", "found", "holds", "width"), [], [], [], []
    ways = {
        "all": "batches of 200",
        "followed": "as the report asks",
        "reused": "400 controls, batches of 100",
    }
    for name, own in records.items():
        own = [one for one in own if one]
        removed = [one["removed"] for one in own if one["removed"] is not None]
        gap = f"{np.mean([one['gap'] for one in own]):.2f}"
        rows.append((name, len(own), gap, *_judged(_of(records, "first", name))))
        aligned += [(name, len(own), gap, f"{100 * np.mean(removed):.0f}")] if removed else []
        if not name.startswith("synthetic") and "grades" not in name and "continuous" not in name:
            rivals.append(
                (
                    name,
                    *(
                        " / ".join(_judged(_of(records, key, name))[:3]).replace("– / ", "")
                        for key in _METHODS
                    ),
                )
            )
        if any(one["all"] != one["first"] for one in own):
            later += [
                (name, way, *_judged(found)[:3], f"{np.mean([one['of_b'] for one in found]):.0f}")
                for key, way in ways.items()
                if (found := _of(records, key, name))
            ]
    return (
        table("After the first batch", ("cell", "runs", "true gap", *head), rows)
        + table("Rivals: false claims or found / holds", ("cell", *_METHODS.values()), rivals)
        + table("Over several batches", ("cell", "read", *head[:3], "mean reads of B"), later)
        + table("Aligned labels", ("cell", "runs", "true gap", "gap that `align` removes"), aligned)
    )


def forecasts(records: Records) -> str:
    rows = [
        (
            name,
            "yes" if said else "no",
            len(found),
            f"{np.median([own['cases'] for own in found]):.0f}",
            f"{100 * np.mean([own['chance'] for own in found]):.0f}",
            _percent(found, "settled"),
        )
        for name in records
        for said in (True, False)
        if (
            found := [
                own
                for own in _of(records, "forecast", name)
                if own["said"] == said and own["chance"] is not None
            ]
        )
    ]
    return table(
        "The forecast", ("cell", "advised to read on", "runs", "median N", "chance given", "settled"), rows
    )
