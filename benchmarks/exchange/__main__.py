"""Set summaries against rows. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.exchange import trials
from benchmarks.rereads import worlds
from benchmarks.sites.__main__ import GAP, _groups
from benchmarks.sites.pairs import Design
from benchmarks.sites.summary import MEASURES, figure
from benchmarks.verdicts.store import Record, Series, Store
from benchmarks.verdicts.summary import table

PARTS = ("sites", "rereads", "size")
_VARIANTS = {
    "four grades": {"kind": "grades"},
    "continuous": {"kind": "continuous"},
    "300 rows": {"rows": 300},
}
_WAYS = ("rows", "summaries")
_MOST_BYTES = 200_000


def _sites(options: argparse.Namespace, store: Store, missed: list[str]) -> str:
    groups = _groups(options.data, options.out.resolve(), "")
    everything = {name: pairs for group in groups.values() for name, pairs in group.items()}
    cells = {name: ({}, group) for name, group in groups.items()} | {"all tables": ({}, everything)}
    cells |= {
        f"{name}, {next(iter(groups))}": (how, next(iter(groups.values()))) for name, how in _VARIANTS.items()
    }
    lines = []
    for name, (how, tables) in cells.items():
        if not re.search(options.only, name):
            continue
        series = {
            Series(f"{design}, {own}", len(pairs), partial(trials.of_sites, pairs, design, options.seed)): own
            for design in (Design(**how), Design(GAP, **how))
            for own, pairs in tables.items()
        }
        records, found = store.complete(series), {}
        for way in _WAYS:
            runs = {own: [] for own in tables}
            for one, own in series.items():
                runs[own] += [record[way] for record in records[one.name] if record]
            found[way] = {key: figure(runs, key) for key in MEASURES}
            lines.append(
                (f"{name} ({sum(map(len, runs.values()))})" * (way == "rows"), way, *found[way].values())
            )
        missed += (f"{name}: {what}" for what in _worse(*found.values()))
    return table("Real sites", ("tables (pairs)", "by", *MEASURES.values()), lines)


def _worse(rows: Record, summaries: Record) -> Iterator[str]:
    if summaries["holds"].value < rows["holds"].value - 0.03:
        yield "the bounds hold over 3 points less often"
    if summaries["false_claim"].value > rows["false_claim"].value:
        yield "false claims are more frequent"
    if summaries["width"].value > 1.25 * rows["width"].value:
        yield "the median width is over 1.25 times that of rows"


def _rereads(options: argparse.Namespace, store: Store, missed: list[str]) -> str:
    cells = {
        "binary": (worlds.Synthetic(), 100),
        "binary, with a gap": (worlds.Synthetic(shift=0.45), 100),
        "binary, 300 a site": (worlds.Synthetic(), 300),
        "four grades": (worlds.Synthetic("grades"), 100),
        "continuous": (worlds.Synthetic("continuous"), 100),
        "four classes": (worlds.Synthetic("classes"), 100),
        "a tenth ungradable": (worlds.Synthetic(ungradable="chance"), 100),
    }
    if options.data:
        cells["real sites"] = partial(worlds.real_sites, options.data, "binary", 0.0), 100
        cells["Wilms tumours"] = partial(worlds.wilms, options.data, False), 100
    series = [
        Series(name, options.runs, partial(trials.of_rereads, name, make, cases, options.seed))
        for name, (make, cases) in cells.items()
        if re.search(options.only, name)
    ]
    lines, exact = [], []
    for name, records in store.complete(series).items():
        runs = list(filter(None, records))
        exact += [run["apart"] for run in runs if not run["masked"] and name != "continuous"]
        apart, ratios = ([run[key] for run in runs] for key in ("apart", "ratio"))
        rates = [
            " / ".join(f"{100 * np.mean([run[way][key] for run in runs]):.0f}" for way in _WAYS)
            if runs[0]["rows"][key] is not None
            else "–"
            for key in ("holds", "false", "found")
        ]
        sizes = (
            f"{np.median(apart):.1%} ({max(apart):.0%})",
            "{:.2f} ({:.2f}–{:.2f})".format(*np.quantile(ratios, [0.5, 0, 1])),
        )
        lines.append((name, len(runs), sum(run["masked"] for run in runs), *sizes, *rates))
    if max(exact, default=0) > 1e-3:
        missed.append("re-reads with no small cell give another interval")
    head = ("", "runs", "masked", "an end moves", "width, over that of rows", "holds", "false", "found")
    note = (
        f"In the {len(exact)} runs with nothing masked, no end moved by over {max(exact, default=0):.3%}.\n\n"
    )
    return table("Re-reads; rates by rows / by summaries", head, lines) + note


def _size(options: argparse.Namespace, store: Store, missed: list[str]) -> str:
    series = [Series(f"{rows:,}", 1, partial(trials.of_size, rows, options.seed)) for rows in (1000, 10**6)]
    lines = []
    for name, (run,) in store.complete(series).items():
        lines.append(
            (
                name,
                *(f"{size / 1000:.1f}" for size in run["bytes"]),
                *(f"{own:.1f}" for own in run["seconds"]),
            )
        )
        missed += [f"the size, at {name} rows"] * (max(run["bytes"]) >= _MOST_BYTES)
    missed += ["the speed"] * (sum(run["seconds"][:-1]) > run["seconds"][-1])
    head = ("rows a site", "A's kB", "B's kB", "summarise", "--against", "combine", "diagnose")
    return table(f"Size, and CPU seconds, with {trials.INPUTS} inputs", head, lines)


def main(options: argparse.Namespace) -> int:
    here, missed = Path(__file__).parent, list[str]()
    code = [here / "trials.py", here.with_name("sites") / "pairs.py", here.with_name("rereads") / "worlds.py"]
    store = Store(options.out.resolve(), options.seed, options.jobs, options.scheduler, code)
    parts = dict(zip(PARTS, (_sites, _rereads, _size), strict=True))
    text = "".join(parts[name](options, store, missed) for name in options.parts)
    text = f"Seed {options.seed}, {sum(store.seconds.values()) / 60:.0f} CPU-minutes.\n\n{text}"
    text += "".join(f"Missed: {target}\n" for target in missed)
    write_text(path := store.folder / "exchange.md", text)
    print(text, end="")
    print(f"Written to {path}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    parser = command.flags("exchange", __doc__, runs=50)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    command.run(parser, main, ("sites", "raters"))
