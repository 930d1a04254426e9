"""The gap in size between sites, beside raw area and area less a model's prediction.

Each collection is embedded once. A run does with those windows all that `diagnose` does.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.stats import ttest_ind
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from annoshift.core.settings import Settings
from annoshift.questions.outlines.sites.compare import suggest_size
from annoshift.questions.outlines.sites.windows import Frame, look_at
from benchmarks.outlines.data import Site, split
from benchmarks.verdicts.store import Record

_MOST = 100  # cases a side


@dataclass(frozen=True)
class Cell:
    a: Site
    b: Site
    drop: bool = False
    share: float = 1.0  # of the runs, since a search for a correction takes seconds

    @property
    def differs(self) -> bool:
        return (self.a.rater, self.a.grow, self.a.box) != (self.b.rater, self.b.grow, self.b.box)


def _every_cell() -> dict[str, Cell]:
    glowing, phase, polyps = map(Site, ("fluorescent cells", "phase-contrast cells", "polyps"))
    cells, boxes = {}, replace(polyps, box=0)
    for own in (glowing, phase, polyps):
        changed = {
            "alike": Cell(own, own, share=0.5),
            "small ones dropped": Cell(own, own, drop=True),
            "blurred by a pixel": Cell(own, replace(own, blur=1), share=0.15),
            "grown": Cell(own, replace(own, grow=True)),
        }
        cells |= {f"{own.collection}: {name}": cell for name, cell in changed.items()}
    experts = replace(glowing, rater="Expert3"), replace(glowing, rater="Expert2")
    other_cells = ("Lu", "WM993"), ("rabbit", "fibroblast"), ("rabbit", "rat")
    return cells | {
        "fluorescent cells: Expert 2 against 3": Cell(*experts),
        "fluorescent cells: a gamma of 0.93": Cell(glowing, replace(glowing, gamma=0.93), share=0.1),
        "phase-contrast cells: Person 5 against 1": Cell(
            phase, replace(phase, rater="Person5_Amira"), share=0.5
        ),
        "phase-contrast cells: grown and blurred": Cell(phase, replace(phase, grow=True, blur=1), share=0.1),
        "polyps: grown, small ones dropped": Cell(polyps, replace(polyps, grow=True), drop=True, share=0.25),
        "polyps as boxes: small ones dropped": Cell(boxes, boxes, drop=True, share=0.25),
        "polyps as boxes: a tenth wider": Cell(boxes, replace(boxes, box=0.05), share=0.25),
        "real sites: CVC against Kvasir": Cell(polyps, Site("CVC's polyps"), share=0.01),
        **{f"real sites: {b} against {a} cells": Cell(Site(a), Site(b), share=0.01) for a, b in other_cells},
    }


CELLS = dict(sorted(_every_cell().items()))


@cache
def _frame(data: Path, collection: str) -> Frame:
    cases = list(Site(collection).load(data))
    return Frame.fitting(np.array([mask.sum() for _, mask in cases]), max(max(m.shape) for _, m in cases), 1)


@cache
def _seen(data: Path, site: Site, frame: Frame):
    """Each case's window (None if it has none), what the network saw in those, their rows, and log areas."""
    cut = [(frame.cut(image, mask, (1, 1)), np.log(mask.sum())) for image, mask in site.load(data)]
    windows = [window for window, _ in cut]
    usable = [window for window in windows if window]
    seen = look_at(usable, np.array([window.picture for window in usable]))
    return (
        windows,
        seen,
        np.cumsum([window is not None for window in windows]) - 1,
        np.array([a for _, a in cut]),
    )


def run(data: Path, cell: Cell, seed: int, number: int) -> Record:
    rng, frame = np.random.default_rng([seed, number]), _frame(data, cell.a.collection)
    sides = _seen(data, cell.a, frame), _seen(data, cell.b, frame)
    same = cell.a.collection == cell.b.collection
    chosen = split(sides[1][3], rng, _MOST, drop=cell.drop)
    chosen = chosen if same else [rng.permutation(len(side[0]))[:_MOST] for side in sides]
    chosen = [[row for row in own if side[0][row]] for own, side in zip(chosen, sides, strict=True)]
    windows = [side[0][row] for own, side in zip(chosen, sides, strict=True) for row in own]
    a, b = (side[1].take(side[2][own]) for own, side in zip(chosen, sides, strict=True))
    in_b = np.arange(len(windows)) >= len(chosen[0])
    found = suggest_size(windows, a.followed_by(b), in_b, np.arange(len(windows)), Settings(seed=number))
    ends, areas = found.ends, [side[3][own] for own, side in zip(chosen, sides, strict=True)]
    truth = float(np.mean(areas[1] - sides[0][3][chosen[1]])) if same else None
    if not same and cell.a.collection != "polyps":  # one person outlined both kinds of cell
        truth = 0.0
    model = make_pipeline(StandardScaler(), Ridge(100))
    left = (
        areas[0] - cross_val_predict(model, a.content, areas[0]),
        areas[1] - model.fit(a.content, areas[0]).predict(b.content),
    )
    rivals = {
        f"{name}{key}": value
        for name, (of_a, of_b) in {"raw": areas, "predicted": left}.items()
        for key, value in (
            ("", float(of_b.mean() - of_a.mean())),
            ("_claimed", bool(ttest_ind(of_a, of_b, equal_var=False).pvalue < 0.05)),
        )
    }
    return rivals | {
        "truth": truth,
        "gap": ends and (ends.plain + ends.adjusted) / 2,
        "width": ends and ends.high - ends.low,
        "claimed": bool(ends and (ends.low > 0 or (ends.high < 0 and not cell.differs))),
        "held": None if truth is None else ends and bool(ends.low <= truth <= ends.high),
        "declined": ends is None,
        "corrected": found.checks.corrected is not None,
    }
