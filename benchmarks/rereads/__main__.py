"""Measure what re-reads and aligned labels achieve, with second opinions simulated from the known truth.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import annoshift
from annoshift.files import write_text
from benchmarks.rereads import summary
from benchmarks.rereads.cells import cells
from benchmarks.rereads.pooling import pooling, settings
from benchmarks.rereads.trial import trial
from benchmarks.verdicts.real import Folders, embed_knees
from benchmarks.verdicts.store import Series, Store

SEED = 2026  # for published figures only: develop on others
_SOURCE = Path(annoshift.__file__).parent
_CODE = (
    _SOURCE / "remedy",
    _SOURCE / "_remedies.py",
    *(Path(__file__).with_name(f"{name}.py") for name in ("cells", "trial", "pooling")),
)
_FEWER_ON_KNEES = 4, 8  # the runs of a cell, and of a training setting, are divided by these


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rereads", description=__doc__)
    parser.add_argument("--data", type=Path, help="the real data; without it, only simulated cells run")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"), help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cells whose names match")
    parser.add_argument("--runs", type=int, default=200, help="a simulated cell; default: %(default)s")
    parser.add_argument("--seed", type=int, default=SEED, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler instead")
    options = parser.parse_args()
    if options.runs < 1 or options.seed < 0 or options.jobs == 0:
        parser.error("--runs and --jobs must be 1 or more, and --seed 0 or more")
    if options.data and not (options.data / "knees").exists():
        parser.error(f"{options.data} lacks knees; docs/benchmarks.md says where to get them")
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    return options


def main(options: argparse.Namespace) -> int:
    out, seed = options.out.resolve(), options.seed
    store = Store(out, seed, options.jobs, options.scheduler, _CODE)
    folders = Folders(options.data.resolve(), out) if options.data else None
    on_knees, of_training = (max(options.runs // fewer, 1) for fewer in _FEWER_ON_KNEES)
    trials = [
        Series(
            cell.name, on_knees if cell.name.startswith("knees") else options.runs, partial(trial, cell, seed)
        )
        for cell in cells(folders)
        if options.only.search(cell.name)
    ]
    trainings = [
        Series(one.name, of_training, partial(pooling, one, seed))
        for one in (settings(folders) if folders else [])
        if options.only.search(one.name)
    ]
    if not trials and not trainings:
        raise annoshift.InputError("No cell was chosen. Check --only; the knees need --data.")
    if folders:
        embed_knees(folders)
    records, lines, tables = store.complete(trials), [], ""
    if records:
        lines = summary.targets(records)
        tables = summary.table("Targets", ("target", "goal", "measured", "outcome"), lines)
        tables += summary.rereads(records) + summary.aligning(records)
    tables += summary.pooling(store.complete(trainings))
    minutes = sum(store.seconds.values()) / 60
    text = f"Seed {seed}, {minutes:.0f} CPU-minutes. Second opinions are simulated. Rates in %.\n\n{tables}"
    write_text(path := store.folder / "rereads.md", text)
    print(text, end="")
    print(f"Written to {path}", file=sys.stderr)
    return int(any(outcome == "missed" for *_, outcome in lines))


if __name__ == "__main__":
    try:
        sys.exit(main(arguments()))
    except annoshift.InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
