"""How many cases a side it takes to find a gap, or to rule one out."""

from dataclasses import replace
from functools import partial
from statistics import NormalDist

from benchmarks.verdicts.cells import GRADING, NONE, Cell
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.simulated import Latent, Site
from benchmarks.verdicts.store import Series, Store
from benchmarks.verdicts.trial import trial

POWER = 0.8
LADDER = (100, 200, 300, 500, 1000, 2000, 3000, 5000, 10_000)
GAPS = (0.2, 0.1, 0.05, 0.03, 0.0)
SETTINGS = {
    "50% positives, AUROC 0.94": Latent(rows=0),
    "50% positives, AUROC 0.76": Latent(rows=0, noise=1.5),
    "8% positives, AUROC 0.96": Latent(rows=0, thresholds=(1.405,)),
}

Needed = dict[tuple[str, float], tuple[int, Rate] | None]


def cases_needed(store: Store, seed: int, runs: int) -> Needed:
    """For each setting and gap, the first rung at which the verdict is right in 80% of runs."""
    needed: Needed = {(setting, gap): None for setting in SETTINGS for gap in GAPS}
    for rows in LADDER:
        cells = {key: _cell(*key, rows) for key, found in needed.items() if found is None}
        series = [Series(c.name, runs, partial(trial, c, seed, with_rivals=False)) for c in cells.values()]
        records = store.complete(series)
        for key, cell in cells.items():
            if (rate := Rate.of(records[cell.name], "right")).value >= POWER:
                needed[key] = rows, rate
    return needed


def _cell(setting: str, gap: float, rows: int) -> Cell:
    world, normal = SETTINGS[setting], NormalDist()
    threshold = world.thresholds[0]
    moved = normal.inv_cdf(normal.cdf(threshold) - gap) - threshold if gap else 0.0
    world = replace(world, rows=rows, b=Site(cuts=(moved,)))
    return Cell(f"{setting}, {rows:,}", f"gap {gap}", world, GRADING if gap else NONE, gap > 0, True)
