"""Measure whether `pool` picks a good recipe, on a test part of A that it never saw.

--runs is for the simulated cells; those of real sites have a run for each pair. An interrupted run resumes.
Exits with 1 if a target is missed.
"""

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import annoshift
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.pool import knees, speed, summary, worlds
from benchmarks.pool.trial import World, trial
from benchmarks.pool.worlds import Simulated
from benchmarks.rereads.summary import table
from benchmarks.sites.pairs import pairs_in
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Record, Series, Store

_SIMULATED = {
    "alike, A of 100": Simulated(100),
    "alike, A of 500, 50 inputs": Simulated(500, 50),
    "a gap, A of 100, 3 inputs": Simulated(100, 3, shift=0.5),
    "a gap and sicker patients, A of 500, five rows a patient": Simulated(
        500, shift=0.5, mix=0.5, per_patient=5
    ),
    "B heeds another input, A of 2,000": Simulated(2000, turned=0.4),
    "grades, a gap, A of 500": Simulated(500, shift=0.3, kind="grades"),
    "continuous, alike, A of 500, 50 inputs": Simulated(500, 50, kind="continuous"),
    "classes, a gap, A of 300": Simulated(300, shift=0.5, kind="classes"),
}
_SITES = [
    *(("binary", size, gap) for size in (100, 500, 2000) for gap in (0.0, 0.15)),
    ("grades", 500, 0.15),
    ("continuous", 500, 0.15),
]


def _run(world: Callable[[np.random.Generator, int], World | None], name: str, seed: int, run: int) -> Record:
    return trial(world(worlds.generator(seed, name, run), run), run)


def _convabuse(data: Path, seed: int, run: int) -> Record:
    found = annoshift.pool(
        worlds.convabuse(data), domain="rater", label="y", text="text", seed=seed
    ).to_dict()
    return {"best": found["best"], "said": found["recipes"]}


def series(options: argparse.Namespace) -> list[Series]:
    seed, data = options.seed, options.data and options.data.resolve()
    cells = {f"simulated: {name}": (world, options.runs) for name, world in _SIMULATED.items()}
    single = {"speed": partial(speed.times, seed)}
    if data:
        for kind, size, gap in _SITES:
            world = partial(worlds.real_sites, data, kind, size, gap)
            cells[f"sites: {kind}, A of {size:,}, {'a' if gap else 'no'} gap"] = (
                world,
                len(pairs_in(data / "sites")),
            )
        folders = Folders(data, options.out.resolve())
        single |= {
            "ConvAbuse": partial(_convabuse, data, seed),
            "knees: heads": partial(knees.heads, folders, seed),
            "knees: networks": partial(knees.networks, folders, seed),
        }
    every = [Series(name, runs, partial(_run, world, name, seed)) for name, (world, runs) in cells.items()]
    every += [Series(name, 1, run) for name, run in single.items()]
    return [own for own in every if re.search(options.only, own.name)]


def main(options: argparse.Namespace) -> int:
    if not (chosen := series(options)):
        raise annoshift.InputError("No cell was chosen. Check --only; the real ones need --data.")
    store = Store(
        options.out.resolve(), options.seed, options.jobs, options.scheduler, [Path(__file__).parent]
    )
    records = store.complete(chosen)
    sites, simulated = (
        {
            name.removeprefix(kind): list(filter(None, own))
            for name, own in records.items()
            if name.startswith(kind)
        }
        for kind in ("sites: ", "simulated: ")
    )
    single = {name: own[0] for name, own in records.items()}
    lines = summary.targets(sites, simulated, single.get("speed", {}))
    text = f"Seed {options.seed}, {sum(store.seconds.values()) / 60:.0f} CPU-minutes. Rates in %.\n\n"
    text += table("Targets", ("target", "goal", "measured", "outcome"), lines)
    text += summary.of_sites(sites) + summary.of_intervals(simulated, Simulated.rows_of_b)
    for name, networks in (("knees: heads", single.get("knees: networks")), ("ConvAbuse", None)):
        text += summary.of_recipes(name, single[name], networks) if name in single else ""
    text += summary.of_speed(single.get("speed", {}))
    write_text(path := store.folder / "pool.md", text)
    print(text, end="")
    print(f"Written to {path}", file=sys.stderr)
    return int(any(outcome == "missed" for *_, outcome in lines))


if __name__ == "__main__":
    command.run(command.flags("pool", __doc__, runs=40), main, real=("sites", "knees", "raters"))
