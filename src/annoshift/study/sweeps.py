"""Stage: the thesis's Figures 5 and 6. Diagnose synthetic domains as B's threshold and mean move."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from annoshift._api.diagnosis import diagnose
from annoshift.core.result import Result
from annoshift.study import layout
from annoshift.study.figures_sweeps import combined_sweep_figure, sweep_figure
from annoshift.study.params import Params
from annoshift.study.storage import write_figure, write_table
from annoshift.synthetic import REFERENCE, Scenario, draw, true_gap

STEPS = (-1.0, -0.7, -0.4, -0.2, 0.0, 0.2, 0.4, 0.7, 1.0)  # in SDs of A's severity
COMBINED_MEANS = (-0.7, 0.0, 0.7)


def run(params: Params) -> None:
    table = run_sweeps(rows=params.sweeps.rows, repeats=params.sweeps.repeats, seed=params.seed)
    write_table(layout.SWEEPS / "sweeps.csv", table)
    write_figure(layout.SWEEPS / "threshold_and_mean.png", sweep_figure(table))
    write_figure(layout.SWEEPS / "combined.png", combined_sweep_figure(table))


def run_sweeps(*, rows: int, repeats: int, seed: int) -> pd.DataFrame:
    """A row for each run: B's `mean` and `threshold`, the `true_gap`, and what `diagnose` found.

    The threshold takes every step at each of `COMBINED_MEANS`, and the mean takes every step at A's
    threshold. Every run draws both domains afresh.
    """
    points = sorted({*product(COMBINED_MEANS, STEPS), *product(STEPS, [REFERENCE.threshold])})
    runs = []
    for (point, (mean, threshold)), repeat in product(enumerate(points), range(repeats)):
        scenario = replace(REFERENCE, mean=mean, threshold=threshold)
        found = _diagnosed(scenario, rows, np.random.default_rng([seed, point, repeat]), seed)
        runs.append({"mean": mean, "threshold": threshold, "repeat": repeat, "rows": rows} | found)
    return pd.DataFrame(runs)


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
