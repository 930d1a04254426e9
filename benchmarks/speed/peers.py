"""A whole diagnosis of the thesis's seven scenarios, beside DetectShift and Evidently on the same draws."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw
from benchmarks.environment import environment
from benchmarks.speed.measure import Measured
from benchmarks.verdicts import detectshift

_FASTER = {5_000: 5, 50_000: 10}  # rows a side, and the target against DetectShift


def measure(out: Path, seed: int) -> list[Measured]:
    pythons = {
        "annoshift": Path(sys.executable),
        "detectshift": detectshift.install(out / "detectshift-env"),
        "evidently": environment(out / "evidently-env", ("evidently==0.7.23", "pandas==2.3.3")),
    }
    found = []
    for rows, target in _FASTER.items():
        rng = np.random.default_rng([seed, rows])
        pairs = [[draw(REFERENCE, rows, rng), draw(b, rows, rng)] for b in THESIS_SCENARIOS.values()]
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "draws.npz"), pairs=np.array(pairs), columns=list(pairs[0][0].columns))
            ours, theirs, drift = (_seconds(python, tool, folder) for tool, python in pythons.items())
        work, least = f"the thesis's scenarios, {rows:,} rows a side", (theirs / ours).min()
        found += [
            Measured(
                f"{work}, against DetectShift",
                f"{ours.mean():.2f} s against {theirs.mean():.1f} s: {theirs.sum() / ours.sum():.0f}× as "
                f"fast, and {least:.0f}× in the worst scenario",
                f"{target}×",
                bool(least >= target),
            ),
            Measured(
                "the same, against Evidently",
                f"{drift.mean():.2f} s; we take {ours.sum() / drift.sum():.1f}× as long",
            ),
        ]
    return found


def _seconds(python: Path, tool: str, folder: str) -> np.ndarray:
    command = [python, "-P", Path(__file__).with_name("peer_worker.py"), tool]
    env = {**os.environ, "DO_NOT_TRACK": "1"}
    done = subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True)
    return np.array(done.stdout.split(), dtype=float)
