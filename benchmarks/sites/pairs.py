"""Pairs of real sites whose labelling gap is known.

A table's `value` was measured, not judged. Labels cut from it by one rule agree exactly, while all else
differs between the sites as it does in life. Moving B's rule plants a gap of known size.
"""

import zlib
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from annoshift import Domain
from annoshift.core.arrays import Floats
from benchmarks.verdicts.simulated import Draw

Kind = Literal["binary", "grades", "continuous"]

_POSITIVE = {"binary": (0.4,), "grades": (0.75, 0.5, 0.25)}  # the pooled share above each cut
_SDS_A_POINT = 2.5  # a normal label that rises by this many SDs a point passes its median by that share


@dataclass(frozen=True)
class Design:
    """How a pair's labels are made. `gap` is a share of B's cases, which moves at each cut."""

    gap: float = 0.0
    kind: Kind = "binary"
    rows: int = 2000
    negatives_kept: float = 1.0  # the share of B's cases with A's lowest label that stay, as after referral
    same_instruments: bool = False


@dataclass(frozen=True)
class Pair:
    table: Path
    a: str
    b: str

    @property
    def name(self) -> str:
        return f"{self.table.stem}: {self.a} and {self.b}"

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])

    def draw(self, design: Design, seed: int) -> tuple[Draw, Floats] | None:
        """The two domains, and A's labels for B's cases. None where the values allow no such labels."""
        rng, sites = self.generator(seed), sites_of(self.table)
        a, b = (sites[self.a], sites[self.b]) if rng.random() < 0.5 else (sites[self.b], sites[self.a])
        sign = rng.choice([-1, 1])
        a, b = (site.sample(min(design.rows, len(site)), random_state=rng) for site in (a, b))
        found = labels(a["value"].to_numpy(float), b["value"].to_numpy(float), design.kind, sign * design.gap)
        if found is None:
            return None
        y_a, y_b, by_a = found
        kept = (by_a > by_a.min()) | (rng.random(len(b)) < design.negatives_kept)
        b, y_b, by_a = b[kept], y_b[kept], by_a[kept]
        sides = (
            Domain(site.drop(columns="value").reset_index(drop=True), y) for site, y in ((a, y_a), (b, y_b))
        )
        options = {"label_kind": design.kind, "same_instruments": design.same_instruments}
        return Draw(*sides, float(np.mean(y_b - by_a)), options), by_a


@cache
def sites_of(table: Path) -> dict[str, pd.DataFrame]:
    """Each site's rows, the largest first."""
    sites = pd.read_csv(table, dtype={"site": str}).groupby("site")
    ranked = sorted(sites, key=lambda site: -len(site[1]))
    return {str(name): rows.drop(columns="site") for name, rows in ranked}


def pairs_in(folder: Path) -> list[Pair]:
    """Every pair of each table's three largest sites."""
    tables = sorted(folder.glob("*.csv"))
    return [Pair(table, a, b) for table in tables for a, b in combinations(list(sites_of(table))[:3], 2)]


def labels(a: Floats, b: Floats, kind: Kind, gap: float) -> tuple[Floats, Floats, Floats] | None:
    """A's labels, B's with the gap planted, and B's by A's rule."""
    pooled = np.r_[a, b]
    if kind != "binary" and len(np.unique(pooled)) < 5:
        return None
    if kind == "continuous":  # in pooled SDs, so that tables can be averaged
        a, b = ((values - pooled.mean()) / pooled.std() for values in (a, b))
        return a, b + _SDS_A_POINT * gap, b
    cuts = np.unique([cut_for(pooled, share) for share in _POSITIVE[kind]])
    moved = np.sort([cut_for(b, np.mean(b >= cut) + gap) for cut in cuts]) if gap else cuts
    y_a, y_b, by_a = (np.searchsorted(at, x, "right") * 1.0 for at, x in ((cuts, a), (moved, b), (cuts, b)))
    missed = abs(np.mean(y_b - by_a) / len(cuts) - gap) > abs(gap) / 2  # few distinct values, or no room
    return None if missed else (y_a, y_b, by_a)


def cut_for(values: Floats, share: float) -> float:
    """The value from which about that share of the values is positive, and some aren't."""
    distinct, counts = np.unique(values, return_counts=True)
    above = 1 - counts.cumsum()[:-1] / len(values)
    return float(distinct[1 + np.argmin(np.abs(above - share))])
