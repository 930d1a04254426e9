"""Synthetic reader studies of chest films: false flags among many findings, and a model against a panel."""

import argparse
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import annoshift
from benchmarks.raters.trial import generator
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record, Series, Store
from benchmarks.verdicts.summary import table
from benchmarks.verdicts.targets import Target

RATES = np.array([0.45, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.08, 0.05, 0.04, 0.03, 0.02, 0.01, 0.003])
FINDINGS = [f"finding {k}" for k in range(len(RATES))]
_COMMON, _RARE = 4, 10  # the findings of 20% and of 3%
_RATERS = 8


@dataclass(frozen=True)
class Study:
    cases: int = 500
    readers: int = _RATERS  # of a case; fewer than all are dealt by the case's severity
    uncertain: bool = False  # borderline findings are -1, and most absent ones blank
    lenient: tuple[int, float] | None = None  # a finding, and the rate at which the first rater calls it


@dataclass(frozen=True)
class Model:
    """Beside five readers, who call a finding in 0.7 to 1.3 times its `rate` of cases."""

    calls: float = 1.0  # times the rate
    noise: float = 0.6  # the readers' is 0.6
    cases: int = 500
    rate: float = 0.2
    inside: bool = True  # the truth


STUDIES = {
    "8 raters by 14 findings, alike, 500 films": Study(),
    "the same, 100 films": Study(100),
    "the same, with -1 and blanks": Study(uncertain=True),
    "the same, 1,500 films, three to each, dealt unevenly": Study(1500, 3),
    "500 films, one rater calls a 20% finding in 25%": Study(lenient=(_COMMON, 0.25)),
    "500 films, one rater calls a 20% finding in 30%": Study(lenient=(_COMMON, 0.3)),
    "500 films, one rater calls a 3% finding in 9%": Study(lenient=(_RARE, 0.09)),
}
MODELS = {
    "like the middle reader": Model(),
    "like the middle reader, 2,000 films": Model(cases=2000),
    "like the most lenient reader": Model(1.3),
    "calls 35%": Model(1.75, inside=False),
    "twice as noisy": Model(noise=1.2, inside=False),
    "a 3% finding, like the middle reader": Model(rate=0.03),
    "a 3% finding, which it never calls": Model(1e-9, rate=0.03, inside=False),
}


def draw(study: Study, rng: np.random.Generator) -> pd.DataFrame:
    """Findings go together, as do a patient's films, and a reader's errors on one film."""
    patient = rng.integers(0, int(0.7 * study.cases), study.cases)
    sickness = np.sqrt(0.6) * rng.normal(size=study.cases)[patient] + np.sqrt(0.4) * rng.normal(
        size=study.cases
    )
    own = rng.normal(size=(2, study.cases, len(RATES)))
    severity = 0.6 * sickness[:, None] + 0.8 * (own[0][patient] + own[1]) / np.sqrt(2)
    luck = sickness[:, None] * np.linspace(-1, 1, _RATERS) + rng.gumbel(size=(study.cases, _RATERS))
    rater = np.argsort(-luck, axis=1)[:, : study.readers].ravel()
    case = np.repeat(np.arange(study.cases), study.readers)
    noise = np.resize([0.4, 0.9, 0.6], len(RATES))
    errors = 0.5 * rng.normal(size=(len(case), 1)) + np.sqrt(0.75) * rng.normal(size=(len(case), len(RATES)))
    rates = np.tile(RATES, (_RATERS, 1))
    if study.lenient:
        rates[0, study.lenient[0]] = study.lenient[1]
    above = (severity[case] + noise * errors) / np.hypot(1, noise) + ndtri(rates)[rater]
    labels = (above > 0).astype(float)
    if study.uncertain:
        labels[np.abs(above) < 0.15] = -1
        labels[above < -0.5] = np.nan
    frame = pd.DataFrame(labels, columns=FINDINGS)
    return frame.assign(film=case, patient=patient[case], rater=[f"r{k}" for k in rater])


def of_study(name: str, study: Study, seed: int, run: int) -> Record:
    frame = draw(study, generator(name, seed, run))
    each = annoshift.raters(frame, id="film", rater="rater", group="patient", findings=FINDINGS).findings
    planted = each.pop(FINDINGS[study.lenient[0]]) if study.lenient else None
    return {
        "flag": any(own.flagged for own in each.values()),
        "found": planted and planted.raters["r0"].kind == "higher",
    }


def of_convabuse(data: Path, name: str, seed: int, run: int) -> Record:
    """Each message's raters swap their labels at random, so that none can differ."""
    findings = ["y", "sexist", "harassment"]
    frame = pd.read_csv(data / "raters/convabuse.csv", usecols=["item", "rater", *findings]).sort_values(
        "item"
    )
    order = np.lexsort((generator(name, seed, run).random(len(frame)), frame["item"]))
    frame["rater"] = frame["rater"].to_numpy()[order]
    each = annoshift.raters(frame, id="item", rater="rater", findings=findings).findings
    return {"flag": any(own.flagged for own in each.values()), "found": None}


def of_model(name: str, model: Model, seed: int, run: int) -> Record:
    rng = generator(name, seed, run)
    severity, panel = rng.normal(size=model.cases), list("abcde")
    rates = model.rate * np.r_[np.linspace(0.7, 1.3, len(panel)), model.calls]
    noise = np.r_[np.full(len(panel), Model.noise), model.noise]
    labels = rng.normal(severity[:, None], noise) / np.hypot(1, noise) > -ndtri(rates)
    frame = pd.DataFrame(labels * 1, columns=[*panel, "model"])
    spread = annoshift.raters(frame, raters=list(frame), reference=panel).raters["model"].spread
    return {word: spread == word for word in ("within", "outside", "undecided")}


def measure(store: Store, options: argparse.Namespace) -> tuple[str, list[Target]]:
    """The first study has twice the runs, and those with a lenient rater a quarter."""
    runs, seed, first = options.runs, options.seed, next(iter(STUDIES))
    studies = [
        Series(
            name,
            2 * runs if name == first else -(-runs // (4 if own.lenient else 2)),
            partial(of_study, name, own, seed),
        )
        for name, own in STUDIES.items()
    ]
    if options.data:
        name = "ConvAbuse: three findings, ratings shuffled"
        studies.append(Series(name, -(-runs // 2), partial(of_convabuse, options.data.resolve(), name, seed)))
    models = [Series(name, runs, partial(of_model, name, own, seed)) for name, own in MODELS.items()]
    flags, spreads = (
        store.complete(own for own in some if re.search(options.only, own.name)) for some in (studies, models)
    )
    rows = [(name, len(own), Rate.of(own, "flag"), Rate.of(own, "found")) for name, own in flags.items()]
    text = table("Many findings", ("cell", "runs", "any false flag", "found"), rows)
    words = ("within", "outside", "undecided")
    rows = [
        (name, "inside" if MODELS[name].inside else "outside", *(Rate.of(own, word) for word in words))
        for name, own in spreads.items()
    ]
    text += table("A model against a panel", ("the model", "truth", *words), rows)
    rates = {name: Rate.of(own, "flag") for name, own in flags.items()}
    worst = sorted(rates, key=lambda name: -rates[name].value)[:1]
    return text, [
        Target("any false flag among findings in at most 5%", 0.05, True, rates[name], name) for name in worst
    ]
