"""Two sites, and a test part of the first."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.pool.trial import World
from benchmarks.sites.pairs import Kind, labels, pairs_in, sites_of

_ROWS_OF_B, _LEAST_TEST, _MOST_TEST = 2000, 500, 5000
_CUTS = {"binary": (0.25,), "grades": (-0.7, 0.0, 0.7)}


def generator(seed: int, cell: str, run: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(cell.encode()), run])


def real_sites(
    data: Path, kind: Kind, size: int, gap: float, rng: np.random.Generator, run: int
) -> World | None:
    """Labels cut from a measured value. A site that leaves too little to test on takes in further ones."""
    pair = pairs_in(data / "sites")[run]
    sites, names = sites_of(pair.table), rng.permutation([pair.a, pair.b])
    a, b, spare = (
        sites[names[0]],
        sites[names[1]],
        [rows for name, rows in sites.items() if name not in names],
    )
    while spare and len(a) < size + _LEAST_TEST:
        a = pd.concat([a, spare.pop(0)])
    if len(a) < size + _LEAST_TEST:
        return None
    a, b = (
        own.sample(min(most, len(own)), random_state=rng)
        for own, most in ((a, size + _MOST_TEST), (b, _ROWS_OF_B))
    )
    found = labels(
        a.pop("value").to_numpy(float), b.pop("value").to_numpy(float), kind, gap * rng.choice([-1, 1])
    )
    if found is None:
        return None
    a, b = a.assign(label=found[0]), b.assign(label=found[1])
    commonest = a["label"][:size].value_counts().max()
    return World(a[:size], b, a[size:], {"label_kind": kind}) if size - commonest >= 10 else None


@dataclass(frozen=True)
class Simulated:
    """Severity is partly seen in the inputs. B's graders see `shift` SDs more, in sicker patients."""

    rows: int
    inputs: int = 10
    shift: float = 0.0
    mix: float = 0.0
    turned: float = 0.0  # B's graders also heed an input that A's ignore, by this weight
    kind: str = "binary"
    per_patient: int = 1
    rows_of_b: int = 1000

    def __call__(self, rng: np.random.Generator, run: int) -> World:
        a, b, test = (
            self._site(rng, self.rows, 0),
            self._site(rng, self.rows_of_b, 1),
            self._site(rng, 20_000, 0),
        )
        return World(
            a, b.assign(patient=-1 - b["patient"]), test, {"label_kind": self.kind, "group": "patient"}
        )

    def _site(self, rng: np.random.Generator, rows: int, in_b: int) -> pd.DataFrame:
        patient, shared = np.arange(rows) // self.per_patient, 0.8 * (self.per_patient > 1)
        shape = rows, self.inputs + 1
        drawn = shared * rng.normal(size=shape)[patient] + np.sqrt(1 - shared**2) * rng.normal(size=shape)
        slopes = np.r_[1 / np.sqrt(np.arange(1, self.inputs)), 0]
        slopes /= np.linalg.norm(slopes)
        x = drawn[:, 1:] + in_b * self.mix * slopes
        seen = 0.8 * x @ slopes + 0.6 * drawn[:, 0] + in_b * (self.shift + self.turned * x[:, -1])
        if self.kind == "classes":
            label = np.array(["cyst", "mass", "scar"])[
                np.c_[seen, rng.normal(x[:, 1]), np.zeros(rows)].argmax(axis=1)
            ]
        else:
            label = np.searchsorted(_CUTS[self.kind], seen) if self.kind in _CUTS else seen
        return pd.DataFrame(x).add_prefix("x").assign(label=label, patient=patient)


def convabuse(data: Path) -> pd.DataFrame:
    """The strictest rater and the most lenient, each on messages of their own."""
    table = pd.read_csv(data / "raters" / "convabuse.csv", keep_default_na=False)
    first, second = (table["rater"] == f"Annotator{number}" for number in (5, 7))
    return table[np.where(pd.factorize(table["item"])[0] % 2, second, first)][["rater", "text", "y"]]
