"""Measure --by, --findings, --text and --weights.

An interrupted run resumes. Exits with 1 if a target is missed.
"""

import argparse
import re
from functools import partial
from pathlib import Path

from annoshift.util.files import write_text
from benchmarks import command
from benchmarks.questions import cells
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Series, Store
from benchmarks.verdicts.summary import table
from benchmarks.verdicts.targets import Target

_OPPOSITE, _ONE = (cells.GAP, -cells.GAP), (cells.GAP, cells.GAP)
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# What is counted in each cell, with any goal. One under a half is a most, and the others a least.
_COUNTED: dict[str, list[tuple[str, str, float | None]]] = {
    "opposite gaps, --by": [("both", "both found", 0.9), ("differ", "shown to differ", None)],
    "opposite gaps, --case-mix": [("pooled", "advised to pool", 0.05)],
    "one gap, --by": [("differ", "shown to differ", 0.05)],
    "no gap, --by": [("any", "any claim", None)],
    "no gap, --case-mix": [("any", "any claim", 0.05)],
    "14 findings graded alike": [("any", "any claim", 0.05)],
    "a survey, with --weights": [("holds", "the bounds hold", 0.93)],
    "a survey, without": [("holds", "the bounds hold", None)],
    "ConvAbuse": [("holds", "the bounds hold", 0.9), ("found", "10 points or more found", None)],
    "ConvAbuse, sentence encoder": [
        ("holds", "the bounds hold", 0.9),
        ("found", "10 points or more found", None),
    ],
}


def main(options: argparse.Namespace) -> int:
    trials = [
        *(partial(cells.subgroups, gaps, asked) for gaps, asked in ((_OPPOSITE, True), (_OPPOSITE, False))),
        partial(cells.subgroups, _ONE, True),
        *(partial(cells.subgroups, (0, 0), asked) for asked in (True, False)),
        cells.findings,
        *(partial(cells.weights, weighted) for weighted in (True, False)),
        *(partial(cells.text, options.data, encoder) for encoder in (None, _ENCODER)),
    ]
    store = Store(
        options.out / "questions", options.seed, options.jobs, options.scheduler, [Path(__file__).parent]
    )
    records = store.complete(
        Series(name, len(cells.RATER_PAIRS) if real else options.runs, partial(trial, options.seed))
        for name, trial in zip(_COUNTED, trials, strict=True)
        for real in [name.startswith("ConvAbuse")]
        if re.search(options.only, name) and (options.data or not real)
    )
    rows = []
    for name, runs in records.items():
        for key, what, goal in _COUNTED[name]:
            rate = Rate.of(runs, key)
            outcome = Target(name, goal, goal < 0.5, rate).outcome if goal else ""
            rows.append(
                (name, what, rate, f"{'≤' if goal < 0.5 else '≥'} {100 * goal:g}" if goal else "", outcome)
            )
    text = table(f"Seed {options.seed}", ("cell", "counted", "% of runs", "goal", "outcome"), rows)
    write_text(store.folder / "summary.md", text)
    print(text, end="")
    return int(any(row[-1] == "missed" for row in rows))


if __name__ == "__main__":
    command.run(command.flags("questions", __doc__, runs=100), main, real=("raters",))
