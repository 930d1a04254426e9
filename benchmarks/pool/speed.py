"""The processor time of `pool` against that of `diagnose`, on the same tables in memory."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import annoshift
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw
from benchmarks.pool.worlds import Simulated
from benchmarks.verdicts.store import Record

ROWS = 50_000


def times(seed: int, run: int) -> Record:
    rng = np.random.default_rng(seed)
    tables = {
        f"the thesis's {name}": (draw(REFERENCE, ROWS, rng), draw(THESIS_SCENARIOS[name], ROWS, rng))
        for name in ("no_shift", "annotation", "prevalence_and_annotation")
    }
    for kind in ("binary", "grades", "continuous", "classes"):
        made = Simulated(ROWS, 20, shift=0.3, kind=kind, per_patient=2, rows_of_b=ROWS)(rng, run)
        tables[f"20 inputs, {kind}"] = made.a, made.b
    return {
        name: [_seconds(ask, *own) for ask in (annoshift.diagnose, annoshift.pool)]
        for name, own in tables.items()
    }


def _seconds(ask: Callable[..., object], a: Any, b: Any) -> float:
    """With the printed report. A small run first loads the libraries."""
    options = {"label": "label", **({"group": "patient"} if "patient" in a else {})}
    options |= {} if pd.api.types.is_numeric_dtype(a["label"]) else {"label_kind": "classes"}
    str(ask(a[:500], b[:500], **options))
    start = time.process_time()
    str(ask(a, b, **options))
    return time.process_time() - start
