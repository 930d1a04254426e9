"""Survey weights, against repeated rows and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

import annoshift
from annoshift import InputError
from annoshift.stats.calibration import regress
from annoshift.stats.influence import Groups


def survey(seed, cut=0.0, rows=1500, cuts=None):
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=rows)
    x = rng.normal(severity, 0.5)
    y = np.digitize(severity - cut, cuts or [0])
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "w": 1 + rng.poisson(1 + 2 * (x > 0) + (y > 0)),
            "unit": np.arange(rows) + seed * rows,
        }
    )


def repeated(table):
    return table.loc[table.index.repeat(table["w"])].drop(columns="w")


@pytest.mark.parametrize("cuts", [None, [-0.5, 0.5]])
def test_estimates_equal_those_of_repeated_rows(cuts):
    a, b = survey(0, cuts=cuts), survey(1, -0.4, cuts=cuts)
    flags = {"label": "y", "group": "unit", "score": "x"}
    ours, theirs = (
        annoshift.diagnose(a, b, weights="w", **flags),
        annoshift.diagnose(repeated(a), repeated(b), **flags),
    )
    assert vars(ours.evidence.labels.difference) == pytest.approx(vars(theirs.evidence.labels.difference))
    assert ours.evidence.severity.auroc == pytest.approx(theirs.evidence.severity.auroc)
    assert ours.bounds == pytest.approx(theirs.bounds, abs=5e-4)
    assert annoshift.diagnose(a, b, ignore="w", **flags).bounds != pytest.approx(theirs.bounds, abs=0.01)


def test_fitted_models_and_pairs_come_close_to_repeated_rows_at_any_scale_of_the_weights():
    a, b = survey(0), survey(1, -0.4)
    ours = annoshift.diagnose(a, b.assign(w=b["w"] * 1e4), label="y", group="unit", weights="w")
    theirs = annoshift.diagnose(repeated(a), repeated(b), label="y", group="unit")
    assert ours.bounds == pytest.approx(theirs.bounds, abs=0.004)
    assert ours.evidence.transfer.a_to_b.accuracy.value == pytest.approx(
        theirs.evidence.transfer.a_to_b.accuracy.value, abs=0.005
    )
    paired = annoshift.diagnose(
        a, survey(0, -0.4).assign(w=a["w"]), label="y", id="unit", paired=True, weights="w"
    )
    assert paired.evidence.gap.forward == pytest.approx(np.average(survey(0, -0.4).y - a.y, weights=a.w))


def test_errors_are_the_linearised_ones_of_a_clustered_survey():
    table, everyone = survey(0), np.ones(1500, bool)
    x, y, w, clusters = (
        table["x"].to_numpy(),
        table["y"].to_numpy(),
        table["w"].to_numpy(float),
        np.arange(1500) // 5,
    )
    groups, robust = Groups(clusters, weights=w), {"groups": clusters, "use_correction": False}
    mean = sm.WLS(y, np.ones(1500), w).fit(cov_type="cluster", cov_kwds=robust)
    assert (groups.mean(y, everyone).value, groups.mean(y, everyone).se) == pytest.approx(
        (mean.params[0], mean.bse[0])
    )
    line = sm.WLS(y, sm.add_constant(x), w).fit(cov_type="cluster", cov_kwds=robust)
    slope = regress(groups, x[:, None], y * 1.0, everyone).slope()
    assert (slope.value, slope.se) == pytest.approx((line.params[1], line.bse[1]), rel=1e-4)
    assert groups.auroc(x, y == 1, y == 0).value == pytest.approx(roc_auc_score(y, x, sample_weight=w))


def test_weights_undo_a_sample_that_was_drawn_by_the_label():
    a, b = survey(0, rows=4000).assign(w=1), survey(1, rows=8000)
    b = b[(b["y"] == 1) | (b.index % 4 == 0)].assign(w=lambda t: 4 - 3 * t["y"])
    assert annoshift.diagnose(a, b, label="y", features="x").verdict == "prevalence"
    assert annoshift.diagnose(a, b, label="y", features="x", weights="w").verdict == "no_shift"


@pytest.mark.parametrize("wrong", [-1, None, np.inf, "heavy"])
def test_a_row_without_a_weight_stops_the_run(wrong):
    b = survey(1, rows=50).astype({"w": object})
    b.loc[7, "w"] = wrong
    with pytest.raises(InputError, match=r"'w' of Table B has no weight of 0 or more in row 8"):
        annoshift.diagnose(survey(0, rows=50), b, label="y", weights="w")


def test_zero_leaves_a_row_out_and_align_says_why_not():
    a, b = survey(0, rows=300), survey(1, rows=300)
    b.loc[:9, "w"] = 0
    result = annoshift.diagnose(a, b, label="y", weights="w", ignore="unit")
    assert result.b.rows == 290 and "Left out 10 rows of B with no weight." in result.warnings
    with pytest.raises(InputError, match="Leave out --weights"):
        annoshift.align(result)
