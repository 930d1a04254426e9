"""The stage that tries the recipes, and the answer to whether a verdict's remedy helps."""

import numpy as np
import pandas as pd
import pytest

from annoshift.study import layout
from annoshift.study.findings import remedy, verdicts
from annoshift.study.problems import write_match
from annoshift.study.records import read_runs, replay
from annoshift.study.stages import pool
from annoshift.study.storage import write_array, write_table
from annoshift.tracking import Run, Store
from tests.study.test_stored import STORED

CUTS = {"reference": 0.0, "no_shift": 0.0, "annotation": -1.0}


def write_domains(subjects):
    """Two joints each, whose first feature is their severity. Every domain has them all."""
    rng = np.random.default_rng(1)
    severity = rng.normal(size=2 * subjects)
    features = rng.normal(size=(2 * subjects, 4)) * 0.4 + severity[:, None] * [1, 0, 0, 0]
    write_array(layout.features("reference"), features)
    table = pd.DataFrame({"image": range(2 * subjects), "subject": np.arange(2 * subjects) // 2})
    for name, cut in CUTS.items():
        write_table(layout.cases(name), table.assign(label=(severity > cut) * 1, split="train"))
        if name != "reference":
            write_array(layout.features(name), features[:0])
            write_match(layout.correction(name), None, tried=False)


def tried(name):
    return read_runs(layout.pooling(name))["pool"]


def test_aligning_mends_a_gap_that_plain_pooling_suffers_from(folder, make_params, runs_of):
    write_domains(600)
    params = make_params({"only": "no_shift,annotation"})
    a, b = pool.domains("annotation", params)
    assert not set(a.groups) & set(b.groups) and len(a.y) + len(b.y) == 1200
    assert np.array_equal(a.X, pool.domains("no_shift", params)[0].X)
    assert b.y.mean() - a.y.mean() == pytest.approx(0.34, abs=0.06)  # Φ(1) − ½

    for _ in range(2):  # the second time, nothing is tried or logged
        pool.run(params)
        replay(Store(), "pool", params)
    assert len(runs_of(folder.uri, "recipe")) == 10
    found = remedy("annotation", tried("annotation"))
    assert (found["remedy"], found["remedy_beats_pooling"]) == ("aligned", "yes")
    assert remedy("no_shift", tried("annotation"))["remedy_beats_a_alone"] == "no, worse"  # a wrong verdict
    assert remedy("no_shift", tried("no_shift"))["remedy_beats_a_alone"] != "no, worse"


def test_too_few_subjects_stop_only_this_comparison(folder, make_params):
    write_domains(30)
    pool.run(make_params({"only": "annotation"}))
    found = remedy("annotation", tried("annotation"))
    assert "too few to test on" in found["remedy_not_tried"]
    found |= dict.fromkeys(("verdict", "induced", "net_direction_reverses"), "-") | {
        "metrics": {"true_gap": 0}
    }
    study = {"conditions": {"annotation": found}, "synthetic": {}, "threshold": 0.5, "disjoint": True}
    assert "| not tried |" in verdicts(study)


@pytest.mark.parametrize(
    ("verdict", "ends", "answers"),
    [
        ("annotation", (-3, -1), ("aligned", "yes", "yes")),
        ("prevalence_and_annotation", (-1, 1), ("aligned", "can't tell", "yes")),
        ("prevalence", (1, 3), ("weighted", "no, worse", "can't tell")),
        ("no_shift", (0, 0), ("pooled", "no, worse", "the same")),
        ("inconclusive", (0, 0), ("a_only", "the same", "yes")),
    ],
)
def test_a_remedy_beats_another_recipe_only_where_their_intervals_part(verdict, ends, answers):
    intervals = {"a_only": (0, 0), "pooled": (2, 4), "weighted": ends, "aligned": ends}
    runs = [
        Run("", {"recipe": name}, {"difference_low": low, "difference_high": high})
        for name, (low, high) in intervals.items()
    ]
    found = remedy(verdict, Run("", tags={"best": "site_term"}, children=runs))
    assert (found["remedy"], found["remedy_beats_a_alone"], found["remedy_beats_pooling"]) == answers


def test_a_stored_comparison_gives_the_answer_that_it_gave():
    found = remedy("annotation", read_runs(STORED / "study-pool/annotation.json")["pool"])
    assert (found["remedy_beats_a_alone"], found["remedy_beats_pooling"]) == ("can't tell", "yes")
    assert found["recipes"]["a_only"]["loss"] == 0.07765
