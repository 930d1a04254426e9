"""Measure how often the verdict is wrong. An interrupted run resumes. Exits with 1 if a target is missed."""

import argparse
import re
import sys

from annoshift import InputError
from annoshift.tracking import Run, check_store, log_run
from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.verdicts import summary
from benchmarks.verdicts.parts import PARTS, Benchmark
from benchmarks.verdicts.real import Folders
from benchmarks.verdicts.store import Store

_REAL = ("knees", "wine/winequality-white.csv", "lidc/ratings.csv", "pathologists/grades.csv")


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
    parser = command.flags("verdicts", __doc__, runs=200)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    command.run(parser, main, _REAL)
