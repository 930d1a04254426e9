"""Measure how often the verdict is wrong. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import re
import sys
from pathlib import Path
from subprocess import CalledProcessError

from annoshift import InputError
from annoshift.files import write_text
from annoshift.tracking import Run, check_store, log_run
from benchmarks.verdicts import summary
from benchmarks.verdicts.parts import PARTS, Benchmark
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Store

SEED = 2026  # for published figures only: develop on others
_REAL = ("knees", "wine/winequality-white.csv", "lidc/ratings.csv", "pathologists/grades.csv")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    parser.add_argument("--data", type=Path, help="the real data; without it, only simulated cells run")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"), help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cells whose names match")
    parser.add_argument("--runs", type=int, default=200, help="a cell; default: %(default)s")
    parser.add_argument("--seed", type=int, default=SEED, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler instead")
    options = parser.parse_args()
    if options.runs < 1 or options.seed < 0 or options.jobs == 0:
        parser.error("--runs and --jobs must be 1 or more, and --seed 0 or more")
    if options.data and (absent := [name for name in _REAL if not (options.data / name).exists()]):
        parser.error(f"{options.data} lacks {', '.join(absent)}; docs/benchmarks.md says where to get them")
    try:
        re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    return options


def main(options: argparse.Namespace) -> int:
    check_store()
    out = options.out.resolve()
    store = Store(out, options.seed, options.jobs, options.scheduler)
    folders = Folders(options.data.resolve(), out) if options.data else None
    benchmark = Benchmark(store, folders, options.seed, options.runs, options.only)
    tables = "".join(part(benchmark) for name, part in PARTS.items() if name in options.parts)
    if not tables:
        raise InputError("No cell was chosen. Check --only and --parts; the real cells need --data.")
    minutes = sum(store.seconds.values()) / 60
    text = f"Seed {options.seed}, {minutes:.0f} CPU-minutes. Rates in %, with 95% intervals.\n\n{tables}"
    write_text(path := store.folder / "summary.md", text)
    print(text, end="")
    settings = {name: getattr(options, name) for name in ("seed", "runs", "only", "parts")}
    metrics = {re.sub(r"\W+", "_", target.name): target.rate.value for target in benchmark.targets}
    children = summary.child_runs(benchmark.records)
    log_run(
        Run(
            "verdict benchmark", settings, metrics, {"kind": "benchmark"}, artifacts=[path], children=children
        )
    )
    print(f"Logged to MLflow, and written to {path}", file=sys.stderr)
    return int(any(target.outcome == "missed" for target in benchmark.targets))


if __name__ == "__main__":
    try:
        sys.exit(main(arguments()))
    except (InputError, CalledProcessError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
