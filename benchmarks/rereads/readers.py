"""Measure the intervals where cases can't be graded, and where there are several readers.

Each world is one synthetic pair of sites. A run draws 100 of B's cases anew, and simulates their readers.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import annoshift
from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Estimate
from annoshift.core.result import Reread, Result
from annoshift.remedy.cases import Cases
from annoshift.remedy.reread.answers import NO_REASON, Answer
from annoshift.remedy.reread.design import design
from annoshift.remedy.reread.draws import Draw, Drawn
from annoshift.remedy.reread.pooling import Batch
from annoshift.remedy.reread.settle import settle
from benchmarks import command
from benchmarks.rereads.summary import table

_ROWS, _CASES, _NOISE, _REPEATS = 4000, 100, 0.4, 200
Hiding = Callable[[Floats, Floats], Bools]  # from B's label minus the reader's, and a uniform number
_HIDINGS: dict[str, Hiding] = {
    "a tenth, at random": lambda change, luck: luck < 0.1,
    "half of those that B grades higher": lambda change, luck: (change > 0) & (luck < 0.5),
}


@dataclass
class World:
    name: str
    cuts: tuple[float, ...]  # A's; none for a continuous label
    shift: float  # by how many SDs B sees more severity
    rng: np.random.Generator

    def read(self, severity: Floats, shift: float = 0.0) -> Floats:
        seen = self.rng.normal(severity + shift, _NOISE)
        return np.searchsorted(self.cuts, seen) * 1.0 if self.cuts else seen

    def __post_init__(self) -> None:
        of_a, self.severity = self.rng.normal(size=(2, _ROWS))
        a, b = (
            pd.DataFrame({"x": self.rng.normal(own, 0.5), "label": self.read(own, shift)})
            for own, shift in ((of_a, 0.0), (self.severity, self.shift))
        )
        result = annoshift.diagnose(a, b, label="label")
        assert isinstance(result, Result)
        self.result, self.cases = result, Cases(result)
        self.plan = design(self.cases, _CASES, np.ones(_ROWS, bool))

    @cached_property
    def _many(self) -> Floats:
        return np.tile(self.severity, _REPEATS)

    def truth(self, shifts: tuple[float, ...]) -> tuple[float, float]:
        """The gap against such readers' mean, and their kappa, from many readings of all of B."""
        labels = np.array([self.read(self._many, shift) for shift in shifts])
        i, j = np.triu_indices(len(shifts), 1)
        apart = np.mean((labels[i] - labels[j]) ** 2) if len(i) else 0.0
        chance = np.mean((labels[i] - self.rng.permutation(labels[j], axis=1)) ** 2) if len(i) else 1.0
        return float(self.cases.y.mean() - labels.mean()), float(1 - apart / chance)

    def reread(self, shifts: tuple[float, ...], hiding: Hiding | None = None) -> Reread:
        rows: Ints = self.plan.pick(self.rng.random(_ROWS))
        answers: dict[int, dict[str, Answer]] = {row: {} for row in rows}
        for reader, shift in enumerate(shifts):
            labels = self.read(self.severity[rows], shift)
            if hiding:
                labels[hiding(self.cases.y[rows] - labels, self.rng.random(_CASES))] = np.nan
            for row, label in zip(rows, labels, strict=True):
                answers[row][str(reader)] = Answer(label, NO_REASON if np.isnan(label) else "")
        strata = dict(zip(rows, self.plan.strata[rows], strict=True))
        drawn = tuple(Drawn("", stratum, 0, "") for stratum in strata.values())
        draw = Draw("A", "B", True, _ROWS, "", tuple(self.plan.sizes), (), drawn)
        found = settle(self.result, self.cases, [Batch("", draw, answers, strata)]).reread
        assert found is not None
        return found


def _held(estimates: list[Estimate], truth: float) -> tuple[str, str]:
    """How often the intervals hold the truth, and their mean width."""
    share = np.mean([one.low <= truth <= one.high for one in estimates])
    return f"{100 * share:.1f}", f"{np.mean([one.high - one.low for one in estimates]):.2f}"


def _ungradable(world: World, runs: int) -> Iterator[tuple[str, ...]]:
    gap = world.truth((0.0,))[0]
    for name, hiding in _HIDINGS.items():
        found = [world.reread((0.0,), hiding) for _ in range(runs)]
        dropped = [one.ungradable.gap_without if one.ungradable else one.gap for one in found]
        share = np.mean([one.ungradable.share if one.ungradable else 0 for one in found])
        held = (*_held([one.gap for one in found], gap), *_held(dropped, gap))
        yield world.name, f"{gap:+.2f}", f"{name} ({share:.0%})", *held


def _readers(world: World, runs: int) -> Iterator[tuple[str, ...]]:
    for name, shifts in (
        ("2 alike", (0.0, 0.0)),
        ("3 alike", (0.0,) * 3),
        ("2, 0.5 SD apart", (-0.25, 0.25)),
    ):
        (gap, kappa), found = world.truth(shifts), [world.reread(shifts) for _ in range(runs)]
        held = (
            _held([one.gap for one in found], gap)[0],
            _held([one.readers.kappa for one in found], kappa)[0],
        )
        yield world.name, name, *held, f"{100 * np.mean([one.readers.differ for one in found]):.1f}"


def main(options: argparse.Namespace) -> int:
    rng = np.random.default_rng(options.seed)
    worlds = [
        World("binary, no gap", (0.0,), 0.0, rng),
        World("binary, 0.4 SD", (0.0,), 0.4, rng),
        World("four grades, 0.4 SD", (-0.8, 0.1, 0.8), 0.4, rng),
        World("continuous, 0.4 SD", (), 0.4, rng),
    ]
    head = ("world", "true gap", "ungradable", "holds the gap", "width", "if dropped: holds", "width")
    print(table("Ungradable cases", head, [row for one in worlds for row in _ungradable(one, options.draws)]))
    head = ("world", "readers", "holds the gap", "holds the kappa", "said to differ")
    print(table("Several readers", head, [row for one in worlds for row in _readers(one, options.draws)]))
    return 0


if __name__ == "__main__":
    parser = command.flags("rereads.readers", __doc__)
    parser.add_argument("--draws", type=int, default=400, help="a cell; default: %(default)s")
    command.run(parser, main)
