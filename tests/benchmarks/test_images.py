"""The image benchmark's splits, and how it counts."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.images import cells, summary


def test_a_split_shares_no_subject_and_thins_only_the_lowest_grade_of_b():
    rng = np.random.default_rng(0)
    knees = pd.DataFrame({"subject": np.arange(8000) // 2, "grade": rng.integers(2, size=8000)})
    a, b = cells.split(knees, 2000, True, rng)
    assert len(a) == len(b) == 2000 and not set(a["subject"]) & set(b["subject"])
    assert (a["grade"].mean(), b["grade"].mean()) == pytest.approx((1 / 2, 5 / 6), abs=0.03)


def test_a_claim_behind_an_artefact_misses_the_target_even_if_corrected():
    safe = {"verdict": "nonrecoverable_acquisition", "status": "not_identifiable", "covered": True}
    claimed = {"verdict": "recoverable_acquisition", "status": "detected", "covered": False}
    unseen = {"verdict": "no_shift", "status": "not_detected", "covered": True}
    (target,) = summary.targets({cells.ARTEFACTS[0].name: [safe, claimed, unseen]})
    assert (target.rate.hits, target.outcome) == (1, "missed")
