"""The benchmark's cells: a way to draw two domains, and what is true of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.verdicts.real import Folders, Knees, Wine
from benchmarks.verdicts.simulated import Classes, Draw, Latent, Site

NONE, GRADING, MIX, BOTH = "no_shift", "annotation", "prevalence", "prevalence_and_annotation"
RECOVERABLE, NONRECOVERABLE = "recoverable_acquisition", "nonrecoverable_acquisition"


@dataclass(frozen=True)
class Cell:
    data: str
    cause: str
    draw: Callable[[np.random.Generator], Draw]
    verdict: str  # the right one
    graded_differently: bool
    assumptions_hold: bool  # inputs show severity alike, once corrected, and the case mix moves one way

    @property
    def name(self) -> str:
        return f"{self.data}: {self.cause}"


def _cell(
    data: str,
    cause: str,
    draw: Callable[[np.random.Generator], Draw],
    verdict: str,
    *,
    graded: bool = False,
    holds: bool = True,
) -> Cell:
    return Cell(data, cause, draw, verdict, graded or verdict in (GRADING, BOTH), holds)


def _threshold(shift: float, mean: float = 0.0) -> Site:
    return Site(cuts=(shift,), mean=mean)


def thesis_scenarios(rows: int) -> list[Cell]:
    cell, world = partial(_cell, f"thesis, {rows:,}"), partial(Latent, rows=rows)
    return [
        cell("no shift", world(), NONE),
        cell("threshold −0.7", world(b=_threshold(-0.7)), GRADING),
        cell("mean +0.7", world(b=Site(mean=0.7)), MIX),
        cell("both", world(b=_threshold(-0.7, 0.7)), BOTH),
        cell("nuisance +2", world(b=Site(nuisance=2)), RECOVERABLE),
        cell("nuisance leaks the label", world(b=Site(leak=True)), RECOVERABLE),
        cell("relevant input −1", world(b=Site(offset=-1)), NONRECOVERABLE, holds=False),
    ]


def simulated_cells() -> list[Cell]:
    sicker, both = Site(mean=0.7), _threshold(-0.7, 0.7)
    curved = partial(Latent, rows=1500, inputs="curved")
    weak = partial(Latent, rows=2000, noise=1.5)
    graders = partial(Latent, rows=2000, grader_noise=0.5)
    rare = partial(Latent, rows=2000, thresholds=(1.405,))
    patients = partial(Latent, rows=1500, per_patient=5)
    aged = partial(Latent, rows=2000, inputs="with_age", b=Site(older=1))
    grades = partial(Latent, rows=1500, thresholds=(-0.5, 0.2, 1.0, 2.0), grader_noise=0.2)
    return [
        *thesis_scenarios(5000),
        _cell("thesis, 5,000", "threshold −0.1", Latent(rows=5000, b=_threshold(-0.1)), GRADING),
        _cell("thesis, 5,000", "a tenth flipped", Latent(rows=5000, b=Site(flips=(0.1, 0.1))), GRADING),
        _cell("thesis, 500", "no shift", Latent(rows=500), NONE),
        _cell("thesis, 500", "threshold −0.2", Latent(rows=500, b=_threshold(-0.2)), GRADING),
        _cell("thesis, 500", "both", Latent(rows=500, b=both), BOTH),
        _cell("thesis, 500", "half the negatives dropped", Latent(rows=500, b=Site(negatives_kept=0.5)), MIX),
        _cell("thesis, 200", "mean +0.7 in A", Latent(rows=200, a=sicker), MIX),
        _cell("thesis, 200", "threshold −0.7 in A", Latent(rows=200, a=_threshold(-0.7)), GRADING),
        _cell(
            "thesis, 1,000", "a fifth of positives missed", Latent(rows=1000, b=Site(flips=(0, 0.2))), GRADING
        ),
        _cell(
            "thesis, 1,000",
            "leak in A, threshold −0.4",
            Latent(rows=1000, a=Site(leak=True), b=_threshold(-0.4)),
            RECOVERABLE,
            graded=True,
        ),
        _cell(
            "thesis, 1,000",
            "nuisance +2, mean +0.7",
            Latent(rows=1000, b=Site(nuisance=2, mean=0.7)),
            RECOVERABLE,
        ),
        _cell("20 curved inputs, 1,500", "threshold −0.3", curved(b=_threshold(-0.3)), GRADING),
        _cell("20 curved inputs, 1,500", "mean +0.7", curved(b=sicker), MIX),
        _cell("20 curved inputs, 1,500", "one relevant input +1", curved(b=Site(offset=1)), RECOVERABLE),
        _cell("weak model, 2,000", "threshold −0.3", weak(b=_threshold(-0.3)), GRADING),
        _cell("weak model, 2,000", "70% of negatives dropped", weak(b=Site(negatives_kept=0.3)), MIX),
        _cell("weak model, 2,000", "both", weak(b=both), BOTH),
        _cell(
            "weak model, 250", "half the negatives dropped", weak(rows=250, b=Site(negatives_kept=0.5)), MIX
        ),
        _cell("noisy graders, 2,000", "threshold +0.3", graders(b=_threshold(0.3)), GRADING),
        _cell("noisy graders, 2,000", "mean +0.7", graders(b=sicker), MIX),
        _cell("8% positives, 2,000", "threshold −0.3", rare(b=_threshold(-0.3)), GRADING),
        _cell("8% positives, 2,000", "mean +0.7", rare(b=sicker), MIX),
        _cell("5 rows a patient, 1,500", "no shift", patients(), NONE),
        _cell("5 rows a patient, 1,500", "threshold −0.4", patients(b=_threshold(-0.4)), GRADING),
        _cell("with age, 2,000", "B older, age declared", aged(declare_age=True), MIX),
        _cell("five grades, 1,500", "mean +0.5", grades(b=Site(mean=0.5)), MIX),
        _cell(
            "five grades, 1,500",
            "two boundaries move apart",
            grades(b=Site(cuts=(-0.3, 0, 0.45, 0))),
            GRADING,
        ),
        _cell(
            "continuous, 500",
            "labels +0.25",
            Latent(rows=500, thresholds=(), grader_noise=0.3, b=_threshold(0.25)),
            GRADING,
        ),
        _cell("four classes, 600", "other shares", Classes(rows=600, shares_b=(0.5, 0.25, 0.15, 0.1)), MIX),
        _cell("four classes, 600", "two swapped", Classes(rows=600, relabel=((0, 1, 1), (1, 0, 1))), GRADING),
        *_hard_cases(),
        _cell("with age, 2,000", "B older, age not declared", aged(), MIX, holds=False),
    ]


def _hard_cases() -> list[Cell]:
    hard = partial(_cell, holds=False)
    return [
        hard(
            "8% positives, 2,000",
            "noisier inputs",
            Latent(rows=2000, thresholds=(1.405,), b=Site(noise=0.5)),
            NONRECOVERABLE,
        ),
        hard(
            "thesis, 1,000", "slightly noisier inputs", Latent(rows=1000, b=Site(noise=0.2)), NONRECOVERABLE
        ),
        hard("thesis, 2,000", "narrower and sicker", Latent(rows=2000, b=Site(mean=0.7, sd=0.5)), MIX),
        hard("thesis, 500", "relevant input −0.15", Latent(rows=500, b=Site(offset=-0.15)), NONRECOVERABLE),
        hard(
            "thesis, 2,000",
            "mean +0.7, relevant input −0.3",
            Latent(rows=2000, b=Site(mean=0.7, offset=-0.3)),
            NONRECOVERABLE,
        ),
        hard("thesis, 2,000", "mean −1, threshold −1", Latent(rows=2000, b=_threshold(-1, -1)), BOTH),
    ]


def knee_conditions(folders: Folders, data: str, components: int | None) -> list[Cell]:
    """The thesis's four conditions that leave the images alone."""
    knees = partial(Knees, folders=folders, components=components)
    return [
        _cell(data, "no shift", knees(), NONE),
        _cell(data, "KL ≥ 1", knees(cut_b=1), GRADING),
        _cell(data, "80% of KL 0 dropped", knees(thinned=0), MIX),
        _cell(data, "both", knees(cut_b=1, thinned=0), BOTH),
    ]


def real_cells(folders: Folders, components: int) -> list[Cell]:
    return [
        *knee_conditions(folders, "knees, 3,300", components),
        _cell("knees, 3,300", "80% of KL 1 dropped", Knees(folders=folders, thinned=1), MIX, holds=False),
        _cell("white wine, 2,449", "no shift", Wine(folders=folders), NONE),
        _cell("white wine, 2,449", "a fifth lifted a grade", Wine(folders=folders, lifted=0.2), GRADING),
        _cell("white wine, 2,449", "70% of low grades dropped", Wine(folders=folders, low_kept=0.3), MIX),
    ]
