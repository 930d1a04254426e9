"""One run: what annoshift and its rivals say of a series whose change is known."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

import annoshift
from benchmarks import peers
from benchmarks.drift.simulated import START, World, draw
from benchmarks.raters.trial import generator
from benchmarks.verdicts.store import Record

RIVAL_RUNS = 50


def simulated(name: str, world: World, seed: int, run: int) -> Record:
    drawn = draw(world, generator(name, seed, run))
    result = annoshift.drift(drawn.table, time="date", label="label")
    near = [
        change
        for change in result.changes
        if abs((np.datetime64(change.at, "M") - START).astype(int) - drawn.at) <= 1
        and change.low * drawn.gap > 0
    ]
    return {
        "claimed": bool(result.changes),
        "dated": bool(near) if world.step else None,
        "held": near[0].low <= drawn.gap <= near[0].high if near else None,
        "false": len(result.changes) > len(near[:1]),
        "undecided": result.undecided,
        **_alarms("shares", _share_alarms(drawn.table), world, drawn.at),
    }


def watched(name: str, world: World, seed: int, run: int) -> Record:
    """A run at the end of each month, on all cases so far."""
    drawn = draw(world, generator(name, seed, run))
    alarms = (
        bool(annoshift.drift(drawn.table[: month * world.cases], time="date", label="label").changes)
        for month in range(1, world.months + 1)
    )
    first = next((month for month, alarm in enumerate(alarms) if alarm), world.months)
    changed = drawn.at if world.step else world.months
    soon = {f"within {wait}": changed <= first < changed + wait if world.step else None for wait in (1, 3, 6)}
    return {"false": first < changed, **soon}


def _share_alarms(table: pd.DataFrame) -> list[int]:
    """The months whose share of positives differs from that of all before, with Bonferroni's correction."""
    monthly = table.groupby(table["date"].dt.to_period("M"))["label"].agg(["sum", "size"])
    before, share = monthly.cumsum().shift().iloc[1:], table["label"].mean()
    difference = (monthly["sum"] / monthly["size"]).iloc[1:] - before["sum"] / before["size"]
    z = difference / np.sqrt(share * (1 - share) * (1 / monthly["size"].iloc[1:] + 1 / before["size"]))
    return (1 + np.flatnonzero(2 * ndtr(-z.abs()) < 0.05 / len(z))).tolist()


def _alarms(who: str, months: Sequence[int], world: World, at: int) -> Record:
    """A rival's first alarm is its date."""
    dated = bool(months) and abs(months[0] - at) <= 1
    return {f"{who}_claimed": bool(months), f"{who}_dated": dated if world.step else None}


def nannyml(python: Path, name: str, world: World, seed: int, _: int) -> Record:
    draws = [draw(world, generator(name, seed, run)) for run in range(RIVAL_RUNS)]
    found = peers.answers(python, Path(__file__).with_name("nannyml_worker.py"), (own.table for own in draws))
    runs = [
        {
            key: value
            for who, months in answer.items()
            for key, value in _alarms(who, months, world, own.at).items()
        }
        for own, answer in zip(draws, found, strict=True)
    ]
    return {"runs": runs}
