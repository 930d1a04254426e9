"""Measure how well scanner differences between real images are corrected, or else allowed for.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from annoshift import InputError
from annoshift.study import degrade
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.images import cells, skin, summary
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Record, Series, Store

_CODE = [
    Path(__file__).with_name("cells.py"),
    Path(__file__).with_name("scanners.py"),
    Path(__file__).with_name("skin.py"),
    Path(degrade.__file__),
]


def _only(run: Callable[[], Record], number: int) -> Record:
    return run()


def main(options: argparse.Namespace) -> int:
    trials = {cell: module.trial for module in (cells, skin) for cell in module.CELLS}
    chosen = [cell for cell in trials if re.search(options.only, cell.name)]
    if not chosen:
        raise InputError(f"--only matches none of: {'; '.join(cell.name for cell in trials)}")
    if options.data is None or options.images < 1:
        raise InputError("Give --data, the folder that holds knees/ and skin/, and 1 or more --images.")
    folders = Folders(options.data.resolve(), options.out.resolve() / "images")
    store = Store(folders.out, options.seed, options.jobs, options.scheduler, _CODE)
    # A run is long, so each is a series of its own, stored as soon as it ends.
    runs = {
        f"{cell.name}, {options.images} a side, split {run}": (cell, run)
        for run in range(options.runs)
        for cell in chosen
    }
    done = store.complete(
        Series(
            name, 1, partial(_only, partial(trials[cell], cell, folders, options.images, options.seed, run))
        )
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
    parser = command.flags("images", __doc__, runs=10)
    parser.add_argument("--images", type=int, default=1000, help="a side, at most; default: %(default)s")
    command.run(parser, main)
