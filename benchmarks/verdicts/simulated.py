"""Simulated pairs of domains, whose true labelling gap is known."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from annoshift import Domain
from annoshift.core.arrays import Floats

_TRUTH_ROWS = 2_000_000


@dataclass(frozen=True)
class Draw:
    a: Domain
    b: Domain
    gap: float | None  # in the population; None for unordered classes
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Site:
    """How one domain departs from the reference."""

    mean: float = 0.0  # of the true severity
    sd: float = 1.0
    negatives_kept: float = 1.0  # selection on the reference grader's label
    older: float = 0.0  # in SDs of age, which raises severity
    cuts: tuple[float, ...] = (0.0,)  # added to the grading thresholds, or to a continuous label
    flips: tuple[float, float] = (0.0, 0.0)  # the chance that a negative, and a positive, is mislabelled
    noise: float = 0.0  # added to the inputs' noise
    offset: float = 0.0  # added to the first relevant input
    nuisance: float = 0.0  # added to the last input, which is irrelevant
    leak: bool = False  # the last input is the label plus noise


@dataclass(frozen=True, kw_only=True)
class Latent:
    """Severity is normal, inputs are noisy views of it, and labels cut it. The defaults are the thesis's."""

    rows: int
    a: Site = Site()
    b: Site = Site()
    inputs: Literal["thesis", "curved", "with_age"] = "thesis"
    noise: float = 0.5
    thresholds: tuple[float, ...] = (0.0,)  # none for a continuous label
    grader_noise: float = 0.0
    per_patient: int = 1
    declare_age: bool = False

    def __call__(self, rng: np.random.Generator) -> Draw:
        options = {"case_mix": ["age"]} if self.declare_age else {}
        return Draw(self._domain(self.a, "a", rng), self._domain(self.b, "b", rng), _true_gap(self), options)

    def _domain(self, site: Site, name: str, rng: np.random.Generator) -> Domain:
        severity, age, quirk = self.cases(site, self.rows, rng)
        y = self.grade(site, severity + quirk, rng.random(self.rows))
        noise = self.noise + site.noise
        if self.inputs == "curved":
            views = severity[:, None] + 3 * noise * self._by_patient((self.rows, 12), rng)
            links = [np.tanh, lambda v: np.exp(v / 2), lambda v: v**3 / 8, lambda v: np.abs(v + 1)]
            columns = [links[k % 4](view) for k, view in enumerate(views.T)]
            columns += list(self._by_patient((self.rows, 8), rng).T)
        else:
            relevant, irrelevant = self._by_patient((self.rows, 2), rng).T
            columns = [severity + noise * relevant, irrelevant]
        columns[0] = columns[0] + site.offset
        columns[-1] = y + columns[-1] / 2 if site.leak else columns[-1] + site.nuisance
        frame = pd.DataFrame({f"x{k}": column for k, column in enumerate(columns)})
        if self.inputs == "with_age":
            frame["age"] = 60 + 10 * age
        patients = (
            [f"{name}{k // self.per_patient}" for k in range(self.rows)] if self.per_patient > 1 else None
        )
        return Domain(frame, y, groups=patients)

    def cases(self, site: Site, rows: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Each case's severity, its age, and the error that any grader makes on it."""
        drawn = rows if site.negatives_kept == 1 else int(2 * rows / site.negatives_kept)
        own, age, quirk = self._by_patient((drawn, 3), rng).T
        age = age + site.older
        severity = site.mean + site.sd * (0.6 * age + 0.8 * own if self.inputs == "with_age" else own)
        quirk = self.grader_noise * quirk
        negative = severity + quirk < (self.thresholds or (0.0,))[0]
        kept = np.flatnonzero(~negative | (rng.random(drawn) < site.negatives_kept))[:rows]
        return severity[kept], age[kept], quirk[kept]

    def grade(self, site: Site, seen: Floats, luck: Floats) -> Floats:
        if not self.thresholds:
            return seen + site.cuts[0]
        y = (seen[:, None] >= np.add(self.thresholds, site.cuts)).sum(axis=1)
        return np.where(luck < np.where(y > 0, site.flips[1], site.flips[0]), y == 0, y).astype(float)

    def _by_patient(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """Standard normals, of which a patient's rows share 80% of the variance."""
        own = rng.normal(size=shape)
        if self.per_patient == 1:
            return own
        shared = rng.normal(size=shape)[np.arange(shape[0]) // self.per_patient]
        return np.asarray(np.sqrt(0.8) * shared + np.sqrt(0.2) * own)


@cache
def _true_gap(world: Latent) -> float:
    """Both graders' mean labels on two million of B's cases; exactly 0 if they are the same grader."""
    if (world.a.cuts, world.a.flips) == (world.b.cuts, world.b.flips):
        return 0.0
    rng = np.random.default_rng(0)
    severity, _, quirk = world.cases(world.b, _TRUTH_ROWS, rng)
    seen, luck = severity + quirk, rng.random(_TRUTH_ROWS)
    return float(np.mean(world.grade(world.b, seen, luck) - world.grade(world.a, seen, luck)))


@dataclass(frozen=True, kw_only=True)
class Classes:
    """Four unordered classes, each a normal cloud in six inputs."""

    rows: int
    shares_b: tuple[float, ...] = (0.25, 0.25, 0.25, 0.25)
    relabel: tuple[tuple[int, int, float], ...] = ()  # B calls this class that one, with this chance

    def __call__(self, rng: np.random.Generator) -> Draw:
        names = np.array(["cyst", "fibroma", "lipoma", "sarcoma"])
        domains = []
        for shares, relabel in (((0.25,) * 4, ()), (self.shares_b, self.relabel)):
            true = rng.choice(4, self.rows, p=shares)
            y, luck = true.copy(), rng.random(self.rows)
            for source, target, chance in relabel:
                y[(true == source) & (luck < chance)] = target
            domains.append(Domain(2 * np.eye(4, 6)[true] + rng.normal(size=(self.rows, 6)), names[y]))
        return Draw(domains[0], domains[1], None, {"label_kind": "classes"})
