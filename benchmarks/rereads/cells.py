"""Simulated domains, with the labels that A's graders would give to B's cases."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.verdicts.real import Folders, Knees
from benchmarks.verdicts.simulated import Draw, Latent, Site

OFFSET, TWIN = "relevant feature −1", "mean −1 and threshold −1"
WEAK, ANNOTATION, BOTH = "both, weak model", "threshold −0.7", "mean 0.7 and threshold −0.7"
_GRADES = (-0.8, 0.1, 0.8)


@dataclass(frozen=True)
class Cell:
    name: str
    world: Latent | Knees
    verdict: str  # the right one
    sheets: tuple[int, ...] = (100,)  # the cases on each
    filled: float = 1.0  # the share of a sheet that is answered

    def draw(self, rng: np.random.Generator) -> tuple[Draw, NDArray[Any]]:
        """The domains, and a second opinion on each case of B, for which its cases are drawn again."""
        world, again = self.world, deepcopy(rng)
        draw = world(rng)
        if isinstance(world, Latent):
            severity = replace(world, noise=0.0, b=replace(world.b, offset=0.0, noise=0.0))(again).b.X["x0"]
            seen = rng.normal(severity, world.grader_noise)
            return draw, world.grade(world.a, seen, rng.random(world.rows))
        return draw, np.asarray(replace(world, cut_b=2)(again).b.y)


def cells(folders: Folders | None) -> list[Cell]:
    def small(**changes: Any) -> Latent:
        return Latent(rows=1000, **changes)

    both, shifted = Site(mean=0.7, cuts=(-0.7,)), Site(cuts=(-0.3,))
    two, flips = "prevalence_and_annotation", (0.1, 0.1)
    simulated = [
        Cell(OFFSET, Latent(rows=5000, b=Site(offset=-1)), "nonrecoverable_acquisition"),
        Cell(TWIN, Latent(rows=5000, b=Site(mean=-1, cuts=(-1.0,))), two),
        Cell(WEAK, Latent(rows=5000, b=both, noise=1.5), two),
        Cell(ANNOTATION, Latent(rows=5000, b=Site(cuts=(-0.7,))), "annotation"),
        Cell(BOTH, Latent(rows=5000, b=both), two),
        Cell(
            "mean 0.7 and relevant feature −0.3",
            Latent(rows=5000, b=Site(mean=0.7, offset=-0.3)),
            "prevalence",
        ),
        Cell("threshold −0.1", Latent(rows=5000, b=Site(cuts=(-0.1,))), "annotation"),
        Cell("no shift", small(), "no_shift"),
        Cell("threshold −0.3, useless inputs", small(b=shifted, noise=30.0), "annotation"),
        Cell("threshold −0.3, 8% positives", small(b=shifted, thresholds=(1.4,)), "annotation"),
        Cell("noisy graders, mean 0.7", small(b=Site(mean=0.7), grader_noise=0.4), "prevalence"),
        Cell("noisy graders, threshold −0.3", small(b=shifted, grader_noise=0.4), "annotation"),
        Cell(
            "noisy graders, relevant feature −1",
            small(b=Site(offset=-1), grader_noise=0.4),
            "nonrecoverable_acquisition",
        ),
        Cell(
            "both flip a tenth, threshold −0.3",
            small(a=Site(flips=flips), b=replace(shifted, flips=flips)),
            "annotation",
        ),
        Cell("threshold −0.3, five rows a patient", small(b=shifted, per_patient=5), "annotation"),
        Cell("threshold −0.3, half of the sheet filled", small(b=shifted), "annotation", filled=0.5),
        Cell("threshold −0.3, two sheets of 50", small(b=shifted), "annotation", sheets=(50, 50)),
        Cell(
            "grades, one boundary −0.4, noisy graders",
            small(
                b=Site(cuts=(0.0, -0.4, 0.0)), a=Site(cuts=(0.0,) * 3), thresholds=_GRADES, grader_noise=0.3
            ),
            "annotation",
        ),
        Cell(
            "continuous, +0.2, noisy graders",
            small(b=Site(cuts=(0.2,)), thresholds=(), grader_noise=0.3),
            "annotation",
        ),
    ]
    if folders is None:
        return simulated
    return [
        *simulated,
        Cell("knees, KL ≥ 1, 80% of KL 0 dropped", Knees(folders=folders, cut_b=1, thinned=0), two),
    ]
