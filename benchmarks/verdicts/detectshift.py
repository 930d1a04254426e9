"""DetectShift (arXiv:2205.08340) on our draws. It needs older packages, so it gets an environment."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.environment import environment
from benchmarks.verdicts.cells import Cell
from benchmarks.verdicts.simulated import Draw
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.trial import draw_of

RUNS = 30
CELLS = (
    "thesis, 500: no shift",
    "thesis, 500: threshold −0.2",
    "thesis, 500: half the negatives dropped",
    "thesis, 5,000: mean +0.7",
    "weak model, 2,000: both",
)
_PINS = ("numpy==1.26.4", "pandas==2.1.4", "scikit-learn==1.5.2", "catboost==1.2.8", "tqdm==4.67.1")


def install(folder: Path) -> Path:
    """The Python of an environment with DetectShift. It must be 3.11 or 3.12, for NumPy 1.26."""
    return environment(folder, _PINS, ("--no-deps", "detectshift==1.0.1"))


def trial(python: Path, cell: Cell, seed: int, run: int) -> Record:
    return answer(python, draw_of(cell, seed, run), run)


def answer(python: Path, draw: Draw, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"x_a": draw.a.X, "y_a": draw.a.y, "x_b": draw.b.X, "y_b": draw.b.y}
        np.savez(Path(folder, "draw.npz"), **{name: np.asarray(values) for name, values in arrays.items()})
        worker = Path(__file__).with_name("detectshift_worker.py")
        subprocess.run([python, "-I", worker, str(seed)], cwd=folder, check=True)
        return dict(json.loads(Path(folder, "answer.json").read_bytes()))
