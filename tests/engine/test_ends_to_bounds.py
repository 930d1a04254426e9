"""From a gap's two ends to its bounds, against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from annoshift.core.rules import Rules
from annoshift.engine.gap.bounds import Doubts, Ends, bound, direction, reaching, widened
from annoshift.stats.influence import Stat

SE, GROUPS = 0.01, 40_000
Z, ONE_SIDED = stats.norm.ppf([0.975, 0.95])
MOVED = Doubts(unmoved=False)


def estimate(value, period=2):
    """With a standard error of SE. The errors of different periods are independent."""
    return Stat(value, np.where(np.arange(GROUPS) % period < period / 2, SE, -SE) / math.sqrt(GROUPS))


def bounded(forward, reverse, whole, doubts=MOVED, way=1, alike=1, **more):
    """With `way` -1, the same gap the other way round. The ends' errors correlate by `alike`."""
    other = estimate(0) * alike + estimate(0, 4) * math.sqrt(1 - alike**2) + way * reverse
    ends = Ends(estimate(way * forward), other, estimate(way * whole), 0.4, 0.3)
    return bound(replace(ends, **more), Rules(), doubts, 0.1)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("ends", "doubts", "more", "low", "high", "found"),
    [
        ((0.15, 0.2, 0.18), MOVED, {}, 0.15 - Z * SE, 0.2 + Z * SE, True),
        ((0.15, 0.25, 0.18), Doubts(False, reverse_weight=0.2), {}, 0.15 - Z * SE, 0.17 + Z * SE, True),
        # An unrecorded cause, and labels that haven't turned up, add to the variance.
        (
            (0.2, 0.2, 0.2),
            Doubts(True, 0.1),
            {},
            *(0.2 + s * Z * math.hypot(SE, 0.03) for s in (-1, 1)),
            True,
        ),
        ((0.2, 0.2, 0.2), MOVED, {"unseen_variance": 3 * SE**2}, 0.2 - 2 * Z * SE, 0.2 + 2 * Z * SE, True),
        # Two estimates of one value need less than one does, unless they differ because the score is weak.
        ((0.2, 0.2, 0.1), Doubts(True), {"alike": 0.61}, 0.2 - ONE_SIDED * SE, 0.2 + ONE_SIDED * SE, True),
        ((0.2, 0.2, 0.1), Doubts(True), {"alike": 0.4}, 0.2 - Z * SE, 0.2 + Z * SE, True),
        ((0.1, 0.018, 0.1), Doubts(True), {"alike": 0.4}, 0.018 - Z * SE, 0.1 + Z * SE, False),
        ((0.2, 0.2, 0.1), Doubts(True), {}, 0.2 - Z * SE, 0.2 + Z * SE, True),
        # An offset in the inputs would make the gap the labels' whole difference.
        ((0.2, 0.2, 0.1), MOVED, {}, 0.1 - Z * SE, 0.2 + Z * SE, True),
        ((0.2, 0.2, 0.0), MOVED, {}, -Z * SE, 0.2 + Z * SE, False),
        ((0.2, 0.2, 0.0), Doubts(False, offset=False), {}, 0.2 - Z * SE, 0.2 + Z * SE, True),
        ((0.2, 0.2, 0.0), Doubts(True, offset=False), {}, 0, 0.2 + Z * SE, False),
        ((0.2, 0.2, 0.2), Doubts(False, other_range=True), {}, 0, 0.2 + Z * SE, False),
        ((0.2, 0.2, 0.4), Doubts(False, blind=True), {}, 0, 0.4 + Z * SE, False),
        # Scanners move each end, and may hide sicker patients.
        (
            (0.2, 0.2, 0.2),
            Doubts(False, scanners=0.1),
            {"per_sd": (0.2, 0.5)},
            0.2 - Z * math.hypot(SE, 0.05),
            0.2 + Z * math.hypot(SE, 0.02),
            True,
        ),
        ((0.2, 0.2, 0.3), Doubts(False, scanners=0.1), {"per_sd": (0, 2)}, 0, 0.3 + Z * SE, False),
        ((0.2, 0.2, 0.2), MOVED, {"possible": (-0.21, 0.21)}, 0.2 - Z * SE, 0.21, True),
        ((0.0, 0.0, 0.3), MOVED, {}, -Z * SE, Z * SE, False),
    ],
)
def test_the_bounds_reach_each_rival_reading(ends, doubts, more, low, high, found, way):
    gap = bounded(*ends, doubts, way, **more)
    assert sorted([way * gap.low, way * gap.high]) == approx([low, high], abs=1e-5)
    assert gap.found == ({1: "higher", -1: "lower"}[way] if found else None)
    assert gap.withheld == (not found and min(ends[:2]) > Z * SE)


@pytest.mark.parametrize(
    ("whole", "unmoved", "shares"),
    [
        (0.018, True, "agree"),  # past the one-sided z
        (0.015, True, "same"),
        (0.025, False, "same"),  # once the score has moved, it takes a z of 2.58
        (0.027, False, "agree"),
        (-0.06, False, "same"),  # with its error, within a fifth of the unit
        (-0.07, False, "other"),
    ],
)
def test_the_label_shares_must_bear_the_gap_out(whole, unmoved, shares):
    assert {bounded(0.2, 0.2, whole, Doubts(unmoved), way).shares for way in (1, -1)} == {shares}


def test_a_trifle_is_not_claimed_however_clear():
    assert [direction(0.01, 0.03, 0.02, margin) for margin in (0.01, 0.02)] == ["higher", None]
    assert [bounded(0.04, 0.3, 0.3, unit=unit).found for unit in (0.7, 0.9)] == ["higher", None]
    assert [bounded(0.2, 0.2, 0.04, Doubts(True), unit=unit).shares for unit in (1.5, 1.7)] == [
        "agree",
        "same",
    ]


def test_scatter_among_sites_adds_to_the_variance_and_can_undo_a_claim():
    gap = bounded(0.2, 0.2, 0.2, possible=(-0.3, 0.3))
    wider, half = widened(gap, 0.02), Z * math.hypot(SE, 0.02)
    assert (wider.low, wider.high, wider.found) == (
        approx(0.2 - half, 1e-4),
        approx(0.2 + half, 1e-4),
        "higher",
    )
    widest = widened(gap, 1)
    assert (widest.low, widest.high, widest.found) == (-0.3, 0.3, None)
    assert widened(gap, 0) == gap == reaching(gap, 0.19, 0.21)


def test_exchanging_the_sites_turns_each_end_round():
    ends = Ends(estimate(0.1), estimate(0.2), estimate(0.3), 0.4, 0.3).mirrored()
    assert (ends.forward.value, ends.reverse.value, ends.difference.value) == (-0.1, -0.2, -0.3)
    assert ends.possible == (-1, 1)


def test_ends_that_are_correlated_need_a_z_in_between_unless_there_is_an_allowance():
    forward = estimate(0.2)
    reverse = forward * 0.9 + estimate(0, 4) * math.sqrt(1 - 0.9**2) + 0.02
    ends = Ends(forward, reverse, forward, 0.4, 0.3)
    z, usual = ((0.2 - bound(ends, Rules(), Doubts(True, size), 0.1).low) / SE for size in (0, 1e-9))
    both = stats.multivariate_normal(cov=[[1, 0.9], [0.9, 1]], seed=0).cdf([-z, -z])
    assert (both, usual) == approx((0.025, Z), abs=1e-4)
