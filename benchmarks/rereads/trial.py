"""One run: diagnose, draw worksheets, fill them in as the world's reader would, and diagnose with them."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import annoshift
from annoshift import Diagnosis
from annoshift.core.domain import Dataset
from annoshift.questions.diagnose.second_opinions import SecondOpinions
from benchmarks.rereads.worlds import World
from benchmarks.verdicts.store import Record

_FORECASTS_FOLLOWED = 3


@dataclass(frozen=True)
class Cell:
    name: str
    world: Callable[[np.random.Generator, int], World | None]
    batches: tuple[int, ...] = (200,)  # read until it is settled
    filled: float = 1.0  # the share of a sheet that is answered
    shared_out: bool = False  # each case goes to one of the readers, and not to all
    forecast: bool = False  # also read as many more as the report says
    controls: int = 0  # also with so many controls from another site's comparison, in batches of 100
    tolerance: float | None = None


class Desk:
    """Where the sheets of one world are drawn and filled in."""

    def __init__(self, cell: Cell, world: World, folder: Path, seed: int) -> None:
        self.cell, self.world, self.folder, self.seed = cell, world, folder, seed
        self.first = self.diagnosed("B", world.b)

    def diagnosed(self, name: str, b: pd.DataFrame) -> Diagnosis:
        sites = {"A": self.world.a, name: b}
        result = annoshift.diagnose(
            sites, seed=self.seed, tolerance=self.cell.tolerance, **self.world.options
        )
        assert isinstance(result, Diagnosis)
        return result

    def read(self, result: Diagnosis, cases: int) -> Path:
        path = self.folder / f"{len(list(self.folder.glob('*.csv')))}.csv"
        sheet, readings = annoshift.reread(result, path, cases=cases).table, self.world.readings
        ids = sheet["case"].str.removesuffix("-other")
        each = [
            sheet[["reread_code"]].assign(
                label=readings[name][ids].to_numpy(), reread_reader=f"reader {name}"
            )
            for name in readings
        ]
        each = [own[k :: len(each)] if self.cell.shared_out else own for k, own in enumerate(each)]
        pd.concat([own[: round(self.cell.filled * len(own))] for own in each]).to_csv(path, index=False)
        return path

    def with_sheets(self, sheets: list[Path]) -> Diagnosis:
        """What `diagnose(..., reread=sheets)` gives, without fitting the same models again."""
        first = self.first
        assert first.origin is not None and first.fitted is not None
        origin = replace(first.origin, settings=replace(first.origin.settings, reread=sheets))
        opinions = SecondOpinions.read(origin, Dataset((first.fitted.a, first.fitted.b), first.scale))
        return opinions.applied(replace(first, origin=origin))

    def until_settled(self, sheets: list[Path], sizes: Any) -> list[Diagnosis]:
        """The diagnosis after each further batch. A size of 0 is as many as the report asks for."""
        looks = [self.with_sheets(sheets) if sheets else self.first]
        for size in sizes:
            if (reread := looks[-1].reread) and reread.next is None:
                break
            sheets = [*sheets, self.read(looks[-1], size or reread.next.cases)]
            looks.append(self.with_sheets(sheets))
        return looks[1:]


def trial(cell: Cell, seed: int, run: int) -> Record:
    """Empty where the world can't be made."""
    rng = np.random.default_rng([seed, zlib.crc32(cell.name.encode()), run])
    if (world := cell.world(rng, run)) is None:
        return {}
    with TemporaryDirectory() as folder:
        desk = Desk(cell, world, Path(folder), run)
        looks = desk.until_settled([], cell.batches)
        record = {
            "gap": float(np.abs(world.gap).max()),
            "first": _judged(looks[:1], world),
            "all": _judged(looks, world),
        }
        record |= _rivals(looks[0], world, cell.batches[0], rng) | {"removed": _removed(looks[-1], world)}
        if cell.forecast and (asked := looks[0].reread.next):
            later = desk.until_settled([Path(folder, "0.csv")], [0] * _FORECASTS_FOLLOWED)
            said = looks[0].to_dict()["rereads_needed"] is not None
            record["forecast"] = {
                "cases": asked.cases,
                "chance": asked.chance,
                "said": said,
                "settled": later[0].reread.settled,
            }
        if cell.forecast:
            record["followed"] = _judged([looks[0], *(later if asked else [])], world)
        if cell.controls:  # the other site is B under other ids, and its own cases are passed over
            other = desk.diagnosed("C", world.b.assign(case=world.b["case"] + "-other"))
            sheet = desk.read(other, cell.controls + min(cell.controls, len(world.b)))
            record["reused"] = _judged(desk.until_settled([sheet], [100] * 3), world)
    return record


