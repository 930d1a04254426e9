"""Pairs of sites whose gap is known, each with what a reader would say of every case."""

from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.questions.reread.answers import UNGRADABLE
from benchmarks.sites.pairs import Kind, cut_for, labels, pairs_in, sites_of

OFF, NOISE = 0.3, 0.5  # of a simulated reader, in SDs of severity
_CUTS = {"binary": (0.25,), "grades": (-0.7, 0.0, 0.7), "continuous": ()}


@dataclass(frozen=True)
class World:
    a: pd.DataFrame  # each has the columns `case` and `label`, and any inputs
    b: pd.DataFrame
    readings: pd.DataFrame  # a column for each reader, and a row for each case of A and then of B
    gap: Floats  # in all; of unordered classes, for each
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame, in_b: Any, readings: Any, gap: Any, **options: Any) -> "World":
        table = table.assign(case=[f"c{number}" for number in range(len(table))])
        readings = pd.DataFrame(np.asarray(readings).reshape(len(table), -1), table["case"])
        return cls(
            table[~in_b],
            table[in_b],
            readings,
            np.atleast_1d(gap),
            {"label": "label", "id": "case", **options},
        )


@cache
def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False)


def convabuse(data: Path, gap: float, rng: np.random.Generator, run: int) -> World:
    """One rater is the reader. Each of their messages has the label of another rater, picked at random.

    A message's chance of being B's rises from 35% to 75% with the share of its raters who called it abusive.
    """
    ratings = _table(data / "raters" / "convabuse.csv")
    reader = sorted(set(ratings["rater"]))[run % 8]
    read = ratings[ratings["rater"] == reader].set_index("item")["y"]
    others = ratings[ratings["item"].isin(read.index) & (ratings["rater"] != reader)]
    table = others.sample(frac=1, random_state=rng).drop_duplicates("item").set_index("item")
    in_b = rng.random(len(table)) < 0.35 + 0.4 * ratings.groupby("item")["y"].mean()[table.index].to_numpy()
    y = table["y"].to_numpy().copy()
    y[rng.permutation(np.flatnonzero(in_b & (y == 1)))[: round(gap * in_b.sum())]] = 0
    planted = np.mean((y - table["y"])[in_b])
    return World.of(table[["text"]].assign(label=y), in_b, read[table.index], planted, text="text")


def pathologists(data: Path, other: bool, cut: bool, rng: np.random.Generator, run: int) -> World:
    """The slides are halved, with more severe ones in B. One pathologist grades A, and they or another B.

    A third is the reader, and a fourth's grade is the only input.
    """
    grades = _table(data / "pathologists" / "grades.csv").pivot(
        index="slide", columns="pathologist", values="grade"
    )
    first, second, reader, fourth = (
        grades[name].to_numpy() for name in rng.choice(list(permutations(grades, 4)))
    )
    in_b = rng.random(len(grades)) < 0.3 + 0.4 * grades.mean(axis=1).rank(pct=True).to_numpy()
    first, second, reader = (
        (own >= 3) * 1 if cut else own for own in (first, second if other else first, reader)
    )
    table = pd.DataFrame({"fourth": rng.normal(fourth, 0.1), "label": np.where(in_b, second, first)})
    return World.of(table, in_b, reader, np.mean((second - first)[in_b]))


def wilms(data: Path, trials: bool, rng: np.random.Generator, run: int) -> World:
    """The hospitals' own calls, with the central pathologist as the reader.

    The sites are the two trials, whose gap is their difference from that pathologist. Or they are halves of
    all the children, with more of those who relapsed in B, and no gap.
    """
    table = _table(data / "raters" / "wilms.csv")
    in_b = (
        table["trial"] == "NWTS-4" if trials else rng.random(len(table)) < 0.45 + 0.3 * table["relapse"]
    ).to_numpy()
    change = (table["local"] - table["central"]).to_numpy()
    inputs = table[["stage", "age_months"]].assign(label=table["local"])
    return World.of(inputs, in_b, table["central"], (change[in_b].mean() - change[~in_b].mean()) * trials)


def real_sites(data: Path, kind: Kind, gap: float, rng: np.random.Generator, run: int) -> World | None:
    """Labels cut from a measured value, and a simulated reader who sees it with noise and an offset."""
    pairs = pairs_in(data / "sites")
    pair = pairs[run % len(pairs)]
    sites = (sites_of(pair.table)[name] for name in rng.permutation([pair.a, pair.b]))
    a, b = (site.sample(min(2000, len(site)), random_state=rng) for site in sites)
    table, in_b = pd.concat([a, b], ignore_index=True), np.repeat([False, True], [len(a), len(b)])
    value = table.pop("value").to_numpy(float)
    if (found := labels(value[~in_b], value[in_b], kind, gap * rng.choice([-1, 1]))) is None:
        return None
    seen = value + value.std() * rng.normal(rng.choice([-OFF, OFF]), NOISE, len(value))
    shares = {"binary": (0.4,), "grades": (0.75, 0.5, 0.25)}.get(kind)
    if shares is None:
        read = (seen - value.mean()) / value.std()
    else:
        read = np.searchsorted(np.unique([cut_for(value, share) for share in shares]), seen, "right")
    table["label"] = np.r_[found[0], found[1]]
    return World.of(table, in_b, read, np.mean(found[1] - found[2]), label_kind=kind)


@dataclass(frozen=True)
class Synthetic:
    """B's patients are sicker, and its graders see `shift` SDs more. Every grader has an error of 0.3 SD."""

    kind: str = "binary"
    shift: float = 0.0
    mix: float = 0.5
    rarer: float = 0.0  # added to every cut
    per_patient: int = 1
    offsets: tuple[float, ...] = (OFF,)  # of the readers
    noise: float = NOISE
    ungradable: str = ""  # "chance": a tenth of all; "changed": half of those that B's shift has changed
    rows: int = 1500

    def __call__(self, rng: np.random.Generator, run: int) -> World:
        size, classes = 2 * self.rows, self.kind == "classes"
        in_b, patient = np.arange(size) >= self.rows, np.arange(size) // self.per_patient
        first = np.eye(4)[0] if classes else np.ones(1)  # what the sites and their graders differ in
        shape, shared = (size, len(first)), 0.7 * (self.per_patient > 1)
        severity = shared * rng.normal(size=shape)[patient] + np.sqrt(1 - shared**2) * rng.normal(size=shape)
        severity += self.mix * in_b[:, None] * first

        def graded(seen: Floats) -> Any:
            cuts = np.add(_CUTS.get(self.kind, ()), self.rarer)
            return (
                seen.argmax(axis=1)
                if classes
                else np.searchsorted(cuts, seen[:, 0])
                if len(cuts)
                else seen[:, 0]
            )

        seen = rng.normal(severity, 0.3)
        by_a, y = graded(seen), graded(seen + self.shift * in_b[:, None] * first)
        table = pd.DataFrame(rng.normal(severity, 0.7)).add_prefix("x").assign(label=y, patient=patient)
        readings = np.array(
            [graded(rng.normal(severity + off * np.roll(first, 1), self.noise)) for off in self.offsets],
            object,
        ).T
        hidden = {"chance": 0.1, "changed": 0.5 * (y != by_a)}.get(self.ungradable, 0)
        readings[rng.random(size) < hidden] = UNGRADABLE
        change = np.eye(4)[y] - np.eye(4)[by_a] if classes else y - by_a
        return World.of(
            table, in_b, readings, change[in_b].mean(axis=0), group="patient", label_kind=self.kind
        )
