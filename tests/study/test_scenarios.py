"""The synthetic stage, against the population values of the thesis's generator."""

import pytest

from annoshift.study import layout, scenarios
from annoshift.study.storage import read_json

METRICS = ["domain_linear_accuracy", "label_mean_b", "a_to_b_accuracy", "a_to_b_net_direction"]
METRICS += ["b_to_a_accuracy", "b_to_a_net_direction", "true_gap"]
POPULATION = {  # by logistic regression on 200,000 rows a side
    "no_shift": ("no_shift", [0.50, 0.50, 0.852, 0, 0.853, 0, 0]),
    "annotation": ("annotation", [0.50, 0.76, 0.732, -0.258, 0.711, 0.283, 0.257]),
    "prevalence": ("prevalence", [0.62, 0.76, 0.880, -0.025, 0.846, 0.062, 0]),
    "prevalence_and_annotation": (
        "prevalence_and_annotation",
        [0.62, 0.92, 0.810, -0.186, 0.671, 0.326, 0.162],
    ),
    "nuisance": ("recoverable_acquisition", [0.84, 0.50, 0.854, 0, 0.853, 0, 0]),
    "leak": ("recoverable_acquisition", [0.62, 0.50, 0.852, 0, 0.687, -0.145, 0]),
    "relevant_offset": ("nonrecoverable_acquisition", [0.67, 0.50, 0.683, -0.314, 0.682, 0.314, 0]),
}


def test_the_seven_scenarios_against_their_population_values(tmp_path, monkeypatch, make_params):
    monkeypatch.chdir(tmp_path)
    scenarios.run(make_params())
    found = read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"]
    assert list(found) == list(POPULATION)
    for name, (verdict, values) in POPULATION.items():
        assert found[name]["verdict"] == found[name]["induced"] == verdict
        measured = [found[name]["metrics"][metric] for metric in METRICS]
        assert measured == pytest.approx(values, abs=0.03), name  # three standard errors of a net direction
