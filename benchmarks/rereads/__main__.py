"""Measure what re-reads achieve, with real readers and with simulated ones who are noisy and off.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import pandas as pd

import annoshift
from annoshift.util.files import write_text
from benchmarks import command, peers
from benchmarks.rereads import summary, worlds
from benchmarks.rereads.trial import Cell, interval, trial
from benchmarks.rereads.worlds import Synthetic
from benchmarks.verdicts.store import Series, Store

_CODE = (
    Path(annoshift.__file__).parent,
    *(Path(__file__).with_name(f"{name}.py") for name in ("worlds", "trial")),
)
_THREE = (200, 200, 200)


def cells(data: Path | None) -> list[Cell]:
    three = (-0.4, 0.1, 0.5)
    synthetic = [
        Cell("no gap, tolerance of 15 points", Synthetic(), _THREE, forecast=True, tolerance=0.15),
        Cell("0.3 SD", Synthetic(shift=0.3), _THREE, forecast=True),
        Cell("8% positives, no gap", Synthetic(rarer=1.2)),
        Cell("five rows a patient, no gap", Synthetic(per_patient=5)),
        Cell("a reader who guesses, no gap", Synthetic(mix=0.8, noise=20.0)),
        Cell("half of the sheet filled, no gap", Synthetic(), filled=0.5),
        Cell("three readers of every case, 0.4 SD", Synthetic(shift=0.4, offsets=three)),
        Cell("three readers who share the cases out, no gap", Synthetic(offsets=three), shared_out=True),
        Cell("a tenth ungradable, no gap", Synthetic(ungradable="chance")),
        Cell("half of the changed cases ungradable, 0.4 SD", Synthetic(shift=0.4, ungradable="changed")),
        *(
            Cell(f"{kind}, {f'{shift} SD' if shift else 'no gap'}", Synthetic(kind, shift))
            for kind, size in (("grades", 0.4), ("continuous", 0.4), ("classes", 0.8))
            for shift in (0.0, size)
        ),
    ]
    synthetic = [Cell(**vars(cell) | {"name": f"synthetic, {cell.name}"}) for cell in synthetic]
    if data is None:
        return synthetic
    real = [
        Cell(summary.ALIKE, partial(worlds.convabuse, data, 0.0), _THREE, forecast=True, controls=400),
        Cell(summary.GAP, partial(worlds.convabuse, data, 0.13), _THREE, forecast=True, controls=400),
        Cell("pathologists, no gap", partial(worlds.pathologists, data, False, True)),
        Cell("pathologists, another grades B", partial(worlds.pathologists, data, True, True)),
        Cell("pathologists, five grades, no gap", partial(worlds.pathologists, data, False, False)),
        Cell("Wilms tumours, halves", partial(worlds.wilms, data, False)),
        Cell("Wilms tumours, the two trials", partial(worlds.wilms, data, True)),
        Cell(summary.SITES_ALIKE, partial(worlds.real_sites, data, "binary", 0.0), _THREE, forecast=True),
        Cell(summary.SITES_GAP, partial(worlds.real_sites, data, "binary", 0.15), _THREE, forecast=True),
        Cell("real sites, grades, no gap", partial(worlds.real_sites, data, "grades", 0.0)),
        Cell("real sites, continuous, no gap", partial(worlds.real_sites, data, "continuous", 0.0)),
    ]
    return real + synthetic


def main(options: argparse.Namespace) -> int:
    out, seed = options.out.resolve(), options.seed
    store = Store(out, seed, options.jobs, options.scheduler, _CODE)
    chosen = [
        cell for cell in cells(options.data and options.data.resolve()) if re.search(options.only, cell.name)
    ]
    if not chosen:
        raise annoshift.InputError("No cell was chosen. Check --only; the real readers need --data.")
    records = store.complete(Series(cell.name, options.runs, partial(trial, cell, seed)) for cell in chosen)
    if options.ppi:
        counted = [record for own in records.values() for record in own if "counts" in record]
        counts = pd.DataFrame([[*record["counts"][0], *record["counts"][1]] for record in counted])
        for record, found in zip(
            counted,
            peers.answers(options.ppi, Path(__file__).with_name("ppi_worker.py"), [counts]),
            strict=True,
        ):
            record["ppi"] = interval(found["low"], found["high"], record["truth"])
    lines, minutes = summary.targets(records), sum(store.seconds.values()) / 60
    text = f"Seed {seed}, {minutes:.0f} CPU-minutes. Rates in %.\n\n"
    text += summary.table("Targets", ("target", "goal", "measured", "outcome"), lines)
    text += summary.cells(records) + summary.forecasts(records)
    write_text(path := store.folder / "rereads.md", text)
    print(text, end="")
    print(f"Written to {path}", file=sys.stderr)
    return int(any(outcome == "missed" for *_, outcome in lines))


if __name__ == "__main__":
    parser = command.flags("rereads", __doc__, runs=200)
    parser.add_argument("--ppi", type=Path, metavar="PYTHON", help="of an environment with ppi-python")
    command.run(parser, main, real=("raters", "pathologists", "sites"))
