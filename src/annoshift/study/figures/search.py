"""An Optuna search's history, and how much each setting mattered."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from matplotlib.figure import Figure

from annoshift.report.figures.style import BLUE, ORANGE
from annoshift.study.storage import write_figure


def write_search_figures(study: optuna.Study, objective: str, history: Path, importances: Path) -> None:
    """Optuna's own plots go through pyplot, which searches on several threads can't share."""
    done = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    numbers, values = [trial.number for trial in done], [trial.values[0] for trial in done]
    best = np.maximum if study.direction == optuna.study.StudyDirection.MAXIMIZE else np.minimum
    axes = _axes(study, "trial", objective)
    axes.plot(numbers, values, "o", color=BLUE, label="this trial")
    axes.step(numbers, best.accumulate(values), where="post", color=ORANGE, label="the best so far")
    axes.set_xticks(numbers[:: len(numbers) // 12 + 1])
    axes.legend(frameon=False)
    write_figure(history, axes.figure)

    with warnings.catch_warnings(action="ignore"):  # about how few trials there are
        shares = optuna.importance.get_param_importances(study) if len(set(values)) > 1 else {}
    axes = _axes(study, "importance" if shares else "no setting can be judged: no two trials differ", "")
    axes.barh(list(shares), list(shares.values()), 0.5, color=BLUE)
    axes.set_xlim(0, 1)
    write_figure(importances, axes.figure)


def _axes(study: optuna.Study, x: str, y: str) -> Any:
    axes = Figure(figsize=(6, 3.2)).add_axes((0.2, 0.16, 0.76, 0.72), xlabel=x, ylabel=y)
    axes.set_title(study.study_name, fontsize=9)
    return axes
