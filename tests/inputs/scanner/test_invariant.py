"""Bounds between images that differ, with no correction."""

import json
from dataclasses import replace
from functools import partial

import jsonschema
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import norm

from annoshift.core.rules import Rules
from annoshift.core.scale import BINARY, Classes, Grades
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.gap.allowance import scanner_allowance
from annoshift.engine.models.invariant import invariant_score
from annoshift.inputs.image.scanner.alterations import ALTERATIONS, Coarse
from annoshift.report.json import schema
from tests.inputs.scanner.conftest import compare


@pytest.fixture(scope="module")
def site(site):
    """The score is taught to ignore zoom, so the discs must grow clearly."""
    return partial(site, growth=3)


def flat(x):
    return 100 + 0.6 * (x - 128)


def bloomed(x):
    """Bright parts spread, so every disc looks larger. No alteration of the training does this."""
    return np.maximum(x, gaussian_filter(x, (0, 3, 3)) + 14)


def embeddings(moved, taught, rng):
    """Severity is the first of 200 features. B's scanner adds `moved`; the training shows `taught`."""
    in_b, x = np.arange(3000) >= 1500, rng.normal(size=(3000, 200)).astype(np.float32)
    y = (x[:, 0] + rng.normal(0, 0.7, 3000) > 0) * 1.0
    changes = [(taught + rng.normal(0, 0.1, (200, 200))).astype(np.float32)]
    invariant = invariant_score(
        x + (in_b[:, None] * moved).astype(np.float32), changes, BINARY, y, in_b, np.arange(3000) % 5
    )
    offset = (invariant.score[in_b].mean() - invariant.score[~in_b].mean()) / invariant.score[~in_b].std()
    return offset, scanner_allowance(Rows(BINARY, y, in_b, np.arange(3000), Rules()), invariant)


def test_a_shift_that_was_taught_is_ignored_and_another_is_measured():
    rng = np.random.default_rng(0)
    shift, other = 0.4 * rng.choice([-1, 1], (2, 200))
    offset, allowance = embeddings(shift, shift, rng)
    assert abs(offset) < 0.1 and allowance.tau < 0.04
    offset, allowance = embeddings(shift, other, rng)
    assert allowance.tau == pytest.approx(0.4, rel=0.15)  # each direction moved by 0.4 SD
    assert 0.15 < abs(offset) < 2 * allowance.offset


def test_grading_is_found_with_no_correction(site):
    result = compare(site("A"), site("B", flat, cut=-0.7), harmonise=False)
    assert (result.verdict, result.annotation.status) == ("acquisition", "detected")
    assert 0 < result.bounds.low < norm.cdf(0.7) - 0.5 < result.bounds.high
    jsonschema.validate(found := result.to_dict(), json.loads(schema()))
    assert found["allowance"]["offset"] >= 1.5 * found["allowance"]["tau"]


@pytest.mark.parametrize(("scanner", "mean"), [(flat, 0.7), (bloomed, -0.7), (bloomed, 0)])
def test_no_grading_is_claimed_for_other_patients_or_an_unseen_scanner(scanner, mean, site):
    result = compare(site("A"), site("B", scanner, mean=mean), harmonise=False)
    assert result.evidence.allowance.offset and result.annotation.status != "detected"
    assert result.bounds.low <= 0 <= result.bounds.high


@pytest.mark.parametrize("kind", [Grades, Classes])
def test_grades_and_classes(kind, site):
    scale = kind(("0", "1", "2"), (0.0, 1.0, 2.0))
    result = compare(
        site("A", cut=(-0.5, 0.5)), site("B", flat, cut=(-1.3, -0.5)), scale=scale, harmonise=False
    )
    gap = result.annotation.parts[-1].gap
    assert gap.found == "higher" and gap.low < norm.cdf(0.5) - norm.cdf(-0.5) < gap.high


@pytest.mark.parametrize("scanner", [None, flat])
def test_a_score_that_moves_with_the_labels_does_not_turn_grading_into_prevalence(scanner, site):
    rng = np.random.default_rng(0)
    a, b = site("A"), site("B", scanner, cut=-0.7)
    scored = [replace(one, scores=one.y + rng.normal(0, 0.5, len(one.y))) for one in (a, b)]
    result = compare(*scored, harmonise=False)
    assert result.annotation.kind == "higher" and "Your score was set aside" in result.warnings[0]


def test_a_score_that_the_images_bear_out_is_used(site):
    a, b = (
        replace(one, scores=one.pictures.stack[:, 12:36, 12:36].mean(axis=(1, 2)))
        for one in (site("A"), site("B", cut=-0.7))
    )
    result = compare(a, b)
    assert result.annotation.kind == "higher" and not result.warnings
    np.testing.assert_allclose(result.fitted.score, np.r_[a.scores, b.scores][result.fitted.order])


@pytest.mark.parametrize("shape", [(24, 24), (150, 300), (120, 90, 3)])
def test_each_alteration_changes_a_picture_in_the_same_way_every_time(shape):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=shape), 2, axes=(0, 1))
    picture = (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    plain = Coarse()(picture)
    assert plain.shape[1] / plain.shape[0] == pytest.approx(shape[1] / shape[0], rel=0.02)
    assert np.abs(Coarse()(picture // 2 + 20) - plain.astype(int)).mean() < 1
    for name in (name for name, own in ALTERATIONS.items() if len(shape) == 3 or not own.colour):
        altered = Coarse(name)(picture)
        assert altered.shape == plain.shape and (altered != plain).any(), name
        np.testing.assert_array_equal(altered, Coarse(name)(picture.copy()))
