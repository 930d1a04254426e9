"""Blank labels: a random rest costs nothing, and the bounds allow for any that were left for a reason."""

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.core.domain import Sample
from annoshift.core.evidence import Evidence, Gap
from annoshift.core.scale import BINARY
from annoshift.engine.gap.blanks import allowing_for_blanks
from tests.helpers import load_embedded
from tests.read.conftest import write

__all__ = ["write"]


def site(seed, blank=(0, 0), cuts=(0,), rows=1200):
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=rows)
    table = pd.DataFrame({"width": rng.normal(severity, 0.4), "depth": rng.normal(severity, 1)})
    return table.assign(
        y=np.where((severity > blank[0]) & (severity < blank[1]), np.nan, np.digitize(severity, cuts))
    )


def holds_zero(result):
    return result.bounds.low < 0 < result.bounds.high and result.annotation.status != "detected"


def test_the_bounds_are_the_worst_case():
    """B labelled 60 cases negative and 20 positive, and left 20 blank that are like the positive ones."""
    y = np.repeat([0.0, 1.0], [60, 20])
    a, b = Sample("a", None, y), Sample("b", None, y, blanks=y)
    evidence = Evidence(None, gap=Gap(0.1, 0.1, 0.05, 0.15, "higher", 0.1))
    gap = allowing_for_blanks(a, b, BINARY, evidence).gap
    assert (gap.low, gap.high, gap.found) == (pytest.approx(0.05 - 20 / 100), 0.15, None)
    gap = allowing_for_blanks(b, a, BINARY, evidence).gap
    assert (gap.low, gap.high, gap.found) == (0.05, pytest.approx(0.15 + 20 / 100), "higher")


HARD = site(2, (0, 0.6))


@pytest.mark.parametrize(
    ("a", "b", "flags"),
    [
        (site(1), HARD, {}),
        (site(1, (-0.6, 0)), site(2), {}),
        (site(1), HARD.fillna(-1), {"uncertain": "drop"}),
        (site(1), HARD.astype({"y": object}).fillna("ask"), {"missing": "ask"}),
        (site(1), HARD, {"score": "width"}),
        (site(1, cuts=(0, 1)), site(2, (0, 0.6), (0, 1)), {}),
    ],
    ids=["in B", "in A", "uncertain", "a word", "a score", "grades"],
)
def test_hard_cases_left_blank_are_no_gap(a, b, flags):
    result = annoshift.diagnose(a, b, label="y", **flags)
    assert holds_zero(result) and result.undecided
    a, b = (own[own["y"].isin([0, 1, 2])] for own in (a, b))
    assert annoshift.diagnose(a, b, label="y", **flags).annotation.status == "detected"  # without those rows


def test_unordered_classes():
    result = annoshift.diagnose(
        site(1, cuts=(0, 1)), site(2, (0, 0.6), (0, 1)), label="y", label_kind="classes"
    )
    assert all(part.gap.low < 0 < part.gap.high for part in result.evidence.parts)


def test_in_one_table_among_many_and_in_any_order():
    every = pd.concat(
        own.assign(site=name) for name, own in zip("abc", (site(1), HARD, site(3)), strict=True)
    )
    found, shuffled = (
        annoshift.diagnose(own, domain="site", label="y").comparisons
        for own in (every, every.sample(frac=1, random_state=0))
    )
    assert all(map(holds_zero, found.values())) and found["b"].bounds == pytest.approx(shuffled["b"].bounds)


def test_a_gap_past_the_blanks_is_still_found():
    assert annoshift.diagnose(site(1), site(2, (-1, -0.7), (-0.8,)), label="y").annotation.kind == "higher"


@pytest.mark.parametrize("by", ["row", "patient"])
def test_a_random_tenth_loses_nothing(by):
    rng, size = np.random.default_rng(0), 8 if by == "patient" else 1
    a, b = (
        own.loc[own.index.repeat(size)].rename_axis("patient_id").reset_index() for own in (site(1), site(2))
    )
    a, b = (
        own.assign(width=rng.normal(own["width"], 0.05), minutes=rng.normal(own["depth"])) for own in (a, b)
    )
    b.loc[b["patient_id"] % 10 > 0, ["y", "minutes"]] = (
        np.nan
    )  # what is filled in with the label is blank too
    assert annoshift.diagnose(a, b, label="y").bounds == annoshift.diagnose(a, b.dropna(), label="y").bounds


def test_paired_cases_that_one_reader_put_off():
    rng = np.random.default_rng(0)
    severity = rng.normal(size=1500)
    ann, bob = rng.normal(severity, 0.5, (2, 1500))
    table = pd.DataFrame({"Ann": (ann > 0) * 1, "Bob": (bob > 0) * 1})
    flags = {"label": "Ann", "label_b": "Bob", "paired": True}
    put_off = table.assign(Bob=table["Bob"].mask((bob > 0) & (bob < 0.6)), x=rng.normal(severity, 0.4))
    assert holds_zero(annoshift.diagnose(put_off, **flags))
    only_positives = table.assign(Bob=table["Bob"].where(ann > 0.3))
    assert holds_zero(annoshift.diagnose(only_positives, **flags))
    tenth = table.assign(Bob=table["Bob"].where(table.index % 10 == 0))
    assert annoshift.diagnose(tenth, **flags).bounds == annoshift.diagnose(tenth.dropna(), **flags).bounds


def test_over_time():
    both = pd.concat([site(1), HARD]).assign(year=2018 + np.arange(2400) // 300)
    assert annoshift.drift(both.dropna(), time="year", label="y").changes
    assert not annoshift.drift(both, time="year", label="y").changes


def test_texts_and_images_are_scored_too(write):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=120)
    table = pd.DataFrame({"site": np.repeat(["a", "b"], [20, 100]), "y": (severity > 0) * 1.0})
    table.loc[(table["site"] == "b") & (abs(severity) < 0.5), "y"] = np.nan
    words = [" ".join(np.where(rng.normal(size=60) < 2 * t, "mass", "clear")) for t in severity]
    pixels = (rng.normal(128 + 40 * t, 6, (32, 32)).clip(0, 255).astype(np.uint8) for t in severity)
    paths = [str(write(f"{k}.png", own)) for k, own in enumerate(pixels)]
    for column, flags in (({"note": words}, {"text": "note"}), ({"path": paths}, {})):
        a, b = load_embedded(table.assign(**column), domain="site", label="y", **flags).samples
        assert a.blanks is None and b.blanks.sum() == pytest.approx(table["y"].isna().sum(), rel=0.3)
