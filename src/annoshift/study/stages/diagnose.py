"""Stage: from each condition's held-out predictions to its diagnostics, which are logged. No verdict yet."""

from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift.core.held_out import HeldOut
from annoshift.core.rules import Rules
from annoshift.core.scale import BINARY
from annoshift.engine.evidence.gather import Gathered, gather
from annoshift.engine.verdict.conclude import conclude
from annoshift.inputs.image.scanner.correction import erases_case_mix, judge
from annoshift.questions.diagnose.figures import scanner
from annoshift.study import layout
from annoshift.study.diagnostics import Diagnostics
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, dataset, read_match
from annoshift.study.records import opened_store, recorded
from annoshift.study.reuse import Made
from annoshift.study.storage import dvc_hash, read_table, write_figure
from annoshift.tracking import Run

_NAMES = ("A", "B")


def run(params: Params) -> None:
    made = Made("diagnose")
    for name, condition in params.conditions.items():
        sources = [layout.predictions(name), layout.cases(REFERENCE), layout.cases(name), layout.IMAGES]
        sources += [layout.correction(name), layout.degraded(name)] * condition.harmonise
        files = [layout.diagnostics(name), *[layout.scanner_figure(name)] * condition.harmonise]
        if not made.lacks(files, name, list(map(dvc_hash, sources)), params.threshold, params.evaluated):
            continue
        tags = {"kind": "diagnostics", "condition": name}
        data = [dataset(side, params.evaluated) for side in (REFERENCE, name)]
        run = Run(f"diagnose {name}", {"threshold": params.threshold}, tags=tags, datasets=data)
        with recorded(opened_store(), run, layout.diagnostics(name)) as live:
            metrics, others = measured(params, name).logged()
            live.update(others, metrics=metrics)
        made.keep(files)
    made.finish(layout.DIAGNOSTICS)


def measured(params: Params, name: str) -> Diagnostics:
    """From predictions, pixels and the estimated match, and from nothing that was induced."""
    table = read_table(layout.predictions(name))
    before = _gathered(table, "", params.threshold)
    sizes = conclude(before, _NAMES, "not_tried")
    found = Diagnostics(sizes.a, sizes.b, before.evidence)
    if not params.condition(name).harmonise:
        return found
    match, tried = read_match(layout.correction(name))
    assert match is not None
    after = _gathered(table, "corrected_", params.threshold) if tried else None
    pixels = Problem(name, "domain").inputs(params.evaluated, pixels=True).__getitem__
    write_figure(layout.scanner_figure(name), scanner.draw(judge(before, match, after, _NAMES, pixels)))
    erases = after is not None and erases_case_mix(after, match, pixels)
    corrected = after.evidence if after else None
    return replace(found, match=replace(match, gauges=()), corrected=corrected, erases_case_mix=erases)


def _gathered(table: pd.DataFrame, prefix: str, threshold: float) -> Gathered:
    held_out = HeldOut(
        BINARY,
        y=table["label"].to_numpy(float),
        in_b=table["in_b"].to_numpy(bool),
        groups=table["patient"].to_numpy(np.intp),
        by_a=table[f"{prefix}by_a"].to_numpy(float),
        by_b=table[f"{prefix}by_b"].to_numpy(float),
        domain=table[f"{prefix}p_in_b"].to_numpy(float),
        threshold=threshold,
        images=True,
    )
    return gather(held_out, Rules())
