"""Stage: the thesis's seven synthetic scenarios."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from annoshift.core.result import Result
from annoshift.questions.diagnose.run import diagnose
from annoshift.study import layout
from annoshift.study.figures.signature import signature_figure
from annoshift.study.findings import finding, finding_run
from annoshift.study.params import Params
from annoshift.study.records import opened_store, sealed, write_runs
from annoshift.study.storage import write_figure, write_json
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw, true_gap
from annoshift.tracking import Run

_INDUCED = {  # the other scenarios are named after what they induce
    "nuisance": ("recoverable_acquisition", "no_shift"),
    "leak": ("recoverable_acquisition", "no_shift"),
    "relevant_offset": ("nonrecoverable_acquisition",),
}


def _as_the_thesis_corrects(result: Result, a: pd.DataFrame, b: pd.DataFrame, seed: int) -> Result:
    """The thesis removes a column and starts afresh.

    On users' data a dropped column still widens the bounds, since it stands for whatever else differs between
    real sites. The generator has nothing else.
    """
    if result.harmonised is None or (correction := result.harmonised.correction) is None:
        return result
    afresh = diagnose(a, b, label="label", ignore=correction.dropped, seed=seed)
    assert isinstance(afresh, Result)
    return replace(result, harmonised=replace(afresh, correction=correction), annotation=afresh.annotation)


def run(params: Params) -> None:
    store, _ = opened_store()
    rows, results, findings, children = params.synthetic.rows, {}, {}, []
    run = Run("synthetic scenarios", {"rows": rows, "seed": params.seed}, tags={"kind": "synthetic"})
    with store.live(run, store.experiment()) as live:
        for number, (name, scenario) in enumerate(THESIS_SCENARIOS.items()):
            tags, settings = {"kind": "scenario", "scenario": name}, {**asdict(scenario), **run.params}
            with store.live(
                Run(f"synthetic {name}", settings, tags=tags), store.experiment(), live.id
            ) as child:
                rng = np.random.default_rng([params.seed, number])
                a, b = draw(REFERENCE, rows, rng), draw(scenario, rows, rng)
                first = diagnose(a, b, label="label", seed=params.seed)
                assert isinstance(first, Result)
                result = _as_the_thesis_corrects(first, a, b, params.seed)
                results[name] = result
                findings[name] = finding(result, _INDUCED.get(name, (name,)), true_gap(scenario), settings)
                children.append(sealed(finding_run(f"synthetic {name}", findings[name], tags)))
                child.update(children[-1])
            print(f"{name}: {result.verdict}")
        files = [layout.SYNTHETIC / "verdicts.json", layout.SYNTHETIC / "signature.png"]
        write_json(files[0], {"scenarios": findings})
        title = f"Synthetic scenarios, {rows:,} rows a side"
        write_figure(files[1], signature_figure(results, title=title, measure="accuracy"))
        live.update(run := sealed(replace(run, artifacts=files, children=children)))
    write_runs(layout.SYNTHETIC / "runs.json", {"synthetic": run})
