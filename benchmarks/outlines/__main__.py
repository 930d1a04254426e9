"""Measure `--masks` and `--boxes`. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from annoshift import InputError
from annoshift.questions.outlines.prose import amount
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.outlines import data, sites, speed, whole
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record, Series, Store
from benchmarks.verdicts.summary import table, targets_table
from benchmarks.verdicts.targets import Target

_MOST_SECONDS, _MOST_GIGABYTES, _FLAT = 60, 1.0, 1.1
_KNOWN = {"BU-BIL: Expert 2 against 1": 0.073, "BU-BIL: Person 5 against 1, phase contrast": 0.23}

Part = tuple[str, list[Target], bool]  # its tables, its targets, and whether its other checks passed


def _mean(runs: list[Record], key: str, form: str = "+.2f") -> str:
    values = [run[key] for run in runs if run[key] is not None]
    return format(np.mean(values), form) if values else "–"


def _complete(options: argparse.Namespace, store: Store, series: Iterable[Series]) -> dict[str, list[Record]]:
    return store.complete(one for one in series if re.search(options.only, one.name))


def _worst(
    name: str, records: dict[str, list[Record]], key: str, goal: float, *, at_most: bool = False
) -> list[Target]:
    rates = {cell: rate for cell, runs in records.items() if (rate := Rate.of(runs, key)).runs}
    cell = (max if at_most else min)(rates, key=lambda cell: rates[cell].value, default=None)
    return [Target(name, goal, at_most, rates[cell], cell)] if cell else []


def _shared(options: argparse.Namespace, store: Store) -> Part:
    rows, passed = [], True
    for name, result in whole.paired(options.data):
        (size,), drawn = (own for own in result.findings if own.gap == "size"), list(result.drawn.values())[1]
        claims = ", ".join(own.gap for own in result.findings if own.kind) or "none"
        rows.append((name, drawn.cases, amount(size), claims, f"{drawn.dice:.2f}"))
        if name in _KNOWN:
            passed &= bool(size.kind) and abs(math.expm1(size.estimate.value) - _KNOWN[name]) < 0.005
        passed &= not (name.startswith("CHASE") and result.flagged)
    saved = whole.formats(options.data)
    same = len(set(saved.values())) == 1
    series = (
        Series(
            f"LIDC, shuffled: {name}",
            options.runs // 2,
            partial(whole.shuffled, options.data, readers, options.seed),
        )
        for name, readers in (("`diagnose` on two readers", 2), ("`raters` on four", 4))
    )
    records = _complete(options, store, series)
    text = table("Shared images", ("comparison", "cases", "gap in area", "claims", "Dice"), rows)
    text += (
        f"The same masks as {', '.join(saved)} give {'the same result' if same else 'different results'}.\n\n"
    )
    claims = [(name, len(runs), Rate.of(runs, "claimed")) for name, runs in records.items()]
    text += table("Readers who are alike", ("cell", "runs", "any claim"), claims)
    return (
        text,
        _worst("false claims on shared images", records, "claimed", 0.05, at_most=True),
        passed and same,
    )


def _sites(options: argparse.Namespace, store: Store) -> Part:
    series = (
        Series(
            name, math.ceil(options.runs * cell.share), partial(sites.run, options.data, cell, options.seed)
        )
        for name, cell in sites.CELLS.items()
    )
    records = _complete(options, store, series)
    head = (
        "cell",
        "runs",
        "truth",
        "gap",
        "claims",
        "bounds hold",
        "width",
        "can't tell",
        "corrected",
        "raw area",
        "predicted area",
    )
    rows = [
        (
            name,
            len(runs),
            *(_mean(runs, key) for key in ("truth", "gap")),
            Rate.of(runs, "claimed"),
            _mean(runs, "held", ".0%"),
            _mean(runs, "width", ".2f"),
            *(_mean(runs, key, ".0%") for key in ("declined", "corrected")),
            *(f"{_mean(runs, key)}; {_mean(runs, f'{key}_claimed', '.0%')}" for key in ("raw", "predicted")),
        )
        for name, runs in records.items()
    ]
    known = {name: runs for name, runs in records.items() if runs[0]["truth"] is not None}
    alike = {name: runs for name, runs in known.items() if not sites.CELLS[name].differs}
    planted = {name: runs for name, runs in known.items() if name.endswith((": grown", "Expert 2 against 3"))}
    targets = _worst("false claims between sites", alike, "claimed", 0.05, at_most=True)
    targets += _worst("growth, and Expert 2 against 3, found", planted, "claimed", 0.8)
    return (
        table("Size between sites", head, rows),
        targets + _worst("their bounds hold", planted, "held", 0.93),
        True,
    )


def _misses(options: argparse.Namespace, store: Store) -> Part:
    run = partial(whole.misses, options.data, options.out / "corners")
    series = (
        Series(name, math.ceil(options.runs / (20 if planted else 10)), partial(run, planted, options.seed))
        for name, planted in (("B sees fewer empty images", False), ("B misses the smaller polyps", True))
    )
    rows = [
        (
            name,
            len(runs),
            _mean(runs, "truth"),
            *(Rate.of(runs, key) for key in ("claimed", "held", "raw_claimed")),
        )
        for name, runs in _complete(options, store, series).items()
    ]
    return (
        table(
            "Misses between sites",
            ("cell", "runs", "truth", "claims", "bounds hold", "raw shares differ"),
            rows,
        ),
        [],
        True,
    )


def _rereads(options: argparse.Namespace, store: Store) -> Part:
    series = (
        Series(name, options.runs // 2, partial(whole.reread, options.data, name, options.seed))
        for name in whole.REREADS
    )
    records = _complete(options, store, series)
    head = ("cell", "runs", "truth", "gap", "claims", "interval holds", "width", "claims without controls")
    rows = [
        (
            name,
            len(runs),
            *(_mean(runs, key) for key in ("truth", "gap")),
            *(Rate.of(runs, key) for key in ("claimed", "held")),
            _mean(runs, "width", ".2f"),
            _mean(runs, "alone_claimed", ".0%"),
        )
        for name, runs in records.items()
    ]
    alike = {name: runs for name, runs in records.items() if "at both" in name}
    targets = _worst("false claims after re-reads", alike, "claimed", 0.05, at_most=True)
    return (
        table("Re-reads", head, rows),
        targets + _worst("their intervals hold", records, "held", 0.93),
        True,
    )


def _speed(options: argparse.Namespace, store: Store) -> Part:
    pictures, few, many = found = list(speed.costs(options.seed))
    met = pictures[1] <= _MOST_SECONDS and pictures[2] <= _MOST_GIGABYTES and many[2] <= _FLAT * few[2]
    rows = [(name, f"{seconds:.0f}", f"{gigabytes:.2f}") for name, seconds, gigabytes in found]
    return table(f"Speed: {'met' if met else 'missed'}", ("paired", "CPU seconds", "GB"), rows), [], met


PARTS = {"shared": _shared, "sites": _sites, "misses": _misses, "rereads": _rereads, "speed": _speed}


def main(options: argparse.Namespace) -> int:
    if options.data is None and options.parts != ["speed"]:
        raise InputError("All but --parts speed needs the real outlines. Give --data.")
    store = Store(options.out, options.seed, options.jobs, options.scheduler, [Path(__file__).parent])
    texts, targets, passed = zip(*(PARTS[name](options, store) for name in options.parts), strict=True)
    every = [target for own in targets for target in own]
    write_text(store.folder / "outlines.md", text := targets_table(every) + "".join(texts))
    print(text)
    return int(not all(passed) or any(target.outcome == "missed" for target in every))


if __name__ == "__main__":
    parser = command.flags("outlines", __doc__, runs=100)
    parser.add_argument("--parts", nargs="*", choices=list(PARTS), default=list(PARTS), help="default: all")
    command.run(parser, main, data.FILES)
