"""Measure `annoshift drift`. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from annoshift import InputError
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.drift import real, trial
from benchmarks.drift.simulated import World
from benchmarks.environment import environment
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record, Series, Store
from benchmarks.verdicts.summary import table
from benchmarks.verdicts.targets import Target

PARTS = ("simulated", "watched", "nannyml")
STEADY, STEP, SECOND_YEAR = "steady graders", "a step of 10 points", "a step of 10 points in the second year"
WORLDS = {
    STEADY: World(),
    "steady, with an offset of 0.4 SD in the inputs": World(offset=0.4),
    "steady, with an unrecorded cause each month": World(scatter=0.1),
    "steady, with a rising case mix": World(trend=0.6),
    STEP: World(step=0.1),
    SECOND_YEAR: World(step=0.1, dates=(12, 21)),
    "a step of 5 points": World(step=0.05),
    "10 points, with weak inputs and a stronger season": World(step=0.1, noise=2, season=0.7),
    "10 points, with a case mix that wanders": World(step=0.1, season=0, wander=0.3),
    "10 points, with a new scanner in another month": World(step=0.1, nuisance=1),
    "10 points, in the last month": World(step=0.1, dates=(23, 23)),
    "10 points, in a series of 12 months": World(step=0.1, months=12, dates=(3, 9)),
}
WATCHED = {
    "24 monthly runs: steady graders": World(),
    "24 monthly runs: steady, with an unrecorded cause each month and no season": World(
        scatter=0.1, season=0
    ),
    "24 monthly runs: a step of 10 points, from the 7th to the 18th month": World(step=0.1, dates=(6, 17)),
}
_CHECKED = (STEADY, STEP)  # the other cells get a quarter of the runs


def main(options: argparse.Namespace) -> int:
    out, seed = options.out.resolve() / "drift", options.seed
    store = Store(out, seed, options.jobs, options.scheduler, code=[Path(__file__).parent])
    chosen = {name: world for name, world in WORLDS.items() if re.search(options.only, name)}
    records = store.complete(
        Series(
            name,
            options.runs if name in _CHECKED else -(-options.runs // 4),
            partial(trial.simulated, name, world, seed),
        )
        for name, world in chosen.items()
        if "simulated" in options.parts
    )
    watched = store.complete(
        Series(name, -(-options.runs // (4 if world.step else 2)), partial(trial.watched, name, world, seed))
        for name, world in WATCHED.items()
        if "watched" in options.parts and re.search(options.only, name)
    )
    targets = list(_targets(records | watched))
    text = table(
        "Targets", ("target", "measured", "outcome"), [(own.name, own.rate, own.outcome) for own in targets]
    )
    keys = {
        "false": "any false change",
        "dated": "found within a month",
        "held": "size held",
        "undecided": "can't tell",
        "shares_claimed": "label shares: any alarm",
        "shares_dated": "label shares: within a month",
    }
    rows = [(name, *(Rate.of(runs, key) for key in keys)) for name, runs in records.items()]
    text += table("24 months of 500 cases, with a seasonal case mix", ("cell", *keys.values()), rows)
    keys = {"false": "any false alarm", **{f"within {k}": f"found by run {k} after it" for k in (1, 3, 6)}}
    rows = [(name, *(Rate.of(runs, key) for key in keys)) for name, runs in watched.items()]
    text += table("A run each month, on a growing archive", ("cell", *keys.values()), rows)
    if "nannyml" in options.parts:
        text += _nannyml(
            store,
            environment(out / "nannyml", ("nannyml==0.13.1", "pandas==2.2.3", "statsmodels==0.14.5")),
            seed,
        )
    if options.data:
        text += _real(store, options.data.resolve(), seed)
    if not text:
        raise InputError("No cell was chosen. Check --only and --parts; the real cells need --data.")
    text = f"Seed {seed}, {sum(store.seconds.values()) / 60:.0f} CPU-minutes. Rates in %.\n\n{text}"
    write_text(store.folder / "summary.md", text)
    print(text, end="")
    return int(any(target.outcome == "missed" for target in targets))


def _targets(records: dict[str, list[Record]]) -> Iterator[Target]:
    if STEADY in records:
        yield Target("any false change in at most 5%", 0.05, True, Rate.of(records[STEADY], "false"))
    for name in (name for name in WATCHED if name in records):
        yield Target(f"any false alarm in at most 5% ({name})", 0.05, True, Rate.of(records[name], "false"))
    if STEP in records:
        yield Target("a step found and dated in 90%", 0.9, False, Rate.of(records[STEP], "dated"))


def _nannyml(store: Store, python: Path, seed: int) -> str:
    names = (STEADY, SECOND_YEAR)
    series = (
        Series(f"NannyML: {name}", 1, partial(trial.nannyml, python, name, WORLDS[name], seed))
        for name in names
    )
    steady, step = (own["runs"] for (own,) in store.complete(series).values())
    rows = [
        (
            what,
            Rate.of(steady, f"{who}_claimed"),
            Rate.of(step, f"{who}_claimed"),
            Rate.of(step, f"{who}_dated"),
        )
        for who, what in (("labels", "drift of the labels"), ("performance", "AUROC or accuracy"))
    ]
    return table(
        "NannyML", ("alert", "steady: any alert", "step: any alert", "step: first within a month"), rows
    )


def _real(store: Store, data: Path, seed: int) -> str:
    records = store.complete(
        Series(name, len(real.SHARES), partial(real.trial, data, name, seed)) for name in real.TABLES
    )
    records["all"] = [run for runs in records.values() for run in runs]

    def counted(runs: list[Record], key: str) -> str:
        return f"{(rate := Rate.of(runs, key)).hits} of {rate.runs}"

    rows = [
        (
            name,
            runs[0]["periods"] if name != "all" else "",
            *(counted(runs, key) for key in ("false", "undecided", "dated")),
        )
        for name, runs in records.items()
    ]
    return table(
        "Real periods", ("table", "periods", "any false change", "can't tell", "15 points found"), rows
    )


if __name__ == "__main__":
    parser = command.flags("drift", __doc__, runs=200)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS), help="default: all")
    command.run(parser, main, real.FILES)
