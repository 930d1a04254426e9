"""A real Dask scheduler with two worker processes gives the serial results."""

import json
import socket
from functools import partial

import numpy as np
import pytest

import annoshift
from annoshift.synthetic import THESIS_SCENARIOS, draw
from annoshift.util import parallel
from benchmarks.verdicts.cells import simulated_cells
from benchmarks.verdicts.store import Series, Store
from benchmarks.verdicts.trial import trial

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(3)
    scenarios = list(THESIS_SCENARIOS.values()) * 2
    return {f"site {k:02}": draw(scenario, 600, rng) for k, scenario in enumerate(scenarios)}


@pytest.mark.parametrize("reference", ["site 00", None])
def test_many_domains_equal_the_serial_result_when_a_worker_is_killed(cluster, sites, reference):
    def kill_midway(step):
        if step == "Comparing site 03":
            cluster.kill_worker()

    run = partial(annoshift.diagnose, sites, label="label", reference=reference)
    spread = run(scheduler=cluster.address, progress=kill_midway)
    assert len(cluster.workers) == 1
    assert spread.to_dict() == run().to_dict()


def test_the_benchmark_equals_the_serial_one(cluster, tmp_path):
    cell = next(cell for cell in simulated_cells() if cell.name == "thesis, 200: threshold −0.7 in A")
    series = [Series(cell.name, 30, partial(trial, cell, 5))]
    spread = Store(tmp_path / "spread", 5, 1, cluster.address).complete(series)
    assert spread == Store(tmp_path / "serial", 5, 1).complete(series)
    assert len(spread[cell.name]) == 30


def test_items_come_back_in_order_from_both_workers(cluster):
    def square(number):
        import os
        import time

        time.sleep(0.02)
        return number**2, os.getpid()

    squares, pids = zip(*parallel.imap(square, range(30), cluster.address), strict=True)
    assert squares == tuple(number**2 for number in range(30))
    assert set(pids) == {worker.pid for worker in cluster.workers}


def test_an_error_on_a_worker_is_raised_here(cluster):
    with pytest.raises(json.JSONDecodeError):
        list(parallel.imap(json.loads, ["1", "{"], cluster.address))


def test_a_cluster_that_lacks_the_code_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def double(number): return 2 * number")
    monkeypatch.syspath_prepend(tmp_path)
    from only_here import double

    with pytest.raises(annoshift.InputError, match="can't load the work"):
        list(parallel.imap(double, [1], cluster.address))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(annoshift.InputError, match=f"No Dask scheduler answers at {address}"):
            list(parallel.imap(abs, [1], address))


def test_a_scheduler_without_workers_or_that_dies_is_named(bare_cluster, monkeypatch):
    monkeypatch.setattr(parallel, "_PATIENCE", 0.5)
    monkeypatch.setattr(parallel, "_CONNECT", 3)
    with pytest.raises(annoshift.InputError, match="has had no worker"):
        list(parallel.imap(abs, [1], bare_cluster.address))

    def items():
        yield 1
        bare_cluster.close()
        yield from range(5)

    with pytest.raises(annoshift.InputError, match="went away"):
        list(parallel.imap(abs, items(), bare_cluster.address))
