"""The benchmark's second opinions are the truth, and its results don't depend on where it runs."""

import re
from argparse import Namespace

import numpy as np
import pytest

from benchmarks.rereads import summary
from benchmarks.rereads.__main__ import main
from benchmarks.rereads.cells import OFFSET, TWIN, cells


@pytest.mark.parametrize(
    "cell",
    [cell for cell in cells(None) if cell.name in (OFFSET, TWIN) or "flip" in cell.name],
    ids=lambda cell: cell.name,
)
def test_second_opinions_differ_from_b_by_the_true_gap(cell):
    draw, second = cell.draw(np.random.default_rng(0))
    assert np.mean(draw.b.y - second) == pytest.approx(draw.gap, abs=0.035)
    assert np.corrcoef(second, draw.b.X["x0"])[0, 1] > 0.5


def test_a_missed_target_is_reported():
    record = {"right": False, "covered": True, "width": 2.0, "plain_width": 1.0}
    outcomes = [outcome for *_, outcome in summary.targets({TWIN: [record] * 50})]
    assert outcomes == ["missed", "met", "met", "missed"]


def test_a_cluster_gives_the_same_tables_and_a_second_run_resumes(cluster, tmp_path, capsys):
    def run(folder, scheduler=None):
        only = re.compile("half of the sheet")
        main(
            Namespace(
                data=None, out=tmp_path / folder, only=only, runs=3, seed=1, jobs=1, scheduler=scheduler
            )
        )
        return capsys.readouterr()

    here, there, again = run("here"), run("there", cluster.address), run("here")
    assert "half of the sheet filled | +0.12 |" in here.out
    assert here.out == there.out == again.out
    assert ("1/1" in here.err, "1/1" in again.err) == (True, False)
