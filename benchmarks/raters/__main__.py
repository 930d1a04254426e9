"""Measure `annoshift raters`. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from annoshift import InputError
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.environment import environment
from benchmarks.raters import panels, real, trial
from benchmarks.raters.simulated import PICKS, World, draw
from benchmarks.speed.measure import cost
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record, Series, Store
from benchmarks.verdicts.summary import table
from benchmarks.verdicts.targets import Target

PARTS = ("simulated", "panels", "crowd-kit", "speed")
_UNLIKE = {"spread": 0.3, "unlike_noise": True}
_GRADES = (-0.5, 0.3, 1.0, 1.6)
_TEAM = World(7, 850, readers=2, uneven=0)
WORLDS = {
    **{f"{count} raters, alike": World(count, each) for count, each in ((5, 300), (20, 300), (200, 100))},
    **{
        f"{count} raters, unlike": World(count, each, **_UNLIKE)
        for count, each in ((5, 300), (20, 300), (200, 100))
    },
    "5 raters, alike, dealt evenly": World(5, uneven=0),
    "5 raters, alike, five grades": World(5, cuts=_GRADES),
    "20 raters, unlike, five grades": World(20, cuts=_GRADES, **_UNLIKE),
    "20 raters, unlike, two to a case": World(20, readers=2, **_UNLIKE),
    "20 raters, unlike, dealt twice as unevenly": World(20, uneven=2, **_UNLIKE),
    "20 raters, unlike, skewed severity, 2,000 ratings each": World(20, 2000, skewed=True, **_UNLIKE),
    "5 raters, alike, no shared case": World(5, 1000, readers=1, uneven=0.4),
    "5 raters, unlike, no shared case": World(5, 1000, readers=1, uneven=0.4, **_UNLIKE),
    "20 raters, one lenient by 13 points": World(20, lenient=0.4),
    **{f"7 raters, alike, a senior reads {cases}": replace(_TEAM, senior=cases) for cases in PICKS},
    **{
        f"7 raters, a lenient senior reads {cases}": replace(_TEAM, senior=cases, lenient=0.5)
        for cases in PICKS
    },
    "4 raters, one guesses 40% of the time": World(4, 2000, uneven=0, guessing=0.4),
    "4 raters, one guesses 20% of the time": World(4, 2000, uneven=0, guessing=0.2),
    "4 raters, alike, and all noisy": World(4, 2000, uneven=0, noise=1.0),
}
_WITH_RIVAL = ("5 raters, unlike", "20 raters, unlike", "200 raters, unlike")
_REAL = {
    "pathologists: 7 raters, 118 slides": real.dealt,
    "HANNA: 3 people and 4 language models, 1,056 stories": real.dealt,
    "LIDC: ratings shuffled among 12 names": real.shuffled,
    "ConvAbuse: ratings shuffled, a senior reads the positives": real.referred,
    "ConvAbuse: ratings shuffled, a senior reads the disagreements": real.referred,
}
_CHECKED = " alike(?!, no shared)|shuffled|skewed"  # the other cells get a quarter of the runs
_MOST_SECONDS, _MOST_GIGABYTES = 60, 2


def main(options: argparse.Namespace) -> int:
    out, seed = options.out.resolve() / "raters", options.seed
    store = Store(out, seed, options.jobs, options.scheduler, code=[Path(__file__).parent])
    runs = {name: partial(trial.simulated, name, world, seed) for name, world in WORLDS.items()}
    runs = runs if "simulated" in options.parts else {}
    if options.data and runs:
        runs |= {name: partial(run, options.data.resolve(), name, seed) for name, run in _REAL.items()}
    records = store.complete(
        Series(name, options.runs if re.search(_CHECKED, name) else -(-options.runs // 4), run)
        for name, run in runs.items()
        if re.search(options.only, name)
    )
    text, targets = _rates(records), list(_targets(records))
    if "panels" in options.parts:
        more, target = panels.measure(store, options)
        text, targets = text + more, targets + target
    missed = any(target.outcome == "missed" for target in targets)
    rows = [(own.name, own.rate, own.outcome, own.worst) for own in targets]
    text = table("Targets", ("target", "measured", "outcome", "worst cell"), rows) + text
    if "crowd-kit" in options.parts:
        text += _beside_rivals(store, environment(out / "crowd-kit", ("crowd-kit==1.4.2",)), seed)
    for more, met in [_convabuse(options.data)] if options.data else []:
        text, missed = text + more, missed or not met
    for more, met in [_speed(seed)] if "speed" in options.parts else []:
        text, missed = text + more, missed or not met
    if not text:
        raise InputError("No cell was chosen. Check --only and --parts; the real cells need --data.")
    text = f"Seed {seed}, {sum(store.seconds.values()) / 60:.0f} CPU-minutes. Rates in %.\n\n{text}"
    write_text(store.folder / "summary.md", text)
    print(text, end="")
    return int(missed)


def _mean(runs: list[Record], key: str) -> float:
    return float(np.mean([run[key] for run in runs]))


def _rates(records: dict[str, list[Record]]) -> str:
    head = (
        "cell",
        "intervals hold",
        "all hold at once",
        "any false flag",
        "median width",
        "raw rates hold",
        "raw rates' false flag",
    )
    rows = [
        (
            name,
            f"{100 * _mean(runs, 'held'):.1f}",
            Rate.of(runs, "all_held"),
            Rate.of(runs, "false_flag"),
            f"{_mean(runs, 'width'):.2f}",
            f"{100 * _mean(runs, 'raw_held'):.0f}",
            Rate.of(runs, "raw_false_flag"),
        )
        for name, runs in records.items()
    ]
    keys = {"first_found": "the first is higher", "first_noisier": "noisier", "pooled": "pooling advised"}
    found = [
        (name, *(Rate.of(runs, key) for key in keys))
        for name, runs in records.items()
        if re.search("lenient|guesses|noisy|evenly$", name)
    ]
    return table("Raters with known gaps", head, rows) + table("Power", ("cell", *keys.values()), found)


def _targets(records: dict[str, list[Record]]) -> Iterator[Target]:
    held = {name: Rate.of(runs, "all_held") for name, runs in records.items()}
    flags = {name: rate for name, runs in records.items() if (rate := Rate.of(runs, "false_flag")).runs}
    if held:
        worst = min(held, key=lambda name: held[name].value)
        yield Target("all intervals hold at once in 93%", 0.93, False, held[worst], worst)
    if flags:
        worst = max(flags, key=lambda name: flags[name].value)
        yield Target("any false flag in at most 5%", 0.05, True, flags[worst], worst)


def _beside_rivals(store: Store, python: Path, seed: int) -> str:
    series = (
        Series(f"crowd-kit: {name}", 1, partial(trial.beside_dawid_skene, python, name, WORLDS[name], seed))
        for name in _WITH_RIVAL
    )
    who = {"our": "annoshift", "raw": "raw rates, or majority", "their": "Dawid–Skene"}
    rows = [
        (name, *(f"{100 * own[f'{key}_error']:.1f}; {100 * own[f'{key}_right']:.1f}" for key in who))
        for name, (own,) in zip(_WITH_RIVAL, store.complete(series).values(), strict=True)
    ]
    return table(
        "The gaps' RMS error in points; the combined labels that are right", ("cell", *who.values()), rows
    )


def _convabuse(data: Path) -> tuple[str, bool]:
    """A rater is one of the average, so their gap is 7/8 of their difference from the other seven."""
    found = list(real.convabuse(data))
    shrunk = {name: plain * (len(found) - 1) / len(found) for name, plain, _ in found}
    rows = [
        (
            name,
            f"{100 * plain:+.1f}",
            f"{100 * shrunk[name]:+.1f}",
            f"{100 * one.gap:+.1f} ({100 * one.low:+.1f} to {100 * one.high:+.1f})",
            one.kind or "",
        )
        for name, plain, one in found
    ]
    largest = {name for name, _, one in sorted(found, key=lambda own: -abs(own[2].gap))[:2] if one.kind}
    met = largest == {"Annotator5", "Annotator7"} and all(
        one.low < shrunk[name] < one.high for name, _, one in found
    )
    head = ("rater", "against co-raters", "times 7/8", "our gap", "stands out")
    return table(f"ConvAbuse, in points: {'met' if met else 'missed'}", head, rows), met


def _speed(seed: int) -> tuple[str, bool]:
    rows, million = [], World(1000, 1000, readers=5, **_UNLIKE)
    worlds = {
        "yes or no, 5 to a case": million,
        "five grades, 5 to a case": replace(million, cuts=_GRADES),
        "five grades, all read every case": replace(million, cuts=_GRADES, readers=1000),
    }
    for name, world in worlds.items():
        with tempfile.TemporaryDirectory() as folder:
            file, *outputs = (
                str(Path(folder, name)) for name in ("ratings.csv", "r.html", "r.json", "out.csv")
            )
            draw(world, np.random.default_rng(seed)).table.to_csv(file, index=False)
            flags = [
                word for pair in zip(("--html", "--json", "--out"), outputs, strict=True) for word in pair
            ]
            before = sum(os.times()[2:4])
            spent = cost("raters", file, "--id", "case", "--rater", "rater", "--label", "label", *flags)
        met = spent.seconds <= _MOST_SECONDS and spent.gigabytes <= _MOST_GIGABYTES
        figures = (f"{spent.seconds:.0f}", f"{sum(os.times()[2:4]) - before:.0f}", f"{spent.gigabytes:.1f}")
        rows.append((name, *figures, "met" if met else "missed"))
    head = ("a million ratings by 1,000 raters", "seconds", "CPU seconds", "GB", "60 s and 2 GB")
    return table("Speed", head, rows), all(row[-1] == "met" for row in rows)


if __name__ == "__main__":
    parser = command.flags("raters", __doc__, runs=200)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS), help="default: all")
    command.run(parser, main, real.FILES)
