"""One run: what annoshift and raw rates say of raters whose gaps are known."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import annoshift
from annoshift.core.rules import critical
from benchmarks import peers
from benchmarks.raters.simulated import Draw, World, draw
from benchmarks.verdicts.store import Record

RIVAL_RUNS = 10


def generator(name: str, seed: int, run: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), run])


def simulated(name: str, world: World, seed: int, run: int) -> Record:
    drawn = draw(world, generator(name, seed, run))
    unlike = world.spread or world.lenient or world.unlike_noise or world.guessing
    return judged(drawn.table, drawn.gaps, alike=not unlike)


def judged(table: pd.DataFrame, truth: pd.Series, *, alike: bool, **options: str) -> Record:
    """`table` has the columns case, rater and label. The lenient rater, if there is one, is r0."""
    result = annoshift.raters(table, id="case", rater="rater", label="label", **options)
    ours = pd.DataFrame({name: [one.gap, one.low, one.high] for name, one in result.raters.items()}).T.astype(
        float
    )
    rates = table.groupby("rater")["label"].agg(["mean", "sem"]).loc[ours.index]
    raw, truth, count = rates["mean"] - rates["mean"].mean(), truth.loc[ours.index], len(ours)
    variance = rates["sem"] ** 2 * (1 - 2 / count) + (rates["sem"] ** 2).sum() / count**2
    reach = critical(1 - 0.05 / count) * np.sqrt(variance)
    held = (ours[1] <= truth) & (truth <= ours[2])
    return {
        "held": float(held.mean()),
        "all_held": bool(held.all()),
        "false_flag": bool(result.flagged) if alike else None,
        "first_found": result.raters["r0"].kind == "higher" if "r0" in result.raters else None,
        "first_noisier": result.raters["r0"].noisier if "r0" in result.raters else None,
        "pooled": not (result.flagged or result.undecided),
        "width": float((ours[2] - ours[1]).median()),
        "raw_held": float(((raw - truth).abs() <= reach).mean()),
        "raw_false_flag": bool((raw.abs() > reach).any()) if alike else None,
    }


def beside_dawid_skene(python: Path, name: str, world: World, seed: int, _: int) -> Record:
    """The error of the gaps, and the share of cases whose combined label is right, over several runs."""
    draws = [draw(world, generator(name, seed, run)) for run in range(RIVAL_RUNS)]
    theirs = peers.answers(
        python, Path(__file__).with_name("crowd_kit_worker.py"), (own.table for own in draws)
    )
    each = pd.DataFrame([_errors(own, answer) for own, answer in zip(draws, theirs, strict=True)]).mean()
    return {key: float(value**0.5 if key.endswith("error") else value) for key, value in each.items()}


def _errors(drawn: Draw, answer: dict) -> dict[str, float]:
    result = annoshift.raters(drawn.table, id="case", rater="rater", label="label")
    rates = drawn.table.groupby("rater")["label"].mean()
    gaps = {
        "our": pd.Series({name: one.gap for name, one in result.raters.items()}),
        "raw": rates - rates.mean(),
        "their": pd.Series(answer["gaps"]),
    }
    labels = {
        "our": result.labels["label_aligned"],
        "raw": drawn.table.groupby("case")["label"].mean() > 0.5,
        "their": answer["labels"],
    }
    return {f"{who}_error": ((own - drawn.gaps) ** 2).mean() for who, own in gaps.items()} | {
        f"{who}_right": np.mean(np.asarray(own) == drawn.labels) for who, own in labels.items()
    }
