"""Real periods. The label is a measured value under a fixed cut, so its "graders" never change."""

from pathlib import Path

import numpy as np
import pandas as pd

import annoshift
from benchmarks.verdicts.store import Record

TABLES = (
    "light_chains",
    "houses_by_year",
    "storms",
    "vocabulary",
    "lymph_nodes",
    "blood_pressure_by_year",
    "humidity",
)
FILES = tuple(f"sites/{name}.csv" for name in TABLES)
SHARES = (0.25, 0.35, 0.45, 0.55, 0.65)  # of positives
STEP = 0.15


def dated(data: Path, name: str) -> pd.DataFrame:
    """Each period as one year. Humidity has the months of one year, with three airports together."""
    table = pd.read_csv(data / "sites" / f"{name}.csv")
    if name == "humidity":
        return table.assign(date=[f"2013-{month:02}" for month in table.pop("month")])
    return table.assign(date=2000 + pd.factorize(table.pop("site"), sort=True)[0])


def trial(data: Path, name: str, seed: int, run: int) -> Record:
    """One cut throughout, and then that cut moved from the middle period on."""
    table = dated(data, name)
    value, periods = table.pop("value"), np.unique(table["date"])
    cut, later = value.quantile(1 - SHARES[run]), table["date"] >= periods[len(periods) // 2]
    steady = value > cut
    # The cut that moves the later share by most nearly the step, up or down.
    cuts, wanted = np.unique(value), steady[later].mean() + STEP * (-1) ** (run + 1)
    shares = 1 - np.searchsorted(np.sort(value[later]), cuts, "right") / later.sum()
    moved = steady.where(~later, value > cuts[np.abs(shares - wanted).argmin()])
    gap = moved[later].mean() - steady[later].mean()
    first, second = (
        annoshift.drift(table.assign(label=y * 1), time="date", label="label", seed=seed)
        for y in (steady, moved)
    )
    at = str(periods[len(periods) // 2])
    return {
        "periods": len(periods),
        "false": bool(first.changes),
        "undecided": first.undecided,
        "dated": any(str(own.at).startswith(at) and own.low * gap > 0 for own in second.changes)
        if abs(gap) > STEP / 2
        else None,
    }
