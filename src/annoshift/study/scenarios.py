"""Stage: the thesis's seven synthetic scenarios."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from annoshift._api.diagnosis import diagnose
from annoshift.core.result import Result
from annoshift.study import layout
from annoshift.study.figures_signature import signature_figure
from annoshift.study.findings import finding
from annoshift.study.params import Params
from annoshift.study.storage import write_figure, write_json
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, draw, true_gap

_INDUCED = {  # the other scenarios are named after what they induce
    "nuisance": ("recoverable_acquisition", "no_shift"),
    "leak": ("recoverable_acquisition", "no_shift"),
    "relevant_offset": ("nonrecoverable_acquisition",),
}


def run(params: Params) -> None:
    rows, results, findings = params.synthetic.rows, {}, {}
    for number, (name, scenario) in enumerate(THESIS_SCENARIOS.items()):
        rng = np.random.default_rng([params.seed, number])
        a, b = draw(REFERENCE, rows, rng), draw(scenario, rows, rng)
        result = diagnose(a, b, label="label", seed=params.seed)
        assert isinstance(result, Result)
        results[name] = result
        settings = {**asdict(scenario), "rows": rows, "seed": params.seed}
        findings[name] = finding(result, _INDUCED.get(name, (name,)), true_gap(scenario), settings)
        print(f"{name}: {result.verdict}")
    write_json(layout.SYNTHETIC / "verdicts.json", {"scenarios": findings})
    title = f"Synthetic scenarios, {rows:,} rows a side"
    write_figure(
        layout.SYNTHETIC / "signature.png", signature_figure(results, title=title, measure="accuracy")
    )
