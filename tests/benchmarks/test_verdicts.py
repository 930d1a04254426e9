"""A small seeded part of the verdict benchmark, and its command."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from benchmarks.verdicts.cells import simulated_cells
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.simulated import Latent, Site
from benchmarks.verdicts.targets import Target
from benchmarks.verdicts.trial import trial

SEED = 11
CELLS = {cell.name: cell for cell in simulated_cells()}


def runs(name, count):
    return [trial(CELLS[name], SEED, number) for number in range(count)]


def test_false_claims_and_coverage():
    names = [
        "thesis, 500: no shift",
        "thesis, 500: half the negatives dropped",
        "thesis, 200: mean +0.7 in A",
        "5 rows a patient, 1,500: no shift",
        "8% positives, 2,000: mean +0.7",
    ]
    records = [record for name in names for record in runs(name, 30)]
    # The published rates, 1% and 98%, give about 2 and 3 errors in 150 runs; 5% and 93% give 8 and 10.
    assert Rate.of(records, "claimed").hits <= 4
    assert (Rate.of(records, "covered").runs, Rate.of(records, "covered").hits >= 143) == (150, True)


def test_power_at_500_rows():
    records = runs("thesis, 500: threshold −0.2", 100)
    assert Rate.of(records, "right").value >= 0.62
    assert Rate.of(records, "covered").value >= 0.92


def test_case_mix_fools_the_conditional_test_and_not_the_gap():
    records = runs("thesis, 5,000: mean +0.7", 4)
    hits = {key: Rate.of(records, key).hits for key in ("claimed", "conditional", "inputs_and_shares")}
    assert hits == {"claimed": 0, "conditional": 4, "inputs_and_shares": 0}


def test_true_gap_against_theory():
    drawn = Latent(rows=10, b=Site(mean=0.7, cuts=(-0.7,)))(np.random.default_rng(0))
    assert drawn.gap == approx(stats.norm.cdf(1.4) - stats.norm.cdf(0.7), abs=0.001)


def test_rate_against_wilson():
    rate = Rate.of([{"hit": True}] * 7 + [{"hit": False}] * 13 + [{"hit": None}], "hit")
    assert rate.interval == approx(proportion_confint(7, 20, method="wilson"))


@pytest.mark.parametrize(("hits", "outcome"), [(10, "met"), (14, "within sampling error"), (20, "missed")])
def test_a_target_can_be_missed(hits, outcome):
    assert Target("false claims", 0.05, True, Rate(hits, 200)).outcome == outcome
    assert Target("power", 0.95, False, Rate(200 - hits, 200)).outcome == outcome


def test_the_command_resumes_and_logs_to_mlflow(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    env = {**os.environ, "MLFLOW_TRACKING_URI": uri, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "benchmarks.verdicts", "--parts", "cells", "--only", "200: threshold"]
    command += ["--runs", "26", "--seed", str(SEED), "--jobs", "1", "--out", "out"]

    def tables():
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        return done.stdout.partition("\n")[2]

    first = tables()
    kept, lost = sorted(tmp_path.glob("out/*/runs/*.json"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    assert tables() == first
    assert kept.stat().st_mtime_ns == written

    name = "thesis, 200: threshold −0.7 in A"
    client = mlflow.MlflowClient(uri)
    logged = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    metrics = next(run.data.metrics for run in logged if run.info.run_name == name)
    assert metrics["right"] == Rate.of(runs(name, 26), "right").value
