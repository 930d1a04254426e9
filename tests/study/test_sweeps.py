import io

import numpy as np
import pytest
from scipy.stats import norm

from annoshift.study.stages import sweeps

NOISE = 0.5


@pytest.fixture(scope="module")
def runs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeps, "STEPS", (-0.7, 0.0, 0.7))
        return sweeps.run_sweeps(rows=5000, repeats=2, seed=3)


def net_direction(trained, tested):
    """Of the Bayes classifier, between two domains, each a (mean, threshold)."""
    cut = trained[1] + NOISE**2 * (trained[1] - trained[0])  # where E[severity | x] meets the threshold
    return norm.sf(cut, tested[0], np.hypot(1, NOISE)) - norm.sf(tested[1], tested[0])


def test_net_direction_against_theory(runs):
    b = runs["mean"], runs["threshold"]
    np.testing.assert_allclose(runs["a_to_b_net_direction"], net_direction((0, 0), b), atol=0.035)
    np.testing.assert_allclose(runs["b_to_a_net_direction"], net_direction(b, (0, 0)), atol=0.035)


def test_the_gap_against_theory(runs):
    truth = norm.sf(runs["threshold"], runs["mean"]) - norm.sf(0, runs["mean"])
    np.testing.assert_allclose(runs["true_gap"], truth, atol=1e-12)
    assert ((runs["gap_low"] <= truth) & (truth <= runs["gap_high"])).mean() > 0.85
    assert (runs["gap_high"] - runs["gap_low"])[runs["mean"] == 0].max() < 0.06


def test_case_mix_alone_misleads_net_direction_and_not_the_gap(runs):
    alone = runs.query("mean != 0 and threshold == 0")
    assert alone["reverses"].all()
    assert set(alone["verdict"]) == {"prevalence"}


def test_every_run_is_a_fresh_draw(runs):
    assert len(runs) == 18
    assert runs["gap_low"].is_unique


def lines(axes):
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_figure_5_draws_the_runs(runs):
    figure = sweeps.sweep_figure(runs)
    _, net, _, gap, _, claims = figure.axes
    alone = runs[runs["threshold"] == 0].groupby("mean")
    np.testing.assert_allclose(lines(net)["B→A: B's model on A"], alone["b_to_a_net_direction"].mean())
    band = gap.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (alone["gap_low"].mean().min(), alone["gap_high"].mean().max())
    assert list(lines(gap)["True gap"]) == list(lines(claims)["annoshift: yes"]) == [0, 0, 0]
    assert list(lines(claims)["Net direction reverses"][::2]) == [1, 1]


def test_figure_6_has_a_panel_per_case_mix_and_fits_its_page(runs):
    figure = sweeps.combined_sweep_figure(runs)
    titles = ["B's mean severity is −0.7", "The same case mix", "B's mean severity is +0.7"]
    assert [axes.get_title() for axes in figure.axes[:3]] == titles
    np.testing.assert_allclose(lines(figure.axes[5])["True gap"], [0.161, 0, -0.258], atol=0.001)
    figure.savefig(io.BytesIO())
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.contains(*drawn.min) and figure.bbox_inches.contains(*drawn.max)
