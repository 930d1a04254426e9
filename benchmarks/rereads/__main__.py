"""Measure what re-reads and aligned labels achieve, with second opinions simulated from the known truth.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import annoshift
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.rereads import summary
from benchmarks.rereads.cells import cells
from benchmarks.rereads.pooling import pooling, settings
from benchmarks.rereads.trial import trial
from benchmarks.verdicts.real import Folders, embed_knees
from benchmarks.verdicts.store import Series, Store

_SOURCE = Path(annoshift.__file__).parent
_CODE = (
    _SOURCE / "remedy",
    *(Path(__file__).with_name(f"{name}.py") for name in ("cells", "trial", "pooling")),
)
_FEWER_ON_KNEES = 4, 8  # the runs of a cell, and of a training setting, are divided by these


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
        if re.search(options.only, cell.name)
    ]
    trainings = [
        Series(one.name, of_training, partial(pooling, one, seed))
        for one in (settings(folders) if folders else [])
        if re.search(options.only, one.name)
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
    command.run(command.flags("rereads", __doc__, runs=200), main)
