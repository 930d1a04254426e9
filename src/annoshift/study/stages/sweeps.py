"""Stage: the thesis's Figures 5 and 6. Diagnose synthetic domains as B's threshold and mean move."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from annoshift.core.result import Result
from annoshift.questions.diagnose.run import diagnose
from annoshift.study import layout
from annoshift.study.figures.sweeps import combined_sweep_figure, sweep_figure
from annoshift.study.params import Params
from annoshift.study.records import opened_store, sealed, write_runs
from annoshift.study.storage import dvc_hash, write_figure, write_table
from annoshift.synthetic import REFERENCE, Scenario, draw, true_gap
from annoshift.tracking import Run

STEPS = (-1.0, -0.7, -0.4, -0.2, 0.0, 0.2, 0.4, 0.7, 1.0)  # in SDs of A's severity
COMBINED_MEANS = (-0.7, 0.0, 0.7)
_ROWS_A_PROCESS = 100_000  # less work isn't worth starting one


def run(params: Params) -> None:
    store, _ = opened_store()
    run = Run(
        "synthetic sweeps", {**params.sweeps.model_dump(), "seed": params.seed}, tags={"kind": "sweeps"}
    )
    files = [layout.SWEEPS / name for name in ("sweeps.csv", "threshold_and_mean.png", "combined.png")]
    with store.live(run, store.experiment()) as live:
        table = run_sweeps(rows=params.sweeps.rows, repeats=params.sweeps.repeats, seed=params.seed)
        write_table(files[0], table)
        write_figure(files[1], sweep_figure(table))
        write_figure(files[2], combined_sweep_figure(table))
        tags = {**run.tags, f"dvc.{files[0].as_posix()}": dvc_hash(files[0])}
        live.update(run := sealed(replace(run, tags=tags, artifacts=files)))
    write_runs(layout.SWEEPS / "runs.json", {"sweeps": run})


def run_sweeps(*, rows: int, repeats: int, seed: int) -> pd.DataFrame:
    """A row for each run: B's `mean` and `threshold`, the `true_gap`, and what `diagnose` found.

    The threshold takes every step at each of `COMBINED_MEANS`, and the mean takes every step at A's
    threshold. Every run draws both domains afresh.
    """
    points = sorted({*product(COMBINED_MEANS, STEPS), *product(STEPS, [REFERENCE.threshold])})
    runs, jobs = [], []
    for (point, (mean, threshold)), repeat in product(enumerate(points), range(repeats)):
        scenario, rng = (
            replace(REFERENCE, mean=mean, threshold=threshold),
            np.random.default_rng([seed, point, repeat]),
        )
        runs.append({"mean": mean, "threshold": threshold, "repeat": repeat, "rows": rows})
        jobs.append(delayed(_diagnosed)(scenario, rows, rng, seed))
    processes = min(cpu_count(), len(jobs) * rows // _ROWS_A_PROCESS + 1)
    return pd.DataFrame([run | found for run, found in zip(runs, Parallel(processes)(jobs), strict=True)])


def _diagnosed(scenario: Scenario, rows: int, rng: np.random.Generator, seed: int) -> dict[str, Any]:
    result = diagnose(draw(REFERENCE, rows, rng), draw(scenario, rows, rng), label="label", seed=seed)
    assert isinstance(result, Result)
    transfer, gap = result.evidence.transfer, result.evidence.gap
    found: dict[str, Any] = {"true_gap": true_gap(scenario)}
    for direction in ("a_to_b", "b_to_a"):
        performance = getattr(transfer, direction, None)
        found[f"{direction}_net_direction"] = performance.net_direction.value if performance else np.nan
    return found | {
        "gap_low": gap.low if gap else np.nan,
        "gap_high": gap.high if gap else np.nan,
        "reverses": bool(transfer and transfer.reverses),
        "annotation": result.annotation.status,
        "verdict": result.verdict,
    }