def _holds(result: Diagnosis, world: World) -> bool | None:
    reread = result.reread
    gaps = [reread.direct] if result.scale.ordered else [part.gap for part in reread.parts]
    return reread.direct and all(
        gap.low <= truth <= gap.high for gap, truth in zip(gaps, world.gap, strict=True)
    )


def _judged(looks: list[Diagnosis], world: World) -> Record:
    """A false claim at any look counts, even the model's. A gap is found only by the re-reads."""
    last, real = looks[-1], bool(world.gap.any())
    direct, right = last.reread.direct, "higher" if world.gap[0] > 0 else "lower"
    found = last.reread.found and (not last.scale.ordered or (direct is not None and direct.found == right))
    return {
        "false": None if real else any(one.annotation.status == "detected" for one in looks),
        "found": found if real else None,
        "holds": direct and all(_holds(one, world) is not False for one in looks),
        "width": direct and direct.high - direct.low,
        "of_b": last.reread.cases,
    }


def interval(low: float, high: float, truth: float) -> Record:
    return {
        "false": None if truth else bool(low > 0 or high < 0),
        "found": bool(low > 0 if truth > 0 else high < 0) if truth else None,
        "holds": bool(low <= truth <= high),
        "width": float(high - low),
    }


def _rivals(result: Diagnosis, world: World, cases: int, rng: np.random.Generator) -> Record:
    """On simple random samples of as many cases: B against the reader, and a difference of differences."""
    if not result.scale.ordered or world.readings[0].map(lambda label: isinstance(label, str)).any():
        return {}

    def sample(site: pd.DataFrame, size: int) -> tuple[Any, Any]:
        own = site.sample(min(size, len(site)), random_state=rng)
        return own["label"].to_numpy(float), world.readings[0][own["case"]].to_numpy(float)

    def difference(*samples: tuple[Any, Any]) -> Record:
        changes = [own - read for own, read in samples]
        value = changes[-1].mean() - sum(own.mean() for own in changes[:-1])
        half = 1.96 * np.sqrt(sum(own.var(ddof=1) / len(own) for own in changes))
        return interval(value - half, value + half, float(world.gap[0]))

    both = [sample(site, cases // 2) for site in (world.a, world.b)]
    record = {
        "alone": difference(sample(world.b, cases)),
        "plain": difference(*both),
        "truth": float(world.gap[0]),
    }
    if result.scale.yes_no:  # for ppi_py: how many cases have each label and reading, or no reading
        record["counts"] = [
            [
                *np.bincount((2 * own + read).astype(int), minlength=4).tolist(),
                int((site["label"] == 0).sum() - (own == 0).sum()),
                int(site["label"].sum() - own.sum()),
            ]
            for (own, read), site in zip(both, (world.a, world.b), strict=True)
        ]
    return record


def _removed(result: Diagnosis, world: World) -> float | None:
    """The share of a measured gap that aligning removes. An overshoot leaves a gap too."""
    if not (result.reread.found and result.scale.ordered and world.gap[0]):
        return None
    try:
        table = annoshift.align(result).table
    except annoshift.InputError:
        return 0.0
    return 1 - abs(1 - float(np.mean(table["label"] - table["label_aligned"])) / world.gap[0])
