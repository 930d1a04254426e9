"""Measure speed and memory on Linux or macOS. Use an idle machine. Exits with 1 if a target is missed."""

import argparse
import statistics
from collections.abc import Callable

from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.speed import collections, images, peers, tables
from benchmarks.speed.measure import Measured, cost

_HELP_SECONDS = 0.3


def _help() -> list[Measured]:
    seconds = statistics.median(cost("--help").seconds for _ in range(9))
    return [
        Measured("`annoshift --help`", f"{seconds:.2f} s", f"{_HELP_SECONDS} s", seconds <= _HELP_SECONDS)
    ]


PARTS: dict[str, Callable[[argparse.Namespace], list[Measured]]] = {
    "peers": lambda options: peers.measure(options.out.resolve(), options.seed),
    "long": lambda options: tables.long(options.seed),
    "wide": lambda options: tables.wide(options.seed),
    "classes": lambda options: tables.classes(options.seed),
    "pooled": lambda options: tables.pooled(options.seed),
    "small": lambda options: tables.small(options.seed),
    "findings": lambda options: tables.findings(options.seed),
    "texts": lambda options: tables.texts(options.seed),
    "images": lambda options: images.lines(options.data and options.data / "knees"),
    "colour": lambda options: collections.colour(options.data),
    "duplicates": lambda options: collections.copies(options.seed),
    "help": lambda options: _help(),
}


def main(options: argparse.Namespace) -> int:
    head = "| work | measured | target | |\n|---|---|---|---|"
    print(head)
    found: list[Measured] = []
    for name in options.parts:
        lines = PARTS[name](options)
        print(*lines, sep="\n", flush=True)
        found += lines
    write_text(options.out / "speed.md", "".join(f"{line}\n" for line in (head, *found)))
    return int(any(line.met is False for line in found))


if __name__ == "__main__":
    parser = command.flags("speed", __doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    command.run(parser, main)
