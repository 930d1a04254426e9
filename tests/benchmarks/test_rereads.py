"""The benchmark's worlds have the gaps that they claim, and its results don't depend on where it runs."""

import re
from argparse import Namespace

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.rereads import summary, worlds
from benchmarks.rereads.__main__ import main


def test_a_synthetic_world_has_the_gap_and_the_reader_that_it_describes():
    world = worlds.Synthetic(shift=0.4, rows=20_000)(np.random.default_rng(0), 0)
    by_grader, by_reader = np.hypot(1, 0.3), np.hypot(1, worlds.NOISE)
    assert world.gap[0] == pytest.approx(norm.cdf(0.65 / by_grader) - norm.cdf(0.25 / by_grader), abs=0.01)
    assert world.readings[0][world.a["case"]].mean() == pytest.approx(norm.cdf(0.05 / by_reader), abs=0.01)


def test_no_message_of_convabuse_has_its_readers_own_label(shared):
    world = worlds.convabuse(shared, 0.13, np.random.default_rng(0), 4)
    assert world.gap[0] == pytest.approx(-0.13, abs=0.002)
    assert (world.readings[0][world.a["case"]].to_numpy() - world.a["label"]).mean() > 0.08


def test_a_missed_target_is_reported():
    record = {"first": {"false": True, "holds": True}, "all": {"false": False}}
    assert [outcome for *_, outcome in summary.targets({summary.ALIKE: [record] * 50})] == [
        "missed",
        "met",
        "met",
    ]


def test_a_cluster_gives_the_same_tables_and_a_second_run_resumes(cluster, tmp_path, capsys):
    def run(folder, scheduler=None):
        options = {"data": None, "ppi": None, "runs": 2, "seed": 1, "jobs": 1, "scheduler": scheduler}
        main(Namespace(out=tmp_path / folder, only=re.compile("half of the sheet"), **options))
        return capsys.readouterr()

    here, there, again = run("here"), run("there", cluster.address), run("here")
    assert "half of the sheet filled, no gap | 2 | 0.00 |" in here.out
    assert here.out == there.out == again.out
    assert ("1/1" in here.err, "1/1" in again.err) == (True, False)
