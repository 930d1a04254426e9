"""Real raters. Where all read every case, their gaps are known, and some ratings can be withheld."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import annoshift
from annoshift.questions.raters.records import Rater
from benchmarks.raters.simulated import PICKS
from benchmarks.raters.trial import generator, judged
from benchmarks.verdicts.store import Record

FILES = ("raters/convabuse.csv", "raters/hanna.csv", "pathologists/grades.csv", "lidc/ratings.csv")
_JUDGES = ("human1", "human2", "human3", "chatgpt", "beluga", "mistral", "llama")
_READERS = 3


@cache
def _complete(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """A column for each rater, and what the cases are dealt by."""
    if name.startswith("pathologists"):
        wide = pd.read_csv(data / FILES[2]).pivot(index="slide", columns="pathologist", values="grade")
        return wide, wide.mean(axis=1)
    table = pd.read_csv(data / FILES[1])
    return table[[f"{judge}_CH" for judge in _JUDGES]], table["bertscore"]


def dealt(data: Path, name: str, seed: int, run: int) -> Record:
    """Three ratings of each case are kept, and each rater keeps mostly high or mostly low cases."""
    (wide, severity), rng = _complete(data, name), generator(name, seed, run)
    rank = 3.5 * (severity.rank(pct=True).to_numpy() - 0.5)
    luck = np.outer(rank, rng.permutation(np.linspace(-1, 1, wide.shape[1]))) + rng.gumbel(size=wide.shape)
    kept = wide.where(luck >= np.sort(luck)[:, [-_READERS]]).rename_axis(index="case", columns="rater")
    table = kept.stack().dropna().rename("label").reset_index()
    return judged(table, wide.mean() - wide.mean().mean(), alike=False)


def shuffled(data: Path, name: str, seed: int, run: int) -> Record:
    """Radiologists' ratings, given at random to 12 names that differ in the size of their nodules."""
    table, rng = pd.read_csv(data / FILES[3]), generator(name, seed, run)
    table = table.iloc[rng.permutation(len(table))]
    case = pd.factorize(table["nodule_id"])[0]
    rank = 3.5 * (table.groupby(case)["diameter_mm"].mean().rank(pct=True).to_numpy() - 0.5)
    luck = np.outer(rank, np.linspace(-1, 1, 12)) + rng.gumbel(size=(len(rank), 12))
    rater = np.argsort(-luck)[case, table.groupby(case).cumcount()].astype(str)
    ratings = table.assign(case=case, rater=rater, label=table["malignancy"])[
        ["case", "rater", "label", "patient_id"]
    ]
    return judged(ratings, pd.Series(0.0, np.unique(rater)), alike=True, group="patient_id")


def referred(data: Path, name: str, seed: int, run: int) -> Record:
    """Three of a message's annotators, in random order, stand for two first readers and a senior."""
    table, rng = pd.read_csv(data / FILES[0]), generator(name, seed, run)
    table = table.iloc[rng.permutation(len(table))]
    table["rater"] = table.groupby("item").cumcount()
    labels = table.pivot(index="item", columns="rater", values="y").iloc[:, :3].dropna().to_numpy(copy=True)
    labels[~PICKS[name.partition(" reads ")[2]](labels[:, :2], None, None), 2] = np.nan
    wide = pd.DataFrame(labels, columns=["a", "b", "senior"]).rename_axis(index="case", columns="rater")
    return judged(
        wide.stack().dropna().rename("label").reset_index(), pd.Series(0.0, wide.columns), alike=True
    )


def convabuse(data: Path) -> Iterator[tuple[str, float, Rater]]:
    """Each annotator, their mean difference from their co-raters, and our finding."""
    table = pd.read_csv(data / FILES[0])
    each = table.groupby("item")["y"]
    others = (each.transform("sum") - table["y"]) / (each.transform("size") - 1)
    plain = (table["y"] - others).groupby(table["rater"]).mean()
    for name, one in annoshift.raters(table, id="item", rater="rater", label="y").raters.items():
        yield name, float(plain[name]), one
