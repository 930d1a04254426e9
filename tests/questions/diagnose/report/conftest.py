"""One real result of each kind, from data whose truth is known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, draw

NAMES = ["Delft", "Leiden"]
LONG_NAMES = [
    f"University Medical Centre of the Province of {name}, Department of Radiology and Nuclear Medicine"
    for name in ("Utrecht", "Groningen", "Limburg", "Drenthe", "Zeeland")
]
MARKUP = ['<script>document.title="ran"</script>', '<img src=x onerror="document.title=1">$a_{$ 東京']
MARKUP_COLUMN = "</td><h1>&amp; {{ 7 * 7 }}"


def thesis(scenario, rows=1500, **options):
    rng = np.random.default_rng(1)
    a, b = draw(REFERENCE, rows, rng), draw(scenario, rows, rng)
    return annoshift.diagnose(a, b, label="label", names=NAMES, **options)


def graded(rng, boundaries, rows=1500, noise=0.4):
    severity = rng.normal(size=rows)
    return pd.DataFrame({"x": rng.normal(severity, noise), "y": np.searchsorted(boundaries, severity)})


def grades(boundaries):
    rng = np.random.default_rng(12)
    a, b = graded(rng, (-0.8, 0.1, 0.8)), graded(rng, boundaries)
    return annoshift.diagnose(a, b, label="y", names=NAMES)


def classes(relabel):
    rng, tables = np.random.default_rng(3), []
    for mapping in ({}, relabel):
        truth = rng.choice(["cyst", "mass", "scar"], 600)
        inputs = {name: rng.normal(3.0 * (truth == name)) for name in ("cyst", "mass", "scar")}
        tables.append(pd.DataFrame({**inputs, "y": [mapping.get(name, name) for name in truth]}))
    return annoshift.diagnose(*tables, label="y", label_kind="classes", names=NAMES)


def continuous():
    rng, tables = np.random.default_rng(4), []
    for offset in (0, 5):
        x = rng.normal(size=600)
        tables.append(pd.DataFrame({"x": x, "y": rng.normal(50 + offset + 10 * x, 4)}))
    return annoshift.diagnose(*tables, label="y", names=NAMES)


def relabelled(change):
    rng = np.random.default_rng(5)
    a, b = draw(REFERENCE, 2000, rng), draw(REFERENCE, 2000, rng)
    b["label"] = change(b["label"], rng)
    return annoshift.diagnose(a, b, label="label", names=NAMES)


def paired(boundaries):
    rng = np.random.default_rng(6)
    severity = rng.normal(size=400)
    a, b = (np.searchsorted(own, rng.normal(severity, 0.2)) for own in ((-0.8, 0.1, 0.8), boundaries))
    return annoshift.diagnose(pd.DataFrame({"Ann": a, "Bo": b}), label="Ann", label_b="Bo", paired=True)


def scores_only():
    rng = np.random.default_rng(7)
    tables = draw(REFERENCE, 800, rng), draw(Scenario(threshold=-0.7), 800, rng)
    a, b = (annoshift.Domain(None, table["label"], scores=table["relevant"]) for table in tables)
    return annoshift.diagnose(a, b, names=NAMES)


def older(**options):
    rng, tables = np.random.default_rng(8), []
    for mean in (55, 65):
        age = rng.normal(mean, 10, 1500)
        severity = rng.normal((age - 60) / 15)
        tables.append(pd.DataFrame({"age": age, "x": rng.normal(severity, 0.5), "y": severity > 0}))
    return annoshift.diagnose(*tables, label="y", names=NAMES, **options)


def many(**options):
    rng = np.random.default_rng(9)
    sites = {"Delft": REFERENCE, "Leiden": Scenario(threshold=-0.7), "Gouda": REFERENCE}
    sites |= {"Breda": Scenario(mean=0.7), "Assen": Scenario(offset=-1.0)}
    return annoshift.diagnose({n: draw(s, 900, rng) for n, s in sites.items()}, label="label", **options)


def unsure_elsewhere():
    """One boundary is moved far, on too few cases to say much about the others."""
    rng = np.random.default_rng(2)
    a, b = graded(rng, (-1.2, 0.2, 1.2), 200), graded(rng, (-1.2, -0.8, 1.2), 200)
    return annoshift.diagnose(a, b, label="y", names=NAMES)


def hospitals(rows, **options):
    """Their names differ only in the middle."""
    rng = np.random.default_rng(11)
    sites = {n: draw(Scenario(threshold=-0.7 * (at == 1)), rows, rng) for at, n in enumerate(LONG_NAMES)}
    return annoshift.diagnose(sites, label="label", **options)


def markup():
    rng = np.random.default_rng(10)
    tables = draw(REFERENCE, 800, rng), draw(Scenario(threshold=-1.5, nuisance_mean=0.5), 800, rng)
    a, b = (
        table.rename(columns={"nuisance": MARKUP_COLUMN}).assign(
            label=np.where(table["label"], "<b>ill</b>", "<i>well"), **{"<hr>": 1}
        )
        for table in tables
    )
    return annoshift.diagnose(a, b, label="label", positive="<b>ill</b>", names=MARKUP)


CASES = {
    **{name: lambda scenario=scenario: thesis(scenario) for name, scenario in THESIS_SCENARIOS.items()},
    "lower": lambda: thesis(Scenario(threshold=0.7), 500),
    "not_tried": lambda: thesis(THESIS_SCENARIOS["nuisance"], 500, harmonise=False),
    "real_gap": lambda: thesis(Scenario(threshold=-1, nuisance_mean=0.4), harmonise=False),
    "vouched": lambda: thesis(Scenario(nuisance_mean=0.5), same_instruments=True),
    "few_rows": lambda: thesis(REFERENCE, 8),
    "weak_model": lambda: thesis(REFERENCE, 300, features="nuisance"),
    "weak_score": lambda: thesis(REFERENCE, 300, score="nuisance"),
    "one_boundary": lambda: grades((-0.8, -0.35, 0.8)),
    "opposite_boundaries": lambda: grades((-1.3, 0.1, 1.3)),
    "swapped_classes": lambda: classes({"cyst": "mass", "mass": "cyst"}),
    "merged_classes": lambda: classes({"cyst": "mass"}),
    "continuous": continuous,
    "noisier": lambda: relabelled(lambda y, rng: y ^ (rng.random(len(y)) < 0.15)),
    "inverted": lambda: relabelled(lambda y, rng: 1 - y),
    "paired": lambda: paired((-0.8, -0.4, 0.8)),
    "paired_alike": lambda: paired((-0.8, 0.1, 0.8)),
    "scores_only": scores_only,
    "older": older,
    "case_mix": lambda: older(case_mix="age"),
    "many": lambda: many(reference="Delft"),
    "markup": markup,
    "unsure_elsewhere": unsure_elsewhere,
    "long_names": lambda: hospitals(500, reference=LONG_NAMES[0]),
    "all_too_small": lambda: hospitals(14),
}


@cache
def _result(name):
    return CASES[name]()


@pytest.fixture(scope="session")
def result_of():
    return _result


@pytest.fixture(params=CASES)
def any_result(request):
    return _result(request.param)


@pytest.fixture(scope="session")
def heart(shared):
    files = [shared / f"heart/processed.{name}.data" for name in ("cleveland", "hungarian", "switzerland")]
    columns = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
    options = {"names": ["Cleveland", "Hungary", "Zürich"], "reference": "Cleveland", "label": "num"}
    return annoshift.diagnose(files, columns=columns.split(","), cut=1, **options)


def pytest_collection_modifyitems(items):
    """One worker runs them all, so that each result is computed once."""
    for item in items:
        if {"result_of", "any_result"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.xdist_group("report"))
