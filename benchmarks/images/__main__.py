"""Measure how well scanner differences between real images are corrected.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from annoshift import InputError
from annoshift.files import write_text
from annoshift.study import degrade
from benchmarks.images import summary
from benchmarks.images.cells import CELLS, trial
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Record, Series, Store

SEED = 2026  # for published figures only: develop on others
_CODE = [
    Path(__file__).with_name("cells.py"),
    Path(__file__).with_name("scanners.py"),
    Path(degrade.__file__),
]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.images", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds knees/")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"), help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cells whose names match")
    parser.add_argument("--runs", type=int, default=10, help="splits a cell; default: %(default)s")
    parser.add_argument("--images", type=int, default=1000, help="a side, at most; default: %(default)s")
    parser.add_argument("--seed", type=int, default=SEED, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, in place of --jobs")
    options = parser.parse_args()
    if min(options.runs, options.images) < 1 or options.seed < 0 or options.jobs == 0:
        parser.error("--runs, --images and --jobs must be 1 or more, and --seed 0 or more")
    if not (options.data / "knees").is_dir():
        parser.error(f"{options.data} lacks knees; docs/benchmarks.md says where to get them")
    try:
        options.cells = [cell for cell in CELLS if re.search(options.only, cell.name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not options.cells:
        parser.error(f"--only matches none of: {'; '.join(cell.name for cell in CELLS)}")
    return options


def _only(run: Callable[[], Record], number: int) -> Record:
    return run()


def main(options: argparse.Namespace) -> int:
    folders = Folders(options.data.resolve(), options.out.resolve() / "images")
    store = Store(folders.out, options.seed, options.jobs, options.scheduler, _CODE)
    # A run is long, so each is a series of its own, stored as soon as it ends.
    runs = {
        f"{cell.name}, {options.images} a side, split {run}": (cell, run)
        for run in range(options.runs)
        for cell in options.cells
    }
    done = store.complete(
        Series(name, 1, partial(_only, partial(trial, cell, folders, options.images, options.seed, run)))
        for name, (cell, run) in runs.items()
    )
    records: dict[str, list[Record]] = {}
    for name, (cell, _) in runs.items():
        records.setdefault(cell.name, []).extend(done[name])
    minutes = sum(store.seconds.values()) / 60
    text = f"Seed {options.seed}, {options.images:,} images a side, {minutes:.0f} CPU-minutes.\n\n"
    write_text(path := store.folder / "summary.md", text := text + summary.tables(records))
    print(text, end="")
    print(f"Written to {path}", file=sys.stderr)
    return int(any(target.outcome == "missed" for target in summary.targets(records)))


if __name__ == "__main__":
    try:
        sys.exit(main(arguments()))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
