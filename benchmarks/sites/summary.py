"""The runs as Markdown tables, and against their targets. Intervals resample whole tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.verdicts.store import Record
from benchmarks.verdicts.summary import table

Runs = Mapping[str, Sequence[Record]]  # by table

GIVEN, MORE, HELD_OUT = "given tables", "more tables", "held-out tables"
MEASURES = {
    "given": "bounds given",
    "holds": "they hold the gap",
    "false_claim": "false claims",
    "found": "gap found",
    "width": "median width",
}
_OF_FULL_RUNS = {
    "seed_changed": "claim changes with the seed",
}
_RIVALS = {
    "shares": "difference in label shares",
    "conditional": "test of P(Y given X)",
    "y_given_x": "DetectShift: P(Y given X) changed",
    "both_conditionals": "DetectShift: and P(X given Y) too",
    "no_allowance": "our two ends, with no allowance",
}
_GOALS = {"holds": 0.93, "false_claim": 0.05, "found": 0.55}
_GOALS_OF_GIVEN = _GOALS | {"found": 0.65, "width": 0.25, "seed_changed": 0.05}
_LOWER_IS_BETTER = ("false_claim", "width", "seed_changed")
_RESAMPLES = 2000


@dataclass(frozen=True)
class Figure:
    """A rate, or the median width, with its 95% interval."""

    key: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if self.key == "width":
            return f"{self.value:.2f} ({self.low:.2f}–{self.high:.2f})"
        return f"{100 * self.value:.0f} ({100 * self.low:.0f}–{100 * self.high:.0f})"


def figure(runs: Runs, key: str) -> Figure | None:
    """Pairs from one table aren't independent, so the bootstrap draws tables."""
    tables = [[run[key] for run in own if run.get(key) is not None] for own in runs.values()]
    if not (tables := [np.array(own, dtype=float) for own in tables if own]):
        return None
    statistic = np.median if key == "width" else np.mean
    draws = np.random.default_rng(0).integers(len(tables), size=(_RESAMPLES, len(tables)))
    again = [statistic(np.concatenate([tables[k] for k in draw])) for draw in draws]
    return Figure(key, float(statistic(np.concatenate(tables))), *np.quantile(again, [0.025, 0.975]))


def joined(*several: Runs) -> Runs:
    names = dict.fromkeys(name for runs in several for name in runs)
    return {name: [run for runs in several for run in runs.get(name, ())] for name in names}


def missed(main: Mapping[str, Runs]) -> Iterator[str]:
    """Each target that a group of tables misses."""
    for group, runs in main.items():
        for key, goal in (_GOALS_OF_GIVEN if group == GIVEN else _GOALS).items():
            found = figure(runs, key)
            if found and (found.value > goal if key in _LOWER_IS_BETTER else found.value < goal):
                yield f"{group}: {(MEASURES | _OF_FULL_RUNS)[key]} is {found.value:.3f}, and the goal {goal}"


def main_table(main: Mapping[str, Runs]) -> str:
    def count(runs: Runs, key: str) -> int:
        return sum(run.get(key) is not None for own in runs.values() for run in own)

    sizes = [f"{len(r)}; {count(r, 'false_claim')}; {count(r, 'found')}" for r in main.values()]
    rows: list[Sequence[object]] = [("tables; pairs that agree; pairs with a gap", *sizes)]
    for key, name in (MEASURES | _OF_FULL_RUNS).items():
        rows.append((name, *(figure(runs, key) or "–" for runs in main.values())))
    return table("Graders who agree, and a gap of 15 points", ("", *main), rows)


def rows_table(
    title: str, first: str, rows: Mapping[str, Runs], keys: Sequence[str] = tuple(MEASURES)
) -> str:
    cells = {name: [figure(runs, key) for key in keys] for name, runs in rows.items()}
    shown = ((name, *(cell or "–" for cell in own)) for name, own in cells.items() if any(own))
    return table(title, (first, *(MEASURES[key] for key in keys)), shown)


def rivals_table(runs: Runs, group: str) -> str:
    """A test gives no interval, and counts as finding a gap whichever way that lies."""
    rows = {
        name: {table: [run[key] for run in own if run.get(key)] for table, own in runs.items()}
        for key, name in _RIVALS.items()
    }
    return rows_table(f"Rivals, on the {group}", "", {**rows, "annoshift": runs}, list(MEASURES)[1:])


def tau_table(runs: Runs) -> str:
    def within(low: float, high: float) -> Runs:
        return {
            name: [r for r in own if r.get("tau") is not None and low <= r["tau"] < high]
            for name, own in runs.items()
        }

    bands = {"under 0.06": (0, 0.06), "0.06 to 0.15": (0.06, 0.15), "over 0.15": (0.15, np.inf)}
    rows = {name: within(*band) for name, band in bands.items()}
    return rows_table("By how much the inputs differ, on all tables", "tau", rows, list(MEASURES)[1:])
