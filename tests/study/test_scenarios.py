"""The synthetic stage."""

import pytest

from annoshift.study import layout
from annoshift.study.stages import synthetic
from annoshift.study.storage import read_json


def test_the_seven_scenarios_get_the_verdicts_that_they_induce(folder, make_params):
    synthetic.run(make_params())
    found = read_json(layout.SYNTHETIC / "verdicts.json")["scenarios"]
    expected = ["no_shift", "annotation", "prevalence", "prevalence_and_annotation"]
    expected += ["recoverable_acquisition", "recoverable_acquisition", "nonrecoverable_acquisition"]
    assert [(held["verdict"], held["induced"]) for held in found.values()] == [(v, v) for v in expected]
    assert found["annotation"]["metrics"]["true_gap"] == pytest.approx(0.258, abs=0.001)  # Φ(0.7) − ½
    assert found["prevalence"]["net_direction_reverses"] == "yes"  # the thesis's rule is fooled here
    assert found["leak"]["diagnosis"]["harmonised"]["verdict"] == "no_shift"
    assert found["leak"]["metrics"]["domain_linear_accuracy"] == pytest.approx(0.62, abs=0.02)
