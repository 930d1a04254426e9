"""Stage: the thesis's seven synthetic scenarios."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from annoshift.core.result import Result
from annoshift.questions.diagnose.run import diagnose
from annoshift.study import layout
from annoshift.study.findings import finding, finding_run
from annoshift.study.params import Params
from annoshift.study.records import opened_store, recorded, sealed
from annoshift.study.signature import signature_figure
from annoshift.study.storage import write_figure, write_json
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw, true_gap
from annoshift.tracking import Run

_INDUCED = {  # the other scenarios are named after what they induce
    "nuisance": ("recoverable_acquisition", "no_shift"),
    "leak": ("recoverable_acquisition", "no_shift"),
    "relevant_offset": ("nonrecoverable_acquisition",),
}


def _diagnosed(a: pd.DataFrame, b: pd.DataFrame, seed: int) -> Result:
    """Where a correction drops a column, this starts afresh without it, as the thesis does.

    On users' data a dropped column still widens the bounds, since it stands for whatever else differs between
    real sites. The generator has nothing else.
    """
    result = diagnose(a, b, label="label", seed=seed)
    assert isinstance(result, Result)
    if result.harmonised is None or (correction := result.harmonised.correction) is None:
        return result
    afresh = diagnose(a, b, label="label", ignore=correction.dropped, seed=seed)
    assert isinstance(afresh, Result)
    return replace(result, harmonised=replace(afresh, correction=correction), annotation=afresh.annotation)


def run(params: Params) -> None:
    store, rows, results, findings, children = opened_store(), params.synthetic.rows, {}, {}, []
    run = Run("synthetic scenarios", {"rows": rows, "seed": params.seed}, tags={"kind": "synthetic"})
    with recorded(store, run, layout.SYNTHETIC / "runs.json") as live:
        for number, (name, scenario) in enumerate(THESIS_SCENARIOS.items()):
            tags, settings = {"kind": "scenario", "scenario": name}, {**asdict(scenario), **run.params}
            rng = np.random.default_rng([params.seed, number])
            results[name] = _diagnosed(draw(REFERENCE, rows, rng), draw(scenario, rows, rng), params.seed)
            findings[name] = finding(results[name], _INDUCED.get(name, (name,)), true_gap(scenario), settings)
            children.append(sealed(finding_run(f"synthetic {name}", findings[name], tags)))
            store.log(children[-1], parent=live.id)
            print(f"{name}: {results[name].verdict}")
        files = [layout.SYNTHETIC / "verdicts.json", layout.SYNTHETIC / "signature.png"]
        write_json(files[0], {"scenarios": findings})
        title = f"Synthetic scenarios, {rows:,} rows a side"
        write_figure(files[1], signature_figure(results, title=title, measure="accuracy"))
        live.update(artifacts=files, children=children)
