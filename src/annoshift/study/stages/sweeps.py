"""Stage: the thesis's Figures 5 and 6. Diagnose synthetic domains as B's threshold and mean move.

The figures show net direction, above the labelling gap and what each leads one to claim.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MultipleLocator, PercentFormatter

from annoshift.core.result import Result
from annoshift.questions.diagnose.run import diagnose
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE
from annoshift.study import layout
from annoshift.study.params import Params
from annoshift.study.records import opened_store, recorded
from annoshift.study.signature import GREEN, RULE
from annoshift.study.storage import dvc_tags, write_figure, write_table
from annoshift.synthetic import REFERENCE, Scenario, draw, true_gap
from annoshift.tracking import Run

STEPS = (-1.0, -0.7, -0.4, -0.2, 0.0, 0.2, 0.4, 0.7, 1.0)  # in SDs of A's severity
COMBINED_MEANS = (-0.7, 0.0, 0.7)
_ROWS_A_PROCESS = 100_000  # less work isn't worth starting one
_PURPLE = "#a8478a"
_X_LABELS = {"threshold": "B's labelling threshold (A's is 0)", "mean": "B's mean severity (A's is 0)"}
_Y_LABELS = ("Net direction", "Labelling gap, B − A", "Annotation shift?\nShare of runs")


def run(params: Params) -> None:
    settings = {**params.sweeps.model_dump(), "seed": params.seed}
    run = Run("synthetic sweeps", settings, tags={"kind": "sweeps"})
    files = [layout.SWEEPS / name for name in ("sweeps.csv", "threshold_and_mean.png", "combined.png")]
    with recorded(opened_store(), run, layout.SWEEPS / "runs.json") as live:
        table = run_sweeps(**settings)
        write_table(files[0], table)
        write_figure(files[1], sweep_figure(table))
        write_figure(files[2], combined_sweep_figure(table))
        live.update(dvc_tags(files[0]), artifacts=files)


def run_sweeps(*, rows: int, repeats: int, seed: int) -> pd.DataFrame:
    """A row for each run: B's `mean` and `threshold`, the `true_gap`, and what `diagnose` found.

    The threshold takes every step at each of `COMBINED_MEANS`, and the mean takes every step at A's
    threshold. Every run draws both domains afresh.
    """
    points = sorted({*product(COMBINED_MEANS, STEPS), *product(STEPS, [REFERENCE.threshold])})
    runs, jobs = [], []
    for (point, (mean, threshold)), repeat in product(enumerate(points), range(repeats)):
        scenario = replace(REFERENCE, mean=mean, threshold=threshold)
        rng = np.random.default_rng([seed, point, repeat])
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


@dataclass(frozen=True, eq=False)
class _Panel:
    title: str
    varied: str
    runs: pd.DataFrame


def sweep_figure(runs: pd.DataFrame) -> Figure:
    """The thesis's Figure 5, from `run_sweeps`: one cause at a time."""
    panels = [
        _Panel("Annotation shift alone", "threshold", runs[runs["mean"] == 0]),
        _Panel("Prevalence shift alone", "mean", runs[runs["threshold"] == 0]),
    ]
    return _figure("One cause at a time", panels, runs)


def combined_sweep_figure(runs: pd.DataFrame) -> Figure:
    """The thesis's Figure 6, from `run_sweeps`: the threshold moves, at several means."""
    panels = []
    for mean, rows in runs.groupby("mean"):
        if rows["threshold"].nunique() > 1:
            title = "The same case mix" if mean == 0 else f"B's mean severity is {mean:+}".replace("-", "−")
            panels.append(_Panel(title, "threshold", rows))
    return _figure("Annotation and prevalence shift together", panels, runs)


def _figure(title: str, panels: list[_Panel], runs: pd.DataFrame) -> Figure:
    spacing = ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.07)
    figure = Figure(figsize=(3.3 + 3.1 * len(panels), 7.6), layout=spacing, facecolor="white")
    heights = (3, 3, 1.7)
    grid = figure.subplots(3, len(panels), sharex="col", sharey="row", height_ratios=heights, squeeze=False)
    for panel, (top, middle, bottom) in zip(panels, grid.T, strict=True):
        top.set_title(panel.title, fontsize=10.5, color=INK)
        _net_direction(top, panel)
        _gap(middle, panel)
        _claims(bottom, panel)
        bottom.set_xlabel(_X_LABELS[panel.varied], fontsize=9.5, color=INK)
    for row, label in zip(grid, _Y_LABELS, strict=True):
        row[0].set_ylabel(label, fontsize=9.5, color=INK)
        row[-1].legend(loc="center left", bbox_to_anchor=(1.01, 0.5), frameon=False, fontsize=9)
    for axes in grid.flat:
        _style(axes)
    figure.align_ylabels()
    figure.suptitle(title, x=0.01, ha="left", fontsize=13, weight="bold", color=INK)
    note = (
        f"Synthetic data: {runs['rows'].max():,} rows a side, {runs['repeat'].nunique()} runs a point; "
        "shifts are in SDs of A's severity. Lines are means over runs.\nNet direction's bands span the runs. "
        "The gap's band is the mean of their bounds.\n"
        "On the grey bars A and B grade alike, so a yes there is false."
    )
    figure.supxlabel(note, x=0.01, ha="left", fontsize=8.5, color=MUTED)
    return figure


def _net_direction(axes: Axes, panel: _Panel) -> None:
    for key, label, colour, marker in (
        ("a_to_b", "A→B: A's model on B", BLUE, "o"),
        ("b_to_a", "B→A: B's model on A", ORANGE, "s"),
    ):
        values = panel.runs.groupby(panel.varied)[f"{key}_net_direction"]
        mean = values.mean()
        axes.fill_between(mean.index, values.min(), values.max(), color=colour, alpha=0.22, linewidth=0)
        axes.plot(mean, color=colour, marker=marker, markersize=3.5, linewidth=1.3, label=label)


def _gap(axes: Axes, panel: _Panel) -> None:
    mean = panel.runs.groupby(panel.varied)[["gap_low", "gap_high", "true_gap"]].mean()
    band = {"color": GREEN, "alpha": 0.3, "linewidth": 0, "label": "Model's bounds"}
    axes.fill_between(mean.index, mean["gap_low"], mean["gap_high"], **band)  # type: ignore[arg-type]
    axes.plot(mean["true_gap"], color=INK, linestyle="--", linewidth=1.3, label="True gap")


def _claims(axes: Axes, panel: _Panel) -> None:
    runs, x = panel.runs, panel.runs[panel.varied]
    thesis = runs["reverses"].groupby(x).mean()
    yes, unsure = ((runs["annotation"] == s).groupby(x).mean() for s in ("detected", "not_identifiable"))
    axes.plot(thesis, "D:", color=_PURPLE, markersize=7, fillstyle="none", label="Net direction reverses")
    axes.plot(yes, "o-", color=GREEN, markersize=3.5, linewidth=1.3, label="annoshift: yes")
    axes.plot(unsure[unsure > 0], "x", color=INK, markersize=5, label="annoshift: can't tell")
    axes.set(ylim=(-0.14, 1.14), yticks=(0, 0.5, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(alike := x[runs["true_gap"] == 0]):
        axes.axvspan(alike.min() - 0.07, alike.max() + 0.07, color=RULE, alpha=0.55, linewidth=0, zorder=0)


def _style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(labelsize=8.5, color=MUTED, labelcolor=INK)
    axes.xaxis.set_major_locator(MultipleLocator(0.5))
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    axes.axhline(0, color=MUTED, linewidth=0.7, zorder=1)
    axes.set_axisbelow(True)
